"""A standalone cluster on loopback, whose executors have a bare Python."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.calling import ROOT, environment, process, sets
from tests.clusters.standalone import standalone
from tests.lakes import assert_same_run, current, made_up_rows, read, write_days
from tests.pages import CLUSTER_GUIDE, run_page, write_banking77

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("cluster")) as url:
        yield url


@pytest.fixture
def bare_python(tmp_path):
    process(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    process(tmp_path / "bare/bin/python", "-c", "import bowspark", status=1, cwd=tmp_path)
    return tmp_path / "bare/bin/python"


def spark_options(master, **conf):
    conf |= {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    return ["--master", master, *(part for k, v in conf.items() for part in ("--conf", f"{k}={v}"))]


def predictions(folder):
    return [
        (r["id"], r["folder"], r["prediction"], round(r["probability"], 9)) for r in read(folder)
    ]


@pytest.mark.parametrize(("io", "route"), [("auto", "direct"), ("dataframe", "dataframe")])
def test_faults_change_no_result(master, archive, bare_python, embedded, tmp_path, io, route):
    lake = write_days(tmp_path / "lake", made_up_rows(120_000), days=8)
    library = next(bare_python.parent.parent.glob("lib/*/site-packages"))
    shutil.copy(Path(__file__).with_name("saboteur.py"), library)
    conf = {
        "spark.python.daemon.module": "saboteur",
        "spark.executorEnv.SABOTAGE_MARKS": tmp_path,
        "spark.default.parallelism": 4,
        "spark.speculation": "true",
        "spark.speculation.quantile": 0.5,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": tmp_path / "events",
    }
    (tmp_path / "events").mkdir()
    submit = [ROOT / "scripts/submit", *spark_options(master, **conf), "--"]
    env = environment(ARCHIVE=str(archive), EXECUTOR_PYTHON=str(bare_python))

    process(*submit, "train", lake, "--out", tmp_path / "m", *sets(spark__io=io), env=env)
    assert {"failed", "straggled", "killed"} <= {file.name for file in tmp_path.iterdir()}
    (tmp_path / "straggled").unlink()
    options = ["--summary", tmp_path / "summary.json", *sets(spark__io=io)]
    process(*submit, "predict", tmp_path / "m", lake, "--out", tmp_path / "p", *options, env=env)

    events = "".join(
        f.read_text() for f in (tmp_path / "events").rglob("events_*") if f.name[0] != "."
    )
    assert '"Speculative":true' in events
    assert "ExecutorLostFailure" in events
    assert json.loads((current(tmp_path / "m") / "manifest.json").read_text())["route"] == route
    assert json.loads((tmp_path / "summary.json").read_text())["rows"]["read"] == 120_000
    embedded.train(lake, tmp_path / "local")
    embedded.json("predict", tmp_path / "local", lake, "--out", tmp_path / "local-p")
    assert_same_run(tmp_path / "m", tmp_path / "local")
    assert predictions(tmp_path / "p") == predictions(tmp_path / "local-p")


def test_executors_that_have_the_libraries_need_no_archive(
    master, bare_python, embedded, lake, tmp_path
):
    library = next(bare_python.parent.parent.glob("lib/*/site-packages"))
    (library / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    process(bare_python, "-c", "import bowspark", status=1, cwd=tmp_path)
    env = environment(PYSPARK_PYTHON=str(bare_python), PYSPARK_DRIVER_PYTHON=sys.executable)
    job = ["spark-submit", *spark_options(master), ROOT / "jobs/train.py"]
    process(*job, lake, "--out", tmp_path / "m", *sets(spark__io="direct"), env=env)
    embedded.train(lake, tmp_path / "local")
    assert_same_run(tmp_path / "m", tmp_path / "local")


def test_the_nightly_guide_can_be_followed(corpora, master, tmp_path, monkeypatch):
    defaults = tmp_path / "spark-conf/spark-defaults.conf"
    defaults.parent.mkdir()
    defaults.write_text("spark.ui.enabled false\nspark.driver.host 127.0.0.1\n")
    write_banking77(corpora, tmp_path)
    run_page(
        CLUSTER_GUIDE, tmp_path, monkeypatch, MASTER=master, SPARK_CONF_DIR=str(defaults.parent)
    )
