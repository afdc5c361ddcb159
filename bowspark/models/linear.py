"""The scorer that every linear classifier shares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints, checked_cells
from bowspark.compiled import compiled, helper, prefetch

_CELLS_AHEAD = 16
_WEIGHTS_IN_A_LINE = 8  # Of the processor's cache.


@dataclass(frozen=True)
class Contributions:
    """What each term adds to a score.

    `base` and `values` add up to one class's score for one text.
    """

    base: float
    columns: Ints
    values: Floats


@dataclass(frozen=True)
class LinearScorer:
    """A scorer that multiplies vectors by weights and adds a bias.

    `weights` has a row for each term and a column for each class.
    """

    weights: Floats
    bias: Floats

    def scores(self, vectors: csr_matrix) -> Floats:
        """Score each row for each class."""
        (terms, classes), rows = self.weights.shape, vectors.shape[0]
        offsets, columns, values = checked_cells(vectors.tocsr(), terms)
        values, weights = (np.ascontiguousarray(a, np.float64) for a in (values, self.weights))
        sums = np.zeros((rows, classes))
        _add_products(rows, offsets, columns, values, classes, weights, sums)
        return sums + self.bias

    def contributions(self, vector: csr_matrix, chosen: int) -> Contributions:
        """Split one text's score for a class among its terms.

        It is taken against the mean of all classes, since only differences between scores matter.
        """
        leanings = self.leanings(vector.indices)[:, chosen]
        base = float(self.bias[chosen] - self.bias.mean())
        return Contributions(base, vector.indices, vector.data * leanings)

    def leanings(self, columns: Ints) -> Floats:
        """Measure how far each of these terms speaks for each class."""
        weights = self.weights[columns]
        return weights - weights.mean(axis=1, keepdims=True)


@compiled
def _add_products(
    rows: int,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    classes: int,
    weights: Floats,
    sums: Floats,
) -> int:
    """Multiply a sparse matrix by the weights, adding in the order that SciPy does.

    SciPy waits for each rare term's weights to come from memory. Here they are asked for early.
    """
    last_cell = offsets[rows] - 1
    for row in range(rows):
        own, start, end = row * classes, offsets[row], offsets[row + 1]
        for cell in range(start, end - 1, 2):
            _fetch_weights(weights, terms[min(cell + _CELLS_AHEAD, last_cell)], classes)
            _fetch_weights(weights, terms[min(cell + _CELLS_AHEAD + 1, last_cell)], classes)
            a, b = terms[cell] * classes, terms[cell + 1] * classes
            of_a, of_b = values[cell], values[cell + 1]
            for k in range(classes):
                sums[own + k] = sums[own + k] + of_a * weights[a + k] + of_b * weights[b + k]
        for k in range(classes if (end - start) % 2 else 0):
            sums[own + k] += values[end - 1] * weights[terms[end - 1] * classes + k]
    return rows


@helper
def _fetch_weights(weights: Floats, term: int, classes: int) -> None:
    for line in range(4):  # The processor foresees the rest of a longer run by itself.
        prefetch(weights, term * classes + min(line * _WEIGHTS_IN_A_LINE, classes - 1))
