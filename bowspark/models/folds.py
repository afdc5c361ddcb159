"""Score a bounded sample of the training rows, each by a fit that left it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack

from bowspark.arrays import Floats, Ints, Mask
from bowspark.features.counts import sparse_rows
from bowspark.features.text_hashes import groups_of
from bowspark.features.weighting import normalise
from bowspark.models.examples import Examples, one_hot
from bowspark.models.forest import ForestScorer, grow_forest
from bowspark.models.linear import LinearScorer
from bowspark.models.sample import Shares, sampled
from bowspark.models.solvers import Problem, fit_linear, occurring_terms

FOLDS = 5
_MOST_ROWS = 50_000
_MOST_SCORES = 2_000_000


@dataclass(frozen=True)
class OutOfFold:
    """Distinct training rows, with scores on the scale of the final model's."""

    scores: Floats  # A row for each text and a column for each class.
    targets: csr_matrix
    text_hashes: Ints
    weights: Floats  # The relative row weights, less where a rare class was sampled more often.

    @classmethod
    def empty(cls, class_count: int) -> "OutOfFold":
        """Make the result of a fit that validated nothing."""
        targets = one_hot(np.zeros(0, int), class_count)
        return cls(np.zeros((0, class_count)), targets, np.zeros(0, np.uint64), np.zeros(0))

    @classmethod
    def joined(cls, folds: Sequence["OutOfFold"], class_count: int) -> "OutOfFold":
        """Put the rows of any number of folds one after another."""
        folds = [cls.empty(class_count), *folds]
        return cls(
            np.vstack([fold.scores for fold in folds]),
            vstack([fold.targets for fold in folds], format="csr"),
            np.concatenate([fold.text_hashes for fold in folds]),
            np.concatenate([fold.weights for fold in folds]),
        )

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def classes(self) -> Ints:
        """Each row's class, where every row has exactly one."""
        return self.targets.indices

    def filter(self, rows: Mask) -> "OutOfFold":
        """Keep the chosen rows."""
        return OutOfFold(
            self.scores[rows], self.targets[rows], self.text_hashes[rows], self.weights[rows]
        )


@dataclass(frozen=True)
class Folds:
    """Which rows are validated on, and in which fold. A fold has at most a fifth of any class."""

    count: int
    shares: Shares
    mean_weight: float = 1.0  # Of the training rows.

    @classmethod
    def of(cls, count: int, rows: int, class_rows: Floats, most_rows: float = np.inf) -> "Folds":
        """Plan this many folds, of at most about `most_rows` in all.

        Where that leaves rows out, a rare class is topped up to half of an even part of the sample.
        """
        wanted = min(most_rows, _MOST_ROWS, _MOST_SCORES / len(class_rows))
        alone = wanted / np.maximum(class_rows, 1)
        return cls(count, Shares.topped_up(wanted / max(rows, 1), alone, count / FOLDS))

    def numbers(self, rows: Examples) -> Ints:
        """Return each row's fold, or -1 if it is not validated on."""
        folds = groups_of(rows.text_hashes) % max(self.count, 1)
        return np.where(sampled(rows.text_hashes, self.shares.of_rows(rows.targets)), folds, -1)

    def scored(self, rows: Examples, scores: Floats) -> OutOfFold:
        """Pair a fold's rows with their scores."""
        weights = self.shares.common / self.shares.of_rows(rows.targets)
        weights *= rows.weights / rows.copies / self.mean_weight  # Duplicates count once.
        return OutOfFold(scores, rows.targets, rows.text_hashes, weights)


def fit_in_memory(problem: Problem, rows: Examples) -> LinearScorer | ForestScorer:
    """Fit a linear classifier or a forest on these rows."""
    if problem.settings.classifier == "forest":
        return grow_forest(problem.settings.trees, problem.class_weights, rows)
    return fit_linear(problem, rows)


def scored_fold(problem: Problem, folds: Folds, held: Examples, others: Examples) -> OutOfFold:
    """Fit on the other rows, and score the held ones."""
    vectors = _as_new_texts(held.vectors, others.vectors, problem.norm)
    return folds.scored(held, fit_in_memory(problem, others).scores(vectors))


def _as_new_texts(held: csr_matrix, trained: csr_matrix, norm: str) -> csr_matrix:
    """Give a fold's rows the vectors that they would have as new texts.

    Terms that only the fold has would be unknown, and the others would then weigh more. With word
    pairs on a small corpus, that changes the scale of the scores a good deal.
    """
    values = np.where(occurring_terms(trained)[held.indices], held.data, 0).astype(float)
    normalise(values, held.indptr, norm)
    return sparse_rows(values, held.indices, held.indptr, held.shape[1])


def can_validate(held_copies: float, all_copies: float) -> bool:
    """Tell whether a fold has rows, and leaves enough that its fit is like the final one."""
    return 0 < held_copies <= all_copies / 2
