"""Find equal texts by their hashes: under different labels, or in both training and test."""

from collections.abc import Iterator
from dataclasses import dataclass

import mmh3
import numpy as np

from bowspark.features.documents import CountedDocuments, text_hashes
from bowspark.text.buffers import Ints, as_mask, grouping, strings

_MOST_HASHES = 1_000_000


@dataclass
class LabelledHashes:
    """Parts with two rows: the hash of each text, and that of its label."""

    parts: list[Ints]

    @classmethod
    def of(cls, documents: CountedDocuments) -> "LabelledHashes":
        labels = documents.column("label").dictionary_encode()
        codes = np.array(
            [mmh3.hash(str(label), signed=False) for label in labels.dictionary], np.uint64
        )
        rows = as_mask(labels.is_valid()) & (np.diff(documents.counts.matrix.indptr) > 0)
        hashes = documents.column("text_hash").to_numpy()[rows]
        return cls([np.stack([hashes, codes[labels.indices.filter(rows).to_numpy()]])])

    @classmethod
    def none(cls) -> "LabelledHashes":
        return cls([np.zeros((2, 0), np.uint64)])

    def merge(self, other: "LabelledHashes") -> "LabelledHashes":
        self.parts += other.parts
        return self

    def in_buckets(self, count: int) -> Iterator["LabelledHashes"]:
        pairs = np.hstack(self.parts)
        order, bounds = grouping(pairs[0] % np.uint64(count), count)
        for part in np.hsplit(pairs.take(order, axis=1), bounds[1:-1]):
            yield LabelledHashes([part])

    def conflicts(self) -> int:
        """How many texts have more than one label."""
        pairs = np.hstack(self.parts)
        hashes, labels = pairs.take(np.argsort(pairs[0]), axis=1)
        return len(np.unique(hashes[1:][(hashes[1:] == hashes[:-1]) & (labels[1:] != labels[:-1])]))


@dataclass(frozen=True)
class SomeHashes:
    """The lowest hashes of some texts: all of them, unless there are over a million."""

    hashes: Ints

    @classmethod
    def of(cls, documents: CountedDocuments) -> "SomeHashes":
        hashes = documents.column("text_hash").to_numpy()
        return cls(np.setdiff1d(hashes, text_hashes(strings([""]))))

    def merge(self, other: "SomeHashes") -> "SomeHashes":
        return SomeHashes(np.union1d(self.hashes, other.hashes)[:_MOST_HASHES])

    def count_in(self, documents: CountedDocuments) -> int:
        return int(np.isin(documents.column("text_hash").to_numpy(), self.hashes).sum())
