"""Read JSON Lines, and JSON documents that hold a list of records or of arrays."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa

from bowspark.errors import UnreadableError
from bowspark.features.irregular import Irregular
from bowspark.features.typed_labels import is_marker
from bowspark.lake.inputs.formats.text_files import HEAD_CHARACTERS, as_utf8, line_chunks
from bowspark.lake.inputs.layout import (
    GUESSED,
    STREAM_READERS,
    WHOLE,
    WITHOUT_MARKERS,
    DamageError,
    Opener,
    Part,
    Rows,
    Share,
    SkippingLayout,
    type_without_markers,
)
from bowspark.lake.inputs.names import TEXT_NAMES, simplified
from bowspark.settings import InputSettings

_MOST_DOCUMENT_CHARACTERS = 256 * 10**6
_BATCH_ROWS = 10_000
_NAMING_ROWS = 1_000
_MOST_FIELDS = 10_000
_PARSER = json.JSONDecoder(strict=False)  # With an option, `loads` would make one for each line.
_STRICT_PARSER = msgspec.json.Decoder()
_BLANK = object()  # The item of a blank line.
Record = dict[str, Any]


def is_json_lines(head: str) -> bool:
    """Tell whether the first line is a whole record, and not a whole table."""
    first, _, rest = head.lstrip().partition("\n")
    try:
        value = json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return False
    if isinstance(value, list):
        return str in map(type, value) and rest.lstrip().startswith("[")
    return isinstance(value, dict) and bool(rest.strip() or _table_in(value) is None)


@dataclass(frozen=True)
class _Cells:
    """The names of the cells, in a file whose records are arrays such as ["text", "label"]."""

    names: tuple[str, ...] = ()
    header_at: int = 0  # The number of the item that is the header, if one is.

    @classmethod
    def of(cls, items: list[Any], known: set[str], header: bool | None) -> "_Cells":
        """Name them by a header, as a text and a label if they are pairs, or else by number."""
        rows = [item for item in items[:_NAMING_ROWS] if isinstance(item, list)]
        if not rows:
            return cls()
        first = rows[0]
        are_names = all(isinstance(cell, str) for cell in first) and len({*first}) == len(first)
        # "message" may be a label too, but then it occurs again.
        is_unique = all(a != b for row in rows[1:] for a, b in zip(first, row, strict=False))
        if header is None:
            header = are_names and is_unique and not known.isdisjoint(map(simplified, first))
        if header:
            return cls(tuple(map(str, first)), items.index(first) + 1)
        if len(first) != 2:
            return cls(tuple(str(number + 1) for number in range(len(first))))
        left, right = (
            sum(len(row[n]) for row in rows if n < len(row) and isinstance(row[n], str))
            for n in (0, 1)
        )
        is_label_first = right > 2 * left
        return cls(("label", "text") if is_label_first else ("text", "label"))

    def notes(self) -> list[str]:
        """Say what was guessed."""
        if self.header_at or len(self.names) != 2:
            return []
        return [f"Took each pair for a {self.names[0]} and then a {self.names[1]}."]

    def records(self, items: list[Any], before: int, unit: str) -> list[Record | None]:
        """Make a flat record of each item, or None of a blank line and of the header."""
        return [
            None if item is _BLANK or number == self.header_at else self._record(item, unit, number)
            for number, item in enumerate(items, before + 1)
        ]

    def _record(self, value: Any, unit: str, number: int) -> Record:
        if isinstance(value, str):
            return {"text": value}
        if isinstance(value, list) and self.names:
            if len(value) != len(self.names):
                raise DamageError(
                    f"{unit} {number:,} has {len(value):,} values, where the first has "
                    f"{len(self.names):,}"
                )
            value = dict(zip(self.names, value, strict=True))
        if not isinstance(value, dict):
            raise DamageError(f"{unit} {number:,} is not a JSON object")
        return dict(_flat(value, "")) if dict in map(type, value.values()) else value


@dataclass(frozen=True, kw_only=True)
class JsonLayout(SkippingLayout):
    """A JSON file, with either a record on each line or one document of records."""

    encoding: str
    is_lines: bool
    cells: _Cells
    knows_all_fields: bool  # Otherwise `schema` is that of the first lines.

    @classmethod
    def of(
        cls,
        stream: IO[bytes],
        head: str,
        size: int,
        is_lines: bool,
        settings: InputSettings,
        known: set[str],
    ) -> "JsonLayout":
        """Find the columns and their types, from the first lines or else the whole document."""
        items = _lines(head.encode(), 0) if is_lines else _document(stream, settings.encoding)
        cells = _Cells.of(items, known, settings.header)
        return cls(
            schema=pa.schema(_fields(cells.records(items, 0, "line" if is_lines else "item"))),
            parts=[Part(size, most_readers=STREAM_READERS if is_lines else 1)],
            notes=cells.notes(),
            encoding=settings.encoding,
            is_lines=is_lines,
            cells=cells,
            knows_all_fields=not is_lines or len(head) <= HEAD_CHARACTERS // 2,
        )

    def whole_schema(self, stream: IO[bytes], sought: Container[str] | None) -> pa.Schema:
        """Add to `schema` the fields of all later lines, or those whose simple name is sought."""
        fields = {field.name: field for field in self.schema}
        with suppress(DamageError):  # The scan finds it, and names all damage at once.
            for _, records in self._records(stream, self.parts[0], WHOLE):
                for new in _fields(records):
                    if new.name in fields or sought is None or simplified(new.name) in sought:
                        fields[new.name] = _merged(fields.get(new.name, new), new)
                if len(fields) > max(_MOST_FIELDS, len(self.schema)):
                    raise UnreadableError(
                        f"its records have over {_MOST_FIELDS:,} distinct fields, which is the "
                        "limit. Name those that you need with --keep."
                    )
        return pa.schema(fields.values())

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: Share
    ) -> Iterator[Rows]:
        with opener(0) as stream:
            for done, records in self._records(stream, part, share):
                numbers = np.flatnonzero([record is not None for record in records]) + done + 1
                present = [record for record in records if record is not None]
                batch = {name: self._column(present, name) for name in columns.values()}
                has_header = done < self.cells.header_at <= done + len(records)
                blank = len(records) - len(present) - has_header
                yield Rows(pa.record_batch(batch), numbers, {Irregular.BLANK: blank})

    def _records(
        self, stream: IO[bytes], part: Part, share: Share
    ) -> Iterator[tuple[int, list[Record | None]]]:
        """Parse a share of the file in chunks, and give each with the number of items before it."""
        if self.is_lines:
            for done, text in share.of_chunks(line_chunks(stream, self.encoding), part):
                yield done, self.cells.records(_lines(text, done), done, "line")
            return
        items = _document(stream, self.encoding)
        for done in range(0, len(items), _BATCH_ROWS):  # A document has only one reader.
            yield done, self.cells.records(items[done : done + _BATCH_ROWS], done, "item")

    def _column(self, records: list[Record], name: str) -> pa.Array:
        """Gather one column's values from the records.

        Scalars travel as text, since a later record may have another type than the first.
        """
        values, kind = [record.get(name) for record in records], self.schema.field(name).type
        # Arrow would take a text for a list of its characters.
        is_nested = pa.types.is_nested(kind) and str not in map(type, values)
        if is_nested or pa.types.is_floating(kind):
            with suppress(pa.ArrowException, UnicodeError):
                return pa.array(values, kind, from_pandas=True)
        return pa.array(map(_text, values), pa.large_binary())


def _text(value: Any) -> bytes | None:
    if isinstance(value, str):  # Half a surrogate pair becomes invalid UTF-8, which is counted.
        return value.encode(errors="surrogatepass")
    return None if value is None or value != value else json.dumps(value).encode()


def _fields(records: Iterable[Record | None]) -> list[pa.Field]:
    columns: dict[str, list[Any]] = defaultdict(list)
    for record in filter(None, records):
        for name, value in record.items():
            columns[name].append(value)
    return [_field_of(name, values) for name, values in columns.items()]


def _field_of(name: str, values: list[Any]) -> pa.Field:
    kind = unmarked = _type(name, values)
    texts = (value for value in values if isinstance(value, str))
    if kind == pa.string() and all(is_marker(text) or not text.strip() for text in texts):
        unmarked = _type(name, [value for value in values if not isinstance(value, str)])
    return _field(name, kind, unmarked)


def _field(name: str, kind: pa.DataType, unmarked: pa.DataType) -> pa.Field:
    """Make a field. One that is text only for its markers, such as "NA", is like a CSV column."""
    if kind == pa.string() and unmarked in (pa.int64(), pa.float64(), pa.bool_(), pa.null()):
        return pa.field(name, kind, metadata=GUESSED | {WITHOUT_MARKERS: str(unmarked)})
    return pa.field(name, kind)


def _merged(first: pa.Field, second: pa.Field) -> pa.Field:
    """Make the field that holds the values of both."""
    name = first.name
    unmarked = _wider(name, type_without_markers(first), type_without_markers(second))
    return _field(name, _wider(name, first.type, second.type), unmarked)


def _wider(name: str, first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """Find a type that holds the values of both. Text holds any."""
    try:
        both = [pa.schema({"": kind}) for kind in (first, second)]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return _mixed_type(name, any(map(pa.types.is_list, (first, second))))


def _type(name: str, values: list[Any]) -> pa.DataType:
    try:
        return pa.array(values, from_pandas=True).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        items = {type(item) for value in values if isinstance(value, list) for item in value}
        return _mixed_type(name, list in map(type, values) and items.isdisjoint([list, dict]))


def _mixed_type(name: str, has_lists: bool) -> pa.DataType:
    """Choose the type of values that differ in theirs. Among lists, a label is a list of one."""
    return pa.list_(pa.string()) if has_lists and name.lower() == "label" else pa.string()


def _lines(text: bytes, before: int) -> list[Any]:
    return [_line(line, number) for number, line in enumerate(text.split(b"\n")[:-1], before + 1)]


def _line(line: bytes, number: int) -> Any:
    """Parse one line. msgspec is the faster parser, but Python's also takes NaN and raw tabs."""
    try:
        return _STRICT_PARSER.decode(line)
    except (msgspec.DecodeError, RecursionError):
        text = line.decode()
        return _loads(text, number) if text.strip() else _BLANK


