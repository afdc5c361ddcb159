"""The embedded engine: one process, a pool of threads, and no JVM."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock
from typing import Any

from bowspark.engines.base import Route, States, Then, merge_into
from bowspark.engines.direct import DirectRoute, Work
from bowspark.engines.tasks import Parallelism, Task
from bowspark.errors import InputError
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.storage import Location, arrow_location
from bowspark.machine import usable_cores
from bowspark.progress import Progress
from bowspark.settings import InputSettings, TextSettings

# The stemmer holds the interpreter's lock, so more threads would add memory and little speed.
_MOST_THREADS = 8


class EmbeddedEngine:
    name = "embedded"
    version = None

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.parallelism = Parallelism(min(usable_cores(), _MOST_THREADS))

    def locate(self, path: str) -> Location:
        return arrow_location(path)

    def open_table(self, table: Any, settings: InputSettings, wanted: Wanted) -> Corpus:
        raise InputError("Only Spark can read a table. Pass --engine spark, or use spark-submit.")

    def route(self, corpora: Sequence[Corpus], out: Location | None = None) -> Route:
        return DirectRoute(self)

    def close(self) -> None:
        """There is nothing to stop."""

    def provide(self, text: TextSettings) -> None:
        """Threads see what this process sees."""

    def reduce(self, tasks: list[Task], work: Work, then: Then | None, size: int) -> States:
        states = self.collect(tasks, work)
        if then is None:
            return states
        with ThreadPoolExecutor(self.parallelism.cores) as pool:
            return merge_into({}, pool.map(lambda key: then(key, states.pop(key)), list(states)))

    def collect(self, tasks: list[Task], work: Work) -> States:
        states: States = {}
        locks: dict[Hashable, Lock] = {}
        failed = Event()

        def run(task: Task) -> None:
            try:
                for keyed in () if failed.is_set() else work(task):
                    with locks.setdefault(keyed[0], Lock()):
                        merge_into(states, [keyed])
            except BaseException:
                failed.set()
                raise

        with ThreadPoolExecutor(self.parallelism.cores) as pool:
            for done, _ in enumerate(pool.map(run, tasks), 1):
                self._progress.advance(done, len(tasks))
        return states
