"""Hold a batch of token sequences as integers over a dictionary of distinct strings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import (
    STRING,
    Ints,
    check_indices,
    check_offsets,
    interleaving,
    offsets_of,
)
from bowspark.compiled import compiled
from bowspark.text.ordering import sorted_distinct

_MOST_IDS = 2**31 - 1


@dataclass(frozen=True)
class Tokens:
    """The tokens of a batch. Row `i` is `dictionary[ids[offsets[i]:offsets[i + 1]]]`.

    Rules run on the dictionary, once for each distinct string, and reach the rows by indexing.
    """

    offsets: Ints
    ids: Ints
    dictionary: pa.Array

    @classmethod
    def encode(cls, offsets: Ints, values: pa.Array) -> "Tokens":
        """Make tokens of a flat array of strings, which `offsets` divides into rows."""
        encoded = values.dictionary_encode()
        return cls(offsets, encoded.indices.to_numpy(), encoded.dictionary.cast(STRING))

    @classmethod
    def from_lists(cls, lists: pa.Array | Sequence[Sequence[str]]) -> "Tokens":
        """Make tokens of one list of strings for each row."""
        if not isinstance(lists, pa.Array):
            lists = pa.array(lists, pa.large_list(STRING))
        return cls.encode(lists.offsets.to_numpy().astype(np.int64), lists.values)

    @classmethod
    def each(cls, values: pa.Array) -> "Tokens":
        """Make a row of one token for each value."""
        return cls(np.arange(len(values) + 1), np.arange(len(values), dtype=np.int32), values)

    @classmethod
    def stack(cls, parts: Sequence["Tokens"]) -> "Tokens":
        """Join the rows of each part in turn. The dictionary may repeat strings until `renamed`."""
        bases = offsets_of(np.array([len(part.dictionary) for part in parts]))[:-1].tolist()
        return cls(
            offsets_of(np.concatenate([part.lengths() for part in parts])),
            np.concatenate([part.ids + base for part, base in zip(parts, bases, strict=True)]),
            pa.concat_arrays([part.dictionary for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self) -> Ints:
        """Count the tokens of each row."""
        return np.diff(self.offsets)

    def to_lists(self) -> list[list[str]]:
        """Spell out each row as a list of strings."""
        return pa.LargeListArray.from_arrays(
            self.offsets, self.dictionary.take(self.ids)
        ).to_pylist()

    def renamed(self, names: pa.Array) -> "Tokens":
        """Give each dictionary entry a new name, or null to drop it. The result is sorted."""
        dictionary, places = sorted_distinct(names)
        is_kept = places >= 0
        return self.expanded(Tokens(offsets_of(is_kept), places[is_kept], dictionary))

    def take(self, rows: Ints) -> "Tokens":
        """Return these rows, in this order."""
        return Tokens(np.arange(len(rows) + 1), rows, self.dictionary).expanded(self)

    def expanded(self, meanings: "Tokens") -> "Tokens":
        """Replace each token by the row of `meanings` that stands for its dictionary entry."""
        check_offsets(self.offsets, len(self.ids))
        check_indices(self.ids, len(meanings))
        check_offsets(meanings.offsets, min(len(meanings.ids), _MOST_IDS))
        rows = (np.ascontiguousarray(self.offsets, np.int64), len(self), _ids(self.ids))
        # The loop copies a first token even from an empty row, so both ends have one to spare.
        starts, tokens = _ids(meanings.offsets), np.append(_ids(meanings.ids), np.int32(0))
        offsets, room = np.zeros(len(self) + 1, np.int64), len(self.ids)
        while True:
            ids = np.empty(room + 1, np.int32)
            if (size := _expand(*rows, starts, tokens, offsets, ids, room)) <= room:
                return Tokens(offsets, ids[:size], meanings.dictionary)
            room = size


def _ids(values: Ints) -> Ints:
    return np.ascontiguousarray(values, np.int32)


@compiled
def _expand(
    offsets: Ints,
    rows: int,
    ids: Ints,
    starts: Ints,
    tokens: Ints,
    new_offsets: Ints,
    new_ids: Ints,
    room: int,
) -> int:
    """Write `tokens[starts[id]:starts[id + 1]]` for each id as far as they fit, and count them."""
    size = 0
    for row in range(rows):
        for place in range(offsets[row], offsets[row + 1]):
            start = starts[ids[place]]
            length = starts[ids[place] + 1] - start
            # Nearly all have no token or one, at random, so a branch would cost more than a copy.
            new_ids[min(size, room)] = tokens[start]
            if length > 1 and size + length <= room:
                for n in range(1, length):
                    new_ids[size + n] = tokens[start + n]
            size += length
        new_offsets[row + 1] = size
    return size


def merged_rows(chosen: pa.Array, where_true: Tokens, where_false: Tokens) -> Tokens:
    """Interleave two sets of rows: from the first where `chosen` is true, else from the second."""
    return Tokens.stack([where_true, where_false]).take(interleaving(chosen))


def side_by_side(parts: Sequence[Tokens]) -> Tokens:
    """Give each row its tokens from every part in turn."""
    if len(parts) == 1:
        return parts[0]
    stacked = Tokens.stack(parts)
    ordered = stacked.take(np.arange(len(stacked)).reshape(len(parts), -1).T.ravel())
    return Tokens(ordered.offsets[:: len(parts)], ordered.ids, ordered.dictionary)
