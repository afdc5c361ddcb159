"""Find the data files that paths and globs stand for."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from bowspark.errors import InputError
from bowspark.lake.outputs.ownership import MARKER, OURS_BUT_INPUT, owner_of
from bowspark.lake.partitions import Partition, is_partition_folder, parse_partition
from bowspark.lake.storage import Entry, Locate, Location

_GLOB = re.compile(r"[*?\[{]")
_BRACES = re.compile(r"\{([^{}]*)\}")
_UNFINISHED = ("_$folder$", ".crc", ".tmp", "._COPYING_", ".inprogress")
_TABLE_MARKS = {
    "Delta": re.compile(r"(^|/)_delta_log/"),
    "Hudi": re.compile(r"(^|/)\.hoodie/"),
    "Iceberg": re.compile(r"(^|/)metadata/[^/]+\.metadata\.json(\.gz)?$"),
}


@dataclass(frozen=True)
class FoundFile:
    entry: Entry
    name: str  # The path below the folder that all inputs share.
    partition: Partition
    is_named: bool  # Whether the user named the file, and not a folder above it.


@dataclass(frozen=True)
class Found:
    roots: list[Location]  # What the paths and globs matched.
    files: list[FoundFile]


def find_files(paths: Sequence[str], locate: Locate) -> Found:
    patterns = [locate(path) for path in paths]
    matched = {pattern: _matches(pattern) for pattern in patterns}
    bases = {pattern: _base(pattern, entries[0]) for pattern, entries in matched.items()}
    shared = replace(patterns[0], path=posixpath.commonpath([base.path for base in bases.values()]))
    files: dict[Location, FoundFile] = {}
    for pattern, roots in matched.items():
        named = {root.location for root in roots if _is_named(root, pattern)}
        for parent in {_above_partitions(root) for root in roots}:
            _refuse_table_around(parent)
        for entry in (entry for root in roots for entry in _data_files(root)):
            partition = parse_partition(entry.location.parent.below(bases[pattern]))
            found = FoundFile(
                entry, entry.location.below(shared), partition, entry.location in named
            )
            files.setdefault(entry.location.resolved(), found)
    roots_found = [root.location for roots in matched.values() for root in roots]
    return Found(roots_found, sorted(files.values(), key=lambda file: file.name))


def _is_named(root: Entry, pattern: Location) -> bool:
    """`*.csv` picks its files, but a bare `*` only stands for the folder."""
    return not root.is_folder and pattern.name not in ("*", "**")


def _matches(pattern: Location) -> list[Entry]:
    if entry := pattern.entry():
        return [entry]
    base = _before_glob(pattern)
    entries = _glob(base, pattern.below(base).split("/")) if base != pattern else []
    if not entries:
        problem = "does not exist" if base == pattern else "matches nothing"
        raise InputError(f"The input {pattern} {problem}. Check the path.")
    return entries


def _before_glob(pattern: Location) -> Location:
    while _GLOB.search(pattern.path):
        pattern = pattern.parent
    return pattern


def _glob(folder: Location, names: list[str]) -> list[Entry]:
    name, rest = names[0], names[1:]
    shown = [child for child in folder.children() if not _is_hidden(child.location.name)]
    if name == "**":
        deeper = (e for child in shown if child.is_folder for e in _glob(child.location, names))
        return [*_glob(folder, rest or ["*"]), *deeper]
    options = _without_braces(name)
    found = [child for child in shown if any(fnmatchcase(child.location.name, o) for o in options)]
    if not rest:
        return found
    folders = [c.location for c in found if c.is_folder and not _is_our_output(c.location)]
    return [entry for child in folders for entry in _glob(child, rest)]


def _without_braces(name: str) -> list[str]:
    if (braces := _BRACES.search(name)) is None:
        return [name]
    options = (
        name[: braces.start()] + word + name[braces.end() :] for word in braces[1].split(",")
    )
    return [plain for option in options for plain in _without_braces(option)]


def _base(pattern: Location, match: Entry) -> Location:
    """The top of the data set, so that `lake/day=1` keeps its `day`."""
    if match.location != pattern:
        return _above_partitions(replace(match, location=_before_glob(pattern), is_folder=True))
    return _above_partitions(match)


def _above_partitions(entry: Entry) -> Location:
    folder = entry.location if entry.is_folder else entry.location.parent
    while is_partition_folder(folder.name):
        folder = folder.parent
    return folder


def _data_files(root: Entry) -> list[Entry]:
    if not root.is_folder:
        return [root]
    entries = {entry.location.below(root.location): entry for entry in root.location.files()}
    for name in entries:
        for table_format, mark in _TABLE_MARKS.items():
            if found := mark.search(name):
                raise _table_error(root.location / name[: found.start()], table_format)
    marked = [name.removesuffix(MARKER) for name in entries if posixpath.basename(name) == MARKER]
    outputs = tuple(name for name in marked if _is_our_output(root.location / name.rstrip("/")))
    return [
        entry
        for name, entry in entries.items()
        if not (name.startswith(outputs) or any(map(_is_hidden, name.split("/"))))
    ]


def _is_our_output(folder: Location) -> bool:
    return owner_of(folder) not in (None, OURS_BUT_INPUT)


def _is_hidden(name: str) -> bool:
    return name.endswith(_UNFINISHED) or (name.startswith((".", "_", "~$")) and "=" not in name)


def _refuse_table_around(folder: Location) -> None:
    """A partition or a file of a table is as unsafe to read by path as the whole table."""
    for table_format, name in (("Delta", "_delta_log"), ("Hudi", ".hoodie")):
        if (folder / name).exists():
            raise _table_error(folder, table_format)
    metadata = (folder.parent / "metadata").children() if folder.name == "data" else []
    if any(_TABLE_MARKS["Iceberg"].search(entry.location.path) for entry in metadata):
        raise _table_error(folder.parent, "Iceberg")


def _table_error(folder: Location, table_format: str) -> InputError:
    return InputError(
        f"{folder} is a table in {table_format} format, whose files may hold deleted and "
        "superseded rows. Register it in Spark's catalog and give the input as table:NAME."
    )
