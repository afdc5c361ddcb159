"""Fail when pyspark changes a private part that bowspark relies on."""

import inspect
import re
import sys
from pathlib import Path

import pytest
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway

from bowspark.engines.spark import internals
from tests.lakes import made_up_rows, write

pytestmark = pytest.mark.core_spark


def test_the_running_context_and_its_jvm_are_found(spark):
    assert internals.active_context() is spark.sparkContext
    assert internals.has_jvm()
    jvm = internals.jvm_of(spark.sparkContext)
    assert jvm.hadoop_configuration.get("fs.defaultFS") == "file:///"
    assert jvm.gateway.jvm.org.apache.hadoop.fs.Path("/a/b").getName() == "b"


def test_hadoop_is_reached_without_a_context(spark):
    conf = SparkConf().set("spark.hadoop.our.setting", "given")
    assert internals.jvm_without_context(conf).hadoop_configuration.get("our.setting") == "given"


def test_executors_and_hive_are_found(spark):
    assert internals.executor_count(spark.sparkContext) == 1
    assert internals.has_hive()


def test_the_jvm_is_launched_as_we_expect():
    assert list(inspect.signature(launch_gateway).parameters) == ["conf", "popen_kwargs"]
    inspect.signature(SparkContext._ensure_initialized).bind(gateway=None)
    assert SparkContext._ensure_initialized.__defaults__ == (None, None, None)


def test_a_context_has_the_accumulator_server_that_we_stop(spark):
    assert callable(spark.sparkContext._accumulatorServer.shutdown)
    assert 'getattr(self, "_accumulatorServer", None)' in inspect.getsource(SparkContext.stop)


def test_workers_come_from_our_daemon_and_the_installed_pyspark(spark):
    def origins(_):
        return sys.modules["__main__"].__file__, sys.modules["pyspark"].__file__

    ((daemon, library),) = spark.sparkContext.parallelize([0], 1).map(origins).collect()
    assert Path(daemon).samefile(internals.__file__)
    assert Path(library).samefile(sys.modules["pyspark"].__file__)


def test_a_failed_read_is_told_from_other_failures(spark, tmp_path):
    file = write(tmp_path / "a.parquet", made_up_rows(50))
    content = file.read_bytes()
    file.write_bytes(content[:4] + bytes(100) + content[104:])
    traces = []
    for frame in (spark.read.parquet(str(file)), spark.sql("select raise_error('other')")):
        with pytest.raises(Exception, match=r"a\.parquet|other") as failure:
            frame.collect()
        traces.append(str(failure.value))
    assert list(map(internals.is_failed_read, traces)) == [True, False]


def test_no_other_module_of_the_engine_uses_a_private_name():
    private = re.compile(r"(?<!self)\._(?!_|native\b|COPYING_)\w+")
    modules = {*Path(internals.__file__).parent.rglob("*.py")} - {Path(internals.__file__)}
    assert [name for module in modules for name in private.findall(module.read_text())] == []
