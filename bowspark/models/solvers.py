"""Fit any linear classifier on rows in memory, and merge the fits of a larger corpus's shards."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints, Mask, Singles, checked_cells
from bowspark.compiled import compiled
from bowspark.features.counts import sparse_rows
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.weighting import row_sums
from bowspark.models.descent import LOSSES, Loss, descend
from bowspark.models.examples import Examples
from bowspark.models.linear import LinearScorer
from bowspark.settings import ModelSettings
from bowspark.settings.schema import ROW_COSTS

_LEAST_PASSES, _MOST_PASSES = 5, 30
_WORK_FOR_MORE_PASSES = 10**9  # Only a fit that stays below this makes more than the least.
_CONVERGED = 0.003  # Of how far the first pass moved the scores.
_LEAST_SNAPSHOTS, _MOST_SNAPSHOTS = 6, 100
_SCALED = ("nbsvm", "scaled_svm", "auto")
_RATIO_SHARE = 0.5  # Of a row's squared length in `scaled_svm`. The rest is plain TF-IDF.
_FEW_CLASSES = 8
# A shard has less evidence for each term than the corpus, so the same cost would shrink it more.
_SHARD_COST = 2.0


def work_of_a_pass(cells: int, columns: int) -> int:
    """Estimate the work of one pass. Reading a cell takes as long as scoring it for 8 classes."""
    return cells * (columns + 8)


def class_sums(vectors: csr_matrix, targets: csr_matrix, weights: Floats) -> Floats:
    """Add up the rows of each class, into a row for each term and a column for each class.

    The sums have the precision of the vectors.
    """
    counted = targets.multiply(weights[:, None]).astype(vectors.dtype)
    if targets.shape[1] == 2:  # SciPy is quicker with two single columns than with both at once.
        return np.column_stack([vectors.T @ column for column in counted.toarray().T])
    if targets.shape[1] <= _FEW_CLASSES:  # Then the dense product is several times as fast.
        return vectors.T @ counted.toarray()
    return (counted.T.tocsr() @ vectors).T.toarray(order="C")


def log_count_ratios(inside: Floats, everywhere: Floats) -> Floats:
    """Compute, for NB-SVM, how much likelier each term is inside each class than outside it.

    The arguments count the rows that have each term: for each class, and in all. The result takes
    the place of `inside`, which can be the largest array of a run.
    """
    outside = everywhere.astype(inside.dtype)[:, None] - inside
    np.maximum(outside, 0, out=outside)  # Single precision may have rounded the two differently.
    inside += 1
    outside += 1
    balance = outside.sum(axis=0, dtype=float) / inside.sum(axis=0, dtype=float)
    inside /= outside
    inside *= balance.astype(inside.dtype)
    return np.log(inside, out=inside)


def ratio_sizes(ratios: Floats) -> Floats:
    """Compute NB-SVM's stand-in for the IDF. One norm for all classes keeps the model linear."""
    return np.sqrt((ratios**2).mean(axis=1))


@dataclass(frozen=True)
class Problem:
    """A classifier to fit, and how much a row of each class counts."""

    settings: ModelSettings
    class_weights: Floats
    # For NB-SVM, the `ratio_sizes` that the vectors have in place of the IDF.
    ratio_sizes: Floats | None = None
    # The norm that a new text's vector gets once its unknown terms are dropped.
    norm: str = "none"

    @classmethod
    def of(
        cls, settings: ModelSettings, class_weights: Floats, vectorizer: Vectorizer
    ) -> "Problem":
        """State the problem for the vectors that this vectorizer makes."""
        sizes = vectorizer.idf if settings.classifier == "nbsvm" else None
        norm = "none" if vectorizer.vocabulary.is_hashed else vectorizer.weighting.norm
        return cls(settings, class_weights, sizes, norm)

    @property
    def several_labels(self) -> bool:
        """Whether a row may have any classes. A class's weight then counts only in its column."""
        return bool(self.settings.multi_label)

    @property
    def classes(self) -> int:
        """The number of classes."""
        return len(self.class_weights)

    @property
    def columns(self) -> int:
        """How many classes are fitted. Of two that exclude each other, the first scores zero."""
        return 1 if self.classes == 2 and not self.several_labels else self.classes

    @property
    def first_bias(self) -> float:
        """The bias before any row is seen, so that a class without rows needs no weights."""
        return 0.0 if self.columns < self.classes else -1.0

    def scorer(self, weights: Singles, bias: Floats) -> LinearScorer:
        """Make the scorer of fitted weights, and of the bias's change from `first_bias`."""
        all_weights, all_bias = np.zeros((len(weights), self.classes)), np.zeros(self.classes)
        all_weights[:, -self.columns :], all_bias[-self.columns :] = weights, bias + self.first_bias
        return LinearScorer(all_weights, all_bias)


