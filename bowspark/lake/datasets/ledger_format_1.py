"""Upgrade a ledger of format version 1, by reading the data set's rows once.

Such a ledger lists "pieces": files that were written together. For `ingest` it names the inputs of
each piece, but not their rows. For `predict` and `transform` it names only the partition.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import pyarrow as pa
from msgspec import Struct

from bowspark.arrays import equal_slices
from bowspark.features.documents import PARTITION
from bowspark.lake.datasets.ledger import (
    Content,
    Contribution,
    DataFile,
    Input,
    Kind,
    Ledger,
    RowHashes,
    Span,
    extend_spans,
    file_identity,
    hashes,
)
from bowspark.lake.inputs.corpus import DATA_FRAME
from bowspark.lake.inputs.recognition import format_by_name
from bowspark.lake.partitions import parse_partition, partition_folder
from bowspark.lake.records import FORMAT_VERSION
from bowspark.lake.sink import stored_rows
from bowspark.lake.storage import Entry, arrow_location, scheme_of

_MADE_ID = re.compile(r"(.*)#\d+", re.DOTALL)
_MEMORY_SOURCE = re.compile(r"\d+:[0-9a-f]{40}")


class _Piece(Struct):
    fingerprint: str
    summary: dict[str, Any]  # For `ingest`, the version of each input.
    files: list[str]


class OldLedger(Struct):
    """The content of a `_ledger.json` of format version 1."""

    shape: dict[str, str]
    pieces: dict[str, _Piece]


def upgraded(old: OldLedger, present: dict[str, Entry]) -> Ledger:
    """Describe the same files in the current format."""
    ledger, numbers = Ledger(FORMAT_VERSION, old.shape, [], {}), count()
    for name, piece in old.pieces.items():
        files = {file: present[file] for file in piece.files if file in present}
        if "columns" in old.shape:
            _add_applied(ledger, next(numbers), name, piece, files)
        elif files or not piece.files:
            _add_ingested(ledger, numbers, name.partition("/")[2], piece, files)
    return ledger


def _add_applied(
    ledger: Ledger, number: int, folder: str, piece: _Piece, files: dict[str, Entry]
) -> None:
    """Add one partition of predictions or vectors, which only their ids can identify."""
    content, ids_seen = Content(checksum=None), _IdsSeen()
    for name, entry in files.items():
        before = content.rows
        for rows in stored_rows(entry.location, ["id"]):
            ids_seen.add(rows["id"].to_pylist())
            own = hashes(rows["id"])
            content = content.merge(RowHashes(own, own, own).content(slice(None), has_own_ids=True))
        ledger.files[name] = DataFile(entry.size, [(number, content.rows - before)])
    if ids_seen.could_be_any_rows():
        content = Content(content.rows, None)
    else:
        content = Content(content.rows, None, content.id_checksum, id_sample=content.id_sample)
    if files:
        ledger.contributions.append(Contribution(number, [], folder, content, piece.fingerprint))


@dataclass
class _IdsSeen:
    """Finds out whether ids are only row numbers, which other rows would have as well."""

    rows: int = 0
    highest: int = 0
    are_numbers: bool = True
    are_made: bool = False

    def add(self, ids: list[Any]) -> None:
        """Take note of the next batch of ids."""
        texts = list(map(str, ids))
        self.rows += len(texts)
        self.are_made = self.are_made or any(map(_MADE_ID.fullmatch, texts))
        self.are_numbers = self.are_numbers and all(map(str.isdecimal, texts))
        if self.are_numbers:
            self.highest = max([self.highest, *map(int, texts)])

    def could_be_any_rows(self) -> bool:
        """Tell whether the ids are generated or mere row numbers, and so identify nothing."""
        return self.are_made or (self.are_numbers and self.highest <= self.rows)


def _add_ingested(
    ledger: Ledger, numbers: Iterator[int], folder: str, piece: _Piece, files: dict[str, Entry]
) -> None:
    """Add one piece of a lake. Ids that we made tell their input; the other rows stay together."""
    is_whole = len(files) == len(piece.files)
    owners, rest, ids_seen = _Owners(piece.summary, is_whole), next(numbers), _IdsSeen()
    number_of: dict[Input | None, int] = defaultdict(lambda: next(numbers), {None: rest})
    contents: dict[int, Content] = defaultdict(Content)
    for name, entry in files.items():
        spans: list[Span] = []
        partition = parse_partition(name)
        own_folder = partition_folder(list(partition), partition)
        for rows in stored_rows(entry.location):
            ids = rows["id"].to_pylist()
            row_numbers = pa.array([number_of[owners.of(str(row_id))] for row_id in ids])
            extend_spans(spans, row_numbers)
            others = rows.drop_columns(["id", "text"])
            others = others.append_column(PARTITION, pa.repeat(own_folder, len(rows)))
            hashed = RowHashes.of(rows["text"], rows["id"], others)
            for number, run in equal_slices(row_numbers):
                ids_seen.add(ids[run] if number == rest else [])
                content = hashed.content(run, has_own_ids=number == rest)
                contents[number] = contents[number].merge(content)
        ledger.files[name] = DataFile(entry.size, spans)

    for found, number in number_of.items():
        if found:
            ledger.contributions.append(Contribution(number, [found], folder, contents[number]))
    inputs, content = owners.without_rows(), contents[rest]
    is_numbered = ids_seen.could_be_any_rows() and any(map(_MEMORY_SOURCE.fullmatch, piece.summary))
    if is_numbered:
        inputs = [Input(inputs[0].identity, "frame", "", first_id=0)]
    if is_numbered or ids_seen.are_made:
        content = Content(content.rows, content.checksum, text_sample=content.text_sample)
    if inputs or content.rows:
        ledger.contributions.append(Contribution(rest, inputs, folder, content))


class _Owners:
    """Finds the input of a row among those of one piece, from its id."""

    def __init__(self, versions: dict[str, str], is_whole: bool) -> None:
        # Without a version, an input is read again, which restores the files that were deleted.
        self._versions = versions if is_whole else dict.fromkeys(versions, "")
        self._with_rows: set[str] = set()
        self._by_ending: dict[str, str] = {}
        for path in sorted(filter(_is_path, versions), key=len):
            names = path.split("/")
            for start in range(1, len(names) + 1):
                self._by_ending.setdefault("/".join(names[start:]), path)
        self._files: dict[str, Input] = {}

    def of(self, row_id: str) -> Input | None:
        """Find the input that a row's id points to, or return None."""
        made = _MADE_ID.fullmatch(row_id)
        if made and made[1] and (path := self._by_ending.get(made[1])):
            if made[1] not in self._files:
                self._with_rows.add(path)
                version = self._versions[path]
                self._files[made[1]] = Input(_identity(path), "file", version, id_prefix=made[1])
            return self._files[made[1]]
        above, name = posixpath.split(row_id)
        path = self._by_ending.get(above)
        # The input of a document was its folder, and its id is its own name below that.
        if path and not format_by_name(path) and (above or re.search(r"\.[a-zA-Z]+$", name)):
            self._with_rows.add(path)
            return Input(_identity(f"{path}/{name}"), "document", "", id_prefix=row_id)
        return None

    def without_rows(self) -> list[Input]:
        """List the inputs that no id has pointed to."""
        left = ((n, v) for n, v in self._versions.items() if n not in self._with_rows)
        return [Input(_identity(name), _kind(name), version) for name, version in left]


def _is_path(name: str) -> bool:
    return name.startswith("/") or scheme_of(name) is not None


def _identity(name: str) -> str:
    return file_identity(arrow_location(name).resolved() if name.startswith("/") else name)


def _kind(name: str) -> Kind:
    if _is_path(name):
        return "file"
    return "frame" if name == f"{DATA_FRAME}/" or _MEMORY_SOURCE.fullmatch(name) else "table"
