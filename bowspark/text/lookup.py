"""Find strings in an array of strings."""

from bisect import bisect_left
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.text.buffers import Ints

_CACHED_STRINGS = 2**14  # A hash table of this many stays in the processor's cache.


def positions_in(many: pa.Array, wanted: pa.Array, first: int = 0) -> Ints:
    """Where each of the distinct `wanted` strings is in `many`, counted from `first`, or -1."""
    # Arrow hashes its second argument anew on each call, so that is the shorter list.
    matches = pc.index_in(many, wanted).fill_null(-1).to_numpy()
    positions = np.full(len(wanted) + 1, -1, np.int32)
    positions[matches] = np.arange(first, first + len(many), dtype=np.int32)
    return positions[:-1]


def positions_in_sorted(many: pa.Array, wanted: pa.Array) -> Ints:
    """The same, range by range, which is up to three times as fast. Both must be sorted."""
    starts = range(_CACHED_STRINGS, len(wanted), _CACHED_STRINGS)
    cuts = (bisect_left(many, wanted[n].as_py(), key=lambda s: s.as_py()) for n in starts)
    return np.concatenate(
        [
            positions_in(many[low:high], wanted[start : start + _CACHED_STRINGS], low)
            for start, (low, high) in zip(
                [0, *starts], pairwise([0, *cuts, len(many)]), strict=True
            )
        ]
    )


def is_sorted(values: pa.Array) -> bool:
    return pc.less(values[:-1], values[1:]).false_count == 0
