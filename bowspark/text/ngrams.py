"""N-grams, made as pairs of integers. Only the distinct ones are ever spelled out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.text.buffers import STRING, offsets_of
from bowspark.text.tokens import Tokens


def with_ngrams(tokens: Tokens, shortest: int, longest: int, joint: str = " ") -> Tokens:
    """Each row's n-grams: all of the shortest length in text order, then the next length."""
    size = max(len(tokens.dictionary), 1)
    room = np.repeat(tokens.offsets[1:], tokens.lengths) - np.arange(len(tokens.ids))
    starts = np.arange(len(tokens.ids))
    levels = [tokens]
    for length in range(2, longest + 1):
        shorter = levels[-1]
        fits = room[starts] >= length
        starts = starts[fits]
        pairs = shorter.ids[fits].astype(np.int64) * size + tokens.ids[starts + length - 1]
        encoded = pa.array(pairs).dictionary_encode()
        heads, tails = np.divmod(encoded.dictionary.to_numpy(), size)
        names = pc.binary_join_element_wise(
            shorter.dictionary.take(heads), tokens.dictionary.take(tails), pa.scalar(joint, STRING)
        )
        offsets = offsets_of(np.maximum(tokens.lengths - length + 1, 0))
        levels.append(Tokens(offsets, encoded.indices.to_numpy(), names))
    return side_by_side(levels[shortest - 1 :])


def side_by_side(parts: list[Tokens]) -> Tokens:
    """Each row's tokens from every part in turn, over one sorted dictionary."""
    stacked = Tokens.stack(parts)
    rows = np.arange(len(stacked)).reshape(len(parts), -1).T.ravel()
    ordered = stacked.take(rows)
    joined = Tokens(ordered.offsets[:: len(parts)], ordered.ids, ordered.dictionary)
    return joined.renamed(joined.dictionary)
