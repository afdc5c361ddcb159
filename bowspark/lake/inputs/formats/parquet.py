"""Describe a Parquet file from its footer, and read its row groups."""

import hashlib
import io
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timezone
from functools import lru_cache
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import types

from bowspark.errors import ChangedInputError, UnreadableError
from bowspark.lake.inputs.class_names import class_names_in
from bowspark.lake.inputs.layout import STREAM_READERS, Layout, Opener, Part, Rows
from bowspark.lake.spark_types import (
    PANDAS_PERIOD,
    SPARK_SCHEMA_KEY,
    arrow_field,
    foreign_field,
    leaf_types,
    portable,
    with_leaves,
)

_BATCH_BYTES = 2**22
_MOST_BATCH_ROWS = 16_384
_LEAST_ROW_BYTES = 64
_TAIL_BYTES = 2**14
_INSTANT = pa.timestamp("us", "UTC")
# What the reader of every supported Spark decodes.
_SPARKS_LOGICAL_TYPES = {"NONE", "STRING", "JSON", "ENUM", "INT", "DECIMAL", "DATE", "TIMESTAMP"}
_SPARKS_CODECS = {"UNCOMPRESSED", "SNAPPY", "GZIP", "ZSTD", "LZ4", "LZ4_RAW", "LZ4_HADOOP", "LZO"}
# From these on, the calendar of Spark 2 agrees with everyone else's.
_FIRST_COMMON_DATE = date(1582, 10, 15)
_FIRST_COMMON_INSTANT = datetime(1900, 1, 1, tzinfo=timezone.utc)


