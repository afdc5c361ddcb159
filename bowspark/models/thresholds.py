"""Find the best thresholds on the scores of validation rows.

Each search sorts the rows once, and then tries a cut between every two distinct scores.
"""

from dataclasses import dataclass

import numpy as np

from bowspark.arrays import Floats, Ints, Mask

# How strongly to favor rare classes, as a power of their rarity. The first is not at all.
_RARITY_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5)
# Among many classes, one gets its own threshold only for a gain of this many standard errors.
_LEAST_STANDARD_ERRORS = 2.0
_LEAST_CLASS_ROWS = 5


@dataclass(frozen=True)
class Threshold:
    """A cut above which a row is positive, and the F1 that it gave."""

    value: float
    f1: float


@dataclass(frozen=True)
class _Cuts:
    """Every way to take the rows of the highest scores without parting equal ones."""

    order: Ints  # The rows, from the highest score down.
    last: Ints  # For each cut, the place in that order of the last row above it.
    values: Floats  # Each is midway between two scores, except the last, which is below all.

    @classmethod
    def of(cls, scores: Floats) -> "_Cuts":
        order = np.argsort(-scores, kind="stable")
        ranked = scores[order].astype(float)
        below = np.append(ranked[1:], ranked[-1] - 1)
        last = np.flatnonzero(ranked > below)
        return cls(order, last, (ranked[last] + below[last]) / 2)

    def totals(self, values: Floats) -> Floats:
        """Add up the values of the rows above each cut."""
        return np.cumsum(values[self.order])[self.last]

    def amid_the_best(self, figures: Floats, noise: float) -> int:
        """Choose the cut in the middle of those whose figure is within the noise of the best.

        With few positive rows the very best is largely luck, and the middle holds up better.
        """
        good = np.flatnonzero(figures >= figures.max() - noise)
        middle = (self.values[good[0]] + self.values[good[-1]]) / 2
        return int(good[abs(self.values[good] - middle).argmin()])


def standard_error(share: float, rows: int) -> float:
    """Estimate the noise in a share, or in a figure like one, that rests on this many rows."""
    return float(np.sqrt(max(share * (1 - share), 0) / max(rows, 1)))


def best_f1_threshold(
    scores: Floats, is_positive: Mask, weights: Floats | None = None
) -> Threshold:
    """Find the threshold with the best F1, give or take noise, for one column of scores.

    Without a positive row nothing can be learnt, and the threshold is infinite.
    """
    if not is_positive.any():
        return Threshold(np.inf, 0.0)
    weights = np.ones(len(scores)) if weights is None else weights
    cuts, positives = _Cuts.of(scores), weights * is_positive
    f1 = 2 * cuts.totals(positives) / (cuts.totals(weights) + positives.sum())
    best = cuts.amid_the_best(f1, standard_error(f1.max(), is_positive.sum()))
    return Threshold(float(cuts.values[best]), float(f1[best]))


def least_confidence(
    confidences: Floats, is_right: Mask, weights: Floats, precision: float
) -> float | None:
    """Find the lowest confidence above which the rows reach this precision, or None if none does.

    One wrong row is added to every count, so that a few lucky rows cannot promise much.
    """
    if not len(confidences):
        return None
    cuts = _Cuts.of(confidences)
    reached = cuts.totals(weights * is_right) / (cuts.totals(weights) + weights.mean())
    enough = np.flatnonzero(reached >= precision)
    return max(float(cuts.values[enough[-1]]), 0.0) if len(enough) else None


def margins(scores: Floats, chosen: int) -> Floats:
    """Measure how far one class is ahead of the best of the others, in each row."""
    return scores[:, chosen] - np.delete(scores, chosen, axis=1).max(axis=1)


def f1_by_class(classes: Ints, predicted: Ints, weights: Floats, count: int) -> Floats:
    """Compute the F1 of each of `count` classes."""
    right, sizes = _right_and_sizes(classes, predicted, weights, count)
    return _f1(right, sizes)


