"""What a classifier is to be good at, and how good its out-of-fold scores are by that metric."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bowspark.arrays import Floats, Ints, Mask
from bowspark.errors import InputError, brief, listing
from bowspark.features.labels import label_meaning
from bowspark.models.classifier import Classifier
from bowspark.models.decision import Decision, Offsets, fit_temperature
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.ranking import Ranking
from bowspark.models.thresholds import (
    best_f1_threshold,
    f1_by_class,
    macro_f1_offsets,
    margins,
    standard_error,
)
from bowspark.settings import ModelSettings
from bowspark.settings.multilabel import check_metric

METRIC_NAMES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "micro_f1": "micro-F1",
    "f1": "F1",
    "average_precision": "average precision",
}
OF_ONE_CLASS = ("f1", "average_precision")

_RARE = 0.5  # A rare class has at most this many rows for each one of the commonest.
_IGNORED_RECALL = 0.2
_LEAST_IGNORED_ROWS = 5
# Accuracy is no better than the baseline's if it mends less than this share of its mistakes.
_LEAST_MENDED = 0.2
_MOST_OFFSET = 700  # MLlib's copy holds exp(-offset), which must not round to zero.


@dataclass(frozen=True)
class Validation:
    """Scores of training rows, each from a model that did not train on that row."""

    scores: Floats  # A row for each text and a column for each class.
    classes: Ints
    weights: Floats | None = None  # How many rows each stands for, if rare classes were topped up.

    @classmethod
    def empty(cls) -> "Validation":
        """Make the validation of no rows."""
        return cls(np.zeros((0, 1)), np.zeros(0, int))

    def row_weights(self) -> Floats:
        """Return each row's weight."""
        return np.ones(len(self.classes)) if self.weights is None else self.weights

    def temperature(self) -> float:
        """Find the temperature that calibrates these scores."""
        return fit_temperature(self.scores, self.classes, self.weights)


@dataclass(frozen=True)
class Judgement:
    """A validation's figure by one metric, under the thresholds that are best for that metric."""

    score: float
    noise: float  # About the standard error of the score.
    offsets: Offsets | None = None  # The thresholds, as `Decision` takes them.


@dataclass(frozen=True)
class Objective:
    """The metric that chooses among models and thresholds, and what it knows of the classes."""

    settings: ModelSettings
    metric: str
    positive: int | None  # The class that F1 and average precision are of.
    class_rows: Floats  # Each row counts by its weight.
    class_weights: Floats
    ignored: tuple[int, ...] = ()  # The classes for whose sake the default gave up accuracy.

    @classmethod
    def of(
        cls,
        settings: ModelSettings,
        labels: list[Any],
        class_rows: Floats,
        class_weights: Floats | None = None,
        class_totals: Floats | None = None,
    ) -> "Objective":
        """Read the objective from the settings. `auto` is accuracy until it is `settled`.

        Where rows have weights, `class_totals` has their sum in each class.
        """
        metric = "accuracy" if settings.metric == "auto" else settings.metric
        positive = positive_class(settings.positive, labels, class_rows)
        _check_has_positive(metric, positive, labels)
        weights = np.ones(len(labels)) if class_weights is None else class_weights
        totals = class_rows if class_totals is None else class_totals
        return cls(settings, metric, positive, totals, weights)

    @property
    def needs_validation(self) -> bool:
        """Whether calibration, thresholds or abstention call for out-of-fold scores."""
        settings = self.settings
        is_asked = settings.calibrate or settings.target_precision is not None
        return is_asked or self.metric != "accuracy" or bool(self._guarded_classes().any())

    def settled(self, validations: Iterable[Validation]) -> "Objective":
        """Turn `auto` to macro-F1 if the most accurate of these validations would be useless.

        That is, if it all but ignores a rare class, and hardly beats always giving the commonest.
        """
        guarded = self._guarded_classes()
        if self.metric != "accuracy" or not guarded.any():
            return self
        best = max(validations, key=lambda validation: self.judge(validation).score)
        if not len(best.classes):
            return self
        weights, count = best.row_weights(), len(guarded)
        is_right = Decision().classes(best.scores) == best.classes
        rows, right = (np.bincount(best.classes, w, count) for w in (weights, weights * is_right))
        is_known = np.bincount(best.classes, minlength=count) >= _LEAST_IGNORED_ROWS
        ignored = np.flatnonzero(guarded & is_known & (right < _IGNORED_RECALL * rows))
        is_better = right.sum() - rows.max() >= _LEAST_MENDED * (rows.sum() - rows.max())
        if is_better or not len(ignored):
            return self
        return replace(self, metric="macro_f1", ignored=tuple(ignored.tolist()))

    def best(self, validations: Iterable[Validation]) -> int:
        """Return the position of the best validation. A tie goes to the first."""
        return int(np.argmax([self.judge(validation).score for validation in validations]))

    def judge(self, validation: Validation) -> Judgement:
        """Choose the thresholds that suit the metric, and score the validation with them."""
        if not len(validation.classes):
            return Judgement(0.0, 0.0)
        if self.metric == "accuracy" or len(self.class_rows) == 1:
            return self._accuracy(validation)
        if self.metric == "macro_f1":
            return _macro_f1(validation)
        return self._of_positive_class(validation)

    def _guarded_classes(self) -> Mask:
        """Mark the rare classes that the default looks after. Class weights take that over."""
        is_default = self.settings.metric == "auto" and self.settings.class_weights == "none"
        return is_default & (self.class_rows <= _RARE * self.class_rows.max())

    def _accuracy(self, validation: Validation) -> Judgement:
        worth = validation.row_weights() * self.class_weights[validation.classes]
        is_right = Decision().classes(validation.scores) == validation.classes
        accuracy = float(worth[is_right].sum() / worth.sum())
        return Judgement(round(accuracy, 12), standard_error(accuracy, len(worth)))

    def _of_positive_class(self, validation: Validation) -> Judgement:
        positive = self.positive or 0
        is_positive = validation.classes == positive
        if not is_positive.any():
            return Judgement(0.0, 0.0)
        leads = margins(validation.scores, positive)
        threshold = best_f1_threshold(leads, is_positive, validation.weights)
        offsets = np.zeros(len(self.class_rows))
        offsets[positive] = -threshold.value
        score = threshold.f1
        if self.metric == "average_precision":  # It has no threshold, so that of F1 is kept.
            score = Ranking.of(leads, is_positive, validation.weights).average_precision()
        return Judgement(score, standard_error(score, is_positive.sum()), _stored(offsets))


