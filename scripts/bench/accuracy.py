"""Accuracy on each corpus's test rows: by default, after tuning, and with wrong labels."""

import json
import random

from bench_files import BOWSPARK, Bench, Table
from measuring import measure

import bowspark

_TUNED = ("20newsgroups", "imdb", "dbpedia14", "reuters8", "sms")
_OTHERS = (
    "banking77",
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
