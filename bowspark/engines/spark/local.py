"""Configure and launch the quiet local Spark that we start when nobody gave us one."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path
from threading import Lock, Thread

import pyspark
from pyspark import SparkConf, SparkContext

from bowspark.engines.allocator import WORKER_ENVIRONMENT
from bowspark.engines.choice import has_connect_server, has_java, is_submitted
from bowspark.engines.spark.class_archive import ClassArchive
from bowspark.engines.spark.internals import has_jvm, launch_quiet_jvm
from bowspark.engines.spark.standby import standby_conf, start_standby
from bowspark.errors import BowsparkError, InputError
from bowspark.machine import usable_cores, usable_memory
from bowspark.settings import SparkSettings

_LOCAL_MASTER = re.compile(r"local(\[.*\])?")
_MEMORY_FOR_A_CORE = 2**30
_JAVA_REMEDY = (
    "Install Java 17 or 21 (on Debian or Ubuntu: apt-get install openjdk-17-jre-headless) or set "
    "JAVA_HOME, or pass --engine embedded, which needs no Java."
)
# These suit any JVM that mostly feeds Python, and cannot clash with a collector that a user chose.
QUICK_START_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:MetaspaceSize=256m",  # With less, loading Spark sets off full garbage collections.
    # The optimising compiler takes cores from Python, so it gets only the hottest loops.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=1000000",
)
_JAVA_OPTIONS = (*QUICK_START_OPTIONS, "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages")
_JAVA_OPTIONS_KEY = "spark.driver.defaultJavaOptions"
_DAEMON = "bowspark.engines.spark.internals"
# These settings shape the workers' process as it starts, which is too early for a standby.
_WORKER_SETTINGS = (
    "spark.executorEnv.",
    "spark.pyspark.",
    "spark.python.daemon.",
    "spark.task.cpus",
)
_launching = Lock()


def is_local_master(master: str) -> bool:
    """Tell whether a master runs its tasks in the driver's own JVM."""
    return _LOCAL_MASTER.fullmatch(master) is not None


def chosen_conf(settings: SparkSettings) -> dict[str, str]:
    """Give the Spark settings that the user chose."""
    master = {"spark.master": settings.master} if settings.master else {}
    return master | {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in settings.conf.items()
    }


def local_conf() -> dict[str, str]:
    """Give settings that fit Spark to this machine and keep it on loopback."""
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    memory = usable_memory()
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
        _JAVA_OPTIONS_KEY: " ".join([*_JAVA_OPTIONS, f"-Dlog4j2.configurationFile={log_settings}"]),
        # Nothing crosses a network, so states and models need not be packed for one.
        "spark.broadcast.compress": "false",
        "spark.broadcast.checksum": "false",
        "spark.shuffle.compress": "false",
        "spark.task.maxDirectResultSize": "100m",
        # Hadoop writes a checksum byte by byte, and by default one for each 512 bytes of a file.
        "spark.hadoop.file.bytes-per-checksum": str(2**16),
        "spark.sql.files.maxPartitionBytes": "32m",  # Small splits, which we join evenly.
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
    }


def worker_conf() -> dict[str, str]:
    """Give the Python workers' settings for a local session that we or spark-submit start."""
    if not _workers_match_us(os.environ.setdefault("PYSPARK_PYTHON", sys.executable)):
        return {}
    return {
        "spark.python.daemon.module": _DAEMON,
        "spark.executorEnv.PYTHONPATH": _python_path(),
        **standby_conf(),
        "spark.python.worker.memory": "1g",
        # With these two, DataFrames and RDDs share their Python workers.
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.execution.pyspark.udf.simplifiedTraceback.enabled": "false",
    }


def _python_path() -> str:
    return os.pathsep.join(filter(None, sys.path))


def _workers_match_us(python: str) -> bool:
    """Tell whether workers can import bowspark and pyspark as installed, as our daemon does."""
    ours, theirs = Path(sys.executable), Path(shutil.which(python) or "")
    return (
        theirs.parent == ours.parent
        and theirs.samefile(ours)
        and Path(__file__).is_file()
        and all(found.version == pyspark.__version__ for found in distributions(name="pyspark"))
    )


def start_early(settings: SparkSettings) -> None:
    """Start a local session's JVM and daemon in the background, while the caller goes on."""

    def launch() -> None:
        with suppress(BowsparkError):  # A job that needs the JVM tries again, and then says why.
            ensure_jvm(local_conf() | chosen_conf(settings), ClassArchive.find(settings))

    is_ours = not (is_submitted() or has_connect_server() or has_jvm())
    if not (is_ours and is_local_master(settings.master or "local") and has_java()):
        return
    if os.name == "posix" and not any(key.startswith(_WORKER_SETTINGS) for key in settings.conf):
        as_spark_would = {"OMP_NUM_THREADS": "1", "PYTHONPATH": _python_path()}
        usual = {"PYTHONHASHSEED": "0", **WORKER_ENVIRONMENT}
        start_standby(_DAEMON, {**usual, **os.environ, **as_spark_would})
    Thread(target=launch).start()


def ensure_jvm(conf: dict[str, str], archive: ClassArchive | None = None) -> None:
    """Start Spark's JVM unless this process has one, or wait for the one that is starting."""
    with _launching:
        if archive and not has_jvm():
            options = f"{conf[_JAVA_OPTIONS_KEY]} {archive.java_option()}"
            with suppress(BowsparkError):  # A Java without its own base archive refuses to start.
                _launch_jvm(conf | {_JAVA_OPTIONS_KEY: options})
        if not has_jvm():
            _launch_jvm(conf)


def _launch_jvm(conf: dict[str, str]) -> None:
    """Start Spark's JVM. What it prints is shown only if it fails to start."""
    if not has_java():
        raise InputError(f"Spark needs Java, and none was found. {_JAVA_REMEDY}")
    # Only these must be known at launch. The rest may hold secrets, and `ps` shows arguments.
    early = ("spark.master", "spark.driver.", "spark.jars", "spark.submit.")
    launch_conf = SparkConf(loadDefaults=False)
    launch_conf.setAll([(key, value) for key, value in conf.items() if key.startswith(early)])
    with tempfile.TemporaryFile() as output:
        try:
            launch_quiet_jvm(launch_conf, output)
        except RuntimeError:
            output.seek(0)
            said = output.read().decode(errors="replace").strip()[:1500]
            raise BowsparkError(f"Spark did not start:\n{said}\n{_JAVA_REMEDY}") from None


def start_workers(context: SparkContext) -> None:
    """Start the Python workers in the background, while Spark SQL loads on one core."""

    def start() -> None:
        with suppress(Exception):  # The first real job will say what is wrong.
            context.parallelize([], context.defaultParallelism).count()

    Thread(target=start, daemon=True).start()
