"""Fit a scorer for each fold of the labelled rows, on the rows of all the other folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.engines.base import required
from bowspark.errors import InputError
from bowspark.features.text_hashes import groups_of
from bowspark.models.classifier import class_weights
from bowspark.models.examples import Examples
from bowspark.models.linear import LinearScorer
from bowspark.models.multilabel.calibration import calibrated
from bowspark.models.naive_bayes import ClassSums, Evidence, NaiveBayes, Stripe
from bowspark.models.solvers import Problem
from bowspark.pipeline.classifier import Fitted, training_examples, training_size
from bowspark.pipeline.job import Job
from bowspark.pipeline.solve import Scorer, Solved, solve
from bowspark.pipeline.vectors import Block, Weighed
from bowspark.settings import ModelSettings
from bowspark.states import Composite, Total

_LEAST_FOLDS, _MOST_FOLDS = 3, 10
_MOST_CELLS = 2**24  # In the weights of all folds together, unless the least folds need more.
_CELLS_FOR_SOLVERS = 20_000_000  # The stored counts that all their fits together may read.
_ROUNDING = 1e-9
_ROWS_KEY = -1


def fold_numbers(text_hashes: Ints, count: int) -> Ints:
    """Give each row its fold. Copies of a text share one, so that they cannot vouch for another."""
    return groups_of(text_hashes) % count


def cross_fit(job: Job, weighed: Weighed, fitted: Fitted, settings: ModelSettings) -> list[Scorer]:
    """Fit the chosen kind of classifier once for each fold. A small corpus gets more folds."""
    job.progress.step("Fitting without each fold", "fit")
    labels, census = fitted.model.classifier.labels, weighed.vocabulary.survey.census
    terms, size = len(weighed.vocabulary.terms), training_size(census)
    affordable = _MOST_CELLS // (terms * len(labels))
    if not fitted.naive_bayes:
        affordable = min(affordable, _CELLS_FOR_SOLVERS // max(size.cells, 1))
    # With several labels, each fit has folds of its own.
    count = (
        _LEAST_FOLDS if settings.multi_label else max(_LEAST_FOLDS, min(affordable, _MOST_FOLDS))
    )
    weights = class_weights(settings.class_weights, labels.to_pylist(), census.class_totals())
    if fitted.naive_bayes:
        sums, rows = _sums_by_fold(weighed, labels, count)
        _check_spread(rows.sum(axis=1))
        return _bayes_scorers(sums, rows, weights, fitted.naive_bayes)
    chosen = replace(settings, strength=fitted.description.get("strength", settings.strength))
    has_lists = bool(settings.multi_label)
    problem = Problem.of(chosen, weights, weighed.plan.vectorizer)
    examples = weighed.batches.map(partial(training_examples, labels))
    _check_spread(required(examples.total(partial(_fold_sizes, count))).value)
    others = (examples.map(partial(_outside, number, count)) for number in range(count))
    fits = (solve(problem, each, size, validates=has_lists) for each in others)
    return [
        _as_log_odds(solved, labels, settings) if has_lists else solved.scorer for solved in fits
    ]


def _as_log_odds(solved: Solved, labels: pa.Array, settings: ModelSettings) -> Scorer:
    """Calibrate a fit of several labels, whose scorer holds its own calibration."""
    margins, scored = cast(LinearScorer, solved.scorer), solved.out_of_fold
    return calibrated(settings.classifier, labels, margins, scored, settings.metric).scorer


def _check_spread(fold_sizes: Floats) -> None:
    if np.count_nonzero(fold_sizes) < 2:
        raise InputError(
            "There are too few different labelled texts to score any of them by the others. "
            "Add rows, or check --text-col."
        )


def _fold_sizes(count: int, rows: Examples) -> Total[Floats]:
    return Total(np.bincount(fold_numbers(rows.text_hashes, count), minlength=count).astype(float))


def _outside(number: int, count: int, rows: Examples) -> Examples:
    return rows.filter(fold_numbers(rows.text_hashes, count) != number)


@dataclass(frozen=True)
class _Part(Composite):
    """One stripe of the sums of each fold and class, or else the rows of each."""

    stripe: Stripe | None = None
    rows: Total[Floats] | None = None


def _sums_by_fold(weighed: Weighed, labels: pa.Array, count: int) -> tuple[Floats, Floats]:
    """Add up, in one pass, the weights by term, fold and class, and the rows by fold and class."""
    parts = weighed.blocks.reduce_by_key(partial(_parts, labels, count))
    rows = required(parts.pop(_ROWS_KEY).rows).value
    sums = ClassSums(len(weighed.vocabulary.terms), count * len(labels))
    sums.fill((number, required(part.stripe)) for number, part in parts.items())
    return sums.totals.reshape(-1, count, len(labels)), rows.reshape(count, -1)


def _parts(labels: pa.Array, count: int, blocks: Iterator[Block]) -> Iterator[tuple[int, _Part]]:
    for block in blocks:
        classes = block.documents.labels().class_numbers(labels)
        folds = fold_numbers(block.documents.column("text_hash").to_numpy(), count)
        rows = np.flatnonzero(classes >= 0)
        cells = (block.documents.weights()[rows], ((folds * len(labels) + classes)[rows], rows))
        members = csr_matrix(cells, (count * len(labels), len(classes)))
        yield _ROWS_KEY, _Part(rows=Total(members @ np.ones(len(classes))))
        for number, stripe in block.sums(members):
            yield number, _Part(stripe)


def _bayes_scorers(
    sums: Floats, rows: Floats, row_weights: Floats, chosen: NaiveBayes
) -> list[Scorer]:
    """Fit Naive Bayes for each fold, by taking its sums from those of all folds."""
    all_sums, scorers = sums.sum(axis=1), list[Scorer]()
    for number in range(len(rows)):
        others = np.maximum(all_sums - sums[:, number], 0)
        # A term that only this fold has would not be in the vocabulary of a real fit.
        known = others.sum(axis=1) > _ROUNDING
        evidence = Evidence.of(others[known], rows.sum(axis=0) - rows[number], row_weights)
        scorer = NaiveBayes.fit(evidence, chosen.variant, chosen.smoothing).scorer()
        weights = np.zeros_like(others)
        weights[known] = scorer.weights
        scorers.append(LinearScorer(weights, scorer.bias))
    return scorers
