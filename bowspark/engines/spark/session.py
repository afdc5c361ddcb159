"""Get a Spark session: the caller's, spark-submit's, or a quiet local one of our own."""

import atexit
import os
import pickle
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote

from pyspark import RDD, SparkConf, SparkContext
from pyspark.sql import DataFrame, SparkSession

import bowspark
from bowspark.engines.allocator import WORKER_ENVIRONMENT
from bowspark.engines.base import Keyed, States, T, Then, merge_into
from bowspark.engines.choice import is_submitted
from bowspark.engines.spark.class_archive import ClassArchive
from bowspark.engines.spark.internals import (
    Jvm,
    active_context,
    executor_count,
    has_hive,
    join_submitted_jvm,
    jvm_of,
    jvm_without_context,
    stop_context,
)
from bowspark.engines.spark.jobs import carrying_errors, loaded_once, reduced, watched
from bowspark.engines.spark.local import (
    QUICK_START_OPTIONS,
    chosen_conf,
    ensure_jvm,
    is_local_master,
    local_conf,
    start_workers,
    worker_conf,
)
from bowspark.engines.tasks import Parallelism
from bowspark.models.precompile import loop_files
from bowspark.progress import Progress
from bowspark.settings import SparkSettings, TextSettings
from bowspark.text.nltk_data import data_archive, needed_data

_UNLIMITED_CORES = 64  # Planned for where the settings name no limit. Large input gets more tasks.
_LEAST_ELASTIC_TASK_BYTES = 2**24  # Less does not repay an executor that is started for it.
_DEFAULT_CONF = {
    "spark.app.name": "bowspark",
    "spark.executor.defaultJavaOptions": " ".join(QUICK_START_OPTIONS),
    # Batches of text that stay in the processor's cache, and few calls to move them.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "2000",
    "spark.sql.parquet.columnarReaderBatchSize": "512",
    "spark.buffer.size": str(2**20),
    "spark.sql.maxConcurrentOutputFileWriters": "8",  # Spares a sort before each write.
    **{f"spark.executorEnv.{n}": os.environ.get(n, v) for n, v in WORKER_ENVIRONMENT.items()},
}


