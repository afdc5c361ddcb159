"""Cut a batch of texts into pieces, at the ASCII bytes that can never be inside a word.

This is the hottest loop, so it is compiled, and has two tricks. One table look-up for each byte
lowers ASCII and blanks the separators, which is safe in UTF-8, where no byte of a longer character
is ASCII. And the edges of pieces are found 64 bytes at a time, as the changes in a mask of bits.
Both avoid branches that depend on the text, which the processor would mispredict.
"""

import string
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, string_bytes
from bowspark.compiled import compiled, eight_bytes, helper, lowest_bit
from bowspark.text.numbering import SPARE_BYTES, Numbering
from bowspark.text.tokens import Tokens

_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode() + bytes(range(128, 256))
_CHUNK_BYTES = 2**18  # Small enough that every temporary array stays in the processor's cache.
_MASK_BYTES = 64
_ONE, _LOW_BITS = np.uint64(1), np.uint64(0x7F7F7F7F7F7F7F7F)
_TOPS_TO_A_BYTE = np.uint64(0x0002040810204081)  # This factor gathers the top bits of eight bytes.


def split_pieces(texts: pa.Array, *, lowercase: bool, keep: str = "") -> Tokens:
    """Cut at each ASCII character that is not a letter, a digit, `_` or in `keep`."""
    bounds, content = string_bytes(texts)
    data = np.frombuffer(content, np.uint8)
    table = np.frombuffer(translation(lowercase, keep), np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    # Room for the most pieces that there can be. Memory that is never written costs nothing.
    ids, distinct = np.empty((len(data) + len(texts)) // 2, np.int32), Numbering(len(data))
    cuts = np.searchsorted(bounds, np.arange(_CHUNK_BYTES, len(data), _CHUNK_BYTES)).tolist()
    for first, last in pairwise(sorted({0, *cuts, len(texts)})):
        size, rows = bounds[last] - bounds[first], last - first
        blanked = np.empty(size + max(_MASK_BYTES, SPARE_BYTES), np.uint8)
        edges = np.empty(size + rows + 1, np.int64)
        count = _find_pieces(data, bounds[first:], rows, table, blanked, edges, offsets[first:])
        distinct.number(blanked, edges, 2, ids[offsets[first] :][:count])
    return Tokens(offsets, ids[: offsets[-1]], distinct.strings())


@cache
def translation(lowercase: bool, keep: str) -> bytes:
    """Make the table for `bytes.translate` that zeroes separators, and may lower letters."""
    kept = _WORD_BYTES + keep.encode()
    table = bytes(byte if byte in kept else 0 for byte in range(256))
    return table.lower() if lowercase else table


@compiled
def _find_pieces(
    data: Ints, bounds: Ints, rows: int, table: Ints, blanked: Ints, edges: Ints, offsets: Ints
) -> int:
    """Translate some texts into `blanked`, note each piece's start and end there, and count them.

    `offsets` continues from its first value, by each text's number of pieces.
    """
    found, base = 0, bounds[0]
    for place in range(bounds[rows] - base):
        blanked[place] = table[data[base + place]]
    for row in range(rows):
        was_inside, end = np.uint64(0), bounds[row + 1] - base
        for start in range(bounds[row] - base, end, _MASK_BYTES):
            inside = _not_blank(blanked, start, end - start)
            changes = inside ^ (inside << _ONE | was_inside)
            was_inside = inside >> np.uint64(_MASK_BYTES - 1)
            while changes:
                edges[found] = start + lowest_bit(changes)
                changes &= changes - _ONE
                found += 1
        edges[found] = end
        found += was_inside != 0
        offsets[row + 1] = offsets[0] + found // 2
    return found // 2


@helper
def _not_blank(blanked: Ints, start: int, count: int) -> np.uint64:
    """Give a bit for each of up to 64 bytes, which is set unless the byte is zero."""
    bits = np.uint64(0)
    for n in range(0, _MASK_BYTES, 8):
        eight = eight_bytes(blanked, start + n)
        tops = ((eight & _LOW_BITS) + _LOW_BITS | eight) & ~_LOW_BITS
        bits |= tops * _TOPS_TO_A_BYTE >> np.uint64(56) << np.uint64(n)
    beyond = np.uint64(max(_MASK_BYTES - count, 0))
    return bits << beyond >> beyond
