"""Say how far a measured figure may be from the true one, by 95% intervals."""

import numpy as np

from bowspark.arrays import Ints

Interval = tuple[float, float]
_Z = 1.959964


def share_interval(share: float, rows: float) -> Interval:
    """Compute Wilson's interval for a share of this many rows."""
    if not rows:
        return 0.0, 1.0
    pull = _Z**2 / rows
    centre, half = share + pull / 2, np.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = (round(float(end / (1 + pull)), 6) for end in (centre - half, centre + half))
    return max(0.0, low), min(1.0, high)


def f1_interval(right: float, wrong: float) -> Interval:
    """Compute the interval of one class's F1 from its right rows, and its missed and false ones.

    F1 rises with the share of all those rows that are right, so that share's interval serves.
    """
    low, high = share_interval(right / max(right + wrong, 1), right + wrong)
    return round(2 * low / (1 + low), 6), round(2 * high / (1 + high), 6)


def macro_f1_interval(true: Ints, predicted: Ints, rows: Ints) -> Interval:
    """Compute the interval of macro-F1 from the cells of a confusion matrix.

    The delta method gives its variance. The interval is that of a share with the same variance,
    which stays between 0 and 1.
    """
    if not len(rows):
        return 0.0, 1.0
    count, is_right = int(max(true.max(), predicted.max())) + 1, true == predicted
    sizes = np.bincount(true, rows, count) + np.bincount(predicted, rows, count)
    f1, classes = 2 * np.bincount(true, rows * is_right, count) / sizes.clip(1), (sizes > 0).sum()
    slopes = (2 * is_right - f1[true]) / sizes[true] - f1[predicted] / sizes[predicted]
    mean, variance = float(f1.sum() / classes), float(rows @ (slopes / classes) ** 2)
    return share_interval(mean, mean * (1 - mean) / variance if variance > 1e-18 else rows.sum())
