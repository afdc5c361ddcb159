"""A caller's own session, classic or Spark Connect. Connect has no RDDs and no SparkContext."""

import pickle
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial, reduce
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, functions

from bowspark.engines.base import States, Then, merge_pair
from bowspark.engines.spark.engine import SparkEngine
from bowspark.engines.spark.frame_batches import state_row
from bowspark.engines.spark.jobs import carrying_errors, explaining
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.shipping import ship_package
from bowspark.engines.tasks import Parallelism
from bowspark.lake.storage import Location, arrow_location, scheme_of
from bowspark.progress import Progress
from bowspark.settings import SparkSettings

_USUAL_CORES = 16  # A Connect client cannot ask. This only sets the number of buckets and shards.
_shipped: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def session_of(spark: SparkSession) -> Session:
    session = (ConnectSession if is_connect(spark) else Session)(SparkSettings(), Progress())
    session.sql = spark
    ship_package(session)
    return session


def locate_for(spark: SparkSession, path: str) -> Location | None:
    """None where only the server can see the path."""
    if not is_connect(spark):
        return SparkEngine(SparkSettings(), Progress()).locate(path)
    return arrow_location(path) if scheme_of(path) in (None, "file") else None


class ConnectSession(Session):
    has_mllib = False

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(_USUAL_CORES)

    def watched(self) -> AbstractContextManager[None]:
        return explaining()

    def ship(self, archive: Path) -> None:
        sent = _shipped.setdefault(self.sql, set())
        if archive not in sent:
            self.sql.addArtifacts(str(archive), pyfile=True)
            sent.add(archive)

    def reduce_frame(self, states: DataFrame, then: Then | None, size: int) -> States:
        """The same merges as under `reduceByKey`."""
        for finish in [then, None] if then else [None]:
            grouped = states.groupBy("key").agg(functions.collect_list("keyed").alias("keyed"))
            states = grouped.mapInArrow(carrying_errors(partial(_merged, finish)), states.schema)
        return dict(pickle.loads(row["keyed"]) for row in states.collect())


def _merged(then: Then | None, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for group in (group for batch in batches for group in batch["keyed"]):
        keys, states = zip(*(pickle.loads(keyed.as_buffer()) for keyed in group), strict=True)
        keyed = (keys[0], reduce(merge_pair, states))
        yield state_row(then(*keyed) if then else keyed)
