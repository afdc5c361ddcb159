"""Each term's total weight in each class: all that Naive Bayes needs from the vectors."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.text.buffers import Floats, Ints

_CELLS_IN_A_STRIPE = 2**20


@dataclass
class Stripe:
    """A range of the flattened sums. Without `cells` it is dense, as it is after a merge."""

    size: int
    cells: Ints | None
    values: Floats

    @classmethod
    def compact(cls, values: Floats) -> "Stripe":
        cells = np.flatnonzero(values != 0)
        if len(cells) > len(values) // 2:
            return cls(len(values), None, values.copy())
        return cls(len(values), cells.astype(np.int32), values[cells])

    def add_to(self, totals: Floats) -> None:
        totals[slice(None) if self.cells is None else self.cells] += self.values

    def merge(self, other: "Stripe") -> "Stripe":
        total = self
        if self.cells is not None:
            total = Stripe(self.size, None, np.zeros(self.size))
            self.add_to(total.values)
        other.add_to(total.values)
        return total

    def __reduce__(self) -> tuple[Any, ...]:
        sent = Stripe.compact(self.values) if self.cells is None else self
        return Stripe, (sent.size, sent.cells, sent.values)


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
            yield number, Stripe.compact(flat[start : start + _CELLS_IN_A_STRIPE])

    def fill(self, stripes: Iterable[tuple[int, Stripe]]) -> None:
        for number, stripe in stripes:
            start = number * _CELLS_IN_A_STRIPE
            stripe.add_to(self.totals.reshape(-1)[start : start + stripe.size])
