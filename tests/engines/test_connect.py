"""Commands, functions and stages through a Spark Connect server on loopback."""

import json
import sys

import psutil
import pyspark
import pytest

import bowspark
from tests.calling import COMMAND, ROOT, environment, process, sets
from tests.clusters.jars import SMALL_SPARK, conf_options
from tests.lakes import assert_close, assert_same_run, current, made_up_rows, matrix, read, write
from tests.library.test_stages import assert_scores_as
from tests.servers import free_port, is_listening, stop, wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(pyspark.__version__ < "4", reason="pip's pyspark 3.5 has no Connect server"),
]
CLIENT = """
import json, sys
from pyspark.sql import SparkSession
url, lake, folder = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
import bowspark
from bowspark.ml import TextClassifier, TextClassifierModel, TextVectorizer, predict_udf
frame = spark.read.parquet(lake)
assert TextVectorizer().fit(frame).transform(frame).first().features.numNonzeros() > 0
TextClassifier().fit(frame).save(f"{folder}/stage")
rows = TextClassifierModel.load(f"{folder}/stage").transform(frame).collect()
bowspark.train(frame, out=f"{folder}/out", holdout=0)
bowspark.transform(f"{folder}/out", frame, f"{folder}/vectors")
spark.udf.register("topic", predict_udf(bowspark.export_model(f"{folder}/out", f"{folder}/small")))
topics = frame.selectExpr("id", "topic(text)", "topic(NULL)").collect()
assert sorted(topics) == sorted((row.id, row.predictedLabel, None) for row in rows)
assert spark.range(2).count() == 2
print(json.dumps([row.asDict() for row in rows], default=list))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("connect"), free_port()
    conf = SMALL_SPARK | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    command = ["spark-submit", "--master", "local[2]", *conf_options(conf), "--class"]
    command += ["org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    with (folder / "log").open("w") as log:
        env = environment(PYTHONPATH=str(ROOT))
        started = psutil.Popen(command, env=env, stdout=log, stderr=log, cwd=folder)
    try:
        wait_for(lambda: is_listening(port))
        yield f"sc://127.0.0.1:{port}"
    finally:
        stop(started)


def predictions(folder):
    return [(r["id"], r["prediction"], round(r["probability"], 9)) for r in read(folder)]


def test_the_direct_route_through_a_named_server(server, embedded, lake, out, tmp_path):
    process(*COMMAND, "train", lake, "--out", out, "--master", server)
    assert json.loads((current(out) / "manifest.json").read_text())["route"] == "direct"
    embedded.train(lake, tmp_path / "local")
    assert_same_run(out, tmp_path / "local")


def test_the_dataframe_route_through_spark_remote(server, embedded, model, lake, out, tmp_path):
    hidden = write(
        tmp_path / "_export.parquet", [r | {"id": f"x{r['id']}"} for r in made_up_rows(9)]
    )
    predict, env = ("predict", model, lake, hidden, "--out"), environment(SPARK_REMOTE=server)
    said = process(*COMMAND, *predict, out, *sets(spark__io="dataframe"), env=env).stderr
    assert "Connecting to Spark" in said
    embedded.json(*predict, tmp_path / "local")
    assert predictions(out) == predictions(tmp_path / "local")


def test_a_path_that_only_the_server_sees_is_refused(server, out):
    train = ("train", "viewfs://lake/a", "--out", out, "--master", server)
    assert "read the input as a table" in process(*COMMAND, *train, status=2).stderr


def test_the_callers_session_and_dataframes(server, lake, tmp_path):
    done = process(sys.executable, "-c", CLIENT, server, lake, tmp_path)
    rows = json.loads(done.stdout.splitlines()[-1])
    assert_scores_as(bowspark.train(lake, holdout=0).model, rows)
    assert_scores_as(bowspark.load(tmp_path / "out"), rows)
    bowspark.transform(tmp_path / "out", lake, tmp_path / "local")
    assert_close(matrix(read(tmp_path / "vectors")), matrix(read(tmp_path / "local")))
