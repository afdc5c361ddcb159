"""Get a Spark session: the caller's, spark-submit's, or a quiet local one of our own."""

import os
import pickle
import re
import warnings
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession

from bowspark.engines.allocator import WORKER_ENVIRONMENT
from bowspark.engines.base import States, Then
from bowspark.engines.choice import is_submitted
from bowspark.engines.spark.jobs import reduced, watched
from bowspark.engines.spark.local import launch_jvm, local_conf, start_workers, worker_conf
from bowspark.engines.spark.shipping import ship_package
from bowspark.engines.tasks import Parallelism
from bowspark.errors import InputError
from bowspark.lake.storage import Location
from bowspark.progress import Progress
from bowspark.settings import SparkSettings

_LOCAL_MASTER = re.compile(r"local(\[.*\])?")
NO_CONNECT = "Commands need RDDs, which Spark Connect lacks. Use bowspark.ml, or spark-submit."
_DEFAULT_CONF = {
    "spark.app.name": "bowspark",
    # Batches of text that stay in the processor's cache, and few calls to move them.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "2000",
    "spark.sql.parquet.columnarReaderBatchSize": "512",
    "spark.buffer.size": str(2**20),
    "spark.sql.maxConcurrentOutputFileWriters": "8",  # Spares a sort before each write.
    **{f"spark.executorEnv.{n}": os.environ.get(n, v) for n, v in WORKER_ENVIRONMENT.items()},
}


def is_local_master(master: str) -> bool:
    return _LOCAL_MASTER.fullmatch(master) is not None


class Session:
    """Starts Spark when it is first needed, and stops only what it started."""

    has_mllib = True

    def __init__(self, settings: SparkSettings, progress: Progress) -> None:
        self._settings, self.progress = settings, progress
        self._borrowed = SparkContext._active_spark_context
        self._started: SparkContext | None = None
        self.shared_folder: Location | None = None  # One that every executor can write.
        is_given = self._borrowed is not None or is_submitted()
        self.is_own_local = not is_given and is_local_master(settings.master or "local")

    @cached_property
    def context(self) -> SparkContext:
        if self._borrowed is None:
            self.progress.step("Starting Spark")
            self._started = self._start()
        context = self._borrowed or self._started
        assert context is not None
        return context

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(self.context.defaultParallelism, self._settings.partitions)

    def watched(self) -> AbstractContextManager[None]:
        """Around each job: shows its progress, and explains its failure."""
        if not self.is_own_local:
            ship_package(self)
        return watched(self.context, self.progress)

    def ship(self, archive: Path) -> None:
        if archive.name not in self.context._python_includes:  # type: ignore[operator]
            self.context.addPyFile(str(archive))

    def reduce_frame(self, states: DataFrame, then: Then | None, size: int) -> States:
        keyed = states.rdd.map(lambda row: pickle.loads(row["keyed"]))
        return reduced(keyed, then, self.parallelism.reducer_count(size))

    @cached_property
    def sql(self) -> SparkSession:
        assert self.context
        if self.is_own_local:
            start_workers(self.context)
        return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()

    def close(self) -> None:
        if self._started:
            self._started.stop()

    def _start(self) -> SparkContext:
        if "SPARK_REMOTE" in os.environ or (self._settings.master or "").startswith("sc://"):
            raise InputError(NO_CONNECT)
        # Our tasks exchange Arrow batches, never pandas frames.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        conf = local_conf() if self.is_own_local else {}
        conf |= {"spark.master": self._settings.master} if self._settings.master else {}
        conf |= {key: _conf_text(value) for key, value in self._settings.conf.items()}
        if is_submitted():
            SparkContext._ensure_initialized()
        elif SparkContext._gateway is None:
            launch_jvm(conf)
        spark_conf = SparkConf().setAll(list(conf.items()))
        is_local = is_local_master(spark_conf.get("spark.master") or "local")
        for key, value in (_DEFAULT_CONF | (worker_conf() if is_local else {})).items():
            spark_conf.setIfMissing(key, value)
        return SparkContext(conf=spark_conf)


def _conf_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
