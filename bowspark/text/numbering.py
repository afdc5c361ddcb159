"""Number distinct strings in the order in which they first come, with a compiled hash table.

It has two tricks. A string of up to 15 bytes, as nearly every word is, is hashed and compared as
two integers. And strings are looked up in groups, so that their reads from memory overlap.
"""

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, string_bytes, strings_at
from bowspark.compiled import compiled, eight_bytes, helper, prefetch

SPARE_BYTES = 16  # The loop reads this far past the start of a string, however short.
_KEY_BYTES = 15  # The sixteenth holds the length.
_GROUP = 64
_LONG = np.uint64((_KEY_BYTES + 1) << 56)  # The second key of a longer string starts so.
# For each length, the masks that keep its bytes of the two keys.
_MASKS = np.array([divmod(2 ** (8 * length) - 1, 2**64)[::-1] for length in range(16)], np.uint64)
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def numbered(values: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct strings, and each value's place among them. No value may be null."""
    offsets, content = string_bytes(values)
    data = np.concatenate([np.frombuffer(content, np.uint8), np.zeros(SPARE_BYTES, np.uint8)])
    numbering, ids = Numbering(len(content)), np.empty(len(values), np.int32)
    numbering.number(data, offsets, 1, ids)
    return numbering.strings(), ids


class Numbering:
    """The distinct strings seen so far, which may have up to `most_bytes` in all."""

    def __init__(self, most_bytes: int) -> None:
        self._size = 0
        self._letters = np.empty(most_bytes, np.uint8)
        self._starts: Ints = np.zeros(1, np.int64)  # Of each string, in the letters.
        self._keys: Ints = np.zeros(0, np.uint64)  # Two for each string.
        self._slots = np.zeros(0, np.int32)  # Each has a string's number, or -1.

    def number(self, data: Ints, edges: Ints, step: int, ids: Ints) -> None:
        """Fill `ids` with the numbers of some strings in `data`, which ends in SPARE_BYTES.

        String `n` goes from `edges[step * n]` to the next edge.
        """
        if (most := self._size + len(ids)) >= len(self._starts):
            room = 1 << most.bit_length()
            self._starts = _extended(self._starts[: self._size + 1], room + 1)
            self._keys = _extended(self._keys[: 2 * self._size], 2 * room)
            self._slots = np.full(2 * room, -1, np.int32)
            _give_slots(self._slots, len(self._slots) - 1, self._keys, self._size)
        table = (self._slots, len(self._slots) - 1, self._keys, self._letters, self._starts)
        scratch = (np.empty(3 * _GROUP, np.uint64), np.empty(_GROUP, np.int64))
        self._size = _number(data, edges, step, len(ids), ids, *table, self._size, *scratch)

    def strings(self) -> pa.Array:
        """Return the distinct strings."""
        starts = self._starts[: self._size + 1]
        return strings_at(starts, self._letters[: starts[-1]].copy())


def _extended(values: Ints, size: int) -> Ints:
    longer = np.empty(size, values.dtype)
    longer[: len(values)] = values
    return longer


@compiled
def _give_slots(slots: Ints, last_slot: int, keys: Ints, size: int) -> int:
    for number in range(size):
        later = min(number + _GROUP, size - 1)
        prefetch(slots, _hash(keys[2 * later], keys[2 * later + 1]) & last_slot)
        slot = _hash(keys[2 * number], keys[2 * number + 1]) & last_slot
        while slots[slot] >= 0:
            slot = (slot + 1) & last_slot
        slots[slot] = number
    return size


@compiled
def _number(
    data: Ints,
    edges: Ints,
    step: int,
    count: int,
    ids: Ints,
    slots: Ints,
    last_slot: int,
    keys: Ints,
    letters: Ints,
    starts: Ints,
    size: int,
    group: Ints,
    doubtful: Ints,
) -> int:
    """Look each string up, add the new ones, and return how many are known.

    `group` is scratch space for some strings' two keys and first slot, and `doubtful` for those
    that need a search.
    """
    for first in range(0, count, _GROUP):
        members = min(_GROUP, count - first)
        for n in range(members):
            edge = step * (first + n)
            head, tail = _keys(data, edges[edge], edges[edge + 1] - edges[edge])
            slot = _hash(head, tail) & last_slot
            group[3 * n], group[3 * n + 1], group[3 * n + 2] = head, tail, slot
            prefetch(slots, slot)
        doubts = 0
        for n in range(members):  # Most are in their first slot, which needs no branch to see.
            head, tail, other = group[3 * n], group[3 * n + 1], slots[group[3 * n + 2]]
            key = 2 * max(other, 0)
            is_found = (other >= 0) & (keys[key] == head) & (keys[key + 1] == tail)
            ids[first + n], doubtful[doubts] = other, n
            doubts += 1 - (is_found & (tail < _LONG))

        for doubt in range(doubts):
            n = doubtful[doubt]
            head, tail, slot = group[3 * n], group[3 * n + 1], np.int64(group[3 * n + 2])
            start = edges[step * (first + n)]
            length = edges[step * (first + n) + 1] - start
            while slots[slot] >= 0:
                other = slots[slot]
                if (keys[2 * other] == head) & (keys[2 * other + 1] == tail) and (
                    length <= _KEY_BYTES or _is_string(data, start, length, letters, starts, other)
                ):
                    break
                slot = (slot + 1) & last_slot
            else:
                slots[slot], keys[2 * size], keys[2 * size + 1] = size, head, tail
                first_letter = starts[size]
                for place in range(length):
                    letters[first_letter + place] = data[start + place]
                starts[size + 1] = first_letter + length
                size += 1
            ids[first + n] = slots[slot]
    return size


@helper
def _keys(data: Ints, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    """Pack a string and its length. Of a longer string, the second key is a hash of the rest."""
    head, tail = eight_bytes(data, start), eight_bytes(data, start + 8)
    if length <= _KEY_BYTES:
        size = np.uint64(length)
        return head & _MASKS[size, 0], tail & _MASKS[size, 1] | size << np.uint64(56)
    for done in range(8, length, 8):  # The last eight may overlap those before.
        tail = np.uint64(_hash(tail, eight_bytes(data, start + min(done, length - 8))))
    return head, tail >> np.uint64(8) | _LONG


@helper
def _hash(head: np.uint64, tail: np.uint64) -> np.int64:
    mixed = head * _ODD_FACTOR + tail
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD_FACTOR
    return np.int64(mixed ^ (mixed >> np.uint64(32)))


@helper
def _is_string(
    data: Ints, start: int, length: int, letters: Ints, starts: Ints, number: int
) -> bool:
    """Tell whether some bytes are those of the known string with this number."""
    if starts[number + 1] - starts[number] != length:
        return False
    differences = 0
    for n in range(length):
        differences |= data[start + n] ^ letters[starts[number] + n]
    return differences == 0
