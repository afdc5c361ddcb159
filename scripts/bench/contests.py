"""Whole-process contests: one command of ours against one of a peer's."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from bench_files import BOWSPARK, HERE, Bench
from make_lake import DAYS
from measuring import measure

Command = Callable[[Bench], list[object]]
SPARK = ("--master", "local[2]")


@dataclass(frozen=True)
class Contest:
    work: str
    peer: str
    ours: Command
    theirs: Command  # Contests that have the same one share its timings.


def _mllib(bench: Bench) -> list[object]:
    return bench.peer("mllib", bench.lake(1000))


def _full_run(bench: Bench) -> list[object]:
    return bench.train(bench.lake(4000), *SPARK, "--no-vectors")


def _next_night(bench: Bench) -> list[object]:
    """Train on the lake, then add a thirty-second more as a new day."""
    lake, out = bench.fresh("growing"), bench.fresh("ours")
    shutil.copytree(bench.lake(4000), lake, copy_function=os.link)
    command = bench.train(lake, *SPARK, "--no-vectors", out=out)
    measure(command)
    (lake / "day=2026-02-01").mkdir()
    added = replace(bench, seed=bench.seed + 1).lake(4000 / 32)
    for file in sorted(added.rglob("*.parquet"))[:DAYS]:  # The generator adds a file past the size.
        os.link(file, lake / "day=2026-02-01" / file.name)
    return command


def _ingest(megabytes: int) -> Command:
    return lambda b: [
        *BOWSPARK,
        "ingest",
        b.csv(megabytes),
        "--out",
        b.fresh("ours"),
        "--engine",
        "embedded",
    ]


def _bare_copy(megabytes: int) -> Command:
    return lambda b: [
        sys.executable,
        HERE / "other_jobs.py",
        "copy-csv",
        b.csv(megabytes),
        b.fresh("peer"),
    ]


def _stages(bench: Bench) -> list[object]:
    return [sys.executable, HERE / "other_jobs.py", "stages", bench.lake(1000), bench.fresh("ours")]


def _default_train(*options: str) -> Command:
    return lambda b: [*BOWSPARK, "train", b.lake(1000), "--out", b.fresh("ours"), *options]


_PAIRS = ("--set", "text.ngrams=[1,2]", "--set", "spark.conf.spark.driver.memory=2g")
_BARE = ("--set", "report.enabled=false", "--set", "model.calibrate=false")
CONTESTS = {
    "main": Contest("Spark, 1 GB", "mllib", lambda b: b.train(b.lake(1000), *SPARK), _mllib),
    "dataframe": Contest(
        "Spark, 1 GB, DataFrames only",
        "mllib",
        lambda b: b.train(b.lake(1000), *SPARK, "--set", "spark.io=dataframe"),
        _mllib,
    ),
    "stages": Contest("pyspark.ml `fit` and `transform`, 1 GB", "mllib", _stages, _mllib),
    "pairs": Contest(
        "Spark, 1 GB, word pairs, 2 GB driver",
        "mllib, single words",
        lambda b: b.train(b.lake(1000), *SPARK, *_PAIRS),
        _mllib,
    ),
    "incremental": Contest(
        "Spark, 4 GB, a thirty-second added", "our full run", _next_night, _full_run
    ),
    "report": Contest(
        "Default `train`, 1 GB",
        "ours without report or calibration",
        _default_train(),
        _default_train(*_BARE),
    ),
    "ingest": Contest(
        "`ingest`, 1 GB CSV", "pyarrow read and write", _ingest(1000), _bare_copy(1000)
    ),
    "ingest-small": Contest(
        "`ingest`, 100 MB CSV", "pyarrow read and write", _ingest(100), _bare_copy(100)
    ),
}
