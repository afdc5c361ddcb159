"""A fitted classifier: from vectors to the user's own labels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer, softmax
from bowspark.text.buffers import Floats, Ints

_MOST_SCORES_AT_ONCE = 2**22


def class_numbers(values: pa.Array, labels: pa.Array) -> Ints:
    """Each value's position among the labels, or -1."""
    return pc.index_in(values, labels).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class Predictions:
    """A row for each text, and a column for each rank."""

    top_classes: Ints
    top_probabilities: Floats

    @property
    def classes(self) -> Ints:
        return self.top_classes[:, 0]

    @property
    def probabilities(self) -> Floats:
        return self.top_probabilities[:, 0]


@dataclass(frozen=True)
class Classifier:
    name: str
    labels: pa.Array
    scorer: LinearScorer | ForestScorer
    temperature: float = 1.0

    def probabilities(self, vectors: csr_matrix) -> Floats:
        return softmax(self.scorer.scores(vectors) / self.temperature)

    def predict(self, vectors: csr_matrix, top: int = 1) -> Predictions:
        """The likeliest classes. A tie goes to the first, as in MLlib."""
        rows, top = vectors.shape[0], min(top, len(self.labels))
        best = Predictions(np.empty((rows, top), np.int32), np.empty((rows, top)))
        step = max(1, _MOST_SCORES_AT_ONCE // len(self.labels))
        for start in range(0, rows, step):
            part = slice(start, start + step)
            scores = self.scorer.scores(vectors if rows <= step else vectors[part])
            ranked = (
                np.argsort(-scores, kind="stable")[:, :top]
                if top > 1
                else scores.argmax(1)[:, None]
            )
            best.top_classes[part] = ranked
            best.top_probabilities[part] = np.take_along_axis(
                softmax(scores / self.temperature), ranked, 1
            )
        return best
