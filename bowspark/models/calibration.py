"""One temperature makes scores into honest probabilities, and never changes which label wins."""

import numpy as np

from bowspark.text.buffers import Floats, Ints

_LEAST_ROWS = 20


def fit_temperature(scores: Floats, classes: Ints) -> float:
    """The one with the least log loss on validation rows."""
    spread = float(np.std(scores, axis=1).mean()) if len(scores) else 0
    if len(scores) < _LEAST_ROWS or spread == 0:
        return 1.0
    gaps = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    # Platt's targets, so that a validation without a mistake does not end in certainty.
    doubt = 1 / (len(scores) + 2)
    target_gap = (1 - doubt) * gaps[np.arange(len(classes)), classes].mean() + doubt * gaps.mean()

    def loss(temperature: float) -> float:
        totals = np.exp(gaps / np.float32(temperature)).sum(axis=1, dtype=np.float64)
        return float(np.log(totals).mean() - target_gap / temperature)

    best = spread / 4
    for step in (4.0, 1.6, 1.17, 1.05):
        best = min((best * step**power for power in range(-2, 3)), key=loss)
    return float(f"{best:.3g}")  # Rounded, so that every engine finds the same.
