"""Write the reference of the settings, from their schema."""

import inspect
import json
from dataclasses import fields, is_dataclass
from typing import Any

from bowspark.cli import bowspark
from bowspark.settings.keywords import KEYWORDS
from bowspark.settings.loading import PRESETS
from bowspark.settings.schema import DESCRIPTIONS, KINDS, Settings, default_of
from bowspark.settings.values import describe

from .markdown import document, table

_INTRODUCTION = """\
Give a setting as `--set section.key=value`, by its option if it has one, in a TOML file that
`--config` names, or in Python as a keyword: the key without its section, unless the table names
another. [The basics](../basics.md#settings) says which of those wins, and
[choosing settings](../choosing.md) says which are worth changing."""


def page() -> str:
    """Describe every setting, section by section, and then the presets."""
    blocks = []
    for section in fields(Settings):
        if is_dataclass(section.type):
            keys = (key for key in KINDS if key.startswith(f"{section.name}."))
            topic = inspect.cleandoc(section.type.__doc__ or "").split("\n")[0].partition(": ")[2]
            rows = table(["Setting", "Default", "Values", "Meaning"], map(_row, keys))
            blocks += [f"## {section.name}", f"This section is about {topic}", rows]
    changed = (key for key in KINDS if any(key in values for values in PRESETS.values()))
    presets = table(
        ["Setting", *(f"`{name}`" for name in PRESETS)],
        ([f"`{key}`", *(_shown(own.get(key)) for own in PRESETS.values())] for key in changed),
    )
    about_presets = "A preset changes these defaults. Any setting that you give wins over it."
    blocks += ["## Presets", about_presets, presets]
    return document("Reference: settings", _INTRODUCTION, *blocks)


def _row(key: str) -> list[str]:
    options = (own for command in bowspark.commands.values() for own in command.params)
    flags = dict.fromkeys(own.opts[0] for own in options if getattr(own, "key", None) == key)
    keywords = [f"{n}=" for n, own in KEYWORDS.items() if own == key and not key.endswith(f".{n}")]
    names = "<br>".join(f"`{name}`" for name in (key, *flags, *keywords))
    return [names, _shown(default_of(key)), describe(KINDS[key]), DESCRIPTIONS[key]]


def _shown(value: Any) -> str:
    if value in (None, (), {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
