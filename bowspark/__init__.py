"""Turn a data lake of text into bag-of-words features and a classifier.

`train` learns from labelled text, `predict` labels new text, and `load` opens a model to score
texts in this process. `bowspark.sklearn` and `bowspark.ml` have estimators for scikit-learn and
pyspark.ml.

Examples
--------
>>> import bowspark
>>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
>>> run.model.predict(["free cash"])
['spam']
"""

from importlib import import_module
from typing import Any

from bowspark.errors import BowsparkError, InputError

__version__ = "0.3.0"
__all__ = [
    "ApplyResult",
    "AuditResult",
    "BowsparkError",
    "Evaluation",
    "InputError",
    "Model",
    "TrainResult",
    "audit",
    "bag",
    "erase",
    "evaluate",
    "export_model",
    "ingest",
    "keywords",
    "load",
    "predict",
    "search",
    "terms",
    "tokens",
    "topics",
    "train",
    "transform",
    "vectorize",
]
_MODULES = ("ml", "sklearn")


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `bowspark --help` and executors start quickly."""
    if name in __all__:
        return getattr(import_module("bowspark.api"), name)
    if name in _MODULES:
        return import_module(f"bowspark.{name}")
    raise AttributeError(f"module 'bowspark' has no attribute {name!r}")


def __dir__() -> list[str]:
    """List the public names, for completion and `help`, though they are not imported yet."""
    return sorted([*__all__, *_MODULES, "__version__"])
