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
from dataclasses import dataclass

import pyarrow as pa

from bowspark.errors import DamagedInputError, InputError, UnreadableError, listing
from bowspark.lake.inputs.accounting import changed_error, is_unchanged
from bowspark.lake.inputs.corpus import Source, identities
from bowspark.lake.inputs.discovery import FoundFile
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.inputs.formats.fasttext import PREFIX
from bowspark.lake.inputs.formats.grid import guessed_field
from bowspark.lake.inputs.formats.mail import holds_several_messages, is_mail_name
from bowspark.lake.inputs.formats.unpacking import is_about_the_data, is_archive_name, unpacked_name
from bowspark.lake.inputs.layout import DamageError, Part
from bowspark.lake.inputs.recognition import COLUMNAR, columnar_format, find_layout, format_by_name
from bowspark.lake.partitions import is_partition_folder
from bowspark.lake.records import digest
from bowspark.lake.storage import Entry
from bowspark.settings import InputSettings

_UNLABELLED_FOLDERS = ("unsup", "unlabelled", "unlabeled")
_PART_NAME = re.compile(r"part-|0\d{5}_\d+(_copy_\d+)?(\.(gz|bz2|deflate|snappy|zst))?$")
_FILES_IN_A_SOURCE = 2_000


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
    names = {file.name for file in files}
    inside = [file for file in files if not file.is_named and not _is_unpacked_in(names, file)]
    typed = [file for file in inside if format_by_name(file.name)]
    others = [f for f in inside if not format_by_name(f.name) and not is_about_the_data(f.name)]
    if settings.format == "files":
        documents = [file for file in files if not is_about_the_data(file.name)]
    elif settings.format == "mail":  # Single messages are too small to be a source each.
        tables = [file for file in typed if format_by_name(file.name) == "mail"]
        documents = others
    elif not typed and (settings.format != "auto" or all(is_archive_name(f.name) for f in others)):
        tables = others
    elif len(others) > len(typed) and not _holds_rows(others[-1]):
        documents = others
    elif any(format_by_name(file.name) in COLUMNAR for file in typed):
        tables = [f for f in typed if f.partition or format_by_name(f.name) in COLUMNAR]
        tables += [file for file in others if _holds_rows(file)]
    else:
        tables = typed + [file for file in others if _holds_rows(file)]
    if settings.format == "auto":  # Mail is data, whatever the other files are.
        taken = {file.name for file in tables + documents}
        left_over = [file for file in inside if file.name not in taken]
        tables += [file for file in left_over if format_by_name(file.name) == "mail"]
        if any(format_by_name(file.name) == "mail" for file in tables):
            documents += [file for file in left_over if is_mail_name(file.name)]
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


def document_sources(files: list[FoundFile], settings: InputSettings) -> list[Source]:
    """Group files that are each one document into sources, labelled by their folders' names."""
    encoding, groups = settings.encoding, defaultdict(list)
    for file in files:
        is_mail = settings.format == "mail" or (
            settings.format == "auto" and is_mail_name(file.name)
        )
        groups[posixpath.dirname(file.name), is_mail].append(file)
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
    for (folder, is_mail), group in groups.items():
        for start in range(0, len(group), _FILES_IN_A_SOURCE):
            chunk = group[start : start + _FILES_IN_A_SOURCE]
            entries, names = tuple(file.entry for file in chunk), [file.name for file in chunk]
            layout = DocumentFilesLayout(
                schema=schema,
                parts=[Part(sum(entry.size + 4096 for entry in entries))],
                notes=[f"{note}. --input-format reads them otherwise."],
                encoding=encoding,
                names=names,
                label=labels[folder, is_mail] or None,
                is_mail=is_mail,
            )
            version = digest(identities(entries), names, encoding, *["mail"] * is_mail)
            sources.append(Source(names[0], chunk[0].partition, schema, version, entries, layout))
    return sources


def _folder(file: FoundFile) -> str:
    return "/".join(name for name in file.name.split("/")[:-1] if not is_partition_folder(name))


def _is_unpacked_in(names: set[str], file: FoundFile) -> bool:
    """Tell whether a packed table lies beside what it unpacks to, whose rows it would double.

    gzip leaves no such copy, and two files with those names have always both been read.
    """
    plain = unpacked_name(file.name)
    is_packed = file.name not in (plain, f"{plain}.gz")
    return is_packed and plain in names and format_by_name(plain) is not None


def _holds_rows(file: FoundFile) -> bool:
    """Tell whether a file is a table of rows, though its extension does not say so.

    Hive and Spark name their files as 000000_0 or part-00000.txt, or without an extension.
    """
    name = posixpath.basename(file.name)
    with naming(file.entry.location), file.entry.location.open() as stream:
        start = stream.read(len(PREFIX))
        stream.seek(0)
        is_table = start == PREFIX.encode() or columnar_format(stream) is not None
        # Thunderbird's mailboxes have no extension. A single message may start as they do.
        is_table = is_table or ("." not in name and holds_several_messages(stream))
    return is_table or bool(_PART_NAME.match(name)) or (bool(file.partition) and "." not in name)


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


def reading_options(settings: InputSettings) -> tuple[object, ...]:
    """List the settings that decide which rows a file gives.

    Stored versions are digests of this, so a later setting is listed only where it is given.
    """
    first = (settings.format, settings.encoding, settings.header, settings.sheet)
    dialect = (settings.delimiter, settings.quote, settings.escape)
    return (*first, *dialect) if any(dialect) else first


def _source(
    file: FoundFile, settings: InputSettings, known: set[str], labels: Entry | None
) -> Source:
    entries = (file.entry, labels) if labels else (file.entry,)
    with ExitStack() as stack:
        streams = [stack.enter_context(entry.location.open()) for entry in entries]
        layout = find_layout(streams, file.name, file.entry.size, settings, known)
    reading = layout.signature or (reading_options(settings), str(layout.schema))
    version = digest(identities(entries), reading)
    return Source(file.name, file.partition, layout.schema, version, entries, layout)
