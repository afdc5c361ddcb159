"""Split a batch of texts into words, by the tokenizer that the settings name."""

import re
import string
from dataclasses import dataclass
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import offsets_of, string_bytes, strings, strings_at, where_python
from bowspark.settings import TextSettings
from bowspark.settings.schema import SKLEARN_PATTERN
from bowspark.text.cleaning import normalized
from bowspark.text.nltk_data import full_nltk, punkt_language
from bowspark.text.pieces import split_pieces
from bowspark.text.tokens import Tokens, merged_rows
from bowspark.text.unicode_words import has_only_plain_words, unicode_words

_JAVA_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_ASCII_WORD = re.compile(r"\w+", re.ASCII)

_ATOM = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\(\?[:a-z]+\)?|\(\?|.", re.DOTALL)
_SYNTAX = set("()|*+?{},")
_PLAIN_ESCAPE = re.compile(r"\\[wdSW\W]")


@dataclass(frozen=True)
class Words:
    """Each text's pieces, and the words of each distinct piece: none, one or several."""

    pieces: Tokens
    of_pieces: Tokens

    @classmethod
    def plain(cls, words: Tokens, names: pa.Array | None = None) -> "Words":
        """Wrap tokens that are already words. `names` may give the distinct ones new spellings."""
        return cls(words, Tokens.each(words.dictionary if names is None else names))


def split_words(texts: pa.Array, settings: TextSettings) -> Words:
    """Split cleaned texts into normalized words."""
    if settings.token_pattern == SKLEARN_PATTERN:
        return _sklearn(texts, settings)
    if settings.token_pattern is not None:
        return _by_pattern(texts, settings.token_pattern, settings)
    return {"words": _ours, "mllib": _mllib, "word_tokenize": _nltk}[settings.tokenizer](
        texts, settings
    )


def kept_in_pieces(settings: TextSettings) -> str:
    """Return the ASCII marks at which `split_pieces` must not cut."""
    if settings.token_pattern:
        return ""
    if settings.punctuation:
        return string.punctuation
    return "'+#" if settings.symbols else "'"


def words_of_few_pieces(pieces: list[str], settings: TextSettings) -> dict[str, list[str]]:
    """Find the words of each piece, under `is_piecewise` settings. Most need no call to Arrow."""
    if settings.token_pattern:
        return {piece: re.findall(settings.token_pattern, piece) for piece in pieces}
    found, others = {}, []
    for piece in pieces:
        if (piece.isascii() and piece.isalnum()) or has_only_plain_words(piece, settings):
            found[piece] = _ASCII_WORD.findall(piece)
        else:
            others.append(piece)
    if others:
        found.update(zip(others, unicode_words(strings(others), settings).to_lists(), strict=True))
    return found


def _ours(texts: pa.Array, settings: TextSettings) -> Words:
    pieces = split_pieces(texts, lowercase=settings.lowercase, keep=kept_in_pieces(settings))
    plain = pc.ascii_is_alnum(pieces.dictionary)
    others = unicode_words(pieces.dictionary.filter(pc.invert(plain)), settings)
    return Words(pieces, merged_rows(plain, Tokens.each(pieces.dictionary.filter(plain)), others))


def _by_pattern(texts: pa.Array, pattern: str, settings: TextSettings) -> Words:
    def matches(values: pa.Array) -> Tokens:
        find = re.compile(pattern).findall
        return Tokens.from_lists(
            [find(normalized(value, settings)) for value in values.to_pylist()]
        )

    if not stays_within_words(pattern):
        return Words.plain(matches(texts))
    pieces = Tokens.from_lists(pc.ascii_split_whitespace(texts))
    return Words(pieces, matches(pieces.dictionary))


def _sklearn(texts: pa.Array, settings: TextSettings) -> Words:
    """Split texts by scikit-learn's pattern.

    This pattern never matches across an ASCII separator, so it can run on distinct pieces.
    """
    if settings.lowercase:  # Whether Σ lowers to ς depends on what follows, even past a full stop.
        texts = where_python(pc.match_substring_regex(texts, "Σ"), texts, str.lower)
    pieces = split_pieces(texts, lowercase=settings.lowercase)
    distinct, find = pieces.dictionary, re.compile(SKLEARN_PATTERN).findall
    plain = pc.and_(pc.string_is_ascii(distinct), pc.greater(pc.binary_length(distinct), 1))
    others = [find(normalized(p, settings)) for p in distinct.filter(pc.invert(plain)).to_pylist()]
    meanings = merged_rows(plain, Tokens.each(distinct.filter(plain)), Tokens.from_lists(others))
    return Words(pieces, meanings)


def _mllib(texts: pa.Array, settings: TextSettings) -> Words:
    """Split at each space, as Java does.

    Two spaces in a row give an empty word, unless they end the text.
    """
    offsets, data = string_bytes(texts)
    trimmed = pc.ascii_rtrim(strings_at(offsets, bytes(data).translate(_JAVA_SPACES)), " ")
    is_blank = pc.and_(pc.equal(trimmed, ""), pc.not_equal(texts, ""))
    lists = pc.split_pattern(pc.if_else(is_blank, None, trimmed), " ")
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return _normalized(Tokens.encode(offsets_of(lengths), lists.flatten()), settings)


def _nltk(texts: pa.Array, settings: TextSettings) -> Words:
    """Split texts with NLTK's tokenizer.

    Case is kept until the split is done, since Punkt finds the ends of sentences by it.
    """
    tokenize = partial(full_nltk().word_tokenize, language=punkt_language(settings))
    words = Tokens.from_lists([tokenize(text) for text in texts.to_pylist()])
    if not settings.punctuation:
        has_letters = pc.match_substring_regex(words.dictionary, r"[\p{L}\p{N}]")
        words = words.renamed(pc.if_else(has_letters, words.dictionary, None))
    return _normalized(words, settings)


def _normalized(words: Tokens, settings: TextSettings) -> Words:
    names = pc.ascii_lower(words.dictionary) if settings.lowercase else words.dictionary
    others = pc.invert(pc.string_is_ascii(names))
    return Words.plain(words, where_python(others, names, partial(normalized, settings=settings)))


@lru_cache
def stays_within_words(pattern: str) -> bool:
    """Tell whether no match can hold, or depend on, a space or the ends of the text.

    Such a pattern need only run on each distinct run of text between spaces, which is far less
    work. In doubt, the answer is no.
    """
    for atom in _ATOM.findall(pattern):
        if atom in _SYNTAX or atom == r"\b" or (atom.startswith("(?") and len(atom) > 2):
            continue
        if atom in ("^", "$", "(?") or (atom[0] == "\\" and not _PLAIN_ESCAPE.fullmatch(atom)):
            return False
        if any(re.fullmatch(f"(?s){atom}", space) for space in string.whitespace):
            return False
    return "(?#" not in pattern and not re.search(pattern, " ")
