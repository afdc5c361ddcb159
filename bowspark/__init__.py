"""A data lake of text to bag-of-words features and a classifier."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bowspark.errors import BowsparkError, InputError

if TYPE_CHECKING:
    from bowspark.api import load

__version__ = "0.1.0"
__all__ = ["BowsparkError", "InputError", "load"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `bowspark --help` and executors start quickly."""
    if name in __all__:
        return getattr(import_module("bowspark.api"), name)
    raise AttributeError(f"module 'bowspark' has no attribute {name!r}")
