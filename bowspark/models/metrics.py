"""Measure how good predictions are: accuracy, F1, confusions and calibration."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bowspark.arrays import Floats, Ints, Mask, whole
from bowspark.features.labels import RowLabels
from bowspark.features.sums import Sums
from bowspark.models.intervals import Interval, f1_interval, macro_f1_interval, share_interval
from bowspark.models.ranking import Curve

UNANSWERED = -1  # In place of the predicted class of a row that gets none.
_BINS = 10
_MOST_LABELS_IN_A_MATRIX = 1_000


@dataclass(frozen=True)
class ClassMetrics:
    """The precision, recall and F1 of one class. `support` is its number of true rows."""

    label: Any
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class ConfidenceBin:
    """The mean confidence and the accuracy of the predictions in one range of confidence."""

    confidence: float
    accuracy: float
    rows: int


@dataclass(frozen=True, repr=False)
class Metrics:
    """How well a model predicted some labelled rows.

    Scores are from 0 to 1. `confusion[true][predicted]` is in the order of `per_class`. Rows
    without a prediction count only in `rows`, `coverage`, and the figures that need no decision:
    `top_accuracy`, `roc_auc`, `average_precision` and the curves.
    """

    rows: int  # The labelled rows that were measured.
    accuracy: float  # The share of the predictions that are right.
    macro_f1: float  # The mean of the classes' F1.
    macro_precision: float  # The mean of the classes' precision.
    macro_recall: float  # The mean of the classes' recall.
    weighted_f1: float  # The mean of the classes' F1, weighted by their rows.
    per_class: list[ClassMetrics]  # Each `label`'s `precision`, `recall`, `f1` and `support`.
    confusion: list[list[int]] | None  # The confusion matrix.
    unseen_labels: list[Any]  # The labels of these rows that the model does not know.
    calibration_error: float  # The expected gap between confidence and accuracy.
    calibration: list[ConfidenceBin]  # The accuracy in each range of confidence.
    # Runs of format version 1 have none of the rest.
    coverage: float = 1.0  # The share of the rows that got a prediction.
    baseline_accuracy: float | None = None  # That of always giving the commonest label.
    baseline_macro_f1: float | None = None  # The macro-F1 of doing so.
    metric: str = "accuracy"  # The name of the metric that the model is judged by.
    score: float | None = None  # The figure by that metric.
    interval: Interval | None = None  # The 95% interval of the score.
    baseline_score: float | None = None  # The baseline's figure by that metric.
    positive: Any = None  # The positive class, if there is one.
    positive_rows: int | None = None  # Its rows, answered or not.
    positive_share: float | None = None  # Their share of the rows with a text.
    f1: float | None = None  # The F1 of the positive class.
    roc_auc: float | None = None  # Its area under the ROC curve.
    average_precision: float | None = None  # Its average precision.
    precision_recall: Curve | None = None  # Its curve of precision against recall.
    precision_coverage: Curve | None = None  # Precision against the share of rows answered.
    top: int | None = None  # How many of the best classes `top_accuracy` looks at.
    top_accuracy: float | None = None  # How often the label is among the `top` best classes.
    # Only with several labels a row, where `accuracy` is the share of lists that are wholly right.
    micro_f1: float | None = None  # The F1 over all pairs of row and label.
    micro_precision: float | None = None  # The precision over those pairs.
    micro_recall: float | None = None  # The recall over those pairs.

    def __repr__(self) -> str:
        names = ["accuracy", "macro_f1", self.metric, *["coverage"] * (self.coverage < 1)]
        figures = {name: getattr(self, name) for name in names}
        shown = (f"{name}={value:.4f}" for name, value in figures.items() if value is not None)
        return f"Metrics(rows={self.rows}, {', '.join(shown)}, ...)"

    @property
    def answered(self) -> int:
        """The number of rows that got a prediction."""
        return round(self.coverage * self.rows)

    def without_unanswered(self, count: int) -> "Metrics":
        """Leave out some rows that got neither a prediction nor a probability."""
        rows, curve = self.rows - count, self.precision_coverage
        if curve:
            reach = [round(share * self.rows / rows, 6) for share in curve.reach]
            curve = replace(curve, reach=reach)
        return replace(self, rows=rows, coverage=self.answered / rows, precision_coverage=curve)

    def commonest_confusions(self, most: int) -> list[tuple[Any, Any, int]]:
        """List the commonest mistakes, each as the true label, the predicted one, and its rows."""
        matrix = np.array(self.confusion or [[0]])
        np.fill_diagonal(matrix, 0)
        true, predicted = np.divmod(
            np.argsort(-matrix, axis=None, kind="stable")[:most], len(matrix)
        )
        cells = zip(true, predicted, matrix[true, predicted].tolist(), strict=True)
        return [(self.per_class[t].label, self.per_class[p].label, n) for t, p, n in cells if n]


def confidence_bins(probabilities: Floats, is_right: Mask) -> Floats:
    """Add up, for each tenth of confidence, the rows, their confidence, and the right ones."""
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    return np.array(
        [np.bincount(bins, weights, _BINS) for weights in (None, probabilities, is_right)]
    )


def outcomes(labels: RowLabels, predicted: Ints) -> Sums:
    """Count how often each true label met each predicted class."""
    columns = {
        "label": labels.first(),
        "predicted": predicted,
        "rows": np.ones(len(predicted), np.int64),
    }
    return Sums(pa.table(columns), ["label", "predicted"])


def metrics_of(
    totals: Sums,
    model_labels: pa.Array,
    bins: Floats,
    metric: str = "accuracy",
    positive: int | None = None,
    *,
    by_class: bool = True,
) -> Metrics | None:
    """Compute the metrics from the counts of outcomes.

    A label that the model never saw counts as a mistake, and gets a class after the model's.
    Without `by_class`, the figures of each class and the confusion matrix are left out.
    """
    table = totals.table()
    table = table.filter(table["label"].is_valid())
    if len(table) == 0:
        return None
    true_labels = whole(table["label"])
    unseen = true_labels.filter(pc.invert(pc.is_in(true_labels, model_labels))).unique().sort()
    labels = pa.concat_arrays([model_labels.cast(unseen.type), unseen])
    true, predicted = RowLabels(true_labels).class_numbers(labels), table["predicted"].to_numpy()
    measured, has_answer = pc.sum(table["rows"]).as_py(), predicted != UNANSWERED
    true, predicted, rows = (a[has_answer] for a in (true, predicted, table["rows"].to_numpy()))
    answered = max(int(rows.sum()), 1)

    support = np.bincount(true, rows, len(labels))
    chosen = np.bincount(predicted, rows, len(labels))
    right = np.bincount(true, rows * (true == predicted), len(labels))
    precision, recall = _ratio(right, chosen), _ratio(right, support)
    f1 = _ratio(2 * right, support + chosen)
    occurs = support + chosen > 0  # As in scikit-learn, only these enter the macro averages.
    columns = (precision, recall, f1, support.astype(int))
    # Always giving the commonest label has this F1 for that label, and zero for the others.
    commonest_f1 = float(2 * support.max() / (support.max() + answered))
    metrics = Metrics(
        rows=measured,
        accuracy=float(right.sum() / answered),
        macro_f1=_mean(f1[occurs]),
        macro_precision=_mean(precision[occurs]),
        macro_recall=_mean(recall[occurs]),
        weighted_f1=float((f1 * support).sum() / answered),
        per_class=class_metrics(labels, *columns) if by_class else [],
        confusion=_confusion(true, predicted, rows, len(labels)) if by_class else None,
        unseen_labels=unseen.to_pylist(),
        calibration_error=round(float(abs(bins[1] - bins[2]).sum() / answered), 6),
        calibration=[
            ConfidenceBin(round(c / n, 6), r / n, int(n)) for n, c, r in bins.T.tolist() if n
        ],
        coverage=float(rows.sum() / measured),
        baseline_accuracy=float(support.max() / answered),
        baseline_macro_f1=commonest_f1 / max(int((support > 0).sum()), 1),
        metric=metric,
        positive=None if positive is None else labels[positive].as_py(),
        f1=None if positive is None else float(f1[positive]),
    )
    if metric == "macro_f1":
        score, interval = metrics.macro_f1, macro_f1_interval(true, predicted, rows)
        baseline = metrics.baseline_macro_f1
    elif metric == "f1" and positive is not None:
        wrong = (support + chosen - 2 * right)[positive]
        score, interval = float(f1[positive]), f1_interval(right[positive], wrong)
        baseline = commonest_f1 if support[positive] == support.max() else 0.0
    else:
        score, interval = metrics.accuracy, share_interval(metrics.accuracy, rows.sum())
        baseline = metrics.baseline_accuracy
    return replace(metrics, score=score, interval=interval, baseline_score=baseline)


def class_metrics(labels: pa.Array, *columns: NDArray[Any]) -> list[ClassMetrics]:
    """Make each label's record, from a column for each of its figures."""
    return list(map(ClassMetrics, labels.to_pylist(), *(column.tolist() for column in columns)))


def _mean(values: Floats) -> float:
    return float(values.mean()) if len(values) else 0.0


def _ratio(part: NDArray[Any], total: NDArray[Any]) -> Floats:
    return part / np.maximum(total, 1)


def _confusion(true: Ints, predicted: Ints, rows: Ints, size: int) -> list[list[int]] | None:
    if size > _MOST_LABELS_IN_A_MATRIX:
        return None
    matrix = np.zeros((size, size), np.int64)
    matrix[true, predicted] = rows
    return matrix.tolist()
