"""Hold every use of pyspark's private parts, each with the reason that nothing public will do.

tests/engines/test_spark_internals.py fails when pyspark changes one of them. Spark also runs this
module as its worker daemon, which must fix the path first, so pyspark is imported in functions.
"""

import gc
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import PathFinder
from threading import Thread
from typing import IO, TYPE_CHECKING, Any

from bowspark.engines.spark.standby import hand_over, is_standby, take_over
from bowspark.imports import import_libraries

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext

_PRELOADED = (
    "llvmlite.binding",
    "pyspark.worker",
    "bowspark.engines.spark.engine",
    "bowspark.pipeline.classifier",
    "bowspark.pipeline.outputs",
)
_FAILED_READ = re.compile("FAILED_READ_FILE|error while reading file|ParquetDecodingException")


@dataclass(frozen=True)
class Jvm:
    """The driver's JVM, through py4j."""

    gateway: Any
    hadoop_configuration: Any


def jvm_of(context: "SparkContext") -> Jvm:
    """Reach a context's JVM. pyspark has no API to list, rename or delete files with Hadoop."""
    return Jvm(context._gateway, context._jsc.hadoopConfiguration())


def jvm_without_context(conf: "SparkConf") -> Jvm:
    """Reach the JVM with a context's Hadoop settings. A context would ask for executors."""
    from pyspark import SparkContext

    gateway: Any = SparkContext._gateway
    hadoop_util = gateway.jvm.org.apache.spark.deploy.SparkHadoopUtil.get()
    return Jvm(gateway, hadoop_util.newConfiguration(conf._jconf))


def executor_count(context: "SparkContext") -> int:
    """Count the executors that have arrived, and the driver. Only Java's tracker lists them."""
    return len(context._jsc.sc().statusTracker().getExecutorInfos())


def has_hive() -> bool:
    """Tell whether the JVM has Hive's classes, which is how Spark's shell picks its catalog.

    Only their files are looked for, since loading them takes longer than a small job's counting.
    """
    from pyspark import SparkContext

    jvm: Any = SparkContext._jvm
    loader = jvm.java.lang.Thread.currentThread().getContextClassLoader()
    files = (
        "org/apache/hadoop/hive/conf/HiveConf.class",
        "org/apache/spark/sql/hive/HiveSessionStateBuilder.class",
    )
    return all(loader.getResource(file) is not None for file in files)


def active_context() -> "SparkContext | None":
    """Find the running context, if any. The public `getOrCreate` would start one."""
    from pyspark import SparkContext

    return SparkContext._active_spark_context


def has_jvm() -> bool:
    """Tell whether this process has a JVM already, as it does after a context was stopped."""
    from pyspark import SparkContext

    return SparkContext._gateway is not None


def join_submitted_jvm() -> None:
    """Connect to spark-submit's JVM. Until then, a `SparkConf` lacks the submitted settings."""
    from pyspark import SparkContext

    SparkContext._ensure_initialized()


def launch_quiet_jvm(conf: "SparkConf", output: IO[bytes]) -> None:
    """Start a JVM that writes to `output`. pyspark's would write into our JSON on stdout."""
    from pyspark import SparkContext
    from pyspark.java_gateway import launch_gateway

    gateway = launch_gateway(conf, {"stdout": output, "stderr": output})
    SparkContext._ensure_initialized(gateway=gateway)


def stop_context(context: "SparkContext") -> None:
    """Stop a context, without waiting up to a second for its accumulator server's next poll."""
    server, context._accumulatorServer = context._accumulatorServer, None  # type: ignore[assignment]
    context.stop()
    if server:
        Thread(target=server.shutdown, daemon=True).start()


def is_failed_read(trace: str) -> bool:
    """Tell whether a job failed on a file. Spark 3.5 gives Python only the text of a trace."""
    return _FAILED_READ.search(trace) is not None


def run_worker_daemon() -> None:
    """Fork Python workers for a local session, without Spark's archives on their path.

    Spark puts pyspark.zip and a jar first on the path. Python then compiles pyspark anew in every
    worker, and rereads both archives' indexes before every task. The same pyspark is installed.
    """
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(PathFinder.find_spec(package, folders) for package in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()
    if not is_standby() and hand_over():
        return

    # Import once, before workers are forked. Imports leave little garbage, and frozen objects are
    # skipped by the collection that follows each task.
    if is_standby():  # It serves the command line, so no user's function will want pandas.
        import_libraries()
    gc.disable()
    from pyspark.daemon import manager

    with suppress(ImportError):  # A package from --py-files comes only with the first task.
        for module in _PRELOADED if is_standby() else ("pandas", *_PRELOADED):
            import_module(module)
    gc.freeze()
    gc.enable()
    if is_standby():
        take_over()
    manager()


if __name__ == "__main__":
    run_worker_daemon()
