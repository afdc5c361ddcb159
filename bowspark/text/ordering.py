"""Sort, rearrange and search large arrays of strings, several times as fast as Arrow does."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Ints, as_mask, check_indices, string_bytes, strings_at
from bowspark.compiled import compiled, eight_bytes, helper, prefetch
from bowspark.text.numbering import numbered

_AHEAD = 16  # How many strings before its turn one is fetched from memory.


def taken(values: pa.Array, places: Ints) -> pa.Array:
    """Do as `values.take(places)`, where none of the strings at those places is null."""
    offsets, content = string_bytes(values)
    places = np.ascontiguousarray(places, np.int64)
    check_indices(places, len(values))
    starts, new_offsets = np.empty(len(places), np.int64), np.zeros(len(places) + 1, np.int64)
    size = _locate(offsets, places, len(places), starts, new_offsets)
    data, letters = np.frombuffer(content, np.uint8), np.empty(size + 8, np.uint8)
    _copy_strings(data, len(data), starts, len(places), new_offsets, letters)
    return strings_at(new_offsets, letters[:size])


@compiled
def _locate(offsets: Ints, places: Ints, count: int, starts: Ints, new_offsets: Ints) -> int:
    size = 0
    for n in range(count):
        prefetch(offsets, places[min(n + 2 * _AHEAD, count - 1)])
        starts[n] = offsets[places[n]]
        size += offsets[places[n] + 1] - starts[n]
        new_offsets[n + 1] = size
    return size


@compiled
def _copy_strings(
    data: Ints, size: int, starts: Ints, count: int, offsets: Ints, letters: Ints
) -> int:
    """Copy eight bytes at a time. The next string overwrites what was too much."""
    for n in range(count):
        prefetch(data, starts[min(n + _AHEAD, count - 1)])
        start, target = starts[n], offsets[n]
        for done in range(0, offsets[n + 1] - target, 8):
            eight = _eight_within(data, size, start + done)
            for k in range(8):
                letters[target + done + k] = eight >> np.uint64(8 * k)
    return count


def leading_bytes(values: pa.Array) -> Ints:
    """Read each string's first eight bytes, padded with zeros, as an integer that sorts alike."""
    offsets, content = string_bytes(values)
    keys = np.empty(len(values), np.uint64)
    _read_leading(np.frombuffer(content, np.uint8), offsets, len(values), keys)
    return keys


@compiled
def _read_leading(data: Ints, offsets: Ints, count: int, keys: Ints) -> int:
    for n in range(count):
        keys[n] = _sort_key(data, offsets[count], offsets[n], offsets[n + 1])
    return count


def sorted_distinct(values: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the distinct strings in order, and each value's place among them, or -1 for null.

    NumPy sorts integers several times as fast as Arrow sorts strings. So the leading bytes decide,
    and Arrow orders only the different strings that begin alike.
    """
    places = np.full(len(values), -1, np.int32)
    valid = np.flatnonzero(as_mask(values.is_valid()))
    keys = leading_bytes(values)[valid]
    order = np.argsort(keys)
    keys, order = keys[order], valid[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = keys[1:] != keys[:-1]

    tied, groups = np.flatnonzero(~is_new), np.cumsum(is_new)
    differs = as_mask(pc.not_equal(taken(values, order[tied]), taken(values, order[tied - 1])))
    is_mixed = np.zeros(len(keys) + 1, bool)
    is_mixed[groups[tied[differs]]] = True
    if len(mixed := np.flatnonzero(is_mixed[groups])):
        distinct, ids = numbered(taken(values, order[mixed]))
        ranks = pc.rank(distinct).to_numpy()[ids]
        within = np.argsort(ranks)
        order[mixed], ranks = order[mixed[within]], ranks[within]
        is_new[mixed[1:]] = ranks[1:] != ranks[:-1]

    places[order] = np.cumsum(is_new, dtype=np.int32) - 1
    return taken(values, order[is_new]), places


def positions_in_sorted(many: pa.Array, wanted: pa.Array) -> Ints:
    """Find each of the `wanted` strings in `many`, or give -1. Both must strictly rise.

    Each search starts where the last one ended, with steps that double. So the time hardly depends
    on the size of `many`, and memory is read in order.
    """
    (offsets, content), (own_offsets, own_content) = string_bytes(many), string_bytes(wanted)
    data, own_data = np.frombuffer(content, np.uint8), np.frombuffer(own_content, np.uint8)
    positions = np.empty(len(wanted), np.int32)
    _search(data, offsets, len(many), own_data, own_offsets, len(wanted), positions)
    return positions


@compiled
def _search(
    data: Ints,
    offsets: Ints,
    count: int,
    own_data: Ints,
    own_offsets: Ints,
    own_count: int,
    positions: Ints,
) -> int:
    size, own_size, low = offsets[count], own_offsets[own_count], 0
    for n in range(own_count):
        own_start, own_end = own_offsets[n], own_offsets[n + 1]
        high, step, positions[n] = count, 1, -1
        while low < high:
            probe = min(low + step - 1, (low + high) >> 1)
            start, end = offsets[probe], offsets[probe + 1]
            order = _compared(data, size, start, end, own_data, own_size, own_start, own_end)
            if order == 0:
                positions[n], low = probe, probe + 1
                break
            if order < 0:
                low, step = probe + 1, 2 * step
            else:
                high = probe
    return own_count


@helper
def _compared(
    a: Ints, a_size: int, a_start: int, a_end: int, b: Ints, b_size: int, b_start: int, b_end: int
) -> int:
    """Give a negative number if the string in `a` sorts before that in `b`, and 0 if equal."""
    for done in range(0, min(a_end - a_start, b_end - b_start), 8):
        of_a = _sort_key(a, a_size, a_start + done, a_end)
        of_b = _sort_key(b, b_size, b_start + done, b_end)
        if of_a != of_b:
            return -1 if of_a < of_b else 1
    return (a_end - a_start) - (b_end - b_start)


@helper
def _sort_key(data: Ints, size: int, start: int, end: int) -> np.uint64:
    """Read up to eight bytes as an integer whose highest byte is the first."""
    eight, key = _eight_within(data, size, start), np.uint64(0)
    for n in range(8):  # The compiler makes one instruction of this.
        key |= (eight >> np.uint64(8 * n) & np.uint64(255)) << np.uint64(56 - 8 * n)
    beyond = np.uint64(8 * (8 - min(end - start, 8)))
    return key >> beyond << beyond if end > start else np.uint64(0)


@helper
def _eight_within(data: Ints, size: int, start: int) -> np.uint64:
    """Read eight bytes as one integer, with zeros for those past the end of the data."""
    if start + 8 <= size:
        return eight_bytes(data, start)
    eight = np.uint64(0)
    while size > start:
        size -= 1
        eight = eight << np.uint64(8) | np.uint64(data[size])
    return eight
