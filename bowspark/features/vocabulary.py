"""Choosing the terms that get a column, and finding those columns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.features.counts import Counts, sparse_rows
from bowspark.features.frequencies import FREQUENCIES
from bowspark.settings import VocabularySettings
from bowspark.text.buffers import Ints, whole
from bowspark.text.memo import positions_in

RANKING = [("term_count", "descending"), ("term", "ascending")]


@dataclass(frozen=True)
class Candidates:
    """The best terms that pass the cut-offs, and how many terms each cut-off removed."""

    table: pa.Table
    most: int
    distinct: int = 0
    too_rare: int = 0
    too_common: int = 0

    @classmethod
    def none(cls) -> "Candidates":
        return cls(FREQUENCIES.empty_table(), 0)

    @classmethod
    def of(cls, totals: pa.Table, documents: int, settings: VocabularySettings) -> "Candidates":
        """`totals` must be final: no other bucket may hold one of its terms."""
        doc_counts = totals["doc_count"].to_numpy()
        rare = doc_counts < settings.min_docs
        common = doc_counts > settings.max_doc_share * documents
        table = _best(totals.filter(~(rare | common)), settings.max_terms)
        return cls(table, settings.max_terms, len(totals), int(rare.sum()), int(common.sum()))

    def merge(self, other: "Candidates") -> "Candidates":
        table = pa.concat_tables([self.table, other.table])
        return Candidates(
            _best(table, self.most) if len(table) > 2 * self.most else table,
            self.most,
            self.distinct + other.distinct,
            self.too_rare + other.too_rare,
            self.too_common + other.too_common,
        )

    def best(self, most: int) -> pa.Table:
        return _best(self.table, min(most, self.most))


def _best(table: pa.Table, most: int) -> pa.Table:
    if len(table) <= most:
        return table
    counts = table["term_count"].to_numpy()
    least = np.partition(counts, -most)[-most]
    above, tied = table.filter(counts > least), table.filter(counts == least)
    return pa.concat_tables([above, tied.take(pc.sort_indices(tied["term"])[: most - len(above)])])


@dataclass(frozen=True)
class Vocabulary:
    """Terms in column order, with their frequencies in the `documents` training rows."""

    terms: pa.Array
    term_counts: Ints
    doc_counts: Ints
    documents: int

    @classmethod
    def of(cls, table: pa.Table, documents: int) -> "Vocabulary":
        counts = (table["term_count"].to_numpy(), table["doc_count"].to_numpy())
        return cls(whole(table["term"]), *counts, documents)

    def __len__(self) -> int:
        return len(self.terms)

    def project(self, counts: Counts) -> csr_matrix:
        """The counts in this vocabulary's columns. Other terms are left out.

        Both lists of terms are sorted, so each row's columns stay in order.
        """
        matrix = counts.matrix
        columns = positions_in(self.terms, counts.terms)[matrix.indices]
        known = columns >= 0
        offsets = matrix.indptr - np.searchsorted(np.flatnonzero(~known), matrix.indptr)
        return sparse_rows(matrix.data[known], columns[known], offsets, len(self))
