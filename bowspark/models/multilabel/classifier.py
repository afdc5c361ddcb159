"""A fitted classifier that gives each text any number of labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.errors import InputError
from bowspark.models.classifier import MOST_SCORES_AT_ONCE, Classifier
from bowspark.models.linear import Contributions, LinearScorer
from bowspark.models.multilabel.decision import LabelLists, MultilabelDecision


@dataclass(frozen=True)
class LogOddsScorer(LinearScorer):
    """A linear scorer whose scores are each label's own log odds, and not rivals of each other."""

    def contributions(self, vector: csr_matrix, chosen: int) -> Contributions:
        """Split one text's log odds for a label among its terms."""
        values = vector.data * self.weights[vector.indices, chosen]
        return Contributions(float(self.bias[chosen]), vector.indices, values)

    def leanings(self, columns: Ints) -> Floats:
        """Measure how far each of these terms speaks for each label."""
        return self.weights[columns]


@dataclass(frozen=True)
class MultilabelClassifier(Classifier):
    """A scorer of log odds, and the probability above which each label is given."""

    thresholds: tuple[float, ...] = ()

    def decision(self, min_confidence: float | None = None) -> NoReturn:
        """Refuse, so that nothing that needs one winning class is answered wrongly."""
        raise InputError("This needs a model that gives one label, and this one gives several.")

    def multilabel_decision(self, min_confidence: float | None = None) -> MultilabelDecision:
        """Return the rule by which this classifier decides, perhaps with a least confidence."""
        return MultilabelDecision(self.thresholds, min_confidence or 0.0)

    def probabilities_of(self, scores: Floats) -> Floats:
        """Convert the scorer's scores to probabilities."""
        return self.multilabel_decision().probabilities(scores)

    def chosen(self, vectors: csr_matrix, min_confidence: float | None = None) -> LabelLists:
        """List the labels that each row is given."""
        decision = self.multilabel_decision(min_confidence)
        return LabelLists.joined([decision.chosen(part) for part in self._scores(vectors)])

    def likeliest(self, vectors: csr_matrix, top: int) -> LabelLists:
        """List each row's `top` labels, whether or not it is given them."""
        decision = self.multilabel_decision()
        return LabelLists.joined([decision.likeliest(part, top) for part in self._scores(vectors)])

    def _scores(self, vectors: csr_matrix) -> Iterator[Floats]:
        """Score few enough rows at once to bound the memory."""
        step = max(1, MOST_SCORES_AT_ONCE // len(self.labels))
        for start in range(0, max(vectors.shape[0], 1), step):
            yield self.scorer.scores(vectors[start : start + step])
