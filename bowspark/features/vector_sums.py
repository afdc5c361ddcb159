"""Add up the vectors of groups of rows, straight from their counts.

A vector is its row's term frequencies, times each term's IDF, over the row's norm. So a group's sum
is the IDF times one product of the frequencies with the reciprocal norms, and no vector is made.
All of it happens in the block's own columns, which are few enough to stay in the processor's cache.
"""

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix

from bowspark.arrays import Floats, Ints, Mask, checked_cells
from bowspark.compiled import compiled
from bowspark.features.blocks import row_slices
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import moved
from bowspark.features.weighting import term_weights

_NONE, _L1, _L2 = range(3)
_NORMS = {"none": _NONE, "l1": _L1, "l2": _L2}


def vector_sums(
    vectorizer: Vectorizer, counts: csr_matrix, columns: Ints, members: csr_matrix
) -> coo_matrix:
    """Sum each group's vectors, as a matrix of the vocabulary's terms by groups.

    `columns` has the vocabulary's column, or -1, for each of the counts' columns. `members` has a
    row for each group, with the weight of each row of the counts that is in it.
    """
    if vectorizer.vocabulary.is_hashed:  # Terms that share a bucket add up before any weighing.
        columns, targets = np.unique(columns, return_inverse=True)
        counts = moved(counts, targets, len(columns))
    idf = vectorizer.idf.take(columns) * (columns >= 0)
    norm = _NORMS[vectorizer.weighting.norm]
    in_norm = idf**2 if norm == _L2 else abs(idf)
    offsets, own_terms, _ = checked_cells(counts, len(columns))
    rows = (offsets, own_terms, _frequencies(vectorizer, counts, columns >= 0))
    member_offsets, member_rows, weights = checked_cells(members, counts.shape[0])
    if (weights < 0).any():
        raise ValueError("A row's weight is negative.")
    groups = (member_offsets, member_rows, weights.astype(np.float64))
    # A group has no more sums than it has cells, nor than there are columns.
    room = min(np.diff(counts.indptr)[members.indices].sum(), members.shape[0] * len(columns))
    ends, own_columns = np.zeros(members.shape[0] + 1, np.int64), np.empty(room, np.int32)
    sums, totals = np.empty(room), np.zeros(len(columns))
    size = _add_up(*rows, len(ends) - 1, *groups, norm, in_norm, totals, ends, own_columns, sums)

    own_columns = own_columns[:size]
    sums = sums[:size] * idf.take(own_columns)
    kept = sums != 0
    numbers = np.repeat(np.arange(members.shape[0], dtype=np.int32), np.diff(ends))
    cells = (columns.take(own_columns[kept]), numbers[kept])
    return coo_matrix((sums[kept], cells), (len(vectorizer.idf), members.shape[0]))


def _frequencies(vectorizer: Vectorizer, counts: csr_matrix, is_known: Mask) -> Ints | Floats:
    """Compute the term frequency of each stored count."""
    formula = vectorizer.weighting.tf
    if formula == "raw":
        return np.ascontiguousarray(counts.data)
    values = np.empty(counts.nnz)
    for rows, part in row_slices(counts):
        if formula == "bm25":  # A row's length is that of its known terms.
            part.data = part.data * is_known.take(part.indices)
        cells = slice(counts.indptr[rows.start], counts.indptr[rows.stop])
        values[cells] = term_weights(part, vectorizer.mean_length, formula)
    return values


@compiled
def _add_up(
    offsets: Ints,
    columns: Ints,
    frequencies: Ints | Floats,
    groups: int,
    member_offsets: Ints,
    members: Ints,
    weights: Floats,
    norm: int,
    in_norm: Floats,
    totals: Floats,
    ends: Ints,
    summed_columns: Ints,
    sums: Floats,
) -> int:
    """List each group's columns and sums, before the IDF, and return how many there are in all.

    `totals` is zero between groups. No frequency or weight is negative, so a column's total is zero
    only until the group first adds to it.
    """
    size = 0
    for group in range(groups):
        for member in range(member_offsets[group], member_offsets[group + 1]):
            start, end = offsets[members[member]], offsets[members[member] + 1]
            length = 0.0
            for cell in range(start, start if norm == _NONE else end):
                frequency = np.float64(frequencies[cell])
                size_in_norm = frequency * frequency if norm == _L2 else frequency
                length += in_norm[columns[cell]] * size_in_norm
            length = np.sqrt(length) if norm == _L2 else length
            scale = (1 / length if length else 1.0) * weights[member]
            for cell in range(start, end):
                column, added = columns[cell], frequencies[cell] * scale
                if totals[column] == 0 and added != 0:
                    summed_columns[size] = column
                    size += 1
                totals[column] += added
        for place in range(ends[group], size):
            sums[place], totals[summed_columns[place]] = totals[summed_columns[place]], 0
        ends[group + 1] = size
    return size
