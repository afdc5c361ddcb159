"""Store blocks of counted documents in packs, which are Parquet files with a row for each block.

Each column is a section of the block, and a pass reads only the sections that it needs. They are
opaque bytes, so that Spark's own reader and writer move them at the speed of a copy.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Generic, TypeVar

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from bowspark.arrays import Mask, one_binary_value, string_bytes, whole
from bowspark.errors import DamagedCountsError
from bowspark.features.counts import Counts, joined_halves, sparse_rows
from bowspark.features.documents import CountedDocuments
from bowspark.features.summaries import Summary
from bowspark.lake.inputs.layout import Share
from bowspark.lake.storage import Location

# Raise it with any change to what a pack or the index holds. Other layouts are counted again.
LAYOUT_VERSION = 3

SECTIONS = ("terms", "rows", "cells", "spellings", "held_rows", "held_cells", "summary")
_NUMBERS = pa.list_(pa.int64())
PACK = pa.schema({"sources": _NUMBERS, "checks": _NUMBERS, **dict.fromkeys(SECTIONS, pa.binary())})
_LARGEST_BYTE = 255
_FREQUENCIES = ("term_count", "doc_count")
T = TypeVar("T")


@dataclass(frozen=True)
class PackFile:
    """A pack as a pass sees it: how many bytes it will read there, and in how many row groups."""

    location: Location
    size: int
    row_groups: int


@dataclass(frozen=True)
class View(Generic[T]):
    """Some sections of a block, and the function that makes a batch of their tables."""

    sections: tuple[str, ...]
    restore: Callable[..., T]

    def schema(self) -> pa.Schema:
        """Give the columns that must be read."""
        return pa.schema([PACK.field(name) for name in ("checks", *self.sections)])

    def unpacked(self, batch: pa.RecordBatch) -> Iterator[T]:
        """Restore each of a pack's rows, or raise if a checksum does not match."""
        for row, checks in enumerate(batch["checks"].to_pylist()):
            check_of = dict(zip(SECTIONS, checks or (), strict=False))
            contents = {name: _content(batch[name], row) for name in self.sections}
            # Arrow trusts the offsets in what it reads, so damage must be found before that.
            if any(_check(c) != check_of.get(name) for name, c in contents.items()):
                raise DamagedCountsError("Some stored counts do not match their checksum.")
            yield self.restore(*map(_tables, contents.values()))


def packed(
    block: CountedDocuments, held: Mask | None = None, summary: Summary | None = None
) -> pa.Table:
    """Serialize a block as one row of a pack, with its summary and a copy of its `held` rows."""
    counts = block.counts
    held = np.zeros(len(block), bool) if held is None else held
    sections = [
        _section([pa.table({"term": counts.terms})]),
        _section([block.rows, block.irregular], "lz4"),
        _section(_cell_tables(counts.matrix)),
        _section([counts.spellings]),
        _section([block.rows.filter(held), block.irregular[:0]], "lz4"),
        _section(_cell_tables(counts.matrix[held])),
        _section(_summary_tables(summary, counts.terms) if summary else []),
    ]
    sources = {*block.column("source").unique().to_pylist(), *block.irregular[0].to_pylist()}
    numbers = ([sorted(sources)], [[_check(section) for section in sections]])
    return pa.table([*numbers, *map(one_binary_value, sections)], schema=PACK)


def read_pack(schema: pa.Schema, file: Location, share: Share) -> Iterator[pa.RecordBatch]:
    """Read these columns of a task's share of a pack, or raise `DamagedCountsError`."""
    try:
        with file.open() as stream:
            pack = pq.ParquetFile(stream, pre_buffer=False)
            for group in share.of_range(pack.num_row_groups):
                rows = pack.read_row_group(group, schema.names, use_threads=False)
                yield from rows.select(schema.names).to_batches()
    except (OSError, KeyError, pa.ArrowException) as error:
        raise DamagedCountsError(f"The stored counts in {file} cannot be read: {error}") from None


def _content(column: pa.Array, row: int) -> pa.Buffer:
    """View one value's bytes, which indexing the column would copy."""
    return pa.py_buffer(string_bytes(column[row : row + 1])[1])


def _check(content: pa.Buffer) -> int:
    return mmh3.mmh3_x64_128_stupledigest(content)[0]


