"""Describe an input that has been found and checked, but not read yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import IO, TYPE_CHECKING, Any, TypeVar

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.features.typed_labels import LabelReading
from bowspark.lake.inputs.layout import WHOLE, Layout, Opener, Part, Rows, Share
from bowspark.lake.inputs.where import Test, comparisons_in
from bowspark.lake.partitions import Partition
from bowspark.lake.records import digest
from bowspark.lake.storage import Entry, Location

if TYPE_CHECKING:
    from bowspark.lake.inputs.left_out import LeftOutFiles, LeftOutPartitions

IN_MEMORY = "the data in memory"
DATA_FRAME = "DataFrame"
SCANS_FILE = "_scans.json"
QUERY = "query"  # All have one name, so that an edited query does not double its rows.
_SMALL_FILE_BYTES = 2**23
_BYTES_FOR_A_WRITER = 2**27
T = TypeVar("T")


def identities(entries: Iterable[Entry]) -> list[tuple[str, int, int]]:
    """List each file's path, size and time, which together change when the file does."""
    return [(str(entry.location), entry.size, entry.modified_ms) for entry in entries]


@dataclass(frozen=True)
class TableVersion:
    """The snapshot of a Delta or Iceberg table that a job reads."""

    table: str
    format: str
    version: int


class StoredScans:
    """What scans of tables and files found, kept in an output folder. Losing it costs a scan."""

    def __init__(self, out: Location | None = None) -> None:
        self._file = out / SCANS_FILE if out else None
        self._used: dict[str, object] = {}
        self._has_new = False
        self._stored: dict[str, object] | None = None

    def recalled(self, key: str, kind: type[T], scan: Callable[[], T]) -> T:
        """Return what the last job found under this key, or else scan."""
        found = None
        with suppress(
            FileNotFoundError, NotADirectoryError, KeyError, ValueError, msgspec.MsgspecError
        ):
            if self._stored is None:
                self._stored = {}
                if self._file:
                    self._stored = msgspec.json.decode(self._file.read_bytes(), type=dict)
            found = msgspec.convert(self._stored[key], kind)
        if found is None:
            found, self._has_new = scan(), True
        self._used[key] = found
        return found

    def save(self) -> None:
        """Store what this job used, once the folder is known to be its own."""
        if self._file and self._has_new:
            self._file.write_json(self._used)


@dataclass(frozen=True)
class TableInput:
    """A `table:` or an `sql:` input, without its prefix."""

    text: str = field(repr=False)  # A query may hold a secret.
    is_query: bool
    scans: StoredScans


@dataclass(frozen=True)
class Extent:
    """The least and the greatest value of a column in one source, and whether it has nulls."""

    ends: pa.Array
    has_nulls: bool


@dataclass(frozen=True)
class Source:
    """A file, a group of small files, or a partition of a table, and how to read it."""

    name: str
    partition: Partition
    schema: pa.Schema
    version: str  # Changes when the content does.
    entries: tuple[Entry, ...] = ()
    layout: Layout | None = None
    name_in_full: str | None = None
    table_rows: int | None = None  # The row count of a table's partition, once it has been counted.
    # The bounds of each column that `--where` tests, where `version` does not cover it or there is
    # no footer.
    tested_versions: dict[str, str] = field(default_factory=dict)
    extents: dict[str, Extent] = field(default_factory=dict)
    # The columns of `schema` that are members of a struct column, each with its path.
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Planning fills in the rest, once it has seen every source and chosen the columns.
    key: int = 0  # Whatever shapes the source's documents also shapes this.
    folder: str = ""  # Its partition's folder in our output.
    # Maps our name of each column to the source's name.
    columns: dict[str, str] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)  # Values that are in a folder's name.
    label_separator: str | None = None  # What joins the labels in one cell.
    refuses_indicators: bool = False  # Whether rows of an indicator matrix as labels are an error.
    exact_labels: bool | None = None  # As the setting has it.
    class_names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By our column name.
    where: Test = True  # What is left of `--where` for each row to pass.
    passing_rows: int | None = None  # How many rows pass, where that is known.

    def filter_version(self) -> list[object]:
        """List what decides which rows pass `--where`, and how labels are read, if anything."""
        options = (self.label_separator, self.exact_labels, self.class_names)
        of_labels: list[object] = [option for option in options if option not in (None, "", {})]
        if self.where is True:
            return of_labels
        return [
            *of_labels,
            self.where,
            [self.tested_versions.get(c.column) for c in comparisons_in(self.where)],
        ]

    @property
    def has_typed_labels(self) -> bool:
        """Whether its labels may be markers of a missing value, or be spelled in several ways."""
        if self.exact_labels is None:
            return self.layout is not None and self.layout.is_typed and "label" in self.columns
        return not self.exact_labels

    @property
    def rows(self) -> int | None:
        """The number of rows that the source gives, where that is known without reading them."""
        if self.where is not True:
            return self.passing_rows
        if self.layout is None:
            return self.table_rows
        counts = [part.rows for part in self.parts]
        return None if None in counts else sum(filter(None, counts))

    @property
    def origin(self) -> str:
        """The name that messages give it."""
        return str(self.entries[0].location) if self.entries else self.name_in_full or self.name

    def read(
        self, part: Part, opener: Opener | None = None, share: Share = WHOLE
    ) -> Iterator[Rows]:
        """Read the chosen columns of one of `parts`, in batches."""
        if self.layout is None:
            raise TypeError(f"{self.origin} has no files to read: only Spark reads a table.")
        stored = {role: self.path_of(name)[0] for role, name in self.columns.items()}
        batches = self.layout.read_share(opener or self.open, part, stored, share)
        return map(self._with_members, batches)

    def path_of(self, name: str) -> tuple[str, ...]:
        """Return the stored column that holds this one, and then the members that lead to it."""
        return self.members.get(name, (name,))

    def stored_columns(self) -> list[str]:
        """List the stored columns that hold the chosen ones."""
        return sorted({self.path_of(name)[0] for name in self.columns.values()})

    def _with_members(self, rows: Rows) -> Rows:
        batch = rows.batch
        for name in self.members.keys() & self.columns.values():
            column, *path = self.members[name]
            batch = batch.append_column(name, pc.struct_field(batch[column], path))
        return replace(rows, batch=batch)

    def open(self, number: int) -> IO[bytes]:
        """Open one of its files."""
        return self.entries[number].location.open()

    @property
    def parts(self) -> Sequence[Part]:
        """The parts that tasks can read by themselves. A table has none."""
        return self.layout.parts if self.layout else ()

    @property
    def size(self) -> int:
        """The approximate size in memory, in bytes. It is unknown, and zero, for a table."""
        return sum(part.size for part in self.parts)


