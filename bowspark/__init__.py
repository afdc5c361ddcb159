"""Turn a data lake of text into bag-of-words features and a classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bowspark.errors import BowsparkError, InputError

if TYPE_CHECKING:
    from bowspark.api import (
        audit,
        bag,
        erase,
        evaluate,
        export_model,
        ingest,
        keywords,
        load,
        predict,
        search,
        terms,
        tokens,
        topics,
        train,
        transform,
        vectorize,
    )

__version__ = "0.3.0"
__all__ = [
    "BowsparkError",
    "InputError",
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


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `bowspark --help` and executors start quickly."""
    if name in __all__:
        return getattr(import_module("bowspark.api"), name)
    if name in ("ml", "sklearn"):
        return import_module(f"bowspark.{name}")
    raise AttributeError(f"module 'bowspark' has no attribute {name!r}")
