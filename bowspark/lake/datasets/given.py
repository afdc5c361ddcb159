"""Name each input of a call as the ledger knows it: by an identity and a version."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import msgspec

from bowspark.lake.datasets.ledger import (
    Input,
    Reading,
    file_identity,
)
from bowspark.lake.inputs.columns import TESTED, is_text
from bowspark.lake.inputs.corpus import DATA_FRAME, Corpus, Source
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.inputs.formats.memory import MemoryLayout
from bowspark.lake.inputs.sources import reading_options
from bowspark.lake.records import digest
from bowspark.lake.storage import Entry
from bowspark.lake.tables.snapshot import CorpusWithTables, TableRead
from bowspark.settings import InputSettings


@dataclass(frozen=True)
class Given:
    """An input of this call, and the sources to read it from. An emptied file has none."""

    input: Input
    folder: str = ""
    sources: tuple[Source, ...] = field(default=(), compare=False)
    has_own_ids: bool = False
    size: int | None = None  # A document's size, in bytes.
    place: int = 0  # A document's position among the files of its source.
    table: TableRead | None = None  # If it stands for a table, whose files are given beside it.


def given_inputs(corpus: Corpus, settings: InputSettings) -> list[Given]:
    """Name each input of a corpus by what stays the same when its content changes."""
    options = reading_options(settings)
    given = [Given(Input(_real_path(file), "file", "empty")) for file in corpus.empty_files]
    files: dict[str, list[Source]] = defaultdict(list)
    in_memory = []
    tables = corpus.tables_read if isinstance(corpus, CorpusWithTables) else ()
    given += [Given(Input(table.identity, "table", ""), table=table) for table in tables]
    for source in corpus.sources:
        if table := next((table for table in tables if source.key in table.keys), None):
            given.append(_table_file(table, source))
        elif isinstance(source.layout, DocumentFilesLayout):
            given += _documents(source, source.layout)
        elif isinstance(source.layout, MemoryLayout):
            in_memory.append((source, source.layout))
        elif source.entries:
            files[_real_path(source.entries[0])].append(source)
        else:
            version = digest(source.version, source.columns, *source.filter_version())
            found = Input(
                f"{source.name}/{source.folder}",
                "table",
                version,
                reading=_reading(source.version, [source]),
            )
            if source.name == DATA_FRAME:
                found = Input(source.version, "frame", version)
            given.append(Given(found, source.folder, (source,), "id" in source.columns))
    given += [_file(path, sources, options) for path, sources in files.items()]
    if in_memory:
        first, layout = in_memory[0]
        identity = digest([source.version for source, _ in in_memory])
        is_numbered = layout.is_numbered and first.columns["id"] == "id"
        filters = [part for source, _ in in_memory for part in source.filter_version()]
        version = digest(first.columns, *filters)
        frame = Input(identity, "frame", version, first_id=0 if is_numbered else None)
        given.append(Given(frame, "", tuple(source for source, _ in in_memory), not is_numbered))
    # A table's files come and go, and a new one may hold rows that the test leaves out unread.
    filters_a_table = any(table.is_filtered for table in tables)
    return [_with_selection(each, corpus, settings.where, filters_a_table) for each in given]


def _with_selection(
    given: Given, corpus: Corpus, where: tuple[str, ...], filters_a_table: bool
) -> Given:
    """Note how the input's rows were chosen, unless it is taken whole."""
    is_filtered = filters_a_table or any(s.where is not True for s in given.sources)
    if not (selection := selection_of(corpus, where if is_filtered else ())):
        return given
    return replace(given, input=msgspec.structs.replace(given.input, selection=selection))


def selection_of(corpus: Corpus, where: tuple[str, ...]) -> str:
    """Digest the query and the test that choose an input's rows. Without either, that is ""."""
    query = corpus.names if corpus.is_query else None
    return digest(query, where or None) if query or where else ""


def _reading(content: object, sources: Sequence[Source]) -> Reading:
    texts = [{r: name for r, name in s.columns.items() if is_text(r)} for s in sources]
    others = [
        {r: name for r, name in s.columns.items() if not (is_text(r) or r.startswith(TESTED))}
        for s in sources
    ]
    tests = [part for source in sources for part in source.filter_version()]
    return Reading(
        digest(content, others)[:16],
        digest(texts)[:8],
        digest(tests)[:16] * bool(tests),
        sources[0].columns.get("id", "").lower(),
    )


def _real_path(file: Entry) -> str:
    return file_identity(file.location.resolved())


def _file(path: str, sources: list[Source], options: object) -> Given:
    """Describe a file as an input.

    Unlike a source's version, this one does not depend on how the path was spelled.
    """
    versions = [
        (
            [(entry.size, entry.modified_ms) for entry in source.entries],
            (source.layout and source.layout.signature) or options,
            (source.folder, source.columns, *source.filter_version()),
        )
        for source in sources
    ]
    has_own_ids = "id" in sources[0].columns
    prefix = None if has_own_ids else sources[0].name
    reading = _reading([(files, form, folder) for files, form, (folder, *_) in versions], sources)
    modified_ms = sources[0].entries[0].modified_ms
    found = Input(path, "file", digest(versions), modified_ms, prefix, reading=reading)
    return Given(found, sources[0].folder, tuple(sources), has_own_ids)


def _table_file(table: TableRead, source: Source) -> Given:
    has_own_ids = "id" in source.columns
    prefix = None if has_own_ids else source.name
    version = f"{source.version} {source.key}"  # Its live rows, and then how they are read.
    identity, reading = f"{table.identity}/{source.name}", _reading(source.version, [source])
    found = Input(identity, "file", version, id_prefix=prefix, reading=reading)
    return Given(found, source.folder, (source,), has_own_ids)


def _documents(source: Source, layout: DocumentFilesLayout) -> Iterator[Given]:
    options = (layout.encoding, layout.label, source.folder, source.columns)
    reading = digest(*options, *source.filter_version(), *["mail"] * layout.is_mail)[:12]
    # A source's documents share a folder, and following the links in a long path is slow.
    folder = source.entries[0].location.parent
    real_folder = file_identity(folder.resolved()).rstrip("/")
    for place, (file, name) in enumerate(zip(source.entries, layout.names, strict=True)):
        is_link = not folder.origin and os.path.islink(file.location.path)  # noqa: PTH114
        path = _real_path(file) if is_link else f"{real_folder}/{file.location.name}"
        version = f"{file.size} {file.modified_ms} {reading}"
        found = Input(path, "document", version, file.modified_ms, name)
        yield Given(found, source.folder, (source,), size=file.size, place=place)
