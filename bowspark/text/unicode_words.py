"""Find the words in pieces that are not plain ASCII letters and digits, in any script."""

import sys
from functools import cache

import numpy as np
import pyarrow as pa
import regex

from bowspark.arrays import Ints, code_points, offsets_of, strings_at
from bowspark.settings import TextSettings
from bowspark.text.cleaning import is_our_tokenizer, normalized
from bowspark.text.ngrams import joined_pairs
from bowspark.text.tokens import Tokens

# The classes of characters. A run of letters is one word, while each character of the last three
# classes (scripts without spaces, punctuation and emoji) is a word by itself.
_SEPARATOR, _LETTER, _MARK, _UNSPACED, _PUNCTUATION, _EMOJI = range(6)
_UNSPACED_SCRIPTS = "Han Hiragana Katakana Thai Lao Khmer Myanmar Tai_Tham New_Tai_Lue Yi"
_UNSPACED_SET = "".join(rf"\p{{{script}}}" for script in _UNSPACED_SCRIPTS.split()) + "ー"
_CLASS_PATTERNS = {
    _PUNCTUATION: r"[\p{P}\p{S}]+",
    # Skin tones are left out, so that every thumbs-up is one term.
    _EMOJI: r"(?V1)[[\p{Emoji}&&[\p{P}\p{S}]]--[#*©®\p{Emoji_Modifier}]]+",
    _LETTER: r"[\p{L}\p{N}_]+",
    _UNSPACED: rf"(?V1)[[{_UNSPACED_SET}]&&[\p{{L}}\p{{N}}]]+",
    _MARK: r"\p{M}+",
}
# An apostrophe parts words (l'eau, John's), except in English negations and in Ukrainian (п'ять).
_JOINING_APOSTROPHE = regex.compile(
    r"'(?=(?<=\p{L}[nN]')[tT](?![\p{L}\p{N}\p{M}_])|(?<=[а-яА-Я]')[яюєїЯЮЄЇ])"
)
# The signs that make a name of a lone letter, as in C++ and F#. A version may follow them.
_NAMING_SIGNS = regex.compile(r"(\+\+|#)(?<=(?<![0-9_'\p{Latin}\p{M}])[a-zA-Z]\1)(?![A-Za-z_+#])")
_FLAG = regex.compile("[\U0001f1e6-\U0001f1ff]{2}")


def stands_alone(character: str, settings: TextSettings) -> bool:
    """Tell whether a word that starts with this character is a term, though it is too short."""
    kind = _classes(ord(character).bit_length())[ord(character)]
    # A digit says as much as a number of two digits, so it goes only when those do.
    is_symbol = kind == _EMOJI or (character.isdecimal() and settings.min_length <= 2)
    if is_symbol and settings.symbols and is_our_tokenizer(settings):
        return True
    is_mark = settings.punctuation and kind >= _PUNCTUATION
    return is_mark or kind == _UNSPACED or "가" <= character <= "힣"


def has_unspaced_script(text: str) -> bool:
    """Tell whether a text has a character of a script that puts no spaces between its words."""
    return not text.isascii() and regex.search(_CLASS_PATTERNS[_UNSPACED], text) is not None


def unicode_words(pieces: pa.Array, settings: TextSettings) -> Tokens:
    """Return the words of each piece. Scripts without spaces give each character and each pair.

    All pieces are handled as one string and one array of code points, since in Chinese nearly every
    piece is new and a Python loop would touch every character.
    """
    text = "\n".join(["", *_normalized_pieces(pieces, settings), ""])
    points = code_points(text)
    classes = _classes(int(points.max()).bit_length()).take(points)
    classes[[match.start() for match in _JOINING_APOSTROPHE.finditer(text)]] = _LETTER
    after_names = _join_symbols(text, classes) if settings.symbols else []
    bases = np.flatnonzero(classes != _MARK)  # A mark belongs to the character before it.
    classes = classes[bases]
    begins = np.ones(len(classes), bool)
    begins[1:] = (classes[1:] != classes[:-1]) | (classes[1:] >= _UNSPACED)
    begins[np.searchsorted(bases, after_names)] = True
    starts, classes = bases[begins], classes[begins]

    encoded = np.frombuffer(text.encode(), np.uint8)
    # In UTF-8, a byte 10xxxxxx continues a character, and any other starts one.
    byte_starts = np.flatnonzero(encoded & 0xC0 != 0x80)[starts]
    runs = strings_at(np.append(byte_starts, len(encoded)), encoded)
    is_word = np.ones(len(_CLASS_PATTERNS) + 1, bool)
    is_word[_SEPARATOR] = False
    is_word[_PUNCTUATION] = settings.punctuation
    is_word[_EMOJI] = settings.punctuation or settings.symbols
    words = np.flatnonzero(is_word[classes])
    line_ends = np.searchsorted(starts[words], np.flatnonzero(points == ord("\n")))
    singles = Tokens.encode(line_ends, runs.take(words))
    if settings.ngrams != (1, 1):  # The n-gram step will join the characters.
        return singles
    unspaced = classes == _UNSPACED
    return _with_pairs(singles, np.flatnonzero(unspaced[words] & unspaced[words + 1]))


def _normalized_pieces(pieces: pa.Array, settings: TextSettings) -> list[str]:
    """Normalize the pieces beyond ASCII as one string. The others are lowered already."""
    listed = pieces.to_pylist()
    if places := [place for place, piece in enumerate(listed) if not piece.isascii()]:
        together = normalized("\n".join([listed[place] for place in places]), settings)
        for place, piece in zip(places, together.split("\n"), strict=True):
            listed[place] = piece
    return listed


def has_only_plain_words(piece: str, settings: TextSettings) -> bool:
    """Tell whether a piece's words are just its runs of ASCII letters, digits and underscores."""
    if not piece.isascii() or settings.punctuation:
        return False
    return not (_JOINING_APOSTROPHE.search(piece) or _NAMING_SIGNS.search(piece))


def _join_symbols(text: str, classes: Ints) -> list[int]:
    """Class the signs of names such as C++, and the second halves of flags, as marks.

    They then stay with the character before them. Return the place after each name.
    """
    names = [match.span() for match in _NAMING_SIGNS.finditer(text)]
    classes[[place for span in names for place in range(*span)]] = _MARK
    classes[[match.start() + 1 for match in _FLAG.finditer(text)]] = _MARK
    return [end for _, end in names]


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
def _classes(bits: int) -> Ints:
    """Class the code points of up to this many bits. All of Unicode takes a fifth of a second."""
    count = min(2**bits, sys.maxunicode + 1)
    every = np.arange(count, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.full(count, _SEPARATOR, np.uint8)
    for kind, pattern in _CLASS_PATTERNS.items():
        for match in regex.finditer(pattern, every):
            classes[match.start() : match.end()] = kind
    return classes
