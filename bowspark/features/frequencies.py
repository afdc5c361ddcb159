"""Term and document frequencies, cut into buckets that can be reduced apart."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from bowspark.features.counts import Counts
from bowspark.features.sums import Sums
from bowspark.text.buffers import STRING, Ints, string_bytes, whole

FREQUENCIES = pa.schema({"term": STRING, "term_count": pa.int64(), "doc_count": pa.int64()})
_BYTE_CODES = (np.arange(256, dtype=np.uint32) * np.uint32(0x9E3779B1)) ** np.uint32(3)


def no_frequencies() -> Sums:
    return Sums(FREQUENCIES.empty_table(), ["term"], folded=True)


def frequencies(counts: Counts) -> Sums:
    matrix = counts.matrix
    columns = matrix.indices.astype(np.intp)
    doc_counts = np.bincount(columns, minlength=matrix.shape[1])
    term_counts = np.bincount(columns, matrix.data, matrix.shape[1]).astype(np.int64)
    table = pa.table([counts.terms, term_counts, doc_counts], schema=FREQUENCIES)
    return Sums(table.filter(doc_counts > 0), ["term"], folded=True)


def bucket_count(size: int) -> int:
    """For this many bytes of input. Every task pays a little for every bucket."""
    return min(max(min(size // 2**22 + 1, 64), size // 2**27), 1_024)


def in_buckets(totals: Sums, count: int) -> Iterator[Sums]:
    return totals.split(lambda table: _bucket_hashes(whole(table["term"])) % count, count)


def _bucket_hashes(terms: pa.Array) -> Ints:
    """A sum of a code for each byte. Anagrams collide, which does not harm the balance."""
    offsets, data = string_bytes(terms)
    running = np.zeros(len(data) + 1, np.uint32)
    np.cumsum(_BYTE_CODES[np.frombuffer(data, np.uint8)], out=running[1:])
    return np.diff(running[offsets]) >> np.uint32(12)
