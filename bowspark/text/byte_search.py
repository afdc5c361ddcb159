"""Find where bytes occur in a text, a few times as fast as NumPy's `flatnonzero`."""

import numpy as np

from bowspark.arrays import Ints
from bowspark.compiled import compiled, lowest_bit


def byte_positions(text: Ints, byte: int) -> Ints:
    """Find a byte in an array of bytes."""
    matches = text == byte
    packed = np.packbits(matches, bitorder="little")
    words = np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")
    positions = np.empty(np.count_nonzero(matches), np.int64)
    _list_bits(words, len(words), positions)
    return positions


@compiled
def _list_bits(words: Ints, count: int, positions: Ints) -> int:
    """List the bits that are set. A word covers 64 bytes of text, so few branches are taken."""
    found = 0
    for number in range(count):
        bits = words[number]
        while bits:
            positions[found] = 64 * number + lowest_bit(bits)
            bits, found = bits & (bits - np.uint64(1)), found + 1
    return found


def positions_in_ranges(text: Ints, starts: Ints, stops: Ints, either: bytes) -> Ints:
    """Find either of two bytes in these ranges of an array of bytes, and read nothing else."""
    starts, stops = (np.clip(bounds, 0, len(text)) for bounds in (starts, stops))
    positions = np.empty(np.maximum(stops - starts, 0).sum(), np.int64)
    first, second = either
    found = _list_either(text, starts, stops, len(starts), first, second, positions)
    return positions[:found].copy()


@compiled
def _list_either(
    text: Ints, starts: Ints, stops: Ints, ranges: int, first: int, second: int, positions: Ints
) -> int:
    """Write every position, and move on only after a match, which needs no branch."""
    found = 0
    for number in range(ranges):
        for place in range(starts[number], stops[number]):
            positions[found] = place
            found += int((text[place] == first) | (text[place] == second))
    return found
