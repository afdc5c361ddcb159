"""Turn INPUT into a corpus. Whatever can be wrong with it before the scan is found here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import pyarrow as pa

from bowspark.errors import InputError, listing
from bowspark.lake.inputs.columns import Wanted, header_names
from bowspark.lake.inputs.corpus import IN_MEMORY, Corpus, Source, StoredScans
from bowspark.lake.inputs.discovery import Found, find_files
from bowspark.lake.inputs.formats.memory import memory_sources
from bowspark.lake.inputs.json_sources import with_late_fields, without_side_files
from bowspark.lake.inputs.left_out import LeftOutFiles
from bowspark.lake.inputs.selection import plan_sources
from bowspark.lake.inputs.sources import damage_error, describe, document_sources, sort_files
from bowspark.lake.inputs.where import (
    chosen_partitions,
    comparisons_in,
    parse_where,
    remaining_tests,
)
from bowspark.lake.partitions import partition_folder
from bowspark.lake.storage import Entry, Locate
from bowspark.lake.tables import open_snapshot
from bowspark.lake.tables.snapshot import CorpusWithTables, Snapshot, TableRead
from bowspark.settings import InputSettings


class NoRowsError(InputError):
    """The input holds no data. To a data set that has rows of its files, that is a change."""

    def __init__(self, message: str, empty_files: Sequence[Entry] = ()) -> None:
        super().__init__(message)
        self.empty_files = list(empty_files)


def plan_files(
    paths: Sequence[str],
    locate: Locate,
    settings: InputSettings,
    wanted: Wanted,
    damaged: Mapping[str, str],
    scans: StoredScans | None = None,
) -> Corpus:
    """Plan paths, globs and tables. `damaged` has the files that an earlier scan found damaged."""
    tested = {comparison.column for comparison in comparisons_in(parse_where(settings.where))}
    opened = {path: open_snapshot(path, locate, tested) for path in paths}
    tables = _distinct_tables(filter(None, opened.values()))
    plain = [path for path in paths if opened[path] is None]
    found = find_files(plain, locate) if plain else Found([], [])
    names = [own.version.table if (own := opened[path]) else str(locate(path)) for path in paths]

    logged = [source for table in tables for source in table.sources]
    partitions = [file.partition for file in found.files] + [own.partition for own in logged]
    keys = list(dict.fromkeys(key for partition in partitions for key in partition))
    chosen = chosen_partitions(partitions, settings.where)
    left_out = None if all(chosen) else _left_out(found, tables, chosen, keys, settings, wanted)
    files = sort_files(list(compress(found.files, chosen)), settings)
    logged = list(compress(logged, chosen[len(found.files) :]))

    labels = _labels_file(settings.labels, locate, len(files.tables) + len(files.documents))
    origins = [str(file.entry.location) for file in files.tables] + [own.origin for own in logged]
    known = {name: damaged[name] for name in origins if name in damaged}
    sound = [file for file in files.tables if str(file.entry.location) not in known]
    described = describe(sound, settings, header_names(settings, wanted), labels)
    if (skipped := known | described.damaged) and not settings.skip_damaged:
        raise damage_error(skipped)
    scans = scans or StoredScans()
    sources = [with_late_fields(source, settings, wanted, scans) for source in described.sources]
    empty = [source.entries[0] for source in sources if not source.schema]
    sources, side_notes = without_side_files([own for own in sources if own.schema], sound)
    sources += document_sources(files.documents, settings)
    sources += [source for source in logged if source.origin not in known]
    if not sources:
        problem = "only damaged files" if skipped else "no data"
        message = f"0 rows were read: {listing(names)} holds {problem}."
        raise NoRowsError(" ".join([message, *files.notes]), empty)

    corpus = plan_sources(names, sources, keys, settings, wanted)
    roots = found.roots + ([labels.location] if labels else [])
    corpus = replace(
        corpus,
        roots=roots,
        notes=files.notes + side_notes + corpus.notes,
        skipped=[*skipped.values()],
        empty_files=empty,
        left_out=left_out,
    )
    return _with_tables(corpus, tables, keys, settings) if tables else corpus


def plan_memory(data: Any, settings: InputSettings, wanted: Wanted) -> Corpus:
    """Plan texts or a table that the caller holds in memory."""
    chosen_partitions([{}], settings.where)
    return plan_sources([IN_MEMORY], memory_sources(data), [], settings, wanted)


@dataclass(frozen=True)
class _Table:
    """A table among the inputs, with a source for each of its live files."""

    snapshot: Snapshot
    sources: list[Source]


def _left_out(
    found: Found,
    tables: list[_Table],
    chosen: list[bool],
    keys: list[str],
    settings: InputSettings,
    wanted: Wanted,
) -> LeftOutFiles:
    """Gather what was not chosen. `chosen` has the files first, and then each table's sources."""
    answers = iter(chosen)
    files = [file for file in found.files if not next(answers)]
    logged = [(own.snapshot, [s for s in own.sources if not next(answers)]) for own in tables]
    return LeftOutFiles(files, logged, keys, settings, wanted)


