"""Layer the defaults, a preset, a TOML file and overrides into one `Settings`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from bowspark.errors import InputError, listing
from bowspark.settings.presets import PRESETS
from bowspark.settings.schema import Settings
from bowspark.settings.values import checked

_SPARK_CONF = "spark.conf."
_PRESENCE = {"weighting.tf": "binary", "weighting.idf": "none", "weighting.norm": "none"}


def load_settings(
    *overrides: Mapping[str, Any], config: str | Path | None = None, preset: str | None = None
) -> Settings:
    """Overrides may be nested (`{"text": {"stemmer": ...}}`) or dotted. A later layer wins."""
    stored = _read_config(Path(config)) if config else {}
    stored_preset = stored.pop("preset", None)
    chosen: dict[str, Any] = {}
    for layer in (stored, *overrides):
        chosen.update(_flatten(layer))
    conf = {k.removeprefix(_SPARK_CONF): v for k, v in chosen.items() if k.startswith(_SPARK_CONF)}
    values = _preset(preset or stored_preset) | {"spark.conf": conf}
    if chosen.get("model.classifier") == "bernoulli":
        values |= _PRESENCE
    values |= {k: v for k, v in chosen.items() if not k.startswith(_SPARK_CONF)}
    return with_values(Settings(), values)


def with_values(settings: Settings, values: Mapping[str, Any]) -> Settings:
    for key, value in values.items():
        converted = checked(key, value)
        section, name = key.split(".")
        changed = replace(getattr(settings, section), **{name: converted})
        settings = replace(settings, **{section: changed})
    _check_together(settings)
    return settings


def parse_assignment(assignment: str) -> dict[str, Any]:
    """`section.key=value`, where the value is TOML or else a bare string."""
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


def _read_config(path: Path) -> dict[str, Any]:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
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


def _check_together(settings: Settings) -> None:
    text, weighting = settings.text, settings.weighting
    if text.ngrams[0] > text.ngrams[1]:
        raise InputError("text.ngrams runs backwards. Put the shorter length first, as in [1, 2].")
    if 0 < text.max_length < text.min_length:
        raise InputError("text.min_length is above text.max_length, so no word could pass.")
    if text.token_pattern is not None:
        _check_pattern(text.token_pattern)
    presence = (weighting.tf, weighting.idf, weighting.norm) == tuple(_PRESENCE.values())
    if settings.model.classifier == "bernoulli" and not presence:
        raise InputError(
            "model.classifier=bernoulli needs vectors of 0 and 1. Remove the weighting settings, "
            "or choose another classifier."
        )
    if settings.spark.engine == "embedded" and settings.spark.master:
        raise InputError("--master is for Spark, but the engine is embedded. Drop one of the two.")


def _check_pattern(pattern: str) -> None:
    try:
        groups = re.compile(pattern).groups
    except re.error as error:
        raise InputError(f"text.token_pattern is not a regular expression: {error}.") from None
    if groups > 1:
        raise InputError("text.token_pattern may capture one group. Write the others as (?:...).")
