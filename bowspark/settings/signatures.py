"""Describe the settings as Python keywords, and add them to signatures and docstrings.

That serves `help` and notebooks. Editors read source and run nothing, so `scripts/reference`
writes the same keywords out for them.
"""

import inspect
import json
import types
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from textwrap import fill
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from bowspark.settings.conflicts import uses
from bowspark.settings.habits import HABITS
from bowspark.settings.keywords import KEYWORDS
from bowspark.settings.loading import PRESETS
from bowspark.settings.schema import DESCRIPTIONS, KINDS, default_of

Function = TypeVar("Function", bound=Callable[..., Any])
PATH = "str | PathLike[str]"
PRESET_ABOUT = (
    "A set of defaults to start from: `accurate`, or those of `sklearn` or `mllib`. Any setting "
    "that you give wins over it."
)
# These settings take more than their own types, which is converted before it is stored.
_WIDER = {
    "input.labels": PATH,
    "input.test_labels": PATH,
    "text.language": "str",
    "text.stop_words": f"{PATH} | Collection[str]",
    "vocabulary.terms": f"{PATH} | Collection[str]",
}
_FEATURES = ("text.", "vocabulary.", "weighting.")
OPTIONS_HEADING = "\n\nOther Parameters\n----------------\n"


@dataclass(frozen=True)
class Option:
    """One keyword of a function or a class."""

    name: str
    key: str  # The setting that it stands for. It is empty if it can set any.
    annotation: str
    about: str
    default: Any = None

    @cached_property
    def documented(self) -> str:
        """Its entry in a docstring."""
        default = "optional" if self.default is None else f"default {self.default!r}"
        about = fill(self.about, 92, initial_indent="    ", subsequent_indent="    ")
        return f"{self.name} : {self.annotation}, {default}\n{about}"


def annotation_of(kind: Any) -> str:
    """Write the type of the values that a keyword accepts for a setting of this type."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return annotation_of(arguments[0])
    if origin is Literal:
        return f"Literal[{', '.join(map(json.dumps, arguments))}]"
    if origin in (Union, types.UnionType):
        return " | ".join(annotation_of(own) for own in arguments if own is not type(None))
    if origin is tuple:
        item = annotation_of(arguments[0])
        return f"str | Sequence[{item}]" if arguments[1] is Ellipsis else f"Sequence[{item}]"
    return f"Mapping[Any, {annotation_of(arguments[1])}]" if origin is dict else kind.__name__


@cache
def all_options() -> list[Option]:
    """List every keyword: the three layers, then the settings, then other libraries' names."""
    layers = [
        Option("preset", "preset", annotation_of(Literal[tuple(PRESETS)]), PRESET_ABOUT),
        Option("config", "", PATH, "A TOML file of settings, on any storage."),
        Option(
            "settings",
            "",
            "Mapping[str, Any]",
            'Settings by their full names, as in `{"text.stemmer": "none"}`.',
        ),
    ]
    own = [
        Option(
            name,
            key,
            _WIDER.get(key) or annotation_of(KINDS[key]),
            DESCRIPTIONS[key],
            None if default_of(key) in ((), {}) else default_of(key),
        )
        for name, key in KEYWORDS.items()
    ]
    habits = [
        Option(name, habit.key, habit.annotation, f"scikit-learn's name for {habit.meaning}.")
        for name, habit in HABITS.items()
    ]
    return layers + own + habits


def options_of(command: str, *, on_spark: bool = True) -> list[Option]:
    """List the keywords that a command has a use for."""
    used = (option for option in all_options() if not option.key or uses(command, option.key))
    return [option for option in used if on_spark or not option.key.startswith("spark.")]


def vectorizer_options() -> list[Option]:
    """List the parameters of the scikit-learn vectorizer."""
    return _within(_FEATURES)


def classifier_options() -> list[Option]:
    """List the parameters of the scikit-learn classifier, which gives exactly one label a row."""
    without = ("model.multi_label", "model.target_precision")
    return _within(("input.text_col", *_FEATURES, "model."), without)


def _within(sections: tuple[str, ...], without: Sequence[str] = ()) -> list[Option]:
    """List `preset`, `settings`, and the keywords of the settings that start in these ways."""
    return [
        option
        for option in all_options()
        if option.name == "settings"
        or (option.key.startswith(("preset", *sections)) and option.key not in without)
    ]


def takes(options: Iterable[Option]) -> Callable[[Function], Function]:
    """Show these keywords in the place of a function's `**options`, and in its docstring."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        named = [own for own in signature.parameters.values() if own.kind != own.VAR_KEYWORD]
        added = [option for option in options if option.name not in signature.parameters]
        keywords = [
            inspect.Parameter(
                option.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=option.default,
                annotation=_Source(f"{option.annotation} | None"),
            )
            for option in added
        ]
        vars(function)["__signature__"] = signature.replace(parameters=named + keywords)
        vars(function)["options"] = added
        function.__doc__ = with_options(function.__doc__, added)
        return function

    return decorate


def with_options(docstring: str | None, options: Iterable[Option]) -> str:
    """Add a section on these keywords to a docstring, after its examples."""
    entries = "\n".join(option.documented for option in options)
    return f"{inspect.cleandoc(docstring or '')}{OPTIONS_HEADING}{entries}\n"


class _Source(str):
    """An annotation that a signature shows without quotes."""

    def __repr__(self) -> str:
        return str(self)
