"""Whole-process contests: one command of ours against one of a peer's."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import shapes
from bench_files import BOWSPARK, DATAFRAMES, EMBEDDED, HERE, SPARK, Bench, Command, Table, set_up
from cluster import mllib_on_cluster, ours_on_cluster
from measuring import Measurement, measure, median_of


@dataclass(frozen=True)
class Contest:
    work: str
    peer: str
    ours: Command
    theirs: Command  # Contests that have the same one share its timings.
    target: float | None = None


@dataclass(frozen=True)
class _Lake:
    megabytes: int | None  # None for the corpus as it is.
    source: str | None = None
    short: bool = False
    shape: shapes.Shape | None = None

    def of(self, bench: Bench) -> Path:
        if self.megabytes is None:
            return bench.corpus(self.source or "")
        return bench.lake(self.megabytes, short=self.short, source=self.source, shape=self.shape)


@cache
def _ours(lake: _Lake, *options: str) -> Command:
    return lambda bench: bench.train(lake.of(bench), *options)


@cache
def _peer(name: str, lake: _Lake, *options: str) -> Command:
    return lambda bench: bench.peer(name, lake.of(bench), *options)


def _job(name: str, data: Path, out: Path) -> list[object]:
    return [sys.executable, HERE / "other_jobs.py", name, data, out]


@cache
def _our_model(bench: Bench) -> Path:
    out = bench.fresh("our-model")
    measure(bench.train(bench.lake(1000), *SPARK, "--no-vectors", out=out))
    return out


@cache
def _mllib_model(bench: Bench) -> Path:
    measure(bench.peer("mllib", bench.lake(1000), "--pipeline"))
    return (bench.work / "peer").rename(bench.fresh("peer-model"))


def _mllib_predict(bench: Bench) -> list[object]:
    return bench.peer("mllib-predict", bench.lake(1000), "--model", _mllib_model(bench))


def _spark_nlp(bench: Bench) -> list[object]:
    """Set up Spark NLP, whose jar needs Spark 3.5 and so a Python of its own."""
    set_up(
        "scripts/fetch-jars scripts/bench/jars.txt .jars-benchmark; "
        "install_into .venv-spark-nlp spark-nlp==5.5.3 'pyspark==3.5.*' 'numpy<2' setuptools"
    )
    root = HERE.parents[1]
    _, *job = bench.peer("spark-nlp", bench.lake(250), "--jars", root / ".jars-benchmark/spark-nlp")
    return [root / ".venv-spark-nlp/bin/python", *job]


def _submitted(bench: Bench) -> list[object]:
    return bench.submit(*bench.train(bench.lake(1000))[len(BOWSPARK) :])


def _with_model(command: str, engine: Sequence[str], bench: Bench) -> list[object]:
    where = (_our_model(bench), bench.lake(1000), "--out", bench.fresh("ours"))
    return [*BOWSPARK, command, *where, *engine]


def _by_default(command: str, engine: Sequence[str], bench: Bench) -> list[object]:
    return [*BOWSPARK, command, bench.lake(1000), "--out", bench.fresh("ours"), *engine]


def _against_our(command: str, other: str, engine: Sequence[str], most_times: float) -> Contest:
    """Compare two commands of ours, of which the first may take `most_times` as long."""
    call = _with_model if other == "transform" else _by_default
    work = f"{'Spark' if engine == SPARK else 'Embedded'} `{command}`, 1 GB"
    ours, theirs = (partial(call, name, engine) for name in (command, other))
    return Contest(work, f"our `{other}`", ours, theirs, round(1 / most_times, 2))


def _ingest(bench: Bench) -> list[object]:
    return [*BOWSPARK, "ingest", bench.csv(1000), "--out", bench.fresh("ours"), *EMBEDDED]


def _on_spark(work: str, lake: _Lake, target: float | None, script: str = "english") -> Contest:
    language = ("--set", "text.language=russian") if script == "russian" else ()
    theirs = _peer("mllib", lake, "--script", script)
    return Contest(f"Spark, {work}", "mllib", _ours(lake, *SPARK, *language), theirs, target)


def _embedded(work: str, lake: _Lake, target: float, *options: str) -> Contest:
    ours = _ours(lake, *EMBEDDED, *options)
    return Contest(f"Embedded, {work}", "sklearn", ours, _peer("sklearn", lake), target)


_GIGABYTE, _QUARTER, _NEWS = _Lake(1000), _Lake(250), _Lake(None, "20newsgroups")
_MAIN = _on_spark("1 GB", _GIGABYTE, 8)

TARGETS = {
    "main": _MAIN,
    "main-4": Contest(
        "Spark, 4 GB",
        "mllib",
        _ours(_Lake(4000), *SPARK),
        _peer("mllib", _Lake(4000), "--heap", "18g"),  # Room for more of what it caches.
        10,
    ),
    "dataframe": replace(
        _MAIN,
        work="Spark, 1 GB, DataFrames only",
        ours=_ours(_GIGABYTE, *SPARK, *DATAFRAMES),
        target=4,
    ),
    "stages": replace(
        _MAIN,
        work="pyspark.ml `fit` and `transform`, 1 GB",
        ours=lambda bench: _job("stages", bench.lake(1000), bench.fresh("ours")),
        target=3.5,
    ),
    "sentences": _on_spark("500 MB of single sentences", _Lake(500, short=True), 6),
    "pairs": Contest(
        "Spark, 250 MB, word pairs",
        "mllib --bigrams",
        _ours(_QUARTER, *SPARK, "--set", "text.ngrams=[1,2]"),
        _peer("mllib", _QUARTER, "--bigrams"),
        7,
    ),
    "unique": _on_spark("100 MB, most words made unique", _Lake(100, shape=shapes.unique_words), 4),
    "predict": Contest(
        "Spark `predict`, 1 GB",
        "mllib-predict",
        partial(_with_model, "predict", SPARK),
        _mllib_predict,
        7,
    ),
    "spark-nlp": Contest("Spark, 250 MB", "spark-nlp", _ours(_QUARTER, *SPARK), _spark_nlp, 10),
    "embedded": _embedded("1 GB", _GIGABYTE, 8),
    "ingest": Contest(
        "`ingest`, 1 GB of CSV",
        "pyarrow's read and write",
        _ingest,
        lambda bench: _job("copy-csv", bench.csv(1000), bench.fresh("peer")),
        1,
    ),
    # Last, since its servers stay until the benchmark ends.
    "cluster": Contest(
        "Two standalone workers, 1 GB on S3", "mllib", ours_on_cluster, mllib_on_cluster, 5
    ),
}
OTHERS = {
    "hashing": replace(
        _MAIN, peer="mllib-hashing", theirs=_peer("mllib-hashing", _GIGABYTE), target=2.8
    ),
    "empty-stages": Contest(
        "pyspark.ml `fit` and `transform`, 1 GB",
        "the same two passes, doing nothing",
        TARGETS["stages"].ours,
        lambda bench: _job("empty-stages", bench.lake(1000), bench.fresh("peer")),
    ),
    "submit": replace(_MAIN, work="spark-submit, 1 GB", ours=_submitted, target=4),
    "nltk": Contest(
        "Spark, 250 MB", "spark-nltk", _ours(_QUARTER, *SPARK), _peer("spark-nltk", _QUARTER), 10
    ),
    "news": _on_spark("20 Newsgroups", _NEWS, 2),
    "russian": _on_spark("250 MB of Russian", _Lake(250, "sib200-russian"), 2, "russian"),
    "chinese": _on_spark("250 MB of Chinese", _Lake(250, "sib200-chinese"), 2, "chinese"),
    "embedded-news": _embedded("20 Newsgroups", _NEWS, 1),
    "unstemmed-news": _embedded(
        "20 Newsgroups, no stemming", _NEWS, 2, "--set", "text.stemmer=none"
    ),
    "audit": _against_our("audit", "train", SPARK, 2),
    "embedded-audit": _against_our("audit", "train", EMBEDDED, 2),
    "keywords": _against_our("keywords", "transform", SPARK, 1.5),
    "embedded-keywords": _against_our("keywords", "transform", EMBEDDED, 1.5),
}
CONTESTS = TARGETS | OTHERS
_CHARTED = {
    "bowspark, embedded": TARGETS["embedded"].ours,
    "bowspark on Spark": _MAIN.ours,
    "bowspark on Spark, DataFrames only": TARGETS["dataframe"].ours,
    "MLlib with HashingTF": OTHERS["hashing"].theirs,
    "MLlib": _MAIN.theirs,
    "scikit-learn": TARGETS["embedded"].theirs,
}


def _timed(contests: Sequence[Contest], bench: Bench, repeats: int) -> dict[Command, Measurement]:
    """Run ours both before and after each peer, since the machine's speed drifts meanwhile."""
    rivals: dict[Command, list[Command]] = defaultdict(list)
    for contest in contests:
        rivals[contest.theirs].append(contest.ours)
    runs: dict[Command, list[Measurement]] = defaultdict(list)
    for theirs, ours in [*rivals.items()] * repeats:
        for command in (*ours, theirs, *ours):
            runs[command].append(measure(command(bench)))
    return {command: median_of(own) for command, own in runs.items()}


