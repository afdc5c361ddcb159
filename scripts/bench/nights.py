"""A lake's first night against the next, and the disk that two weeks of nights take."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench_files import BOWSPARK, EMBEDDED, HERE, SPARK, Bench, Table
from make_lake import write_lake
from measuring import medians

ENGINES = {"embedded": EMBEDDED, "spark": SPARK}
GIGABYTES = (1, 4)
_TARGETS = {("embedded", 4): "At most 1/8", ("spark", 4): "At most 1/5"}
_ADDED_SHARE = 0.01
_NIGHTS = 14
_DISK_MEGABYTES = 100


def night_table(
    engines: Sequence[str], gigabytes: Sequence[int], bench: Bench, repeats: int
) -> Table:
    """Time `train --no-vectors` and `predict --only-new`, and again with 1% of text added."""
    yield ["Engine", "Lake", "First night, s", "Next night, s", "Share", "Target"]
    yield ["---", "---", "--:", "--:", "--:", "---"]
    for size in gigabytes:
        for engine in engines:
            seconds = _two_nights(bench, 1000 * size, ENGINES[engine], repeats)
            yield [
                engine,
                f"{size * bench.scale:g} GB",
                *(f"{train:.1f} + {predict:.1f}" for train, predict in (seconds[:2], seconds[2:])),
                f"1/{sum(seconds[:2]) / sum(seconds[2:]):.1f}",
                _TARGETS.get((engine, size), ""),
            ]


def _two_nights(bench: Bench, megabytes: int, engine: Sequence[str], repeats: int) -> list[float]:
    lake, models, predictions = (bench.work / name for name in ("nightly", "ours", "predicted"))
    old, added = bench.lake(megabytes), _added(bench, megabytes, 1)
    train = [*BOWSPARK, "train", lake, "--out", models, "--no-vectors", *engine]
    predict = [*BOWSPARK, "predict", models, lake, "--out", predictions, "--only-new", *engine]

    def first_night() -> list[object]:
        for folder in (lake, models, predictions):
            bench.fresh(folder.name)
        shutil.copytree(old, lake, copy_function=_link)
        return train

    def next_night() -> list[object]:
        _add_day(added, lake, 1)
        return train

    runs = medians([first_night, lambda: predict, next_night, lambda: predict], repeats)
    return [run.seconds for run in runs]


def disk_table(bench: Bench, _: int) -> Table:
    """Run `conf/nightly.toml` for 14 nights on a lake that grows by 1% a night."""
    lake, models = bench.fresh("nightly"), bench.fresh("ours")
    shutil.copytree(bench.lake(_DISK_MEGABYTES), lake, copy_function=_link)
    config = HERE.parents[1] / "conf/nightly.toml"
    train = [*BOWSPARK, "train", lake, "--out", models, "--config", config, *EMBEDDED]
    vectors_written = 0.0
    for night in range(_NIGHTS):
        if night:
            _add_day(_added(bench, _DISK_MEGABYTES, night), lake, night)
        subprocess.run([str(part) for part in train], check=True, capture_output=True)
        vectors_written += _megabytes(models, "runs/*/vectors")
    vectors, everything = _megabytes(models, "runs/*/vectors"), _megabytes(models.parent, "ours")
    sizes = {
        "The lake, as Parquet": _megabytes(lake.parent, lake.name),
        "`counts`": _megabytes(models, "counts"),
        "The published run's vectors": vectors,
        f"{_NIGHTS} runs, without their vectors": _megabytes(models, "runs") - vectors,
        "All of `--out`": everything,
        "The same if every run kept its vectors": everything - vectors + vectors_written,
    }
    yield ["What", "MB"]
    yield ["---", "--:"]
    yield from ([name, f"{size:,.0f}"] for name, size in sizes.items())


def _added(bench: Bench, megabytes: float, night: int) -> Path:
    """Make one night's text, which is 1% of a lake of this size."""
    size, sources = megabytes * bench.scale * _ADDED_SHARE, [*bench.sources]
    folder = Path(f"{bench.lake(megabytes)}-night{night}")
    seed = bench.seed + 1000 * night
    return bench.made(
        folder, lambda out: write_lake(out, size, False, seed, sources, night * 10**9)
    )


def _add_day(added: Path, lake: Path, night: int) -> None:
    (day := lake / f"day=2026-02-{night:02d}").mkdir()
    for file in added.rglob("*.parquet"):
        _link(file, day / file.name)


def _link(old: str | Path, new: str | Path) -> None:
    Path(new).hardlink_to(old)


def _megabytes(folder: Path, pattern: str) -> float:
    files = (file for found in folder.glob(pattern) for file in found.rglob("*"))
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6
