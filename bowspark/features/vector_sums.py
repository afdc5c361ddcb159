"""Add up the vectors of groups of rows, straight from their counts.

A vector is its row's term frequencies, times each term's IDF, over the row's norm. So a group's sum
is the IDF times one product of the frequencies with the reciprocal norms, and no vector is made.
All of it happens in the block's own columns, which are few enough to stay in the processor's cache.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.features.counts import sparse_rows
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import moved
from bowspark.features.weighting import term_weights

_CELLS_AT_ONCE = 2**19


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
    rows = _Rows(vectorizer, counts, columns)
    groups = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))
    # A dense sum costs little for each cell, but as much again for each column.
    is_large = np.bincount(groups, rows.sizes[members.indices], members.shape[0]) > len(columns)
    parts = [rows.dense_sum(g, members[g]) for g in np.flatnonzero(is_large).tolist()]
    in_small = ~is_large[groups]
    small = (groups[in_small], members.indices[in_small], members.data[in_small])
    parts += rows.sparse_sums(*small, members.shape[0])
    own_columns, groups, sums = map(np.concatenate, zip(*parts, strict=True))
    sums *= rows.idf.take(own_columns)
    kept = sums != 0
    cells = (columns.take(own_columns[kept]), groups[kept])
    return coo_matrix((sums[kept], cells), (len(vectorizer.idf), members.shape[0]))


class _Rows:
    """A block's rows, of which sums are taken before the IDF: columns, groups and values."""

    def __init__(self, vectorizer: Vectorizer, counts: csr_matrix, columns: Ints) -> None:
        self._vectorizer, self._counts, self._is_known = vectorizer, counts, columns >= 0
        self.sizes = np.diff(counts.indptr)
        self.idf = vectorizer.idf.take(columns) * self._is_known
        self._in_norm = self.idf**2 if vectorizer.weighting.norm == "l2" else abs(self.idf)

    def dense_sum(self, group: int, members: csr_matrix) -> tuple[Ints, Ints, Floats]:
        """Add up the rows of one large group."""
        total = np.zeros(len(self.idf))
        for chunk, frequencies, scales in self._chunks(members.indices):
            total += frequencies.T @ (scales * members.data[chunk])
        columns = np.flatnonzero(total != 0)
        return columns, np.full(len(columns), group), total[columns]

    def sparse_sums(
        self, groups: Ints, rows: Ints, weights: Floats, group_count: int
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Add up the rows of any number of small groups. A cell may come more than once."""
        for chunk, frequencies, scales in self._chunks(rows):
            scales *= weights[chunk]
            places = (groups[chunk], np.arange(len(scales)))
            sums = (csr_matrix((scales, places), (group_count, len(scales))) @ frequencies).tocoo()
            yield sums.col, sums.row, sums.data

    def _chunks(self, rows: Ints) -> Iterator[tuple[slice, csr_matrix, Floats]]:
        """Give the rows' term frequencies and reciprocal norms, in at least one small chunk."""
        starts = np.flatnonzero(np.diff(np.cumsum(self.sizes[rows]) // _CELLS_AT_ONCE)) + 1
        for chunk in map(slice, [0, *starts], [*starts, len(rows)]):
            frequencies = self._frequencies(self._counts[rows[chunk]])
            yield chunk, frequencies, 1 / self._norms(frequencies)

    def _frequencies(self, counts: csr_matrix) -> csr_matrix:
        formula = self._vectorizer.weighting.tf
        if formula == "bm25":  # A row's length is that of its known terms.
            counts.data = counts.data * self._is_known.take(counts.indices)
        values = np.empty(counts.nnz)
        values[:] = term_weights(counts, self._vectorizer.mean_length, formula)
        return sparse_rows(values, counts.indices, counts.indptr, counts.shape[1])

    def _norms(self, frequencies: csr_matrix) -> Floats:
        norm = self._vectorizer.weighting.norm
        if norm == "none":
            return np.ones(frequencies.shape[0])
        if norm == "l2":
            places = (frequencies.indices, frequencies.indptr, frequencies.shape[1])
            norms = np.sqrt(sparse_rows(frequencies.data**2, *places) @ self._in_norm)
        else:
            norms = frequencies @ self._in_norm
        return np.where(norms == 0, 1, norms)
