"""Join counted batches into blocks that share one list of terms, and cut blocks into slices.

Batches have most of their terms in common. A block names each once, so every later pass adds up
and looks up several times fewer strings.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import offsets_of
from bowspark.features.counts import Counts, sparse_rows
from bowspark.features.documents import CountedDocuments
from bowspark.features.spellings import joined_spellings
from bowspark.text.tokens import Tokens

# About what one task counts of ordinary text.
_MOST_CELLS = 12_000_000
_MOST_ROWS = 2**18
# Batches with more terms than this, as with n-grams, share too few of them to repay the joining.
_MOST_TERMS = 1_000_000
_CELLS_IN_A_SLICE = 2**20


def in_blocks(batches: Iterable[CountedDocuments]) -> Iterator[CountedDocuments]:
    """Join neighbouring batches, as far as the limits of a block allow."""
    waiting: list[CountedDocuments] = []
    limits, used = np.array([_MOST_CELLS, _MOST_ROWS, _MOST_TERMS]), np.zeros(3, int)
    for batch in batches:
        size = np.array([batch.counts.matrix.nnz, len(batch), len(batch.counts.terms)])
        if waiting and (used + size > limits).any():
            yield _joined(waiting)
        used = used + size if waiting else size
        waiting.append(batch)
        if (used + size > limits).any():  # Its like would not fit, so nothing waits in memory.
            yield _joined(waiting)
    if waiting:
        yield _joined(waiting)


def _joined(waiting: list[CountedDocuments]) -> CountedDocuments:
    """Join the waiting batches and empty the list, so that they are freed during the work."""
    if len(waiting) == 1:
        return waiting.pop()
    names = pa.concat_arrays([batch.counts.terms for batch in waiting])
    merged = Tokens.each(names).renamed(names)
    matrices = [batch.counts.matrix for batch in waiting]
    offsets = offsets_of(np.concatenate([np.diff(matrix.indptr) for matrix in matrices]))
    columns, first_cell, first_term = np.empty(offsets[-1], np.int32), 0, 0
    for matrix in matrices:
        cells = columns[first_cell : first_cell + matrix.nnz]
        merged.ids[first_term:].take(matrix.indices, out=cells, mode="clip")  # Clip is unbuffered.
        first_cell, first_term = first_cell + matrix.nnz, first_term + matrix.shape[1]
    kind = np.min_scalar_type(max(matrix.data.max(initial=0) for matrix in matrices))
    values = np.concatenate([matrix.data for matrix in matrices], dtype=kind, casting="unsafe")
    counts = Counts(
        sparse_rows(values, columns, offsets, len(merged.dictionary)),
        merged.dictionary,
        joined_spellings([(batch.counts.spellings, len(batch)) for batch in waiting]),
    )
    rows = pa.concat_tables([batch.rows for batch in waiting]).combine_chunks()
    irregular = pa.concat_tables([batch.irregular for batch in waiting]).combine_chunks()
    waiting.clear()
    return CountedDocuments(counts, rows, irregular)


def row_slices(matrix: csr_matrix) -> Iterator[tuple[slice, csr_matrix]]:
    """Cut a matrix into runs of rows with about a million cells, and give at least one."""
    offsets = matrix.indptr
    cuts = np.searchsorted(offsets, np.arange(_CELLS_IN_A_SLICE, matrix.nnz, _CELLS_IN_A_SLICE))
    for start, stop in pairwise([0, *sorted({*cuts.tolist(), matrix.shape[0]})]):
        cells = slice(offsets[start], offsets[stop])
        own = (matrix.data[cells], matrix.indices[cells], offsets[start : stop + 1] - cells.start)
        yield slice(start, stop), sparse_rows(*own, matrix.shape[1])


def in_slices(block: CountedDocuments) -> Iterator[CountedDocuments]:
    """Cut a block into batches that all have its list of terms, and none of its spellings."""
    for rows, matrix in row_slices(block.counts.matrix):
        irregular = block.irregular[:0] if rows.start else block.irregular
        yield CountedDocuments(Counts(matrix, block.counts.terms), block.rows[rows], irregular)
