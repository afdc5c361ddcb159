"""Term counts for a batch of texts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.settings import TextSettings
from bowspark.text.analyzer import analyze
from bowspark.text.buffers import Ints, Mask
from bowspark.text.tokens import Tokens


@dataclass(frozen=True)
class Counts:
    """A row for each text and a column for each of the batch's own `terms`, which are sorted."""

    matrix: csr_matrix
    terms: pa.Array

    def filter(self, rows: Mask) -> "Counts":
        return self if rows.all() else Counts(self.matrix[rows], self.terms)

    def without_unused_terms(self) -> "Counts":
        used = np.flatnonzero(self.matrix.getnnz(axis=0))
        return Counts(self.matrix[:, used], self.terms.take(used))


def count_terms(texts: pa.Array, settings: TextSettings) -> Counts:
    return count_tokens(analyze(texts, settings))


def count_tokens(tokens: Tokens) -> Counts:
    """Pack row and term into one integer and sort: NumPy does that with vector instructions."""
    term_bits = len(tokens.dictionary).bit_length()
    kind: Any = np.uint32 if len(tokens).bit_length() + term_bits <= 32 else np.uint64
    row_keys = np.arange(len(tokens) + 1, dtype=kind) << kind(term_bits)
    keys = np.repeat(row_keys[:-1], tokens.lengths)
    keys |= tokens.ids.astype(kind)
    keys.sort()
    changes = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=changes[1:-1])
    runs = np.flatnonzero(changes)
    columns = keys[runs[:-1]] & kind((1 << term_bits) - 1)
    offsets = np.searchsorted(runs, tokens.offsets)
    matrix = sparse_rows(np.diff(runs).astype(np.int32), columns, offsets, len(tokens.dictionary))
    return Counts(matrix, tokens.dictionary)


def sparse_rows(
    values: np.typing.ArrayLike, columns: Ints, offsets: Ints, width: int
) -> csr_matrix:
    indices = (columns.astype(np.int32, copy=False), offsets.astype(np.int32, copy=False))
    return csr_matrix((values, *indices), shape=(len(offsets) - 1, width))
