import json
import os
import shutil
import subprocess
import sys

import psutil
import pyarrow as pa
import pytest

from bowspark import load, predict, train
from bowspark.engines.spark import hadoop
from bowspark.engines.spark.hadoop import hadoop_location
from bowspark.engines.spark.internals import jvm_of
from bowspark.errors import without_secrets
from bowspark.lake.sink import Sink
from bowspark.lake.storage import arrow_location
from tests.calling import Bowspark
from tests.lakes import assert_same_run, current, made_up_rows, read, write
from tests.servers import free_port, is_listening, stop, wait_for

SECRET = "hush/hush+1"


@pytest.fixture
def s3(monkeypatch):
    """A client of an S3 server on loopback that has the bucket `lake`."""
    boto3 = pytest.importorskip("boto3")
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: is_listening(port))
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
            monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
            client = boto3.client("s3")
            client.create_bucket(Bucket="lake")
            yield client
        finally:
            server.terminate()


def test_a_result_opens_with_the_options_of_its_url(s3, monkeypatch):
    options = f"?endpoint_override={os.environ['AWS_ENDPOINT_URL']}"
    s3.put_object(Bucket="lake", Key="bare.toml", Body=b"text.stemmer = 'none'")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")  # Nothing is there.
    config = f"s3://lake/bare.toml{options}"
    run = train(made_up_rows(300), f"s3://lake/model{options}", config=config)
    assert "?" not in repr(run)
    assert run.vectors().matrix.shape == (300, len(run.model.vocabulary))
    found = predict(run, ["tides"], f"s3://lake/predicted{options}").to_pandas()
    assert list(found["prediction"]) == ["sailing"]


def a_week_of_use(bowspark, lake, url, upload=lambda file: None):
    """Train, add a day, train again, roll back, prune and predict, all through `url`."""
    for file in lake.rglob("*.parquet"):
        upload(file)
    first = bowspark.train(url("lake"), url("out"))
    assert bowspark.train(url("lake"), url("out"))["changed"] is False
    bowspark.json("predict", url("out"), url("lake/day=*"), "--out", url("predicted"))
    upload(write(lake / "day=1/part.parquet", made_up_rows(90, seed=1)))
    assert bowspark.train(url("lake"), url("out"))["files"] == {"read": 1, "reused": 2}
    bowspark.json("runs", url("out"), "use", first["run"])
    assert bowspark.json("runs", url("out"), "path") == first["run"]
    assert (
        bowspark.json("predict", url("out"), url("lake"), "--out", url("predicted"))["files"][
            "read"
        ]
        == 1
    )
    bowspark.json("runs", url("out"), "release")
    assert bowspark.train(url("lake"), url("out"))["published"]
    assert len(bowspark.json("runs", url("out"), "prune", "--keep", 1)["pruned"]) == 1


def assert_as_on_a_local_disk(embedded, lake, copy):
    embedded.train(lake, copy / "local")
    assert_same_run(copy / "out", copy / "local")
    assert [row["id"] for row in read(copy / "predicted")] == [row["id"] for row in read(lake)]
    assert (copy / "predicted/_SUCCESS").exists()


@pytest.mark.core_spark
def test_a_filesystem_that_only_hadoop_reaches(spark, embedded, lake, tmp_path):
    a_week_of_use(Bowspark(), lake, lambda name: f"viewfs://lake/mount/{tmp_path.name}/{name}")
    assert_as_on_a_local_disk(embedded, lake, tmp_path)
    assert "Only Spark" in embedded.refusal("train", "viewfs://lake/mount", "--out", tmp_path / "x")


