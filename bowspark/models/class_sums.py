"""Each term's total weight in each class: all that Naive Bayes needs from the vectors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.text.buffers import Floats, Ints

_CELLS_IN_A_STRIPE = 2**20


@dataclass
class Stripe:
    """A range of the flattened sums. It is sparse in transit, and dense once stripes are added."""

    size: int
    cells: Ints | None
    values: Floats

    def dense(self) -> Floats:
        if self.cells is not None:
            values = np.zeros(self.size)
            values[self.cells] = self.values
            self.values, self.cells = values, None
        return self.values

    def merge(self, other: "Stripe") -> "Stripe":
        totals = self.dense()
        totals[slice(None) if other.cells is None else other.cells] += other.values
        return self


class ClassSums:
    """`totals` has a row for each term and a column for each class."""

    def __init__(self, terms: int, classes: int) -> None:
        self.totals = np.zeros((terms, classes))

    def add(self, vectors: csr_matrix, classes: Ints) -> None:
        """Rows whose class is negative are left out."""
        if (classes < 0).any():
            vectors, classes = vectors[classes >= 0], classes[classes >= 0]
        cells = vectors.indices.astype(np.intp)
        cells *= self.totals.shape[1]
        cells += np.repeat(classes, np.diff(vectors.indptr))
        # The view matters: with a dtype that came out of a pickle, this is ten times as slow.
        np.add.at(self.totals.reshape(-1), cells, vectors.data.view(np.float64))

    def stripes(self) -> Iterator[tuple[int, Stripe]]:
        flat = self.totals.reshape(-1)
        for number, start in enumerate(range(0, len(flat), _CELLS_IN_A_STRIPE)):
            part = flat[start : start + _CELLS_IN_A_STRIPE]
            cells = np.flatnonzero(part != 0)
            yield number, Stripe(len(part), cells.astype(np.int32), part[cells])

    def fill(self, stripes: Iterable[tuple[int, Stripe]]) -> None:
        for number, stripe in stripes:
            start = number * _CELLS_IN_A_STRIPE
            self.totals.reshape(-1)[start : start + stripe.size] = stripe.dense()
