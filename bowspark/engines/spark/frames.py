"""The DataFrame route: Spark reads and writes, and `mapInArrow` hands us the batches."""

import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark import AccumulatorParam, StorageLevel, TaskContext
from pyspark.sql import DataFrame

from bowspark.engines.base import Batches, Keyed, States, Step, T, Then, U, WritingStep, merge_into
from bowspark.engines.direct import damage_by_file, damage_in
from bowspark.engines.spark.frame_inputs import (
    Decoder,
    input_frames,
    read_parquet,
    spark_struct,
    spark_url,
    whole_file_frames,
)
from bowspark.engines.spark.jobs import carrying_errors
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.shipping import ship_nltk_data
from bowspark.engines.spark.tables import column
from bowspark.errors import BowsparkError, DamagedCountsError, DamagedInputError
from bowspark.features.documents import PARTITION, CountedDocuments, Documents
from bowspark.lake.inputs.batching import evenly_batched
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.packs import PACK, unpacked
from bowspark.lake.outputs.sink import Sink, stretches
from bowspark.lake.partitions import parse_partition
from bowspark.lake.storage import Entry, Location
from bowspark.settings import TextSettings
from bowspark.text.analyzer import batch_bytes

_FAILED_READ = re.compile("FAILED_READ_FILE|error while reading file|ParquetDecodingException")
_USUAL_BYTES_FOR_A_CORE = 2**26  # A table does not say how large it is.
# Spark holds a row group on its heap, to write it and to read it. Large ones outlive collections.
_DENSE_OPTIONS = {
    "parquet.block.size": str(2**24),
    "parquet.enable.dictionary": "false",
    "parquet.size.statistics.enabled": "false",
    "parquet.column.statistics.enabled": "false",
}
_STATE = pa.schema({"key": pa.string(), "keyed": pa.binary()})


def state_row(keyed: Keyed) -> pa.RecordBatch:
    return pa.record_batch([[repr(keyed[0])], [pickle.dumps(keyed)]], schema=_STATE)


@dataclass(frozen=True)
class FrameRoute:
    session: Session
    name = "dataframe"

    @property
    def cores(self) -> int:
        return self.session.parallelism.cores

    @property
    def spark(self) -> Session | None:
        return self.session if self.session.has_mllib else None

    def documents(self, corpus: Corpus, text: TextSettings) -> "FrameBatches[Documents]":
        ship_nltk_data(self.session, text)
        decoder, size = Decoder(corpus), batch_bytes(text)
        with self.session.watched():
            frames = input_frames(self.session.sql, corpus, self.session.parallelism)
        return FrameBatches(
            self,
            frames,
            corpus.size or self.cores * _USUAL_BYTES_FOR_A_CORE,
            lambda read: evenly_batched(size, decoder.documents(read)),
        )

    def damage(self, corpus: Corpus) -> dict[str, str]:
        """Through our own readers, since Spark's stop at the first damaged file."""
        decoder = Decoder(corpus)

        def step(batches: Iterator[pa.RecordBatch]) -> Iterator[Keyed]:
            gathered: dict[int, pa.Buffer] = {}
            for source, opener in (s for b in batches for s in decoder.whole_sources(b, gathered)):
                yield from damage_in(source, decoder.read(source, opener))

        with self.session.watched():
            frames = whole_file_frames(self.session.sql, corpus.sources, self.session.parallelism)
        return damage_by_file(FrameBatches[Any](self, frames, corpus.size, iter).reduce(step))

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> "FrameBatches[pa.RecordBatch]":
        with self.session.watched():
            frame = read_parquet(self.session.sql, [file.location for file in files], schema)
        size = sum(file.size for file in files)
        return FrameBatches(
            self, [frame.coalesce(self.session.parallelism.task_count(size))], size, iter
        )

    def counted(self, packs: Sequence[Entry]) -> "FrameBatches[CountedDocuments]":
        frames = self.parquet(packs, PACK).frames if packs else []
        return FrameBatches(
            self,
            frames,
            sum(pack.size for pack in packs),
            _counted,
            [pack.location for pack in packs],
        )


