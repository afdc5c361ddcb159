"""Thresholds, rankings, intervals and the validation sample, on scores that are made up."""

import pickle
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from bowspark.models.intervals import f1_interval, macro_f1_interval, share_interval
from bowspark.models.objective import Objective, Validation, positive_class
from bowspark.models.ranking import ProbabilityCounts
from bowspark.models.sample import sample_weights, validation_shares
from bowspark.models.thresholds import best_f1_threshold, least_confidence, standard_error
from bowspark.settings import ModelSettings

PROBABILITIES = st.sampled_from([0, 1e-300, 0.25, 0.5, 1 - 2**-53, 1]) | st.floats(0, 1)
ROWS = st.lists(st.tuples(PROBABILITIES, st.booleans(), st.integers(1, 3)), min_size=2, max_size=30)


def columns(rows):
    scores, is_positive, weights = zip(*rows, strict=True)
    return np.array(scores, float), np.array(is_positive), np.array(weights, float)


def made_up_validation(class_rows, signal, seed=0):
    """Scores that are the true log odds, in which each row's own class is ahead by `signal`."""
    rng, classes = np.random.default_rng(seed), np.repeat(np.arange(len(class_rows)), class_rows)
    evidence = rng.normal(size=(len(classes), len(class_rows)))
    evidence[np.arange(len(classes)), classes] += signal
    return Validation(signal * evidence + np.log(class_rows), classes)


def objective(class_rows, **settings):
    labels = list(range(len(class_rows)))
    return Objective.of(ModelSettings(**settings), labels, np.array(class_rows, float))


@given(ROWS.filter(lambda rows: any(row[1] for row in rows)))
def test_a_threshold_has_the_f1_that_it_says_and_no_other_is_clearly_better(rows):
    scores, is_positive, weights = columns(rows)
    found = best_f1_threshold(scores, is_positive, weights)
    own = metrics.f1_score(is_positive, scores > found.value, sample_weight=weights)
    assert found.f1 == pytest.approx(own)
    precision, recall, _ = metrics.precision_recall_curve(
        is_positive, scores, sample_weight=weights
    )
    best = (2 * precision * recall / (precision + recall).clip(1e-9)).max()
    assert own >= best - standard_error(best, is_positive.sum()) - 1e-9


@given(ROWS, st.floats(0.1, 0.9))
def test_the_least_confidence_reaches_the_precision(rows, target):
    confidences, is_right, weights = columns(rows)
    confidences = confidences.round(6)
    if (least := least_confidence(confidences, is_right, weights, target)) is not None:
        answered = confidences >= least
        assert np.average(is_right[answered], weights=weights[answered]) >= target
    assert least_confidence(confidences, np.zeros(len(rows), bool), weights, target) is None


@given(ROWS.filter(lambda rows: len({row[1] for row in rows}) == 2), st.integers(1, 4))
def test_a_ranking_of_any_split_equals_scikit_learns(rows, parts):
    scores, is_positive, _ = columns(rows)
    states = (
        ProbabilityCounts.of(scores[n::parts], is_positive[n::parts], 99) for n in range(parts)
    )
    ranking = reduce(ProbabilityCounts.merge, states).ranking()
    assert ranking.scores.tolist() == sorted(set(scores), reverse=True)
    assert ranking.roc_auc() == pytest.approx(metrics.roc_auc_score(is_positive, scores))
    assert ranking.average_precision() == pytest.approx(
        metrics.average_precision_score(is_positive, scores)
    )


def test_past_its_bound_a_ranking_is_close_small_and_the_same_for_any_split():
    rng = np.random.default_rng(0)
    is_positive = rng.random(100_000) < 0.3
    # As from Naive Bayes, most probabilities are next to 0 or to 1.
    scores = 1 / (1 + np.exp(-6 * rng.normal(2 * is_positive - 1)))
    rankings = []
    for parts in (1, 7, 200):
        states = [
            ProbabilityCounts.of(scores[n::parts], is_positive[n::parts], 2_000)
            for n in range(parts)
        ]
        merged = reduce(ProbabilityCounts.merge, states)
        assert parts == 1 or len(pickle.dumps(merged)) < 4_000 * 25
        rankings.append(merged.ranking())
    assert 400 < len(rankings[0].scores) <= 2_000
    assert len({(r.roc_auc(), r.average_precision()) for r in rankings}) == 1
    assert rankings[0].roc_auc() == pytest.approx(
        metrics.roc_auc_score(is_positive, scores), abs=1e-4
    )
    assert rankings[0].average_precision() == pytest.approx(
        metrics.average_precision_score(is_positive, scores), abs=2e-3
    )


