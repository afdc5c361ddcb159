"""How good predictions are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bowspark.features.sums import Sums
from bowspark.models.classifier import class_numbers
from bowspark.text.buffers import Floats, Ints, whole

_MOST_LABELS_IN_A_MATRIX = 1_000


@dataclass(frozen=True)
class ClassMetrics:
    label: Any
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True)
class Metrics:
    """Scores are from 0 to 1. `confusion[true][predicted]` is in the order of `per_class`."""

    rows: int
    accuracy: float
    macro_f1: float
    macro_precision: float
    macro_recall: float
    weighted_f1: float
    per_class: list[ClassMetrics]
    confusion: list[list[int]] | None
    unseen_labels: list[Any]


def outcomes(labels: pa.Array, predicted: Ints) -> Sums:
    """How often each true label met each predicted class."""
    columns = {"label": labels, "predicted": predicted, "rows": np.ones(len(labels), np.int64)}
    return Sums(pa.table(columns), ["label", "predicted"])


def measure(totals: Sums, model_labels: pa.Array) -> Metrics | None:
    """A label that the model never saw counts as a mistake, and gets a class after the model's."""
    table = totals.table()
    table = table.filter(table["label"].is_valid())
    if len(table) == 0:
        return None
    true_labels = whole(table["label"])
    unseen = true_labels.filter(pc.invert(pc.is_in(true_labels, model_labels))).unique().sort()
    labels = pa.concat_arrays([model_labels.cast(unseen.type), unseen])
    true, predicted = class_numbers(true_labels, labels), table["predicted"].to_numpy()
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
    )


def _ratio(part: NDArray[Any], total: NDArray[Any]) -> Floats:
    return part / np.maximum(total, 1)


def _confusion(true: Ints, predicted: Ints, rows: Ints, size: int) -> list[list[int]] | None:
    if size > _MOST_LABELS_IN_A_MATRIX:
        return None
    matrix = np.zeros((size, size), np.int64)
    matrix[true, predicted] = rows
    return matrix.tolist()
