"""Read data that the caller already holds: a list, or a pandas, Polars or Arrow table."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import table_from_bytes, table_to_bytes
from bowspark.errors import InputError
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.layout import Layout, Opener, Part, Rows
from bowspark.lake.inputs.names import distinct_names, find_name
from bowspark.text.decoding import as_texts

_SOURCE_BYTES = 2**23
_LISTS = (list, tuple, set, np.ndarray)


@dataclass(frozen=True, kw_only=True)
class MemoryLayout(Layout):
    """Some rows of a table in memory, in Arrow's stream format."""

    is_typed = False
    content: bytes  # Not a slice of the table, which would carry all of it to a task.
    is_numbered: bool  # Whether the column `id` is the row numbers that we added.

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """Give the rows, numbered from the start of the whole table."""
        row = part.first_row
        for batch in table_from_bytes(self.content).to_batches():
            yield Rows(batch, np.arange(row, row := row + len(batch)))


def memory_sources(data: Any) -> list[Source]:
    """Cut the data into sources. Where there is no `id`, a row's position is its id."""
    table = as_table(data)
    if is_numbered := find_name("id", table.column_names) is None:
        table = table.append_column("id", pa.array(np.arange(len(table))))
    blank = {name for name in table.column_names if table[name].null_count == len(table)}
    schema = pa.schema([(f.name, pa.null() if f.name in blank else f.type) for f in table.schema])
    step, sources = max(1, len(table) * _SOURCE_BYTES // max(table.nbytes, 1)), []
    # The same rows get the same versions however the caller's table is chunked or sliced: a power
    # of two ignores the few bytes that a chunk adds, and each source is a fresh copy.
    step = 2 ** (step.bit_length() - 1)
    for start in range(0, max(len(table), 1), step):
        rows = table.slice(start, step).replace_schema_metadata()
        content = table_to_bytes(_copied(rows))
        parts = [Part(len(content), 0, start, len(rows))]
        layout = MemoryLayout(schema=schema, parts=parts, content=content, is_numbered=is_numbered)
        version = f"{start}:{hashlib.sha1(content, usedforsecurity=False).hexdigest()}"
        sources.append(Source("the data", {}, schema, version, layout=layout))
    return sources


def _copied(rows: pa.Table) -> pa.Table:
    columns = [pa.concat_arrays(c.chunks) if c.num_chunks else c for c in rows.columns]
    return pa.table(columns, schema=rows.schema)


def as_table(data: Any) -> pa.Table:
    """Convert texts, pairs, records, or a pandas, Polars or Arrow table to an Arrow table."""
    try:
        if hasattr(data, "columns") and hasattr(data, "iloc"):  # pandas
            columns = [_column(str(name), column) for name, column in data.items()]
            return pa.table(columns, distinct_names([str(name) for name in data.columns]))
        if isinstance(data, Mapping):
            return pa.table({name: _column(name, values) for name, values in data.items()})
        if hasattr(data, "schema"):  # Arrow or Polars
            return data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        items = data if isinstance(data, pa.Array | pa.ChunkedArray) else list(data)
        if len(items) and isinstance(items[0], Mapping):
            names = dict.fromkeys(name for item in items for name in item)
            return as_table({name: [item.get(name) for item in items] for name in names})
        if len(items) and isinstance(items[0], tuple):
            return as_table(dict(zip(("text", "label"), zip(*items, strict=True), strict=True)))
        return pa.table({"text": as_texts(items)})
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot make a table of this {type(data).__name__} ({error}). Give a path, texts, "
            "(text, label) pairs, or a pandas, Polars, Arrow or Spark table."
        ) from None


def _column(name: str, values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, UnicodeError):  # Mixed types, as in a column read from a sheet.
        if name == "label" and any(isinstance(value, _LISTS) for value in values):
            with suppress(pa.ArrowException):
                return pa.array([_as_list(value) for value in values], from_pandas=True)
        return as_texts(v if v is None or v != v else str(v) for v in values)


def _as_list(label: Any) -> list[Any] | None:
    """Among lists of labels, take a plain label for a list of one."""
    if isinstance(label, _LISTS):
        return list(label)
    return None if label is None or label != label else [label]
