"""The scorer that every linear classifier shares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.text.buffers import Floats


@dataclass(frozen=True)
class LinearScorer:
    """`weights` has a row for each term and a column for each class."""

    weights: Floats
    bias: Floats

    def scores(self, vectors: csr_matrix) -> Floats:
        return vectors @ self.weights + self.bias


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
