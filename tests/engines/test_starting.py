"""A local Spark's shortcuts at its start: the class archive and the standby daemon."""

import json
import os
import sys
from pathlib import Path

import psutil
import pyspark
import pytest

from bowspark.engines.spark.class_archive import ClassArchive
from bowspark.settings import SparkSettings
from tests.calling import ROOT, environment, process
from tests.servers import wait_for

PROGRAM = """
import json, os, sys, psutil
from bowspark.engines.spark.local import start_early
from bowspark.engines.spark.session import Session
from bowspark.progress import Progress
from bowspark.settings import SparkSettings

settings = SparkSettings(master="local[1]")
start_early(settings)
(standby,) = (p for p in psutil.Process().children() if "-m" in p.cmdline())
if sys.argv[1] == "lost":
    standby.kill()
session = Session(settings, Progress())
(daemon,) = session.spark_context().parallelize([0], 1).map(lambda _: os.getppid()).collect()
(jvm,) = (p for p in psutil.Process().children() if p.name() == "java")
mapped = [region.path for region in jvm.memory_maps()]
session.close()
print(json.dumps({"standby": standby.pid, "daemon": daemon, "mapped": mapped}))
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.skipif(not psutil.LINUX, reason="reads a process's memory map")
def test_the_first_start_archives_classes_and_a_standby_serves_if_it_lives(tmp_path):
    env = environment(XDG_CACHE_HOME=str(tmp_path / "a cache"), PYTHONPATH=str(ROOT))
    first = json.loads(process(sys.executable, "-c", PROGRAM, "lost", env=env).stdout)
    (archive,) = (tmp_path / "a cache/bowspark").glob("*.jsa")
    assert first["daemon"] != first["standby"]

    second = json.loads(process(sys.executable, "-c", PROGRAM, "kept", env=env).stdout)
    assert str(archive) in second["mapped"]
    assert second["daemon"] == second["standby"]
    wait_for(lambda: has_ended(second["standby"]))


def test_a_standby_that_is_never_used_ends_with_the_driver():
    program = (
        "import os, psutil; from bowspark.engines.spark.standby import start_standby;"
        "start_standby('bowspark.engines.spark.internals', os.environ);"
        "print(psutil.Process().children()[0].pid)"
    )
    standby = int(process(sys.executable, "-c", program, cwd=ROOT).stdout)
    wait_for(lambda: has_ended(standby))


def test_a_jvm_of_the_users_own_gets_no_archive():
    assert ClassArchive.find(SparkSettings(conf={"spark.driver.extraClassPath": "a.jar"})) is None


def test_a_cache_that_cannot_be_written_means_no_archive(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert ClassArchive.find(SparkSettings()) is None


def test_only_the_installed_pysparks_own_zip_leaves_the_path(tmp_path):
    own = Path(pyspark.__file__).parent / "python/lib/pyspark.zip"
    (other := tmp_path / "pyspark/python/lib/pyspark.zip").parent.mkdir(parents=True)
    other.symlink_to(own)
    program = (
        "from bowspark.imports import prefer_installed_pyspark; prefer_installed_pyspark();"
        "import importlib.util; print(importlib.util.find_spec('pyspark').origin)"
    )
    for archive, origin in ((own, pyspark.__file__), (other, f"{other}/pyspark/__init__.py")):
        env = environment(PYTHONPATH=f"{archive}{os.pathsep}{ROOT}")
        assert process(sys.executable, "-c", program, env=env).stdout.strip() == origin
