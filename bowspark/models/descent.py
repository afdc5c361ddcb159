"""One pass of dual coordinate descent over some rows, for all classes at once, compiled by Numba.

Each class is fitted against the rest, by minimising half its squared weights plus each row's cost
times its loss. The best weights are a sum of the rows' vectors, each times a number: the row's
dual. A visit to a row sets its duals to the values that are best while all others stay as they are
(Hsieh et al. 2008), so there is no learning rate.

The trick is the layout. The weights of one term for all classes lie side by side, so one read of a
row scores every class, and few of the classes then need an update.

Importing this module loads Numba, so only a fit does that.
"""

from collections.abc import Callable
from enum import IntEnum
from math import exp
from pathlib import Path

import numba
import numpy as np
from numba.extending import register_jitable

from bowspark.arrays import Floats, Ints, Singles


class Loss(IntEnum):
    """What a row costs, as a function of its margin."""

    SQUARED_HINGE = 0
    SQUARED = 1
    ABSOLUTE = 2
    LOGISTIC = 3
    PERCEPTRON = 4


# Each classifier's loss, and the cost of a row (liblinear's C) at a `model.strength` of 1.
LOSSES = {
    "svm": (Loss.SQUARED_HINGE, 1.0),
    "auto": (Loss.SQUARED_HINGE, 1.0),  # Its linear candidate is the SVM.
    "nbsvm": (Loss.SQUARED_HINGE, 1.0),
    "logistic": (Loss.LOGISTIC, 20.0),
    "perceptron": (Loss.PERCEPTRON, 0.5),
    "ridge": (Loss.SQUARED, 0.5),
    "median": (Loss.ABSOLUTE, 0.5),
}
_MOST_NEWTON_STEPS = 30
_NEGLIGIBLE = 1e-4  # A step that moves a row's own score by less is not worth its writes.


def _compiled(function: Callable[..., float]) -> Callable[..., float]:
    """Compile a function on its first call, and keep the machine code on disk if that can be."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    # Each job ships its zip under a new name, so a cache of that would only litter the executors.
    if Path(__file__).is_file():
        try:
            kernel.enable_caching()
        except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
            return kernel
    return kernel


@register_jitable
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
    best = dual + (1 - margin - dual / (2 * cost)) / (length + 1 / (2 * cost))
    return best if loss == Loss.SQUARED else max(best, 0.0)


@_compiled
def descend(
    loss: int,
    order: Ints,
    offsets: Ints,
    terms: Ints,
    values: Singles,
    target_offsets: Ints,
    target_classes: Ints,
    row_costs: Floats,
    positive_costs: Floats,
    scales: Singles,
    weights: Singles,
    bias: Floats,
    duals: Singles,
    scratch: Singles,
) -> float:
    """Visit the rows in this order, and update `weights`, `bias` and `duals` in place.

    `scales` is empty, or has the square of a factor on each term's value for each class. `scratch`
    has four rows like `bias`. Return how far the visits moved their scores, as a sum of squares.
    """
    classes, is_scaled, moved = len(bias), len(scales) > 0, 0.0
    scores, lengths, signs, steps = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in order:
        # Unsigned, so that Numba does not check each index for counting from the end.
        start, stop = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        length = np.float32(1)  # The bias is the weight of a term that every row has once.
        for k in range(classes):
            scores[k], lengths[k], signs[k] = bias[k], 1, -1
        for cell in range(target_offsets[row], target_offsets[row + 1]):
            signs[target_classes[cell]] = 1
        for cell in range(start, stop):
            term, value = np.uint32(terms[cell]), values[cell]
            length += value * value
            for k in range(classes):
                scores[k] += value * weights[term, k]
            if is_scaled:
                for k in range(classes):
                    lengths[k] += value * value * scales[term, k]

        changed = 0
        for k in range(classes):
            own_length = lengths[k] if is_scaled else length
            cost = row_costs[row] * (positive_costs[k] if signs[k] > 0 else 1.0)
            dual = duals[row, k]
            step = _best_dual(loss, dual, signs[k] * scores[k], own_length, cost) - dual
            steps[k] = 0
            if abs(step) * own_length > _NEGLIGIBLE:
                duals[row, k] += step
                steps[k] = signs[k] * step
                bias[k] += steps[k]
                moved += (step * own_length) ** 2
                changed += 1

        if is_scaled or changed * 8 < classes + 16:
            for k in range(classes):
                change = steps[k]
                if change != 0:
                    for cell in range(start, stop):
                        term = np.uint32(terms[cell])
                        scale = scales[term, k] if is_scaled else np.float32(1)
                        weights[term, k] += change * values[cell] * scale
        else:
            for cell in range(start, stop):
                term, value = np.uint32(terms[cell]), values[cell]
                for k in range(classes):
                    weights[term, k] += value * steps[k]
    return moved
