"""The linear solver and the preset `accurate` against fastText, on both engines."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench_files import BOWSPARK, EMBEDDED, SPARK, Bench, Table
from measuring import measure, medians

import bowspark

SVM = ("--set", "model.classifier=svm")
ACCURATE = ("--preset", "accurate")
_ENGINES = {"embedded": EMBEDDED, "spark": SPARK}
_TEST_MEGABYTES = 25
_CORPORA = (
    *("20newsgroups", "imdb", "dbpedia14", "dbpedia3", "reuters8", "sms", "banking77"),
    *("tweet-emotion", "sib200-hindi", "sib200-chinese", "sib200-russian", "sib200-german"),
)


def _their_accuracy(bench: Bench, recipe: str, test: Path) -> str:
    from fasttext_peer import accuracy

    return f"{100 * accuracy(bench.work / 'peer', test, recipe):.2f}"


def _our_accuracy(out: Path, test: Path) -> str:
    return f"{100 * bowspark.evaluate(out, test, engine='embedded').metrics.accuracy:.2f}"


def lake_table(
    options: Sequence[str], recipe: str, megabytes: int, bench: Bench, repeats: int
) -> Table:
    """Time both engines and fastText on a lake, and score a lake that is drawn by another seed."""
    lake, test = bench.lake(megabytes), replace(bench, seed=bench.seed + 1).lake(_TEST_MEGABYTES)

    def ours(engine: str) -> list[object]:
        return bench.train(lake, *options, *_ENGINES[engine], out=bench.fresh(engine))

    commands = [partial(bench.fasttext, recipe, lake), *(partial(ours, e) for e in _ENGINES)]
    theirs, *runs = medians(commands, repeats)
    size = f"{megabytes * bench.scale:g} MB"
    yield [f"`{options[-1]}`, {size}", "Seconds", "Ratio", "Accuracy, %", "Python, GB"]
    yield ["---", "--:", "--:", "--:", "--:"]
    accuracy = _their_accuracy(bench, recipe, test)
    yield [f"fastText, {recipe}", f"{theirs.seconds:.1f}", "", accuracy, f"{theirs.python_gb:.1f}"]
    for engine, run in zip(_ENGINES, runs, strict=True):
        ratio, accuracy = theirs.seconds / run.seconds, _our_accuracy(bench.work / engine, test)
        yield [engine, f"{run.seconds:.1f}", f"**{ratio:.2f}**", accuracy, f"{run.python_gb:.1f}"]


def _splits(bench: Bench, name: str) -> tuple[Path, Path]:
    return bench.corpus(name) / "train.parquet", bench.corpus(name) / "test.parquet"


def accurate_table(bench: Bench, repeats: int) -> Table:
    """Compare the preset with fastText on each corpus. Spark's model is scored, but not timed."""
    yield ["Corpus", "Chosen", "Ours, %", "On Spark, %", "fastText, %", "Ours, s", "fastText, s"]
    yield ["---", "---", *["--:"] * 5]

    def ours(train: Path, engine: str) -> list[object]:
        where = (train, "--out", bench.fresh(engine), "--holdout", 0)
        return [*BOWSPARK, "train", *where, *ACCURATE, *_ENGINES[engine]]

    for name in _CORPORA:
        train, test = _splits(bench, name)
        commands = [partial(ours, train, "embedded"), partial(bench.fasttext, "small", train)]
        timed = medians(commands, repeats)
        measure(ours(train, "spark"))
        yield [
            name,
            bowspark.load(bench.work / "embedded").classifier.name,
            *(_our_accuracy(bench.work / engine, test) for engine in _ENGINES),
            _their_accuracy(bench, "small", test),
            *(f"{run.seconds:.1f}" for run in timed),
        ]


def autotune_table(bench: Bench, repeats: int) -> Table:
    """Give fastText a minute for each corpus to search its settings. Each row is one run."""
    yield ["Corpus", "fastText autotuned, %", "Seconds"]
    yield ["---", "--:", "--:"]
    for name in _CORPORA:
        train, test = _splits(bench, name)
        run = measure(bench.fasttext("autotune", train, zeroed=True))
        yield [name, _their_accuracy(bench, "autotune", test), f"{run.seconds:.0f}"]
