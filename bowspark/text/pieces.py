"""Cut a batch of texts into pieces, at the ASCII bytes that can never be inside a word.

This is the hottest loop, so it is compiled, and has three tricks. One table look-up for each byte
lowers ASCII and blanks the separators, which is safe in UTF-8, where no byte of a longer character
is ASCII. The edges of pieces are found 64 bytes at a time, as the changes in a mask of bits. And a
piece of up to 16 bytes, as nearly every word is, is hashed and compared as two integers. All three
avoid branches that depend on the text, which the processor would mispredict.
"""

import string
from functools import cache
from itertools import pairwise

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, string_bytes, strings_at
from bowspark.compiled import compiled, helper, lowest_bit
from bowspark.text.tokens import Tokens

_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode() + bytes(range(128, 256))
_CHUNK_BYTES = 2**18  # Small enough that every temporary array stays in the processor's cache.
_KEY_BYTES, _MASK_BYTES = 16, 64
_ONE, _LOW_BITS = np.uint64(1), np.uint64(0x7F7F7F7F7F7F7F7F)
_TOPS_TO_A_BYTE = np.uint64(0x0002040810204081)  # This factor gathers the top bits of eight bytes.
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)  # As masks.
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def split_pieces(texts: pa.Array, *, lowercase: bool, keep: str = "") -> Tokens:
    """Cut at each ASCII character that is not a letter, a digit, `_` or in `keep`."""
    bounds, content = string_bytes(texts)
    data = np.frombuffer(content, np.uint8)
    table = np.frombuffer(translation(lowercase, keep), np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    # Room for the most pieces that there can be. Memory that is never written costs nothing.
    ids, distinct = np.empty((len(data) + len(texts)) // 2, np.int32), _Dictionary(len(data))
    cuts = np.searchsorted(bounds, np.arange(_CHUNK_BYTES, len(data), _CHUNK_BYTES)).tolist()
    for first, last in pairwise(sorted({0, *cuts, len(texts)})):
        size, rows = bounds[last] - bounds[first], last - first
        blanked, edges = np.empty(size + _MASK_BYTES, np.uint8), np.empty(size + rows + 1, np.int64)
        count = _find_pieces(data, bounds[first:], rows, table, blanked, edges, offsets[first:])
        distinct.number(blanked, edges, ids[offsets[first] :][:count])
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
        eight = _eight(blanked, start + n, 8)
        tops = ((eight & _LOW_BITS) + _LOW_BITS | eight) & ~_LOW_BITS
        bits |= tops * _TOPS_TO_A_BYTE >> np.uint64(56) << np.uint64(n)
    beyond = np.uint64(max(_MASK_BYTES - count, 0))
    return bits << beyond >> beyond


class _Dictionary:
    """A hash table that numbers distinct pieces in the order in which they first come."""

    def __init__(self, most_bytes: int) -> None:
        self._size = 0
        self._letters = np.empty(most_bytes, np.uint8)
        self._starts: Ints = np.zeros(1, np.int64)  # Of each piece, in the letters.
        self._keys: Ints = np.zeros(0, np.uint64)  # Two for each piece.
        self._slots = np.zeros(0, np.int32)  # Each has a piece's number, or -1.

    def number(self, blanked: Ints, edges: Ints, ids: Ints) -> None:
        """Fill `ids` with the numbers of the pieces that `_find_pieces` found."""
        placed = self._size
        if (most := self._size + len(ids)) >= len(self._starts):
            room, placed = 1 << most.bit_length(), 0
            self._starts = _extended(self._starts[: self._size + 1], room + 1)
            self._keys = _extended(self._keys[: 2 * self._size], 2 * room)
            self._slots = np.full(2 * room, -1, np.int32)
        table = (self._slots, len(self._slots) - 1, self._keys, self._letters, self._starts)
        self._size = _number_pieces(blanked, edges, len(ids), ids, *table, placed, self._size)

    def strings(self) -> pa.Array:
        """Return the distinct pieces."""
        starts = self._starts[: self._size + 1]
        return strings_at(starts, self._letters[: starts[-1]].copy())


def _extended(values: Ints, size: int) -> Ints:
    longer = np.empty(size, values.dtype)
    longer[: len(values)] = values
    return longer


@compiled
def _number_pieces(
    blanked: Ints,
    edges: Ints,
    count: int,
    ids: Ints,
    slots: Ints,
    last_slot: int,
    keys: Ints,
    letters: Ints,
    starts: Ints,
    placed: int,
    size: int,
) -> int:
    """Look each piece up, add the new ones, and return the new size of the dictionary.

    Only the first `placed` of its pieces have a slot so far.
    """
    for number in range(placed, size):
        slot = _hash(keys[2 * number], keys[2 * number + 1]) & last_slot
        while slots[slot] >= 0:
            slot = (slot + 1) & last_slot
        slots[slot] = number

    for piece in range(count):
        start, length = edges[2 * piece], edges[2 * piece + 1] - edges[2 * piece]
        head, tail = _eight(blanked, start, length), _eight(blanked, start + 8, length - 8)
        if length > _KEY_BYTES:
            # The tail becomes a hash of the rest. No shorter piece has a zero before other bytes.
            for done in range(_KEY_BYTES, length, 8):
                tail = np.uint64(_hash(tail, _eight(blanked, start + done, length - done)))
            tail = (tail << np.uint64(9)) | np.uint64(256)

        slot = _hash(head, tail) & last_slot
        while slots[slot] >= 0:
            other = slots[slot]
            if (keys[2 * other] == head) & (keys[2 * other + 1] == tail) and (
                length <= _KEY_BYTES or _is_piece(blanked, start, length, letters, starts, other)
            ):
                break
            slot = (slot + 1) & last_slot
        else:
            slots[slot], keys[2 * size], keys[2 * size + 1] = size, head, tail
            first_letter = starts[size]
            for n in range(length):
                letters[first_letter + n] = blanked[start + n]
            starts[size + 1] = first_letter + length
            size += 1
        ids[piece] = slots[slot]
    return size


@helper
def _eight(data: Ints, start: int, count: int) -> np.uint64:
    """Read up to eight bytes as one integer. The compiler makes a single read of the loop."""
    value = np.uint64(0)
    for n in range(8):
        value |= np.uint64(data[start + n]) << np.uint64(8 * n)
    return value & _FIRST_BYTES[np.uint64(min(max(count, 0), 8))]


@helper
def _hash(head: np.uint64, tail: np.uint64) -> np.int64:
    mixed = head * _ODD_FACTOR + tail
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD_FACTOR
    return np.int64(mixed ^ (mixed >> np.uint64(32)))


@helper
def _is_piece(
    data: Ints, start: int, length: int, letters: Ints, starts: Ints, number: int
) -> bool:
    """Tell whether some bytes are those of the dictionary's piece with this number."""
    if starts[number + 1] - starts[number] != length:
        return False
    differences = 0
    for n in range(length):
        differences |= data[start + n] ^ letters[starts[number] + n]
    return differences == 0
