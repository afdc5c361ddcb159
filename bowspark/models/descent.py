"""One pass of dual coordinate descent over some rows, for all classes at once, compiled by Numba.

Each class is fitted against the rest, by minimising half its squared weights plus each row's cost
times its loss. The best weights are a sum of the rows' vectors, each times a number: the row's
dual. A visit to a row sets its duals to the values that are best while all others stay as they are
(Hsieh et al. 2008), so there is no learning rate.

The trick is the layout. The weights of one term for all classes lie side by side, so one read of a
row scores every class, and few of the classes then need an update.
"""

from enum import IntEnum
from math import exp

import numpy as np

from bowspark.arrays import Floats, Ints, Singles
from bowspark.compiled import compiled, helper, prefetch


class Loss(IntEnum):
    """What a row costs, as a function of its margin."""

    SQUARED_HINGE = 0
    SQUARED = 1
    ABSOLUTE = 2
    LOGISTIC = 3
    PERCEPTRON = 4


LOSSES = {
    "svm": Loss.SQUARED_HINGE,
    "auto": Loss.SQUARED_HINGE,  # Its linear candidate is the next.
    "scaled_svm": Loss.SQUARED_HINGE,
    "nbsvm": Loss.SQUARED_HINGE,
    "logistic": Loss.LOGISTIC,
    "perceptron": Loss.PERCEPTRON,
    "ridge": Loss.SQUARED,
    "median": Loss.ABSOLUTE,
}
_MOST_NEWTON_STEPS = 30
_CELLS_AHEAD = 24  # A term's weights are asked for this early, since most come from memory.
_CELLS_IN_A_LINE = 16  # Of the processor's cache.
_NEGLIGIBLE = 1e-4  # A step that moves a row's own score by less is not worth its writes.


@helper
def _best_dual(loss: int, dual: float, margin: float, length: float, cost: float) -> float:
    """Find a row's best dual for one class.

    `margin` is its score, negated if the row lacks the class, and `length` its squared length.
    """
    if loss == Loss.PERCEPTRON:
        return dual + cost / length if margin < 1 else dual
    if loss == Loss.ABSOLUTE:
        return min(max(dual + (1 - margin) / length, -cost), cost)
    if loss == Loss.LOGISTIC:
        # Newton's method on the new margin cannot overshoot from 0, where the sigmoid turns.
        without_row, new_margin = margin - dual * length, 0.0
        for _ in range(_MOST_NEWTON_STEPS):
            wrong = 1 / (1 + exp(new_margin))
            gap = without_row + length * cost * wrong - new_margin
            step = gap / (1 + length * cost * wrong * (1 - wrong))
            new_margin += step
            if abs(step) < _NEGLIGIBLE:
                break
        return (new_margin - without_row) / length
    if loss == Loss.SQUARED_HINGE and dual == 0 and margin >= 1:  # The usual case, by far.
        return 0.0
    best = dual + (1 - margin - dual / (2 * cost)) / (length + 1 / (2 * cost))
    return best if loss == Loss.SQUARED else max(best, 0.0)


@helper
def _add_scores(
    scores: Singles,
    classes: int,
    start: int,
    stop: int,
    terms: Ints,
    values: Singles,
    weights: Singles,
) -> None:
    """Add one row's cells to its scores. Four at a time, the reads of their weights overlap."""
    whole = stop - (stop - start) % 4
    for n in range(start, whole, 4):
        for ahead in range(n + _CELLS_AHEAD, n + _CELLS_AHEAD + 4):
            first = terms[min(ahead, stop - 1)] * classes
            prefetch(weights, first)
            if classes > 1:
                prefetch(weights, first + classes - 1)
        a, b = terms[n] * classes, terms[n + 1] * classes
        c, d = terms[n + 2] * classes, terms[n + 3] * classes
        of_a, of_b, of_c, of_d = values[n], values[n + 1], values[n + 2], values[n + 3]
        for k in range(classes):
            first_two = of_a * weights[a + k] + of_b * weights[b + k]
            scores[k] += first_two + (of_c * weights[c + k] + of_d * weights[d + k])
    for n in range(whole, stop):
        a, of_a = terms[n] * classes, values[n]
        for k in range(classes):
            scores[k] += of_a * weights[a + k]


@compiled
def descend(
    loss: int,
    classes: int,
    is_scaled: bool,
    visits: int,
    order: Ints,
    offsets: Ints,
    terms: Ints,
    values: Singles,
    lengths: Singles,
    target_offsets: Ints,
    target_classes: Ints,
    row_costs: Floats,
    positive_costs: Floats,
    scales: Singles,
    weights: Singles,
    bias: Floats,
    duals: Singles,
    scores: Singles,
    signs: Singles,
    steps: Singles,
    moved: Floats,
) -> int:
    """Visit the rows in this order, and update `weights`, `bias` and `duals` in place.

    If it `is_scaled`, `scales` has the square of a factor on each term's value for each class.
    `lengths` has each row's squared length, which with scales is one for each class. `scores`,
    `signs` and `steps` are scratch space like `bias`. The one value of `moved` gains how far the
    visits moved their scores, as a sum of squares.
    """
    for visit in range(visits):
        row = order[visit]
        start, stop, own = offsets[row], offsets[row + 1], row * classes
        for k in range(classes):
            scores[k], signs[k], steps[k] = bias[k], -1, 0
        for cell in range(target_offsets[row], target_offsets[row + 1]):
            signs[target_classes[cell]] = 1
        if visit + 2 < visits:  # The order is random, so the processor cannot foresee it.
            prefetch(offsets, order[visit + 2])
            following = order[visit + 1]
            prefetch(duals, following * classes)
            prefetch(lengths, following * classes if is_scaled else following)
            for cell in range(offsets[following], offsets[following + 1], _CELLS_IN_A_LINE):
                prefetch(terms, cell)
                prefetch(values, cell)
        if classes == 1:  # As a constant, it spares the loop over the classes.
            _add_scores(scores, 1, start, stop, terms, values, weights)
        else:
            _add_scores(scores, classes, start, stop, terms, values, weights)

        changed = 0
        for k in range(classes):
            # The bias is the weight of a term that every row has once.
            length, dual = lengths[own + k if is_scaled else row] + 1, duals[own + k]
            cost = row_costs[row] * (positive_costs[k] if signs[k] > 0 else 1.0)
            step = _best_dual(loss, dual, signs[k] * scores[k], length, cost) - dual
            if abs(step) * length > _NEGLIGIBLE:
                duals[own + k] += step
                steps[k] = signs[k] * step
                bias[k] += steps[k]
                moved[0] += (step * length) * (step * length)  # `**` would leave a way to raise.
                changed += 1

        if is_scaled or changed * 8 < classes + 16:  # Few enough to be quicker one by one.
            for k in range(classes):
                change = steps[k]
                for n in range(start, stop if change else start):
                    cell = terms[n] * classes + k
                    scale = scales[cell] if is_scaled else np.float32(1)
                    weights[cell] += change * values[n] * scale
        else:
            for n in range(start, stop):
                first, value = terms[n] * classes, values[n]
                for k in range(classes):
                    weights[first + k] += value * steps[k]
    return 0