def _distinct_tables(snapshots: Iterable[Snapshot]) -> list[_Table]:
    by_identity: dict[str, Snapshot] = {}
    for snapshot in snapshots:
        first = by_identity.setdefault(snapshot.identity(), snapshot).version
        if first.version != snapshot.version.version:
            raise InputError(
                f"{first.table} and {snapshot.version.table} are two versions of one table, so "
                "rows would be read twice. Give one of them."
            )
    return [_Table(snapshot, snapshot.sources()) for snapshot in by_identity.values()]


def _with_tables(
    corpus: Corpus, tables: list[_Table], keys: list[str], settings: InputSettings
) -> CorpusWithTables:
    """Finish the sources of the tables, and record what the corpus reads of each."""
    sources, schema, tables_read = {own.version: own for own in corpus.sources}, corpus.schema, []
    renamed = dict(zip(keys, corpus.partition_keys, strict=True))
    where = parse_where(settings.where)
    for table in tables:
        read, unread = set(), set()
        for source in table.sources:
            if source.version in sources:
                sources[source.version] = table.snapshot.finished(sources[source.version])
                read.add(sources[source.version].key)
            else:
                values = {renamed[key]: value for key, value in source.partition.items()}
                unread.add(partition_folder(corpus.partition_keys, values))
        tests = remaining_tests([own.partition for own in table.sources], where)
        is_filtered = any(not isinstance(test, bool) for test in tests)
        identity = table.snapshot.identity()
        tables_read.append(TableRead(identity, frozenset(read), frozenset(unread), is_filtered))

    label = corpus.column_names.get("label", "")
    as_text = settings.labels_as_text or settings.label_separator
    is_from_partition = label in keys and len(corpus.names) == 1 and not as_text
    column = tables[0].snapshot.columns.get(label) if is_from_partition else None
    if column and _is_label_type(column.type):  # From a folder's name it could only be guessed.
        schema = schema.set(schema.get_field_index("label"), pa.field("label", column.type))
    changes = {
        "sources": list(sources.values()),
        "schema": schema,
        "roots": corpus.roots + [table.snapshot.root for table in tables],
        "table_versions": [table.snapshot.version for table in tables],
    }
    return CorpusWithTables(**(vars(corpus) | changes), tables_read=tables_read)


def _is_label_type(kind: pa.DataType) -> bool:
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return is_number or kind in (pa.bool_(), pa.string())


def _labels_file(path: str | None, locate: Locate, inputs: int) -> Entry | None:
    if path is None:
        return None
    entry = locate(path).entry()
    if entry is None or entry.is_folder:
        raise InputError(f"--labels {path} is not a file. Check the path.")
    if inputs != 1:
        raise InputError(f"--labels goes with one file of texts, but the input has {inputs:,}.")
    return entry
