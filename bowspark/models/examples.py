"""The rows that a solver learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack

from bowspark.arrays import Floats, Ints, Mask
from bowspark.features.counts import sparse_rows


def one_hot(classes: Ints, class_count: int) -> csr_matrix:
    """Make the targets of rows that have one class each. A row whose class is -1 gets none."""
    known = classes >= 0
    offsets = np.append(0, np.cumsum(known))
    return sparse_rows(np.ones(offsets[-1], np.int8), classes[known], offsets, class_count)


@dataclass(frozen=True)
class Distinct:
    """The number of one row for each set of duplicates, with the set's size and total weight."""

    rows: Ints
    copies: Ints
    weights: Floats

    def take(self, places: Ints) -> "Distinct":
        """Keep the sets at these places."""
        return Distinct(self.rows[places], self.copies[places], self.weights[places])


@dataclass(frozen=True)
class Examples:
    """Training rows. `targets` has a column for each class, with a 1 where the row has it."""

    vectors: csr_matrix
    targets: csr_matrix
    text_hashes: Ints
    copies: Ints  # How many equal rows each one stands for.
    weights: Floats  # The sum of those rows' weights, which is above zero.

    @classmethod
    def of(
        cls,
        vectors: csr_matrix,
        targets: csr_matrix,
        text_hashes: Ints,
        weights: Floats | None = None,
    ) -> "Examples":
        """Make examples of these rows, in single precision, which halves what solvers move."""
        values = vectors.data.astype(np.float32, copy=False)
        single = sparse_rows(values, vectors.indices, vectors.indptr, vectors.shape[1])
        copies = np.ones(len(text_hashes), np.int64)
        weights = copies.astype(float) if weights is None else weights
        return cls(single, targets, text_hashes, copies, weights)

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """Put the rows of several parts one after another."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            vstack([part.vectors for part in parts], format="csr"),
            vstack([part.targets for part in parts], format="csr"),
            np.concatenate([part.text_hashes for part in parts]),
            np.concatenate([part.copies for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.text_hashes)

    @property
    def classes(self) -> Ints:
        """Each row's class, where every row has exactly one."""
        return self.targets.indices

    def filter(self, rows: Mask | Ints) -> "Examples":
        """Keep the chosen rows, given as a mask or by their numbers."""
        chosen = (self.vectors[rows], self.targets[rows], self.text_hashes[rows])
        return Examples(*chosen, self.copies[rows], self.weights[rows])

    def distinct_rows(self) -> Distinct:
        """Number one row for each pair of text and targets, and count the copies of each.

        They come in the order of their hashes, which no layout of the input changes.
        """
        codes = np.random.default_rng(0).integers(2**40, size=self.targets.shape[1])
        labels = self.targets @ codes
        order = np.lexsort((labels, self.text_hashes))
        hashes, labels = self.text_hashes[order], labels[order]
        is_first = np.ones(len(order), bool)
        is_first[1:] = (hashes[1:] != hashes[:-1]) | (labels[1:] != labels[:-1])
        sets = np.cumsum(is_first) - 1
        copies = np.bincount(sets, self.copies[order]).astype(np.int64)
        weights = np.bincount(sets, self.weights[order]).astype(float)
        return Distinct(order[is_first], copies, weights)

    def take_distinct(self, distinct: Distinct) -> "Examples":
        """Keep some of the rows that `distinct_rows` found, with the copies that it counted."""
        rows = distinct.rows
        chosen = (self.vectors[rows], self.targets[rows], self.text_hashes[rows])
        return Examples(*chosen, distinct.copies, distinct.weights)

    def distinct(self) -> "Examples":
        """Make one row of each set of duplicates, and sort the rows by hash."""
        return self.take_distinct(self.distinct_rows())


@dataclass(frozen=True)
class ExampleParts:
    """The examples of several batches, which are joined only once, when they are needed."""

    parts: list[Examples]

    def merge(self, other: "ExampleParts") -> "ExampleParts":
        self.parts.extend(other.parts)
        return self

    def pop_all(self) -> Examples:
        """Join the parts and let go of them, so that the rows are not held twice."""
        examples = Examples.joined(self.parts)
        self.parts.clear()
        return examples