def _section(tables: Sequence[pa.Table], compression: str | None = None) -> pa.Buffer:
    """Write tables one after another, each as an Arrow stream.

    The size is found first, since a buffer that grows would take twice the memory. It is NumPy's,
    which counting has just freed.
    """
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)

    def write(sink: pa.NativeFile) -> int:
        for table in tables:
            with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
                writer.write_table(table)
        return sink.tell()

    content = pa.py_buffer(np.empty(write(pa.MockOutputStream()), np.uint8))
    write(pa.FixedSizeBufferWriter(content))
    return content


def _tables(section: pa.Buffer) -> list[pa.Table]:
    stream, tables = pa.BufferReader(section), []
    options = pa.ipc.IpcReadOptions(use_threads=False)
    while stream.tell() < section.size:
        tables.append(pa.ipc.open_stream(stream, options=options).read_all())
    return tables


def _cell_tables(matrix: csr_matrix) -> list[pa.Table]:
    """Encode a matrix's cells in about three bytes each.

    A row's columns are sorted, so their high halves come in runs. Few counts need a second byte.
    """
    columns, counts = matrix.indices, matrix.data
    highs = np.right_shift(columns, 16, out=np.empty(len(columns), np.uint16), casting="unsafe")
    is_end = np.ones(len(highs), bool)
    np.not_equal(highs[:-1], highs[1:], out=is_end[:-1])
    ends = np.flatnonzero(is_end).astype(np.int32)
    large = np.flatnonzero(counts > _LARGEST_BYTE)
    return [
        pa.table({"offset": matrix.indptr}),
        pa.table({"high": highs[ends].astype(np.int32) << 16, "end": ends + 1}),
        pa.table({"low": columns.astype(np.uint16), "n": counts.astype(np.uint8, copy=False)}),
        pa.table({"cell": large, "n": counts[large].astype(np.int64)}),
    ]


def _matrix(tables: list[pa.Table], width: int) -> csr_matrix:
    offsets, runs, cells, large = ([column.to_numpy() for column in t.columns] for t in tables)
    (highs, ends), (lows, counts), (places, large_counts) = runs, cells, large
    columns = joined_halves(highs, ends, lows)
    if len(places):
        counts = counts.astype(np.min_scalar_type(large_counts.max()))
        counts[places] = large_counts
    return sparse_rows(counts, columns, offsets[0], width)


def _summary_tables(summary: Summary, terms: pa.Array) -> list[pa.Table]:
    """List a summary's tables, with narrow numbers, and without terms that the block has too."""
    columns = {}
    for name in _FREQUENCIES:
        values = summary.frequencies[name].to_numpy()
        columns[name] = values.astype(np.min_scalar_type(values.max(initial=0)))
    if not whole(summary.frequencies["term"]).equals(terms):
        columns["term"] = summary.frequencies["term"]
    summary = replace(summary, frequencies=pa.table(columns))
    return [getattr(summary, table.name) for table in fields(summary)]


def _summary(terms: list[pa.Table], tables: list[pa.Table]) -> Summary:
    stored = (summary := Summary(*tables)).frequencies
    names = (stored if "term" in stored.column_names else terms[0])["term"]
    counts = (stored[name].cast(pa.int64()) for name in _FREQUENCIES)
    return replace(summary, frequencies=pa.table([names, *counts], ["term", *_FREQUENCIES]))


def _documents(
    terms: list[pa.Table],
    rows: list[pa.Table],
    cells: list[pa.Table],
    spellings: Sequence[pa.Table] = (),
) -> CountedDocuments:
    names = whole(terms[0]["term"])
    return CountedDocuments(Counts(_matrix(cells, len(names)), names, *spellings), *rows)


def _rows(tables: list[pa.Table]) -> pa.Table:
    return tables[0]


WHOLE_BLOCKS = View(("terms", "rows", "cells", "spellings"), _documents)
WITHOUT_SPELLINGS = View(("terms", "rows", "cells"), _documents)
HELD_OUT_ROWS = View(("terms", "held_rows", "held_cells"), _documents)
WITHOUT_COUNTS = View(("rows",), _rows)
SUMMARIES = View(("terms", "summary"), _summary)
