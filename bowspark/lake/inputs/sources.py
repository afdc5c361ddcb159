"""Turn the files that were found into sources.

`sort_files` tells tables from single documents and from files that are no data. `describe` then
opens each table to find its format and layout, and `document_sources` groups the documents.
"""

import posixpath
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO

import pyarrow as pa

from bowspark.errors import DamagedInputError, InputError, UnreadableError, listing
from bowspark.lake.inputs.accounting import changed_error, is_unchanged
from bowspark.lake.inputs.corpus import Source, identities
from bowspark.lake.inputs.discovery import FoundFile
from bowspark.lake.inputs.formats.columnar import (
    ARROW_FILE_START,
    ARROW_STREAM_START,
    ArrowLayout,
    OrcLayout,
    is_orc,
)
from bowspark.lake.inputs.formats.delimited import DelimitedLayout, find_dialect
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.inputs.formats.excel import ExcelLayout
from bowspark.lake.inputs.formats.fasttext import PREFIX, FastTextLayout, is_fasttext
from bowspark.lake.inputs.formats.grid import guessed_field
from bowspark.lake.inputs.formats.json_records import JsonLayout, is_json_lines
from bowspark.lake.inputs.formats.lines import LinesLayout
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.inputs.formats.text_files import head, is_gzipped
from bowspark.lake.inputs.layout import DamageError, Layout, Part
from bowspark.lake.inputs.names import simplified
from bowspark.lake.partitions import is_partition_folder
from bowspark.lake.records import digest
from bowspark.lake.storage import Entry
from bowspark.settings import InputSettings

_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    ".orc": "orc",
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_COLUMNAR = ("parquet", "orc", "arrow")
_UNLABELLED_FOLDERS = ("unsup", "unlabelled", "unlabeled")
_FILES_IN_A_SOURCE = 2_000

_GZIP_RATIO = 3
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def format_by_name(name: str) -> str | None:
    """Return the format that a file's extension stands for, if any."""
    name = name.lower()
    return _FORMATS.get(posixpath.splitext(name.removesuffix(".gz"))[1])


@dataclass(frozen=True)
class Sorted:
    """An input's files by how they are read: as tables of rows, or each as one document."""

    tables: list[FoundFile]
    documents: list[FoundFile]
    notes: list[str]


def sort_files(files: list[FoundFile], settings: InputSettings) -> Sorted:
    """Tell tables from single documents, and name in the notes the files that are neither.

    What most of the files are decides. A file that the user named is always read.
    """
    tables: list[FoundFile] = []
    documents: list[FoundFile] = []
    inside = [file for file in files if not file.is_named]
    typed = [file for file in inside if format_by_name(file.name)]
    others = [f for f in inside if not format_by_name(f.name) and not _is_about_the_data(f)]
    if settings.format == "files":
        documents = [file for file in files if not _is_about_the_data(file)]
    elif settings.format != "auto" and not typed:
        tables = others
    elif len(others) > len(typed) and not _holds_rows(others[-1]):
        documents = others
    elif any(format_by_name(file.name) in _COLUMNAR for file in typed):
        tables = [f for f in typed if f.partition or format_by_name(f.name) in _COLUMNAR]
        tables += [file for file in others if _holds_rows(file)]
    else:
        tables = typed + [file for file in others if _holds_rows(file)]
    if any(map(_folder, documents)):
        documents = [file for file in documents if _folder(file)]
    if settings.format != "files":
        tables += [file for file in files if file.is_named]
    used = {file.name for file in tables + documents}
    left = [file.name for file in files if file.name not in used]
    notes = list(dict.fromkeys(note for file in files for note in file.notes))
    if left:
        notes.append(f"Not taken for data: {listing(left, 5)}.")
    return Sorted(sorted(tables, key=lambda file: file.name), documents, notes)