def macro_f1_offsets(scores: Floats, classes: Ints, weights: Floats, scale: float) -> Floats:
    """Find what to add to each class's scores for the best macro-F1. `scale` is their temperature.

    Two classes have one threshold. With more, a threshold for each would fit the noise. So first
    all rare classes are favored by one rule, and then a class moves alone only for a clear gain.
    """
    count = scores.shape[1]
    if count == 2:
        return np.array([0.0, -_macro_f1_threshold(margins(scores, 1), classes == 1, weights)])
    rarity = -scale * np.log(np.maximum(np.bincount(classes, weights, count), weights.min()))

    def total_f1(offsets: Floats) -> float:
        return f1_by_class(classes, (scores + offsets).argmax(axis=1), weights, count).sum()

    offsets = max((power * rarity for power in _RARITY_POWERS), key=total_f1)
    shifted = scores + offsets
    for number in np.flatnonzero(np.bincount(classes) >= _LEAST_CLASS_ROWS).tolist():
        shift = _best_shift(shifted, classes, weights, number)
        shifted[:, number] += shift
        offsets[number] += shift
    return offsets


def _macro_f1_threshold(scores: Floats, is_positive: Mask, weights: Floats) -> float:
    """Find the threshold with the best mean of the F1 of both sides."""
    if not (fewest := min(is_positive.sum(), (~is_positive).sum())):
        return 0.0
    cuts = _Cuts.of(scores)
    found, false = cuts.totals(weights * is_positive), cuts.totals(weights * ~is_positive)
    wrong, passed = false + (found[-1] - found), false[-1] - false
    both = np.array([_f1(right, 2 * right + wrong) for right in (found, passed)])
    means = both.mean(axis=0)
    noise = standard_error(both[:, means.argmax()].min(), fewest) / 2
    return float(cuts.values[cuts.amid_the_best(means, noise)])


def _best_shift(scores: Floats, classes: Ints, weights: Floats, chosen: int) -> float:
    """Find what to add to one class's scores for the best macro-F1, the others staying as they are.

    The class starts with no row, and takes them one by one from their runner-up. A shift's gain
    counts less a few standard errors, which grow with the rows that it moves.
    """
    own_scores = scores[:, chosen].copy()
    scores[:, chosen] = -np.inf  # For a moment, since a copy for each class would be slow.
    rivals = scores.argmax(axis=1)
    scores[:, chosen] = own_scores
    leads = own_scores - scores[np.arange(len(scores)), rivals]
    cuts = _Cuts.of(leads)
    right, sizes = _right_and_sizes(classes, rivals, weights, scores.shape[1])
    classes, rivals, weights = classes[cuts.order], rivals[cuts.order], weights[cuts.order]

    own = _f1(np.cumsum(weights * (classes == chosen)), sizes[chosen] + np.cumsum(weights))
    lost_right = weights * (classes == rivals)
    right_left = right[rivals] - _running_totals(lost_right, rivals)
    size_left = sizes[rivals] - _running_totals(weights, rivals)
    rival_steps = _f1(right_left, size_left) - _f1(right_left + lost_right, size_left + weights)
    steps = np.diff(own, prepend=0) + rival_steps

    now = int((leads > 0).sum())
    gains, variances = (np.cumsum(np.append(0, each)) for each in (steps, steps**2))
    doubts = _LEAST_STANDARD_ERRORS * np.sqrt(abs(variances - variances[now]))
    worth = (gains - gains[now] - doubts)[cuts.last + 1]
    return -float(cuts.values[worth.argmax()]) if worth.max() > 1e-9 else 0.0


def _right_and_sizes(
    classes: Ints, predicted: Ints, weights: Floats, count: int
) -> tuple[Floats, Floats]:
    """Add up each class's right rows, and its true rows plus its predicted ones."""
    right = np.bincount(classes, weights * (classes == predicted), count)
    sizes = np.bincount(classes, weights, count) + np.bincount(predicted, weights, count)
    return right.astype(float), sizes.astype(float)


def _f1(right: Floats, sizes: Floats) -> Floats:
    return 2 * right / np.maximum(sizes, 1e-6)


def _running_totals(values: Floats, groups: Ints) -> Floats:
    """Add each value to those before it that are of the same group."""
    order, sums = np.argsort(groups, kind="stable"), np.bincount(groups, values)
    totals = np.empty(len(values))
    totals[order] = np.cumsum(values[order]) - (np.cumsum(sums) - sums)[groups[order]]
    return totals
