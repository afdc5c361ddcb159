"""How Spark's own readers bring each kind of input to our tasks."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, DataFrameReader, SparkSession, functions
from pyspark.sql.types import StructType

from bowspark.engines.spark.tables import ORIGIN, ROW_NUMBER, coded, table_rows
from bowspark.engines.tasks import Parallelism
from bowspark.errors import InputError
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.spark_types import portable, spark_schema
from bowspark.lake.storage import Location

CONTENT = "bowspark_content"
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


def fits_in_a_row(source: Source) -> bool:
    return all(entry.size <= _MOST_WHOLE_FILE_BYTES for entry in source.shard.entries)


def whole_file_frames(
    spark: SparkSession, sources: list[Source], parallelism: Parallelism
) -> list[DataFrame]:
    def contents(group: list[Source]) -> DataFrame:
        files = [_literal(e.location) for source in group for e in source.shard.entries if e.size]
        frame = _reader(spark).format("binaryFile").load(files)
        return frame.select(
            functions.col("_metadata.file_path").alias(ORIGIN), frame["content"].alias(CONTENT)
        )

    if large := [source.shard.origin for source in sources if not fits_in_a_row(source)]:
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
        frames.append(spark.createDataFrame(keys, f"{ORIGIN} string, {CONTENT} binary"))
    return frames


def _reader(spark: SparkSession) -> DataFrameReader:
    return spark.read.options(
        recursiveFileLookup=True,  # Turns off Spark's own reading of partition folders.
        ignoreCorruptFiles=False,
        ignoreMissingFiles=False,
    )


def _literal(file: Location) -> str:
    """Spark takes every path for a glob."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", spark_url(file))
