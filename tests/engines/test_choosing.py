"""The choice of the engine, the route and the number of tasks."""

import shutil
from dataclasses import replace

import pytest

from bowspark.engines import choice
from bowspark.engines.spark import engine, probe
from bowspark.engines.spark.s3a import _login, arrow_bucket
from bowspark.engines.spark.session import Session, cluster_parallelism
from bowspark.lake.storage import arrow_location
from bowspark.settings import SparkSettings
from tests.calling import Bowspark
from tests.lakes import assert_same_run, made_up_rows, write

KEYS = {"access.key": "tester", "secret.key": "hush"}
SIMPLE = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
ROLE = "org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider"


@pytest.fixture
def as_on_a_cluster(spark, monkeypatch):
    monkeypatch.setattr(Session, "is_local", lambda _: False)
    return Bowspark(["--engine", "spark"])


def seen_elsewhere(monkeypatch, folder, other):
    """Tasks find `other` under the name `folder`, as an executor with another disk would."""

    def as_received(location):
        path = location.path.replace(str(folder), str(other))
        return type(location), (location.origin, path, location.filesystem)

    monkeypatch.setattr(type(arrow_location(str(folder))), "__reduce__", as_received)


def test_executors_that_see_the_files_go_direct(as_on_a_cluster, embedded, lake, out, tmp_path):
    outcome = as_on_a_cluster.call("train", lake, "--out", out)
    assert "direct route, since the executors reach the same files" in outcome.err
    embedded.train(lake, tmp_path / "local")
    assert_same_run(out, tmp_path / "local")
    assert not list(out.rglob("*probe*"))


@pytest.mark.parametrize(("hidden", "words"), [("lake", "cannot read"), ("out", "does not see")])
def test_other_executors_get_dataframes(
    as_on_a_cluster, model, lake, out, tmp_path, monkeypatch, hidden, words
):
    seen_elsewhere(monkeypatch, tmp_path / hidden, tmp_path / "nothing")
    outcome = as_on_a_cluster.call("predict", model, lake, "--out", out)
    assert outcome.status == 0
    assert "dataframe route, since the executor on" in outcome.err
    assert words in outcome.err


@pytest.mark.parametrize("differs", ["lake", "out"])
def test_a_late_executor_with_other_files_fails_the_job(
    as_on_a_cluster, lake, out, tmp_path, monkeypatch, differs
):
    def probe_and_then_arrive(*arguments):
        found = probe.find_obstacle(*arguments)
        seen_elsewhere(monkeypatch, tmp_path / differs, tmp_path / "stale")
        return found

    shutil.copytree(lake, tmp_path / "stale")
    write(tmp_path / "stale/day=1/part.parquet", made_up_rows(100, seed=5))
    monkeypatch.setattr(engine, "find_obstacle", probe_and_then_arrive)
    outcome = as_on_a_cluster.call("train", lake, "--out", out, "--skip-damaged")
    assert outcome.status == 1
    assert "spark.io=dataframe" in outcome.err
    assert not (out / "current.json").exists()


def test_a_probe_writes_nothing_into_the_input(as_on_a_cluster, lake):
    assert "overlaps" in as_on_a_cluster.refusal("train", lake, "--out", lake / "out")
    assert not (lake / "out").exists()


@pytest.mark.parametrize(
    ("providers", "keys", "expected"),
    [
        (f"{SIMPLE}, {ROLE}", KEYS, ["tester", "hush", None]),
        (f"{SIMPLE}, {ROLE}", {}, []),
        (SIMPLE, {}, None),
        (f"com.example.Vault,{SIMPLE},{ROLE}", KEYS, None),
    ],
)
def test_pyarrow_asks_for_a_role_only_where_s3a_would(providers, keys, expected):
    settings = keys | {"aws.credentials.provider": providers}
    login = _login(lambda name: settings.get(name, ""))
    assert (None if login is None else list(login.values())) == expected


@pytest.mark.parametrize(
    "setting",
    ["fs.s3a.bucket.lake.encryption.algorithm", "hadoop.security.credential.provider.path"],
)
def test_a_bucket_with_settings_beyond_pyarrow_is_left_to_hadoop(setting):
    plain = KEYS | {"aws.credentials.provider": SIMPLE, "endpoint": "http://127.0.0.1:9"}
    settings = {f"fs.s3a.{name}": value for name, value in plain.items()}
    assert arrow_bucket("lake", settings.get).base_path == "lake/"
    assert arrow_bucket("lake", (settings | {setting: "set"}).get) is None


@pytest.mark.parametrize("arrived", [2, 40])
def test_tasks_follow_the_input_under_dynamic_allocation(arrived):
    conf = {"spark.dynamicAllocation.enabled": "true", "spark.executor.cores": "4"}
    plan = cluster_parallelism(conf.get, arrived, None)
    assert [plan.task_count(2**n) for n in (20, 28, 30, 40)] == [1, 16, 64, 8192]
    conf["spark.dynamicAllocation.maxExecutors"] = "5"
    assert cluster_parallelism(conf.get, arrived, None).task_count(2**30) == 20


def test_executors_that_were_asked_for_are_planned_for():
    conf = {"spark.executor.instances": "10", "spark.executor.cores": "4"}
    assert cluster_parallelism(conf.get, 2, None).cores == 40


@pytest.mark.parametrize(
    ("spark_version", "java", "moves"),
    [
        ("3.5.1", "1.8.0_402", True),
        ("3.5.1", "17.0.2", True),
        ("3.5.1", "21.0.4+7", False),
        ("4.0.0", "11.0.2", False),
        ("4.0.0", "21", True),
        ("4.0.0", "25.0.1", False),
        ("4.0.0", "unknown", False),
    ],
)
def test_auto_moves_only_to_a_java_that_spark_can_use(
    tmp_path, monkeypatch, spark_version, java, moves
):
    program = tmp_path / "bin/java"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho 'openjdk full version \"{java}\"' >&2\n")
    program.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr(choice, "version", lambda _: spark_version)
    assert choice.spark_pays(SparkSettings(), 0, preferred="spark") == moves


def test_size_alone_starts_no_local_spark(monkeypatch):
    monkeypatch.setattr(choice, "active_context", lambda: None)
    assert not choice.spark_pays(SparkSettings(), 10**12)
    assert choice.spark_pays(SparkSettings(conf={"spark.master": "yarn"}), 10**12)


def test_a_running_session_gets_large_input(spark):
    assert choice.spark_pays(SparkSettings(), 10**10)
    assert not choice.spark_pays(SparkSettings(), 10**6)


def test_a_running_session_keeps_gcs_and_azure(spark):
    assert choice.needs_spark(SparkSettings(), ["gs://lake/a"])
    assert not choice.needs_spark(replace(SparkSettings(), engine="embedded"), ["gs://lake/a"])
