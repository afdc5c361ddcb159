"""Find the words in pieces that are not plain ASCII letters and digits, in any script."""

import sys
from functools import cache

import numpy as np
import pyarrow as pa
import regex

from bowspark.arrays import Ints, code_points, offsets_of, strings_at
from bowspark.settings import TextSettings
from bowspark.text.cleaning import normalized
from bowspark.text.ngrams import joined_pairs
from bowspark.text.tokens import Tokens

# The classes of characters. A run of letters is one word, while each character of the last two
# classes (scripts without spaces, and punctuation) is a word by itself.
_SEPARATOR, _LETTER, _MARK, _UNSPACED, _PUNCTUATION = range(5)
_UNSPACED_SCRIPTS = "Han Hiragana Katakana Thai Lao Khmer Myanmar Tai_Tham New_Tai_Lue Yi"
_UNSPACED_SET = "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS.split()) + "ー"
_CLASS_PATTERNS = {
    _PUNCTUATION: r"[\p{P}\p{S}]+",
    _LETTER: r"[\p{L}\p{N}_]+",
    _UNSPACED: rf"(?V1)[[{_UNSPACED_SET}]&&[\p{{L}}\p{{N}}]]+",
    _MARK: r"\p{M}+",
}
# An apostrophe parts words (l'eau, John's), except in English negations and in Ukrainian (п'ять).
_JOINING_APOSTROPHE = regex.compile(
    r"'(?=(?<=\p{L}[nN]')[tT](?![\p{L}\p{N}\p{M}_])|(?<=[а-яА-Я]')[яюєїЯЮЄЇ])"
)


def stands_alone(character: str, punctuation: bool) -> bool:
    """Tell whether this character is a term by itself, whatever `text.min_length` says."""
    kind = _classes(character.isascii())[ord(character)]
    return kind == _UNSPACED or (punctuation and kind == _PUNCTUATION) or "가" <= character <= "힣"


def has_unspaced_script(text: str) -> bool:
    """Tell whether a text has a character of a script that puts no spaces between its words."""
    return not text.isascii() and regex.search(_CLASS_PATTERNS[_UNSPACED], text) is not None


def unicode_words(pieces: pa.Array, settings: TextSettings) -> Tokens:
    """Return the words of each piece. Scripts without spaces give each character and each pair.

    All pieces are handled as one string and one array of code points, since in Chinese nearly every
    piece is new and a Python loop would touch every character.
    """
    text = normalized("\n".join(["", *pieces.to_pylist(), ""]), settings)
    points = code_points(text)
    classes = _classes(text.isascii()).take(points)
    classes[[match.start() for match in _JOINING_APOSTROPHE.finditer(text)]] = _LETTER
    bases = np.flatnonzero(classes != _MARK)  # A mark belongs to the character before it.
    classes = classes[bases]
    begins = np.ones(len(classes), bool)
    begins[1:] = (classes[1:] != classes[:-1]) | (classes[1:] >= _UNSPACED)
    starts, classes = bases[begins], classes[begins]

    encoded = np.frombuffer(text.encode(), np.uint8)
    # In UTF-8, a byte 10xxxxxx continues a character, and any other starts one.
    byte_starts = np.flatnonzero(encoded & 0xC0 != 0x80)[starts]
    runs = strings_at(np.append(byte_starts, len(encoded)), encoded)
    words = np.flatnonzero(
        (classes != _SEPARATOR) & (settings.punctuation | (classes != _PUNCTUATION))
    )
    line_ends = np.searchsorted(starts[words], np.flatnonzero(points == ord("\n")))
    singles = Tokens.encode(line_ends, runs.take(words))
    if settings.ngrams != (1, 1):  # The n-gram step will join the characters.
        return singles
    unspaced = classes == _UNSPACED
    return _with_pairs(singles, np.flatnonzero(unspaced[words] & unspaced[words + 1]))


def _with_pairs(singles: Tokens, firsts: Ints) -> Tokens:
    """After each token at `firsts`, add its join with the next."""
    if len(firsts) == 0:
        return singles
    names = singles.dictionary
    pairs = joined_pairs(singles.ids[firsts], names, singles.ids[firsts + 1], names, "")
    return Tokens(
        offsets_of(singles.lengths() + np.diff(np.searchsorted(firsts, singles.offsets))),
        np.insert(singles.ids, firsts + 1, pairs.ids + len(names)),
        pa.concat_arrays([names, pairs.names]),
    )


@cache
def _classes(only_ascii: bool) -> Ints:
    count = 128 if only_ascii else sys.maxunicode + 1
    every = np.arange(count, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.full(count, _SEPARATOR, np.uint8)
    for kind, pattern in _CLASS_PATTERNS.items():
        for match in regex.finditer(pattern, every):
            classes[match.start() : match.end()] = kind
    return classes
