"""How Spark's own readers bring each kind of input to our tasks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameReader, SparkSession, functions
from pyspark.sql.types import StructType

from bowspark.engines.spark.tables import ORIGIN, ROW_NUMBER, coded, decoded, origin_of, table_rows
from bowspark.engines.tasks import Parallelism
from bowspark.errors import InputError
from bowspark.features.documents import Documents
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.inputs.layout import Opener, Rows
from bowspark.lake.inputs.reading import as_documents, read_part
from bowspark.lake.outputs.sink import stretches
from bowspark.lake.share import WHOLE
from bowspark.lake.spark_types import portable, spark_schema
from bowspark.lake.storage import Location

_CONTENT = "bowspark_content"
_LARGE_GROUP_BYTES = 2**28
_MOST_WHOLE_FILE_BYTES = 500 * 10**6


def spark_struct(schema: pa.Schema) -> StructType:
    return StructType.fromJson(spark_schema(schema))


def spark_url(location: Location) -> str:
    return str(location) if location.origin else f"file://{location}"


def read_parquet(spark: SparkSession, files: Sequence[Location], schema: pa.Schema) -> DataFrame:
    return _reader(spark).schema(spark_struct(schema)).parquet(*map(_literal, files))


def input_frames(spark: SparkSession, corpus: Corpus, parallelism: Parallelism) -> list[DataFrame]:
    """Spark decodes Parquet and tables. Other formats come as bytes, for the one shared reader."""
    if corpus.table is not None:
        return [table_rows(corpus)]
    groups: dict[tuple[pa.Field, ...], list[Source]] = defaultdict(list)
    others = []
    for source in corpus.sources:
        if isinstance(source.shard.layout, ParquetLayout):
            fields = (
                source.shard.schema.field(name) for name in sorted({*source.columns.values()})
            )
            stored = (f.with_type(portable(f.type)) for f in fields if f.type != pa.null())
            groups[tuple(stored)].append(source)
        else:
            others.append(source)
    frames = [
        _parquet_rows(spark, sources, pa.schema(fields), parallelism)
        for fields, sources in groups.items()
    ]
    return frames + whole_file_frames(spark, others, parallelism)


def _parquet_rows(
    spark: SparkSession, sources: list[Source], schema: pa.Schema, parallelism: Parallelism
) -> DataFrame:
    """Files with the same names and types of columns, since Spark reads with one schema."""
    rows = read_parquet(spark, [s.shard.entries[0].location for s in sources], schema).select(
        *map(coded, schema.names),
        functions.col("_metadata.file_path").alias(ORIGIN),
        functions.col("_metadata.row_index").alias(ROW_NUMBER),
    )
    sizes = [part.size for source in sources for part in source.shard.parts]
    tasks = parallelism.task_count(sum(sizes))
    # Spark gives a row group to one task. A shuffle pays only if most cores would wait for it.
    is_lopsided = max(sizes, default=0) > max(
        2 * sum(sizes) / parallelism.cores, _LARGE_GROUP_BYTES
    )
    return rows.repartition(tasks) if is_lopsided else rows.coalesce(tasks)


def whole_file_frames(
    spark: SparkSession, sources: list[Source], parallelism: Parallelism
) -> list[DataFrame]:
    def contents(group: list[Source]) -> DataFrame:
        files = [_literal(e.location) for source in group for e in source.shard.entries if e.size]
        frame = _reader(spark).format("binaryFile").load(files)
        return frame.select(
            functions.col("_metadata.file_path").alias(ORIGIN), frame["content"].alias(_CONTENT)
        )

    entries = [entry for source in sources for entry in source.shard.entries]
    if large := [entry.location for entry in entries if entry.size > _MOST_WHOLE_FILE_BYTES]:
        raise InputError(
            f"{large[0]} is over 500 MB, the limit for a file that is not Parquet when Spark reads "
            "it. Split it, convert it with `bowspark ingest`, or pass --set spark.io=direct."
        )
    # Spark lists no empty file, so a source without any bytes is named by a row of its own.
    held = [source for source in sources if not any(entry.size for entry in source.shard.entries)]
    filed = [source for source in sources if any(entry.size for entry in source.shard.entries)]
    single = [source for source in filed if len(source.shard.entries) == 1]
    frames = [contents([source]).coalesce(1) for source in filed if len(source.shard.entries) > 1]
    if single:
        frames.append(
            contents(single).coalesce(parallelism.task_count(sum(s.shard.size for s in single)))
        )
    if held:
        keys = [(str(source.key), bytearray()) for source in held]
        frames.append(spark.createDataFrame(keys, f"{ORIGIN} string, {_CONTENT} binary"))
    return frames


class Decoder:
    """What a task needs to turn the rows of those frames into documents."""

    def __init__(self, corpus: Corpus) -> None:
        self._schema = corpus.schema
        self._places: dict[str, tuple[Source, int, int]] = {}
        for source in corpus.sources:
            shard = source.shard
            # Without its locations: one of Hadoop's lives in the driver's JVM.
            bare = replace(source, shard=replace(shard, entries=(), name_in_full=shard.origin))
            files = sum(entry.size > 0 for entry in shard.entries)
            own = origin_of(shard.partition) if corpus.table else str(source.key)
            self._places[own] = (bare, -1, 1)
            for number, entry in enumerate(shard.entries):
                self._places[_comparable(spark_url(entry.location))] = (bare, number, files)

    def documents(self, batches: Iterator[pa.RecordBatch]) -> Iterator[Documents]:
        gathered: dict[int, pa.Buffer] = {}
        for batch in batches:
            if _CONTENT in batch.schema.names:
                for source, opener in self.whole_sources(batch, gathered):
                    yield from self.read(source, opener)
                continue
            for origin, rows in stretches(decoded(batch), ORIGIN):
                source = self._place(origin)[0]
                yield as_documents(Rows(rows, rows[ROW_NUMBER].to_numpy()), source, self._schema)

    def whole_sources(
        self, batch: pa.RecordBatch, gathered: dict[int, pa.Buffer]
    ) -> Iterator[tuple[Source, Opener]]:
        """`gathered` holds a source's files until the last of them has come."""
        for origin, content in zip(batch[ORIGIN].to_pylist(), batch[_CONTENT], strict=True):
            source, number, files = self._place(origin)
            gathered[number] = content.as_buffer()
            if len(gathered) == files:
                yield source, lambda number: pa.BufferReader(gathered.get(number, b""))
                gathered.clear()

    def read(self, source: Source, opener: Opener) -> Iterator[Documents]:
        for part in source.shard.parts:
            yield from read_part(source, part, self._schema, WHOLE, opener)

    def _place(self, origin: str) -> tuple[Source, int, int]:
        return self._places.get(origin) or self._places[_comparable(unquote(origin))]


def _reader(spark: SparkSession) -> DataFrameReader:
    return spark.read.options(
        recursiveFileLookup=True,  # Turns off Spark's own reading of partition folders.
        ignoreCorruptFiles=False,
        ignoreMissingFiles=False,
    )


def _literal(file: Location) -> str:
    """Spark takes every path for a glob."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", spark_url(file))


def _comparable(url: str) -> str:
    """Hadoop writes a URL that has no authority with one slash or with three."""
    return re.sub(r":/+", ":/", url, count=1)
