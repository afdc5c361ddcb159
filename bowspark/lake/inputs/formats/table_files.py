"""Read a data file of a Delta or Iceberg table as the table has it now.

The file never changes, but the table does: its rows get deleted, and its columns get renamed,
widened, added and dropped. All that is described here in plain values, so that a task needs
neither the table's log nor its library.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from bowspark.arrays import Ints, Mask
from bowspark.errors import UnreadableError
from bowspark.lake.inputs.formats.columnar import OrcLayout
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.inputs.layout import Layout, Opener, Part, Rows

FileFormat = Literal["parquet", "orc"]
WHOLE_FILE = -1  # In place of a row group's number.
_FIELD_ID_KEYS = (b"PARQUET:field_id", b"iceberg.id")


@dataclass(frozen=True)
class Column:
    """A column of a table, or a member of a nested one, and how to find it in a data file."""

    name: str
    type: pa.DataType
    field_id: int | None = None  # Where there is one, it counts in every file that has ids.
    stored_names: tuple[str, ...] = ()  # What other files call it.
    members: tuple["Column", ...] = ()  # A struct's fields, a list's element, or a map's two.
    default: Any = None  # Its value in files that were written before it was added.

    def position_in(self, stored: Sequence[pa.Field]) -> int | None:
        """Find the column among the fields of a file, or of a struct in it."""
        ids = [_field_id(own) for own in stored]
        if self.field_id is not None and any(own is not None for own in ids):
            return ids.index(self.field_id) if self.field_id in ids else None
        for spelled in (str, str.lower):  # Spark ignores the case of names.
            names = [spelled(own.name) for own in stored]
            for name in map(spelled, self.stored_names):
                if name in names:
                    return names.index(name)
        return None


@dataclass(frozen=True)
class DeletedRows:
    """The positions of a file's deleted rows, compressed, since they travel to the tasks."""

    count: int = 0
    gaps: bytes = b""

    @classmethod
    def at(cls, positions: Ints) -> "DeletedRows":
        """Pack positions, which may repeat and come in any order."""
        gaps = np.diff(np.unique(positions), prepend=0).astype("<i8")
        return cls(len(gaps), zlib.compress(gaps.tobytes(), 1)) if len(gaps) else cls()

    def positions(self) -> Ints:
        """Unpack the positions, in ascending order."""
        return np.frombuffer(zlib.decompress(self.gaps) if self.count else b"", "<i8").cumsum()


@dataclass(frozen=True)
class DeletedKeys:
    """One of Iceberg's equality deletes: a row is deleted if it has one of these keys."""

    path: str
    columns: tuple[Column, ...]
    keys: pa.Table


@dataclass(frozen=True)
class StoredFile:
    """A data file as its footer describes it."""

    layout: Layout
    fields: list[pa.Field]  # With their ids, which a layout's schema leaves out.

    @classmethod
    def of(cls, stream: IO[bytes], file_format: FileFormat) -> "StoredFile":
        """Read the footer."""
        if file_format == "orc":
            layout = OrcLayout.of(stream)
            return cls(layout, list(layout.schema))
        return cls(ParquetLayout.of(stream), list(pq.ParquetFile(stream).schema_arrow))

    def holds_as_is(self, column: Column) -> bool:
        """Tell whether reading the column by its name gives just what the table has."""
        position = column.position_in(self.fields)
        if position is None or column.members:
            return False
        stored = self.layout.schema.field(position)
        return bool((stored.name, stored.type) == (column.name, column.type))

    def read(
        self, opener: Opener, part: Part, columns: Sequence[Column], constants: Mapping[str, Any]
    ) -> Iterator[tuple[list[pa.Array], Ints]]:
        """Yield the values of the columns in batches, with the positions of their rows."""
        positions = [column.position_in(self.fields) for column in columns]
        has_ids = any(_field_id(own) is not None for own in self.fields)
        if not has_ids and all(c.field_id is not None and not c.stored_names for c in columns):
            raise UnreadableError(
                "it has no field ids, and the table has no name mapping for it. Set the table's "
                "schema.name-mapping.default, or rewrite the file."
            )
        filled = (n for n in positions if n is not None)
        names = [self.fields[n].name for n in filled if self.layout.schema.types[n] != pa.null()]

        def values(rows: Rows, column: Column, position: int | None) -> pa.Array:
            if position is None:
                return _repeated(constants.get(column.name, column.default), column, rows.places)
            stored = self.fields[position]
            if stored.name not in names:
                return _repeated(None, column, rows.places)
            try:
                return _conformed(rows.batch[stored.name], stored.type, column)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
                raise UnreadableError(
                    f"column {column.name!r} is {stored.type} there, but {column.type} in the "
                    f"table ({error}). Rewrite the file, or leave the column out."
                ) from None

        for rows in self.layout.read(opener, part, {name: name for name in names}):
            pairs = zip(columns, positions, strict=True)
            yield [values(rows, column, position) for column, position in pairs], rows.places


