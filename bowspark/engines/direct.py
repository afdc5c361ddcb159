"""The direct route: tasks read and write the files themselves, with pyarrow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, Protocol

import pyarrow as pa

from bowspark.engines.base import Batches, K, Keyed, Mllib, S, States, Step, T, Then, U, WritingStep
from bowspark.engines.tasks import Parallelism, Reader, Task
from bowspark.errors import DamagedInputError
from bowspark.features.documents import Documents
from bowspark.lake.count_packs import PackFile, read_pack
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.layout import Part, Share
from bowspark.lake.inputs.reading import evenly_batched, read_part
from bowspark.lake.runs.stored_vectors import read_batches
from bowspark.lake.sink import Sink, sink_writer
from bowspark.lake.storage import Entry
from bowspark.settings import TextSettings
from bowspark.states import AnyOne
from bowspark.text.analyzer import batch_bytes

Work = Callable[[Task], Iterable[Keyed]]
TaskTables = Callable[[Task], Iterator[pa.Table]]


class Runner(Protocol):
    """Runs tasks somewhere, and merges their states."""

    def parallelism(self) -> Parallelism:
        """Find out how many cores there are, and how many tasks the user asked for."""

    def provide(self, text: TextSettings) -> None:
        """Give the workers whatever data these settings need."""

    def reduce(self, tasks: list[Task], work: Work, then: Then | None, size: int) -> States:
        """Run the tasks, and merge their states by key in a shuffle."""

    def collect(self, tasks: list[Task], work: Work) -> States:
        """Run the tasks, and merge their small states on the driver."""

    def mllib(self, tasks: list[Task], tables: TaskTables, schema: pa.Schema) -> Mllib | None:
        """Offer MLlib the tables that the tasks make, if there is an MLlib."""


@dataclass(frozen=True)
class DirectRoute:
    """The route on which tasks open the files themselves."""

    runner: Runner
    reason: str
    read_part: Callable[[Source, Part, pa.Schema, Share], Iterator[Documents]] = read_part
    name = "direct"

    def cores(self) -> int:
        return self.runner.parallelism().cores

    def documents(self, corpus: Corpus, text: TextSettings) -> Batches[Documents]:
        self.runner.provide(text)
        parts = self._parts(corpus, self.read_part)
        return self._batches(parts, partial(evenly_batched, batch_bytes(text)))

    def first_texts(self, corpus: Corpus) -> None:
        """Fetch nothing, since the driver can read whatever this route does."""

    def damage(self, corpus: Corpus) -> dict[str, str]:
        documents = self.read_part

        def read(source: Source, part: Part, schema: pa.Schema, share: Share) -> Iterator[Keyed]:
            return damage_in(source, documents(source, part, schema, share))

        return damage_by_file(self._batches(self._parts(corpus, read)).reduce_by_key(iter))

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> Batches[pa.RecordBatch]:
        # Our files have small row groups, so any number of tasks can share one.
        return self._batches(
            [(Part(f.size, most_readers=f.size), partial(read_batches, f.location)) for f in files]
        )

    def packs(
        self, files: Sequence[PackFile], schema: pa.Schema, tasks: int | None = None
    ) -> Batches[pa.RecordBatch]:
        parts: list[tuple[Part, Reader]] = [
            (Part(f.size, most_readers=f.row_groups), partial(read_pack, schema, f.location))
            for f in files
        ]
        return self._batches(parts, task_count=tasks)

    def _parts(
        self, corpus: Corpus, read: Callable[[Source, Part, pa.Schema, Share], Iterator[Any]]
    ) -> list[tuple[Part, Reader]]:
        cores = self.cores()
        return [
            (
                replace(part, most_readers=min(part.most_readers, cores)),
                partial(read, source, part, corpus.schema),
            )
            for source in corpus.sources
            for part in source.parts
        ]

    def _batches(
        self,
        parts: list[tuple[Part, Reader]],
        prepare: Callable[[Iterator[Any]], Iterator[Any]] = iter,
        task_count: int | None = None,
    ) -> Batches[Any]:
        usual = self.runner.parallelism()
        parallelism = replace(usual, partitions=task_count or usual.partitions)
        tasks, size = parallelism.tasks(parts), sum(part.size for part, _ in parts)
        return DirectBatches(self.runner, tasks, size, lambda task: prepare(task.read()))


@dataclass(frozen=True)
class DirectBatches(Batches[T]):
    """Tasks, and the function that reads each one's batches.

    What goes to a task must not mention `self`, which holds the session.
    """

    runner: Runner
    tasks: list[Task]
    size: int
    read: Callable[[Task], Iterator[T]]

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> Batches[U]:
        read = self.read
        return DirectBatches(
            self.runner,
            self.tasks,
            self.size,
            lambda task: chain.from_iterable(map(function, read(task))),
        )

    def _reduce(self, step: Step[T, K, S], then: Then | None) -> States:
        read = self.read
        return self.runner.reduce(self.tasks, lambda task: step(read(task)), then, self.size)

    def write(self, step: WritingStep[T, K, S], sink: Sink) -> dict[K, S]:
        read = self.read

        def work(task: Task) -> Iterator[Keyed]:
            with sink_writer(sink, task.number) as write:
                for item in step(read(task)):
                    if isinstance(item, pa.Table):
                        write(item)
                    else:
                        yield item

        return self.runner.collect(self.tasks, work)

    def write_and_reduce(
        self, tables: Callable[[T], Iterable[pa.Table]], sink: Sink, step: Step[T, K, S]
    ) -> dict[K, S]:
        read = self.read

        def work(task: Task) -> Iterator[Keyed]:
            with sink_writer(sink, task.number) as write:

                def written(batch: T) -> T:
                    for table in tables(batch):
                        write(table)
                    return batch

                yield from step(map(written, read(task)))

        return self.runner.reduce(self.tasks, work, None, self.size)

    def mllib(self, rows: Callable[[T], pa.Table], schema: pa.Schema) -> Mllib | None:
        read = self.read
        return self.runner.mllib(self.tasks, lambda task: map(rows, read(task)), schema)


def damage_in(source: Source, documents: Iterator[Documents]) -> Iterator[tuple[str, AnyOne[str]]]:
    """Read the documents to their end, and yield the file and its fault if that fails."""
    try:
        for _ in documents:
            pass
    except DamagedInputError as error:
        yield source.origin, AnyOne(str(error))


def damage_by_file(states: States) -> dict[str, str]:
    """Gather what `damage_in` found, sorted by file."""
    return {file: found.value for file, found in sorted(states.items())}
