"""An account of every row: by label, by split, and by what was amiss with it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Split
from bowspark.features.irregular import irregular_sums, irregular_totals
from bowspark.features.sums import Sums
from bowspark.text.buffers import Ints


@dataclass(frozen=True)
class RowCounts:
    """`read` is `trained + held_out + unlabelled`. The others are among those."""

    read: int = 0
    trained: int = 0
    held_out: int = 0
    unlabelled: int = 0
    empty: int = 0
    invalid_utf8: int = 0


@dataclass(frozen=True)
class Census:
    sums: Sums
    irregular_rows: Sums

    @classmethod
    def of(cls, documents: CountedDocuments, splits: Ints) -> "Census":
        sizes = np.diff(documents.counts.matrix.indptr).astype(np.int64)
        labelled = "label" in documents.rows.column_names
        columns = {
            "label": documents.column("label") if labelled else pa.nulls(len(sizes), pa.int8()),
            "split": splits,
            "rows": np.ones(len(sizes), np.int64),
            "cells": sizes,
            "empty": (sizes == 0).astype(np.int64),
            "repaired": documents.column("repaired").cast(pa.int64()),
        }
        return cls(
            Sums(pa.table(columns), ["label", "split"]),
            irregular_sums(documents.irregular),
        )

    def merge(self, other: "Census") -> "Census":
        return Census(self.sums.merge(other.sums), self.irregular_rows.merge(other.irregular_rows))

    def total(self, column: str, split: Split | None = None) -> int:
        table = self.sums.table() if split is None else self._of(split)
        return pc.sum(table[column]).as_py() or 0

    def rows(self) -> RowCounts:
        return RowCounts(
            read=self.total("rows"),
            trained=self.total("rows", Split.TRAIN),
            held_out=self.total("rows", Split.TEST),
            unlabelled=self.total("rows", Split.UNLABELLED),
            empty=self.total("empty"),
            invalid_utf8=self.total("repaired"),
        )

    def irregular(self) -> dict[str, int]:
        return irregular_totals(self.irregular_rows)

    def classes(self) -> pa.Table:
        """`label` and `rows` of the training rows, sorted by label, which is the class order."""
        return self._of(Split.TRAIN).select(["label", "rows"]).sort_by("label")

    def labels_only_held_out(self) -> list[object]:
        held, trained = (self._of(s)["label"].to_pylist() for s in (Split.TEST, Split.TRAIN))
        return sorted(set(held) - set(trained))

    def _of(self, split: Split) -> pa.Table:
        table = self.sums.table()
        return table.filter(pc.equal(table["split"], int(split)))
