"""What each partition looked like to the model, so that drift shows."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.engines.base import Keyed
from bowspark.features.documents import PARTITION, CountedDocuments
from bowspark.features.sums import Total
from bowspark.features.weighting import row_sums
from bowspark.lake.outputs.sink import stretches

_TOTALS = ("rows", "empty", "invalid_utf8", "words", "known_words")


@dataclass(frozen=True)
class LabelShare:
    label: Any
    share: float


@dataclass(frozen=True)
class PartitionSummary:
    partition: str
    changed: bool
    rows: int
    empty: int
    invalid_utf8: int
    unknown_share: float  # Of all the terms in its texts, repeats included.
    labels: list[LabelShare]  # Most often predicted first.

    @classmethod
    def of(cls, partition: str, totals: Total | None) -> "PartitionSummary":
        tally: Counter[Any] = totals.value if totals else Counter()
        rows, empty, invalid, words, known = (tally[name] for name in _TOTALS)
        labels = sorted((-n, key[0]) for key, n in tally.items() if isinstance(key, tuple))
        shares = [LabelShare(label, -n / rows) for n, label in labels]
        return cls(partition, True, rows, empty, invalid, (words - known) / max(words, 1), shares)


def partition_totals(batch: CountedDocuments, known: csr_matrix, made: pa.Table) -> list[Keyed]:
    words, known_words = (row_sums(m.data, m.indptr) for m in (batch.counts.matrix, known))
    columns = (np.ones(len(words)), words == 0, batch.column("repaired"), words, known_words)
    table = made.append_column(PARTITION, batch.column(PARTITION))
    for name, column in zip(_TOTALS, columns, strict=True):
        table = table.append_column(name, pa.array(column))
    return [(folder, Total(_tally(rows))) for folder, rows in stretches(table, PARTITION)]


def _tally(rows: pa.Table) -> Counter[Any]:
    tally: Counter[Any] = Counter({name: int(pc.sum(rows[name]).as_py()) for name in _TOTALS})
    if "prediction" in rows.column_names:
        counts = rows["prediction"].drop_null().value_counts().to_pylist()
        tally.update({(count["values"],): count["counts"] for count in counts})
    return tally
