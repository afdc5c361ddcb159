"""What we know of a file before its rows are read, whatever its format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa

from bowspark.features.irregular import Irregular
from bowspark.text.buffers import Ints

# Opens the shard's file with this number. Most shards have one.
Opener = Callable[[int], IO[bytes]]
# The metadata of a column whose type was guessed from text, and can therefore be text again.
GUESSED = {b"guessed": b"yes"}


class DamageError(Exception):
    """A file is cut short or malformed. The message says where, but does not name the file."""


@dataclass(frozen=True)
class Part:
    """A stretch of a shard that a task can read by itself."""

    size: int  # About how many bytes it takes in memory.
    number: int = 0
    first_row: int = 0
    rows: int | None = None  # Where the file says.
    streams: bool = False  # Whether it is read in batches, so that tasks can share it.

    def fraction(self, rows: "Rows") -> float:
        return len(rows.batch) / self.rows if self.rows else rows.batch.nbytes / max(self.size, 1)


@dataclass(frozen=True)
class Rows:
    batch: pa.RecordBatch
    places: Ints | pa.Array  # Each row's number in its file, or else its whole id.
    irregular: Mapping[Irregular, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Layout:
    schema: pa.Schema  # A column that holds nothing but nulls has the null type.
    parts: Sequence[Part]
    signature: str = ""  # Changes with the content, where that can be seen cheaply.
    notes: Sequence[str] = ()  # What was guessed, for the user to check.

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """`columns` leads from our names to the file's. The batches have the file's."""
        raise NotImplementedError
