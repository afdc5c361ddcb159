"""Describe one version of a table, whatever its format, and make sources of its files."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.errors import BowsparkError, InputError
from bowspark.lake.datasets.ledger import file_identity
from bowspark.lake.inputs.accounting import LoggedEntry
from bowspark.lake.inputs.corpus import Corpus, Extent, Source, TableVersion
from bowspark.lake.inputs.formats.table_files import (
    WHOLE_FILE,
    Column,
    DeletedKeys,
    DeletedRows,
    FileFormat,
    StoredFile,
    TableFileLayout,
)
from bowspark.lake.inputs.layout import STREAM_READERS, Layout, Part
from bowspark.lake.inputs.names import find_name
from bowspark.lake.inputs.sources import naming
from bowspark.lake.partitions import Partition
from bowspark.lake.records import digest
from bowspark.lake.storage import Locate, Location

# Neither log gives a file's size in memory, by which work is dealt out.
_COMPRESSION_RATIO = 2
_LEAST_ROW_BYTES = 64
# From this size on, a file's footer is worth reading before the job. See `_by_row_group`.
LARGE_FILE_BYTES = 2**28
_URL = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+:(?://[^/]*)?)?/(.*)", re.DOTALL)


@dataclass(frozen=True)
class LiveFile:
    """A data file that a snapshot includes."""

    entry: LoggedEntry
    partition: Partition
    rows: int | None  # Before any delete.
    file_format: FileFormat = "parquet"
    deleted_rows: DeletedRows = field(default_factory=DeletedRows)
    deleted_keys: Sequence[DeletedKeys] = ()
    constants: Mapping[str, Any] = field(default_factory=dict)
    # These bounds may be wider than the values in its rows.
    extents: dict[str, Extent] = field(default_factory=dict)


@dataclass(frozen=True)
class Snapshot:
    """One version of a table."""

    version: TableVersion
    root: Location
    table_id: str  # Differs if the table is dropped and made again.
    schema: pa.Schema  # It has all columns, also those that the table is partitioned by.
    columns: Mapping[str, Column]
    partition_keys: list[str]
    files: list[LiveFile]

    def identity(self) -> str:
        """Spell the table's folder in one way, whichever path and engine reached it."""
        return file_identity(self.root.resolved())

    def sources(self) -> list[Source]:
        """Make a source of each file, without opening it. An empty table gives one without rows."""
        # As in a plain folder, a partition's value is in `partition`, and is not a column.
        schema = pa.schema([own for own in self.schema if own.name not in self.partition_keys])
        table = digest(self.identity(), self.table_id)
        if sources := [self._source(file, table, schema) for file in self.files]:
            return sorted(sources, key=lambda source: source.name)
        no_file, partition = Layout(schema=schema, parts=[]), dict.fromkeys(self.partition_keys)
        return [Source(self.root.name, partition, schema, table, layout=no_file)]

    def finished(self, source: Source) -> Source:
        """Complete one of these sources, once planning has chosen its columns.

        Its key then covers where those columns are stored, so that a change to any other
        column of the table costs nothing.
        """
        used = [self.columns[name] for name in source.stored_columns()]
        mapping = list(map(_storage, used))
        if isinstance(layout := source.layout, TableFileLayout) and _is_large(source, layout):
            source = replace(source, layout=_by_row_group(source, layout, used))
        key = int(digest(source.key, mapping)[:15], 16)
        return replace(source, key=key)

    def _source(self, file: LiveFile, table: str, schema: pa.Schema) -> Source:
        location, deleted = file.entry.location, file.deleted_rows
        is_inside = str(location).startswith(f"{self.root}/")
        name = location.below(self.root) if is_inside else location.path.lstrip("/")
        size = max(file.entry.size * _COMPRESSION_RATIO, (file.rows or 0) * _LEAST_ROW_BYTES)
        rows = None if file.rows is None or file.deleted_keys else file.rows - deleted.count
        layout = TableFileLayout(
            schema=schema,
            parts=[] if rows == 0 else [Part(size, WHOLE_FILE, 0, rows, STREAM_READERS)],
            columns=self.columns,
            file_format=file.file_format,
            deleted_rows=deleted,
            deleted_keys=file.deleted_keys,
            constants=file.constants,
        )
        deletes = (deleted.gaps, sorted(delete.path for delete in file.deleted_keys))
        version = digest(table, name, file.entry.size, deletes)
        return Source(
            name, file.partition, schema, version, (file.entry,), layout, extents=file.extents
        )


