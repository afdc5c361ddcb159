"""Fit Naive Bayes, with MLlib's formulas, from each term's total weight in each class."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix, csr_matrix

from bowspark.arrays import Floats, Ints, grouping
from bowspark.models.linear import LinearScorer

_CELLS_IN_A_STRIPE = 2**20
_MOST_FILLED_SHARE = 1 / 8  # Of the class sums, for it to pay to pass over the zeros.


@dataclass
class Stripe:
    """A range of the flattened class sums. Without `cells` it is dense, and they may repeat."""

    size: int
    cells: Ints | None
    values: Floats

    @classmethod
    def compact(cls, values: Floats) -> "Stripe":
        """Make a stripe of these values, which is sparse if at least half of them are zero."""
        cells = np.flatnonzero(values != 0)
        if len(cells) > len(values) // 2:
            return cls(len(values), None, values.copy())
        return cls(len(values), cells.astype(np.int32), values[cells])

    @classmethod
    def cut(cls, sums: coo_matrix) -> Iterator[tuple[int, "Stripe"]]:
        """Cut a matrix of terms by classes into stripes, and yield each with its number."""
        cells, size = sums.row.astype(np.int64) * sums.shape[1] + sums.col, prod(sums.shape)
        starts = range(0, size, _CELLS_IN_A_STRIPE)
        order, bounds = grouping(cells // _CELLS_IN_A_STRIPE, len(starts))
        for number, start in enumerate(starts):
            if len(own := order[bounds[number] : bounds[number + 1]]):
                places = (cells[own] - start).astype(np.int32)
                yield number, cls(min(size - start, _CELLS_IN_A_STRIPE), places, sums.data[own])

    def add_to(self, totals: Floats) -> None:
        """Add this stripe's values to a dense array of its size, in place."""
        if self.cells is None:
            totals += self.values
        else:  # The views matter: with a dtype that came out of a pickle, this is far slower.
            np.add.at(totals.view(np.float64), self.cells, self.values.view(np.float64))

    def merge(self, other: "Stripe") -> "Stripe":
        total = self
        if self.cells is not None:
            if other.cells is not None and len(self.cells) + len(other.cells) < self.size // 8:
                cells = np.concatenate([self.cells, other.cells])
                return Stripe(self.size, cells, np.concatenate([self.values, other.values]))
            total = Stripe(self.size, None, np.zeros(self.size))
            self.add_to(total.values)
        other.add_to(total.values)
        return total

    def __reduce__(self) -> tuple[Any, ...]:
        sent = Stripe.compact(self.values) if self.cells is None else self
        return Stripe, (sent.size, sent.cells, sent.values)


class ClassSums:
    """Each term's total weight in each class.

    `totals` has a row for each term and a column for each class.
    """

    def __init__(self, terms: int, classes: int) -> None:
        self.totals = np.zeros((terms, classes))

    def add(self, vectors: csr_matrix, classes: Ints) -> None:
        """Add each row's vector to the totals of its class.

        Rows whose class is negative are left out.
        """
        if (classes < 0).any():
            vectors, classes = vectors[classes >= 0], classes[classes >= 0]
        cells = vectors.indices.astype(np.intp)
        cells *= self.totals.shape[1]
        cells += np.repeat(classes, np.diff(vectors.indptr))
        # The view matters: with a dtype that came out of a pickle, this is ten times as slow.
        np.add.at(self.totals.reshape(-1), cells, vectors.data.view(np.float64))

    def fill(self, stripes: Iterable[tuple[int, Stripe]]) -> None:
        """Add numbered stripes into their places in the totals."""
        for number, stripe in stripes:
            start = number * _CELLS_IN_A_STRIPE
            stripe.add_to(self.totals.reshape(-1)[start : start + stripe.size])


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
        """Make the evidence from the class sums of the whole vocabulary."""
        return cls(sums, sums.sum(axis=0), class_rows, len(sums), row_weights)

    @cached_property
    def term_weights(self) -> Floats:
        """Each term's sum over all classes."""
        return np.asarray(self.sums.sum(axis=1))

    @cached_property
    def filled(self) -> tuple[Ints, Ints] | None:
        """The term and the class of each sum that is not zero, unless there are many."""
        is_filled = self.sums != 0
        if np.count_nonzero(is_filled) >= _MOST_FILLED_SHARE * is_filled.size:
            return None
        return np.divmod(np.flatnonzero(is_filled), self.sums.shape[1])

    def weighted(self) -> "Evidence":
        """Return the evidence with each class's totals multiplied by the weight of its rows."""
        weights = self.row_weights
        if weights is None or (weights == 1).all():
            return self
        totals = (self.sums * weights, self.class_weights * weights, self.class_rows * weights)
        return Evidence(*totals, self.terms)


@dataclass(frozen=True)
class NaiveBayes:
    """A fitted Naive Bayes model.

    `pi` (the log priors) and `theta` (the terms' log weights) are as MLlib has them, but with a row
    of `theta` for each term.
    """

    variant: str
    smoothing: float
    pi: Floats
    theta: Floats

    @classmethod
    def fit(cls, evidence: Evidence, variant: str, smoothing: float) -> "NaiveBayes":
        """Compute the priors and the terms' weights for one variant and smoothing."""
        evidence = evidence.weighted()
        rows = evidence.class_rows + smoothing
        theta = _THETA[variant](evidence, smoothing)
        return cls(variant, smoothing, np.log(rows) - np.log(rows.sum()), theta)

    def scorer(self) -> LinearScorer:
        """Express the model as the linear scorer that gives the same scores."""
        if self.variant == "bernoulli":
            absent = np.log(-np.expm1(self.theta))
            return LinearScorer(self.theta - absent, self.pi + absent.sum(axis=0))
        uses_prior = self.variant == "multinomial"
        return LinearScorer(self.theta, self.pi if uses_prior else np.zeros_like(self.pi))


def _multinomial(evidence: Evidence, smoothing: float) -> Floats:
    wholes = evidence.class_weights + evidence.terms * smoothing
    return _log_shares(evidence, smoothing, wholes)


def _complement(evidence: Evidence, smoothing: float) -> Floats:
    other_weights = evidence.class_weights.sum() - evidence.class_weights
    wholes = other_weights + evidence.terms * smoothing
    theta = _log_shares(evidence, smoothing, wholes, of_others=True)
    return np.negative(theta, out=theta)


def _bernoulli(evidence: Evidence, smoothing: float) -> Floats:
    return _log_shares(evidence, smoothing, evidence.class_rows + 2 * smoothing)


def _log_shares(
    evidence: Evidence, smoothing: float, wholes: Floats, *, of_others: bool = False
) -> Floats:
    """Compute log((sum + smoothing) / whole), for each class's sums or those of all other classes.

    The work is in place, since these can be the largest arrays of a run. With many classes most
    sums are zero, and all such sums of a term share one logarithm.
    """

    def logs(sums: Floats, terms: Any) -> Floats:
        """Take the logarithm of some sums, whose terms `terms` indexes."""
        parts = evidence.term_weights[terms] - sums if of_others else sums.astype(float)
        parts += smoothing
        return np.log(parts, out=parts)

    if evidence.filled is None:
        theta = logs(evidence.sums, np.s_[:, None])
        theta -= np.log(wholes)
        return theta
    terms, classes = evidence.filled
    theta = logs(np.zeros((len(evidence.sums), 1)), np.s_[:, None]) - np.log(wholes)
    theta[terms, classes] = logs(evidence.sums[terms, classes], terms) - np.log(wholes)[classes]
    return theta


_THETA = {"multinomial": _multinomial, "complement": _complement, "bernoulli": _bernoulli}
