"""Whole-process contests: one command of ours against one of a peer's."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

from bench_files import Bench
from measuring import measure

Command = Callable[[Bench], list[object]]
SPARK = ("--master", "local[2]")


@dataclass(frozen=True)
class Contest:
    work: str
    peer: str  # Contests that name the same peer share its timings.
    floor: float  # The least ratio of the peer's time to ours that we accept.
    ours: Command
    theirs: Command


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
    for file in replace(bench, seed=bench.seed + 1).lake(4000 / 32).rglob("*.parquet"):
        os.link(file, lake / "day=2026-02-01" / file.name)
    return command


CONTESTS = {
    "main": Contest("Spark, 1 GB", "mllib", 4, lambda b: b.train(b.lake(1000), *SPARK), _mllib),
    "dataframe": Contest(
        "Spark, 1 GB, DataFrames only",
        "mllib",
        2.5,
        lambda b: b.train(b.lake(1000), *SPARK, "--set", "spark.io=dataframe"),
        _mllib,
    ),
    "incremental": Contest("Spark, 4 GB, 1/32 added", "our full run", 2, _next_night, _full_run),
}
