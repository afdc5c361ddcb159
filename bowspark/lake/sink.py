"""Describe the Parquet files that tasks are to write, write them with pyarrow, and check them."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from bowspark.arrays import consecutive_groups
from bowspark.errors import InputError
from bowspark.features.documents import PARTITION
from bowspark.lake.datasets.ledger import Span, extend_spans
from bowspark.lake.spark_types import VECTOR, with_spark_footer
from bowspark.lake.storage import Entry, Location

# The number of each row's input. `sink_writer` notes it in the file's footer, never as a column.
INPUT_NUMBER = "bowspark_input"
_SPANS_KEY = b"bowspark.spans"
_FOLDER_KEY = b"bowspark.folder"
_FILE_BYTES = 256 * 2**20
_BATCH_BYTES = 2**24
_MOST_OPEN_FILES = 64
# Vectors are encoded in a third less time like this than with pyarrow's defaults.
_FOR_VECTORS = {"write_batch_size": 2**16, "data_page_size": 2**18}
_FOOTER_READERS = 8


@dataclass(frozen=True)
class WrittenFile:
    """A data file that the driver has seen, and the number of rows in its footer."""

    entry: Entry
    rows: int
    spans: list[Span] | None = None  # If the footer says which input each row came from.


@dataclass(frozen=True)
class Sink:
    """A folder for tables with the columns of `schema`, and PARTITION if there are keys."""

    folder: Location
    schema: pa.Schema
    partition_keys: Sequence[str] = ()
    writers_of_a_partition: int | None = None  # None leaves rows in the tasks that made them.
    compressed: bool = True
    partitions: int | None = None  # How many the input has, where that is known.

    def written(self) -> list[Entry]:
        """List the data files, and remove what a failed attempt or a committer left beside them."""
        data = []
        for entry in self.folder.files():
            if "_temporary" in entry.location.below(self.folder).split("/"):
                continue
            if entry.location.name.endswith(".parquet"):
                data.append(entry)
            else:
                entry.location.delete()
        return data

    def confirmed(self, expected_rows: int) -> list[WrittenFile]:
        """List the data files, and raise unless the driver sees every row that tasks wrote."""
        entries = self.written()
        with ThreadPoolExecutor(_FOOTER_READERS) as pool:
            files = list(pool.map(_written_file, entries))
        self.check_seen(sum(file.rows for file in files), expected_rows)
        return files

    def check_seen(self, seen_rows: int, expected_rows: int) -> None:
        """Raise unless the rows that the driver found in the folder are all that were written."""
        if seen_rows != expected_rows:
            raise InputError(
                f"The tasks wrote {expected_rows:,} rows to {self.folder}, but the driver finds "
                f"{seen_rows:,} there, so nothing was replaced. The usual cause is an --out on a "
                "disk that the executors do not share with the driver. Give one that they all "
                "reach, such as HDFS, S3 or a shared mount."
            )


def _written_file(file: Entry) -> WrittenFile:
    with file.location.open() as stream:
        footer = pq.read_metadata(stream)
    noted = (footer.metadata or {}).get(_SPANS_KEY)
    spans = [(number, rows) for number, rows in json.loads(noted)] if noted else None
    return WrittenFile(file, footer.num_rows, spans)


def stored_schema(file: Location) -> pa.Schema:
    """Read the schema of a file that a sink wrote, on either route."""
    with file.open() as stream:
        return _schema(pq.ParquetFile(stream, coerce_int96_timestamp_unit="us"))


def stored_rows(file: Location, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Read a file that a sink wrote, a few megabytes at a time."""
    with file.open() as stream:
        parquet = pq.ParquetFile(
            stream, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=_BATCH_BYTES
        )
        schema = _schema(parquet)
        schema = pa.schema([schema.field(name) for name in columns or schema.names])
        for number in range(parquet.num_row_groups):
            group = parquet.metadata.row_group(number)
            rows = max(1, group.num_rows * _BATCH_BYTES // max(group.total_byte_size, _BATCH_BYTES))
            for batch in parquet.iter_batches(rows, [number], columns, use_threads=False):
                yield pa.table(batch).cast(schema)


def _schema(parquet: pq.ParquetFile) -> pa.Schema:
    """Give a file's Arrow schema, with its timestamps as we wrote them.

    Spark writes an instant as INT96, which has no time zone.
    """
    instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    instant = pa.timestamp("us", "UTC")
    return pa.schema(
        f.with_type(instant) if f.name in instants else f for f in parquet.schema_arrow
    )


class _File:
    """A Parquet file that is being written. It is finished when `closing` closes."""

    def __init__(
        self, schema: pa.Schema, stream: IO[bytes], closing: ExitStack, *, compressed: bool
    ) -> None:
        self._schema = pa.schema([field for field in schema if field.name != INPUT_NUMBER])
        self._spans: list[Span] = []
        self.closing, self.size = closing, 0
        # Weights hardly repeat, so encoding or compressing them costs time and saves nothing.
        plain = [field.name for field in self._schema if field.type != VECTOR and compressed]
        self.writer = pq.ParquetWriter(
            stream,
            with_spark_footer(self._schema),
            compression=dict.fromkeys(plain, "snappy") or "none",
            use_dictionary=[name for name in plain if name not in ("id", "text", "norm")],
            write_statistics=[name for name in plain if name != "text"],
            **(_FOR_VECTORS if VECTOR in self._schema.types else {}),
        )
        closing.enter_context(self.writer)
        closing.callback(self._note_spans)

    def append(self, rows: pa.Table) -> None:
        """Write rows as a row group."""
        self.writer.write_table(rows.select(self._schema.names).cast(self._schema))
        self.size += rows.nbytes
        if INPUT_NUMBER in rows.column_names:
            extend_spans(self._spans, rows[INPUT_NUMBER])

    def _note_spans(self) -> None:
        if self._spans and self.writer.is_open:
            self.writer.add_key_value_metadata({_SPANS_KEY: json.dumps(self._spans)})


def encoded_file(
    schema: pa.Schema, folder: str, tables: Sequence[pa.Table], *, compressed: bool
) -> pa.Buffer:
    """Make one of a sink's files in memory. Its footer names its partition's folder."""
    rows = pa.concat_tables(table.select(schema.names).cast(schema) for table in tables)
    stream = pa.BufferOutputStream()
    group_rows = max(1, len(rows) * _BATCH_BYTES // max(rows.nbytes, _BATCH_BYTES))
    with ExitStack() as closing:
        file = _File(schema, stream, closing, compressed=compressed)
        for start in range(0, len(rows), group_rows):
            file.append(rows[start : start + group_rows])
        if folder:
            file.writer.add_key_value_metadata({_FOLDER_KEY: folder})
    return stream.getvalue()


def noted_folder(file: Location) -> str:
    """Read the partition's folder from the footer of an `encoded_file`."""
    with file.open() as stream:
        return pq.read_metadata(stream).metadata.get(_FOLDER_KEY, b"").decode()


@contextmanager
def sink_writer(sink: Sink, task: int) -> Iterator[Callable[[pa.Table], None]]:
    """Give a function that writes one task's tables to the sink.

    File names depend on the task alone, so a second attempt replaces the first.
    """
    with ExitStack() as files:
        yield _Writer(sink, task, files).write


class _Writer:
    def __init__(self, sink: Sink, task: int, every_file: ExitStack) -> None:
        self._sink, self._task, self._every_file = sink, task, every_file
        self._open: dict[str, _File] = {}
        self._files = 0

    def write(self, table: pa.Table) -> None:
        """Append rows to their partitions' files, and close files that are full or too many."""
        keyed = self._sink.partition_keys
        for folder, rows in consecutive_groups(table, PARTITION) if keyed else [("", table)]:
            file = self._open.pop(folder) if folder in self._open else self._new_file(folder)
            self._open[folder] = file  # Put back last, to mark it as the most recently used.
            file.append(rows)
            if file.size > _FILE_BYTES or len(self._open) > _MOST_OPEN_FILES:
                done = folder if file.size > _FILE_BYTES else next(iter(self._open))
                self._open.pop(done).closing.close()

    def _new_file(self, folder: str) -> _File:
        closing = self._every_file.enter_context(ExitStack())
        file = self._sink.folder / folder / f"part-{self._task:05d}-{self._files:03d}.parquet"
        self._files += 1
        stream = closing.enter_context(file.create())
        return _File(self._sink.schema, stream, closing, compressed=self._sink.compressed)
