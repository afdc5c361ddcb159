"""scripts/submit on YARN, whose containers have a bare Python, with the lake on HDFS."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.calling import ROOT, environment, process, sets
from tests.clusters.hadoop import Application
from tests.clusters.jars import QUICK_JVM, SMALL_SPARK, conf_options
from tests.clusters.jvm import SPARK_HOME
from tests.clusters.reviews import (
    KEEP,
    add_day,
    assert_predicted_as_embedded,
    assert_trained_as_embedded,
)
from tests.lakes import current, terms
from tests.servers import assert_loopback_only, listening_addresses, stop, wait_for

pytestmark = pytest.mark.slow
TRAIN = ("train", "/yarn/lake", "--out", "/yarn/out")
CONF = SMALL_SPARK | {
    "spark.yarn.jars": f"local:{SPARK_HOME}/jars/*",  # As on a cluster that has Spark installed.
    "spark.yarn.am.extraJavaOptions": QUICK_JVM,
    "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
    "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.executor.instances": 1,
    "spark.executor.cores": 2,
    "spark.executor.memory": "768m",
}


@pytest.fixture(scope="module")
def submit(yarn, hdfs, archive, tmp_path_factory):
    """Runs scripts/submit, checks where its processes listen, and gives YARN's record of it."""
    folder = tmp_path_factory.mktemp("submit")
    process(sys.executable, "-m", "venv", "--without-pip", folder / "bare")
    hdfs.upload(archive, "env.tar.gz")  # From there YARN unpacks it only once.
    env = environment(
        HADOOP_CONF_DIR=str(yarn.conf_folder),
        ARCHIVE=hdfs.url("env.tar.gz"),
        EXECUTOR_PYTHON=str(folder / "bare/bin/python"),
    )

    def run(mode, *arguments, status=0, spark_options=()):
        options = ["--master", "yarn", "--deploy-mode", mode, *conf_options(CONF), *spark_options]
        command = [str(part) for part in (ROOT / "scripts/submit", *options, "--", *arguments)]
        with (folder / "log").open("w") as log:
            job = psutil.Popen(command, env=env, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        addresses, deadline = set(), time.monotonic() + 900
        while job.poll() is None and time.monotonic() < deadline:
            addresses |= listening_addresses(job) | listening_addresses(yarn.server)
            time.sleep(1)
        if job.poll() is None:
            stop(job)
        assert job.returncode == status, (folder / "log").read_text()[-6000:]
        assert_loopback_only(addresses)
        wait_for(lambda: yarn.last_application().status != "UNDEFINED")
        return yarn.last_application()

    return run


@pytest.fixture(scope="module")
def nightly(submit, hdfs, tmp_path_factory):
    """A local folder with the lake and settings from which cluster mode has trained /yarn/out."""
    folder = tmp_path_factory.mktemp("nightly")
    for day in (1, 2):
        add_day(folder / "lake", day, hdfs, "yarn/lake")
    (folder / "job.toml").write_text("[vocabulary]\nmin_docs = 3\n")
    (folder / "words.txt").write_text("garlic\n")
    options = ["--config", folder / "job.toml", *sets(text__stop_words="words.txt")]
    # The config file must join the user's own --files, and not take their place.
    ended = submit("cluster", *TRAIN, *options, spark_options=["--files", folder / "words.txt"])
    assert ended == Application("SUCCEEDED", attempts=1)
    return folder


def test_cluster_mode_trains_and_client_mode_predicts(submit, nightly, hdfs, embedded, tmp_path):
    ended = submit("client", "predict", "/yarn/out", "/yarn/lake", "--out", "/yarn/labels", *KEEP)
    assert ended == Application("SUCCEEDED", attempts=1)
    copy = hdfs.download("yarn", tmp_path / "copy")
    options = ["--config", nightly / "job.toml", *sets(text__stop_words=nightly / "words.txt")]
    model = assert_trained_as_embedded(embedded, nightly / "lake", copy / "out", *options)
    assert_predicted_as_embedded(embedded, model, nightly / "lake", copy / "labels")
    assert "garlic" not in terms(copy / "out")


def test_a_held_back_run_ends_with_3_and_is_not_rerun(submit, nightly, hdfs, embedded, tmp_path):
    (published,) = hdfs.children("yarn/out/runs")
    train, summary = (*TRAIN, "--min-accuracy", 0.999), tmp_path / "summary.json"
    assert submit("client", *train, "--summary", summary, status=3).attempts == 1
    stored = ("--summary", hdfs.url("told/summary.json"))
    assert submit("cluster", *train, *stored, status=3) == Application("FAILED", attempts=1)
    told = json.loads((hdfs.download("told", tmp_path / "told") / "summary.json").read_text())
    assert "--min-accuracy" in told["held_back"][0]

    held = json.loads(summary.read_text())
    assert "--min-accuracy" in held["held_back"][0]
    assert hdfs.children("yarn/out/runs") == {published, Path(held["run"]).name}
    copy = hdfs.download("yarn/out", tmp_path / "copy")
    assert current(copy).name == published
    embedded.json("runs", copy, "use", held["run"])
    assert_trained_as_embedded(embedded, nightly / "lake", copy)


def test_a_refused_job_is_not_rerun(submit):
    assert submit("cluster", *TRAIN, "--holdout", 7, status=2) == Application("FAILED", attempts=1)


def test_submit_leaves_the_choice_of_java_to_spark(tmp_path):
    version = 25  # Newer than any that the other scripts choose.
    for release in Path("/usr/lib/jvm").glob("*/release"):
        if f'JAVA_VERSION="{version}' in release.read_text():
            break
    else:
        pytest.skip(f"Java {version} is not installed")
    env = environment(JAVA_HOME=str(release.parent), ARCHIVE=(tmp_path / "unread").as_uri())
    said = process(ROOT / "scripts/submit", "--version", "--", "train", env=env).stderr
    assert f"VM, {version}" in said


def test_executors_that_see_the_same_disk_read_it_themselves(submit, embedded, out, tmp_path):
    add_day(tmp_path / "lake", 1)
    submit("client", "train", (tmp_path / "lake").as_uri(), "--out", out.as_uri())
    assert_trained_as_embedded(embedded, tmp_path / "lake", out)
    assert json.loads((current(out) / "manifest.json").read_text())["route"] == "direct"
