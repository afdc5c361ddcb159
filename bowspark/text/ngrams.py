"""N-grams, made as pairs of integers. Only the distinct ones are ever spelled out."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.text.buffers import STRING, Ints, offsets_of, string_bytes
from bowspark.text.tokens import Tokens, side_by_side


@dataclass(frozen=True)
class Pairs:
    ids: Ints  # For each pair, its place among the distinct ones, which the rest describe.
    heads: Ints
    tails: Ints
    names: pa.Array


def joined_pairs(
    heads: Ints, head_names: pa.Array, tails: Ints, tail_names: pa.Array, joint: str
) -> Pairs:
    size = max(len(tail_names), 1)
    encoded = pa.array(heads.astype(np.int64) * size + tails).dictionary_encode()
    heads, tails = np.divmod(encoded.dictionary.to_numpy(), size)
    halves = (head_names.take(heads), tail_names.take(tails))
    names = pc.binary_join_element_wise(*halves, pa.scalar(joint, STRING))
    return Pairs(encoded.indices.to_numpy(), heads, tails, names)


def with_ngrams(tokens: Tokens, shortest: int, longest: int, joint: str = " ") -> Tokens:
    """Each row's n-grams, shortest first. Like that of `tokens`, the dictionary is sorted."""
    starts = np.arange(len(tokens.ids))
    room = np.repeat(tokens.offsets[1:], tokens.lengths) - starts
    levels = [tokens]
    # The rank of every n-gram so far. One sorts right after its head, by its tail, so integers
    # give the order of the strings at a tenth of the cost.
    ranks: Ints = np.arange(len(tokens.dictionary))
    for length in range(2, longest + 1):
        shorter, fits = levels[-1], room >= length
        starts, room = starts[fits], room[fits]
        tails = tokens.ids[starts + length - 1]
        pairs = joined_pairs(shorter.ids[fits], shorter.dictionary, tails, tokens.dictionary, joint)
        offsets = offsets_of(np.maximum(tokens.lengths - length + 1, 0))
        levels.append(Tokens(offsets, pairs.ids, pairs.names))
        keys = ranks * (len(tokens.dictionary) + 1)
        head_keys = keys[len(keys) - len(shorter.dictionary) :][pairs.heads]
        ranks = _inverse(np.argsort(np.concatenate([keys, head_keys + pairs.tails + 1])))

    grams = side_by_side(levels[shortest - 1 :])
    letters = np.frombuffer(string_bytes(tokens.dictionary)[1], np.uint8)
    if joint and letters.min(initial=255) <= ord(joint):  # Then two n-grams can be spelled alike.
        return grams.renamed(grams.dictionary)
    order = _inverse(ranks) - (len(ranks) - len(grams.dictionary))
    order = order[order >= 0]
    return Tokens(
        grams.offsets, _inverse(order).astype(np.int32)[grams.ids], grams.dictionary.take(order)
    )


def _inverse(order: Ints) -> Ints:
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places