def fit_linear(problem: Problem, rows: Examples) -> LinearScorer:
    """Fit the classifier on all these rows at once. Only their order is a source of chance."""
    fit = _Fit(problem, rows, 1.0)
    fit.run()
    weights = np.zeros((rows.vectors.shape[1], problem.columns), np.float32)
    weights[fit.terms] = fit.weights
    return problem.scorer(weights, fit.bias - problem.first_bias)


@dataclass
class ShardFits:
    """The fits of some shards, as sums from which the corpus's weights follow.

    A plain mean would dilute a rare term or class by the many shards that lack it. So each weight
    counts by its precision: 1 for the regularisation, plus the loss's curvature in that weight.
    The corpus is regularised only once, so the sum of the precisions has that 1 only once too.
    This is the Bayesian committee machine (Tresp 2000), with a diagonal curvature.

    The arrays have a row for each of `terms`. The bias is the last term, after the vocabulary.
    """

    size: int  # The vocabulary's size, plus one.
    terms: Ints
    weighted_sums: Singles
    curvatures: Singles

    @classmethod
    def of(cls, problem: Problem, rows: Examples) -> "ShardFits":
        """Fit one shard."""
        fit, vocabulary_size = _Fit(problem, rows, _SHARD_COST), rows.vectors.shape[1]
        fit.run()
        curvatures = fit.curvatures()
        sums = np.vstack([fit.weights, fit.bias - problem.first_bias], dtype=np.float32)
        terms = np.append(fit.terms, vocabulary_size)
        del fit  # It holds several arrays as large as the product below.
        sums += sums * curvatures
        return cls(vocabulary_size + 1, terms, sums, curvatures)

    def merge(self, other: "ShardFits") -> "ShardFits":
        total = self._with_every_term()
        rows = slice(None) if len(other.terms) == self.size else other.terms
        total.weighted_sums[rows] += other.weighted_sums
        total.curvatures[rows] += other.curvatures
        return total

    def scorer(self, problem: Problem) -> LinearScorer:
        """Make the scorer on which the shards agree."""
        return self._scorer_of(problem, slice(None))

    def scores(self, problem: Problem, vectors: csr_matrix) -> Floats:
        """Score a few rows as that scorer would, with the weights of their terms alone."""
        terms, narrowed = without_unused_terms(vectors)
        return self._scorer_of(problem, np.append(terms, self.size - 1)).scores(narrowed)

    def _scorer_of(self, problem: Problem, terms: Ints | slice) -> LinearScorer:
        total = self._with_every_term()
        weights = total.curvatures[terms] + 1
        np.divide(total.weighted_sums[terms], weights, out=weights)
        return problem.scorer(weights[:-1], weights[-1].astype(float))

    def _with_every_term(self) -> "ShardFits":
        if len(self.terms) == self.size:
            return self
        shape = (self.size, self.curvatures.shape[1])
        sums, curvatures = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        sums[self.terms], curvatures[self.terms] = self.weighted_sums, self.curvatures
        return ShardFits(self.size, np.arange(self.size), sums, curvatures)


