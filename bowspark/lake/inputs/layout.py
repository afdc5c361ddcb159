"""What we know of a file before its rows are read, whatever its format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from bowspark.lake.storage import Location


@dataclass(frozen=True)
class Part:
    """A stretch of a file that a task can read by itself."""

    number: int
    first_row: int
    size: int  # About how many bytes it takes in memory.


class Layout(Protocol):
    @property
    def schema(self) -> pa.Schema:
        """A column that holds nothing but nulls has the null type."""

    @property
    def signature(self) -> str:
        """Changes when the content or the way of reading it does, as far as can be seen cheaply."""

    @property
    def parts(self) -> Sequence[Part]: ...

    def read(self, file: Location, part: Part, names: list[str]) -> Iterator[pa.RecordBatch]: ...
