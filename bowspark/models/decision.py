"""How scores become a decision: probabilities, the winning class, and when to abstain."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, Mask

_LEAST_ROWS = 20
# Thresholds, as what is added to each class's score. They change which class wins, and never a
# probability.
Offsets = tuple[float, ...]


@dataclass(frozen=True)
class Predictions:
    """The best classes of some texts, with a row for each text and a column for each rank."""

    top_classes: Ints
    top_probabilities: Floats
    abstains: Mask  # Where the winning class is too unlikely to be given.
    of_positive: Floats | None = None  # The probability of the positive class, if there is one.

    @classmethod
    def joined(cls, parts: list["Predictions"]) -> "Predictions":
        """Put the texts of several parts one after another."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        joined: list[Any] = [None if own[0] is None else np.concatenate(own) for own in columns]
        return cls(*joined)

    def take(self, rows: Ints) -> "Predictions":
        """Keep the texts at these positions."""
        taken: list[Any] = [None if own is None else own[rows] for own in vars(self).values()]
        return Predictions(*taken)

    @property
    def classes(self) -> Ints:
        """The winning class of each text."""
        return self.top_classes[:, 0]

    @property
    def probabilities(self) -> Floats:
        """The probability of each text's winning class."""
        return self.top_probabilities[:, 0]

    def answers(self, labels: pa.Array, is_blank: Mask | bool = False) -> pa.Array:
        """Return each text's label, or null if the model abstains or the text is blank."""
        return labels.take(pa.array(self.classes, mask=self.abstains | is_blank))


@dataclass(frozen=True)
class Decision:
    """The one rule from scores, a row for each text and a column for each class, to an answer."""

    temperature: float = 1.0  # It makes probabilities honest, and never changes which class wins.
    min_confidence: float = 0.0
    offsets: Offsets | None = None
    # What is added to each class's log odds. Like the temperature, they change no winner.
    intercepts: tuple[float, ...] | None = None

    def shifted(self, scores: Floats) -> Floats:
        """Add the offsets, which gives the scores by which classes are ranked."""
        return scores if self.offsets is None else scores + self.offsets

    def threshold(self, positive: int) -> float:
        """Compute the probability above which one of two classes wins."""
        offsets = np.array([self.offsets or (0.0, 0.0)])
        return float(self.probabilities(-offsets)[0, positive])

    def classes(self, scores: Floats) -> Ints:
        """Return each row's winning class. A tie goes to the first, as in MLlib."""
        return self.shifted(scores).argmax(axis=1)

    def calibrated(self, scores: Floats) -> Floats:
        """Scale scores to log odds."""
        scaled = scores / self.temperature
        return scaled if self.intercepts is None else scaled + self.intercepts

    def probabilities(self, scores: Floats) -> Floats:
        """Return each row's probability for each class."""
        calibrated = self.calibrated(scores)
        odds = np.exp(calibrated - calibrated.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, scores: Floats, top: int = 1, positive: int | None = None) -> Predictions:
        """Rank each row's `top` classes, and mark the rows that are below the least confidence."""
        if top > 1:
            ranked = np.argsort(-self.shifted(scores), kind="stable")[:, :top].astype(np.int32)
        else:
            ranked = self.classes(scores)[:, None].astype(np.int32)
        every = self.probabilities(scores)
        best = np.take_along_axis(every, ranked, 1)
        of_positive = None if positive is None else every[:, positive].copy()
        return Predictions(ranked, best, best[:, 0] < self.min_confidence, of_positive)


def fit_temperature(scores: Floats, classes: Ints, weights: Floats | None = None) -> float:
    """Find the temperature that gives validation rows of these classes the least log loss."""
    spread = float(np.std(scores, axis=1).mean()) if len(scores) else 0
    if len(scores) < _LEAST_ROWS or spread == 0:
        return 1.0
    gaps = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
    # Platt's targets, so that a validation without a mistake does not end in certainty.
    doubt = 1 / (len(scores) + 2)
    own_gaps = gaps[np.arange(len(classes)), classes]
    target_gap = np.average((1 - doubt) * own_gaps + doubt * gaps.mean(axis=1), weights=weights)

    def loss(temperature: float) -> float:
        totals = np.exp(gaps / np.float32(temperature)).sum(axis=1, dtype=np.float64)
        return float(np.average(np.log(totals), weights=weights) - target_gap / temperature)

    best = spread / 4
    for step in (4.0, 1.6, 1.17, 1.05):
        best = min((best * step**power for power in range(-2, 3)), key=loss)
    return float(f"{best:.3g}")  # Rounded, so that every engine finds the same.


def fit_with_intercepts(
    scores: Floats, classes: Ints, weights: Floats, class_rows: Floats
) -> tuple[float, tuple[float, ...] | None]:
    """Find a temperature, and intercepts that follow the classes' sizes, for the least log loss.

    No temperature alone makes a rare class unlikely enough where the scorer has no prior. With two
    classes this is Platt scaling.
    """
    from scipy.optimize import minimize
    from scipy.special import logsumexp

    start = fit_temperature(scores, classes, weights)
    if len(scores) < _LEAST_ROWS:
        return start, None
    gaps = (scores - scores.max(axis=1, keepdims=True)) / start
    sizes, shares = np.log(class_rows / class_rows.max()), weights / weights.sum()
    doubt = 1 / (len(scores) + 2)
    own = np.array([shares @ gaps[np.arange(len(classes)), classes], shares @ sizes[classes]])
    target = (1 - doubt) * own + doubt * np.array([shares @ gaps.mean(axis=1), sizes.mean()])

    def loss_and_slope(factors: Floats) -> tuple[float, Floats]:
        odds = factors[0] * gaps + factors[1] * sizes
        totals = logsumexp(odds, axis=1)
        chances = np.exp(odds - totals[:, None])
        expected = np.array([shares @ (chances * gaps).sum(axis=1), shares @ chances @ sizes])
        return shares @ totals - factors @ target, expected - target

    limits = [(0.01, 100), (-20, 20)]
    best = minimize(loss_and_slope, [1.0, 0.0], jac=True, bounds=limits, tol=1e-12).x
    # Rounded, so that every engine finds the same.
    return float(f"{start / best[0]:.3g}"), tuple((round(best[1], 2) * sizes + 0.0).tolist())
