"""A rare class and abstention, measured on test rows after training on all the training rows."""

import zlib
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from bench_files import Bench, Table

import bowspark
from bowspark.models.metrics import Metrics

_POSITIVES = 255  # Beside imdb's 12,500 negative reviews, that is 2%.
_RARE_CLASS: dict[str, dict[str, Any]] = {
    "`--metric accuracy`": {"metric": "accuracy"},
    "None": {},
    "`--metric f1`": {"metric": "f1"},
    "`--preset accurate`": {"preset": "accurate"},
    "`--preset accurate --metric f1`": {"preset": "accurate", "metric": "f1"},
}
_ABSTAINING: dict[str, dict[str, Any]] = {
    "`--target-precision 0.95`": {"target_precision": 0.95},
    "`--preset accurate`": {"preset": "accurate"},
    "`--preset accurate --target-precision 0.95`": {"preset": "accurate", "target_precision": 0.95},
}


def decisions_table(bench: Bench, repeats: int) -> Table:
    yield ["Corpus", "Options", "Accuracy, %", "Coverage, %", "F1 of the rare class"]
    yield ["---", "---", "--:", "--:", "--:"]
    train, test = map(_with_few_positives, _splits(bench, "imdb"))
    for name, options in _RARE_CLASS.items():
        yield ["imdb, 2% positive", name, *_cells(_measured(train, test, options))]
    train, test = _splits(bench, "banking77")
    for name, options in _ABSTAINING.items():
        yield ["banking77", name, *_cells(_measured(train, test, options))]


def _splits(bench: Bench, corpus: str) -> list[pa.Table]:
    return [pq.read_table(bench.corpus(corpus) / f"{split}.parquet") for split in ("train", "test")]


def _with_few_positives(reviews: pa.Table) -> pa.Table:
    """Keep every negative review, and the positive ones whose text has the lowest CRC-32."""
    rows = reviews.to_pylist()
    positive = [row for row in rows if row["label"] == "pos"]
    positive.sort(key=lambda row: zlib.crc32(row["text"].encode()))
    return pa.Table.from_pylist([r for r in rows if r["label"] != "pos"] + positive[:_POSITIVES])


def _measured(train: pa.Table, test: pa.Table, options: dict[str, Any]) -> Metrics:
    metrics = bowspark.train(train, test=test, vectors=False, **options).metrics
    assert isinstance(metrics, Metrics)
    return metrics


def _cells(metrics: Metrics) -> list[str]:
    f1 = "" if metrics.f1 is None else f"{metrics.f1:.3f}"
    return [f"{100 * metrics.accuracy:.1f}", f"{100 * metrics.coverage:.1f}", f1]
