"""What a word is, in every script."""

import sys
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from bowspark.text.buffers import STRING, Ints, offsets_of, strings_at
from bowspark.text.tokens import Tokens

_SEPARATOR, _LETTER, _UNSPACED, _MARK = range(4)
_UNSPACED_SCRIPTS = "Han Hiragana Katakana Thai Lao Khmer Myanmar Tai_Tham New_Tai_Lue Yi"
_UNSPACED_SET = "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS.split()) + "ー"
_CLASS_PATTERNS = {
    _LETTER: r"[\p{L}\p{N}_']+",
    _UNSPACED: rf"(?V1)[[{_UNSPACED_SET}]&&[\p{{L}}\p{{N}}]]+",
    _MARK: r"\p{M}+",
}

# Normalising would weld ™ to its word as "TM". The zero-width space is the invisible that parts.
_PARTING = regex.compile("[™℠\u200b]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\N{ARABIC TATWEEL}]")
_APOSTROPHE = regex.compile("[’‘ʼ´]")
# An apostrophe parts words (l'eau, John's), except in English negations and in Ukrainian (п'ять).
_PARTING_APOSTROPHE = regex.compile(
    r"'(?!(?<=\p{L}[nN]')[tT](?![\p{L}\p{N}\p{M}_])|(?<=[а-яА-Я]')[яюєїЯЮЄЇ])"
)


def normalised(text: str, lowercase: bool) -> str:
    """One spelling for text that looks the same."""
    if text.isascii():
        return text.lower() if lowercase else text
    text = _APOSTROPHE.sub("'", _INVISIBLE.sub("", _PARTING.sub(" ", text)))
    text = unicodedata.normalize("NFKC", text)
    if lowercase:  # İ folds to i and a combining dot, which nobody types.
        text = unicodedata.normalize("NFKC", text.casefold().replace("i\u0307", "i"))
    return text


def stands_alone(character: str) -> bool:
    """Whether one such character is already a word, whatever the least length of a word."""
    return not character.isascii() and (
        _classes()[ord(character)] == _UNSPACED or "가" <= character <= "힣"
    )


def unicode_words(pieces: pa.Array, lowercase: bool) -> Tokens:
    """The words of each piece. Scripts without spaces give each character and each pair.

    All pieces are handled as one string and one array of code points, since in Chinese nearly
    every piece is new and a Python loop would touch every character.
    """
    text = normalised("\n".join(["", *pieces.to_pylist(), ""]), lowercase)
    text = _PARTING_APOSTROPHE.sub(" ", text)
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    bases: Ints = np.arange(len(points), dtype=np.int32)
    classes = _ascii_classes()[points] if text.isascii() else _classes()[points]
    if (classes == _MARK).any():  # A mark belongs to the character before it.
        bases = np.flatnonzero(classes != _MARK)
        classes = classes[bases]
    begins = np.ones(len(classes), bool)
    begins[1:] = (classes[1:] != classes[:-1]) | (classes[1:] == _UNSPACED)
    starts, classes = bases[begins], classes[begins]

    encoded = np.frombuffer(text.encode(), np.uint8)
    byte_starts = np.flatnonzero(encoded & 0xC0 != 0x80)[starts]
    runs = strings_at(np.append(byte_starts, len(encoded)), encoded)
    words = np.flatnonzero(classes != _SEPARATOR)
    line_ends = np.searchsorted(starts[words], np.flatnonzero(points == ord("\n")))
    singles = Tokens.encode(line_ends, runs.take(words))
    unspaced = classes == _UNSPACED
    return _with_pairs(singles, np.flatnonzero(unspaced[words] & unspaced[words + 1]))


def _with_pairs(singles: Tokens, firsts: Ints) -> Tokens:
    """After each token at `firsts`, add its join with the next."""
    if len(firsts) == 0:
        return singles
    size = len(singles.dictionary)
    pairs = pa.array(singles.ids[firsts].astype(np.int64) * size + singles.ids[firsts + 1])
    pairs = pairs.dictionary_encode()
    halves = [singles.dictionary.take(ids) for ids in np.divmod(pairs.dictionary.to_numpy(), size)]
    names = pc.binary_join_element_wise(*halves, pa.scalar("", STRING))
    return Tokens(
        offsets_of(singles.lengths + np.diff(np.searchsorted(firsts, singles.offsets))),
        np.insert(singles.ids, firsts + 1, pairs.indices.to_numpy() + size),
        pa.concat_arrays([singles.dictionary, names]),
    )


@cache
def _ascii_classes() -> Ints:
    return _classify(128)


@cache
def _classes() -> Ints:
    return _classify(sys.maxunicode + 1)


def _classify(count: int) -> Ints:
    every = np.arange(count, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.full(count, _SEPARATOR, np.uint8)
    for kind, pattern in _CLASS_PATTERNS.items():
        for match in regex.finditer(pattern, every):
            classes[match.start() : match.end()] = kind
    return classes
