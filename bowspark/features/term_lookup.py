"""Look up terms in a large sorted vocabulary, in a time that hardly depends on its size.

A term's first eight bytes make an integer that sorts as the term does, and a binary search among
integers is far cheaper than hashing every string. Only terms that begin alike are still hashed.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Ints, as_mask, leading_bytes, positions_in_sorted


class TermLookup:
    """An index of distinct, sorted terms, of which there is at least one."""

    def __init__(self, terms: pa.Array) -> None:
        self._terms, self._starts = terms, leading_bytes(terms)
        same = self._starts[1:] == self._starts[:-1]
        self._is_tied = np.r_[same, False] | np.r_[False, same]
        # Most n-grams begin like another, and so do most words of scripts with longer letters.
        self._repays = self._is_tied.mean() < 0.5
        self._tied = terms.filter(self._is_tied) if self._repays else terms
        self._tied_positions = np.r_[np.flatnonzero(self._is_tied & self._repays), -1]

    def positions(self, wanted: pa.Array) -> Ints:
        """Find each of these distinct, sorted terms, or give -1."""
        if not self._repays:
            return positions_in_sorted(self._terms, wanted)
        nearest = np.searchsorted(self._starts[:-1], leading_bytes(wanted)).astype(np.int32)
        found = np.where(as_mask(pc.equal(self._terms.take(nearest), wanted)), nearest, -1)
        in_doubt = self._is_tied[nearest] & (found < 0)
        among_tied = positions_in_sorted(self._tied, wanted.filter(in_doubt))
        found[in_doubt] = self._tied_positions[among_tied]
        return found
