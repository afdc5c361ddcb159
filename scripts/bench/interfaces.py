"""Each command through each way of calling it, and the growth of the costliest kinds of job."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from bench_files import BOWSPARK, EMBEDDED, HERE, SPARK, Bench, Table
from measuring import measure, medians
from shapes import many_classes

_INTERFACES = ("Python", "Command", "Command on Spark", "spark-submit")
_QUERY = "the space shuttle"
_GROWTH = 4  # The larger input of `growth` is this many times the smaller.


@dataclass(frozen=True)
class _Job:
    """A command, with its options."""

    name: str
    options: tuple[str, ...] = ()


_JOBS = (
    _Job("train"),
    _Job("train", ("--preset", "accurate")),
    *map(_Job, ("vectorize", "audit", "transform", "keywords", "predict")),
    _Job("predict", ("--probabilities",)),
    _Job("evaluate"),
    _Job("evaluate", ("--by", "label")),
    _Job("terms"),
    _Job("terms", ("--by", "label", "--distinctive")),
    *map(_Job, ("search", "ingest")),
)
_WITHOUT_MODEL = ("train", "vectorize", "audit", "terms", "ingest")
_WITHOUT_OUT = ("evaluate", "terms", "search")
# spark-submit changes only how Spark starts, so a few commands show what it costs.
_SUBMITTED = ("train", "predict", "ingest")


def interfaces_table(bench: Bench, repeats: int) -> Table:
    yield ["Seconds: small, large", *_INTERFACES]
    yield ["---", *["--:"] * len(_INTERFACES)]
    inputs = {"small": bench.corpus("reuters8"), "large": bench.lake(100)}
    for size, data in inputs.items():
        measure([*BOWSPARK, "train", data, "--out", bench.fresh(f"{size}-model"), *EMBEDDED])
    for job in _JOBS:
        cells = dict.fromkeys(_INTERFACES, "")
        for interface in _interfaces_of(job):
            calls = [
                partial(_call, bench, interface, job, bench.work / f"{size}-model", data)
                for size, data in inputs.items()
            ]
            cells[interface] = ", ".join(f"{run.seconds:.1f}" for run in medians(calls, repeats))
        yield [f"`{' '.join([job.name, *job.options])}`", *cells.values()]
    for size, data in inputs.items():  # A second run, to compare with the first.
        again = ("--out", bench.work / f"{size}-model", "--set", "vocabulary.min_docs=3")
        measure([*BOWSPARK, "train", data, *again, *EMBEDDED])
    for name, upkeep in _UPKEEP.items():
        calls = [
            partial(upkeep, bench, bench.work / f"{size}-model", data)
            for size, data in inputs.items()
        ]
        both = ", ".join(f"{run.seconds:.1f}" for run in medians(calls, repeats))
        yield [f"`{name}`", "", both, "", ""]


def _interfaces_of(job: _Job) -> tuple[str, ...]:
    """Choose how to call a job. An option costs the same work through each, so one is enough."""
    if job.options:
        return ("Command",)
    return _INTERFACES if job.name in _SUBMITTED else _INTERFACES[:-1]


def _call(bench: Bench, interface: str, job: _Job, model: Path, data: Path) -> list[object]:
    name, given = job.name, [str(model)] * (job.name not in _WITHOUT_MODEL)
    given.append(_QUERY if name == "search" else str(data))
    out = None if name in _WITHOUT_OUT else str(bench.fresh("ours"))
    if interface == "Python":
        keywords = {"engine": "embedded", **({"out": out} if out else {})}
        return [sys.executable, HERE / "other_jobs.py", "call", name, json.dumps([given, keywords])]
    given += [*job.options, *(["--out", out] if out else [])]
    if interface == "spark-submit":
        return bench.submit(name, *given)
    return [*BOWSPARK, name, *given, *(EMBEDDED if interface == "Command" else SPARK)]


def _diff(bench: Bench, model: Path, data: Path) -> list[object]:
    runs = sorted(run.name for run in (model / "runs").iterdir())
    return [*BOWSPARK, "runs", model, "diff", *runs[-2:]]


def _export_vectors(bench: Bench, model: Path, data: Path) -> list[object]:
    (folder := bench.fresh("ours")).mkdir()
    return [*BOWSPARK, "export", model, folder / "vectors.npz"]


def _export_model(bench: Bench, model: Path, data: Path) -> list[object]:
    return [*BOWSPARK, "export", model, bench.fresh("ours"), "--model"]


def _erase(bench: Bench, model: Path, data: Path) -> list[object]:
    """Make a lake of the data, and give the command that erases one row of it."""
    measure([*BOWSPARK, "ingest", data, "--out", lake := bench.fresh("ours"), *EMBEDDED])
    ids = pq.read_table(min(lake.rglob("*.parquet")), columns=["id"])["id"]
    return [*BOWSPARK, "erase", lake, "--id", ids[0].as_py()]


# These commands work on what others have written. They are timed on the command line alone.
_UPKEEP: dict[str, Callable[[Bench, Path, Path], list[object]]] = {
    "runs diff": _diff,
    "export": _export_vectors,
    "export --model": _export_model,
    "erase": _erase,
}


def growth_table(bench: Bench, repeats: int) -> Table:
    """Run the costliest kinds of job on an input and on a larger one, embedded and once each."""

    def job(name: str, data: Callable[[int], Path], *options: str) -> Callable[[int], list[object]]:
        return lambda times: [
            *(*BOWSPARK, name, data(times), "--out", bench.fresh("ours")),
            *(*options, *EMBEDDED),
        ]

    def lake(megabytes: float, **shape: Any) -> Callable[[int], Path]:
        return lambda times: bench.lake(megabytes * times, **shape)

    files = partial(_one_row_files, bench)
    jobs = {
        "`topics`, 10 MB": job("topics", lake(10)),
        "A forest, 2.5 MB": job("train", lake(2.5), "--set", "model.classifier=forest"),
        "Character n-grams, 10 MB": job("train", lake(10), "--set", "text.char_ngrams=[3,5]"),
        "1,000 classes, 25 MB": job("train", lake(25, shape=many_classes)),
        "750 files of one row": job("train", lambda times: files(750 * times)),
    }
    yield ["Job", "Seconds", f"On {_GROWTH} times as much", "Times the first", "Python, GB"]
    yield ["---", *["--:"] * 4]
    for name, command in jobs.items():
        small, large = (measure(command(times)) for times in (1, _GROWTH))
        figures = (small.seconds, large.seconds, large.seconds / small.seconds, large.python_gb)
        yield [name, *(f"{figure:.1f}" for figure in figures)]


def _one_row_files(bench: Bench, count: int) -> Path:
    def write(out: Path) -> None:
        rows = pq.read_table(bench.lake(10), partitioning=None)
        out.mkdir()
        for number in range(count):
            pq.write_table(rows.slice(number % len(rows), 1), out / f"part-{number}.parquet")

    return bench.made(Path(f"{bench.lake(10)}-{count}-files"), write)
