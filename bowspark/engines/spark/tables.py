"""Catalog tables and DataFrames as input. Through Spark, Delta gives only its current rows."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import StructField

from bowspark.errors import InputError
from bowspark.lake.digest import digest
from bowspark.lake.inputs.columns import ColumnChoice, Wanted
from bowspark.lake.inputs.corpus import DATA_FRAME, Corpus, Shard
from bowspark.lake.inputs.planning import plan_shards
from bowspark.lake.inputs.where import chosen_partitions
from bowspark.lake.partitions import Partition
from bowspark.settings import InputSettings

ORIGIN = "bowspark_origin"
ROW_NUMBER = "bowspark_row"
_SAMPLE_ROWS = 1_000


@dataclass(frozen=True)
class _Table:
    frame: DataFrame
    keys: list[str]


def column(name: str) -> Column:
    """A column whose name may hold dots or backticks."""
    return functions.col("`" + name.replace("`", "``") + "`")


def coded(name: str) -> Column:
    """The column under a plain name: `mapInArrow` fails on a name with a dot in it."""
    return column(name).alias(name.encode().hex())


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    ours = (ORIGIN, ROW_NUMBER)
    names = [n if n in ours else bytes.fromhex(n).decode() for n in batch.schema.names]
    return batch.rename_columns(names)


def plan_table(
    spark: SparkSession, given: str | DataFrame, settings: InputSettings, wanted: Wanted
) -> Corpus:
    """Each partition stands in for a file, with a checksum of its rows as its version."""
    name = given if isinstance(given, str) else DATA_FRAME
    table = _open(spark, given) if isinstance(given, str) else _Table(given, [])
    schema = _arrow_schema(table.frame)
    sampler = cache(partial(_sample, table.frame))
    chosen = ColumnChoice([Shard(name, {}, schema, "")], settings, wanted, sampler).columns
    used = [column(own) for own in sorted({*chosen.values()})]
    if settings.where:
        partitions = _partitions(table)
        kept = chosen_partitions(partitions or [{}], settings.where)
        table = _only(table, [p for p, is_kept in zip(partitions, kept, strict=True) if is_kept])
    row_hash = functions.xxhash64(functions.to_json(functions.struct(*used))).cast("decimal(38,0)")
    checksums = table.frame.groupBy(_origin(table)).agg(functions.sum(row_hash)).collect()
    if not checksums:
        raise InputError(f"0 rows were read: the table {name} is empty.")
    shards = [
        Shard(name, _partition(table, origin), schema, digest(name, str(checksum)))
        for origin, checksum in sorted(checksums)
    ]
    return replace(
        plan_shards([f"table:{name}"], shards, table.keys, settings, wanted, sampler), table=table
    )


def plan_frame(frame: DataFrame, settings: InputSettings, wanted: Wanted) -> Corpus:
    """Without a checksum, for work that is never repeated."""
    shards = [Shard(DATA_FRAME, {}, _arrow_schema(frame), "")]
    corpus = plan_shards(["the DataFrame"], shards, [], settings, wanted, partial(_sample, frame))
    return replace(corpus, table=_Table(frame, []))


def table_rows(corpus: Corpus) -> DataFrame:
    table = _only(corpus.table, [source.shard.partition for source in corpus.sources])
    names = corpus.sources[0].columns
    # A table's rows have no position, so an id that we make comes from the text.
    row_number = functions.shiftrightunsigned(functions.xxhash64(column(names["text"])), 1)
    used = [coded(name) for name in sorted({*names.values()})]
    return table.frame.select(*used, _origin(table).alias(ORIGIN), row_number.alias(ROW_NUMBER))


def origin_of(partition: Partition) -> str:
    """The value of ORIGIN in a partition's rows."""
    return "/".join("-" if value is None else value.encode().hex() for value in partition.values())


def _open(spark: SparkSession, name: str) -> _Table:
    try:
        frame = spark.read.table(name)
        assert frame.schema
    except AnalysisException as error:
        raise InputError(
            f"Spark cannot open the table {name}: {str(error).splitlines()[0]} Check the name, and "
            "the catalog settings of the session."
        ) from None
    try:
        keys = [entry.name for entry in spark.catalog.listColumns(name) if entry.isPartition]
    except AnalysisException:  # A table named by its path, as in delta.`/data/events`.
        keys = []
    return _Table(frame, keys)


def _sample(frame: DataFrame) -> dict[str, list[Any]]:
    rows = frame.limit(_SAMPLE_ROWS).collect()
    return {name: [row[n] for row in rows] for n, name in enumerate(frame.columns)}


def _arrow_schema(frame: DataFrame) -> pa.Schema:
    def arrow_type(field: StructField) -> pa.DataType:
        try:
            return to_arrow_type(field.dataType)
        except TypeError:  # It matters only if the column is chosen, and then this is refused.
            return pa.month_day_nano_interval()

    return pa.schema([(field.name, arrow_type(field)) for field in frame.schema])


def _origin(table: _Table) -> Column:
    values = (functions.lower(functions.hex(column(key).cast("string"))) for key in table.keys)
    if not table.keys:
        return functions.lit("")
    return functions.concat_ws("/", *(functions.coalesce(v, functions.lit("-")) for v in values))


def _partition(table: _Table, origin: str) -> Partition:
    values = (None if part == "-" else bytes.fromhex(part).decode() for part in origin.split("/"))
    return dict(zip(table.keys, values, strict=False))


def _partitions(table: _Table) -> list[Partition]:
    origins = table.frame.select(_origin(table)).distinct().collect()
    return [_partition(table, origin) for (origin,) in sorted(origins)]


def _only(table: _Table, partitions: list[Partition]) -> _Table:
    test = _origin(table).isin([origin_of(partition) for partition in partitions])
    for key in table.keys:  # Redundant, but these are the tests that every catalog prunes by.
        values = [partition[key] for partition in partitions]
        kind = table.frame.schema[key].dataType
        among = column(key).isin([functions.lit(v).cast(kind) for v in {*values} if v is not None])
        test &= among | column(key).isNull() if None in values else among
    return replace(table, frame=table.frame.where(test))
