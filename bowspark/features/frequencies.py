"""Add up term and document frequencies in hash buckets, and keep the terms that may be chosen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import STRING, Ints, Mask, checked_cells, string_bytes, strings, whole
from bowspark.compiled import compiled
from bowspark.errors import InputError, listing
from bowspark.features.blocks import row_slices
from bowspark.features.counts import Counts
from bowspark.features.sums import Sums
from bowspark.features.vocabulary import bucket_names, hash_columns, moved
from bowspark.settings import VocabularySettings
from bowspark.settings.values import read_word_file
from bowspark.text.ordering import leading_bytes

FREQUENCIES = pa.schema({"term": STRING, "term_count": pa.int64(), "doc_count": pa.int64()})
_BYTE_CODES = (np.arange(256, dtype=np.uint32) * np.uint32(0x9E3779B1)) ** np.uint32(3)


def no_frequencies() -> Sums:
    """Make empty totals, to which frequencies can be added."""
    return Sums(FREQUENCIES.empty_table(), ["term"], folded=True)


def frequency_table(counts: Counts, rows: Mask, hash_buckets: int | None) -> pa.Table:
    """Count how often each term, or else each hash bucket, occurs in these rows, and in how many.

    The table has all of the batch's terms in their order, even those that only other rows hold.
    """
    terms, targets = counts.terms, None
    if hash_buckets:
        buckets, targets = np.unique(hash_columns(terms, hash_buckets), return_inverse=True)
        terms = bucket_names(buckets)
    totals = np.zeros((len(terms), 2), np.int64)
    for own, matrix in row_slices(counts.matrix):
        matrix = matrix if targets is None else moved(matrix, targets, len(terms))
        chosen = np.flatnonzero(rows[own])
        _add_rows(chosen, len(chosen), *checked_cells(matrix, len(terms)), totals)
    return pa.table([terms, totals[:, 0], totals[:, 1]], schema=FREQUENCIES)


@compiled
def _add_rows(
    rows: Ints, count: int, offsets: Ints, columns: Ints, values: Ints, totals: Ints
) -> int:
    """Add these rows to each column's two totals: of its counts, and of its rows."""
    for n in range(count):
        for cell in range(offsets[rows[n]], offsets[rows[n] + 1]):
            totals[2 * columns[cell]] += values[cell]
            totals[2 * columns[cell] + 1] += 1
    return count


def frequency_sums(table: pa.Table) -> Sums:
    """Make totals of the terms that occur, from a `frequency_table`."""
    return Sums(table.filter(table["doc_count"].to_numpy() > 0), ["term"], folded=True)


def bucket_count(size: int) -> int:
    """Choose the number of hash buckets for this many bytes of input.

    Every task pays a little for every bucket.
    """
    return min(max(min(size // 2**22 + 1, 64), size // 2**27), 1_024)


def in_buckets(totals: Sums, count: int) -> Iterator[Sums]:
    """Split totals into `count` buckets by the hash of their term."""
    return totals.split(lambda table: _bucket_hashes(whole(table["term"])) % count, count)


def _bucket_hashes(terms: pa.Array) -> Ints:
    """Hash each term by adding up a code for each byte.

    Anagrams collide, which does not harm the balance.
    """
    offsets, data = string_bytes(terms)
    sums = np.empty(len(terms), np.uint32)
    _sum_codes(np.frombuffer(data, np.uint8), offsets, len(terms), _BYTE_CODES, sums)
    return sums >> np.uint32(12)


@compiled
def _sum_codes(data: Ints, offsets: Ints, count: int, codes: Ints, sums: Ints) -> int:
    for term in range(count):
        total = 0
        for place in range(offsets[term], offsets[term + 1]):
            total += codes[data[place]]
        sums[term] = total
    return count


def with_terms_listed(settings: VocabularySettings) -> VocabularySettings:
    """Return the settings with a fixed vocabulary spelled out, so executors need no file."""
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


def cut_offs(
    doc_counts: np.typing.ArrayLike, documents: int | Ints, settings: VocabularySettings
) -> tuple[Mask, Mask]:
    """Mark the terms that are too rare, and those that are too common."""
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
        """Apply the cut-offs to some terms' totals, and keep the best that pass.

        `totals` must be final: no other bucket may hold one of its terms.
        """
        if settings.hash_buckets:
            return cls(totals, settings.hash_buckets, len(totals))
        if settings.terms:
            listed = totals.filter(pc.is_in(totals["term"], strings(settings.terms)))
            return cls(listed, len(settings.terms), len(totals))
        rare, common = cut_offs(totals["doc_count"].to_numpy(), documents, settings)
        table = commonest(totals.filter(~(rare | common)), settings.max_terms)
        return cls(table, settings.max_terms, len(totals), int(rare.sum()), int(common.sum()))

    def merge(self, other: "Candidates") -> "Candidates":
        table = pa.concat_tables([self.table, other.table])
        return Candidates(
            commonest(table, self.most) if len(table) > 2 * self.most else table,
            self.most,
            self.distinct + other.distinct,
            self.too_rare + other.too_rare,
            self.too_common + other.too_common,
        )

    def best(self, most: int) -> pa.Table:
        """Return at most this many of the terms, choosing the commonest."""
        return commonest(self.table, min(most, self.most))


def commonest(table: pa.Table, most: int) -> pa.Table:
    """Keep the `most` terms with the highest counts. A tie goes to the term that sorts first."""
    if len(table) <= most:
        return table
    counts = table["term_count"].to_numpy()
    least = np.partition(counts, -most)[-most]
    kept, tied = counts > least, np.flatnonzero(counts == least)
    # Leading bytes settle most ties, and far sooner than whole strings do.
    terms, room = whole(table["term"]), most - np.count_nonzero(kept)
    starts = leading_bytes(terms)[tied]
    last_start = np.partition(starts, room - 1)[room - 1]
    kept[tied[starts < last_start]] = True
    tied, room = tied[starts == last_start], most - np.count_nonzero(kept)
    kept[tied[pc.partition_nth_indices(terms.take(tied), pivot=room)[:room].to_numpy()]] = True
    return table.filter(kept)
