"""The formulas that turn counts into weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.features.counts import sparse_rows
from bowspark.settings import WeightingSettings

BM25_SATURATION = 1.2
BM25_LENGTH_EFFECT = 0.75


def inverse_document_frequency(doc_counts: Ints, documents: int, formula: str) -> Floats:
    """Compute each term's IDF by the formula that `weighting.idf` names."""
    if formula == "none":
        return np.ones(len(doc_counts))
    if formula == "classic":
        return np.log(documents / (1.0 + doc_counts))
    return np.log((1.0 + documents) / (1.0 + doc_counts)) + (formula == "smooth")


@dataclass(frozen=True)
class Weighted:
    """Normalized vectors, with the norm that each had before."""

    vectors: csr_matrix
    norms: Floats  # What each row was divided by.


def weighted(
    counts: csr_matrix, idf: Floats, mean_length: float, settings: WeightingSettings
) -> Weighted:
    """Turn counts into vectors: multiply term frequency by IDF, and normalize each row."""
    values = raw_weights(counts, idf, mean_length, settings.tf)
    norms = normalise(values, counts.indptr, settings.norm)
    return Weighted(sparse_rows(values, counts.indices, counts.indptr, counts.shape[1]), norms)


def raw_weights(counts: csr_matrix, idf: Floats, mean_length: float, formula: str) -> Floats:
    """Compute term frequency times IDF for each stored count, before any normalizing."""
    values = idf[counts.indices]  # `take` would first widen the indices, and be half as fast.
    values *= term_weights(counts, mean_length, formula)
    return values


def normalise(values: Floats, offsets: Ints, norm: str) -> Floats:
    """Divide each row's values, in place, by their norm."""
    if norm == "none":
        return np.ones(len(offsets) - 1)
    norms = (
        np.sqrt(row_sums(values**2, offsets)) if norm == "l2" else row_sums(abs(values), offsets)
    )
    norms[norms == 0] = 1
    values /= norms if len(norms) == 1 else np.repeat(norms, np.diff(offsets))
    return norms


def term_weights(counts: csr_matrix, mean_length: float, formula: str) -> NDArray[Any]:
    """Compute the term frequency of each stored count, by the formula that `weighting.tf` names.

    For `binary` the result is a single 1, which broadcasts.
    """
    if formula == "binary":
        return np.ones(1)
    if formula == "log":
        return 1 + np.log(counts.data, dtype=np.float64)
    if formula == "bm25":
        relative_lengths = row_sums(counts.data, counts.indptr) / mean_length
        damping = BM25_SATURATION * (1 - BM25_LENGTH_EFFECT + BM25_LENGTH_EFFECT * relative_lengths)
        damping = np.repeat(damping, np.diff(counts.indptr))
        return counts.data * (BM25_SATURATION + 1) / (counts.data + damping)
    return counts.data


def row_sums(values: NDArray[Any], offsets: Ints) -> Floats:
    """Add up each row's values, given a CSR matrix's values and row offsets."""
    if len(offsets) == 2 and len(values):  # For a single text, each call to NumPy counts.
        return np.add.reduceat(values, offsets[:1], dtype=np.float64)
    sums = np.zeros(len(offsets) - 1)
    filled = offsets[:-1] < offsets[1:]
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled], dtype=np.float64)
    return sums
