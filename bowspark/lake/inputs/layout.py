"""Describe a file before its rows are read, and divide it among tasks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import IO, ClassVar, Generic, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from bowspark.arrays import Ints
from bowspark.features.irregular import Irregular

# Each reader of a stream passes over all that comes before its share, so more would gain little.
STREAM_READERS = 16
_PASSING_COST = 0.25  # About what it takes to pass over a chunk, beside the work on its rows.

# Opens the source's file with this number. Most sources have one.
Opener = Callable[[int], IO[bytes]]
# The metadata of a column whose type was guessed from text, and can therefore be text again.
GUESSED = {b"guessed": b"yes"}
# In such metadata, the column's type if markers of a missing value are taken for that.
WITHOUT_MARKERS = b"without markers"
T = TypeVar("T")


def type_without_markers(column: pa.Field) -> pa.DataType:
    """Give the type that a column has once its markers of a missing value are null."""
    unmarked = (column.metadata or {}).get(WITHOUT_MARKERS)
    return pa.type_for_alias(unmarked.decode()) if unmarked else column.type


class DamageError(Exception):
    """A file is cut short or malformed. The message says where, but does not name the file."""


@dataclass(frozen=True)
class Part:
    """A portion of a source that a task can read by itself, such as a Parquet row group."""

    size: int  # About how many bytes it takes in memory.
    number: int = 0
    first_row: int = 0
    rows: int | None = None  # The row count, if the file states it.
    most_readers: int = 1  # How many tasks can share it. Only what is read in batches has more.

    def fraction(self, rows: "Rows") -> float:
        """Estimate what fraction of this part a batch of rows is."""
        return len(rows.batch) / self.rows if self.rows else rows.batch.nbytes / max(self.size, 1)


@dataclass(frozen=True)
class Rows:
    """A batch of rows as a file has them, with their positions and a count of irregular ones."""

    batch: pa.RecordBatch
    places: Ints | pa.Array  # Each row's number in its file, or else its whole id.
    irregular: Mapping[Irregular, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Chunk(Generic[T]):
    """Some whole rows of a file, which have been counted but not parsed."""

    content: T
    rows: int
    size: int  # In bytes.


def _numbered(chunks: Iterable[Chunk[T]]) -> Iterator[tuple[int, Chunk[T]]]:
    before = 0
    for chunk in chunks:
        yield before, chunk
        before += chunk.rows


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The columns and parts of a source, and the way to read them. Each format has a subclass."""

    schema: pa.Schema  # A column that holds nothing but nulls has the null type.
    parts: Sequence[Part]
    signature: str = ""  # Changes with the content, where that can be seen cheaply.
    notes: Sequence[str] = ()  # What was guessed, for the user to check.
    # For each column of class numbers, the names that the file gives them.
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Whether people write such files themselves, so that labels may be spelled in several ways.
    is_typed: ClassVar[bool] = True

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """Read one part in batches.

        `columns` maps our names to the file's. The batches have the file's names.
        """
        raise NotImplementedError

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: "Share"
    ) -> Iterator[Rows]:
        """Read one task's share of a part. The batches before it are read too, and dropped."""
        return share.of_stream(self.read(opener, part, columns), part.fraction)


@dataclass(frozen=True, kw_only=True)
class SkippingLayout(Layout):
    """A layout whose `read_share` only counts the rows before a share, and does not parse them."""

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        return self.read_share(opener, part, columns, WHOLE)

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: "Share"
    ) -> Iterator[Rows]:
        raise NotImplementedError


@dataclass(frozen=True)
class Share:
    """A range within some whole, given as two fractions.

    Shares that meet end to end give every item exactly once.
    """

    start: float = 0
    stop: float = 1

    def of_range(self, count: int) -> range:
        """Return the positions that fall in this share, out of `count` items."""
        return range(ceil(self.start * count), ceil(self.stop * count))

    def of_stream(self, items: Iterable[T], fraction: Callable[[T], float]) -> Iterator[T]:
        """Yield this share of items that can only be read from their start.

        `fraction` gives each item's part of the whole. It may be a guess, so the fractions need not
        add up to 1.
        """
        position = 0.0
        for item in items:
            if position >= self.start:
                if self.stop < 1 and position >= self.stop:
                    return
                yield item
            position += fraction(item)

    def of_chunks(self, chunks: Iterable[Chunk[T]], part: Part) -> Iterator[tuple[int, T]]:
        """Yield the content of this share of a part's chunks, with the number of rows before it.

        A later share is given fewer, since its task must also pass over all earlier ones.
        """
        start, stop = (own + _PASSING_COST * own * (1 - own) for own in (self.start, self.stop))
        own = Share(start, stop).of_stream(
            _numbered(chunks), lambda pair: pair[1].size / max(part.size, 1)
        )
        return ((before, chunk.content) for before, chunk in own)

    def of_parquet(self, stream: IO[bytes], batch_rows: int) -> Iterator[pa.RecordBatch]:
        """Read this share of a Parquet file's row groups.

        They are read whole and one by one, since pyarrow 18 fails on an empty list of them.
        """
        parquet = pq.ParquetFile(stream, pre_buffer=False)
        for group in self.of_range(parquet.num_row_groups):
            yield from parquet.iter_batches(batch_rows, [group], use_threads=False)


WHOLE = Share()
