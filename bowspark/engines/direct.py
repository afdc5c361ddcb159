"""The direct route: tasks read and write the files themselves, with pyarrow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from math import ceil
from typing import Any, Protocol

import pyarrow as pa

from bowspark.engines.base import Batches, Keyed, States, Step, T, Then, U
from bowspark.errors import DamagedInputError
from bowspark.features.documents import CountedDocuments, Documents
from bowspark.features.sums import Total
from bowspark.lake.inputs.batching import evenly_batched
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.layout import Part
from bowspark.lake.inputs.reading import read_part
from bowspark.lake.outputs.packs import read_pack
from bowspark.lake.outputs.sink import Sink, SinkWriter
from bowspark.lake.outputs.stored_vectors import read_batches
from bowspark.lake.storage import Entry
from bowspark.settings import TextSettings
from bowspark.text.analyzer import batch_bytes

_LEAST_TASK_BYTES = 2 * 2**20
_MOST_TASK_BYTES = 128 * 2**20

Reader = Callable[[], Iterable[Any]]


@dataclass(frozen=True)
class Task:
    number: int
    readers: list[Reader]


Work = Callable[[Task], Iterator[Keyed]]


class Runner(Protocol):
    """Runs tasks somewhere, and merges their states."""

    @property
    def cores(self) -> int: ...

    def reduce(self, tasks: list[Task], work: Work, then: Then | None) -> States: ...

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
        return self.runner.cores

    def documents(self, corpus: Corpus, text: TextSettings) -> "DirectBatches[Documents]":
        self.runner.provide(text)
        tasks = self._tasks_over(
            corpus, lambda source, part: partial(read_part, source, part, corpus.schema)
        )
        return DirectBatches(self.runner, tasks, partial(evenly_batched, batch_bytes(text)))

    def damage(self, corpus: Corpus) -> dict[str, str]:
        def reader(source: Source, part: Part) -> Reader:
            return lambda: damage_in(source, read_part(source, part, schema))

        schema = corpus.schema
        found = DirectBatches[Keyed](self.runner, self._tasks_over(corpus, reader), iter).reduce(
            iter
        )
        return {file: total.value[0] for file, total in sorted(found.items())}

    def _tasks_over(self, corpus: Corpus, reader: Callable[[Source, Part], Reader]) -> list[Task]:
        layouts = [(source, source.shard.layout) for source in corpus.sources]
        parts = [(s, part) for s, layout in layouts if layout for part in layout.parts]
        return _tasks([(reader(source, part), part.size) for source, part in parts], self.cores)

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> "DirectBatches[pa.RecordBatch]":
        parts = [(partial(read_batches, file.location), file.size) for file in files]
        return DirectBatches(self.runner, _tasks(parts, self.cores), iter)

    def counted(self, packs: Sequence[Entry]) -> "DirectBatches[CountedDocuments]":
        parts = [(partial(read_pack, pack.location), pack.size) for pack in packs]
        return DirectBatches(self.runner, _tasks(parts, self.cores), iter)


@dataclass(frozen=True)
class DirectBatches(Batches[T]):
    runner: Runner
    tasks: list[Task]
    prepare: Callable[[Iterator[Any]], Iterator[T]]

    def map(self, function: Callable[[T], U]) -> "DirectBatches[U]":
        prepare = self.prepare
        return DirectBatches(self.runner, self.tasks, lambda read: map(function, prepare(read)))

    def reduce(self, step: Step[T], then: Then | None = None, sink: Sink | None = None) -> States:
        return self.runner.reduce(self.tasks, partial(_run, self.reader(), step, sink), then)

    def reader(self) -> Callable[[Task], Iterator[T]]:
        prepare = self.prepare
        return lambda task: prepare(chain.from_iterable(read() for read in task.readers))

    def write(self, step: Step[T], sink: Sink) -> States:
        return self.runner.collect(self.tasks, partial(_run, self.reader(), step, sink))


def _run(
    read: Callable[[Task], Iterator[T]], step: Step[T], sink: Sink | None, task: Task
) -> Iterator[Keyed]:
    with SinkWriter(sink, task.number) if sink else nullcontext() as writer:
        for item in step(read(task)):
            if not isinstance(item, pa.Table):
                yield item
            elif writer:
                writer.write(item)


def damage_in(source: Source, documents: Iterator[Documents]) -> Iterator[Keyed]:
    try:
        for _ in documents:
            pass
    except DamagedInputError as error:
        yield source.shard.origin, Total([str(error)])


def task_count(size: int, cores: int) -> int:
    """Few tasks, since each has a fixed cost, but a number that keeps all cores busy to the end."""
    return max(
        1, min(cores * ceil(size / cores / _MOST_TASK_BYTES), ceil(size / _LEAST_TASK_BYTES))
    )


def _tasks(parts: Sequence[tuple[Reader, int]], cores: int) -> list[Task]:
    """Neighbouring parts, in equal shares."""
    total = sum(size for _, size in parts)
    count = task_count(total, cores)
    shares, before = [], 0
    for reader, size in parts:
        shares.append(((before + size // 2) * count // (total + 1), reader))
        before += size
    groups = groupby(shares, key=lambda share: share[0])
    return [Task(n, [reader for _, reader in group]) for n, (_, group) in enumerate(groups)]