def document_sources(files: list[FoundFile], encoding: str) -> list[Source]:
    """Group files that are each one document into sources, labelled by their folders' names."""
    groups = defaultdict(list)
    for file in files:
        groups[posixpath.dirname(file.name)].append(file)
    if deeper := sorted({posixpath.dirname(_folder(group[0])) for group in groups.values()} - {""}):
        raise InputError(
            f"The documents are in folders inside folders ({listing(deeper, 5)}), so their classes "
            "are in doubt. Give the one folder that holds a folder for each class."
        )
    labels = {name: _folder(group[0]) for name, group in groups.items()}
    labels = {
        k: "" if label.lower() in _UNLABELLED_FOLDERS else label for k, label in labels.items()
    }
    fields = [pa.field("text", pa.string())]
    schema = pa.schema(fields + [guessed_field("label", [*labels.values()])] * any(labels.values()))
    note = "Took each file for a document" + ", and its folder for its label" * (len(schema) > 1)

    sources = []
    for folder, group in groups.items():
        for start in range(0, len(group), _FILES_IN_A_SOURCE):
            chunk = group[start : start + _FILES_IN_A_SOURCE]
            entries, names = tuple(file.entry for file in chunk), [file.name for file in chunk]
            layout = DocumentFilesLayout(
                schema=schema,
                parts=[Part(sum(entry.size + 4096 for entry in entries))],
                notes=[f"{note}. --input-format reads them otherwise."],
                encoding=encoding,
                names=names,
                label=labels[folder] or None,
            )
            version = digest(identities(entries), names, encoding)
            sources.append(Source(names[0], chunk[0].partition, schema, version, entries, layout))
    return sources


def _folder(file: FoundFile) -> str:
    return "/".join(name for name in file.name.split("/")[:-1] if not is_partition_folder(name))


def _is_about_the_data(file: FoundFile) -> bool:
    name = posixpath.basename(file.name).lower()
    return name.startswith(("readme", "license", "licence")) or name in ("thumbs.db", "desktop.ini")


def _holds_rows(file: FoundFile) -> bool:
    """Tell whether a file is a table of rows, though its extension does not say so.

    Hive and Spark name their files without an extension, or as part-00000.txt.
    """
    name = posixpath.basename(file.name)
    with naming(file.entry.location), file.entry.location.open() as stream:
        has_labels = stream.read(len(PREFIX)) == PREFIX.encode()
        stream.seek(0)
        is_table = has_labels or _columnar_format(stream) is not None
    return is_table or name.startswith("part-") or (bool(file.partition) and "." not in name)


def _columnar_format(stream: IO[bytes]) -> str | None:
    """Recognize Parquet, ORC or Arrow by the file's own bytes."""
    start = stream.read(len(ARROW_FILE_START) + 1)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith((ARROW_FILE_START + b"\0", ARROW_STREAM_START)):
        return "arrow"
    return "orc" if is_orc(stream) else None


@dataclass(frozen=True)
class Described:
    """The files that could be opened, as sources, and those that could not."""

    sources: list[Source]
    damaged: dict[str, str]  # Maps each damaged file to what is wrong with it.


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Turn a reader's failure into an error that names the file."""
    try:
        yield
    except FileNotFoundError:
        raise changed_error(f"{file} vanished") from None
    except UnreadableError as error:
        raise InputError(f"Cannot read {file}: {error}") from None
    except (DamageError, EOFError, IndexError, zlib.error, pa.ArrowException, OSError) as error:
        raise DamagedInputError(f"{file}: {error}") from None


def describe(
    files: list[FoundFile], settings: InputSettings, known: set[str], labels: Entry | None
) -> Described:
    """Open every file to find its format and layout, so that all damaged ones are found at once.

    `known` has the column names by which a header is recognized, and `labels` is `--labels`.
    """

    def attempt(file: FoundFile) -> Source | DamagedInputError:
        try:
            with naming(file.entry.location):
                return _source(file, settings, known, labels)
        except DamagedInputError as error:
            if not is_unchanged(file.entry, file.entry.location.entry()):  # It is being written.
                raise changed_error(f"{file.entry.location} was modified") from None
            return error

    remote = any(file.entry.location.origin for file in files)
    with ThreadPoolExecutor(16 if remote else 1) as pool:
        results = list(zip(files, pool.map(attempt, files), strict=True))
    damaged = {str(f.entry.location): str(r) for f, r in results if not isinstance(r, Source)}
    return Described([result for _, result in results if isinstance(result, Source)], damaged)


