"""Decide which rows train and which are held out."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Protocol

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, Mask
from bowspark.features.documents import CountedDocuments
from bowspark.features.text_hashes import GROUPS, groups_of


class Split(IntEnum):
    """What a row is used for. Lower-cased, these are the values of the vectors' `split` column."""

    TRAIN = 0
    TEST = 1
    UNLABELLED = 2


SPLIT_NAMES = pa.array([split.name.lower() for split in Split])


class Splitter(Protocol):
    """A rule that gives each row its `Split`."""

    @property
    def exempt(self) -> tuple[object, ...]:
        """The labels whose rows all train, because none would otherwise."""

    def splits(self, documents: CountedDocuments) -> Ints:
        """Return each row's `Split`."""

    def exempting(self, labels: list[object]) -> "Splitter":
        """Return a rule under which all rows with these labels train."""


@dataclass(frozen=True)
class AllRows:
    """Learns from every row, labelled or not, as `vectorize` and `topics` do."""

    exempt = ()

    def splits(self, documents: CountedDocuments) -> Ints:
        return np.full(len(documents), Split.TRAIN, np.int8)

    def exempting(self, labels: list[object]) -> "AllRows":
        return self


@dataclass(frozen=True)
class Holdout:
    """Holds out a share of the labelled rows, and trains on the other labelled ones.

    The text alone decides, so duplicates stay together and new rows move no old row.
    """

    share: float
    exempt: tuple[object, ...] = ()

    def splits(self, documents: CountedDocuments) -> Ints:
        held = self.holds(documents.column("text_hash").to_numpy())
        labels = documents.labels()
        if self.exempt:
            held &= ~labels.is_among(self.exempt)
        return np.where(labels.is_labelled(), held, Split.UNLABELLED).astype(np.int8)

    def exempting(self, labels: list[object]) -> "Holdout":
        return replace(self, exempt=(*self.exempt, *labels))

    def holds(self, text_hashes: Ints) -> Mask:
        """Say which of the texts with these hashes are in the held-out share."""
        return groups_of(text_hashes) < self.share * GROUPS
