"""`train --tune`: find better settings on a bounded sample of the training rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from bowspark.engines.base import Batches, Keyed
from bowspark.features.documents import Documents, checked_texts, text_hashes
from bowspark.features.holdout import Holdout
from bowspark.features.sums import Total
from bowspark.machine import usable_cores
from bowspark.models.sample import sampled
from bowspark.models.tuning import Placing, Search
from bowspark.settings import Settings
from bowspark.text.buffers import as_mask, whole

_MOST_ROWS = 100_000
_MOST_BYTES = 50 * 10**6
_MOST_THREADS = 4


@dataclass(frozen=True)
class _Rows:
    table: pa.Table

    def merge(self, other: "_Rows") -> "_Rows":
        return _Rows(pa.concat_tables([self.table, other.table]))


def leaderboard(
    documents: Batches[Documents], holdout: Holdout, settings: Settings
) -> list[Placing]:
    """Empty when there is nothing to validate on; training then says why."""
    training = documents.map(partial(_training_rows, holdout))
    sizes = training.reduce(_sizes)
    if not sizes or not sizes["rows"].value:
        return []
    share = min(_MOST_ROWS / sizes["rows"].value, _MOST_BYTES / sizes["bytes"].value)
    rows = training.reduce(partial(_sample, share))[0].table.sort_by(
        [("hash", "ascending"), ("label", "ascending")]
    )
    labels = whole(rows["label"])
    if not 1 < len(labels.unique()) <= settings.model.max_classes:
        return []
    return Search(
        whole(rows["text"]), labels, settings, min(usable_cores(), _MOST_THREADS)
    ).leaderboard()


def _training_rows(holdout: Holdout, documents: Documents) -> pa.Table:
    texts, _ = checked_texts(documents)
    hashes, labels = text_hashes(texts), whole(documents.rows["label"])
    table = pa.table({"text": texts, "label": labels, "hash": hashes})
    return table.filter(as_mask(labels.is_valid()) & ~holdout.holds(hashes))


def _sizes(tables: Iterator[pa.Table]) -> Iterator[Keyed]:
    for table in tables:
        yield "rows", Total(len(table))
        yield "bytes", Total(table["text"].nbytes)


def _sample(share: float, tables: Iterator[pa.Table]) -> Iterator[Keyed]:
    return ((0, _Rows(table.filter(sampled(table["hash"].to_numpy(), share)))) for table in tables)
