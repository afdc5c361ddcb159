"""The defaults for rows that have several labels, and the settings that such rows rule out."""

from typing import Any

from bowspark.errors import InputError
from bowspark.settings.loading import PRESETS, with_values
from bowspark.settings.schema import Settings

_MODEL: dict[str, Any] = {"model.classifier": "svm", "model.strength": 2.0, "model.metric": "auto"}
_METRICS = ("auto", "micro_f1", "macro_f1")


def for_several_labels(settings: Settings) -> Settings:
    """Change the defaults to a linear model on the terms of the preset, or else of `accurate`."""
    values = _MODEL if settings.preset else PRESETS["accurate"] | _MODEL
    values = {key: value for key, value in values.items() if key not in settings.given}
    if "text.extra_stop_words" in settings.given:  # They add to the usual list.
        values.pop("text.stop_words", None)
    if settings.model.classifier == "nbsvm":  # It has its own term frequency.
        values.pop("weighting.tf", None)
    if settings.model.classifier == "auto":
        values["model.classifier"] = "svm"
    suited = with_values(settings, values | {"model.multi_label": True})
    _check(suited)
    return suited


def _check(settings: Settings) -> None:
    model = settings.model
    if model.is_naive_bayes or model.classifier == "forest":
        raise InputError(
            f"model.classifier={model.classifier} gives one label a row, and these rows have "
            "several. Remove that setting, or choose a linear one such as svm or logistic."
        )
    check_metric(model.metric, model.positive, has_lists=True)
    if model.target_precision is not None:
        raise InputError(
            "--target-precision is for one label a row, and these rows have several. Remove it. "
            "For more precision, give `predict` a --min-confidence."
        )


def check_metric(metric: str, positive: object, *, has_lists: bool) -> None:
    """Raise if `--metric` or `--positive` is for the other kind of model."""
    if not has_lists and metric == "micro_f1":
        raise InputError("With one label a row, micro-F1 is the accuracy. Give --metric accuracy.")
    if has_lists and metric not in _METRICS:
        raise InputError(f"--metric {metric} is for one label a row. Give micro_f1 or macro_f1.")
    if has_lists and positive is not None:
        raise InputError("--positive is for one label a row. Remove it: every label gets its F1.")
