"""Which engine does the work."""

import os
import shutil
from collections.abc import Sequence
from typing import Any

from bowspark.engines.base import Engine
from bowspark.engines.embedded import EmbeddedEngine
from bowspark.lake.storage import is_arrow_reachable
from bowspark.progress import Progress
from bowspark.settings import SparkSettings

# Below this, starting a JVM costs more than Spark's separate processes gain.
LARGE_INPUT_BYTES = 256 * 10**6
TABLE_PREFIX = "table:"


def is_submitted() -> bool:
    """Whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def is_table(given: Any) -> bool:
    """A catalog table's name, or a Spark DataFrame."""
    if isinstance(given, str):
        return given.startswith(TABLE_PREFIX)
    return type(given).__module__.startswith("pyspark.sql.")


def has_java() -> bool:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=f"{home}/bin" if home else None) is not None


def needs_spark(settings: SparkSettings, paths: Sequence[Any]) -> bool:
    if settings.engine != "auto":
        return settings.engine == "spark"
    asked = is_submitted() or settings.master is not None or settings.io == "dataframe"
    return asked or any(
        is_table(p) or (isinstance(p, str) and not is_arrow_reachable(p)) for p in paths
    )


def first_engine(settings: SparkSettings, paths: Sequence[Any], progress: Progress) -> Engine:
    """The engine to find the input with. No JVM starts until something needs it."""
    return _spark(settings, progress) if needs_spark(settings, paths) else EmbeddedEngine(progress)


def engine_for_size(
    engine: Engine, settings: SparkSettings, size: int, progress: Progress
) -> Engine:
    may_change = settings.engine == "auto" and isinstance(engine, EmbeddedEngine)
    if may_change and size > LARGE_INPUT_BYTES and has_java():
        return _spark(settings, progress)
    return engine


def _spark(settings: SparkSettings, progress: Progress) -> Engine:
    from bowspark.engines.spark.engine import SparkEngine

    return SparkEngine(settings, progress)