def positive_class(name: object, labels: list[Any], class_rows: Floats) -> int | None:
    """Find the class that `--positive` names.

    Without a name, of two classes it is the rare one or, if neither is rare, the second.
    """
    if name is None:
        return int(class_rows[0] > _RARE * class_rows[1]) if len(labels) == 2 else None
    meanings = [label_meaning(label) for label in labels]
    for wanted, among in ((name, labels), (label_meaning(name), meanings)):
        if wanted in among:
            return among.index(wanted)
    raise InputError(
        f"--positive is {brief(name)}, but no training row has that label. Choose from "
        f"{listing(map(brief, labels))}."
    )


def judged_by(
    classifier: Classifier, class_rows: list[int], metric: str = "auto", positive: object = None
) -> Classifier:
    """Return the classifier as it is to be measured: by its own metric and class, or by others."""
    metric = classifier.metric if metric == "auto" else metric
    check_metric(metric, positive, has_lists=isinstance(classifier, MultilabelClassifier))
    if isinstance(classifier, MultilabelClassifier):
        return replace(classifier, metric=metric)
    labels, number = classifier.labels.to_pylist(), classifier.positive
    if positive is not None or number is None:
        number = positive_class(positive, labels, np.array(class_rows, float))
    _check_has_positive(metric, number, labels)
    return replace(classifier, metric=metric, positive=number)


def _check_has_positive(metric: str, positive: int | None, labels: list[Any]) -> None:
    """Raise if the metric is of one class, and it is not known which."""
    if metric in OF_ONE_CLASS and positive is None:
        raise InputError(
            f"--metric {metric} is of one class, and the labels are {listing(map(brief, labels))}. "
            "Name one with --positive, or give --metric macro_f1."
        )


def _macro_f1(validation: Validation) -> Judgement:
    scores, classes, weights = validation.scores, validation.classes, validation.row_weights()
    count = scores.shape[1]
    scale = validation.temperature() if count > 2 else 1.0
    offsets = _stored(macro_f1_offsets(scores, classes, weights, scale))
    predicted, rows = Decision(offsets=offsets).classes(scores), np.bincount(classes, None, count)
    f1 = f1_by_class(classes, predicted, weights, count)[rows > 0]
    noise = np.sqrt((f1 * (1 - f1) / rows[rows > 0]).sum()) / len(f1)
    return Judgement(float(f1.mean()), float(noise), offsets)


def _stored(offsets: Floats) -> Offsets | None:
    """Make the least offset zero, and round them, so that every engine finds the same."""
    rounded = np.minimum(offsets - offsets.min(), _MOST_OFFSET).round(8)
    return tuple(rounded.tolist()) if rounded.any() else None
