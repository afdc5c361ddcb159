"""Sort the files in a folder into tables, single documents, and files that are no data."""

import posixpath
from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from bowspark.errors import InputError, listing
from bowspark.lake.digest import digest
from bowspark.lake.inputs.corpus import Shard, identities
from bowspark.lake.inputs.discovery import FoundFile
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.inputs.formats.grid import guessed_field
from bowspark.lake.inputs.layout import Part
from bowspark.lake.partitions import is_partition_folder
from bowspark.settings import InputSettings

_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
_UNLABELLED_FOLDERS = ("unsup", "unlabelled", "unlabeled")
_FILES_IN_A_SHARD = 2_000


def format_by_name(name: str) -> str | None:
    name = name.lower()
    return _FORMATS.get(posixpath.splitext(name.removesuffix(".gz"))[1])


@dataclass(frozen=True)
class Sorted:
    tables: list[FoundFile]
    documents: list[FoundFile]
    notes: list[str]


def sort_files(files: list[FoundFile], settings: InputSettings) -> Sorted:
    """What most of a folder's files are decides. A file that the user named is always read."""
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
    elif any(format_by_name(file.name) == "parquet" for file in typed):
        tables = [f for f in typed if f.partition or format_by_name(f.name) == "parquet"]
        tables += [file for file in others if _holds_rows(file)]
    else:
        tables = typed + [file for file in others if _holds_rows(file)]
    if any(map(_folder, documents)):
        documents = [file for file in documents if _folder(file)]
    if settings.format != "files":
        tables += [file for file in files if file.is_named]
    used = {file.name for file in tables + documents}
    left = [file.name for file in files if file.name not in used]
    notes = [f"Not taken for data: {listing(left, 5)}."] * bool(left)
    return Sorted(sorted(tables, key=lambda file: file.name), documents, notes)


def document_shards(files: list[FoundFile], encoding: str) -> list[Shard]:
    """A document's label is the name of its folder."""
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

    shards = []
    for folder, group in groups.items():
        for start in range(0, len(group), _FILES_IN_A_SHARD):
            chunk = group[start : start + _FILES_IN_A_SHARD]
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
            shards.append(Shard(names[0], chunk[0].partition, schema, version, entries, layout))
    return shards


def _folder(file: FoundFile) -> str:
    return "/".join(name for name in file.name.split("/")[:-1] if not is_partition_folder(name))


def _is_about_the_data(file: FoundFile) -> bool:
    name = posixpath.basename(file.name).lower()
    return name.startswith(("readme", "license", "licence")) or name in ("thumbs.db", "desktop.ini")


def _holds_rows(file: FoundFile) -> bool:
    """Hive and Spark name their files without an extension, or as part-00000.txt."""
    name = posixpath.basename(file.name)
    with file.entry.location.open() as stream:
        start = stream.read(4)
    return (
        start == b"PAR1" or name.startswith("part-") or (bool(file.partition) and "." not in name)
    )