def damage_error(damaged: dict[str, str]) -> InputError:
    """Make the error that names every damaged file."""
    return InputError(
        f"{len(damaged):,} damaged file{'s' * (len(damaged) > 1)}:\n"
        + "".join(f"  {problem}\n" for problem in damaged.values())
        + "Mend or restore them, or pass --skip-damaged to leave them out."
    )


def _source(
    file: FoundFile, settings: InputSettings, known: set[str], labels: Entry | None
) -> Source:
    entries = (file.entry, labels) if labels else (file.entry,)
    with ExitStack() as stack:
        streams = [stack.enter_context(entry.location.open()) for entry in entries]
        layout = _layout(streams, file, settings, known)
    options = (settings.format, settings.encoding, settings.header, settings.sheet)
    version = digest(identities(entries), layout.signature or (options, str(layout.schema)))
    return Source(file.name, file.partition, layout.schema, version, entries, layout)


def _layout(
    streams: list[IO[bytes]], file: FoundFile, settings: InputSettings, known: set[str]
) -> Layout:
    stream, encoding = streams[0], settings.encoding
    columnar = _columnar_format(stream)
    stream.seek(0)
    start = stream.read(4)
    stream.seek(0)
    named: str | None = "lines" if len(streams) > 1 else settings.format
    named = format_by_name(file.name) if named == "auto" else named
    if not start and named in (*_COLUMNAR, "excel"):
        raise DamageError("it has zero bytes")
    match columnar or named:
        case "parquet":
            return ParquetLayout.of(stream)
        case "orc":
            return OrcLayout.of(stream)
        case "arrow":
            return ArrowLayout.of(stream, file.entry.size)
    if start in _WORKBOOK_STARTS:
        return ExcelLayout.of(stream, settings.sheet, known, settings.header)

    size = file.entry.size * (_GZIP_RATIO if is_gzipped(stream) else 1)
    text = head(stream, encoding)
    if named == "lines":
        return LinesLayout.of(stream, streams[1] if len(streams) > 1 else None, size, encoding)
    if named == "fasttext" or (named is None and is_fasttext(text)):
        return FastTextLayout.sized(size, encoding)
    if not text.strip():  # Spark writes such a file for a partition without rows.
        return Layout(schema=pa.schema([]), parts=[])
    is_lines = named != "csv" and is_json_lines(text)
    if (
        is_lines
        or named in ("json", "jsonl")
        or (named is None and re.match(r'\s*\[\s*[{"]', text))
    ):
        is_lines = is_lines or (named == "jsonl" and not text.lstrip().startswith("["))
        return JsonLayout.of(stream, text, size, encoding, is_lines)

    dialect = find_dialect(text, known)
    table = DelimitedLayout.of(text, size, encoding, dialect, known, settings.header)
    if named == "csv" or settings.header is not None or _is_a_table(table, text, file.name, known):
        return table
    note = "Took each line for a document. For columns, pass --input-format csv."
    return replace(LinesLayout.of(stream, None, size, encoding), notes=[note])


def _is_a_table(table: DelimitedLayout, text: str, name: str, known: set[str]) -> bool:
    """Tell whether a text file is a table.

    Prose has commas too, so a .txt file needs tabs or a header that we know.
    """
    if table.grid.width > 1 and known & set(map(simplified, table.grid.header or ())):
        return True
    widths = [len(row) for row in table.dialect.reader(text) if row][table.grid.above :]
    is_even = table.grid.width > 1 and widths.count(table.grid.width) >= 0.9 * len(widths)
    return is_even and (table.dialect.separator == "\t" or ".txt" not in name.lower())