@pytest.mark.parametrize("class_rows", [(5000, 150), (5000, 600, 200, 100)])
@pytest.mark.parametrize("metric", ["macro_f1", "f1"])
def test_thresholds_gain_on_new_rows(class_rows, metric):
    rarest = len(class_rows) - 1
    labels = [rarest] if metric == "f1" else None

    def f1(validation, offsets):
        predicted = (validation.scores + offsets).argmax(axis=1)
        return metrics.f1_score(validation.classes, predicted, average="macro", labels=labels)

    seen, new = (made_up_validation(class_rows, 1.0, seed) for seed in (0, 1))
    judged = objective(class_rows, metric=metric, positive=rarest).judge(seen)
    assert judged.score == pytest.approx(f1(seen, judged.offsets))
    assert f1(new, judged.offsets) > f1(new, 0) + 0.03


@pytest.mark.parametrize(
    ("class_rows", "signal", "settings", "metric"),
    [
        ((5000, 100), 0.8, {}, "macro_f1"),
        ((5000, 100, 100), 0.8, {}, "macro_f1"),
        ((5000, 100), 3.0, {}, "accuracy"),  # The rare class is found.
        ((5000, 5000, 30), 1.2, {}, "accuracy"),  # It is not, but the baseline is far behind.
        ((5000, 4000), 0.01, {}, "accuracy"),  # A class is ignored, but none is rare.
        ((5000, 100), 0.8, {"metric": "accuracy"}, "accuracy"),
        ((5000, 100), 0.8, {"class_weights": {"0": 2.0}}, "accuracy"),
    ],
)
def test_when_the_default_gives_up_accuracy(class_rows, signal, settings, metric):
    validation = made_up_validation(class_rows, signal)
    settled = objective(class_rows, **settings).settled([validation])
    assert settled.metric == metric
    assert (settled.judge(validation).offsets is None) == (metric == "accuracy")


@pytest.mark.parametrize(
    ("name", "labels", "rows", "number"),
    [
        (None, ["ham", "spam"], [9, 10], 1),
        (None, ["abuse", "fine"], [1, 10], 0),
        (None, ["a", "b", "c"], [1, 1, 1], None),
        ("True", [False, True], [1, 9], 1),
        ("1", [0, 1, 2], [1, 1, 1], 1),
        (1, ["0", "1"], [1, 9], 1),
        ("1.0", ["1", "1.0"], [1, 9], 1),
    ],
)
def test_which_class_is_positive(name, labels, rows, number):
    assert positive_class(name, labels, np.array(rows, float)) == number


def test_intervals_hold_the_true_figure_about_95_times_in_100():
    assert share_interval(0.9, 40) == pytest.approx(
        binomtest(36, 40).proportion_ci(method="wilson"), abs=1e-6
    )
    chances = np.array([[0.70, 0.03, 0.02], [0.04, 0.10, 0.01], [0.03, 0.02, 0.05]])
    true, predicted = np.divmod(np.arange(9), 3)
    f1 = metrics.f1_score(true, predicted, sample_weight=chances.ravel(), average=None)
    held = []
    for rows in np.random.default_rng(0).multinomial(400, chances.ravel(), 1_000):
        macro = macro_f1_interval(true, predicted, rows)
        own = f1_interval(rows[8], rows[[2, 5, 6, 7]].sum())
        held.append((macro[0] <= f1.mean() <= macro[1], own[0] <= f1[2] <= own[1]))
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.025)


def test_the_sample_of_a_large_lake_keeps_a_rare_class_and_stays_bounded():
    rows = np.array([10**9, 10**8, 20_000, 300])
    shares = validation_shares(rows, 100 * rows)
    taken = shares * rows
    assert taken[2:] == pytest.approx([625, 300])
    assert taken.sum() <= 7_500
    weighted = taken * sample_weights(shares, np.arange(4))
    assert weighted / weighted.sum() == pytest.approx(rows / rows.sum())
    assert len(set(validation_shares(np.array([9, 10, 14]) * 10**6, np.full(3, 10**8)))) == 1
    long_and_rare = validation_shares(np.array([10**8, 1_000]), np.array([10**9, 10**8]))
    assert long_and_rare @ [10**9, 10**8] <= 1_500_000
