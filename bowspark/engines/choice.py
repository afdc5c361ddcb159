"""Decide whether a command needs Spark, or would gain by it."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from bowspark.engines.spark.internals import active_context
from bowspark.lake.storage import is_arrow_reachable, scheme_of
from bowspark.settings import SparkSettings

# Below this, Spark's jobs cost more than a cluster's cores gain.
LARGE_INPUT_BYTES = 256 * 10**6
CONNECT_PREFIX = "sc://"
CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"  # pyspark sets this variable when it connects.
# From each version of Spark on, the Javas that it runs on. The Arrow of 3.5 fails on Java 21.
_JAVAS = {(3, 5): range(8, 18), (4, 0): range(17, 22), (4, 2): range(17, 26)}
TABLE_PREFIX = "table:"
QUERY_PREFIX = "sql:"


def is_submitted() -> bool:
    """Say whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_table(given: Any) -> bool:
    """Say whether an input is a catalog table's name, an SQL query or a Spark DataFrame."""
    if isinstance(given, str):
        return given.startswith((TABLE_PREFIX, QUERY_PREFIX))
    return type(given).__module__.startswith("pyspark.sql.")


def has_connect_server() -> bool:
    """Say whether the environment names a Spark Connect server, or the caller has used one."""
    return "SPARK_REMOTE" in os.environ or CONNECT_MODE in os.environ


def find_java() -> str | None:
    """Find the Java that Spark would start."""
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=f"{home}/bin" if home else None)


def has_java() -> bool:
    """Say whether Spark would find a Java to start."""
    return find_java() is not None


def java_suits_spark() -> bool:
    """Say whether the installed Spark is known to run on the Java that it would start."""
    if (java := find_java()) is None:
        return False
    try:
        spark = tuple(map(int, version("pyspark").split(".")[:2]))
        said = subprocess.run(
            [java, "-fullversion"], capture_output=True, text=True, timeout=30, check=True
        )
    except (PackageNotFoundError, OSError, subprocess.SubprocessError):
        return False
    found = re.search(r'version "(?:1\.)?(\d+)', said.stderr + said.stdout)
    suitable = [javas for first, javas in _JAVAS.items() if first <= spark]
    return bool(found and suitable and int(found[1]) in suitable[-1])


def suits_arrow(settings: SparkSettings, path: str) -> bool:
    """Say whether pyarrow should reach a path, where the choice is ours.

    For GCS and Azure, a running session or `spark.conf` is taken to hold the credentials.
    """
    if scheme_of(path) in ("gs", "abfs", "abfss"):
        return not (settings.conf or _has_running_session())
    return is_arrow_reachable(path)


def needs_spark(settings: SparkSettings, paths: Sequence[Any]) -> bool:
    """Say whether the user asked for Spark, or only Spark can reach one of the paths."""
    if settings.engine != "auto":
        return settings.engine == "spark"
    asked = is_submitted() or settings.master is not None or settings.io == "dataframe"
    return asked or any(
        is_table(p) or (isinstance(p, str) and not suits_arrow(settings, p)) for p in paths
    )


def spark_pays(settings: SparkSettings, size: int, preferred: str | None = None) -> bool:
    """Say whether to use Spark for input of this size, which the embedded engine could read.

    Size alone never starts a local Spark, which would have only the embedded engine's cores.
    """
    is_at_hand = has_connect_server() or _has_running_session() or "spark.master" in settings.conf
    is_wanted = preferred == "spark" if preferred else is_at_hand and size > LARGE_INPUT_BYTES
    return settings.engine == "auto" and is_wanted and (has_connect_server() or java_suits_spark())


def _has_running_session() -> bool:
    return "pyspark" in sys.modules and active_context() is not None
