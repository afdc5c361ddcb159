"""How time, memory and traffic follow the size and the shape of the input."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import shapes
from bench_files import BOWSPARK, SPARK, Bench, Command, Table, spark_conf
from measuring import measure, medians

SMALL_DRIVER = (*SPARK, *spark_conf({"driver.memory": "2g"}))
_SHAPES = {
    "As usual": None,
    "One file, one row group": shapes.one_file,
    "10,000 files": shapes.small_files,
    "90% in one file of one partition": shapes.skewed,
    "1,000 classes": shapes.many_classes,
}


def _training(options: Sequence[str], megabytes: int, shape: shapes.Shape | None) -> Command:
    return lambda bench: bench.train(bench.lake(megabytes, shape=shape), *options)


def _against_the_first(bench: Bench, commands: dict[str, Command], repeats: int) -> Table:
    yield ["Input", "Seconds", "Times the first", "Largest Python process, GB"]
    yield ["---", "--:", "--:", "--:"]
    timed = medians([partial(command, bench) for command in commands.values()], repeats)
    for name, run in zip(commands, timed, strict=True):
        slowdown = run.seconds / timed[0].seconds
        yield [name, f"{run.seconds:.1f}", f"{slowdown:.2f}", f"{run.python_gb:.2f}"]


def size_table(
    options: Sequence[str], megabytes: int, shape: shapes.Shape | None, bench: Bench, repeats: int
) -> Table:
    sizes = (megabytes, 10 * megabytes)
    commands = {f"{n / 1_000:g} GB": _training(options, n, shape) for n in sizes}
    return _against_the_first(bench, commands, repeats)


def shapes_table(options: Sequence[str], bench: Bench, repeats: int) -> Table:
    commands = {name: _training(options, 1_000, shape) for name, shape in _SHAPES.items()}
    return _against_the_first(bench, commands, repeats)


def traffic_table(bench: Bench, repeats: int) -> Table:
    """Bytes do not vary between runs, so each row is one run."""
    yield ["Text", "Partitions", "Shuffled, MB", "To the driver, MB", "Counts, MB", "Seconds"]
    yield ["---", "--:", "--:", "--:", "--:", "--:"]
    files = bench.lake(1_000, shape=shapes.small_files)
    cases = [*(("1 GB", files, n) for n in (2, 64, 1_024)), ("10 GB", bench.lake(10_000), None)]
    for name, lake, partitions in cases:
        (logs := bench.fresh("events")).mkdir()
        conf = {"enabled": "true", "dir": logs, "compress": "false", "rolling.enabled": "false"}
        options = [*SMALL_DRIVER, *spark_conf({f"eventLog.{k}": v for k, v in conf.items()})]
        options += ["--set", f"spark.partitions={partitions}"] if partitions else []
        out = bench.fresh("ours")
        run = measure(bench.train(lake, *options, "--no-vectors", out=out))
        stages, shuffled, results = zip(*_task_traffic(next(logs.glob("[!.]*"))), strict=True)
        counts = sum(file.stat().st_size for file in out.glob("counts/*/*"))
        sizes = (f"{size / 1e6:,.0f}" for size in (sum(shuffled), sum(results), counts))
        yield [name, f"{stages.count(0):,}", *sizes, f"{run.seconds:.0f}"]


def _task_traffic(log: Path) -> Iterator[tuple[int, int, int]]:
    """Each task's stage, and the bytes that it shuffled and that it sent to the driver."""
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerTaskEnd":
            metrics = event["Task Metrics"]
            shuffled = metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            yield event["Stage ID"], shuffled, metrics["Result Size"]


def help_table(bench: Bench, repeats: int) -> Table:
    yield ["Command", "Seconds"]
    yield ["---", "--:"]
    (run,) = medians([lambda: [*BOWSPARK, "--help"]], repeats)
    yield ["`bowspark --help`", f"{run.seconds:.2f}"]