def contest_table(names: Sequence[str], bench: Bench, repeats: int) -> Table:
    contests = {name: CONTESTS[name] for name in names}
    timed = _timed([*contests.values()], bench, repeats)
    yield ["Name", "Work", "Peer", "Peer, s", "Ours, s", "Ratio", "Target", "Python, GB"]
    yield ["---", "---", "---", "--:", "--:", "--:", "--:", "--:"]
    for name, contest in contests.items():
        ours, theirs = timed[contest.ours], timed[contest.theirs]
        ratio, target = theirs.seconds / ours.seconds, contest.target
        yield [
            f"`{name}`",
            contest.work,
            contest.peer,
            f"{theirs.seconds:.1f}",
            f"{ours.seconds:.1f}",
            f"**{ratio:.2f}**",
            "" if target is None else f"{target:g}" + ", missed" * (ratio < target),
            f"{ours.python_gb:.1f}"
            + f" against {theirs.python_gb:.1f}" * (contest.peer == "sklearn"),
        ]
    if timed.keys() >= set(_CHARTED.values()):
        from chart import draw

        title = f"{bench.scale:g} GB of text to TF-IDF vectors and Naive Bayes"
        draw({n: timed[c].seconds for n, c in _CHARTED.items()}, title, bench.work / "speed.svg")
