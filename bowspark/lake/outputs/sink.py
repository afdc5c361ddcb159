"""A Parquet data set that tasks write, and the way they write it with pyarrow."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from types import TracebackType

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bowspark.features.documents import PARTITION
from bowspark.lake.spark_types import VECTOR, with_spark_footer
from bowspark.lake.storage import ArrowLocation, Entry, Location
from bowspark.text.buffers import whole

_FILE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Sink:
    """Takes tables with the columns of `schema`, and PARTITION if there are keys."""

    folder: Location
    schema: pa.Schema
    partition_keys: Sequence[str] = ()
    from_small_files: bool = False
    compressed: bool = True

    def written(self) -> list[Entry]:
        """The data files. Whatever a failed attempt or a committer left beside them is removed."""
        data = []
        for entry in self.folder.files():
            if "_temporary" in entry.location.below(self.folder).split("/"):
                continue
            if entry.location.name.endswith(".parquet"):
                data.append(entry)
            else:
                entry.location.delete()
        return data


def stretches(table: pa.Table, column: str) -> Iterator[tuple[str, pa.Table]]:
    """Each stretch of rows that have the same value in the column."""
    encoded = pc.run_end_encode(whole(table[column]))
    ends = encoded.run_ends.to_pylist()
    for value, start, end in zip(encoded.values.to_pylist(), [0, *ends], ends, strict=False):
        yield value, table[start:end]


class SinkWriter:
    """Names depend on the task alone, so a second attempt replaces the first, never doubles it."""

    def __init__(self, sink: Sink, task: int) -> None:
        self._sink, self._task = sink, task
        self._open = ExitStack()
        self._files = self._bytes = 0
        self._folder: str | None = None

    def __enter__(self) -> "SinkWriter":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self._open.__exit__(kind, error, trace)

    def write(self, table: pa.Table) -> None:
        keyed = self._sink.partition_keys
        for folder, rows in stretches(table, PARTITION) if keyed else [("", table)]:
            if folder != self._folder or self._bytes > _FILE_BYTES:
                self._start_file(folder)
            self._writer.write_table(rows.select(self._sink.schema.names).cast(self._sink.schema))
            self._bytes += rows.nbytes

    def _start_file(self, folder: str) -> None:
        self._open.close()
        sink = self._sink
        file = sink.folder / folder / f"part-{self._task:05d}-{self._files:03d}.parquet"
        assert isinstance(file, ArrowLocation)
        # Weights hardly repeat, so encoding or compressing them costs time and saves nothing.
        plain = [field.name for field in sink.schema if field.type != VECTOR and sink.compressed]
        writer = pq.ParquetWriter(
            self._open.enter_context(file.create()),
            with_spark_footer(sink.schema),
            compression=dict.fromkeys(plain, "snappy") or "none",
            use_dictionary=[name for name in plain if name != "id"],
            write_statistics=plain,
        )
        self._writer = self._open.enter_context(writer)
        self._folder, self._bytes, self._files = folder, 0, self._files + 1
