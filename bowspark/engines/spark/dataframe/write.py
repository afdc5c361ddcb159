"""Write a sink's rows with Spark's own Parquet writer."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from threading import Lock

import pyarrow as pa
from pyarrow import types
from pyspark.sql import DataFrame, SparkSession, functions

from bowspark.arrays import consecutive_groups
from bowspark.engines.spark.columns import column
from bowspark.engines.spark.dataframe.read import spark_url
from bowspark.features.documents import PARTITION
from bowspark.lake.partitions import parse_partition
from bowspark.lake.sink import Sink
from bowspark.lake.spark_types import leaf_types

# For vectors and counts. Spark holds a row group on its heap, where a large one burdens the garbage
# collector, and statistics of such numbers help no reader.
_DENSE_OPTIONS = {
    "parquet.block.size": str(2**24),
    "parquet.enable.dictionary": "false",
    "parquet.size.statistics.enabled": "false",
    "parquet.column.statistics.enabled": "false",
}
# By default Spark writes INT96, which pyarrow and pandas read without a zone and wrongly after
# 2262, and Spark 3.5 refuses early dates. Only the session's settings can change that.
_TIME_SETTINGS = {
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
}
_TIME_SETTINGS_LOCK = Lock()


@dataclass(frozen=True)
class RowWriter:
    """Writes a sink from a DataFrame that has the sink's columns, and then its partition keys."""

    columns: list[str]
    schema: pa.Schema

    @classmethod
    def of(cls, sink: Sink) -> "RowWriter":
        keys = (pa.field(key, pa.string()) for key in sink.partition_keys)
        return cls(sink.schema.names, pa.schema([*sink.schema, *keys]))

    def batches(self, tables: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
        """Select the sink's columns, and add the partition keys from each row's folder."""
        has_keys = len(self.schema) > len(self.columns)
        for table in tables:
            for folder, rows in consecutive_groups(table, PARTITION) if has_keys else [("", table)]:
                values = (pa.scalar(own, pa.string()) for own in parse_partition(folder).values())
                keys = (pa.repeat(value, len(rows)) for value in values)
                columns = [*rows.select(self.columns).columns, *keys]
                yield from pa.table(columns, schema=self.schema).to_batches()

    def write(self, frame: DataFrame, sink: Sink) -> None:
        """Write the rows into the sink's folder."""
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
        has_times = any(types.is_temporal(leaf) for f in sink.schema for leaf in leaf_types(f.type))
        with _writing_times_exactly(frame.sparkSession) if has_times else nullcontext():
            writer.parquet(spark_url(sink.folder), compression="none" if is_dense else "snappy")


@contextmanager
def _writing_times_exactly(spark: SparkSession) -> Iterator[None]:
    """Change the session's settings for one write, and put them back as they were."""
    with _TIME_SETTINGS_LOCK:
        before = {key: spark.conf.get(key, None) for key in _TIME_SETTINGS}
        try:
            for key, value in _TIME_SETTINGS.items():
                spark.conf.set(key, value)
            yield
        finally:
            for key, earlier in before.items():
                if earlier is None:
                    spark.conf.unset(key)
                else:
                    spark.conf.set(key, earlier)