@dataclass(frozen=True)
class FrameBatches(Batches[T]):
    route: FrameRoute
    frames: list[DataFrame]
    size: int
    prepare: Callable[[Iterator[pa.RecordBatch]], Iterator[T]]
    packs: Sequence[Location] = ()

    def map(self, function: Callable[[T], U]) -> "FrameBatches[U]":
        prepare = self.prepare
        return FrameBatches(
            self.route, self.frames, self.size, lambda b: map(function, prepare(b)), self.packs
        )

    def reduce(self, step: Step[T], then: Then | None = None) -> States:
        prepare, session = self.prepare, self.route.session
        return self._run(
            lambda batches: map(state_row, step(prepare(batches))),
            _STATE,
            lambda frame: session.reduce_frame(frame, then, self.size),
        )

    def write(self, step: WritingStep[T], sink: Sink) -> States:
        prepare, keys, names = self.prepare, list(sink.partition_keys), sink.schema.names
        schema = pa.schema([*sink.schema, *(pa.field(key, pa.string()) for key in keys)])
        by_task = self.route.session.context.accumulator({}, _LatestByTask())

        def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            states: States = {}
            for item in step(prepare(batches)):
                if isinstance(item, pa.Table):
                    yield from _with_keys(item, names, keys, schema)
                else:
                    merge_into(states, [item])
            task = TaskContext.get()
            by_task.add({task and task.partitionId(): states})

        def finish(frame: DataFrame) -> States:
            # A batch of packs is megabytes a row, so the writer must check sizes from the first.
            options = {} if sink.compressed else {"parquet.page.size.row.check.min": "1"}
            # Weights and packs hardly repeat, so a dictionary or a codec only costs time.
            is_dense = not sink.compressed or "features" in names
            options |= _DENSE_OPTIONS if is_dense else {}
            if keys and sink.from_small_files:  # Spark deals those out by size, not by partition.
                frame = frame.repartition(*map(column, keys))
            writer = frame.write.options(**options).partitionBy(*keys)
            writer.parquet(spark_url(sink.folder), compression="none" if is_dense else "snappy")
            return merge_into({}, (item for s in by_task.value.values() for item in s.items()))

        return self._run(rows, schema, finish)

    @contextmanager
    def cached_counts(
        self, count: Callable[[Iterator[T]], Iterator[pa.Table]]
    ) -> Iterator[Batches[CountedDocuments]]:
        """Packs on the executors' own disks, for work that has no folder."""
        prepare = self.prepare
        packs = self.mapped(
            lambda read: (b for t in count(prepare(read)) for b in t.to_batches()), PACK
        )
        try:
            yield FrameBatches(
                self.route, [packs.persist(StorageLevel.DISK_ONLY)], self.size, _counted
            )
        finally:
            packs.unpersist(blocking=True)

    def mapped(self, udf: Any, schema: pa.Schema) -> DataFrame:
        frames = (f.mapInArrow(carrying_errors(udf), spark_struct(schema)) for f in self.frames)
        return reduce(lambda first, second: first.union(second), frames)

    def _run(self, udf: Any, schema: pa.Schema, finish: Callable[[DataFrame], States]) -> States:
        if not self.frames:
            return {}
        try:
            with self.route.session.watched():
                return finish(self.mapped(udf, schema))
        except BowsparkError as error:
            if any(pack.parent.name in str(error.__cause__) for pack in self.packs):
                raise DamagedCountsError(str(error)) from error
            if _FAILED_READ.search(str(error.__cause__)):
                raise DamagedInputError(str(error)) from error
            raise


class _LatestByTask(AccumulatorParam[dict[Any, States]]):
    """A task that runs twice replaces its own states, so nothing is counted twice."""

    def zero(self, value: dict[Any, States]) -> dict[Any, States]:
        return {}

    def addInPlace(self, value1: dict[Any, States], value2: dict[Any, States]) -> dict[Any, States]:
        value1.update(value2)
        return value1


def _counted(batches: Iterator[pa.RecordBatch]) -> Iterator[CountedDocuments]:
    return (documents for batch in batches for documents in unpacked(batch))


def _with_keys(
    table: pa.Table, names: list[str], keys: list[str], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    for folder, rows in stretches(table, PARTITION) if keys else [("", table)]:
        values = [pa.scalar(value, pa.string()) for value in parse_partition(folder).values()]
        columns = [*rows.select(names).columns, *(pa.repeat(value, len(rows)) for value in values)]
        yield from pa.table(columns, schema=schema).to_batches()
