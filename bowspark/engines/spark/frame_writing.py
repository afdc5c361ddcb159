"""Write a sink with Spark's own writer."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, functions

from bowspark.engines.spark.frame_inputs import spark_url
from bowspark.engines.spark.tables import column
from bowspark.features.documents import PARTITION
from bowspark.lake.outputs.sink import Sink, stretches
from bowspark.lake.partitions import parse_partition

# Spark holds a row group on its heap, to write it and to read it. Large ones outlive collections.
_DENSE_OPTIONS = {
    "parquet.block.size": str(2**24),
    "parquet.enable.dictionary": "false",
    "parquet.size.statistics.enabled": "false",
    "parquet.column.statistics.enabled": "false",
}


def frame_schema(sink: Sink) -> pa.Schema:
    return pa.schema([*sink.schema, *(pa.field(key, pa.string()) for key in sink.partition_keys)])


def with_keys(table: pa.Table, columns: list[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The sink's `columns`, and after them the partition keys from each row's folder."""
    has_keys = len(schema) > len(columns)
    for folder, rows in stretches(table, PARTITION) if has_keys else [("", table)]:
        values = (pa.scalar(value, pa.string()) for value in parse_partition(folder).values())
        keys = (pa.repeat(value, len(rows)) for value in values)
        yield from pa.table([*rows.select(columns).columns, *keys], schema=schema).to_batches()


def write_frame(frame: DataFrame, sink: Sink) -> None:
    # A batch of packs is megabytes a row, so the writer must check sizes from the first.
    options = {} if sink.compressed else {"parquet.page.size.row.check.min": "1"}
    # Weights and packs hardly repeat, so a dictionary or a codec only costs time.
    is_dense = not sink.compressed or "features" in sink.schema.names
    options |= _DENSE_OPTIONS if is_dense else {}
    if sink.partition_keys and sink.writers_of_a_partition:
        # Spark deals out small files by size, so each task would write to every partition.
        writer_number = functions.pmod(functions.xxhash64("id"), sink.writers_of_a_partition)
        frame = frame.repartition(*map(column, sink.partition_keys), writer_number)
    writer = frame.write.options(**options).partitionBy(*sink.partition_keys)
    writer.parquet(spark_url(sink.folder), compression="none" if is_dense else "snappy")