@dataclass(frozen=True)
class Corpus:
    """All the sources of one job, and the columns that their rows share."""

    names: list[str]  # The inputs as given, made absolute and free of secrets.
    roots: list[Location]
    sources: list[Source]
    schema: pa.Schema  # The columns that each row carries: `id`, `label` and those kept.
    partition_keys: list[str]  # As our output names them.
    column_names: dict[str, str]  # The user's names for `text`, `label`, `id` and `weight`.
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # Damaged files, each with its fault.
    table_versions: list[TableVersion] = field(default_factory=list)
    empty_files: list[Entry] = field(default_factory=list)  # These files hold not even a header.
    table: str | None = None  # For a Spark table or DataFrame, the key that its engine knows it by.
    # A Spark table's partitions that `--where` left out, as our output would name their folders.
    unread_folders: frozenset[str] = frozenset()
    left_out: "LeftOutFiles | LeftOutPartitions | None" = field(default=None, repr=False)
    label_reading: LabelReading = field(default_factory=LabelReading)

    @property
    def is_query(self) -> bool:
        """Whether the input is `sql:`."""
        return self.table is not None and self.sources[0].name == QUERY

    @property
    def has_text_labels(self) -> bool:
        """Whether its rows have labels, and those are text."""
        kinds = (pa.string(), pa.list_(pa.string()))
        return "label" in self.schema.names and self.schema.field("label").type in kinds

    def fingerprint(self) -> str:
        """Digest the sources, so that a change to any of them shows."""
        return digest(sorted(source.key for source in self.sources))

    @property
    def files(self) -> int:
        """The number of files. A table's partition counts as one."""
        return sum(len(source.entries) or 1 for source in self.sources)

    def grouped(self, group_of: Callable[[Source], str]) -> dict[str, "Corpus"]:
        """Split the corpus by a name that each source is given."""
        groups: dict[str, list[Source]] = {}
        for source in self.sources:
            groups.setdefault(group_of(source), []).append(source)
        return {name: self.only(sources) for name, sources in groups.items()}

    @property
    def size(self) -> int:
        """The approximate size in memory, in bytes."""
        return sum(source.size for source in self.sources)

    def partition_count(self) -> int:
        """Count the folders in which the output of these sources goes."""
        return len({source.folder for source in self.sources})

    def writers_of_a_partition(self) -> int | None:
        """Choose how many tasks write each partition, or None to leave rows where they are.

        Only rows from small files are worth gathering by partition before they are written.
        """
        if not 0 < self.size < len(self.sources) * _SMALL_FILE_BYTES:
            return None
        largest = max(own.size for own in self.grouped(lambda source: source.folder).values())
        return largest // _BYTES_FOR_A_WRITER + 1

    def unfiltered(self) -> "Corpus":
        """Make the same corpus with the rows that `--where` leaves out of its sources."""
        return self.only(replace(source, where=True) for source in self.sources)

    def only(self, sources: Iterable[Source]) -> "Corpus":
        """Make the same corpus with other sources."""
        return replace(self, sources=list(sources))
