"""Write the reference of the Python names, from their signatures and docstrings."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

from docstring_parser import DocstringStyle, parse

import bowspark
from bowspark.settings.habits import ADVICE, HABITS

from .markdown import code, document, table
from .typed_keywords import added_options, own_docstring, source_signature

_INTRODUCTION = """\
[Python](../python.md) introduces these names with examples. Each function also takes, as keywords,
the [settings](settings.md) that are listed with it, and `help` describes them in place. `Path` is a
string or a path object, and `Column` is a list or a NumPy, pandas, Polars or Arrow column. The
examples need `import bowspark`, and `spark` is your SparkSession."""
# What the public functions return, or hold, without being exported themselves.
_OTHER_CLASSES = (
    "commands.ingest.IngestResult",
    "commands.erase.EraseResult",
    "commands.export.ExportedModel",
    "models.metrics.Metrics",
    "models.explanations.Explanation",
    "models.explanations.ClassWords",
    "lake.runs.stored_vectors.Vectors",
)
_INTERNAL = {
    "Model": ("vectorizer", "fitted_classifier", "fitted_topics", "with_classifier"),
}
_FIELD = re.compile(r"^    (\w+): (.+?)(?: = .+?)?(?:  # (.+))?$", re.MULTILINE)
_LONGEST_SIGNATURE = 96


def page() -> str:
    """Describe the functions, the classes, the estimators, and the names of other libraries."""
    public = [getattr(bowspark, name) for name in bowspark.__all__]
    others = [name.rpartition(".") for name in _OTHER_CLASSES]
    classes = [value for value in public if inspect.isclass(value)]
    classes += [getattr(import_module(f"bowspark.{module}"), name) for module, _, name in others]
    sections: dict[str, list[Any]] = {
        "Functions": [value for value in public if inspect.isfunction(value)],
        "Models, results and errors": classes,
        "bowspark.sklearn": [bowspark.sklearn.TextClassifier, bowspark.sklearn.TextVectorizer],
        "bowspark.ml": [getattr(bowspark.ml, name) for name in bowspark.ml.__all__],
    }
    blocks = []
    for heading, values in sections.items():
        blocks.append(f"## {heading}")
        for value in values:
            prefix = f"{heading.rpartition('.')[2]}." if "." in heading else ""
            described = _class(value) if inspect.isclass(value) else _function(value)
            blocks += [f"### {prefix}{value.__name__}", *described]
    return document("Reference: Python", _INTRODUCTION, *blocks, *_habits())


def _function(function: Callable[..., Any]) -> Iterator[str]:
    parameters, returned = source_signature(function)
    parameters.append("**options")
    signature = f"{function.__name__}({', '.join(parameters)}) -> {returned}"
    if len(signature) > _LONGEST_SIGNATURE:
        lines = "".join(f"    {parameter},\n" for parameter in parameters)
        signature = f"{function.__name__}(\n{lines}) -> {returned}"
    yield code("text", signature)
    yield from _docstring(function)
    options = (option for option in added_options(function) if option.name not in HABITS)
    if names := ", ".join(f"`{option.name}`" for option in options):
        yield f"Settings: {names}."


def _class(kind: type) -> Iterator[str]:
    """Describe a class. A field's meaning is the comment at the end of its line."""
    yield from _docstring(kind)
    hidden = _INTERNAL.get(kind.__name__, ())
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("bowspark.")]
    rows = []
    if is_dataclass(kind) and kind.__module__ != "bowspark.sklearn":
        names = {field.name for field in fields(kind)}.difference(hidden)
        found = (match for base in ours for match in _FIELD.findall(inspect.getsource(base)))
        rows = [(f"`{name}`", f"`{type_}`", about) for name, type_, about in found if name in names]
    for name, member in vars(kind).items():
        function: Any = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(function) and function.__module__.startswith("bowspark.")
        if is_ours and not name.startswith("_") and name not in hidden:
            parameters, returned = source_signature(function)
            arguments = ", ".join(re.sub(r": [^=]+?( = |$)", r"\1", own) for own in parameters[1:])
            shown = name if function is not member else f"{name}({arguments.replace(' = ', '=')})"
            rows.append((f"`{shown}`", f"`{returned.strip(chr(39))}`", own_docstring(function)))
    yield table(["Member", "Type", "Meaning"], rows)


def _docstring(value: object) -> Iterator[str]:
    text = own_docstring(value)
    prose, _, examples = text.partition("\n\nExamples\n--------\n")
    parsed = parse(prose, DocstringStyle.NUMPYDOC)
    yield (parsed.description or "").strip()
    rows = ((f"`{own.arg_name}`", own.description or "") for own in parsed.params)
    yield table(["Parameter", "Meaning"], rows)
    if parsed.returns:
        yield f"Returns: {parsed.returns.description}"
    if examples:
        yield code("pycon", examples)


def _habits() -> list[str]:
    works = ((f"`{name}`", habit.meaning) for name, habit in HABITS.items())
    return [
        "## Names from scikit-learn",
        "These keywords work wherever their settings do, except as Params of pyspark.ml.",
        table(["Keyword", "Stands for"], works),
        "These are refused, with this advice.",
        table(["Keyword", "Advice"], ((f"`{name}`", advice) for name, advice in ADVICE.items())),
    ]
