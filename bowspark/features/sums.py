"""Tables that add up: the state behind every total that tasks compute in parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.text.buffers import Ints, grouping, whole

_LEAST_ROWS_TO_FOLD = 1_000_000


def table_to_bytes(table: pa.Table, compression: str | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def table_from_bytes(data: object) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


class Sums:
    """Rows with equal `keys` add their other columns.

    Parts wait until they outweigh the folded table, so that many merges take linear time.
    """

    def __init__(self, table: pa.Table, keys: Sequence[str], *, folded: bool = False) -> None:
        self._keys = list(keys)
        self._parts = [table]
        self._folded = folded
        self.size = len(table)  # Counting the rows that wait.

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
        """Without folding first: a small hash table fits the cache, and is three times as fast."""
        table = pa.concat_tables(self._parts).combine_chunks()
        order, bounds = grouping(groups_of(table), count)
        table = table.take(order)
        for start, stop in pairwise(bounds.tolist()):
            yield Sums(table[start:stop], self._keys, folded=self._folded)

    def with_table(self, distinct: pa.Table) -> "Sums":
        return Sums(distinct, self._keys, folded=True)

    def table(self) -> pa.Table:
        if not self._folded:
            self._parts = [_folded(pa.concat_tables(self._parts), self._keys)]
            self._folded, self.size = True, len(self._parts[0])
        return self._parts[0]

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling a slice of an Arrow table would carry the whole of its buffers.
        return _restored, (table_to_bytes(self.table()), self._keys)


def _folded(table: pa.Table, keys: list[str]) -> pa.Table:
    totals = [name for name in table.column_names if name not in keys]
    if len(keys) == 1 and table[keys[0]].null_count == 0:  # On terms, twice as fast as group_by.
        encoded = whole(table[keys[0]]).dictionary_encode()
        columns = {keys[0]: encoded.dictionary}
        for name in totals:
            values = table[name].to_numpy()
            columns[name] = np.zeros(len(encoded.dictionary), values.dtype)
            np.add.at(columns[name], encoded.indices.to_numpy(), values)
    else:
        grouped = table.group_by(keys, use_threads=False).aggregate([(n, "sum") for n in totals])
        columns = {n: grouped[n if n in keys else f"{n}_sum"] for n in table.column_names}
    return pa.table({name: columns[name] for name in table.column_names})


def _restored(data: bytes, keys: list[str]) -> Sums:
    return Sums(table_from_bytes(data), keys, folded=True)


@dataclass(frozen=True)
class Total:
    """A number, or an array of numbers, that adds up."""

    value: Any

    def merge(self, other: "Total") -> "Total":
        return Total(self.value + other.value)


@dataclass(frozen=True)
class AnyOne:
    """One of several values that are as good as each other."""

    value: Any

    def merge(self, other: "AnyOne") -> "AnyOne":
        return self
