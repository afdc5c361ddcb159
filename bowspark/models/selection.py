"""Choose the variant and the smoothing of Naive Bayes by cross-validation.

A fold needs no second fit: its rows are subtracted from the class sums of all training rows, and
only for the terms that the fold contains.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.features.counts import sparse_rows
from bowspark.features.text_hashes import groups_of
from bowspark.models.naive_bayes import Evidence, NaiveBayes
from bowspark.models.objective import Objective, Validation
from bowspark.models.sample import Sample, sample_weights
from bowspark.settings import ModelSettings

# In order of preference, should they validate equally well.
_SMOOTHINGS = (0.3, 0.1, 1.0, 0.03, 0.01, 0.003)
_FOLDS = 5
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Choice:
    """A variant of Naive Bayes and a smoothing to try."""

    variant: str
    smoothing: float


def choices(settings: ModelSettings) -> list[Choice]:
    """List the variants and smoothings that the settings leave open."""
    is_open = settings.classifier in ("nb", "auto")
    variants = ["multinomial", "complement"] if is_open else [settings.classifier]
    smoothings = _SMOOTHINGS if settings.smoothing == "auto" else (settings.smoothing,)
    return [Choice(variant, smoothing) for smoothing in smoothings for variant in variants]


@dataclass(frozen=True)
class Validated:
    """A choice, its scores for the validation rows, and the objective by which it won."""

    choice: Choice
    validation: Validation
    objective: Objective
    text_hashes: Ints  # Of the validation rows.


def choose(
    options: list[Choice],
    evidence: Evidence,
    sample: Sample | None,
    shares: Floats | None,
    objective: Objective,
) -> Validated:
    """Pick the choice that cross-validates best, or the first without a sample.

    `shares` has the share of each class's rows that the sample was drawn with.
    """
    if sample is None or shares is None:
        return Validated(options[0], Validation.empty(), objective, np.zeros(0, np.uint64))
    parts = list(folds(sample, evidence, shares))
    classes = np.concatenate([fold.classes for fold in parts])
    hashes = np.concatenate([fold.text_hashes for fold in parts])
    row_weights = np.concatenate([fold.row_weights for fold in parts])
    weights = sample_weights(shares, classes) * row_weights / row_weights.mean()

    def validation_of(option: Choice) -> Validation:
        # Rounded, so that the order in which tasks added up cannot decide a tie.
        scores = np.vstack([fold.scores(option) for fold in parts]).round(7)
        return Validation(scores, classes, weights)

    def best_by(goal: Objective) -> Validated:
        # One at a time, since with many classes the scores are large.
        tried = (Validated(option, validation_of(option), goal, hashes) for option in options)
        return max(tried, key=lambda found: goal.judge(found.validation).score)

    best = best_by(objective)
    settled = objective.settled([best.validation])
    return best if settled.metric == objective.metric else best_by(settled)


class Fold:
    """Some rows of the sample, and the evidence of all other training rows."""

    def __init__(self, rows: Sample, evidence: Evidence) -> None:
        self.classes, self.text_hashes = rows.classes, rows.text_hashes
        self.row_weights = rows.weights / rows.copies  # Duplicates are validated on once.
        class_count = len(evidence.class_rows)
        self._absent = rows.vectors.getnnz(axis=0) == 0
        self._all_sums = evidence.sums
        columns = (np.cumsum(~self._absent) - 1)[rows.vectors.indices]
        present = np.flatnonzero(~self._absent)
        vectors = sparse_rows(rows.vectors.data, columns, rows.vectors.indptr, len(present))
        weights = (rows.weights, (rows.classes, np.arange(len(rows.classes))))
        own = (csr_matrix(weights, (class_count, len(rows.classes))) @ vectors).tocoo()
        sums = evidence.sums[present]  # The only dense copy: with many classes it is large.
        sums[own.col, own.row] = np.maximum(sums[own.col, own.row] - own.data, 0)
        # A term that only these rows have would not be in the vocabulary of a real fit.
        known = sums.sum(axis=1) > _ROUNDING
        self._vectors = vectors[:, known]
        self._evidence = Evidence(
            sums if known.all() else sums[known],
            np.maximum(evidence.class_weights - np.bincount(own.row, own.data, class_count), 0),
            evidence.class_rows - np.bincount(rows.classes, rows.weights, class_count),
            max(evidence.terms - int((~known).sum()), 1),
            evidence.row_weights,
        )

    def scores(self, option: Choice) -> Floats:
        """Fit one choice on the other training rows, and score this fold's rows with it."""
        evidence, vectors = self._evidence, self._vectors
        if option.variant == "bernoulli":  # Here the terms that a row lacks count too.
            sums = np.vstack([evidence.sums, self._all_sums[self._absent]])
            evidence = replace(evidence, sums=sums)
            vectors = sparse_rows(vectors.data, vectors.indices, vectors.indptr, len(sums))
        return NaiveBayes.fit(evidence, option.variant, option.smoothing).scorer().scores(vectors)


def folds(sample: Sample, evidence: Evidence, shares: Floats) -> Iterator[Fold]:
    """Split the sample into as few folds as leave at least four fifths of the rows to train on.

    That holds too for each class that was topped up, and so may be in the sample whole.
    """
    overall = sample.weights.sum() / evidence.class_rows.sum()
    share = shares[shares > shares.min()].max(initial=overall)
    count = int(np.ceil(_FOLDS * share - _ROUNDING))
    numbers = groups_of(sample.text_hashes) % max(count, 1)
    for number in np.unique(numbers):
        yield Fold(sample.filter(numbers == number), evidence)