def cluster_parallelism(
    setting: Callable[[str], str | None], arrived_cores: int, partitions: int | None
) -> Parallelism:
    """Plan for the cores that the settings allow, since executors may still be on their way."""

    def number(name: str, default: int = 0) -> int:
        return int(setting(f"spark.{name}") or default)

    if number("default.parallelism"):
        return Parallelism(number("default.parallelism"), partitions)
    slots = max(1, number("executor.cores", 1) // number("task.cpus", 1))
    most = number("cores.max") // number("task.cpus", 1)
    if (setting("spark.dynamicAllocation.enabled") or "").lower() != "true":
        asked = most or number("executor.instances") * slots
        return Parallelism(max(asked, arrived_cores), partitions)
    limits = (most, number("dynamicAllocation.maxExecutors") * slots)
    cores = min(filter(None, limits), default=_UNLIMITED_CORES)
    return Parallelism(cores, partitions, _LEAST_ELASTIC_TASK_BYTES)


class Shared(Protocol):
    """Bytes that tasks can read."""

    @property
    def value(self) -> bytes:
        """The bytes themselves."""


class Session:
    """A job's access to Spark, which starts it when first asked and stops only what it started."""

    has_mllib = True
    has_accumulators = True

    def __init__(
        self, settings: SparkSettings, progress: Progress, spark: SparkSession | None = None
    ) -> None:
        self._settings, self.progress, self._spark = settings, progress, spark
        self._context = active_context()
        self._is_borrowed = self._context is not None
        # The tables that have been planned, by their `Corpus.table`.
        self.tables: dict[str, DataFrame] = {}
        is_given = self._is_borrowed or is_submitted()
        self.is_own_local = not is_given and is_local_master(settings.master or "local")

    def spark_context(self) -> SparkContext:
        """Give the context, starting Spark if it does not run yet."""
        if self._context is None:
            with self.progress.aside("Starting Spark", "start_spark"):
                self._context = SparkContext(conf=self._launch())
        return self._context

    def spark_session(self) -> SparkSession:
        """Give the SQL session, which takes seconds to load and which the direct route avoids."""
        if self._spark is None:
            context = self.spark_context()
            if self.is_own_local:
                start_workers(context)
            self._spark = SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
        return self._spark

    def jvm(self) -> Jvm:
        """Give the JVM and its Hadoop settings, without starting a context for them."""
        return jvm_of(self._context) if self._context else jvm_without_context(self._launch())

    def is_local(self) -> bool:
        """Tell whether tasks run on this machine."""
        return self.is_own_local or is_local_master(str(self.spark_context().master))

    def parallelism(self) -> Parallelism:
        """Find out how many cores to plan for, and how many tasks the user asked for."""
        context, partitions = self.spark_context(), self._settings.partitions
        if self.is_local():
            return Parallelism(context.defaultParallelism, partitions)
        return cluster_parallelism(context.getConf().get, context.defaultParallelism, partitions)

    def executor_count(self) -> int:
        """Say how many tasks give each idle executor one: Spark deals them out in turn."""
        return max(1, executor_count(self.spark_context()))

    def arrived_cores(self) -> int:
        """Count the cores of the executors that have arrived, as far as Spark tells."""
        return self.spark_context().defaultParallelism

    def reduce(
        self, items: Sequence[T], work: Callable[[T], Iterable[Keyed]], then: Then | None, size: int
    ) -> States:
        """Run a task for each item, and merge their states by key in a shuffle."""
        with self.watched():
            return reduced(self._states(items, work), then, self.parallelism().reducer_count(size))

    def collect(self, items: Sequence[T], work: Callable[[T], Iterable[Keyed]]) -> States:
        """Run a task for each item, and merge their small states on the driver."""
        with self.watched():
            states = self._states(items, lambda item: merge_into({}, work(item)).items())
            return merge_into({}, states.collect())

    def share(self, content: bytes) -> Shared:
        """Offer bytes to the tasks, of which only those that use them fetch them."""
        return self.spark_context().broadcast(content)

    def loaded_once(self, work: Callable[[Any], Iterable[Any]]) -> Callable[[Any], Iterable[Any]]:
        """Wrap a job's work, so that a worker unpickles it for its first task only."""
        return loaded_once(self.spark_context(), work)

    def watched(self) -> AbstractContextManager[None]:
        """Wrap a Spark job, to show its progress and explain its failure."""
        if not self.is_own_local:
            self.ship_package()
        return watched(self.spark_context(), self.progress)

    def ship_package(self) -> None:
        """Send the executors bowspark's code, so that they run the driver's version."""
        self._ship(_package_archive())

    def ship_nltk_data(self, text: TextSettings) -> None:
        """Send the executors whatever NLTK data these settings need."""
        for resource in needed_data(text):
            self._ship(data_archive(resource))

    def reduce_frame(self, states: DataFrame, then: Then | None, size: int) -> States:
        """Merge a DataFrame of pickled states by key, and then those that `then` makes of them."""
        keyed = states.rdd.map(lambda row: pickle.loads(row["keyed"]))
        return reduced(keyed, then, self.parallelism().reducer_count(size))

    def close(self) -> None:
        """Stop Spark, if this object started it."""
        if self._context and not self._is_borrowed:
            gateway = jvm_of(self._context).gateway
            stop_context(self._context)
            if archive := self._class_archive():
                archive.write(gateway)

    def _states(self, items: Sequence[T], work: Callable[[T], Iterable[Keyed]]) -> "RDD[Any]":
        context = self.spark_context()
        spread = context.parallelize(items, max(len(items), 1))
        return spread.flatMap(carrying_errors(loaded_once(context, work)))

    def _ship(self, archive: Path) -> None:
        context = self.spark_context()
        if not any(unquote(url).endswith(f"/{archive.name}") for url in context.listFiles):
            context.addPyFile(str(archive))

    def _launch(self) -> SparkConf:
        """Start or join the JVM, and give the settings for a context."""
        # Our tasks exchange Arrow batches, never pandas frames.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        conf = (local_conf() if self.is_own_local else {}) | chosen_conf(self._settings)
        if is_submitted():
            join_submitted_jvm()
        else:
            ensure_jvm(conf, self._class_archive())
        spark_conf = SparkConf().setAll(list(conf.items()))
        is_local = is_local_master(spark_conf.get("spark.master") or "local")
        for key, value in (_DEFAULT_CONF | (worker_conf() if is_local else {})).items():
            spark_conf.setIfMissing(key, value)
        if (is_submitted() or not is_local) and has_hive():
            spark_conf.setIfMissing("spark.sql.catalogImplementation", "hive")
        return spark_conf

    def _class_archive(self) -> ClassArchive | None:
        return ClassArchive.find(self._settings) if self.is_own_local else None


@cache
def _package_archive() -> Path:
    """Zip bowspark, once for each process."""
    package = Path(bowspark.__file__).parent
    if package.parent.is_file():  # We were imported from an archive, by --py-files.
        return package.parent

    folder = Path(tempfile.mkdtemp(prefix="bowspark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    target = folder / f"{folder.name}.zip"
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for file in package.rglob("*"):
            if "__pycache__" in file.parts:
                continue
            archive.write(file, name := file.relative_to(package.parent))
            # Python keeps no bytecode of a zip, so each worker would compile all that it imports.
            # It falls back on the source where this is stale, or of another version.
            if file.suffix == ".py" and (bytecode := Path(cache_from_source(str(file)))).is_file():
                archive.write(bytecode, name.with_suffix(".pyc"))
        for path, machine_code in loop_files().items():  # Or else each worker would compile it.
            archive.writestr(path, machine_code)
    return target
