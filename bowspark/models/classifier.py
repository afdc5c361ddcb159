"""A fitted classifier, and how much a row of each class counts while it is fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats
from bowspark.errors import InputError, listing
from bowspark.models.decision import Decision, Offsets, Predictions
from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer

MOST_SCORES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Classifier:
    """A scorer, the labels of its classes, and what turns its scores into a decision."""

    name: str
    labels: pa.Array
    scorer: LinearScorer | ForestScorer
    temperature: float = 1.0
    offsets: Offsets | None = None
    min_confidence: float = 0.0
    metric: str = "accuracy"  # What it was chosen for, and so is judged by.
    positive: int | None = None  # The class that F1, ROC AUC and average precision are of.
    intercepts: tuple[float, ...] | None = None

    def decision(self, min_confidence: float | None = None) -> Decision:
        """Return the rule by which this classifier decides, perhaps with another confidence."""
        least = self.min_confidence if min_confidence is None else min_confidence
        return Decision(self.temperature, least, self.offsets, self.intercepts)

    def probabilities(self, vectors: csr_matrix) -> Floats:
        """Return each row's probability for each class."""
        return self.probabilities_of(self.scorer.scores(vectors))

    def probabilities_of(self, scores: Floats) -> Floats:
        """Convert the scorer's scores to probabilities."""
        return self.decision().probabilities(scores)

    def predict(
        self, vectors: csr_matrix, top: int = 1, min_confidence: float | None = None
    ) -> Predictions:
        """Rank each row's `top` classes, scoring few enough rows at once to bound the memory."""
        rows, decision = vectors.shape[0], self.decision(min_confidence)
        step = max(1, MOST_SCORES_AT_ONCE // len(self.labels))
        if rows <= step:
            return decision.predict(self.scorer.scores(vectors), top, self.positive)
        parts = [
            self.predict(vectors[n : n + step], top, min_confidence) for n in range(0, rows, step)
        ]
        return Predictions.joined(parts)


def class_weights(
    choice: str | dict[str, float], labels: list[Any], rows: Floats, *, checked: bool = True
) -> Floats:
    """Compute how much a row of each class counts, as `model.class_weights` asks.

    A weight must be above zero and, if `checked`, must name one of the labels.
    """
    if isinstance(choice, str):
        return rows.mean() / rows if choice == "balanced" else np.ones(len(rows))
    names = [str(label).lower() if isinstance(label, bool) else str(label) for label in labels]
    wrong = [
        name for name, weight in choice.items() if (checked and name not in names) or not weight > 0
    ]
    if wrong:
        raise InputError(
            f"model.class_weights is wrong for {listing(wrong)}. Give a weight above 0 to some of "
            f"{listing(names)}."
        )
    return np.array([choice.get(name, 1.0) for name in names])
