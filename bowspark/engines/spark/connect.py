"""Work through Spark Connect, which has no RDDs, accumulators, broadcasts or SparkContext."""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession, functions

from bowspark.engines.base import Keyed, States, T, Then, merge_into, merge_pair
from bowspark.engines.choice import CONNECT_MODE, CONNECT_PREFIX, has_connect_server
from bowspark.engines.spark.dataframe.read import spark_struct
from bowspark.engines.spark.dataframe.route import STATE, state_row
from bowspark.engines.spark.internals import active_context
from bowspark.engines.spark.jobs import carrying_errors, explaining
from bowspark.engines.spark.session import Session, Shared
from bowspark.engines.tasks import Parallelism
from bowspark.errors import InputError
from bowspark.progress import Progress
from bowspark.settings import SparkSettings

_USUAL_CORES = 16  # A Connect client cannot ask. Large input gets more tasks all the same.
_shipped: WeakKeyDictionary[Any, set[Path]] = WeakKeyDictionary()


def is_connect(spark: object) -> bool:
    """Tell whether a session or a DataFrame belongs to a client of Spark Connect."""
    return ".connect." in type(spark).__module__


def session_for(settings: SparkSettings, progress: Progress) -> Session:
    """Choose between Spark Connect and a classic session. Neither is started yet."""
    is_named = (settings.master or "").startswith(CONNECT_PREFIX)
    is_at_hand = settings.master is None and has_connect_server() and active_context() is None
    return (ConnectSession if is_named or is_at_hand else Session)(settings, progress)


def session_of(spark: SparkSession) -> Session:
    """Wrap the caller's session, and send its executors our code."""
    session = (ConnectSession if is_connect(spark) else Session)(SparkSettings(), Progress(), spark)
    session.ship_package()
    return session


@dataclass(frozen=True)
class _InClosure:
    value: bytes


class ConnectSession(Session):
    """A session for Spark Connect, which does all its work with DataFrames."""

    has_mllib = False
    has_accumulators = False

    def __init__(
        self, settings: SparkSettings, progress: Progress, spark: SparkSession | None = None
    ) -> None:
        super().__init__(settings, progress, spark)
        self.is_own_local = False
        self._is_ours = False
        self._was_in_connect_mode = CONNECT_MODE in os.environ

    def spark_session(self) -> SparkSession:
        """Give the caller's session, or else connect to the server that was named."""
        if self._spark is None and self._was_in_connect_mode and not self._settings.master:
            self._spark = SparkSession.getActiveSession()
        if self._spark is None:
            self._spark, self._is_ours = self._connect(), True
        return self._spark

    def is_local(self) -> bool:
        return False

    def parallelism(self) -> Parallelism:
        return Parallelism(_USUAL_CORES, self._settings.partitions)

    def executor_count(self) -> int:
        return _USUAL_CORES

    def arrived_cores(self) -> int:
        return 0

    def watched(self) -> AbstractContextManager[None]:
        self.ship_package()
        return explaining()

    def reduce(
        self, items: Sequence[T], work: Callable[[T], Iterable[Keyed]], then: Then | None, size: int
    ) -> States:
        with self.watched():
            return self.reduce_frame(self._state_frame(items, work), then, size)

    def collect(self, items: Sequence[T], work: Callable[[T], Iterable[Keyed]]) -> States:
        with self.watched():
            rows = self._state_frame(items, work).collect()
        return merge_into({}, (pickle.loads(row["keyed"]) for row in rows))

    def share(self, content: bytes) -> Shared:
        return _InClosure(content)

    def loaded_once(self, work: Callable[[Any], Iterable[Any]]) -> Callable[[Any], Iterable[Any]]:
        """Leave the work as it is, since only a broadcast stays in a worker."""
        return work

    def close(self) -> None:
        """End the session, if this object began it. The server goes on."""
        if self._spark and self._is_ours:
            self._spark.stop()
            if not self._was_in_connect_mode:  # Or pyspark would refuse a classic session later.
                os.environ.pop(CONNECT_MODE, None)

    def _connect(self) -> SparkSession:
        url = self._settings.master or os.environ.get("SPARK_REMOTE")
        if url is None:
            raise InputError("The Spark Connect session has ended. Start one, or pass --master.")
        try:
            with self.progress.aside("Connecting to Spark", "start_spark"), explaining():
                builder = SparkSession.Builder().remote(url).config(map=self._settings.conf)
                return builder.create() if url.startswith(CONNECT_PREFIX) else builder.getOrCreate()
        except ImportError:
            raise InputError(
                "Spark Connect needs more packages: pip install 'pyspark[connect]'."
            ) from None

    def _state_frame(self, items: Sequence[T], work: Callable[[T], Iterable[Keyed]]) -> DataFrame:
        # Pickled one by one, so that a task unpickles only its own.
        pickled = [cloudpickle.dumps(item) for item in items]

        def states(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for number in (n for batch in numbers for n in batch["id"].to_pylist()):
                yield from map(
                    state_row, merge_into({}, work(pickle.loads(pickled[number]))).items()
                )

        numbered = self.spark_session().range(0, len(items), 1, max(len(items), 1))
        return numbered.mapInArrow(carrying_errors(states), spark_struct(STATE))

    def _ship(self, archive: Path) -> None:
        sent = _shipped.setdefault(self.spark_session(), set())
        if archive not in sent:
            with explaining():
                self.spark_session().addArtifacts(str(archive), pyfile=True)
            sent.add(archive)

    def reduce_frame(self, states: DataFrame, then: Then | None, size: int) -> States:
        """Merge the states as `Session` does, but with `groupBy` in place of `reduceByKey`."""
        for finish in [then, None] if then else [None]:
            grouped = states.groupBy("key").agg(functions.collect_list("keyed").alias("keyed"))
            states = grouped.mapInArrow(carrying_errors(partial(_merged, finish)), states.schema)
        return dict(pickle.loads(row["keyed"]) for row in states.collect())


def _merged(then: Then | None, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for group in (group for batch in batches for group in batch["keyed"]):
        keys, states = zip(*(pickle.loads(keyed.as_buffer()) for keyed in group), strict=True)
        keyed = (keys[0], reduce(merge_pair, states))
        yield state_row(then(*keyed) if then else keyed)
