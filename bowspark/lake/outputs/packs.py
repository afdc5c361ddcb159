"""Stored counts. A pack is a Parquet file with one row for each batch of counted documents.

The batch is opaque bytes, so that Spark's own reader and writer move it at the speed of a copy.
"""

import zlib
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from bowspark.errors import DamagedCountsError
from bowspark.features.counts import Counts, sparse_rows
from bowspark.features.documents import CountedDocuments
from bowspark.features.sums import table_from_bytes, table_to_bytes
from bowspark.lake.share import Share
from bowspark.lake.storage import Location
from bowspark.text.buffers import whole

_SECTIONS = ("rows", "terms", "offsets", "cells", "spellings", "irregular")
PACK = pa.schema(
    {"sources": pa.list_(pa.int64()), "check": pa.int64(), **dict.fromkeys(_SECTIONS, pa.binary())}
)


def packed(documents: CountedDocuments) -> pa.Table:
    matrix = documents.counts.matrix
    sections = [
        table_to_bytes(documents.rows, compression="lz4"),
        table_to_bytes(pa.table({"term": documents.counts.terms})),
        table_to_bytes(pa.table({"offset": matrix.indptr})),
        table_to_bytes(_cells(matrix)),
        table_to_bytes(documents.counts.spellings),
        table_to_bytes(documents.irregular),
    ]
    sources = {
        *documents.column("source").unique().to_pylist(),
        *documents.irregular[0].to_pylist(),
    }
    row = [sorted(sources), _check(sections), *sections]
    return pa.table([[value] for value in row], schema=PACK)


def unpacked(batch: pa.RecordBatch) -> Iterator[CountedDocuments]:
    for row in range(len(batch)):
        sections = [batch[name][row].as_buffer() for name in _SECTIONS]
        if _check(sections) != batch["check"][row].as_py():
            raise DamagedCountsError("Some stored counts do not match their checksum.")
        rows, terms, offsets, cells, spellings, irregular = map(table_from_bytes, sections)
        columns = pc.run_end_decode(whole(cells["high"])).to_numpy() | cells["low"].to_numpy()
        matrix = sparse_rows(
            cells["n"].to_numpy(), columns, offsets["offset"].to_numpy(), len(terms)
        )
        yield CountedDocuments(Counts(matrix, whole(terms["term"]), spellings), rows, irregular)


def read_pack(file: Location, share: Share) -> Iterator[CountedDocuments]:
    try:
        with file.open() as stream:
            for batch in share.of_parquet(stream, 1):
                yield from unpacked(batch)
    except (OSError, pa.ArrowException) as error:
        raise DamagedCountsError(f"The stored counts in {file} cannot be read: {error}") from None


def _check(sections: list[bytes]) -> int:
    """Arrow trusts the offsets in what it reads, so damage must be found before that."""
    return reduce(lambda so_far, section: zlib.crc32(section, so_far), sections, 0)


def sources_in(file: Location) -> list[int]:
    with file.open() as stream:
        pack = pq.ParquetFile(stream, pre_buffer=False)
        groups = range(pack.num_row_groups)  # Spark's first task writes a file even without rows.
        lists = [
            keys for n in groups for keys in pack.read_row_group(n, ["sources"])[0].to_pylist()
        ]
    return sorted({key for keys in lists for key in keys})


def _cells(matrix: csr_matrix) -> pa.Table:
    """About three bytes each. A row's columns are sorted, so their high halves come in runs."""
    columns, counts = matrix.indices, matrix.data
    return pa.table(
        {
            "high": pc.run_end_encode(pa.array(columns & ~0xFFFF)),
            "low": columns.astype(np.uint16),
            "n": counts.astype(np.min_scalar_type(counts.max(initial=0))),
        }
    )
