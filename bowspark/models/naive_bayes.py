"""Naive Bayes from class sums, with MLlib's formulas."""

from dataclasses import dataclass

import numpy as np

from bowspark.models.linear import LinearScorer
from bowspark.text.buffers import Floats


@dataclass(frozen=True)
class Evidence:
    """What the training rows say about some of the terms, or all of them."""

    sums: Floats  # A row for each of those terms and a column for each class.
    class_weights: Floats  # Each class's sum over all terms.
    class_rows: Floats
    terms: int  # The size of the whole vocabulary.
    row_weights: Floats | None = None  # How much a row of each class counts.

    @classmethod
    def of(cls, sums: Floats, class_rows: Floats, row_weights: Floats | None = None) -> "Evidence":
        return cls(sums, sums.sum(axis=0), class_rows, len(sums), row_weights)

    def weighted(self) -> "Evidence":
        weights = self.row_weights
        if weights is None or (weights == 1).all():
            return self
        totals = (self.sums * weights, self.class_weights * weights, self.class_rows * weights)
        return Evidence(*totals, self.terms)


@dataclass(frozen=True)
class NaiveBayes:
    """`pi` and `theta` as MLlib has them, but with a row of `theta` for each term."""

    variant: str
    smoothing: float
    pi: Floats
    theta: Floats

    @classmethod
    def fit(cls, evidence: Evidence, variant: str, smoothing: float) -> "NaiveBayes":
        evidence = evidence.weighted()
        rows = evidence.class_rows + smoothing
        theta = _THETA[variant](evidence, smoothing)
        return cls(variant, smoothing, np.log(rows) - np.log(rows.sum()), theta)

    def scorer(self) -> LinearScorer:
        if self.variant == "bernoulli":
            absent = np.log(-np.expm1(self.theta))
            return LinearScorer(self.theta - absent, self.pi + absent.sum(axis=0))
        uses_prior = self.variant == "multinomial"
        return LinearScorer(self.theta, self.pi if uses_prior else np.zeros_like(self.pi))


def _multinomial(evidence: Evidence, smoothing: float) -> Floats:
    wholes = evidence.class_weights + evidence.terms * smoothing
    return _log_share(evidence.sums + smoothing, wholes)


def _complement(evidence: Evidence, smoothing: float) -> Floats:
    others = evidence.sums.sum(axis=1, keepdims=True) - evidence.sums
    others += smoothing
    other_weights = evidence.class_weights.sum() - evidence.class_weights
    theta = _log_share(others, other_weights + evidence.terms * smoothing)
    return np.negative(theta, out=theta)


def _bernoulli(evidence: Evidence, smoothing: float) -> Floats:
    return _log_share(evidence.sums + smoothing, evidence.class_rows + 2 * smoothing)


def _log_share(parts: Floats, wholes: Floats) -> Floats:
    """In place: these can be the largest arrays of a run."""
    np.log(parts, out=parts)
    parts -= np.log(wholes)
    return parts


_THETA = {"multinomial": _multinomial, "complement": _complement, "bernoulli": _bernoulli}
