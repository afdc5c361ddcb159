"""A model's most confident mistakes, which are often wrong labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.features.documents import CountedDocuments
from bowspark.models.classifier import Classifier, Predictions
from bowspark.text.buffers import Ints

_MOST = 20
_DECIDING_TERMS = 6


@dataclass(frozen=True)
class Mistake:
    id: Any
    label: Any
    prediction: Any
    probability: float
    deciding: Ints  # Columns of the vocabulary.
    text_hash: int


@dataclass(frozen=True)
class Mistakes:
    worst: list[Mistake]

    @classmethod
    def of(
        cls,
        documents: CountedDocuments,
        vectors: csr_matrix,
        truth: Ints,
        found: Predictions,
        classifier: Classifier,
    ) -> "Mistakes":
        wrong = np.flatnonzero(truth != found.classes)
        worst = []
        for row in wrong[np.argsort(-found.probabilities[wrong], kind="stable")[:_MOST]].tolist():
            vector = vectors[row]
            parts = classifier.scorer.contributions(vector, int(found.classes[row]))
            speaks = np.flatnonzero((parts.values > 0) & np.isin(parts.columns, vector.indices))
            deciding = parts.columns[speaks[np.argsort(-parts.values[speaks])[:_DECIDING_TERMS]]]
            id, label, text_hash = (
                documents.rows[n][row].as_py() for n in ("id", "label", "text_hash")
            )
            prediction = classifier.labels[found.classes[row]].as_py()
            worst.append(
                Mistake(id, label, prediction, float(found.probabilities[row]), deciding, text_hash)
            )
        return cls(worst)

    def merge(self, other: "Mistakes") -> "Mistakes":
        ranked = sorted(self.worst + other.worst, key=lambda m: (-m.probability, m.text_hash))
        return Mistakes(ranked[:_MOST])
