"""Find duplicates by their hashes: ids, and texts under two labels or in training and test rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, grouping, string_bytes
from bowspark.states import Composite

MOST_REMEMBERED_TEXTS = 100_000  # Of a run's training texts.
_ODD_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class LabelledHashes:
    """The hash of each text and of its label, from which conflicting labels are counted."""

    parts: list[Ints]  # Each has two rows: text hashes and label hashes.

    @classmethod
    def of(cls, text_hashes: Ints, label_hashes: Ints) -> "LabelledHashes":
        """Pair each text with its label."""
        return cls([np.stack([text_hashes, label_hashes])])

    def merge(self, other: "LabelledHashes") -> "LabelledHashes":
        self.parts += other.parts
        return self

    def in_buckets(self, count: int) -> Iterator["LabelledHashes"]:
        """Split into buckets, so that all copies of a text are in the same one."""
        pairs = np.hstack(self.parts)
        order, bounds = grouping(pairs[0] % np.uint64(count), count)
        for part in np.hsplit(pairs.take(order, axis=1), bounds[1:-1]):
            yield LabelledHashes([part])

    def conflicts(self) -> int:
        """Count the texts that have more than one label."""
        pairs = np.hstack(self.parts)
        hashes, labels = pairs.take(np.argsort(pairs[0]), axis=1)
        return len(np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (labels[1:] != labels[:-1])]))


@dataclass
class IdHashes:
    """The hash of each row's id, from which repeated ids are counted."""

    parts: list[Ints]

    @classmethod
    def of(cls, ids: pa.Array) -> "IdHashes":
        """Hash the ids that are not null."""
        ids = ids.drop_null()
        if pa.types.is_integer(ids.type):
            return cls([_mixed(ids.to_numpy().astype(np.uint64))])
        if pa.types.is_nested(ids.type):
            ids = pa.array(map(repr, ids.to_pylist()), pa.string())
        as_text = ids if pa.types.is_binary(ids.type) else ids.cast(pa.large_string())
        return cls([_string_hashes(as_text.cast(pa.large_binary()))])

    def merge(self, other: "IdHashes") -> "IdHashes":
        self.parts += other.parts
        return self

    def in_buckets(self, count: int) -> Iterator["IdHashes"]:
        """Split into buckets, so that all copies of an id are in the same one."""
        hashes = np.sort(np.concatenate(self.parts))
        bounds = np.arange(1, count, dtype=np.uint64) * np.uint64((2**64 - 1) // count)
        for part in np.split(hashes, np.searchsorted(hashes, bounds)):
            yield IdHashes([part])

    def repeats(self) -> int:
        """Count the rows beyond the first of each id."""
        hashes = np.sort(np.concatenate(self.parts))
        return int((hashes[1:] == hashes[:-1]).sum())


def _string_hashes(strings: pa.Array) -> Ints:
    """Hash all strings at once, eight bytes at a time, which is faster than a call for each."""
    if not len(strings):
        return np.zeros(0, np.uint64)
    offsets, data = string_bytes(strings)
    padded = bytes(data) + bytes(8)
    words: Ints = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))  # One at every byte.
    starts, left = offsets[:-1], np.diff(offsets)
    hashes, rows = _mixed(left.astype(np.uint64)), np.arange(len(strings))
    while len(rows := rows[left > 0]):
        starts, left = starts[left > 0], left[left > 0]
        beyond_end = (8 * (8 - np.minimum(left, 8))).astype(np.uint64)
        hashes[rows] = _mixed(hashes[rows] ^ (words[starts] << beyond_end))
        starts, left = starts + 8, left - 8
    return hashes


def _mixed(values: Ints) -> Ints:
    """Scatter 64-bit values, keeping different ones different."""
    for _ in range(2):
        values = (values ^ (values >> np.uint64(32))) * _ODD_FACTOR
    return values


@dataclass(frozen=True)
class Overlap(Composite):
    """A count of `rows`, of those `checked` against a sample, and of those that it had."""

    rows: int
    checked: int
    found: int

    def __str__(self) -> str:
        if self.checked == self.rows:
            return f"{self.found:,}"
        return f"about {round(self.found * self.rows / max(self.checked, 1)):,}"


@dataclass(frozen=True)
class TextSample:
    """Remembers a set of texts in bounded space: all of them, or those with the lowest keys."""

    keys: Ints  # Sorted and distinct.
    most: int

    @classmethod
    def of(cls, hashes: Ints, most: int) -> "TextSample":
        """Remember the texts that have these hashes."""
        return cls(_lowest(np.sort(_sample_keys(hashes)), most), most)

    def merge(self, other: "TextSample") -> "TextSample":
        return TextSample(_lowest(np.concatenate([self.keys, other.keys]), self.most), self.most)

    def overlap(self, hashes: Ints) -> Overlap:
        """Count how many of these texts are in the set, as far as the sample can tell."""
        keys = _sample_keys(hashes)
        if len(self.keys) == self.most:  # Higher keys may have been in the set, and been dropped.
            keys = keys[keys <= self.keys[-1]]
        places = np.searchsorted(self.keys, keys)
        is_found = self.keys[places[places < len(self.keys)]] == keys[places < len(self.keys)]
        return Overlap(len(hashes), len(keys), int(is_found.sum()))


def _sample_keys(hashes: Ints) -> Ints:
    """Swap each hash's halves: the holdout takes the lowest hashes, and a sample must not."""
    return (hashes << np.uint64(32)) | (hashes >> np.uint64(32))


def _lowest(keys: Ints, most: int) -> Ints:
    """Keep the lowest distinct keys of one or two sorted runs, which this sort only merges."""
    keys = np.sort(keys, kind="stable")
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return keys[is_first][:most]