@dataclass(frozen=True, kw_only=True)
class ParquetLayout(Layout):
    """A Parquet file, in which each row group is a part."""

    is_typed = False
    tail: tuple[int, int]  # The file's size, and a checksum of its last bytes.
    int96: frozenset[str]  # The columns with timestamps in the old form that Spark still writes.
    beyond_spark: frozenset[str]  # The columns that Spark's reader would fail on, or round.
    old_calendar: frozenset[str]  # The columns whose early dates are Julian, as in Spark 2.

    @classmethod
    def of(cls, stream: IO[bytes]) -> "ParquetLayout":
        """Describe the file from its footer."""
        parquet, footer = _opened(stream), pa.BufferOutputStream()
        metadata, schema = parquet.metadata, parquet.schema_arrow
        metadata.write_metadata_file(footer)
        groups = [metadata.row_group(n) for n in range(parquet.num_row_groups)]
        parts, first_row = [], 0
        for number, group in enumerate(groups):
            size = max(group.total_byte_size, group.num_rows * _LEAST_ROW_BYTES)
            if group.num_rows:
                parts.append(
                    Part(size, number, first_row, group.num_rows, most_readers=STREAM_READERS)
                )
            first_row += group.num_rows

        groups = [group for group in groups if group.num_rows]
        keys = metadata.metadata or {}
        leaves = map(parquet.schema.column, range(metadata.num_columns))
        columns = _columns(
            schema.remove_metadata().serialize().to_pybytes(),
            tuple((leaf.physical_type, leaf.logical_type.type) for leaf in leaves),
            keys.get(SPARK_SCHEMA_KEY),
        )
        return cls(
            # Writers give a column of nulls any type: pandas makes it double.
            schema=pa.schema(
                [pa.field(c.name, pa.null()) if c.is_blank(groups) else c.field for c in columns]
            ),
            parts=parts,
            signature=hashlib.blake2b(footer.getvalue(), digest_size=16).hexdigest(),
            class_names=class_names_in(schema.metadata),
            tail=_tail(stream),
            int96=frozenset(c.name for c in columns if c.has_int96),
            beyond_spark=frozenset(c.name for c in columns if not c.suits_spark(groups)),
            old_calendar=frozenset(c.name for c in columns if c.has_old_calendar(keys)),
        )

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """Read one row group in batches, unless the file is no longer the one that was planned."""
        names = list({*columns.values()})
        with opener(0) as stream:
            if _tail(stream) != self.tail:
                raise ChangedInputError("it is not the file that was planned")
            parquet = _opened(stream)
            for name in self.int96.intersection(self.beyond_spark, names):
                _check_whole_microseconds(stream, parquet, part, name)
            batch_rows = min(max((part.rows or 1) * _BATCH_BYTES // part.size, 1), _MOST_BATCH_ROWS)
            row = part.first_row
            for batch in parquet.iter_batches(batch_rows, [part.number], names, use_threads=False):
                yield Rows(self._as_meant(batch), np.arange(row, row := row + len(batch)))

    def _as_meant(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Give INT96 timestamps their zone, and refuse dates that we would misread."""
        for name in self.int96.intersection(batch.schema.names):
            position, zoned = batch.schema.get_field_index(name), self.schema.field(name).type
            batch = batch.set_column(position, name, batch[name].cast(zoned))
        for name in self.old_calendar.intersection(batch.schema.names):
            if any(map(_is_too_early, _leaf_arrays(batch[name]))):
                raise UnreadableError(
                    f"column {name!r} has dates before 1900 in the calendar of Spark 2. Pass "
                    "--set spark.io=dataframe, so that Spark converts them, or leave it out."
                )
        return batch


@dataclass(frozen=True)
class _Column:
    """What a file's schema says about one column."""

    name: str
    field: pa.Field  # As planning should see it.
    # The positions of the leaves in which Parquet stores it: several if it is nested.
    positions: range
    is_flat: bool
    has_times: bool
    has_int96: bool
    has_type_for_spark: bool

    def is_blank(self, groups: list[pq.RowGroupMetaData]) -> bool:
        """Tell whether the row groups' statistics show that the column holds only nulls."""
        statistics = (group.column(self.positions[0]).statistics for group in groups)
        return self.is_flat and all(
            s is not None and s.has_null_count and s.num_values == 0 for s in statistics
        )

    def suits_spark(self, groups: list[pq.RowGroupMetaData]) -> bool:
        """Tell whether Spark's reader supports the column's type, codec and encodings."""
        # A file that was appended to may end with another codec than it began with.
        ends = groups[:1] + groups[1:][-1:]
        chunks = (group.column(position) for group in ends for position in self.positions)
        return self.has_type_for_spark and all(
            chunk.compression in _SPARKS_CODECS and "BYTE_STREAM_SPLIT" not in chunk.encodings
            for chunk in chunks
        )

    def has_old_calendar(self, keys: Mapping[bytes, bytes]) -> bool:
        """Apply Spark's own rule to the footer's keys. INT96 changed one release later."""
        if not self.has_times or (version := keys.get(b"org.apache.spark.version")) is None:
            return False
        if self.has_int96 and (version < b"3.1" or b"org.apache.spark.legacyINT96" in keys):
            return True
        return version < b"3" or b"org.apache.spark.legacyDateTime" in keys


@lru_cache(maxsize=16)  # The thousands of files of a lake share a few schemas.
def _columns(
    arrow_schema: bytes, leaves: tuple[tuple[str, str], ...], spark_schema: bytes | None
) -> list[_Column]:
    """Describe each column, given the physical and the logical type of each of Parquet's leaves."""
    schema = pa.ipc.read_schema(pa.py_buffer(arrow_schema))
    foreign = _foreign_fields(spark_schema)
    spellings = Counter(name.lower() for name in schema.names)
    columns, start = [], 0
    for field in schema:
        kinds = leaf_types(field.type)
        positions = range(start, start := start + len(kinds))
        physical, logical = zip(*(leaves[position] for position in positions), strict=True)
        # In INT96, writers other than Spark may store nanoseconds too.
        may_have_nanos = ("INT96" in physical and spark_schema is None) or any(
            types.is_timestamp(kind) and kind.unit == "ns" for kind in kinds
        )
        is_ambiguous = spellings[field.name.lower()] > 1  # Spark ignores the case of names.
        columns.append(
            _Column(
                name=field.name,
                field=foreign.get(field.name) or _described(field, physical),
                positions=positions,
                is_flat=not types.is_nested(getattr(field.type, "storage_type", field.type)),
                has_times=any(map(types.is_temporal, kinds)),
                has_int96="INT96" in physical,
                has_type_for_spark=_SPARKS_LOGICAL_TYPES.issuperset(logical)
                and not (may_have_nanos or is_ambiguous),
            )
        )
    return columns


def _described(field: pa.Field, physical_types: tuple[str, ...]) -> pa.Field:
    if (field.metadata or {}).get(b"ARROW:extension:name") == PANDAS_PERIOD.encode():
        return foreign_field(field.name, PANDAS_PERIOD)  # Arrow knows it only once pandas has run.
    kind, stored = field.type, iter(physical_types)
    if "INT96" in physical_types:  # It is an instant, but pyarrow reads it without a zone.
        with suppress(TypeError):  # Such a column is refused if it is used.
            kind = with_leaves(
                portable(kind), lambda leaf: _INSTANT if next(stored) == "INT96" else leaf
            )
    return pa.field(field.name, kind)


def _opened(stream: IO[bytes]) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        # Buffered, or pyarrow would hold a whole row group, which can be the whole file.
        pre_buffer=False,
        buffer_size=_BATCH_BYTES,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit="us",  # Nanoseconds overflow outside 1677 to 2262.
    )


def _tail(stream: IO[bytes]) -> tuple[int, int]:
    """Identify a file cheaply. Its footer ends with offsets that depend on all that precedes."""
    stream.seek(0, io.SEEK_END)
    size = stream.tell()
    stream.seek(max(0, size - _TAIL_BYTES))
    return size, zlib.crc32(stream.read(min(size, _TAIL_BYTES)))


def _foreign_fields(spark_schema: bytes | None) -> dict[str, pa.Field]:
    """Find the columns that only Spark understands: to pyarrow, an interval is an integer."""
    try:
        members = json.loads(spark_schema or b"{}").get("fields", [])
    except ValueError:  # Spark 1 did not write JSON, and had no such types.
        return {}
    fields = (arrow_field(member["name"], member["type"]) for member in members)
    return {field.name: field for field in fields if field.metadata}


def _leaf_arrays(values: pa.Array) -> list[pa.Array]:
    if not types.is_nested(values.type):
        return [values]
    members = values.flatten() if types.is_struct(values.type) else [values.values]
    return [leaf for member in members for leaf in _leaf_arrays(member)]


def _is_too_early(values: pa.Array) -> bool:
    if types.is_date(values.type):
        return bool(pc.any(pc.less(values, _FIRST_COMMON_DATE)).as_py())
    # A timestamp without a zone is newer than the old calendar.
    is_instant = types.is_timestamp(values.type) and values.type.tz is not None
    return is_instant and bool(pc.any(pc.less(values, _FIRST_COMMON_INSTANT)).as_py())


def _check_whole_microseconds(
    stream: IO[bytes], parquet: pq.ParquetFile, part: Part, name: str
) -> None:
    """Raise if reading an INT96 column in microseconds drops anything, as pyarrow would silently.

    It is read in nanoseconds too. Those may overflow, but so does the product they are held to.
    """
    files = (parquet, pq.ParquetFile(stream, metadata=parquet.metadata))
    batches = (file.iter_batches(_MOST_BATCH_ROWS, [part.number], [name]) for file in files)
    for pair in zip(*batches, strict=True):
        for coarse, fine in zip(*(_leaf_arrays(batch[name]) for batch in pair), strict=True):
            if coarse.type == fine.type:
                continue
            micros, nanos = coarse.cast(pa.int64()), fine.cast(pa.int64())
            if pc.any(pc.not_equal(pc.multiply(micros, 1000), nanos)).as_py():
                raise UnreadableError(
                    f"column {name!r} has timestamps with nanoseconds, which would be lost. Round "
                    "it to microseconds, or leave the column out."
                )
