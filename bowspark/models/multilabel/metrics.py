"""Measure predictions of several labels a row, by a state that merges.

Each label is judged by itself, as scikit-learn judges an indicator matrix. `accuracy` is the share
of rows whose whole list is right.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints, Mask, whole
from bowspark.features.labels import RowLabels
from bowspark.features.sums import Sums
from bowspark.models.classifier import Classifier
from bowspark.models.intervals import Interval, share_interval
from bowspark.models.metrics import (
    ConfidenceBin,
    Metrics,
    class_metrics,
    confidence_bins,
)
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.multilabel.decision import LabelLists
from bowspark.states import Composite, Total

_COUNTS = ("support", "alone", "chosen", "right")


@dataclass(frozen=True)
class ListedRows:
    """Some labelled rows, and the lists that a classifier gave them."""

    labels: RowLabels
    chosen: LabelLists
    likeliest: LabelLists
    is_blank: Mask  # Such a row gets no prediction.

    @classmethod
    def of(
        cls,
        labels: RowLabels,
        vectors: csr_matrix,
        is_blank: Mask,
        classifier: MultilabelClassifier,
        top: int,
    ) -> "ListedRows":
        """Predict the rows, and rank their `top` labels if that is more than one."""
        chosen = classifier.chosen(vectors)
        return cls(
            labels, chosen, classifier.likeliest(vectors, top) if top > 1 else chosen, is_blank
        )

    def take(self, rows: Ints) -> "ListedRows":
        """Keep the rows at these positions."""
        labels = RowLabels(self.labels.values.take(rows))
        lists = self.chosen.take(rows), self.likeliest.take(rows)
        return ListedRows(labels, *lists, self.is_blank[rows])

    def are_true(self, lists: LabelLists, classes: pa.Array) -> Mask:
        """Say which of the listed labels their rows really have."""
        truth = self.labels.indicator(classes).tocoo()
        true_cells = truth.row.astype(np.int64) * len(classes) + truth.col
        return np.isin(lists.rows() * len(classes) + lists.classes, true_cells)

    def mistakes(self, classes: pa.Array) -> tuple[Ints, Ints, Floats]:
        """List the row, the class and the probability of each label that was given wrongly."""
        chosen = self.chosen
        wrong = ~self.are_true(chosen, classes) & ~self.is_blank[chosen.rows()]
        return chosen.rows()[wrong], chosen.classes[wrong], chosen.probabilities[wrong]

    def tally(self, classifier: Classifier, *, is_group: bool = False) -> "LabelTally":
        """Count what became of the rows."""
        answered, classes = self.take(np.flatnonzero(~self.is_blank)), classifier.labels
        truth, chosen = answered.labels, answered.chosen
        is_right = answered.are_true(chosen, classes)
        right = np.bincount(chosen.rows()[is_right], minlength=len(chosen.sizes))
        sizes, true_labels = truth.sizes() + chosen.sizes, truth.flat()
        parts = [
            _counts(true_labels, support=True, alone=truth.sizes()[truth.flat_rows()] == 1),
            _counts(
                classes.take(chosen.classes).cast(true_labels.type), chosen=True, right=is_right
            ),
        ]
        terms = np.stack([2 * right, sizes]).astype(float)
        return LabelTally(
            by_label=Sums(pa.concat_tables(parts), ["label"]),
            rows=len(self.is_blank),
            answered=len(sizes),
            exact=int((2 * right == sizes).sum()),
            without_labels=int((truth.sizes() == 0).sum()),
            among_top=int(answered.are_true(answered.likeliest, classes).sum()),
            products=Total(terms @ terms.T),
            bins=Total(confidence_bins(chosen.probabilities, is_right)),
        )


def _counts(labels: pa.Array, **counted: Any) -> pa.Table:
    zeros = np.zeros(len(labels), np.int64)
    return pa.table({"label": labels, **{name: zeros + counted.get(name, 0) for name in _COUNTS}})


@dataclass(frozen=True)
class LabelTally(Composite):
    """The state from which the metrics of several labels a row are computed."""

    by_label: Sums  # A label's true rows, those that have no other, its chosen rows, and the right.
    rows: int
    answered: int
    exact: int  # The rows whose whole list is right.
    without_labels: int  # The answered rows to which no label applies.
    among_top: int  # The true labels that are among the ranked ones.
    # Of the numerator and the denominator that each row adds to micro-F1, for its variance.
    products: Total[Floats]
    bins: Total[Floats]

    def metrics(
        self, classifier: Classifier, top: int = 1, *, by_class: bool = True
    ) -> Metrics | None:
        """Compute the metrics, or return None if there was no row.

        A label that the model never saw is always missed, and gets a class after the model's.
        """
        if not self.rows:
            return None
        table = self.by_label.table()
        found, known = whole(table["label"]), classifier.labels
        unseen = found.filter(pc.invert(pc.is_in(found, known))).sort()
        labels = pa.concat_arrays([known.cast(found.type), unseen])
        numbers = RowLabels(found).class_numbers(labels)
        support, alone, chosen, right = (
            np.bincount(numbers, table[name].to_numpy(), len(labels)) for name in _COUNTS
        )
        sizes, answered, bins = support + chosen, max(self.answered, 1), self.bins.value
        precision, recall = right / chosen.clip(1), right / support.clip(1)
        f1, micro_f1 = 2 * right / sizes.clip(1), float(2 * right.sum() / max(sizes.sum(), 1))
        occurring = max(int((sizes > 0).sum()), 1)  # Only these enter the macro averages.
        macro_f1, commonest = float(f1.sum() / occurring), support.argmax()
        commonest_f1 = 2 * support.max() / (support.max() + answered)
        baseline_macro_f1 = float(commonest_f1 / max((support > 0).sum(), 1))
        if classifier.metric == "macro_f1":
            # By the delta method, as if the labels' mistakes were independent.
            squares = right * (2 - 2 * f1) ** 2 + (sizes - 2 * right) * f1**2
            score, variance = macro_f1, (squares / sizes.clip(1) ** 2).sum() / occurring**2
            baseline = baseline_macro_f1
        else:
            slopes = np.array([1, -micro_f1]) / max(sizes.sum(), 1)
            score, variance = micro_f1, slopes @ self.products.value @ slopes
            baseline = 2 * support.max() / (support.sum() + answered)
        columns = (precision, recall, f1, support.astype(int))
        return Metrics(
            rows=self.rows,
            accuracy=self.exact / answered,
            macro_f1=macro_f1,
            macro_precision=float(precision.sum() / occurring),
            macro_recall=float(recall.sum() / occurring),
            weighted_f1=float(f1 @ support / max(support.sum(), 1)),
            per_class=class_metrics(labels, *columns) if by_class else [],
            confusion=None,
            unseen_labels=unseen.to_pylist(),
            calibration_error=round(float(abs(bins[1] - bins[2]).sum() / max(chosen.sum(), 1)), 6),
            calibration=[
                ConfidenceBin(round(c / n, 6), r / n, int(n)) for n, c, r in bins.T.tolist() if n
            ],
            coverage=self.answered / self.rows,
            baseline_accuracy=float(max(alone[commonest], self.without_labels) / answered),
            baseline_macro_f1=baseline_macro_f1,
            metric=classifier.metric,
            score=score,
            interval=_interval(score, float(variance), self.answered),
            baseline_score=float(baseline),
            top=top if top > 1 else None,
            top_accuracy=float(self.among_top / max(support.sum(), 1)) if top > 1 else None,
            micro_f1=micro_f1,
            micro_precision=float(right.sum() / max(chosen.sum(), 1)),
            micro_recall=float(right.sum() / max(support.sum(), 1)),
        )


def _interval(score: float, variance: float, rows: int) -> Interval:
    """Compute the interval of a share that has this variance, which stays between 0 and 1."""
    return share_interval(score, score * (1 - score) / variance if variance > 1e-18 else rows)
