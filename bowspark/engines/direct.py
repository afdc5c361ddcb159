"""The direct route: tasks read and write the files themselves, with pyarrow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, cast

import pyarrow as pa

from bowspark.engines.base import Batches, Keyed, States, Step, T, Then, U, WritingStep
from bowspark.engines.tasks import Parallelism, Stretch, Task
from bowspark.errors import DamagedInputError
from bowspark.features.documents import CountedDocuments, Documents
from bowspark.features.sums import AnyOne
from bowspark.lake.inputs.batching import evenly_batched
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.layout import Part
from bowspark.lake.inputs.reading import read_part
from bowspark.lake.outputs.packs import read_pack
from bowspark.lake.outputs.sink import Sink, sink_writer
from bowspark.lake.outputs.stored_vectors import read_batches
from bowspark.lake.share import Share
from bowspark.lake.storage import Entry, Location
from bowspark.settings import TextSettings
from bowspark.text.analyzer import batch_bytes

# Each reader of a part decodes all that comes before its share, so past this they gain nothing.
_MOST_READERS_OF_A_PART = 16

Work = Callable[[Task], Iterable[Keyed]]


class Runner(Protocol):
    """Runs tasks somewhere, and merges their states."""

    @property
    def parallelism(self) -> Parallelism: ...

    def reduce(self, tasks: list[Task], work: Work, then: Then | None, size: int) -> States: ...

    def provide(self, text: TextSettings) -> None:
        """Give the workers whatever data these settings need."""

    def collect(self, tasks: list[Task], work: Work) -> States: ...


@dataclass(frozen=True)
class DirectRoute:
    runner: Runner
    spark: Any = None
    name = "direct"

    @property
    def cores(self) -> int:
        return self.runner.parallelism.cores

    def documents(self, corpus: Corpus, text: TextSettings) -> Batches[Documents]:
        self.runner.provide(text)
        parts = self._parts(corpus, read_part)
        return self._batches(parts, partial(evenly_batched, batch_bytes(text)))

    def damage(self, corpus: Corpus) -> dict[str, str]:
        def read(source: Source, part: Part, schema: pa.Schema, share: Share) -> Iterator[Keyed]:
            return damage_in(source, read_part(source, part, schema, share))

        return damage_by_file(self._batches(self._parts(corpus, read)).reduce(iter))

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> Batches[pa.RecordBatch]:
        return self._files(files, read_batches)

    def counted(self, packs: Sequence[Entry]) -> Batches[CountedDocuments]:
        return self._files(packs, read_pack)

    def _parts(
        self, corpus: Corpus, read: Callable[[Source, Part, pa.Schema, Share], Iterator[Any]]
    ) -> list[Stretch]:
        readers = min(self.cores, _MOST_READERS_OF_A_PART)
        return [
            Stretch(
                partial(read, s, part, corpus.schema), part.size, readers if part.streams else 1
            )
            for s in corpus.sources
            for part in s.shard.parts
        ]

    def _files(
        self, files: Sequence[Entry], read: Callable[[Location, Share], Iterator[T]]
    ) -> Batches[T]:
        """Ours have small row groups, so any number of tasks can share one."""
        return self._batches([Stretch(partial(read, f.location), f.size, f.size) for f in files])

    def _batches(
        self, stretches: list[Stretch], prepare: Callable[[Iterator[Any]], Iterator[Any]] = iter
    ) -> Batches[Any]:
        tasks, size = self.runner.parallelism.tasks(stretches), sum(s.size for s in stretches)
        return DirectBatches(self.runner, tasks, size, lambda task: prepare(task.read()))


@dataclass(frozen=True)
class DirectBatches(Batches[T]):
    """What goes to a task must not mention `self`, which holds the session."""

    runner: Runner
    tasks: list[Task]
    size: int
    read: Callable[[Task], Iterator[T]]

    def map(self, function: Callable[[T], U]) -> Batches[U]:
        read = self.read
        return replace(cast(DirectBatches[U], self), read=lambda task: map(function, read(task)))

    def reduce(self, step: Step[T], then: Then | None = None) -> States:
        read = self.read
        return self.runner.reduce(self.tasks, lambda task: step(read(task)), then, self.size)

    def write(self, step: WritingStep[T], sink: Sink) -> States:
        read = self.read

        def work(task: Task) -> Iterator[Keyed]:
            with sink_writer(sink, task.number) as write:
                for item in step(read(task)):
                    if isinstance(item, pa.Table):
                        write(item)
                    else:
                        yield item

        return self.runner.collect(self.tasks, work)

    def write_and_reduce(self, rows: Callable[[T], pa.Table], sink: Sink, step: Step[T]) -> States:
        read = self.read

        def work(task: Task) -> Iterator[Keyed]:
            with sink_writer(sink, task.number) as write:

                def written(batch: T) -> T:
                    write(rows(batch))
                    return batch

                yield from step(map(written, read(task)))

        return self.runner.reduce(self.tasks, work, None, self.size)


def damage_in(source: Source, documents: Iterator[Documents]) -> Iterator[Keyed]:
    try:
        for _ in documents:
            pass
    except DamagedInputError as error:
        yield source.shard.origin, AnyOne(str(error))


def damage_by_file(states: States) -> dict[str, str]:
    return {file: found.value for file, found in sorted(states.items())}
