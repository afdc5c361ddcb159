"""Run a fitted model on Spark's Python workers: send it to each of them once."""

import pickle
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pyspark import cloudpickle
from pyspark.sql import SparkSession, functions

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


def arrow_udf_of(spark: SparkSession) -> Callable[..., Any] | None:
    """Give `arrow_udf`, if both pyspark and the session's Spark have it, as they do from 4.1 on."""
    version = tuple(map(int, spark.version.split(".")[:2]))
    return getattr(functions, "arrow_udf", None) if version >= (4, 1) else None
