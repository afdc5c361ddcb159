"""Each command through each way of calling it, on a small and on a large input."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from bench_files import BOWSPARK, EMBEDDED, HERE, SPARK, Bench, Table
from measuring import measure, medians

_INTERFACES = ("Python", "Command", "Command on Spark", "spark-submit")
_QUERY = "the space shuttle"


def interfaces_table(bench: Bench, repeats: int) -> Table:
    yield ["Seconds: small, large", *_INTERFACES]
    yield ["---", *["--:"] * len(_INTERFACES)]
    inputs = {"small": bench.corpus("reuters8"), "large": bench.lake(250)}
    for size, data in inputs.items():
        measure([*BOWSPARK, "train", data, "--out", bench.fresh(f"{size}-model"), *EMBEDDED])
    for name in ("train", "vectorize", "transform", "predict", "evaluate", "terms", "search"):
        calls = [
            partial(_call, bench, interface, name, bench.work / f"{size}-model", data)
            for interface in _INTERFACES
            for size, data in inputs.items()
        ]
        seconds = [f"{run.seconds:.1f}" for run in medians(calls, repeats)]
        yield [f"`{name}`", *map(", ".join, zip(seconds[::2], seconds[1::2], strict=True))]


def _call(bench: Bench, interface: str, name: str, model: Path, data: Path) -> list[object]:
    given = [str(model)] * (name not in ("train", "vectorize", "terms"))
    given.append(_QUERY if name == "search" else str(data))
    out = None if name in ("evaluate", "terms", "search") else str(bench.fresh("ours"))
    if interface == "Python":
        keywords: dict[str, Any] = {"engine": "embedded", **({"out": out} if out else {})}
        return [sys.executable, HERE / "other_jobs.py", "call", name, json.dumps([given, keywords])]
    given += ["--out", out] if out else []
    if interface == "spark-submit":
        return bench.submit(name, *given)
    return [*BOWSPARK, name, *given, *(EMBEDDED if interface == "Command" else SPARK)]
