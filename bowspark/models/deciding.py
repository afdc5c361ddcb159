"""Give a fitted classifier its temperature, its thresholds, and the confidence that it needs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bowspark.errors import InputError, brief, listing
from bowspark.models.classifier import Classifier
from bowspark.models.decision import fit_with_intercepts
from bowspark.models.objective import METRIC_NAMES, Objective, Validation
from bowspark.models.thresholds import least_confidence


@dataclass(frozen=True)
class Decided:
    """A classifier that is ready to decide, and what the summary says about how it does."""

    classifier: Classifier
    description: dict[str, Any]
    notes: list[str]


def decide(classifier: Classifier, objective: Objective, validation: Validation) -> Decided:
    """Learn from out-of-fold scores how the classifier's scores are to become answers."""
    objective = objective.settled([validation])
    settings, offsets = objective.settings, objective.judge(validation).offsets
    temperature, intercepts = 1.0, None
    if settings.calibrate and offsets:
        rows = (validation.scores, validation.classes, validation.row_weights())
        temperature, intercepts = fit_with_intercepts(*rows, objective.class_rows)
    elif settings.calibrate:  # Without thresholds, the winner must stay the likeliest class.
        temperature = validation.temperature()
    classifier = replace(
        classifier,
        temperature=temperature,
        intercepts=intercepts,
        offsets=offsets,
        metric=objective.metric,
        positive=objective.positive,
    )
    description: dict[str, Any] = {"temperature": classifier.temperature}
    if objective.metric != "accuracy":
        description["metric"] = objective.metric
    if classifier.offsets and len(classifier.labels) == 2:
        threshold = classifier.decision().threshold(objective.positive or 0)
        description["threshold"] = float(f"{threshold:.4g}")
    notes = _threshold_notes(classifier, objective, validation)
    if settings.target_precision is not None:
        least = _needed_confidence(classifier, objective, validation, settings.target_precision)
        classifier = replace(classifier, min_confidence=least)
        description["min_confidence"] = float(f"{least:.4g}")
        notes.append(_abstention_note(classifier, validation, settings.target_precision))
    return Decided(classifier, description, notes)


def _needed_confidence(
    classifier: Classifier, objective: Objective, validation: Validation, target: float
) -> float:
    """Find the least confidence at which the answers reach the target precision.

    With `--positive`, the answers of that class must reach it by themselves too: if it is rare,
    the others would hide its mistakes.
    """
    found = classifier.decision().predict(validation.scores)
    is_right, weights = found.classes == validation.classes, validation.row_weights()
    judged = {"rows": np.ones(len(weights), bool)}
    if objective.settings.positive is not None:
        name = f"rows predicted as {brief(objective.settings.positive)}"
        judged[name] = found.classes == objective.positive
    least = 0.0
    for name, rows in judged.items():
        own = least_confidence(found.probabilities[rows], is_right[rows], weights[rows], target)
        if own is None:
            raise InputError(
                f"No confidence gives --target-precision {target} on the {rows.sum():,} validation "
                f"{name}, of which {is_right[rows].sum():,} are right. Lower the target, add "
                "training rows, or try --tune."
            )
        least = max(least, own)
    return round(least, 10)  # So that every engine finds the same.


def _abstention_note(classifier: Classifier, validation: Validation, target: float) -> str:
    if not classifier.min_confidence:
        return f"Validation reaches a precision of {100 * target:g}% without abstaining."
    abstains = classifier.decision().predict(validation.scores).abstains
    return (
        f"For a precision of {100 * target:g}%, the model abstains below a confidence of "
        f"{classifier.min_confidence:.4g}. It answered "
        f"{np.average(~abstains, weights=validation.weights):.1%} of the validation rows."
    )


def _threshold_notes(
    classifier: Classifier, objective: Objective, validation: Validation
) -> list[str]:
    if objective.ignored:
        ignored = listing(map(brief, classifier.labels.take(list(objective.ignored)).to_pylist()))
        outcome = "were chosen for macro-F1" if classifier.offsets else "did not help macro-F1"
        return [
            f"The most accurate decision would all but ignore {ignored}, and hardly beat always "
            f"giving the commonest label. Thresholds {outcome}. To choose otherwise, give --metric."
        ]
    if objective.metric != "accuracy" and len(np.unique(validation.classes)) < 2:
        return [f"Too few rows to choose thresholds for {METRIC_NAMES[objective.metric]}."]
    if objective.settings.positive is not None and objective.settings.metric == "auto":
        return [
            f"--positive does not choose the metric, so the model and its gate go by "
            f"{METRIC_NAMES[objective.metric]}. To go by the F1 of that class, give --metric f1."
        ]
    return []
