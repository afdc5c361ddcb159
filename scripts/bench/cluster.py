"""The main job on a standalone cluster, with input and output on S3. The servers are the tests'."""

import atexit
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

from bench_files import BOWSPARK, HERE, Bench, set_up

_LAKE, _OUT = "lake", "out"
_EXECUTOR_HEAP = "6g"  # The two together have the heap of the peer in local mode.
_PEER_CONF = {
    "spark.driver.memory": "4g",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.executor.memory": _EXECUTOR_HEAP,
    "spark.executor.extraJavaOptions": "-XX:+UseParallelGC",
    # On S3 a rename is a copy, and this committer renames each file once instead of twice.
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "2",
}


@dataclass(frozen=True)
class _Cluster:
    master: str
    bucket: Any
    conf: Mapping[str, str]  # What an operator would have put in spark-defaults.conf.

    def submit(self, conf: Mapping[str, str]) -> list[object]:
        """Remove the last run's output, and give the start of a spark-submit command."""
        self.bucket.delete(_OUT)
        settings = {**self.conf, **conf}.items()
        options = [part for key, value in settings for part in ("--conf", f"{key}={value}")]
        return ["spark-submit", "--master", self.master, *options]


def ours_on_cluster(bench: Bench) -> list[object]:
    """Give our command, which has no setting but those that reach the bucket."""
    cluster = _cluster(bench)
    train = bench.train(cluster.bucket.url(_LAKE), out=cluster.bucket.url(_OUT))
    return [*cluster.submit({}), HERE.parents[1] / "jobs/train.py", *train[len(BOWSPARK) + 1 :]]


def mllib_on_cluster(bench: Bench) -> list[object]:
    """Give the peer's command, with the memory and the collector that suit it."""
    cluster = _cluster(bench)
    job = [HERE / "peers.py", "mllib", cluster.bucket.url(_LAKE), cluster.bucket.url(_OUT)]
    return [*cluster.submit(_PEER_CONF), *job, "--master", cluster.master]


@cache
def _cluster(bench: Bench) -> _Cluster:
    """Start the servers, which run until the benchmark ends, and upload the lake."""
    from tests.clusters.jars import class_path
    from tests.clusters.s3 import minio
    from tests.clusters.standalone import standalone

    set_up("scripts/fetch-jars; ensure_minio")
    lake, folder, servers = bench.lake(1000), bench.fresh("cluster"), ExitStack()
    folder.mkdir()
    atexit.register(servers.close)
    servers.callback(bench.fresh, folder.name)
    bucket = servers.enter_context(minio(folder))
    master = servers.enter_context(standalone(folder, _EXECUTOR_HEAP))
    for file in lake.rglob("*.parquet"):
        bucket.upload(file, f"{_LAKE}/{file.relative_to(lake)}")
    jars = {f"spark.{side}.extraClassPath": class_path("s3a") for side in ("driver", "executor")}
    return _Cluster(master, bucket, {"spark.driver.host": "127.0.0.1", **jars, **bucket.spark_conf})
