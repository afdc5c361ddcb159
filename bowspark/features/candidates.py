"""Choosing the terms that get a column."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.errors import InputError, listing
from bowspark.features.counts import Counts
from bowspark.features.hashing import bucket_names, hash_columns
from bowspark.features.vocabulary import moved
from bowspark.settings import VocabularySettings
from bowspark.settings.word_files import read_word_file
from bowspark.text.buffers import Mask, strings


def with_terms_listed(settings: VocabularySettings) -> VocabularySettings:
    """The same settings with a fixed vocabulary spelled out, fit for executors."""
    terms = settings.terms
    if terms is None:
        return settings
    terms = tuple(read_word_file(terms, "vocabulary.terms")) if isinstance(terms, str) else terms
    counts = strings(terms).value_counts().to_pylist()
    if repeated := [count["values"] for count in counts if count["counts"] > 1]:
        raise InputError(f"vocabulary.terms repeats {listing(repeated)}. List each term once.")
    if not terms:
        raise InputError("vocabulary.terms is empty. List some terms, or remove the setting.")
    return replace(settings, terms=terms)


def countable(counts: Counts, settings: VocabularySettings) -> Counts:
    """What frequencies are taken of: terms, or the buckets that they hash to."""
    if not settings.hash_buckets:
        return counts
    buckets, targets = np.unique(
        hash_columns(counts.terms, settings.hash_buckets), return_inverse=True
    )
    return Counts(moved(counts.matrix, targets, len(buckets)), bucket_names(buckets))


def cut_offs(
    doc_counts: np.typing.ArrayLike, documents: int, settings: VocabularySettings
) -> tuple[Mask, Mask]:
    """Which terms are too rare, and which too common."""
    return np.less(doc_counts, settings.min_docs), np.greater(
        doc_counts, settings.max_doc_share * documents
    )


@dataclass(frozen=True)
class Candidates:
    """The best terms that pass the cut-offs, and how many terms each cut-off removed."""

    table: pa.Table
    most: int
    distinct: int = 0
    too_rare: int = 0
    too_common: int = 0

    @classmethod
    def of(cls, totals: pa.Table, documents: int, settings: VocabularySettings) -> "Candidates":
        """`totals` must be final: no other bucket may hold one of its terms."""
        if settings.hash_buckets:
            return cls(totals, settings.hash_buckets, len(totals))
        if settings.terms:
            listed = totals.filter(pc.is_in(totals["term"], strings(settings.terms)))
            return cls(listed, len(settings.terms), len(totals))
        rare, common = cut_offs(totals["doc_count"].to_numpy(), documents, settings)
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
        """By term count, and ties by term."""
        return _best(self.table, min(most, self.most))


def _best(table: pa.Table, most: int) -> pa.Table:
    if len(table) <= most:
        return table
    counts = table["term_count"].to_numpy()
    least = np.partition(counts, -most)[-most]
    above, tied = table.filter(counts > least), table.filter(counts == least)
    first = pc.bottom_k_unstable(tied["term"].combine_chunks(), most - len(above))
    return pa.concat_tables([above, tied.take(first)])
