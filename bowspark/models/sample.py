"""A bounded sample of training rows that does not depend on their order or layout."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, vstack

from bowspark.arrays import Floats, Ints, Mask

_MOST_ROWS = 5_000
_MOST_CELLS = 1_000_000
_MOST_PRODUCTS = 200_000_000  # Scoring multiplies each cell by each class's weight.


def validation_share(rows: int, cells: int, classes: int) -> float:
    """Compute the share of training rows that keeps the validation sample within its limits.

    It is above 1 where all rows fit.
    """
    most_cells = min(_MOST_CELLS, _MOST_PRODUCTS / classes)
    return min(_MOST_ROWS / max(rows, 1), most_cells / max(cells, 1))


def validation_shares(class_rows: Ints, class_cells: Ints) -> Floats:
    """Compute the share of each class's training rows to validate on.

    All classes get the same, except that a rare one is topped up.
    """
    count = len(class_rows)
    common = validation_share(int(class_rows.sum()), int(class_cells.sum()), count)
    alone = [validation_share(*sizes, count) for sizes in zip(class_rows, class_cells, strict=True)]
    return Shares.topped_up(common, np.array(alone)).by_class


@dataclass(frozen=True)
class Shares:
    """The share of the rows that a sample takes: of most, and of each class."""

    common: float
    by_class: Floats

    @classmethod
    def topped_up(cls, common: float, alone: Floats, most: float = 1) -> "Shares":
        """Top a rare class up to half of an even part of the sample, and take `most` at most.

        `alone` is the share of each class that would fill the sample. So the sample is at most
        half as large again as its limits.
        """
        common = float(min(common, most))
        return cls(common, np.clip(alone / (2 * len(alone)), common, most))

    def within(self, sample: "Shares") -> "Shares":
        """Turn these shares of a sample's rows into shares of all rows."""
        return Shares(self.common * sample.common, self.by_class * sample.by_class)

    def of_rows(self, targets: csr_matrix) -> Floats:
        """Give each row the share of its rarest class."""
        rows = np.arange(targets.shape[0])
        shares, owners = np.full(len(rows), self.common), np.repeat(rows, np.diff(targets.indptr))
        np.maximum.at(shares, owners, self.by_class[targets.indices])
        return shares


def sample_weights(shares: Floats, classes: Ints) -> Floats:
    """Weigh sampled rows of these classes, so that a class that was topped up is rare again."""
    return shares.min() / shares[classes]


def sampled(text_hashes: Ints, share: float | Floats) -> Mask:
    """Mark about this share of the rows, by bits of the hash that the holdout does not use.

    Each row may have a share of its own.
    """
    return text_hashes & np.uint64(2**32 - 1) < np.floor(np.minimum(share, 1) * 2**32)


@dataclass(frozen=True)
class Sample:
    """Distinct pairs of text and class, in the order of their hashes, and how often each occurs."""

    vectors: csr_matrix
    classes: Ints
    text_hashes: Ints
    copies: Ints
    weights: Floats  # The sum of those copies' row weights.

    @classmethod
    def of(
        cls,
        vectors: csr_matrix,
        classes: Ints,
        text_hashes: Ints,
        copies: Ints | None = None,
        weights: Floats | None = None,
    ) -> "Sample":
        """Make a sample of these rows, in which duplicates become one row with a count."""
        order = np.lexsort((classes, text_hashes))
        classes, text_hashes = classes[order], text_hashes[order]
        is_first = np.ones(len(order), bool)
        is_first[1:] = (text_hashes[1:] != text_hashes[:-1]) | (classes[1:] != classes[:-1])
        groups = np.cumsum(is_first) - 1
        counts = np.bincount(groups, None if copies is None else copies[order])
        totals = counts if weights is None else np.bincount(groups, weights[order])
        distinct = (vectors[order[is_first]], classes[is_first], text_hashes[is_first])
        return cls(*distinct, counts.astype(np.int64), totals.astype(float))

    def merge(self, other: "Sample") -> "Sample":
        vectors = vstack([self.vectors, other.vectors], format="csr")
        columns = zip(self._columns(), other._columns(), strict=True)
        return Sample.of(vectors, *map(np.concatenate, columns))

    def filter(self, rows: Mask) -> "Sample":
        """Keep the chosen rows."""
        return Sample(self.vectors[rows], *(column[rows] for column in self._columns()))

    def _columns(self) -> list[NDArray[Any]]:
        return [self.classes, self.text_hashes, self.copies, self.weights]
