"""The embedded engine: one process, a pool of threads, and no JVM."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from threading import Event
from typing import Any

from bowspark.engines.base import Route, States, Then, merge_into
from bowspark.engines.direct import DirectRoute, Work
from bowspark.engines.shuffle import InMemory, on_disk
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
# Past this much input, states wait on disk: a little slower, but memory stays flat.
_MOST_BYTES_IN_MEMORY = 2**27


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
        if then is None:  # All of it is the result, so the disk would save nothing.
            return self.collect(tasks, work)
        with (
            on_disk() if size > _MOST_BYTES_IN_MEMORY else nullcontext(InMemory()) as states,
            ThreadPoolExecutor(self.parallelism.cores) as pool,
        ):
            self._run(tasks, work, states.add)
            return merge_into({}, pool.map(lambda key: then(key, states.pop(key)), [*states.kept]))

    def collect(self, tasks: list[Task], work: Work) -> States:
        states = InMemory()
        self._run(tasks, work, states.add)
        return states.kept

    def _run(self, tasks: list[Task], work: Work, keep: Callable[[Hashable, Any], None]) -> None:
        failed = Event()

        def run(task: Task) -> None:
            try:
                for key, state in () if failed.is_set() else work(task):
                    keep(key, state)
            except BaseException:
                failed.set()
                raise

        with ThreadPoolExecutor(self.parallelism.cores) as pool:
            for done, _ in enumerate(pool.map(run, tasks), 1):
                self._progress.advance(done, len(tasks))
