"""An input that has been found and checked, but not read yet."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from bowspark.lake.digest import digest
from bowspark.lake.inputs.layout import Layout
from bowspark.lake.partitions import Partition
from bowspark.lake.storage import Entry, Location


@dataclass(frozen=True)
class Shard:
    """A file, or a partition of a table, before its columns are chosen."""

    name: str
    partition: Partition
    schema: pa.Schema
    version: str  # Changes when the content does.
    entry: Entry | None = None
    layout: Layout | None = None

    @property
    def size(self) -> int:
        """About how many bytes it takes in memory. Unknown, and zero, for a table."""
        return sum(part.size for part in self.layout.parts) if self.layout else 0


@dataclass(frozen=True)
class Source:
    """A shard, and how to read it. Whatever shapes its documents also shapes `key`."""

    shard: Shard
    key: int
    folder: str  # Its partition's folder in our output.
    columns: dict[str, str]  # From our name of a column to the shard's.
    constants: dict[str, Any]  # Columns whose value is in a folder's name.


@dataclass(frozen=True)
class Corpus:
    names: list[str]  # The inputs as given, made absolute and free of secrets.
    roots: list[Location]
    sources: list[Source]
    schema: pa.Schema  # Of the columns that each row carries: `id`, `label` and those kept.
    partition_keys: list[str]  # As our output names them.
    column_names: dict[str, str]  # The user's names for `text`, `label` and `id`.
    notes: list[str] = field(default_factory=list)
    # Set when the input is a Spark table, whose rows can change while its files do not.
    table: Any = None

    @property
    def fingerprint(self) -> str:
        return digest(sorted(source.key for source in self.sources))

    @property
    def has_small_files(self) -> bool:
        return sum(source.shard.size for source in self.sources) < len(self.sources) * 2**23

    def only(self, sources: Iterable[Source]) -> "Corpus":
        return replace(self, sources=list(sources))