@pytest.mark.core_spark
def test_planning_costs_few_calls_for_each_file(spark, tmp_path, monkeypatch):
    names = [f"day={n % 20}/a b;{n}%.parquet" for n in range(100)]
    for name in names:
        write(tmp_path / name, made_up_rows(3))
    folder = hadoop_location(spark.sparkContext, f"viewfs://lake/mount/{tmp_path.name}")
    folder.children()
    client, calls = jvm_of(spark.sparkContext).gateway._gateway_client, []
    send = client.send_command

    def counted(command, *more, **options):
        calls.extend([command] * (not command.startswith("m\nd\n")))  # Python frees an object.
        return send(command, *more, **options)

    monkeypatch.setattr(client, "send_command", counted)
    listed = {e.location.below(folder): (e.size, e.modified_ms) for e in folder.files()}
    assert len(calls) < 40
    stats = {name: (tmp_path / name).stat() for name in names}
    assert listed == {name: (s.st_size, s.st_mtime_ns // 10**6) for name, s in stats.items()}
    calls.clear()
    assert len(Sink(folder, pa.schema([])).confirmed(300)) == 100
    assert len(calls) < 7 * 100


@pytest.mark.core_spark
def test_config_and_summary_on_a_hadoop_filesystem(spark, lake, out, tmp_path):
    url, summary = f"viewfs://lake/mount/{tmp_path.name}", tmp_path / "new/summary.json"
    (tmp_path / "job.toml").write_text("[gate]\nmin_accuracy = 0.9999\n[vocabulary]\nmax_terms = 2")
    train = ["train", lake, "--out", out, "--summary", f"{url}/new/summary.json"]
    held = Bowspark().json(*train, "--config", f"{url}/job.toml", status=3)
    assert held["held_back"]
    assert json.loads(summary.read_text()) == held
    for wrong in (["--config", f"{url}/nosuch.toml"], ["--hold"]):
        message = Bowspark().refusal(*train, *wrong)
        assert json.loads(summary.read_text())["error"] in message
    assert "is a folder" in Bowspark().refusal("train", lake, "--out", out, "--summary", url)


@pytest.fixture
def pfile(spark, tmp_path):
    """A folder on Hive's `pfile`: it has no AbstractFileSystem, and its rename won't replace."""
    settings = jvm_of(spark.sparkContext).hadoop_configuration
    settings.set("fs.pfile.impl", "org.apache.hadoop.fs.ProxyLocalFileSystem")
    return hadoop_location(spark.sparkContext, f"pfile://{tmp_path}")


@pytest.mark.core_spark
def test_the_pointer_moves_where_a_rename_will_not_replace(pfile, embedded, lake, out):
    embedded.train(lake, out)
    first = current(out)
    embedded.train(lake, out, "--set", "vocabulary.min_docs=2")
    assert current(out) != first
    Bowspark().json("runs", pfile / "out", "use", first.name)
    assert current(out) == first
    assert not list(out.rglob("*.tmp"))


@pytest.mark.core_spark
def test_the_draft_is_whole_before_the_old_file_goes(pfile, tmp_path, monkeypatch):
    file, renamed = pfile / "pointer", hadoop._renamed
    file.write_bytes(b"old")

    def stop_once_deleted(*arguments):
        if not file.exists():
            raise KeyboardInterrupt
        return renamed(*arguments)

    monkeypatch.setattr(hadoop, "_renamed", stop_once_deleted)
    with pytest.raises(KeyboardInterrupt):
        file.write_bytes(b"new")
    assert [draft.read_bytes() for draft in tmp_path.glob(".pointer.*.tmp")] == [b"new"]


@pytest.mark.slow
def test_s3(s3, embedded, lake, tmp_path):
    def upload(file):
        s3.upload_file(str(file), "lake", str(file.relative_to(tmp_path)))

    a_week_of_use(embedded, lake, lambda name: f"s3://tester:{SECRET}@lake/{name}", upload)
    assert load("s3://lake/out").predict(["tides"]) == ["sailing"]

    for key in (item["Key"] for item in s3.list_objects_v2(Bucket="lake")["Contents"]):
        if not key.endswith("/"):
            file = tmp_path / "copy" / key
            file.parent.mkdir(parents=True, exist_ok=True)
            s3.download_file("lake", key, str(file))
            assert b"hush" not in file.read_bytes()
    assert_as_on_a_local_disk(embedded, lake, tmp_path / "copy")
    message = embedded.refusal(
        "train", f"s3://tester:{SECRET}@lake/nosuch", "--out", tmp_path / "x"
    )
    assert "s3://lake/nosuch does not exist" in message


def emulator(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


@pytest.fixture(params=["gcs", "azure"])
def container(request, monkeypatch, tmp_path_factory):
    """The URL of an empty bucket in an emulator on loopback."""
    port, key = free_port(), "aHVzaGh1c2ho"
    if request.param == "gcs":
        url = "gs://lake"
        command = [emulator("gcp-storage-emulator"), "start", "--host", "127.0.0.1", "--port", port]
        command += ["--in-memory", "--default-bucket", "lake"]
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
    else:
        url = "abfss://lake@tester.dfs.core.windows.net"
        command = [emulator("azurite-blob"), "--blobHost", "127.0.0.1", "--blobPort", port]
        command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]
        monkeypatch.setenv("AZURITE_ACCOUNTS", f"tester:{key}")
        monkeypatch.setenv(
            "AZURE_STORAGE_CONNECTION_STRING",
            f"AccountName=tester;AccountKey={key};BlobEndpoint=http://127.0.0.1:{port}/tester",
        )
    folder = tmp_path_factory.mktemp("emulator")
    with (folder / "log").open("w") as log:
        server = psutil.Popen(list(map(str, command)), cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(lambda: is_listening(port))
        if request.param == "azure":
            arrow_location(url).filesystem.base_fs.create_dir("lake")
        yield url
    finally:
        stop(server)


@pytest.mark.slow
def test_gcs_and_azure(container, spark, embedded, lake, tmp_path):
    top = arrow_location(container)

    def upload(file):
        (top / str(file.relative_to(tmp_path))).write_bytes(file.read_bytes())

    a_week_of_use(embedded, lake, lambda name: f"{container}/{name}", upload)
    on_spark = Bowspark(["--engine", "spark", "--set", "spark.io=direct"])
    said = on_spark.train(top / "lake", top / "by-spark", "--summary", top / "summary.json")
    assert json.loads((top / "summary.json").read_bytes()) == said
    for entry in top.files():
        copy = arrow_location(str(tmp_path / "copy")) / entry.location.below(top)
        copy.write_bytes(entry.location.read_bytes())
    assert_as_on_a_local_disk(embedded, lake, tmp_path / "copy")
    assert_same_run(tmp_path / "copy/by-spark", tmp_path / "copy/local")


def test_secrets_reach_no_message_and_no_file(spark, lake, out):
    assert "hush" not in Bowspark().refusal("train", "wasbs://box/lake?sig=hush", "--out", out)
    assert "hush" not in Bowspark().refusal("train", lake, "--out", "ftp://me:hush@127.0.0.1/x")
    options = ["--engine", "spark", "--set", "spark.conf.spark.hadoop.fs.s3a.secret.key=hush"]
    outcome = Bowspark(options).call("train", lake, "--out", out)
    assert outcome.status == 0
    assert "hush" not in outcome.out + outcome.err + "".join(
        f.read_text() for f in out.rglob("*.json")
    )


@pytest.mark.parametrize(
    "url", ["abfss://box@account.example/a", "hdfs://node:8020/a@b", "/a/day=1?"]
)
def test_a_url_without_secrets_is_left_whole(url):
    assert without_secrets(url) == url
