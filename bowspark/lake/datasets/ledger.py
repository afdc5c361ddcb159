"""Record which input each row of a data set came from, in a size that does not grow with the rows.

A `Contribution` is the rows that one version of one input gave. A `DataFile` lists whose rows it
holds, in order. `Content` sums rows up, so that they are recognised when they come again under
another name.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from bowspark.arrays import Ints, Mask, equal_slices, whole
from bowspark.features.text_hashes import exact_hashes

Hashes = NDArray[np.uint64]
Kind = Literal["file", "document", "table", "frame"]
# Consecutive rows of a file: the number of their contribution, and how many they are.
Span = tuple[int, int]

LABELLED = "labelled"  # A key among the summary figures of an ingested input.
_SAMPLE_SIZE = 128


class Reading(Struct, frozen=True, array_like=True):
    """The parts of an input's version, for telling a new model from new content."""

    content: str  # The input itself, and the columns besides the text that are read of it.
    text_columns: str  # A model brings its own.
    test: str  # What `--where` asked of each row. It is empty if all rows passed.
    id_column: str = ""  # Its name, in lower case. It is empty if we made the ids.

    def has_ids_of(self, column: str | None) -> bool:
        """Tell whether the rows have the ids of this column of the input."""
        return bool(column) and self.id_column == str(column).lower()


class Input(Struct, frozen=True, omit_defaults=True):
    """One version of a file, of a table's partition or of a frame."""

    identity: str  # A file's real path, a partition's name, or a digest of a frame's content.
    kind: Kind
    version: str
    # The file's modification time. A document's text alone is too little to know it by.
    modified_ms: int = 0
    id_prefix: str | None = None  # The FILE of ids that we made as FILE#ROW; a document's id.
    first_id: int | None = None  # Where the ids are a frame's row numbers.
    selection: str = ""  # A digest of the query or the `--where` that chose among its rows.
    is_latest: bool = True  # False once --append has added a newer version.
    reading: Reading | None = None


class Content(Struct, frozen=True, omit_defaults=True):
    """Checksums and samples of some rows, which depend on neither their order nor their files."""

    rows: int = 0
    # The checksum of all but the ids. None where the texts were never seen.
    checksum: int | None = 0
    id_checksum: int = 0  # Zero for ids that we made, which say nothing about the row.
    text_sample: bytes = b""  # The lowest hashes, which are a random sample.
    id_sample: bytes = b""

    def merge(self, other: "Content") -> "Content":
        """Describe the rows of both."""
        checksum = None
        if self.checksum is not None and other.checksum is not None:
            checksum = (self.checksum + other.checksum) % 2**64
        return Content(
            self.rows + other.rows,
            checksum,
            (self.id_checksum + other.id_checksum) % 2**64,
            _sample(np.frombuffer(self.text_sample + other.text_sample, "<u8")),
            _sample(np.frombuffer(self.id_sample + other.id_sample, "<u8")),
        )

    def is_same_as(self, newer: "Content") -> bool:
        """Tell whether `newer` can be shown to describe the very same rows."""
        if (self.rows, self.id_checksum) != (newer.rows, newer.id_checksum):
            return False
        return bool(self.id_checksum) if self.checksum is None else self.checksum == newer.checksum


class Contribution(Struct, frozen=True, omit_defaults=True):
    """Rows that can only be removed together. They nearly always come from one input."""

    number: int
    inputs: list[Input]  # Several where their rows cannot be told apart; none where unknown.
    folder: str  # The input's partition.
    content: Content
    recipe: str = ""  # A digest of the model and the options that made the rows.
    figures: dict[str, int] = {}  # Totals for the command's summary.
    rows_taken: int = 0  # Rows that were removed one by one. The figures still count them.
    checked: str = ""  # A digest of the files with which its ids were last compared.

    def is_document(self) -> bool:
        """Tell whether this is the one row of a document file."""
        return [own.kind for own in self.inputs] == ["document"]


class DataFile(Struct, frozen=True):
    """A Parquet file of the data set."""

    size: int
    spans: list[Span]

    def owners(self, positions: Ints) -> Ints:
        """Give the number of the contribution that each of these rows belongs to."""
        numbers, lengths = np.array(self.spans).T
        return np.asarray(numbers[np.searchsorted(lengths.cumsum(), positions, side="right")])