def _document(stream: IO[bytes], encoding: str) -> list[Any]:
    pieces, size = [], 0
    for text in map(bytes.decode, as_utf8(stream, encoding)):
        pieces.append(text)
        if (size := size + len(text)) > _MOST_DOCUMENT_CHARACTERS:
            raise UnreadableError(
                "it is one JSON document of over 256 MB, which is the limit. JSON Lines has none."
            )
    value = _loads("".join(pieces), 1)
    items = value if isinstance(value, list) else _table_in(value)
    return [value] if items is None else items


def _loads(text: str, first_line: int) -> Any:
    try:
        return _PARSER.decode(text)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        # Some of Python's reasons end in "at" or "starting at", and leave the place to the caller.
        reason = str(getattr(error, "msg", error)).removesuffix(" at").removesuffix(" starting")
        raise DamageError(f"line {line:,} is not JSON ({reason})") from None


def _table_in(value: Any) -> list[Any] | None:
    """Find the records of {"data": [...]}, or of a table by columns or keys as pandas has it."""
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    # Beside other keys, a list of arrays is more likely a column of lists than the table.
    kinds = (dict, list) if len(value) == 1 else dict
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], kinds)]
    if len(lists) == 1 and "text" not in value:
        return lists[0]
    if all(isinstance(v, dict) for v in value.values()):
        if _are_keyed_records(value):
            return [{"index": key} | record for key, record in value.items()]
        keys = next(iter(value.values())).keys()
        if all(column.keys() == keys for column in value.values()):
            return [{name: column[key] for name, column in value.items()} for key in keys]
    columns = [list(v.values()) if isinstance(v, dict) else v for v in value.values()]
    if all(isinstance(v, list) for v in columns) and len({len(v) for v in columns}) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _are_keyed_records(value: dict[str, Record]) -> bool:
    """Tell whether the inner objects are rows, as in {"7": {"text": ...}}, and not columns."""
    first = next(iter(value.values()))
    if len(value) < 2 or all(map(str.isdecimal, first)):
        return False
    has_text = any(simplified(k) in TEXT_NAMES and isinstance(v, str) for k, v in first.items())
    is_text_a_key = any(simplified(key) in TEXT_NAMES for key in value)
    return all(map(str.isdecimal, value)) or (has_text and not is_text_a_key)


def _flat(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    """Flatten a nested record, so that {"review": {"text": ...}} has the column review.text."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
