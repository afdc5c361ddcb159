"""The terms that have a column, and how to find those columns: by look-up, or by MLlib's hash."""

from dataclasses import dataclass, field, replace
from itertools import repeat

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix, vstack

from bowspark.arrays import (
    STRING,
    Ints,
    checked_cells,
    is_sorted,
    positions_in,
    strings,
    whole,
)
from bowspark.compiled import compiled
from bowspark.features.counts import Counts, count_terms, sparse_rows
from bowspark.features.spellings import EVERY_SPELLING, Spellings
from bowspark.settings import TextSettings, VocabularySettings
from bowspark.text.decoding import as_texts
from bowspark.text.ordering import positions_in_sorted, sorted_distinct

_SEED = 42


@dataclass(frozen=True)
class Vocabulary:
    """Terms in column order, with their frequencies in the `documents` training rows."""

    terms: pa.Array
    term_counts: Ints
    doc_counts: Ints
    documents: int
    is_hashed: bool = False
    spellings: Spellings = field(default_factory=Spellings)
    _is_sorted: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_is_sorted", not self.is_hashed and is_sorted(self.terms))

    @classmethod
    def of(cls, chosen: pa.Table, documents: int, settings: VocabularySettings) -> "Vocabulary":
        """Make the vocabulary from a table of the chosen terms and their frequencies.

        Terms are sorted, unless their order is fixed by the user's list or by the hash.
        """
        if settings.hash_buckets:
            terms = bucket_names(np.arange(settings.hash_buckets))
            places = np.full(len(terms), -1)
            places[bucket_numbers(whole(chosen["term"]))] = np.arange(len(chosen))
        elif settings.terms:
            terms = strings(settings.terms)
            places = positions_in(whole(chosen["term"]), terms)
        else:
            terms, columns = sorted_distinct(whole(chosen["term"]))
            places = np.empty(len(terms), np.int64)
            places[columns] = np.arange(len(chosen))
        counts = (np.append(chosen[n].to_numpy(), 0)[places] for n in ("term_count", "doc_count"))
        return cls(terms, next(counts), next(counts), documents, bool(settings.hash_buckets))

    def __len__(self) -> int:
        return len(self.terms)

    def columns(self, terms: pa.Array) -> Ints:
        """Return the column of each of these distinct terms, or -1."""
        if self.is_hashed:
            return hash_columns(terms, len(self))
        if self._is_sorted and is_sorted(terms):
            return positions_in_sorted(self.terms, terms)
        return positions_in(self.terms, terms)

    def project(self, counts: Counts) -> csr_matrix:
        """Move the counts to this vocabulary's columns. Other terms are left out."""
        return moved(counts.matrix, self.columns(counts.terms), len(self))

    def project_all(self, parts: list[Counts]) -> csr_matrix:
        """Project several batches, and stack them as one matrix."""
        if len(parts) == 1:
            return self.project(parts[0])
        return vstack([self.project(counts) for counts in parts], format="csr")

    def spelled_as_in(self, text: str, settings: TextSettings) -> "Vocabulary":
        """Return this vocabulary with one text's own words for its stems, to explain that text."""
        own = count_terms(as_texts([text]), settings, EVERY_SPELLING).spellings
        return replace(self, spellings=Spellings.of(own))

    def words(self, columns: Ints, seen: pa.Array | None = None) -> list[str]:
        """Name these columns as people would. A hash bucket goes by a `seen` term that it holds."""
        names = self.terms.take(columns).to_pylist()
        if self.is_hashed and seen is not None:
            term_of = dict(zip(self.columns(seen).tolist(), seen.to_pylist(), strict=True))
            names = [term_of.get(c, name) for c, name in zip(columns.tolist(), names, strict=True)]
        return self.spellings.words(names)


def moved(matrix: csr_matrix, targets: Ints, width: int) -> csr_matrix:
    """Move each column to its target, adding those that meet. A target of -1 drops it."""
    offsets = np.zeros(matrix.shape[0] + 1, np.int64)
    columns, values = np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz, matrix.dtype)
    old = (matrix.shape[0], *checked_cells(matrix, len(targets)))
    size = _move(*old, np.ascontiguousarray(targets, np.int32), offsets, columns, values)
    result = sparse_rows(values[:size], columns[:size], offsets, width)
    if (np.diff(targets[targets >= 0]) <= 0).any():  # A sorted vocabulary never needs this.
        result.data = result.data.astype(np.int64)
        result.sum_duplicates()
    return result


@compiled
def _move(
    rows: int,
    offsets: Ints,
    columns: Ints,
    values: Ints,
    targets: Ints,
    new_offsets: Ints,
    new_columns: Ints,
    new_values: Ints,
) -> int:
    """Copy the cells whose column has a target, and count them."""
    size = 0
    for row in range(rows):
        for cell in range(offsets[row], offsets[row + 1]):
            target = targets[columns[cell]]
            new_columns[size], new_values[size] = target, values[cell]
            size += target >= 0
        new_offsets[row + 1] = size
    return size


def hash_columns(terms: pa.Array, buckets: int) -> Ints:
    """Return each term's hash bucket, as MLlib's `HashingTF` chooses it."""
    hashes = map(mmh3.hash, terms.cast(pa.large_binary()).to_pylist(), repeat(_SEED))
    return np.fromiter(hashes, np.int32, len(terms)) % np.int32(buckets)


def bucket_names(numbers: Ints) -> pa.Array:
    """Name hash buckets as terms, so that bucket 7 is `#7`."""
    return pc.utf8_replace_slice(pa.array(numbers).cast(STRING), 0, 0, "#")


def bucket_numbers(names: pa.Array) -> Ints:
    """Read the numbers back from the names that `bucket_names` made."""
    return pc.ascii_ltrim(names, "#").cast(pa.int64()).to_numpy()
