"""Keep the classes that a local Spark loads in an archive, which later JVMs map into memory.

Most of Spark's start goes to unpacking, parsing and verifying classes. Java's class-data sharing
does that once. A JVM checks that an archive fits it and its jars, and ignores one that does not.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyspark
from py4j.protocol import Py4JError

from bowspark.engines.choice import find_java
from bowspark.machine import cache_folder
from bowspark.settings import SparkSettings

_MOST_KEPT = 4  # Each has about 100 MB, and an upgrade of Java or Spark leaves one behind.
# With any of these the class path or the JVM is the user's own, and may not suit an archive.
_OWN_VARIABLES = (
    "HADOOP_CONF_DIR",
    "PYSPARK_SUBMIT_ARGS",
    "SPARK_CONF_DIR",
    "SPARK_DIST_CLASSPATH",
    "SPARK_HOME",
    "YARN_CONF_DIR",
)
_OWN_SETTINGS = ("spark.driver.extra", "spark.driver.default", "spark.jars")


@dataclass(frozen=True)
class ClassArchive:
    """The archive for one Java, one Spark and one kind of job. It need not exist yet."""

    file: Path

    @classmethod
    def find(cls, settings: SparkSettings) -> "ClassArchive | None":
        """Name the archive for a local session's job, or give None where there can be none."""
        is_customized = any(name in os.environ for name in _OWN_VARIABLES) or any(
            key.startswith(_OWN_SETTINGS) for key in settings.conf
        )
        if is_customized or (java := find_java()) is None:
            return None
        try:
            programs = (Path(java).resolve(), Path(pyspark.__file__).with_name("jars"))
            recipe = [(str(path), path.stat().st_mtime_ns) for path in programs]
            (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
        except (OSError, RuntimeError):
            return None
        kind = "sql" if settings.io == "dataframe" else "core"  # SQL loads twice the classes.
        name = f"{kind}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.jsa"
        return cls(folder / name) if os.access(folder, os.W_OK) else None

    def java_option(self) -> str:
        """Give the option with which a JVM uses the archive, or else gets ready to write it."""
        if self.file.exists():
            return f'"-XX:SharedArchiveFile={self.file}"'
        return "-XX:+RecordDynamicDumpInfo"

    def write(self, gateway: Any) -> None:
        """Have the JVM archive its classes, if none has yet. A failure only costs later starts."""
        if self.file.exists():
            return
        draft = self.file.with_name(f"{uuid4().hex}.jsa")
        with suppress(Py4JError, OSError):
            try:
                _run_diagnostic_command(gateway, "vmCds", "dynamic_dump", f'"{draft}"')
                with draft.open("rb") as written:  # A JVM would crash on half an archive.
                    os.fsync(written)
                draft.replace(self.file)
            finally:
                draft.unlink(missing_ok=True)
            archives = sorted(self.file.parent.glob("*.jsa"), key=os.path.getmtime)
            for old in archives[:-_MOST_KEPT]:
                old.unlink()


def _run_diagnostic_command(gateway: Any, command: str, *arguments: str) -> None:
    """Do what `jcmd` does, which a Java without its development kit lacks."""
    java = gateway.jvm.java

    def array(kind: Any, *values: Any) -> Any:
        made = gateway.new_array(kind, len(values))
        for place, value in enumerate(values):
            made[place] = value
        return made

    call = (
        gateway.jvm.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
        command,
        array(java.lang.Object, array(java.lang.String, *arguments)),
        array(java.lang.String, "[Ljava.lang.String;"),
    )
    server = java.lang.management.ManagementFactory.getPlatformMBeanServer()
    # The server's class is hidden in its module, and py4j does not look in its interfaces.
    methods = java.lang.Class.forName("javax.management.MBeanServer").getDeclaredMethods()
    invoke = next(method for method in methods if method.getName() == "invoke")
    invoke.invoke(server, array(java.lang.Object, *call))