@dataclass(frozen=True, kw_only=True)
class TableFileLayout(Layout):
    """A table's data file. It is planned from the log alone, and first opened by its reader."""

    is_typed = False
    columns: Mapping[str, Column]
    file_format: FileFormat = "parquet"
    deleted_rows: DeletedRows = DeletedRows()
    deleted_keys: Sequence[DeletedKeys] = ()
    # Values that the log gives for columns which the file may lack.
    constants: Mapping[str, Any] = field(default_factory=dict)

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """Read the live rows. Each keeps its position in the file, so its id outlasts a delete."""
        with opener(0) as stream:
            stored = StoredFile.of(stream, self.file_format)
        used = [self.columns[name] for name in dict.fromkeys(columns.values())]
        dead_keys: dict[tuple[Column, ...], set[tuple[Any, ...]]] = {}
        for delete in self.deleted_keys:
            dead_keys.setdefault(delete.columns, set()).update(_tuples(delete.keys.columns))
        needed = list(dict.fromkeys([*used, *(column for key in dead_keys for column in key)]))
        deleted = self.deleted_rows.positions()

        for own in stored.layout.parts:
            if part.number not in (WHOLE_FILE, own.number):
                continue
            for arrays, places in stored.read(opener, own, needed, self.constants):
                is_live = _not_among(places, deleted)
                for key, dead in dead_keys.items():
                    keys = _tuples([arrays[needed.index(column)] for column in key])
                    is_live &= np.fromiter((row not in dead for row in keys), bool, len(places))
                batch = pa.record_batch(arrays[: len(used)], [column.name for column in used])
                if is_live.all():
                    yield Rows(batch, places)
                elif is_live.any():
                    yield Rows(batch.filter(is_live), places[is_live])


def _field_id(stored: pa.Field) -> int | None:
    metadata = stored.metadata or {}
    return next((int(metadata[key]) for key in _FIELD_ID_KEYS if key in metadata), None)


def _not_among(places: Ints, deleted: Ints) -> Mask:
    """Mark the consecutive places that are not among the sorted positions."""
    is_live = np.ones(len(places), bool)
    if len(places):
        start, stop = np.searchsorted(deleted, [places[0], places[-1] + 1])
        is_live[deleted[start:stop] - places[0]] = False
    return is_live


def _tuples(columns: Sequence[pa.Array]) -> Iterator[tuple[Any, ...]]:
    """Give rows as Python's tuples, in which a null equals a null, as it must in a delete."""
    return zip(*(column.to_pylist() for column in columns), strict=True)


def _repeated(value: Any, column: Column, rows: Sequence[Any] | Ints) -> pa.Array:
    if value is None:
        return pa.nulls(len(rows), column.type)
    return pa.repeat(pa.scalar(value, column.type), len(rows))


def _conformed(values: pa.Array, stored: pa.DataType, column: Column) -> pa.Array:
    """Give values the table's type, at any depth. `stored` is their type with its field ids."""
    if not column.members or types.is_null(values.type):
        return values.cast(column.type)
    if types.is_struct(column.type):
        members = [
            _repeated(member.default, member, values)
            if (position := member.position_in(list(stored))) is None
            else _conformed(values.field(position), stored.field(position).type, member)
            for member in column.members
        ]
        return pa.StructArray.from_arrays(members, fields=list(column.type), mask=values.is_null())
    # A null offset marks a null list. The last offset only ends the last list.
    is_null = np.append(values.is_null().to_numpy(zero_copy_only=False), False)
    offsets = pa.array(values.offsets.to_numpy(), pa.int32(), mask=is_null)
    if types.is_map(column.type):
        keys = _conformed(values.keys, stored.key_type, column.members[0])
        items = _conformed(values.items, stored.item_type, column.members[1])
        return pa.MapArray.from_arrays(offsets, keys, items)
    elements = _conformed(values.values, stored.value_type, column.members[0])
    return pa.ListArray.from_arrays(offsets, elements)
