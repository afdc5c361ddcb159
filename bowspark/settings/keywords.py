"""Read settings from Python's keyword arguments."""

import os
from collections.abc import Mapping
from typing import Any

from bowspark.errors import InputError, suggestion
from bowspark.settings.loading import load_settings
from bowspark.settings.schema import Settings
from bowspark.settings.values import KINDS

# Each setting goes by its last name. These few would be unclear or taken twice.
KEYWORDS = {key.partition(".")[2]: key for key in KINDS if not key.endswith(".enabled")} | {
    "keep": "input.keep",
    "keep_runs": "runs.keep",
    "top": "predict.top",
    "top_keywords": "keywords.top",
    "tune": "tune.enabled",
}


def settings_from_keywords(keywords: Mapping[str, Any]) -> Settings:
    """Build the settings that keyword arguments stand for.

    None means the default. `settings`, `config` and `preset` are as on the command line.
    """
    given = {name: _plain(value) for name, value in keywords.items() if value is not None}
    nested, config, preset = (given.pop(name, None) for name in ("settings", "config", "preset"))
    if unknown := given.keys() - KEYWORDS.keys():
        raise InputError(f"There is no option {min(unknown)}.{suggestion(min(unknown), KEYWORDS)}")
    flat = {KEYWORDS[name]: value for name, value in given.items()}
    return load_settings(nested or {}, flat, config=config, preset=preset)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    # A parameter grid may hold NumPy's values.
    return value.tolist() if hasattr(value, "tolist") else value
