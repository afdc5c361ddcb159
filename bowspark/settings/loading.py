"""Layer the defaults, a preset, a TOML file and overrides into one `Settings`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from bowspark.errors import InputError, listing
from bowspark.settings.conflicts import PRESENCE, check_together
from bowspark.settings.schema import SKLEARN_PATTERN, Settings, SparkSettings
from bowspark.settings.values import LANGUAGE_CODES, checked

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


# It is given the path of a config file, and the call's own settings for reaching that storage.
ReadFile = Callable[[str, SparkSettings], bytes]


def read_local_file(path: str, _: SparkSettings) -> bytes:
    """Read a config file from this machine's disk."""
    return Path(path).expanduser().read_bytes()


def load_settings(
    *overrides: Mapping[str, Any],
    config: str | Path | None = None,
    preset: str | None = None,
    read_file: ReadFile = read_local_file,
) -> Settings:
    """Layer the settings. A later layer wins, and `read_file` fetches `config`.

    Overrides may be nested (`{"text": {"stemmer": ...}}`) or dotted.
    """
    stored = _read_config(str(config), read_file, spark_settings(*overrides)) if config else {}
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
    chosen |= _stop_list_by_language(chosen, preset or stored_preset)
    direct = {key for layer in overrides for key, _ in _flatten(layer)}
    direct |= {"preset"} if preset else set()
    start = Settings(
        preset=preset or stored_preset, given=frozenset(chosen), direct=frozenset(direct)
    )
    return with_values(start, values | chosen)


def spark_settings(*overrides: Mapping[str, Any]) -> SparkSettings:
    """Give only the `spark` section of some overrides, with which a config file is reached."""
    pairs = (pair for layer in overrides for pair in _flatten(layer))
    return load_settings({key: value for key, value in pairs if key.startswith("spark.")}).spark


def _stop_list_by_language(chosen: Mapping[str, Any], preset: str | None) -> dict[str, str]:
    """Give the settings that a language's name stands for as `text.stop_words`, if it is one."""
    given = chosen.get("text.stop_words")
    if not isinstance(given, str) or given.lower() == "no":  # That is hardly meant as Norwegian.
        return {}
    language = LANGUAGE_CODES.get(given.lower(), given.lower())
    # NLTK's lists are files with just such names.
    if language not in LANGUAGE_CODES.values() or Path(given).is_file():
        return {}
    if checked("text.language", chosen.get("text.language", "auto")) not in ("auto", language):
        raise InputError(
            f"text.stop_words is {given}, but text.language is {chosen['text.language']}. Make "
            "them agree, or give the stop words as a list."
        )
    is_sklearns = preset == "sklearn" and language == "english"
    return {"text.language": language, "text.stop_words": "sklearn" if is_sklearns else "long"}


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


def _read_config(path: str, read_file: ReadFile, spark: SparkSettings) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(read_file(path, spark).decode("utf-8-sig"))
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
            # A class weight's name may be a label of any type.
            yield f"{prefix}{str(name).lower() if isinstance(name, bool) else name}", value


def _preset(name: str | None) -> dict[str, Any]:
    if name is None:
        return {}
    if not isinstance(name, str) or name not in PRESETS:
        raise InputError(f"There is no preset {name!r}. Choose from {listing(PRESETS)}.")
    return PRESETS[name]
