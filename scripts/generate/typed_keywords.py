"""Write the settings out as typed keywords, since editors read source and run nothing."""

import ast
import inspect
from collections.abc import Callable, Iterable
from textwrap import dedent, indent
from typing import Any

import bowspark
from bowspark.settings.signatures import (
    OPTIONS_HEADING,
    Option,
    classifier_options,
    vectorizer_options,
)

_NOTICE = "# scripts/reference writes this file from settings/schema.py. Do not edit it.\n"
_IMPORTS = """\
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal
"""
_STUB_IMPORTS = """\
from collections.abc import Iterable

from bowspark import ml as ml, sklearn as sklearn
from bowspark.api.arguments import Column, Path
from bowspark.commands.erase import EraseResult
from bowspark.commands.export import ExportedModel
from bowspark.commands.ingest import IngestResult
from bowspark.commands.search import Hit
from bowspark.commands.terms import TermCount
"""


def estimator_parameters() -> str:
    """Write the dataclasses that give the scikit-learn estimators their parameters."""
    shared = vectorizer_options()
    own = [option for option in classifier_options() if option not in shared]
    declared = "\n\n@dataclass(kw_only=True, repr=False, eq=False)\nclass "
    return (
        f'{_NOTICE}"""The parameters of the scikit-learn estimators."""\n\n'
        f"{_IMPORTS}from dataclasses import dataclass\n"
        f"{declared}VectorizerParameters:\n{_fields(shared, ' = None')}"
        f"{declared}ClassifierParameters(VectorizerParameters):\n{_fields(own, ' = None')}"
    )


def stage_keywords() -> str:
    """Write the types of the keywords that the pyspark.ml estimators take."""
    from bowspark.ml import TextClassifier, TextVectorizer

    classes = (
        f"\n\nclass {name}Keywords(TypedDict, total=False):\n"
        + _fields(added_options(vars(kind)["__init__"]))
        for name, kind in {"Vectorizer": TextVectorizer, "Classifier": TextClassifier}.items()
    )
    about = '"""The keywords of the pyspark.ml estimators."""'
    return f"{_NOTICE}{about}\n\n{_IMPORTS}from typing import TypedDict\n{''.join(classes)}"


def package_stub() -> str:
    """Write the package's stub, in which each function names every setting that it takes."""
    public = {name: getattr(bowspark, name) for name in bowspark.__all__}
    classes = {name: value for name, value in public.items() if inspect.isclass(value)}
    exports = (f"from {kind.__module__} import {n} as {n}\n" for n, kind in classes.items())
    functions = (_stub(value) for name, value in public.items() if name not in classes)
    return (
        f"{_NOTICE}{_IMPORTS}{_STUB_IMPORTS}{''.join(exports)}\n"
        f"__version__: str\n__all__ = {bowspark.__all__!r}\n\n" + "\n".join(functions)
    )


def added_options(function: Callable[..., Any]) -> list[Option]:
    """List the keywords that `takes` has given a function."""
    return list(vars(function).get("options", ()))


def own_docstring(value: object) -> str:
    """Give a docstring as it stands in the source, without the section on settings."""
    return inspect.cleandoc(value.__doc__ or "").partition(OPTIONS_HEADING)[0]


def source_signature(function: Callable[..., Any]) -> tuple[list[str], str]:
    """Give a function's named parameters and its return type, as its source spells them."""
    node = ast.parse(dedent(inspect.getsource(function))).body[0]
    if not (isinstance(node, ast.FunctionDef) and node.returns):
        raise TypeError(f"{function} is no function with a return type.")
    named = node.args
    defaults = [None] * (len(named.args) - len(named.defaults)) + named.defaults

    def spelled(parameter: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(parameter) + (f" = {ast.unparse(default)}" if default else "")

    keywords = list(map(spelled, named.kwonlyargs, named.kw_defaults))
    parameters = [*map(spelled, named.args, defaults), *(["*", *keywords] if keywords else [])]
    return parameters, ast.unparse(node.returns)


def _stub(function: Callable[..., Any]) -> str:
    parameters, returned = source_signature(function)
    parameters += [] if "*" in parameters else ["*"]
    parameters += [
        f"{o.name}: {o.annotation} | None = {o.default!r}" for o in added_options(function)
    ]
    body = indent(",\n".join(parameters), "    ")
    docstring = indent(f'"""{own_docstring(function)}\n"""', "    ")
    return f"def {function.__name__}(\n{body},\n) -> {returned}:\n{docstring}\n"


def _fields(options: Iterable[Option], default: str = "") -> str:
    return "".join(f"    {own.name}: {own.annotation} | None{default}\n" for own in options)