class Ledger(Struct, frozen=True, omit_defaults=True):
    """The content of `_ledger.json`."""

    format_version: int
    shape: dict[str, str]  # What all files have in common, by what the user would call it.
    contributions: list[Contribution]
    files: dict[str, DataFile]
    # A change that is under way, for whoever finds that its run was killed.
    removing: list[str] = []
    moving_in: dict[str, str] = {}  # From a file's name to its staged one.

    def rows_present(self) -> dict[int, int]:
        """Count the rows that each contribution has in the files."""
        rows = dict.fromkeys((contribution.number for contribution in self.contributions), 0)
        for file in self.files.values():
            for number, count in file.spans:
                rows[number] += count
        return rows

    def rows_outside(self, folders: set[str]) -> dict[int, int]:
        """Count the rows that each contribution has in other folders than these."""
        files = {n: f for n, f in self.files.items() if n.rpartition("/")[0] not in folders}
        return Ledger(self.format_version, self.shape, self.contributions, files).rows_present()

    def files_of(self, numbers: set[int]) -> list[str]:
        """Name the files that hold rows of these contributions."""
        return [name for name, f in self.files.items() if any(n in numbers for n, _ in f.spans)]


@dataclass(frozen=True)
class RowHashes:
    """The hashes of a batch of rows, one of each kind for each row."""

    texts: Hashes
    ids: Hashes
    rows: Hashes

    @classmethod
    def of(cls, texts: pa.Array, ids: pa.Array | None, others: pa.Table) -> "RowHashes":
        """Hash rows by their text, their id, and their other columns except nested ones."""
        text_hashes = row_hashes = hashes(texts)
        names = sorted(f.name for f in others.schema if not pa.types.is_nested(f.type))
        if names:
            columns = [_as_bytes(others[name]) for name in names]
            joined = pc.binary_join_element_wise(*columns, pa.scalar(b"\0", pa.large_binary()))
            distinct = joined.dictionary_encode()  # Labels and folders repeat a few values.
            # A product ties the values to their text, which a sum of sums would not.
            row_hashes = text_hashes * (hashes(distinct.dictionary) | 1)[distinct.indices]
        return cls(text_hashes, text_hashes[:0] if ids is None else hashes(ids), row_hashes)

    def content(self, rows: slice, *, has_own_ids: bool) -> Content:
        """Sum up some of the rows."""
        texts, ids = self.texts[rows], self.ids[rows] if has_own_ids else self.ids[:0]
        checksum = int(self.rows[rows].sum())
        return Content(len(texts), checksum, int(ids.sum()), _sample(texts), _sample(ids))


def file_identity(real_path: object) -> str:
    """Spell a file's real path in one way, whichever engine reached it."""
    return re.sub(r"^s3[an]://", "s3://", str(real_path))


def hashes(values: pa.Array | pa.ChunkedArray) -> Hashes:
    """Hash each value as text. Ledgers hold the results, so they must never change."""
    seeded = exact_hashes(_as_bytes(values), seed=1)  # With seed 0, "" would give zero.
    return seeded.view(np.uint64)


def are_among(values: Hashes, ordered: Hashes) -> Mask:
    """Say which of the values are in a sorted array, without sorting that again."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, values), mode="clip") == values)


def sampled(sample: bytes) -> set[int]:
    """Unpack the hashes of a sample."""
    return set(np.frombuffer(sample, "<u8").tolist())


def combined(contents: Iterable[Content]) -> Content:
    """Describe the rows of several inputs, keeping all samples so that no input is outweighed."""
    parts, total = list(contents), Content()
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        total = total.merge(Content(part.rows, part.checksum, part.id_checksum))
    texts, ids = [p.text_sample for p in parts], [p.id_sample for p in parts]
    return Content(total.rows, total.checksum, total.id_checksum, b"".join(texts), b"".join(ids))


def extend_spans(spans: list[Span], numbers: pa.Array | pa.ChunkedArray) -> None:
    """Add the next rows of a file to its spans, given the contribution of each."""
    for number, rows in equal_slices(numbers):
        earlier = spans.pop()[1] if spans and spans[-1][0] == number else 0
        spans.append((number, earlier + rows.stop - rows.start))


def _sample(values: Hashes) -> bytes:
    if len(values) <= 1:
        return values.tobytes()
    # Hashes are uniform, so the lowest are nearly always under a bound that few others are under.
    bound = np.uint64(min(2**64 * 4 * _SAMPLE_SIZE // len(values), 2**64 - 1))
    lowest = np.unique(values[values <= bound])
    return (lowest if len(lowest) >= _SAMPLE_SIZE else np.unique(values))[:_SAMPLE_SIZE].tobytes()


def _as_bytes(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    values = whole(values)
    if pa.types.is_timestamp(values.type):  # Formatting one needs a database of time zones.
        values = values.cast(pa.int64())
    if values.type not in (pa.binary(), pa.large_binary()):
        values = values.cast(pa.large_string())
    values = values.cast(pa.large_binary())
    return values.fill_null(b"") if values.null_count else values
