"""Declare a Param, with its getter and setter, for each column and each setting."""

from typing import Any, TypeVar

from pyspark.ml.param import Param, Params

from bowspark.errors import InputError, suggestion
from bowspark.settings import Settings
from bowspark.settings.keywords import settings_from_keywords
from bowspark.settings.values import KINDS, describe

Self = TypeVar("Self", bound="StageParams")


def _camel(key: str) -> str:
    first, *rest = key.partition(".")[2].split("_")
    return first + "".join(map(str.title, rest))


class StageParams(Params):
    """The Params of a stage, and their conversion to settings."""

    _COLUMNS: dict[str, str]  # Maps each Param that names a column to its default.
    _KEYS: dict[str, str]  # Maps each other Param to its setting.

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**self._COLUMNS)

    def setParams(self: Self, **params: Any) -> Self:
        """Set Params by keyword. None leaves one as it is."""
        for name in params:
            if not self.hasParam(name):
                names = (param.name for param in self.params)
                raise InputError(f"There is no Param {name}.{suggestion(name, names)}")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def value(self, name: str) -> Any:
        """Give a Param's value or default, or None if it has neither."""
        return self.getOrDefault(name) if self.isDefined(name) else None

    def columns(self) -> dict[str, str]:
        """Give the value of each Param that names a column."""
        return {name: self.value(name) for name in self._COLUMNS}

    def settings(self) -> Settings:
        """Build the settings that the Params stand for."""
        given = {key: self.value(name) for name, key in self._KEYS.items() if self.isSet(name)}
        return settings_from_keywords({"settings": given, "preset": self.value("preset")})


def _declare(kind: type[StageParams], columns: dict[str, str], sections: tuple[str, ...]) -> None:
    kind._COLUMNS = columns
    kind._KEYS = {_camel(key): key for key in KINDS if key.startswith(sections)}
    docs = {name: f"the name of the {name.removesuffix('Col')} column" for name in columns}
    docs |= {name: f"{key}: {describe(KINDS[key])}" for name, key in kind._KEYS.items()}
    for name, doc in (docs | {"preset": "accurate, or the defaults of sklearn or mllib"}).items():
        _add_param(kind, name, doc)


def _add_param(kind: type[StageParams], name: str, doc: str) -> None:
    title = name[0].upper() + name[1:]
    setattr(kind, name, Param(Params._dummy(), name, doc))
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
)
_add_param(
    ClassifierParams,
    "predictionAs",
    "what `prediction` holds: a `position` in labels, or the numeric `label` itself; `auto` is the "
    "position, but refuses a label column that an evaluator would mistake for positions",
)
