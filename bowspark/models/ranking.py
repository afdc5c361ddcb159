"""Measure how well scores rank the positive rows above the others, whatever the threshold."""

from dataclasses import dataclass

import numpy as np

from bowspark.arrays import Floats, Mask


@dataclass(frozen=True)
class Ranking:
    """The positive and the negative rows at each distinct score, from the highest down."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Mask, weights: Floats | None = None) -> "Ranking":
        """Rank rows by their scores."""
        rows = np.ones(len(scores)) if weights is None else weights
        return cls._added_up(scores, rows * is_positive, rows * ~is_positive)

    @classmethod
    def _added_up(cls, scores: Floats, positives: Floats, negatives: Floats) -> "Ranking":
        distinct, places = np.unique(-scores, return_inverse=True)
        return cls(
            -distinct, *(np.bincount(places, n).astype(float) for n in (positives, negatives))
        )

    def precisions(self) -> Floats:
        """Compute the share of positives among the rows that have at least each score."""
        return np.cumsum(self.positives) / np.cumsum(self.positives + self.negatives)

    def average_precision(self) -> float:
        """Average the precision at each positive row's score. Without one it is zero."""
        return float(self.precisions() @ self.positives / (self.positives.sum() or 1))