class _Fit:
    """One run of the solver. Its weights have a row only for each of `terms`: those that occur."""

    def __init__(self, problem: Problem, rows: Examples, cost_factor: float) -> None:
        if {rows.vectors.shape[0], rows.targets.shape[0], len(rows.weights)} != {len(rows)}:
            raise ValueError("The vectors, labels and weights differ in their numbers of rows.")
        name = problem.settings.classifier
        self._loss, usual_cost = LOSSES[name], ROW_COSTS[name]
        self._is_logistic = self._loss == Loss.LOGISTIC
        self.terms, self._vectors = without_unused_terms(rows.vectors)
        columns, weights = problem.columns, problem.class_weights
        self._targets = rows.targets[:, -columns:]
        self._row_costs = rows.weights * (cost_factor * usual_cost / problem.settings.strength)
        self._positive_costs = weights.astype(float) if problem.several_labels else np.ones(columns)
        if not problem.several_labels:
            self._row_costs *= weights[rows.classes]
        self._scales = self._squared_scales(problem, rows.weights)
        self._lengths = self._squared_lengths()
        self.weights = np.zeros((len(self.terms), columns), np.float32)
        self.bias = np.full(columns, problem.first_bias)
        self._duals = np.zeros((len(rows), columns), np.float32)

    def run(self) -> None:
        """Pass over the rows in shuffled orders, until the scores settle or the work is spent."""
        work = work_of_a_pass(self._vectors.nnz + len(self._duals), len(self.bias))
        passes = np.clip(_WORK_FOR_MORE_PASSES // max(work, 1), _LEAST_PASSES, _MOST_PASSES)
        random, rows = np.random.default_rng(0), len(self._duals)
        first_move = self._visit(random.permutation(rows))
        for _ in range(passes - 2):
            if self._visit(random.permutation(rows)) <= _CONVERGED * first_move:
                return
        # Unsettled weights lean towards the last rows visited, which costs points on noisy labels.
        # Their mean over a pass does not.
        weights, bias = np.zeros_like(self.weights), np.zeros_like(self.bias)
        affordable = self._vectors.nnz // max(2 * len(self.terms), 1)
        snapshots = min(max(affordable, _LEAST_SNAPSHOTS), _MOST_SNAPSHOTS)
        for part in np.array_split(random.permutation(rows), snapshots):
            self._visit(part)
            weights += self.weights
            bias += self.bias
        weights /= snapshots
        self.weights, self.bias = weights, bias / snapshots

    def curvatures(self) -> Singles:
        """Compute the loss's second derivative in each weight and, in a last row, in the bias."""
        costs = np.repeat(self._row_costs.astype(np.float32)[:, None], len(self.bias), axis=1)
        positives = self._targets.tocoo()
        costs[positives.row, positives.col] *= self._positive_costs[positives.col]
        if self._is_logistic:
            by_row = np.maximum(self._duals * (1 - self._duals / costs), 0)
        else:  # The squared losses' own, which stands in for the two that have only kinks.
            by_row = np.multiply(costs, self._duals != 0, out=costs)
            by_row *= 2
        by_term = self._with_values(self._vectors.data**2).T @ by_row
        if len(self._scales):
            by_term *= self._scales
        return np.vstack([by_term, by_row.sum(axis=0, dtype=float)], dtype=np.float32)

    def _visit(self, order: Ints) -> float:
        vectors, targets = self._vectors, self._targets
        moved, (scores, signs, steps) = np.zeros(1), np.zeros((3, len(self.bias)), np.float32)
        descend(
            int(self._loss),
            len(self.bias),
            len(self._scales) > 0,
            len(order),
            order,
            vectors.indptr,
            vectors.indices,
            vectors.data,
            self._lengths,
            targets.indptr.astype(np.int32),
            targets.indices.astype(np.int32),
            self._row_costs,
            self._positive_costs,
            self._scales,
            self.weights,
            self.bias,
            self._duals,
            scores,
            signs,
            steps,
            moved,
        )
        return float(moved[0])

    def _squared_lengths(self) -> Singles:
        squares = self._vectors.data**2
        if len(self._scales):
            return self._with_values(squares) @ self._scales
        return row_sums(squares, self._vectors.indptr).astype(np.float32)[:, None]

    def _squared_scales(self, problem: Problem, row_weights: Floats) -> Singles:
        """Find the squared factor on each term's value for each class, if the classifier has any.

        They come from this fit's own rows, so that a row that is left out cannot shape them.
        """
        vectors = self._vectors
        if problem.settings.classifier not in _SCALED or not vectors.nnz:
            return np.zeros((0, problem.columns), np.float32)
        presence = self._with_values(np.ones(vectors.nnz, np.float32))
        inside = class_sums(presence, self._targets, row_weights)
        scales = log_count_ratios(inside, presence.T @ row_weights.astype(np.float32))
        if problem.ratio_sizes is not None:  # NB-SVM turns each term's size into its ratio.
            scales /= np.maximum(problem.ratio_sizes[self.terms], 1e-6)[:, None]
        scales **= 2
        if problem.ratio_sizes is None:  # The rows' mean length stays as it is.
            mass = self._with_values(vectors.data**2).T @ np.ones(len(row_weights), np.float32)
            usual = np.einsum("t,tk->k", mass, scales, dtype=float) / max(mass.sum(), 1e-12)
            scales *= (_RATIO_SHARE / np.maximum(usual, 1e-12)).astype(np.float32)
            scales += 1 - _RATIO_SHARE
        return np.ascontiguousarray(scales, np.float32)

    def _with_values(self, values: Floats | Singles) -> csr_matrix:
        vectors = self._vectors
        return sparse_rows(values, vectors.indices, vectors.indptr, vectors.shape[1])


def without_unused_terms(vectors: csr_matrix) -> tuple[Ints, csr_matrix]:
    """List the terms that occur, and give the vectors with a column for each of those alone."""
    occurs, old = occurring_terms(vectors), np.ascontiguousarray(vectors.indices)
    columns = np.empty(len(old), np.int32)
    _renumber(old, len(old), np.cumsum(occurs, dtype=np.int32) - 1, columns)
    terms = np.flatnonzero(occurs)
    values = np.ascontiguousarray(vectors.data, np.float32)
    return terms, sparse_rows(values, columns, vectors.indptr, len(terms))


def occurring_terms(vectors: csr_matrix) -> Mask:
    """Say which terms some row has. This also checks the matrix for compiled loops."""
    _, columns, _ = checked_cells(vectors, vectors.shape[1])
    occurs = np.zeros(vectors.shape[1], np.uint8)
    _mark(columns, len(columns), occurs)
    return occurs.view(bool)


# NumPy would first copy the columns to 64 bits, which takes longer than these two loops.
@compiled
def _mark(columns: Ints, cells: int, occurs: Ints) -> int:
    for cell in range(cells):
        occurs[columns[cell]] = 1
    return cells


@compiled
def _renumber(columns: Ints, cells: int, numbers: Ints, new_columns: Ints) -> int:
    for cell in range(cells):
        new_columns[cell] = numbers[columns[cell]]
    return cells
