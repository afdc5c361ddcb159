"""Layer the defaults, a preset, a TOML file and overrides into one `Settings`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from bowspark.errors import InputError, listing
from bowspark.settings.conflicts import PRESENCE, check_together
from bowspark.settings.schema import SKLEARN_PATTERN, Settings
from bowspark.settings.values import checked

_TABLES = ("spark.conf", "model.class_weights")  # Their keys are the user's own.
# Defaults that follow from the classifier.
_SUITED_TO: dict[str, dict[str, Any]] = {
    "bernoulli": PRESENCE,
    "nbsvm": {"weighting.tf": "binary"},
    "forest": {"vocabulary.max_terms": 2_048},
}
PRESETS: dict[str, dict[str, Any]] = {
    "accurate": {
        "text.stop_words": "none",
        "text.min_length": 1,
        "text.punctuation": True,
        "text.ngrams": (1, 2),
        "weighting.tf": "log",
        "weighting.ngram_weight": 0.5,
        "model.classifier": "auto",
        "model.strength": 0.5,
    },
    "sklearn": {
        "text.language": "english",
        "text.symbols": False,
        "text.token_pattern": SKLEARN_PATTERN,
        "text.min_length": 0,
        "text.max_length": 0,
        "text.stop_words": "none",
        "text.stemmer": "none",
        "vocabulary.max_terms": 2**27,
        "model.classifier": "multinomial",
        "model.smoothing": 1.0,
        "model.calibrate": False,
        "model.metric": "accuracy",
    },
    "mllib": {
        "text.language": "english",
        "text.symbols": False,
        "text.tokenizer": "mllib",
        "text.min_length": 0,
        "text.max_length": 0,
        "text.stop_words": "none",
        "text.stemmer": "none",
        "vocabulary.max_terms": 2**18,
        "weighting.idf": "mllib",
        "weighting.norm": "none",
        "model.classifier": "multinomial",
        "model.smoothing": 1.0,
        "model.calibrate": False,
        "model.metric": "accuracy",
    },
}


def _read_local_file(path: str) -> bytes:
    return Path(path).read_bytes()


def load_settings(
    *overrides: Mapping[str, Any],
    config: str | Path | None = None,
    preset: str | None = None,
    read_file: Callable[[str], bytes] = _read_local_file,
) -> Settings:
    """Layer the settings. A later layer wins, and `read_file` fetches `config`.

    Overrides may be nested (`{"text": {"stemmer": ...}}`) or dotted.
    """
    stored = _read_config(str(config), read_file) if config else {}
    stored_preset = stored.pop("preset", None)
    chosen: dict[str, Any] = {}
    for layer in (stored, *overrides):
        chosen.update(_flatten(layer))
    for table in _TABLES:
        if own := [key for key in chosen if key.startswith(f"{table}.")]:
            chosen[table] = {key.removeprefix(f"{table}."): chosen.pop(key) for key in own}
    values = dict(_preset(preset or stored_preset))
    if chosen.keys() & {"text.tokenizer", "text.token_pattern"}:  # It replaces the preset's.
        values |= {"text.tokenizer": "words", "text.token_pattern": None}
    values |= _SUITED_TO.get(str(chosen.get("model.classifier")).lower(), {})
    direct = {key for layer in overrides for key, _ in _flatten(layer)}
    direct |= {"preset"} if preset else set()
    start = Settings(
        preset=preset or stored_preset, given=frozenset(chosen), direct=frozenset(direct)
    )
    return with_values(start, values | chosen)


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """Return the settings with these dotted keys changed, after checking the new values."""
    for key, value in values.items():
        converted = checked(key, value)
        section, name = key.split(".")
        changed = replace(getattr(settings, section), **{name: converted})
        settings = replace(settings, **{section: changed})
    check_together(settings)
    return settings


def parse_assignment(assignment: str) -> dict[str, Any]:
    """Parse `section.key=value`, where the value is TOML or else a bare string."""
    key, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals:
        raise InputError(f"--set {key} has no value. Write it as --set section.key=value.")
    try:
        value = msgspec.toml.decode(f"value = {text}")["value"]
    except msgspec.DecodeError:
        return {key: text}
    if isinstance(value, int | float):
        with suppress(InputError):  # Where only text will do, 2024 is a name and not a number.
            return {key: checked(key, text)}
    return {key: value}


def _read_config(path: str, read_file: Callable[[str], bytes]) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(read_file(path).decode("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check --config."
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not UTF-8 TOML: {error}. conf/ has examples.") from None


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _preset(name: str | None) -> dict[str, Any]:
    if name is None:
        return {}
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from {listing(PRESETS)}.")
    return PRESETS[name]
