"""The batches that engines move: documents before and after counting."""

import zlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.errors import InputError
from bowspark.features.counts import Counts, count_terms
from bowspark.settings import TextSettings
from bowspark.text.buffers import Ints, Mask, string_bytes, whole
from bowspark.text.decoding import valid_strings

MAX_DOCUMENT_BYTES = 200_000_000
# Columns that pass through carry this prefix, so that they cannot clash with ours.
KEPT = "kept:"
# The folder of each row's partition in our output.
PARTITION = "bowspark:partition"


@dataclass(frozen=True)
class Documents:
    """`rows` has `source` (the file's key), PARTITION, `id`, and perhaps `label`."""

    texts: pa.Array
    rows: pa.Table


@dataclass(frozen=True)
class CountedDocuments:
    """`rows` gains `text_hash`, and `repaired` where the text was not valid UTF-8."""

    counts: Counts
    rows: pa.Table

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> pa.Array:
        return whole(self.rows[name])

    def filter(self, keep: Mask) -> "CountedDocuments":
        if keep.all():
            return self
        return CountedDocuments(self.counts.filter(keep), self.rows.filter(keep))


def count_documents(
    documents: Documents, settings: TextSettings, most_spellings: int = 0
) -> CountedDocuments:
    _refuse_huge(documents)
    texts, repaired = valid_strings(documents.texts)
    texts = texts.fill_null("") if texts.null_count else texts
    rows = documents.rows.append_column("text_hash", pa.array(text_hashes(texts)))
    rows = rows.append_column("repaired", pa.array(repaired))
    return CountedDocuments(count_terms(texts, settings, most_spellings), rows)


def text_hashes(texts: pa.Array) -> Ints:
    """A uniform 64-bit hash of each text. It decides the holdout, so it must never change."""
    offsets, data = string_bytes(texts)
    bounds = offsets.tolist()
    spans = map(data.__getitem__, map(slice, bounds, bounds[1:]))
    mixed = np.fromiter(map(zlib.crc32, spans), np.uint64, len(texts))
    mixed |= np.diff(offsets).astype(np.uint64) << np.uint64(32)
    mixed += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def _refuse_huge(documents: Documents) -> None:
    if documents.texts.nbytes <= MAX_DOCUMENT_BYTES:
        return
    sizes = pc.binary_length(documents.texts).fill_null(0).to_numpy()
    if sizes.max() > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"Document {documents.rows['id'][sizes.argmax()]} has {sizes.max() / 1e6:,.0f} MB of "
            f"text, and the limit is {MAX_DOCUMENT_BYTES // 10**6} MB. Split it into several rows."
        )
