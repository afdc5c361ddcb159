"""The DataFrame route: Spark reads and writes, and `mapInArrow` hands us the batches."""

import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark import AccumulatorParam, TaskContext
from pyspark.sql import DataFrame, functions
from pyspark.sql.types import StructType

from bowspark.engines.base import Batches, States, Step, T, Then, U, merge_into
from bowspark.engines.direct import task_count
from bowspark.engines.spark.jobs import carrying_errors, reduced, watched
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.shipping import ship_nltk_data
from bowspark.engines.spark.tables import ORIGIN, ROW_NUMBER, coded, decoded, origin_of, table_rows
from bowspark.errors import BowsparkError, DamagedCountsError
from bowspark.features.documents import PARTITION, CountedDocuments, Documents
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.reading import as_documents, evenly_batched
from bowspark.lake.outputs.packs import PACK, unpacked
from bowspark.lake.outputs.sink import Sink, stretches
from bowspark.lake.partitions import parse_partition
from bowspark.lake.spark_types import portable, spark_schema
from bowspark.lake.storage import Entry, Location
from bowspark.progress import Progress
from bowspark.settings import TextSettings
from bowspark.text.analyzer import batch_bytes

_STATE = pa.schema({"keyed": pa.binary()})


@dataclass(frozen=True)
class FrameRoute:
    session: Session
    progress: Progress
    name = "dataframe"

    @property
    def cores(self) -> int:
        return self.session.context.defaultParallelism

    def documents(self, corpus: Corpus, text: TextSettings) -> "FrameBatches[Documents]":
        ship_nltk_data(self.session.context, text)
        # Tasks get no Location: one of Hadoop's lives in the driver's JVM.
        sources = {
            _origin(source): replace(source, shard=replace(source.shard, entry=None, layout=None))
            for source in corpus.sources
        }
        with watched(self.session.context, self.progress):
            frames = self._file_rows(corpus) if corpus.table is None else [table_rows(corpus)]
        return FrameBatches(
            self, frames, partial(_documents, sources, corpus.schema, batch_bytes(text))
        )

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> "FrameBatches[pa.RecordBatch]":
        with watched(self.session.context, self.progress):
            return FrameBatches(self, [self._read([file.location for file in files], schema)], iter)

    def counted(self, packs: Sequence[Entry]) -> "FrameBatches[CountedDocuments]":
        locations = [pack.location for pack in packs]
        with watched(self.session.context, self.progress):
            frames = [self._read(locations, PACK)] if packs else []
        return FrameBatches(self, frames, _counted, locations)

    def _file_rows(self, corpus: Corpus) -> list[DataFrame]:
        """One frame for each set of column names and types, since Spark reads with one schema."""
        groups: dict[tuple[pa.Field, ...], list[Source]] = defaultdict(list)
        for source in corpus.sources:
            shard = source.shard
            fields = [shard.schema.field(name) for name in sorted({*source.columns.values()})]
            if shard.entry:
                stored = (f.with_type(portable(f.type)) for f in fields if f.type != pa.null())
                groups[tuple(stored)].append(source)
        return [
            self._read(
                [s.shard.entry.location for s in sources if s.shard.entry], pa.schema(fields)
            )
            .select(
                *(coded(field.name) for field in fields),
                functions.col("_metadata.file_path").alias(ORIGIN),
                functions.col("_metadata.row_index").alias(ROW_NUMBER),
            )
            .coalesce(task_count(sum(source.shard.size for source in sources), self.cores))
            for fields, sources in groups.items()
        ]

    def _read(self, files: list[Location], schema: pa.Schema) -> DataFrame:
        reader = self.session.sql.read.schema(spark_struct(schema)).options(
            recursiveFileLookup=True,  # Turns off Spark's own reading of partition folders.
            ignoreCorruptFiles=False,
            ignoreMissingFiles=False,
        )
        return reader.parquet(*(re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", _url(file)) for file in files))


@dataclass(frozen=True)
class FrameBatches(Batches[T]):
    route: FrameRoute
    frames: list[DataFrame]
    prepare: Callable[[Iterator[pa.RecordBatch]], Iterator[T]]
    packs: Sequence[Location] = ()

    def map(self, function: Callable[[T], U]) -> "FrameBatches[U]":
        prepare = self.prepare
        return FrameBatches(
            self.route, self.frames, lambda b: map(function, prepare(b)), self.packs
        )

    def reduce(self, step: Step[T], then: Then | None = None, sink: Sink | None = None) -> States:
        prepare = self.prepare
        if sink:
            self.write(lambda batches: (t for t in step(batches) if isinstance(t, pa.Table)), sink)

        def states(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for item in step(prepare(batches)):
                if not isinstance(item, pa.Table):
                    yield pa.record_batch([[pickle.dumps(item)]], schema=_STATE)

        def finish(frame: DataFrame) -> States:
            return reduced(frame.rdd.map(lambda row: pickle.loads(row[0])), then, self.route.cores)

        return self._run(states, _STATE, finish)

    def write(self, step: Step[T], sink: Sink) -> States:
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
            options = {"parquet.page.size.row.check.min": "1"} if not sink.compressed else {}
            if keys and sink.from_small_files:  # Spark deals those out by size, not by partition.
                frame = frame.hint("rebalance", *keys)
            writer = frame.write.options(**options).partitionBy(*keys)
            writer.parquet(_url(sink.folder), compression="snappy" if sink.compressed else "none")
            return merge_into({}, (item for s in by_task.value.values() for item in s.items()))

        return self._run(rows, schema, finish)

    def mapped(self, udf: Any, schema: pa.Schema) -> DataFrame:
        frames = (f.mapInArrow(carrying_errors(udf), spark_struct(schema)) for f in self.frames)
        return reduce(lambda first, second: first.union(second), frames)

    def _run(self, udf: Any, schema: pa.Schema, finish: Callable[[DataFrame], States]) -> States:
        if not self.frames:
            return {}
        try:
            with watched(self.route.session.context, self.route.progress):
                return finish(self.mapped(udf, schema))
        except BowsparkError as error:
            if any(pack.parent.name in str(error.__cause__) for pack in self.packs):
                raise DamagedCountsError(str(error)) from error
            raise


class _LatestByTask(AccumulatorParam[dict[Any, States]]):
    """A task that runs twice replaces its own states, so nothing is counted twice."""

    def zero(self, value: dict[Any, States]) -> dict[Any, States]:
        return {}

    def addInPlace(self, value1: dict[Any, States], value2: dict[Any, States]) -> dict[Any, States]:
        value1.update(value2)
        return value1


def _documents(
    sources: dict[str, Source], schema: pa.Schema, size: int, batches: Iterator[pa.RecordBatch]
) -> Iterator[Documents]:
    def by_source() -> Iterator[Documents]:
        for batch in batches:
            for origin, rows in stretches(decoded(batch), ORIGIN):
                source = sources.get(origin) or sources[_comparable(unquote(origin))]
                yield as_documents(rows, rows[ROW_NUMBER].to_numpy(), source, schema)

    return evenly_batched(size, by_source())


def _counted(batches: Iterator[pa.RecordBatch]) -> Iterator[CountedDocuments]:
    return (documents for batch in batches for documents in unpacked(batch))


def _with_keys(
    table: pa.Table, names: list[str], keys: list[str], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    for folder, rows in stretches(table, PARTITION) if keys else [("", table)]:
        values = [pa.scalar(value, pa.string()) for value in parse_partition(folder).values()]
        columns = [*rows.select(names).columns, *(pa.repeat(value, len(rows)) for value in values)]
        yield from pa.table(columns, schema=schema).to_batches()


def _origin(source: Source) -> str:
    entry = source.shard.entry
    return _comparable(_url(entry.location)) if entry else origin_of(source.shard.partition)


def _url(location: Location) -> str:
    return str(location) if location.origin else f"file://{location}"


def _comparable(url: str) -> str:
    """Hadoop writes a URL that has no authority with one slash or with three."""
    return re.sub(r":/+", ":/", url, count=1)


def spark_struct(schema: pa.Schema) -> StructType:
    return StructType.fromJson(spark_schema(schema))
