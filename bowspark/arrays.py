"""Move between Arrow's arrays and NumPy's, and look up strings in arrays of strings."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]

# 64-bit offsets throughout: no batch or vocabulary can overflow them.
STRING = pa.large_string()

_ROW_BYTES = 64  # Even an empty text gets a row of results.


def strings(values: object) -> pa.Array:
    """Make an Arrow array of strings."""
    return pa.array(values, STRING)


def string_bytes(values: pa.Array) -> tuple[Ints, memoryview]:
    """Return the strings' offsets, counted from zero, and the bytes that they index.

    The offsets are checked, so a compiled loop may follow them. A null may have any bytes.
    """
    if len(values) == 0:
        return np.zeros(1, np.int64), memoryview(b"")
    values = values if values.type == STRING else values.cast(pa.large_binary())
    _, offset_buffer, data = values.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(values) + 1, values.offset * 8)
    content = memoryview(data or b"").cast("B")
    check_offsets(offsets, len(content))
    return offsets - offsets[0], content[offsets[0] : offsets[-1]]


def check_offsets(offsets: Ints, size: int) -> None:
    """Raise unless the offsets cut an array of this size into rows that follow one another."""
    if offsets[0] < 0 or offsets[-1] > size or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"The offsets of an array's rows do not rise within its {size:,} values.")


def check_indices(indices: Ints, size: int) -> None:
    """Raise unless each index lies in an array of this size."""
    unsigned = indices.view(f"u{indices.itemsize}")  # A negative one becomes too large.
    if indices.dtype.kind not in "iu" or (len(indices) and unsigned.max() >= size):
        raise ValueError(f"An index lies outside an array of {size:,} values.")


def checked_cells(matrix: Any, width: int) -> tuple[Ints, Ints, NDArray[Any]]:
    """Return a CSR matrix's offsets, columns and values, which a compiled loop may then trust.

    SciPy does not check them when it makes a matrix. `width` is that of what the columns index.
    """
    if matrix.format != "csr" or matrix.shape[1] != width:
        raise ValueError(
            f"Expected a CSR matrix with {width:,} columns, but got a {matrix.format.upper()} "
            f"matrix with {matrix.shape[1]:,}."
        )
    offsets, columns, values = map(
        np.ascontiguousarray, (matrix.indptr, matrix.indices, matrix.data)
    )
    if len(offsets) != matrix.shape[0] + 1:
        raise ValueError(f"A matrix of {matrix.shape[0]:,} rows has {len(offsets):,} offsets.")
    check_offsets(offsets, min(len(columns), len(values)))
    check_indices(columns, width)
    return offsets, columns, values


def strings_at(offsets: Ints, data: object) -> pa.Array:
    """View bytes as an array of strings that start at these offsets, without a copy."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(STRING, len(offsets) - 1, buffers)


def offsets_of(lengths: Ints | Mask) -> Ints:
    """Return where each of these lengths starts when they are laid end to end, and the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def grouping(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """Return the order that brings equal numbers (below 65,536) together, and where each starts."""
    order = np.argsort(groups.astype(np.uint16), kind="stable")
    return order, offsets_of(np.bincount(groups.astype(np.intp), minlength=count))


def as_mask(flags: pa.Array) -> Mask:
    """Convert Arrow's booleans to NumPy's."""
    return np.asarray(flags, dtype=bool)


def interleaving(chosen: pa.Array) -> Ints:
    """Return where each row is once the chosen ones are put first, and the others after them."""
    flags = as_mask(chosen)
    so_far = np.cumsum(flags)
    return np.where(flags, so_far - 1, np.arange(len(flags)) - so_far + chosen.true_count)


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array, copied only when it has several chunks."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def where_python(chosen: pa.Array, values: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to the chosen strings only."""
    changed = strings([change(value) for value in values.filter(chosen).to_pylist()])
    return pc.replace_with_mask(values, chosen, changed) if len(changed) else values


def code_points(text: str) -> Ints:
    """Return the Unicode number of each character."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def nulled(values: pa.Array, where: pa.Array | Mask) -> pa.Array:
    """Set the chosen values to null. In pyarrow 18, `if_else` gets a slice of strings wrong."""
    flags = as_mask(where.fill_null(True)) if isinstance(where, pa.Array) else where
    return values.take(pa.array(np.arange(len(values)), mask=flags)) if flags.any() else values


def positions_in(many: pa.Array, wanted: pa.Array) -> Ints:
    """Find each of the distinct `wanted` strings in `many`, or give -1."""
    # Arrow hashes its second argument anew on each call, so that is the shorter list.
    matches = pc.index_in(many, wanted).fill_null(-1).to_numpy()
    positions = np.full(len(wanted) + 1, -1, np.int32)
    positions[matches] = np.arange(len(many), dtype=np.int32)
    return positions[:-1]


def is_sorted(values: pa.Array) -> bool:
    """Tell whether the values are in strictly rising order."""
    return pc.less(values[:-1], values[1:]).false_count == 0


def table_to_bytes(table: pa.Table, compression: str | None = None) -> bytes:
    """Serialise a table in Arrow's stream format."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def table_from_bytes(data: object) -> pa.Table:
    """Undo `table_to_bytes`, without copying."""
    return pa.ipc.open_stream(data).read_all()


def equal_slices(values: pa.Array | pa.ChunkedArray) -> Iterator[tuple[Any, slice]]:
    """Give each value with the consecutive rows that have it. A value may come again later."""
    encoded = pc.run_end_encode(whole(values))
    ends = encoded.run_ends.to_pylist()
    return zip(encoded.values.to_pylist(), map(slice, [0, *ends], ends), strict=False)


def grouped_by_size(batches: Iterator[Any], size: int) -> Iterator[list[Any]]:
    """Group neighbouring arrays or record batches, as far as they fit in so many bytes."""
    group: list[Any] = []
    room = size
    for batch in batches:
        cost = batch.nbytes + _ROW_BYTES * len(batch)
        if group and cost > room:
            yield group
            group, room = [], size
        group.append(batch)
        room -= cost
    if group:
        yield group


def one_binary_value(content: pa.Buffer) -> pa.Array:
    """View bytes as an array with one value, without a copy."""
    offsets = pa.py_buffer(np.array([0, content.size], np.int32))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, content])


def consecutive_groups(table: pa.Table, column: str) -> Iterator[tuple[Any, pa.Table]]:
    """Cut a table wherever the column's value changes, and give each value with its rows."""
    return ((value, table[rows]) for value, rows in equal_slices(table[column]))
