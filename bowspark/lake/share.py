"""The part of a file that one task takes, when several read it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import ceil
from typing import IO, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

T = TypeVar("T")


@dataclass(frozen=True)
class Share:
    """Fractions of the whole. Shares that meet end to end give every item exactly once."""

    start: float = 0
    stop: float = 1

    def of_range(self, count: int) -> range:
        return range(ceil(self.start * count), ceil(self.stop * count))

    def of_stream(self, items: Iterable[T], fraction: Callable[[T], float]) -> Iterator[T]:
        """For what must be read from its start. Fractions may be guesses that miss 1 in total."""
        position = 0.0
        for item in items:
            if position >= self.start:
                if self.stop < 1 and position >= self.stop:
                    return
                yield item
            position += fraction(item)

    def of_parquet(self, stream: IO[bytes], batch_rows: int) -> Iterator[pa.RecordBatch]:
        """Whole row groups, one by one: pyarrow 18 fails on an empty list of them."""
        parquet = pq.ParquetFile(stream, pre_buffer=False)
        for group in self.of_range(parquet.num_row_groups):
            yield from parquet.iter_batches(batch_rows, [group], use_threads=False)


WHOLE = Share()
