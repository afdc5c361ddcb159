"""Which rows train and which are held out."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.features.documents import CountedDocuments
from bowspark.text.buffers import Ints, Mask, as_mask


class Split(IntEnum):
    """Lower-cased, these are the values of the vectors' `split` column."""

    TRAIN = 0
    TEST = 1
    UNLABELLED = 2


SPLIT_NAMES = pa.array([split.name.lower() for split in Split])


@dataclass(frozen=True)
class Holdout:
    """Decided by the text alone, so twins stay together and new rows move no old row."""

    share: float
    # Labels that would have no training row. All their rows train.
    exempt: tuple[object, ...] = ()
    needs_label: bool = True

    def splits(self, documents: CountedDocuments) -> Ints:
        held = self.holds(documents.column("text_hash").to_numpy())
        if not self.needs_label:
            return held.astype(np.int8)
        labels = documents.column("label")
        if self.exempt:
            held &= ~as_mask(pc.is_in(labels, pa.array(self.exempt, labels.type)))
        return np.where(as_mask(labels.is_null()), Split.UNLABELLED, held).astype(np.int8)

    def holds(self, text_hashes: Ints) -> Mask:
        return text_hashes >> np.uint64(32) < int(self.share * 2**32)
