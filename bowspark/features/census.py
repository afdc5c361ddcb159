"""Count every row: by label, by split, and by what was wrong with it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Floats, Ints, as_mask
from bowspark.features.documents import WEIGHT, CountedDocuments
from bowspark.features.holdout import Split
from bowspark.features.irregular import irregular_sums, irregular_totals
from bowspark.features.sums import Sums
from bowspark.states import Composite


@dataclass(frozen=True)
class RowCounts:
    """How many rows were read, and what became of them.

    `read` is `trained + held_out + unlabelled`. The empty and invalid rows are among those.
    """

    read: int = 0
    trained: int = 0
    held_out: int = 0
    unlabelled: int = 0
    empty: int = 0
    invalid_utf8: int = 0


@dataclass(frozen=True)
class Census(Composite):
    """The state from which row counts, classes and irregular rows are reported."""

    sums: Sums
    irregular_rows: Sums

    @classmethod
    def of(cls, documents: CountedDocuments, splits: Ints) -> "Census":
        """Count one batch, whose rows have these splits."""
        cells, labels = np.diff(documents.counts.matrix.indptr), documents.labels()
        sizes, rows = labels.sizes(), labels.flat_rows()
        # Each row is counted once, under its first label, and is a member of each of its labels.
        of_rows = {
            "rows": np.ones(len(cells)),
            "cells": cells,
            "empty": cells == 0,
            "repaired": as_mask(documents.column("repaired")),
            "with_several": sizes > 1,
            "with_none": labels.is_labelled() & (sizes == 0),
        }
        of_members = {"members": np.ones(len(cells)), "usable_members": cells > 0}
        if WEIGHT in documents.rows.column_names:
            of_members[WEIGHT] = documents.weights()
        table = _table(labels.first(), splits, of_rows | of_members)
        if (further := np.flatnonzero(rows[1:] == rows[:-1]) + 1).size:
            figures = {name: np.zeros(len(further)) for name in of_rows}
            figures |= {name: values[rows[further]] for name, values in of_members.items()}
            more = _table(labels.flat().take(further), splits[rows[further]], figures)
            table = pa.concat_tables([table, more])
        return cls(Sums(table, ["label", "split"]), irregular_sums(documents.irregular))

    @classmethod
    def restored(cls, sums: pa.Table, irregular_rows: pa.Table) -> "Census":
        """Make a census again from the tables of its fields."""
        return cls(Sums(sums, ["label", "split"]), Sums(irregular_rows, ["reason"]))

    def total(self, column: str, split: Split | None = None) -> int:
        """Add up one of the figures of `of`, such as `rows` or `cells`, over a split or all."""
        table = self.sums.table() if split is None else self._of(split)
        return pc.sum(table[column]).as_py() or 0

    def rows(self) -> RowCounts:
        """Return the row counts that a summary shows."""
        return RowCounts(
            read=self.total("rows"),
            trained=self.total("rows", Split.TRAIN),
            held_out=self.total("rows", Split.TEST),
            unlabelled=self.total("rows", Split.UNLABELLED),
            empty=self.total("empty"),
            invalid_utf8=self.total("repaired"),
        )

    def irregular(self) -> dict[str, int]:
        """Return how many rows were irregular, by reason."""
        return irregular_totals(self.irregular_rows)

    def has_one_label_a_row(self) -> bool:
        """Tell whether every labelled row has exactly one label."""
        return self.total("with_several") + self.total("with_none") == 0

    def classes(self) -> pa.Table:
        """Return each `label` and its training `rows`, sorted by label as the classes are."""
        table = self._of(Split.TRAIN).select(["label", "members"]).drop_null()
        return table.rename_columns(["label", "rows"]).sort_by("label")

    def class_totals(self) -> Floats:
        """Add up the weights of each class's training rows. Without weights, that counts them."""
        table = self._of(Split.TRAIN).filter(pc.field("label").is_valid()).sort_by("label")
        return table[WEIGHT if WEIGHT in table.column_names else "members"].to_numpy().astype(float)

    def class_cells(self) -> Ints:
        """Count the stored counts in each class's training rows, in the order of the classes."""
        return self._of(Split.TRAIN).sort_by("label")["cells"].to_numpy()

    def usable_rows(self) -> Counter[object]:
        """Count, by label, the rows that have terms and that train or are held out."""
        usable: Counter[object] = Counter()
        for row in (*self._of(Split.TRAIN).to_pylist(), *self._of(Split.TEST).to_pylist()):
            usable[row["label"]] += row["usable_members"]
        return usable

    def usable_total(self) -> int:
        """Count the rows that have terms and that train or are held out."""
        return sum(
            self.total("rows", s) - self.total("empty", s) for s in (Split.TRAIN, Split.TEST)
        )

    def labels_only_held_out(self) -> list[object]:
        """List the labels that have no training row."""
        held, trained = (self._of(s)["label"].to_pylist() for s in (Split.TEST, Split.TRAIN))
        return sorted(set(held) - set(trained) - {None})

    def _of(self, split: Split) -> pa.Table:
        table = self.sums.table()
        return table.filter(pc.equal(table["split"], int(split)))


def _table(labels: pa.Array, splits: Ints, figures: Mapping[str, Any]) -> pa.Table:
    counts = {
        n: values if n == WEIGHT else values.astype(np.int64) for n, values in figures.items()
    }
    return pa.table({"label": labels, "split": splits, **counts})
