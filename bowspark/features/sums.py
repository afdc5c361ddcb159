"""A table that adds up by key: the state behind term frequencies and row counts."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import STRING, Ints, grouping, table_from_bytes, table_to_bytes, whole
from bowspark.text.numbering import numbered
from bowspark.text.ordering import taken

_LEAST_ROWS_TO_FOLD = 1_000_000


class Sums:
    """A table in which rows with equal `keys` add up their other columns.

    Merged parts wait until they outweigh the table that is already added up (folded), so that many
    merges take linear time.
    """

    def __init__(self, table: pa.Table, keys: Sequence[str], *, folded: bool = False) -> None:
        self._keys = list(keys)
        self._parts = [table]
        self._folded = folded
        self.size = len(table)  # It includes the rows that are not added up yet.

    def merge(self, other: "Sums") -> "Sums":
        self._parts += other._parts
        self._folded = False
        self.size += other.size
        if (
            self.size - len(self._parts[0]) > max(len(self._parts[0]), _LEAST_ROWS_TO_FOLD)
            or len(self._parts) > 1_000
        ):
            self.table()
        return self

    def split(self, groups_of: Callable[[pa.Table], Ints], count: int) -> Iterator["Sums"]:
        """Split the rows into `count` groups, by the number that `groups_of` gives each.

        They are not added up first: a small hash table fits the cache, and is three times as fast.
        """
        table = pa.concat_tables(self._parts).combine_chunks()
        order, bounds = grouping(groups_of(table), count)
        table = pa.table(
            [_taken(whole(column), order) for column in table.columns], schema=table.schema
        )
        for start, stop in pairwise(bounds.tolist()):
            yield Sums(table[start:stop], self._keys, folded=self._folded)

    def with_table(self, distinct: pa.Table) -> "Sums":
        """Make sums with the same key columns from a table in which no key repeats."""
        return Sums(distinct, self._keys, folded=True)

    def table(self) -> pa.Table:
        """Add up any parts that wait, and return the table with one row for each key."""
        if not self._folded:
            self._parts = [_folded(pa.concat_tables(self._parts), self._keys)]
            self._folded, self.size = True, len(self._parts[0])
        return self._parts[0]

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a slice of an Arrow table would carry the whole of its buffers.
        return _restored, (table_to_bytes(self.table()), self._keys)


def _is_terms(column: pa.Array | pa.ChunkedArray) -> bool:
    """Tell whether a column suits the compiled loops for strings, which know no nulls."""
    return column.type == STRING and column.null_count == 0


def _taken(column: pa.Array, order: Ints) -> pa.Array:
    return taken(column, order) if _is_terms(column) else column.take(order)


def _folded(table: pa.Table, keys: list[str]) -> pa.Table:
    totals = [name for name in table.column_names if name not in keys]
    first = table[keys[0]]
    if len(keys) == 1 and _is_terms(first):  # Terms are the most.
        distinct, places = numbered(whole(first))
        columns = {keys[0]: distinct}
        for name in totals:
            values = table[name].to_numpy()
            columns[name] = np.zeros(len(distinct), values.dtype)
            np.add.at(columns[name], places, values)
    else:
        grouped = table.group_by(keys, use_threads=False).aggregate([(n, "sum") for n in totals])
        columns = {n: grouped[n if n in keys else f"{n}_sum"] for n in table.column_names}
    return pa.table({name: columns[name] for name in table.column_names})


def _restored(data: bytes, keys: list[str]) -> Sums:
    return Sums(table_from_bytes(data), keys, folded=True)
