"""Learn each label's probabilities and its threshold from out-of-fold scores.

A label with few rows says little about itself, so it borrows from all labels together.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Mask
from bowspark.models.folds import OutOfFold
from bowspark.models.linear import LinearScorer
from bowspark.models.multilabel.classifier import LogOddsScorer, MultilabelClassifier
from bowspark.models.multilabel.decision import sigmoid
from bowspark.models.objective import Judgement
from bowspark.models.thresholds import best_f1_threshold

LEAST_VALIDATED_ROWS = 20
_LEAST_LABEL_ROWS = 5  # With fewer, a label takes the threshold that is best for all together.
_NEWTON_STEPS = 50
_LEAST_SLOPE = 0.1
# What is assumed of scores before any row is seen: the margins -1 and 1 mean 5% and 95%.
_USUAL_SLOPE = 3.0
_PRIOR_PRECISION = 0.02


def calibrated(
    name: str, labels: pa.Array, margins: LinearScorer, scored: OutOfFold, metric: str
) -> MultilabelClassifier:
    """Turn a solver's margins into log odds, and choose thresholds, from out-of-fold scores.

    The scorer's weights are scaled in place, since they can be the largest array of a run.
    """
    sigmoids, thresholds = _learnt(scored, metric)
    weights = np.multiply(margins.weights, sigmoids.slopes, out=margins.weights)
    return MultilabelClassifier(
        name,
        labels,
        LogOddsScorer(weights, sigmoids.log_odds(margins.bias)),
        metric="macro_f1" if metric == "macro_f1" else "micro_f1",
        thresholds=tuple(thresholds.tolist()),
    )


def judge_labels(scored: OutOfFold, metric: str) -> Judgement:
    """Compute the micro-F1 of out-of-fold scores, or the macro-F1, under their own thresholds."""
    sigmoids, thresholds = _learnt(scored, metric)
    truth = scored.targets.toarray()
    chosen = sigmoid(sigmoids.log_odds(scored.scores)) > thresholds
    right, sizes = scored.weights @ (truth * chosen), scored.weights @ (truth + chosen)
    if not sizes.any():
        return Judgement(0.0, 0.0)
    if metric == "macro_f1":
        f1, rows = 2 * right[sizes > 0] / sizes[sizes > 0], truth.sum(axis=0)[sizes > 0]
    else:
        f1, rows = 2 * right.sum(keepdims=True) / sizes.sum(), truth.sum()
    noise = np.sqrt((f1 * (1 - f1) / np.maximum(rows, 1)).clip(0).sum()) / len(f1)
    return Judgement(float(f1.mean()), float(noise))


def _learnt(scored: OutOfFold, metric: str) -> tuple["Sigmoids", Floats]:
    truth = scored.targets.toarray() > 0
    sigmoids = Sigmoids.fit(scored.scores, truth, scored.weights)
    shares = sigmoid(sigmoids.log_odds(scored.scores))
    return sigmoids, label_thresholds(shares, truth, scored.weights, metric)


@dataclass(frozen=True)
class Sigmoids:
    """Platt scaling: a label's log odds are its score times its slope, plus its intercept."""

    slopes: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, scores: Floats, truth: Mask, weights: Floats) -> "Sigmoids":
        """Fit one sigmoid to all labels together, and then each label's own, drawn towards it."""
        usual = cls(np.full(1, _USUAL_SLOPE), np.zeros(1))
        if len(scores) < LEAST_VALIDATED_ROWS:
            return usual
        cells = scores.reshape(-1, 1), truth.reshape(-1, 1), np.repeat(weights, scores.shape[1])
        return usual._refined(*cells)._refined(scores, truth, weights)

    def log_odds(self, scores: Floats) -> Floats:
        """Convert scores, a column for each label, to log odds."""
        return scores * self.slopes + self.intercepts

    def _refined(self, scores: Floats, truth: Mask, weights: Floats) -> "Sigmoids":
        """Fit every column at once by Newton's method, with a normal prior around these values.

        The prior also keeps a label that validates without a mistake from ending in certainty.
        """
        prior = np.column_stack([self.slopes, self.intercepts]) * np.ones((scores.shape[1], 1))
        found = prior.copy()
        for _ in range(_NEWTON_STEPS):
            shares = sigmoid(scores * found[:, 0] + found[:, 1])
            errors, curves = shares - truth, shares * (1 - shares)
            gradient = np.column_stack([weights @ (errors * scores), weights @ errors])
            xx, x, one = (weights @ (curves * scores**power) for power in (2, 1, 0))
            hessian = np.stack([xx, x, x, one], axis=1).reshape(-1, 2, 2)
            hessian += _PRIOR_PRECISION * np.eye(2)
            gradient += _PRIOR_PRECISION * (found - prior)
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            # A full step from far away can overshoot.
            found -= step / np.maximum(abs(step).max(axis=1, keepdims=True), 1)
            if abs(step).max() < 1e-5:
                break
        found = found.round(3)  # So that every engine finds the same.
        return Sigmoids(np.maximum(found[:, 0], _LEAST_SLOPE), found[:, 1])


def label_thresholds(probabilities: Floats, truth: Mask, weights: Floats, metric: str) -> Floats:
    """Find, for each label, the probability above which it is given.

    One threshold for all labels gives the best micro-F1, and each label's own the best macro-F1.
    Unless `metric` asks for one of these, a label takes its own, but not below a third of the
    common one: the best F1 of a label that cannot be learnt comes from giving it to every row.
    """
    count = probabilities.shape[1]
    if len(probabilities) < LEAST_VALIDATED_ROWS or not truth.any():
        return np.full(count, 0.5)
    common = best_f1_threshold(probabilities.ravel(), truth.ravel(), np.repeat(weights, count))
    thresholds = np.full(count, common.value)
    if metric != "micro_f1":
        for label in np.flatnonzero(truth.sum(axis=0) >= _LEAST_LABEL_ROWS):
            own = best_f1_threshold(probabilities[:, label], truth[:, label], weights)
            thresholds[label] = max(own.value, 0 if metric == "macro_f1" else common.value / 3)
    return np.clip(thresholds, 0, 1).round(4)
