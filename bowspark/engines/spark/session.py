"""Get a Spark session: the caller's, spark-submit's, or a quiet local one of our own."""

import os
import pickle
import re
import sys
import tempfile
import warnings
from contextlib import AbstractContextManager
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import psutil
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import DataFrame, SparkSession

from bowspark.engines.base import States, Then
from bowspark.engines.choice import has_java, is_submitted
from bowspark.engines.embedded import usable_cores
from bowspark.engines.spark.jobs import reduced, watched
from bowspark.engines.spark.shipping import ship_package
from bowspark.errors import BowsparkError, InputError
from bowspark.lake.storage import Location
from bowspark.progress import Progress
from bowspark.settings import SparkSettings

_LOCAL_MASTER = re.compile(r"local(\[.*\])?")
NO_CONNECT = "Commands need RDDs, which Spark Connect lacks. Use bowspark.ml, or spark-submit."
_MEMORY_FOR_A_CORE = 2**30
_JAVA_REMEDY = (
    "Install Java 17 or 21 (on Debian or Ubuntu: apt-get install openjdk-17-jre-headless) or set "
    "JAVA_HOME, or pass --engine embedded, which needs no Java."
)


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
    def cores(self) -> int:
        return self.context.defaultParallelism

    def watched(self) -> AbstractContextManager[None]:
        """Around each job: shows its progress, and explains its failure."""
        if not self.is_own_local:
            ship_package(self)
        return watched(self.context, self.progress)

    def ship(self, archive: Path) -> None:
        if archive.name not in self.context._python_includes:  # type: ignore[operator]
            self.context.addPyFile(str(archive))

    def reduce_frame(self, states: DataFrame, then: Then | None) -> States:
        return reduced(states.rdd.map(lambda row: pickle.loads(row["keyed"])), then, self.cores)

    @cached_property
    def sql(self) -> SparkSession:
        assert self.context
        return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()

    def close(self) -> None:
        if self._started:
            self._started.stop()

    def _start(self) -> SparkContext:
        if "SPARK_REMOTE" in os.environ or (self._settings.master or "").startswith("sc://"):
            raise InputError(NO_CONNECT)
        # Our tasks exchange Arrow batches, never pandas frames.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        conf = self._local_conf() if self.is_own_local else {}
        conf |= {"spark.master": self._settings.master} if self._settings.master else {}
        conf |= {key: _conf_text(value) for key, value in self._settings.conf.items()}
        if is_submitted():
            SparkContext._ensure_initialized()
        elif SparkContext._gateway is None:
            _launch_jvm(conf)
        spark_conf = SparkConf().setAll(list(conf.items()))
        spark_conf.setIfMissing("spark.app.name", "bowspark")
        if is_local_master(spark_conf.get("spark.master") or "local"):
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        return SparkContext(conf=spark_conf)

    def _local_conf(self) -> dict[str, str]:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        memory = _usable_memory()
        cores = max(1, min(usable_cores(), memory // _MEMORY_FOR_A_CORE - 1))
        log_settings = Path(str(files("bowspark.engines.spark") / "log4j2.properties")).as_uri()
        return {
            "spark.master": f"local[{cores}]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            # A quarter of the machine: most of the work is in Python processes beside the JVM.
            "spark.driver.memory": f"{min(max(memory // 4 // 2**20, 1024), 1024 * (cores + 2))}m",
            "spark.driver.defaultJavaOptions": (
                f"-XX:+UseParallelGC -Dlog4j2.configurationFile={log_settings}"
            ),
            "spark.python.daemon.module": "bowspark.engines.spark.daemon",
            "spark.executorEnv.PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "spark.python.worker.memory": "1g",
            "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
            "spark.sql.shuffle.partitions": str(2 * cores),
            "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        }


def _launch_jvm(conf: dict[str, str]) -> None:
    """Its output goes to a file, which is shown only if it does not start."""
    if not has_java():
        raise InputError(f"Spark needs Java, and none was found. {_JAVA_REMEDY}")
    # Only these must be known at launch. The rest may hold secrets, and `ps` shows arguments.
    early = ("spark.master", "spark.driver.", "spark.jars", "spark.submit.")
    launch_conf = SparkConf(loadDefaults=False)
    launch_conf.setAll([(key, value) for key, value in conf.items() if key.startswith(early)])
    with tempfile.TemporaryFile() as output:
        try:
            gateway = launch_gateway(launch_conf, {"stdout": output, "stderr": output})
        except RuntimeError:
            output.seek(0)
            said = output.read().decode(errors="replace").strip()[:1500]
            raise BowsparkError(f"Spark did not start:\n{said}\n{_JAVA_REMEDY}") from None
    SparkContext._ensure_initialized(gateway=gateway)


def _usable_memory() -> int:
    """In a container, psutil reports the host's memory."""
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        file = Path("/sys/fs/cgroup", name)
        if file.is_file() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    return int(min(limits))


def _conf_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
