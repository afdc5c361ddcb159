"""The 64-bit hash of a text, which decides whether its row is held out.

The top 16 bits are the text's group, which ignores case and white space. The holdout and the
validation folds take whole groups, so texts that differ in nothing else fall on the same side.
The other bits depend on every byte, so the whole hash tells texts apart. Stored runs rely on it to
know which rows they trained on, so any change here needs a new format version.
"""

from functools import cache

import numpy as np
import pyarrow as pa
import regex

from bowspark.arrays import Ints, code_points, string_bytes
from bowspark.compiled import compiled, helper

GROUPS = 2**16
_EXACT_BITS = np.uint64(48)
_MURMUR = np.array(
    [0x87C37B91114253D5, 0x4CF5AD432745937F, 0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53], np.uint64
)
_LAST_CODE_POINT = 0x10FFFF
_CHARACTERS_WITH_CASE = 0x1F000  # No later code point has a capital or is a space.
# The dot is what remains of a Turkish İ that has been lowered and raised again.
_IGNORED = regex.compile(r"[\p{White_Space}\N{ZERO WIDTH SPACE}\N{COMBINING DOT ABOVE}]")


def text_hashes(texts: pa.Array, exact: Ints | None = None) -> Ints:
    """Hash each text, which must be valid UTF-8 and not null. Its `exact_hashes` may be known."""
    exact = exact_hashes(texts) if exact is None else exact
    groups = _letter_sums(texts) * np.uint16(0x9E37)  # The factor parts sums that are close.
    return groups.astype(np.uint64) << _EXACT_BITS | exact & np.uint64(2**48 - 1)


def groups_of(hashes: Ints) -> Ints:
    """Return each text's group: a number below GROUPS that neither case nor spacing changes."""
    return (hashes >> _EXACT_BITS).astype(np.int64)


def exact_hashes(texts: pa.Array, seed: int = 0) -> Ints:
    """Hash each text byte for byte. Runs of format version 1 chose their holdout by this alone."""
    offsets, data = string_bytes(texts)
    hashes = np.empty(len(texts), np.uint64)
    _murmur_hashes(np.frombuffer(data, np.uint8), offsets, len(texts), seed, hashes)
    return hashes


@compiled
def _murmur_hashes(data: Ints, offsets: Ints, rows: int, seed: int, hashes: Ints) -> int:
    """Compute the first half of each text's MurmurHash3 (x64, 128 bits).

    The `mmh3` package gives the same, but needs a Python object and a call for each text.
    """
    for row in range(rows):
        start, end = offsets[row], offsets[row + 1]
        rest = end - (end - start) % 16
        low = high = np.uint64(seed)
        for block in range(start, rest, 16):
            low ^= _rotated(_integer(data, block, 8) * _MURMUR[0], 31) * _MURMUR[1]
            low = (_rotated(low, 27) + high) * np.uint64(5) + np.uint64(0x52DCE729)
            high ^= _rotated(_integer(data, block + 8, 8) * _MURMUR[1], 33) * _MURMUR[0]
            high = (_rotated(high, 31) + low) * np.uint64(5) + np.uint64(0x38495AB5)
        low ^= _rotated(_integer(data, rest, min(end - rest, 8)) * _MURMUR[0], 31) * _MURMUR[1]
        high ^= _rotated(_integer(data, rest + 8, end - rest - 8) * _MURMUR[1], 33) * _MURMUR[0]
        low, high = low ^ np.uint64(end - start), high ^ np.uint64(end - start)
        hashes[row] = _finished(low + high) + _finished(low + high + high)
    return rows


@helper
def _integer(data: Ints, start: int, count: int) -> np.uint64:
    value = np.uint64(0)
    for n in range(count):
        value |= np.uint64(data[start + n]) << np.uint64(8 * n)
    return value


@helper
def _rotated(value: np.uint64, bits: int) -> np.uint64:
    return value << np.uint64(bits) | value >> np.uint64(64 - bits)


@helper
def _finished(value: np.uint64) -> np.uint64:
    value = (value ^ value >> np.uint64(33)) * _MURMUR[2]
    value = (value ^ value >> np.uint64(33)) * _MURMUR[3]
    return value ^ value >> np.uint64(33)


def _letter_sums(texts: pa.Array) -> Ints:
    """Add up a code for each character: the same for both cases, and zero for white space.

    A sum needs no copy of the text without its spaces, which would cost three times as much.
    Anagrams get the same sum, and merely share a side too.
    """
    offsets, data = string_bytes(texts)
    content, sums = np.frombuffer(data, np.uint8), np.zeros(len(texts), np.uint16)
    others = np.empty(len(texts), np.int64)
    if count := _sum_ascii(content, offsets, len(texts), sums, others):
        _add_unicode(content, offsets, others, count, _unicode_codes(), sums)
    return sums


@compiled
def _sum_ascii(data: Ints, offsets: Ints, rows: int, sums: Ints, others: Ints) -> int:
    """Add up each text's ASCII codes. List the texts that have other characters, and count them."""
    count = 0
    for row in range(rows):
        total, seen = np.uint16(0), np.uint8(0)
        for place in range(offsets[row], offsets[row + 1]):
            byte = np.uint16(data[place])
            capital = np.uint16(byte - 32 * (np.uint8(byte - 97) < 26))
            code = np.uint16(capital * capital * capital) * (np.int8(byte) > 32)
            total, seen = np.uint16(total + code), np.uint8(seen | byte)
        sums[row], others[count] = total, row
        count += int(seen >= 0x80)
    return count


@compiled
def _add_unicode(data: Ints, offsets: Ints, rows: Ints, count: int, codes: Ints, sums: Ints) -> int:
    """Add the codes of these texts' characters beyond ASCII to their sums."""
    for n in range(count):
        total, place, end = 0, offsets[rows[n]], offsets[rows[n] + 1]
        while place < end:
            first, length = int(data[place] & 0xFF), 1
            if first >= 0xC0:  # Its high bits say how many bytes follow, with six bits each.
                length = min(2 + (first >= 0xE0) + (first >= 0xF0), end - place)
                point = first & (0x7F >> length)
                for following in range(place + 1, place + length):
                    point = point << 6 | (data[following] & 0x3F)
                total += codes[min(point, _LAST_CODE_POINT)]
            place += length
        sums[rows[n]] += total
    return count


def _codes(characters: Ints) -> Ints:
    """Cube each code point. `_sum_ascii` does the same, which is faster than looking it up."""
    points = characters.astype(np.uint16)
    codes = points * points
    codes *= points
    return codes


@cache
def _unicode_codes() -> Ints:
    """Compute the code of every character. That of ß is the sum for SS, which is its capital."""
    points = np.arange(_LAST_CODE_POINT + 1, dtype="<u4")
    codes = _codes(points)
    early = points[:_CHARACTERS_WITH_CASE].tobytes().decode("utf-32-le", "ignore")
    for character in regex.findall(rf"\p{{Changes_When_Casemapped}}|{_IGNORED.pattern}", early):
        capitals = _IGNORED.sub("", character.casefold().upper())
        codes[ord(character)] = _codes(code_points(capitals)).sum(dtype=np.uint16)
    return codes