@dataclass(frozen=True)
class TableRead:
    """What a job reads of one table. A data set needs it to tell which of its rows are dead."""

    identity: str
    keys: frozenset[int]  # The keys of the table's sources.
    # Partitions with live files that `--where` left out, as our output would name their folders.
    unread_folders: frozenset[str]
    is_filtered: bool  # Whether `--where` chooses rows, and not only whole partitions.


@dataclass(frozen=True)
class CorpusWithTables(Corpus):
    """A corpus in which some sources are the files of tables."""

    tables_read: Sequence[TableRead] = ()


class FileFinder:
    """Finds the files that a log names by URL, asking only once for each filesystem."""

    def __init__(self, locate: Locate) -> None:
        self._locate = locate
        self._tops: dict[str, Location] = {}

    def find(self, url: str) -> Location | None:
        """Locate a URL whose path is not escaped. Give None if it is a relative path."""
        if (parts := _URL.fullmatch(url)) is None:
            return None
        if (origin := parts[1] or "") not in self._tops:
            self._tops[origin] = self._locate(f"{origin}/")
        return self._tops[origin] / parts[2]


def bounded_columns(columns: Mapping[str, Column], tested: Collection[str]) -> list[Column]:
    """Choose the tested columns whose bounds a log keeps in full. Those of a text are cut short."""
    names = {name for own in tested if (name := find_name(own, list(columns)))}
    kinds = (pa.types.is_signed_integer, pa.types.is_date32, pa.types.is_timestamp)
    return [columns[name] for name in names if any(is_a(columns[name].type) for is_a in kinds)]


def partition_text(value: Any) -> str | None:
    """Spell a partition's value as Spark does in a folder's name."""
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(timezone.utc).replace(tzinfo=None)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)


def unsupported(table: object, feature: str) -> InputError:
    """Make the error for a feature without which we would read the wrong rows."""
    return InputError(
        f"{table} uses {feature}, which bowspark cannot read. Give it as table:NAME to a Spark "
        "that has the format's jars."
    )


@contextmanager
def reading_log(table: object, table_format: str, remedy: str) -> Iterator[None]:
    """Name the table in its library's errors, which have no base class in common."""
    try:
        yield
    except BowsparkError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".strip()[:1000]
        raise InputError(
            f"Cannot read the {table_format} table {table} ({cause}). {remedy}"
        ) from error


def _storage(column: Column) -> object:
    """List all that decides which values a column has in a given file."""
    # A name mapping grows with each rename, and the field id already tells its columns apart.
    place = column.stored_names if column.field_id is None else column.field_id
    return place, str(column.type), repr(column.default), list(map(_storage, column.members))


def _is_large(source: Source, layout: TableFileLayout) -> bool:
    return layout.file_format == "parquet" and source.entries[0].size >= LARGE_FILE_BYTES


def _by_row_group(source: Source, layout: TableFileLayout, used: list[Column]) -> Layout:
    """Make each row group of a large file a part, so that no task decodes another's rows.

    If the table takes the file as it stands, it is plain Parquet, which Spark can decode too.
    """
    with naming(source.origin), source.open(0) as stream:
        stored = StoredFile.of(stream, layout.file_format)
    has_deletes = layout.deleted_rows.count or layout.deleted_keys
    if not has_deletes and all(map(stored.holds_as_is, used)):
        return stored.layout
    deleted, parts = layout.deleted_rows.positions(), []
    for part in stored.layout.parts:
        rows = part.rows or 0
        start, stop = np.searchsorted(deleted, [part.first_row, part.first_row + rows])
        parts.append(replace(part, rows=None if layout.deleted_keys else rows - int(stop - start)))
    return replace(layout, parts=parts)
