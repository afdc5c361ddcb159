"""A random forest as plain arrays, whichever library grew it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints, check_indices, checked_cells, offsets_of
from bowspark.compiled import compiled
from bowspark.models.examples import Examples
from bowspark.models.linear import Contributions

LEAST_SHARE = 1e-3  # No class is ever impossible.


@dataclass(frozen=True)
class Tree:
    """One decision tree, with its nodes in pre-order.

    A row goes `left` if its term's weight is at most the threshold.
    """

    columns: Ints
    thresholds: Floats
    left: Ints  # Negative in a leaf.
    right: Ints
    class_weights: Floats  # The weight, by class, of the training rows that reached each node.

    @classmethod
    def of_scikit_learn(cls, tree: Any) -> "Tree":
        """Copy the `tree_` of one of scikit-learn's fitted trees."""
        weights = tree.value[:, 0] * tree.weighted_n_node_samples[:, None]
        return cls(tree.feature, tree.threshold, tree.children_left, tree.children_right, weights)


@dataclass(frozen=True)
class ForestScorer:
    """A random forest, with all its trees' nodes in one set of arrays."""

    roots: Ints
    columns: Ints
    thresholds: Floats
    left: Ints
    right: Ints
    shares: Floats
    sizes: Floats

    def __post_init__(self) -> None:
        """Check that every walk down a tree ends in a leaf, since the compiled loop cannot."""
        by_node = (self.columns, self.thresholds, self.left, self.right, self.sizes)
        shapes = {array.shape for array in by_node} | {self.shares.shape[:-1]}
        if shapes != {(self.left.size,)} or self.roots.ndim != 1:
            raise ValueError("The arrays of a forest differ in their numbers of nodes.")
        tests = np.flatnonzero(self.left >= 0)
        for nodes in (self.roots, self.left[tests], self.right[tests]):
            check_indices(nodes, len(self.left))
        check_indices(self.columns[tests], 2**31)
        if (np.minimum(self.left[tests], self.right[tests]) <= tests).any():
            raise ValueError("A node of a forest comes before its parent.")

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "ForestScorer":
        """Join trees into one forest."""
        roots = offsets_of(np.array([len(tree.left) for tree in trees]))[:-1]
        placed = list(zip(trees, roots, strict=True))
        weights = np.concatenate([tree.class_weights for tree in trees])
        sizes = weights.sum(axis=1)
        return cls(
            roots,
            np.concatenate([tree.columns for tree in trees]),
            np.concatenate([tree.thresholds for tree in trees]),
            np.concatenate([np.where(t.left < 0, -1, t.left + root) for t, root in placed]),
            np.concatenate([np.where(t.left < 0, -1, t.right + root) for t, root in placed]),
            weights / sizes[:, None],
            sizes,
        )

    def scores(self, vectors: csr_matrix) -> Floats:
        """Score each row for each class, as the log of the class's share of the trees' votes."""
        votes = np.zeros((vectors.shape[0], self.shares.shape[1]))
        rows = checked_cells(vectors, vectors.shape[1])
        nodes = (self.roots, self.columns, self.thresholds, self.left, self.right, self.shares)
        dense_row = np.zeros(max(vectors.shape[1], int(self.columns.max()) + 1))
        arrays = map(np.ascontiguousarray, (*rows, *nodes))
        _add_votes(*votes.shape, len(self.roots), *arrays, dense_row, votes)  # type: ignore[call-arg]
        return np.log(votes / len(self.roots) + LEAST_SHARE)

    def contributions(self, vector: csr_matrix, chosen: int) -> Contributions:
        """Split one class's share of the votes among the terms.

        Each step down a tree is credited to the term that it tested.
        """
        row, nodes, credit = vector.toarray()[0], self.roots, np.zeros(vector.shape[1])
        while len(nodes := nodes[self.left[nodes] >= 0]):
            below = self._children(nodes, row[self.columns[nodes]])
            np.add.at(
                credit, self.columns[nodes], self.shares[below, chosen] - self.shares[nodes, chosen]
            )
            nodes = below
        columns = np.flatnonzero(credit)
        base = float(self.shares[self.roots, chosen].mean())
        return Contributions(base, columns, credit[columns] / len(self.roots))

    def leanings(self, columns: Ints) -> Floats:
        """Measure how far each given term speaks for each class, over the nodes that test it."""
        tests = np.flatnonzero(self.left >= 0)
        present = self.right[tests]
        shifts = (self.shares[present] - self.shares[tests]) * self.sizes[present, None]
        totals = np.zeros((max(columns.max(initial=0), self.columns.max()) + 1, shifts.shape[1]))
        np.add.at(totals, self.columns[tests], shifts)
        return totals[columns] / self.sizes[self.roots].sum()

    def _children(self, nodes: Ints, values: Floats) -> Ints:
        return np.where(values <= self.thresholds[nodes], self.left[nodes], self.right[nodes])


@compiled
def _add_votes(
    rows: int,
    classes: int,
    trees: int,
    offsets: Ints,
    terms: Ints,
    values: Floats,
    roots: Ints,
    columns: Ints,
    thresholds: Floats,
    left: Ints,
    right: Ints,
    shares: Floats,
    dense_row: Floats,
    votes: Floats,
) -> int:
    """Send each row down every tree, and add up the class shares of the leaves that it reaches."""
    for row in range(rows):
        for cell in range(offsets[row], offsets[row + 1]):
            dense_row[terms[cell]] += values[cell]
        for tree in range(trees):
            node = roots[tree]
            while left[node] >= 0:
                node = left[node] if dense_row[columns[node]] <= thresholds[node] else right[node]
            for k in range(classes):
                votes[row * classes + k] += shares[node * classes + k]
        for cell in range(offsets[row], offsets[row + 1]):
            dense_row[terms[cell]] = 0
    return 0


def grow_forest(trees: int, class_weights: Floats, rows: Examples) -> ForestScorer:
    """Grow a forest with scikit-learn, on rows in memory."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(trees, n_jobs=-1, random_state=0)
    forest.fit(rows.vectors, rows.classes, rows.weights * class_weights[rows.classes])
    grown = [Tree.of_scikit_learn(tree.tree_) for tree in forest.estimators_]
    if len(forest.classes_) < len(class_weights):  # A class may have no row here.
        spread = np.eye(len(class_weights))[forest.classes_]
        grown = [replace(tree, class_weights=tree.class_weights @ spread) for tree in grown]
    return ForestScorer.of(grown)
