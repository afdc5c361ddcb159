"""Make word and character n-grams.

An n-gram is built as a pair of integers, the shorter n-gram and the next token. Only the distinct
ones are ever spelled out.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import (
    STRING,
    Ints,
    as_mask,
    code_points,
    offsets_of,
    string_bytes,
    strings,
)
from bowspark.settings import TextSettings
from bowspark.text.cleaning import normalized
from bowspark.text.ordering import taken
from bowspark.text.tokens import Tokens, merged_rows, side_by_side

_MOST_HASHED_KEYS = 2**26
_SPACES = re.compile(r"\s\s+")
_NUMBER = re.compile(r"\b\d+\b")


@dataclass(frozen=True)
class Pairs:
    """A sequence of pairs of tokens, held as numbers of the distinct pairs."""

    ids: Ints  # For each pair, its place among the distinct ones, which the rest describe.
    heads: Ints
    tails: Ints
    names: pa.Array


def joined_pairs(
    heads: Ints, head_names: pa.Array, tails: Ints, tail_names: pa.Array, joint: str
) -> Pairs:
    """Number the distinct pairs of a head and a tail, and spell each with `joint` between."""
    size = max(len(tail_names), 1)
    keys, ids = _numbered(heads.astype(np.int64) * size + tails, len(head_names) * size)
    heads, tails = np.divmod(keys, size)
    halves = (taken(head_names, heads), taken(tail_names, tails))
    names = pc.binary_join_element_wise(*halves, pa.scalar(joint, STRING))
    return Pairs(ids, heads, tails, names)


def _numbered(keys: Ints, limit: int) -> tuple[Ints, Ints]:
    """Return the distinct keys, which are below `limit`, and each key's place among them.

    Pairs of characters are few, and are hashed. Pairs of words would outgrow the processor's cache,
    so they are sorted, each with its position in its low bits.
    """
    bits = len(keys).bit_length()
    if limit <= _MOST_HASHED_KEYS or limit.bit_length() + bits > 63:
        encoded = pa.array(keys).dictionary_encode()
        return encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    placed = keys << bits | np.arange(len(keys))
    placed.sort()
    keys, is_new, ids = placed >> bits, np.ones(len(keys), bool), np.empty(len(keys), np.int32)
    is_new[1:] = keys[1:] != keys[:-1]
    ids[placed & (2**bits - 1)] = np.cumsum(is_new, dtype=np.int32) - 1
    return keys[is_new], ids


def with_ngrams(tokens: Tokens, shortest: int, longest: int, joint: str = " ") -> Tokens:
    """Return each row's n-grams, shortest first. The dictionary stays sorted."""
    starts = np.arange(len(tokens.ids))
    room = np.repeat(tokens.offsets[1:], tokens.lengths()) - starts
    levels = [tokens]
    # The alphabetical rank of every n-gram so far. An n-gram sorts right after its head (itself
    # without the last token), by that last token. So sorting integers orders the strings, at a
    # tenth of the cost.
    ranks: Ints = np.arange(len(tokens.dictionary))
    for length in range(2, longest + 1):
        shorter, fits = levels[-1], room >= length
        starts, room = starts[fits], room[fits]
        tails = tokens.ids[starts + length - 1]
        pairs = joined_pairs(shorter.ids[fits], shorter.dictionary, tails, tokens.dictionary, joint)
        offsets = offsets_of(np.maximum(tokens.lengths() - length + 1, 0))
        levels.append(Tokens(offsets, pairs.ids, pairs.names))
        keys = ranks * (len(tokens.dictionary) + 1)
        head_keys = keys[len(keys) - len(shorter.dictionary) :][pairs.heads]
        keys = np.concatenate([keys, head_keys + pairs.tails + 1])
        ranks = _inverse(np.argsort(keys, kind="stable"))  # It merges sorted runs in one pass.

    grams = side_by_side(levels[shortest - 1 :])
    letters = np.frombuffer(string_bytes(tokens.dictionary)[1], np.uint8)
    if joint and letters.min(initial=255) <= ord(joint):  # Then two n-grams can be spelled alike.
        return grams.renamed(grams.dictionary)
    order = _inverse(ranks) - (len(ranks) - len(grams.dictionary))
    order = order[order >= 0]
    return Tokens(
        grams.offsets,
        _inverse(order).astype(np.int32)[grams.ids],
        taken(grams.dictionary, order),
    )


def _inverse(order: Ints) -> Ints:
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places


def character_ngrams(texts: pa.Array, lengths: tuple[int, int], settings: TextSettings) -> Tokens:
    """Return each text's character n-grams, as scikit-learn's `char_wb` and `char` make them."""
    plain = [normalized(text, settings) for text in texts.to_pylist()]
    if "numbers" in settings.strip:
        plain = [_NUMBER.sub(" ", text) for text in plain]
    if settings.char_span == "text":
        return _grams([_SPACES.sub(" ", text) for text in plain], *lengths)

    words = Tokens.from_lists(pc.utf8_split_whitespace(strings(plain)))
    padded = strings([word and f" {word} " for word in words.dictionary.to_pylist()])
    short = pc.less(pc.utf8_length(padded), lengths[0])
    # A word shorter than the shortest n-gram is its own term.
    whole_words = padded.filter(short)
    as_is = Tokens.each(whole_words).renamed(
        pc.if_else(pc.equal(whole_words, ""), None, whole_words)
    )
    grams = _grams(padded.filter(~as_mask(short)).to_pylist(), *lengths)
    meanings = merged_rows(short, as_is, grams)
    return words.expanded(meanings.renamed(meanings.dictionary))


def _grams(texts: list[str], shortest: int, longest: int) -> Tokens:
    points = code_points("".join(texts))
    occurs = np.bincount(points) > 0
    alphabet = strings(list(map(chr, np.flatnonzero(occurs))))
    ids = (np.cumsum(occurs, dtype=np.int32) - 1)[points]
    offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    return with_ngrams(Tokens(offsets, ids, alphabet), shortest, longest, joint="")
