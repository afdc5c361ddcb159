"""Character n-grams, as scikit-learn's `char_wb` and `char` analyzers make them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.settings import TextSettings
from bowspark.text.buffers import as_mask, code_points, offsets_of, strings
from bowspark.text.ngrams import with_ngrams
from bowspark.text.spelling import respelled
from bowspark.text.tokens import Tokens, merged_rows

_SPACES = re.compile(r"\s\s+")
_NUMBER = re.compile(r"\b\d+\b")


def character_ngrams(texts: pa.Array, settings: TextSettings) -> Tokens:
    assert settings.char_ngrams
    plain = [respelled(text, settings) for text in texts.to_pylist()]
    if "numbers" in settings.strip:
        plain = [_NUMBER.sub(" ", text) for text in plain]
    if settings.char_span == "text":
        return _grams([_SPACES.sub(" ", text) for text in plain], *settings.char_ngrams)

    words = Tokens.from_lists(pc.utf8_split_whitespace(strings(plain)))
    padded = strings([word and f" {word} " for word in words.dictionary.to_pylist()])
    short = pc.less(pc.utf8_length(padded), settings.char_ngrams[0])
    # A word shorter than the shortest n-gram is its own term.
    whole_words = padded.filter(short)
    as_is = Tokens.each(whole_words).renamed(
        pc.if_else(pc.equal(whole_words, ""), None, whole_words)
    )
    grams = _grams(padded.filter(~as_mask(short)).to_pylist(), *settings.char_ngrams)
    meanings = merged_rows(short, as_is, grams)
    return words.expanded(meanings.renamed(meanings.dictionary))


def _grams(texts: list[str], shortest: int, longest: int) -> Tokens:
    points = code_points("".join(texts))
    occurs = np.bincount(points) > 0
    alphabet = strings(list(map(chr, np.flatnonzero(occurs))))
    ids = (np.cumsum(occurs, dtype=np.int32) - 1)[points]
    offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
    return with_ngrams(Tokens(offsets, ids, alphabet), shortest, longest, joint="")
