"""Have Spark store Parquet files that the tasks have encoded, which is the quick way for vectors.

Spark's Parquet writer takes several calls for each element of a list, and pyarrow takes whole
arrays. Spark has no writer of plain bytes, but its text writer copies a row unchanged and adds a
line separator. So a row is a whole file but for its last byte, and that byte is the separator.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame

from bowspark.arrays import consecutive_groups, one_binary_value
from bowspark.engines.spark.dataframe.read import spark_url
from bowspark.features.documents import PARTITION
from bowspark.lake.sink import Sink, encoded_file, noted_folder
from bowspark.lake.spark_types import VECTOR
from bowspark.lake.storage import Location, scheme_of

_LAST_BYTE = "1"  # Every Parquet file ends with "PAR1".
_MOST_WAITING_BYTES = 2**26  # The JVM holds a few copies of a row.
_MOST_MIXED_PARTITIONS = 16
# Spark names the files .txt, so each is renamed, and an object store would copy it for that.
_SCHEMES_THAT_RENAME = (None, "file", "hdfs", "viewfs")
_RENAMING_THREADS = 8


@dataclass(frozen=True)
class FileWriter:
    """Writes a sink from a DataFrame that has a row for each file."""

    sink_schema: pa.Schema
    is_partitioned: bool
    compressed: bool
    most_waiting_bytes: int
    schema = pa.schema({"content": pa.string()})

    @classmethod
    def of(cls, sink: Sink) -> "FileWriter | None":
        """Make the writer, or give None if Spark is better left to write this sink's rows."""
        is_dense = VECTOR in sink.schema.types or not sink.compressed
        renames = scheme_of(str(sink.folder)) in _SCHEMES_THAT_RENAME
        # Small input files reach a task from all partitions at once. With many of those, only a
        # shuffle of the rows keeps the files from being tiny.
        has_few = sink.partitions is not None and sink.partitions <= _MOST_MIXED_PARTITIONS
        needs_shuffle = sink.partition_keys and sink.writers_of_a_partition and not has_few
        if not (is_dense and renames) or needs_shuffle:
            return None
        return cls(sink.schema, bool(sink.partition_keys), sink.compressed, _MOST_WAITING_BYTES)

    def batches(self, tables: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
        """Turn a task's tables into files, each with rows of one partition."""
        waiting: dict[str, list[pa.Table]] = defaultdict(list)
        size = 0
        for table in filter(len, tables):
            for folder, rows in self._by_folder(table):
                waiting[folder].append(rows)
            size += table.nbytes
            if size + table.nbytes > self.most_waiting_bytes:  # Its like would not fit.
                yield from self._files(waiting)
                size = 0
        yield from self._files(waiting)

    def write(self, frame: DataFrame, sink: Sink) -> None:
        """Write the files into one folder, and move each from there to its partition."""
        drafts = sink.folder / "_drafts"
        writer = frame.write.option("maxRecordsPerFile", 1)
        writer.text(spark_url(drafts), compression="none", lineSep=_LAST_BYTE)
        # Spark's first task writes a file even if it has no rows.
        filled = (entry.location for entry in drafts.children() if entry.size)
        files = [file for file in filled if file.name.endswith(".txt")]
        with ThreadPoolExecutor(_RENAMING_THREADS) as pool:
            list(pool.map(partial(_move, sink.folder), files))
        drafts.delete()

    def _by_folder(self, table: pa.Table) -> Iterator[tuple[str, pa.Table]]:
        if not self.is_partitioned:
            return iter([("", table)])
        is_mixed = len(table[PARTITION].unique()) > 1  # Its partitions may alternate row by row.
        return consecutive_groups(table.sort_by(PARTITION) if is_mixed else table, PARTITION)

    def _files(self, waiting: dict[str, list[pa.Table]]) -> Iterator[pa.RecordBatch]:
        """Encode the waiting rows, and free them on the way."""
        for folder in [*waiting]:
            yield file_row(
                self.sink_schema, folder, waiting.pop(folder), compressed=self.compressed
            )


def file_row(
    schema: pa.Schema, folder: str, tables: Sequence[pa.Table], *, compressed: bool
) -> pa.RecordBatch:
    """Make the row that becomes a file of these tables, in this folder below the sink's."""
    file = encoded_file(schema, folder, tables, compressed=compressed)
    # A view is not checked for UTF-8, neither here nor in the JVM.
    content = one_binary_value(file[: -len(_LAST_BYTE)]).view(pa.string())
    return pa.record_batch([content], schema=FileWriter.schema)


def _move(root: Location, file: Location) -> None:
    file.move_to(root / noted_folder(file) / f"{file.name.removesuffix('.txt')}.parquet")
