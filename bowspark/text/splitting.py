"""Cut a batch of texts into words, by the tokenizer that the settings name."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.settings import TextSettings
from bowspark.settings.schema import SKLEARN_PATTERN
from bowspark.text.buffers import strings
from bowspark.text.pieces import split_pieces
from bowspark.text.tokens import Tokens, merged_rows
from bowspark.text.unicode_words import unicode_words


@dataclass(frozen=True)
class Words:
    """Each text's pieces, and the words of each distinct piece: none, one or several."""

    pieces: Tokens
    of_pieces: Tokens


def split_words(texts: pa.Array, settings: TextSettings) -> Words:
    if settings.token_pattern is None:
        return _unicode(texts, settings.lowercase)
    if settings.token_pattern == SKLEARN_PATTERN:
        return _sklearn(texts, settings.lowercase)
    words = _matches(texts, settings.token_pattern, settings.lowercase)
    return Words(words, Tokens.each(words.dictionary))


def _unicode(texts: pa.Array, lowercase: bool) -> Words:
    pieces = split_pieces(texts, lowercase=lowercase, keep="'")
    plain = pc.ascii_is_alnum(pieces.dictionary)
    others = unicode_words(pieces.dictionary.filter(pc.invert(plain)), lowercase)
    return Words(pieces, merged_rows(plain, Tokens.each(pieces.dictionary.filter(plain)), others))


def _sklearn(texts: pa.Array, lowercase: bool) -> Words:
    """This pattern never matches across an ASCII separator, so it can run on distinct pieces."""
    if lowercase and pc.any(pc.match_substring(texts, "Σ")).as_py():
        # Whether Σ lowers to ς depends on what follows it, even past a full stop.
        texts = strings([text.lower() for text in texts.to_pylist()])
    pieces = split_pieces(texts, lowercase=lowercase)
    distinct = pieces.dictionary
    plain = pc.and_(pc.string_is_ascii(distinct), pc.greater(pc.binary_length(distinct), 1))
    others = _matches(distinct.filter(pc.invert(plain)), SKLEARN_PATTERN, lowercase)
    return Words(pieces, merged_rows(plain, Tokens.each(distinct.filter(plain)), others))


def _matches(texts: pa.Array, pattern: str, lowercase: bool) -> Tokens:
    find = re.compile(pattern).findall
    return Tokens.from_lists([find(t.lower() if lowercase else t) for t in texts.to_pylist()])
