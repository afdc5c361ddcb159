"""Measure how good predictions are: accuracy, F1, confusions and calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bowspark.arrays import Floats, Ints, Mask, whole
from bowspark.features.labels import RowLabels
from bowspark.features.sums import Sums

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


@dataclass(frozen=True)
class Metrics:
    """How well a model predicted some labelled rows.

    Scores are from 0 to 1. `confusion[true][predicted]` is in the order of `per_class`.
    """

    rows: int
    accuracy: float
    macro_f1: float
    macro_precision: float
    macro_recall: float
    weighted_f1: float
    per_class: list[ClassMetrics]
    confusion: list[list[int]] | None
    unseen_labels: list[Any]
    calibration_error: float  # The expected gap between confidence and accuracy.
    calibration: list[ConfidenceBin]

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


def metrics_of(totals: Sums, model_labels: pa.Array, bins: Floats) -> Metrics | None:
    """Compute the metrics from the counts of outcomes.

    A label that the model never saw counts as a mistake, and gets a class after the model's.
    """
    table = totals.table()
    table = table.filter(table["label"].is_valid())
    if len(table) == 0:
        return None
    true_labels = whole(table["label"])
    unseen = true_labels.filter(pc.invert(pc.is_in(true_labels, model_labels))).unique().sort()
    labels = pa.concat_arrays([model_labels.cast(unseen.type), unseen])
    true, predicted = RowLabels(true_labels).class_numbers(labels), table["predicted"].to_numpy()
    rows = table["rows"].to_numpy()

    support = np.bincount(true, rows, len(labels))
    chosen = np.bincount(predicted, rows, len(labels))
    right = np.bincount(true, rows * (true == predicted), len(labels))
    precision, recall = _ratio(right, chosen), _ratio(right, support)
    f1 = _ratio(2 * right, support + chosen)
    occurs = support + chosen > 0  # As in scikit-learn, only these enter the macro averages.
    columns = (precision, recall, f1, support.astype(int))
    return Metrics(
        rows=int(rows.sum()),
        accuracy=float(right.sum() / rows.sum()),
        macro_f1=float(f1[occurs].mean()),
        macro_precision=float(precision[occurs].mean()),
        macro_recall=float(recall[occurs].mean()),
        weighted_f1=float(np.average(f1, weights=support)),
        per_class=list(map(ClassMetrics, labels.to_pylist(), *(c.tolist() for c in columns))),
        confusion=_confusion(true, predicted, rows, len(labels)),
        unseen_labels=unseen.to_pylist(),
        calibration_error=round(float(abs(bins[1] - bins[2]).sum() / rows.sum()), 6),
        calibration=[
            ConfidenceBin(round(c / n, 6), r / n, int(n)) for n, c, r in bins.T.tolist() if n
        ],
    )


def _ratio(part: NDArray[Any], total: NDArray[Any]) -> Floats:
    return part / np.maximum(total, 1)


def _confusion(true: Ints, predicted: Ints, rows: Ints, size: int) -> list[list[int]] | None:
    if size > _MOST_LABELS_IN_A_MATRIX:
        return None
    matrix = np.zeros((size, size), np.int64)
    matrix[true, predicted] = rows
    return matrix.tolist()
