"""Read settings from Python's keyword arguments."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bowspark.errors import InputError, suggestion
from bowspark.settings.habits import ADVICE, HABITS, classifier_habits, settings_of_habits
from bowspark.settings.loading import PRESETS, ReadFile, load_settings, read_local_file, with_values
from bowspark.settings.schema import KINDS, Settings
from bowspark.settings.values import plain

# Each setting goes by its last name. These few would be unclear or taken twice.
_RENAMED = {
    "keywords.top": "top_keywords",
    "report.enabled": "report",
    "runs.keep": "keep_runs",
    "tune.enabled": "tune",
}
KEYWORDS = {_RENAMED.get(key, key.partition(".")[2]): key for key in KINDS}


def settings_from_keywords(
    keywords: Mapping[str, Any], read_file: ReadFile = read_local_file
) -> Settings:
    """Build the settings that keyword arguments stand for.

    None means the default. `settings`, `config` and `preset` are as on the command line.
    """
    given = {name: plain(value) for name, value in keywords.items() if value is not None}
    nested, config, preset = (given.pop(name, None) for name in ("settings", "config", "preset"))
    refuse_unknown(given, [*KEYWORDS, *HABITS])
    flat = {KEYWORDS[name]: value for name, value in given.items() if name in KEYWORDS}
    for key, (habit, value) in settings_of_habits(given).items():
        if key in flat:
            own = key.partition(".")[2]
            raise InputError(f"{habit} and {own} both set {key}. Give one of them.")
        flat[key] = value
    settings = load_settings(nested or {}, flat, config=config, preset=preset, read_file=read_file)
    later = classifier_habits(given, settings)
    settings = replace(settings, given=settings.given | {*later}, direct=settings.direct | {*later})
    return with_values(settings, later)


def warn_of_none(keywords: Mapping[str, Any], preset: object, stacklevel: int) -> None:
    """Warn where None keeps something on that it turns off in scikit-learn.

    `stacklevel` is what the caller would give to `warnings.warn`.
    """
    of_preset = PRESETS.get(str(preset), {})
    for name in ("stop_words", "norm"):
        if name in keywords and keywords[name] is None and of_preset.get(KEYWORDS[name]) != "none":
            warnings.warn(
                f"{name}=None means bowspark's default, and does not turn it off as in "
                f'scikit-learn. For that, give {name}="none". For the default, leave it out.',
                stacklevel=stacklevel + 1,
            )


def refuse_unknown(names: Iterable[str], known: list[str]) -> None:
    """Raise if a keyword is not among those known, and say what may have been meant."""
    for name in sorted(set(names).difference(known)):
        advice = f" {ADVICE[name]}" if name in ADVICE else suggestion(name, known)
        raise InputError(f"There is no option {name}.{advice}")
