"""A fitted classifier: from vectors to the user's own labels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.models.linear import LinearScorer, softmax
from bowspark.text.buffers import Floats, Ints

_MOST_SCORES_AT_ONCE = 2**22


def class_numbers(values: pa.Array, labels: pa.Array) -> Ints:
    """Each value's position among the labels, or -1."""
    return pc.index_in(values, labels).fill_null(-1).to_numpy()


@dataclass(frozen=True)
class Predictions:
    classes: Ints
    probabilities: Floats


@dataclass(frozen=True)
class Classifier:
    name: str
    labels: pa.Array
    scorer: LinearScorer

    def probabilities(self, vectors: csr_matrix) -> Floats:
        return softmax(self.scorer.scores(vectors))

    def predict(self, vectors: csr_matrix) -> Predictions:
        """The winning class and its probability. A tie goes to the first class, as in MLlib."""
        rows = vectors.shape[0]
        best = Predictions(np.empty(rows, np.int32), np.empty(rows))
        step = max(1, _MOST_SCORES_AT_ONCE // len(self.labels))
        for start in range(0, rows, step):
            part = slice(start, start + step)
            scores = self.scorer.scores(vectors if rows <= step else vectors[part])
            best.classes[part] = scores.argmax(axis=1)
            best.probabilities[part] = softmax(scores).max(axis=1)
        return best
