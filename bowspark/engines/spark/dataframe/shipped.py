"""Send a fitted model to each of Spark's Python workers once.

This is outside `bowspark.ml`, so that a worker need not import `pyspark.ml` to load it.
"""

import pickle
import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pyspark import cloudpickle

from bowspark.engines.spark.session import Session, Shared

T = TypeVar("T")
_MOST_MODELS_IN_A_WORKER = 4


@dataclass(frozen=True)
class Shipped(Generic[T]):
    """A model, or a function that holds one, on its way to the workers."""

    key: str  # The copies that tasks get are equal by this.
    pickled: Shared = field(compare=False)

    @classmethod
    def of(cls, session: Session, value: T) -> "Shipped[T]":
        return cls(uuid.uuid4().hex, session.share(cloudpickle.dumps(value)))

    def load(self) -> T:
        """Unpickle it, once in each worker process however many tasks and queries use it."""
        return _unpickled(self)


@lru_cache(_MOST_MODELS_IN_A_WORKER)
def _unpickled(shipped: Shipped[Any]) -> Any:
    return pickle.loads(shipped.pickled.value)
