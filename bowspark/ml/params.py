"""Declare a Param, with its getter and setter, for each column and each setting."""

import re
from dataclasses import replace
from typing import Any, TypeVar

from pyspark.ml.param import Param, Params

from bowspark.errors import InputError, suggestion
from bowspark.settings import Settings
from bowspark.settings.keywords import KEYWORDS, settings_from_keywords
from bowspark.settings.schema import KINDS
from bowspark.settings.signatures import Option, all_options
from bowspark.settings.values import describe, plain

Self = TypeVar("Self", bound="StageParams")


def _camel(key: str) -> str:
    first, *rest = key.partition(".")[2].split("_")
    return first + "".join(map(str.title, rest))


class StageParams(Params):
    """The Params of a stage, and their conversion to settings."""

    OPTIONS: list[Option]  # Every Param, with its type and its description.
    _COLUMNS: dict[str, str]  # Maps each Param that names a column to its default.
    _KEYS: dict[str, str]  # Maps each other Param to its setting.

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**self._COLUMNS)

    def setParams(self: Self, **params: Any) -> Self:
        """Set Params by keyword. None leaves one as it is."""
        for name in params:
            if not self.hasParam(name):
                raise InputError(f"There is no Param {name}.{self._meant_by(name)}")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def value(self, name: str) -> Any:
        """Give a Param's value or default, or None if it has neither."""
        return self.getOrDefault(name) if self.isDefined(name) else None

    def columns(self) -> dict[str, str]:
        """Give the value of each Param that names a column."""
        return {name: self.value(name) for name in self._COLUMNS}

    def text_columns(self) -> tuple[str, ...]:
        """Name the columns that hold the text."""
        is_one = self.isSet("inputCol") or not self.value("inputCols")
        several = self.value("inputCol" if is_one else "inputCols")
        return (several,) if isinstance(several, str) else tuple(several)

    def settings(self) -> Settings:
        """Build the settings that the Params stand for."""
        given = {key: self.value(name) for name, key in self._KEYS.items() if self.isSet(name)}
        return settings_from_keywords({"settings": given, "preset": self.value("preset")})

    def _meant_by(self, name: str) -> str:
        """Suggest a Param for a name that is misspelled, or is another interface's."""
        snake = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
        keys = (option.key for option in all_options() if option.name in (name, snake))
        if own := [_camel(key) for key in keys if key in self._KEYS.values()]:
            return f" Use {own[0]}."
        return suggestion(name, (param.name for param in self.params))


def _declare(
    kind: type[StageParams], columns: dict[str, str], sections: tuple[str, ...], *more: Option
) -> None:
    """Give a class a Param for each of these columns, and for each setting of these sections."""
    settings = [o for o in all_options() if o.name in KEYWORDS and o.key.startswith(sections)]
    kind._COLUMNS = columns
    kind._KEYS = {_camel(option.key): option.key for option in settings}
    kind.OPTIONS = [
        *(
            Option(name, "", "str", f"The name of the {name.removesuffix('Col')} column.", default)
            for name, default in columns.items()
        ),
        Option("inputCols", "", "Sequence[str]", "Columns to join, unless inputCol is set."),
        *more,
        *(option for option in all_options() if option.name == "preset"),
        *(replace(option, name=_camel(option.key)) for option in settings),
    ]
    for option in kind.OPTIONS:
        values = f" {option.key} is {describe(KINDS[option.key])}." if option.key in KINDS else ""
        _add_param(kind, option.name, option.about + values)


def _add_param(kind: type[StageParams], name: str, doc: str) -> None:
    title = name[0].upper() + name[1:]
    # Spark saves Params as JSON, which has no place for NumPy's numbers.
    setattr(kind, name, Param(Params._dummy(), name, doc, typeConverter=plain))
    setattr(kind, f"get{title}", lambda self: self.value(name))
    setattr(kind, f"set{title}", lambda self, value: self._set(**{name: value}))


class VectorizerParams(StageParams):
    """The Params of `TextVectorizer` and its model."""


class ClassifierParams(StageParams):
    """The Params of `TextClassifier` and its model."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(predictionAs="auto")


_FEATURES = ("text.", "vocabulary.", "weighting.")
_OUTPUTS = ("prediction", "rawPrediction", "probability", "predictedLabel", "labelIndex")
_declare(VectorizerParams, {"inputCol": "text", "outputCol": "features"}, _FEATURES)
_declare(
    ClassifierParams,
    {"inputCol": "text", "labelCol": "label", **{f"{name}Col": name for name in _OUTPUTS}},
    (*_FEATURES, "model.", "input.weight_col"),
    Option(
        "predictionAs",
        "",
        'Literal["auto", "position", "label"]',
        "What `prediction` holds: a `position` in `labels`, or the numeric `label` itself. `auto` "
        "is the position, but refuses a label column that an evaluator would take for positions.",
        "auto",
    ),
)
