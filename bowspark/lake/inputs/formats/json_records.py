"""Read JSON Lines, and JSON documents that hold a list of records."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa

from bowspark.errors import UnreadableError
from bowspark.features.irregular import Irregular
from bowspark.lake.inputs.formats.text_files import decoded, whole_lines
from bowspark.lake.inputs.layout import STREAM_READERS, DamageError, Layout, Opener, Part, Rows

_MOST_DOCUMENT_CHARACTERS = 256 * 10**6
_BATCH_ROWS = 10_000
Record = dict[str, Any]


def is_json_lines(head: str) -> bool:
    """Tell whether the first line is a whole record, and not a whole table."""
    first, _, rest = head.lstrip().partition("\n")
    try:
        value = json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and bool(rest.strip() or _table_in(value) is None)


@dataclass(frozen=True, kw_only=True)
class JsonLayout(Layout):
    """A JSON file, with either a record on each line or one document of records."""

    encoding: str
    is_lines: bool

    @classmethod
    def of(
        cls, stream: IO[bytes], head: str, size: int, encoding: str, is_lines: bool
    ) -> "JsonLayout":
        """Find the columns and their types, from the first lines or else the whole document."""
        records = _lines(head, 0) if is_lines else _document(stream, encoding)
        columns: dict[str, list[Any]] = {}
        for record in filter(None, records):
            for name, value in record.items():
                columns.setdefault(name, []).append(value)
        schema = pa.schema({name: _type(values) for name, values in columns.items()})
        return cls(
            schema=schema,
            parts=[Part(size, most_readers=STREAM_READERS if is_lines else 1)],
            encoding=encoding,
            is_lines=is_lines,
        )

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        with opener(0) as stream:
            done = 0
            if self.is_lines:
                chunks = (_lines(text, done) for text in whole_lines(stream, self.encoding))
            else:
                every = _document(stream, self.encoding)
                chunks = (every[n : n + _BATCH_ROWS] for n in range(0, len(every), _BATCH_ROWS))
            for records in chunks:
                numbers = np.flatnonzero([record is not None for record in records]) + done + 1
                present = [record for record in records if record is not None]
                batch = {name: self._column(present, name) for name in columns.values()}
                yield Rows(
                    pa.record_batch(batch), numbers, {Irregular.BLANK: len(records) - len(present)}
                )
                done += len(records)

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


def _type(values: list[Any]) -> pa.DataType:
    try:
        return pa.array(values, from_pandas=True).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.string()


def _lines(text: str, before: int) -> list[Record | None]:
    lines = enumerate(text.split("\n")[:-1], before + 1)
    return [_record(_loads(line, n), f"line {n:,}") if line.strip() else None for n, line in lines]


def _document(stream: IO[bytes], encoding: str) -> list[Record | None]:
    pieces, size = [], 0
    for text in decoded(stream, encoding):
        pieces.append(text)
        if (size := size + len(text)) > _MOST_DOCUMENT_CHARACTERS:
            raise UnreadableError(
                "it is one JSON document of over 256 MB, which is the limit. JSON Lines has none."
            )
    value = _loads("".join(pieces), 1)
    items = value if isinstance(value, list) else _table_in(value)
    items = [value] if items is None else items
    return [_record(item, f"item {n:,}") for n, item in enumerate(items, 1)]


def _loads(text: str, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise DamageError(f"line {line:,} is not JSON ({getattr(error, 'msg', error)})") from None


def _table_in(value: Any) -> list[Any] | None:
    """Find the records of {"data": [...]}, or of a table by columns as pandas writes it."""
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"]]
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1 and "text" not in value:
        return lists[0]
    columns = [list(v.values()) if isinstance(v, dict) else v for v in value.values()]
    if all(isinstance(v, list) for v in columns) and len({len(v) for v in columns}) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _record(value: Any, place: str) -> Record:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise DamageError(f"{place} is not a JSON object")
    return dict(_flat(value, "")) if dict in map(type, value.values()) else value


def _flat(record: Record, prefix: str) -> Iterator[tuple[str, Any]]:
    """Flatten a nested record, so that {"review": {"text": ...}} has the column review.text."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
