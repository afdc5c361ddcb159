"""Count what became of each measured row, in states that merge, overall and for each group."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, Mask, grouping
from bowspark.errors import InputError
from bowspark.features.labels import RowLabels
from bowspark.features.sums import Sums
from bowspark.models.classifier import Classifier
from bowspark.models.decision import Predictions
from bowspark.models.intervals import share_interval
from bowspark.models.metrics import UNANSWERED, Metrics, confidence_bins, metrics_of, outcomes
from bowspark.models.multilabel.metrics import ListedRows
from bowspark.models.ranking import ProbabilityCounts, Ranking
from bowspark.states import Composite, Total

# How many distinct probabilities are told apart exactly.
MOST_PROBABILITIES = 1_000_000
MOST_PROBABILITIES_IN_A_GROUP = 10_000
MOST_GROUPS = 1_000


@dataclass(frozen=True)
class PredictedRows:
    """Some labelled rows, and what a classifier made of them."""

    labels: RowLabels
    found: Predictions
    is_blank: Mask  # Such a row gets neither a prediction nor probabilities.

    def take(self, rows: Any) -> "PredictedRows":
        """Keep the rows at these positions."""
        labels = RowLabels(self.labels.values.take(rows))
        return PredictedRows(labels, self.found.take(rows), self.is_blank[rows])

    def mistakes(self, classes: pa.Array) -> tuple[Ints, Ints, Floats]:
        """List the rows that were given a wrong class, that class, and its probability."""
        differs = self.labels.class_numbers(classes) != self.found.classes
        wrong = np.flatnonzero(differs & ~self.is_blank)
        return wrong, self.found.classes[wrong], self.found.probabilities[wrong]

    def tally(self, classifier: Classifier, *, is_group: bool = False) -> "Tally":
        """Count what became of the rows."""
        return Tally.of(self, classifier, is_group=is_group)


@dataclass(frozen=True)
class Tally(Composite):
    """The state from which a classifier's metrics are computed."""

    outcomes: Sums
    bins: Total[Floats]
    among_top: int  # The rows whose label is one of the classes that were ranked.
    by_confidence: ProbabilityCounts | None  # Right against wrong rows.
    by_positive: ProbabilityCounts | None  # Rows of the positive class against the others.

    @classmethod
    def of(cls, rows: PredictedRows, classifier: Classifier, *, is_group: bool = False) -> "Tally":
        """Count one batch. A group keeps less, since there may be many."""
        found, truth = rows.found, rows.labels.class_numbers(classifier.labels)
        is_right, has_text = truth == found.classes, ~rows.is_blank
        answered = has_text & ~found.abstains
        most = MOST_PROBABILITIES_IN_A_GROUP if is_group else MOST_PROBABILITIES

        def counts(probabilities: Floats | None, is_positive: Mask) -> ProbabilityCounts | None:
            if probabilities is None:
                return None
            return ProbabilityCounts.of(probabilities[has_text], is_positive[has_text], most)

        return cls(
            outcomes=outcomes(rows.labels, np.where(answered, found.classes, UNANSWERED)),
            bins=Total(confidence_bins(found.probabilities[answered], is_right[answered])),
            among_top=int((found.top_classes == truth[:, None])[has_text].sum()),
            by_confidence=counts(None if is_group else found.probabilities, is_right),
            by_positive=counts(found.of_positive, truth == classifier.positive),
        )

    def metrics(
        self, classifier: Classifier, top: int = 1, *, by_class: bool = True
    ) -> Metrics | None:
        """Compute the metrics, or return None if there was no row."""
        labels, bins = classifier.labels, self.bins.value
        metrics = metrics_of(
            self.outcomes, labels, bins, classifier.metric, classifier.positive, by_class=by_class
        )
        if metrics is None:
            return None
        if self.by_confidence:
            ranking = self.by_confidence.ranking()
            metrics = replace(metrics, precision_coverage=ranking.against_coverage(metrics.rows))
            if top > 1:
                with_text = (ranking.positives + ranking.negatives).sum()
                share = float(self.among_top / max(with_text, 1))
                metrics = replace(metrics, top=top, top_accuracy=share)
        return _with_ranking(metrics, self.by_positive.ranking()) if self.by_positive else metrics


def _with_ranking(metrics: Metrics, ranking: Ranking) -> Metrics:
    """Add the figures of the positive class that need no threshold."""
    positives, average = ranking.positives.sum(), ranking.average_precision()
    share = float(positives / max(positives + ranking.negatives.sum(), 1))
    metrics = replace(
        metrics,
        positive_rows=int(positives),
        positive_share=share,
        roc_auc=ranking.roc_auc(),
        average_precision=average if positives else None,
        precision_recall=ranking.against_recall(),
    )
    if metrics.metric != "average_precision":
        return metrics
    interval = share_interval(average, positives)
    return replace(metrics, score=average, interval=interval, baseline_score=share)


@dataclass(frozen=True)
class GroupMetrics:
    """The main figures of the rows that have one value in the `--by` column."""

    group: Any
    rows: int
    coverage: float
    accuracy: float
    baseline_accuracy: float | None
    macro_f1: float
    micro_f1: float | None
    f1: float | None
    roc_auc: float | None
    average_precision: float | None
    score: float | None
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class GroupTallies:
    """A tally for each value of a column."""

    by_value: dict[Any, Any]  # Each is a `Tally` or a `LabelTally`.

    @classmethod
    def of(
        cls, values: pa.Array, rows: PredictedRows | ListedRows, classifier: Classifier
    ) -> "GroupTallies":
        """Count one batch, whose rows have these values."""
        encoded = values.dictionary_encode(null_encoding="encode")
        _check_group_count(len(encoded.dictionary))
        order, bounds = grouping(encoded.indices.to_numpy(), len(encoded.dictionary))
        tallies = cls({})
        for number, value in enumerate(encoded.dictionary.to_pylist()):
            own = rows.take(order[bounds[number] : bounds[number + 1]])
            # NaN equals nothing, so as a key it would make a new group in every batch.
            key = None if isinstance(value, float) and np.isnan(value) else value
            tallies.merge(cls({key: own.tally(classifier, is_group=True)}))
        return tallies

    def merge(self, other: "GroupTallies") -> "GroupTallies":
        for value, tally in other.by_value.items():
            known = self.by_value.get(value)
            self.by_value[value] = known.merge(tally) if known else tally
        _check_group_count(len(self.by_value))
        return self

    def metrics(self, classifier: Classifier) -> list[GroupMetrics]:
        """Compute each group's figures, in the order of their values."""
        groups = []
        for value in sorted(self.by_value, key=lambda value: (value is None, value)):
            metrics = self.by_value[value].metrics(classifier, by_class=False)
            figures = {f.name: getattr(metrics, f.name) for f in fields(GroupMetrics)[1:]}
            groups.append(GroupMetrics(value, **figures))
        return groups


def _check_group_count(count: int) -> None:
    if count > MOST_GROUPS:
        raise InputError(
            f"The column of --by has more than {MOST_GROUPS:,} values. Choose a coarser one, or "
            "fewer rows with --where."
        )
