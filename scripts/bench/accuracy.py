"""Accuracy on each corpus's test rows: by default, after tuning, and with wrong labels."""

import json
import random
from typing import Any

from bench_files import BOWSPARK, Bench, Table
from measuring import measure
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import bowspark

_TUNED = ("20newsgroups", "imdb", "dbpedia14", "reuters8", "sms", "banking77")
_OTHERS = (
    "tweet-emotion",
    "sib200-hindi",
    "sib200-chinese",
    "sib200-russian",
    "sib200-german",
)


def accuracy_table(bench: Bench, repeats: int) -> Table:
    yield ["Corpus", "Default, %", "Calibration error", "`--tune`, %", "Winner", "Tuned run, s"]
    yield ["---", "--:", "--:", "--:", "---", "--:"]
    for name in (*_TUNED, *_OTHERS):
        train, test = (bench.corpus(name) / f"{split}.parquet" for split in ("train", "test"))
        default = bowspark.train(train, test=test, vectors=False).metrics
        assert default is not None
        row = [name, f"{100 * default.accuracy:.1f}", f"{default.calibration_error:.3f}"]
        if name not in _TUNED:
            yield [*row, "", "", ""]
            continue
        out = bench.fresh("ours")
        run = measure([*BOWSPARK, "train", train, "--out", out, "--holdout", 0, "--tune", "--json"])
        accuracy = bowspark.evaluate(out, test).metrics.accuracy
        yield [
            *row,
            f"{100 * accuracy:.2f}",
            json.loads(run.output)["classifier"]["name"],
            f"{run.seconds:.0f}",
        ]


def noise_table(bench: Bench, repeats: int) -> Table:
    shares, (texts, labels) = (0, 0.1, 0.3), bench.texts("dbpedia3")
    yield ["Classifier", *(f"{share:.0%} flipped" for share in shares)]
    yield ["---", *["--:"] * len(shares)]
    for classifier in ("nb", "svm", "ridge", "median"):
        row = [classifier]
        for share in shares:
            rng, names = random.Random(bench.seed), sorted(set(labels))
            noisy = [
                rng.choice([n for n in names if n != x]) if rng.random() < share else x
                for x in labels
            ]
            test = bench.corpus("dbpedia3") / "test.parquet"
            metrics = bowspark.train(texts, labels=noisy, test=test, classifier=classifier).metrics
            assert metrics is not None
            row.append(f"{100 * metrics.accuracy:.1f}")
        yield row


def labels_table(bench: Bench, repeats: int) -> Table:
    """Several labels a row: goemotions, against scikit-learn with its defaults."""
    yield ["Model", "Micro-F1, %", "Macro-F1, %"]
    yield ["---", "--:", "--:"]
    train, test = (bench.corpus("goemotions") / f"{split}.parquet" for split in ("train", "test"))
    runs: dict[str, dict[str, Any]] = {
        "bowspark, embedded": {"engine": "embedded"},
        "bowspark, on Spark": {"engine": "spark"},
        "bowspark, `--metric micro_f1`": {"metric": "micro_f1"},
    }
    for name, options in runs.items():
        metrics = bowspark.train(train, test=test, vectors=False, **options).metrics
        assert metrics is not None
        assert metrics.micro_f1 is not None
        yield [name, f"{100 * metrics.micro_f1:.1f}", f"{100 * metrics.macro_f1:.1f}"]

    (texts, labels), (tested, truth) = (bench.texts("goemotions", s) for s in ("train", "test"))
    binarizer = MultiLabelBinarizer().fit(labels)
    peer = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(LinearSVC(random_state=0)))
    predicted = peer.fit(texts, binarizer.transform(labels)).predict(tested)
    scores = (
        f1_score(binarizer.transform(truth), predicted, average=average)
        for average in ("micro", "macro")
    )
    yield ["scikit-learn, a `LinearSVC` for each label", *(f"{100 * s:.1f}" for s in scores)]
