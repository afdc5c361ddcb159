"""Stem plain English words with a compiled loop, exactly as NLTK's Snowball stemmer does.

NLTK takes some microseconds for a word and holds the interpreter's lock meanwhile, which on most
corpora was a third of counting. This is Porter's second algorithm for words of ASCII letters and
digits. NLTK still gets all others, and is the plain twin against which the tests compare this.

A rule applies only if its suffix lies in a region: R1 starts after the first consonant that follows
a vowel, and R2 after the next such one. NLTK departs from the published algorithm in that a region
which began inside a replaced suffix is then empty, and so does this.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Ints, string_bytes, strings, strings_at
from bowspark.compiled import compiled, helper

# The algorithm lists these words with their stems, so they are left to NLTK.
_EXCEPTIONS = strings(
    [
        *("skis", "skies", "sky", "dying", "lying", "tying", "idly", "gently", "ugly", "early"),
        *("only", "singly", "news", "howe", "atlas", "cosmos", "bias", "andes"),
        *(noun + s for noun in ("inning", "outing", "canning", "herring") for s in ("", "s")),
        *("earring", "earrings"),
        *(v + end for v in ("proceed", "exceed", "succeed") for end in ("", "s", "ed", "ing")),
    ]
)
_EXCEPTION_SET = frozenset(_EXCEPTIONS.to_pylist())


def _packed(letters: str) -> int:
    """Write up to seven letters as one integer, with the last in the lowest byte."""
    return int.from_bytes(letters.encode(), "big")


def _set_of(letters: str) -> int:
    """Write a set of letters as the bits of one integer, for `_is_in`."""
    return sum(1 << (ord(letter) - ord("A")) for letter in letters)


class _Rule(NamedTuple):
    suffix: int
    length: int
    cut: int  # How many letters go.
    added: int
    region: int
    after: int  # The letters of which one must come before the suffix, or 0 for any.
    keeps_e: int  # Whether an R2 that would become empty is the final "e" instead.


def _rules(
    suffixes: str, add: str = "", cut: int = 0, region: int = 1, after: str = "", keeps_e: int = 0
) -> list[_Rule]:
    """Make rules that replace the last `cut` letters, or else the whole suffix, by `add`."""
    return [
        _Rule(_packed(s), len(s), cut or len(s), _packed(add), region, _set_of(after), keeps_e)
        for s in suffixes.split()
    ]


# Steps 2, 3 and 4. In each, only the longest suffix that a word has is considered.
_STEPS = (
    _rules("tional entli fulli lessli", cut=2)
    + _rules("enci anci abli", "e", cut=1)
    + _rules("izer ization", "ize")
    + _rules("ational ation ator", "ate", keeps_e=1)
    + _rules("alism aliti alli", "al")
    + _rules("fulness", cut=4)
    + _rules("ousli ousness", "ous")
    + _rules("iveness iviti", "ive", keeps_e=1)
    + _rules("biliti bli", "ble")
    + _rules("ogi", cut=1, after="l")
    + _rules("li", after="cdeghkmnrt"),
    _rules("tional", cut=2)
    + _rules("ational", "ate")
    + _rules("alize", cut=3)
    + _rules("icate iciti ical", "ic")
    + _rules("ful ness")
    + _rules("ative", region=2),
    _rules("ement ance ence able ible ment ant ent ism ate iti ous ive ize al er ic", region=2)
    + _rules("ion", region=2, after="st"),
)
_RULES = np.array([r for step in _STEPS for r in sorted(step, key=lambda rule: -rule.length)])
_STEP_STARTS = np.cumsum([0, *map(len, _STEPS)])
# Most words have none of these suffixes, which five bits of their last two letters show at once.
_PAIR_BITS = 0x1F1F
_ENDS_A_SUFFIX = np.zeros(_PAIR_BITS + 1, bool)
_ENDS_A_SUFFIX[_RULES[:, 0] & _PAIR_BITS] = True

# A "y" that acts as a consonant is written "Y" meanwhile.
_E, _I, _L, _S, _Y, _CONSONANT_Y = b"eilsyY"
_VOWELS, _LONG_ENDS, _DOUBLED = map(_set_of, ("aeiouy", "aeiouywxY", "bdfgmnprt"))
_LAST_LETTERS = _set_of("cdegilmnrstyY")  # Of all suffixes, in any step.
_SSES, _IED, _IES, _US, _SS = map(_packed, ("sses", "ied", "ies", "us", "ss"))
_EED, _ED, _ING, _LY, _AT, _BL, _IZ = map(_packed, ("eed", "ed", "ing", "ly", "at", "bl", "iz"))
_GENER, _ARSEN, _COMMUN = map(_packed, ("gener", "arsen", "commun"))


def are_plain(words: pa.Array) -> pa.Array:
    """Mark the words that `plain_stems` can stem."""
    return pc.and_not(pc.ascii_is_alnum(words), pc.is_in(pc.ascii_lower(words), _EXCEPTIONS))


def plain_stems(words: pa.Array) -> pa.Array:
    """Stem words that are all plain."""
    bounds, content = string_bytes(pc.ascii_lower(words))
    letters, starts = np.frombuffer(content, np.uint8), np.zeros(len(bounds), np.int64)
    stems = np.empty(len(letters), np.uint8)  # No stem is longer than its word.
    size = _stem_all(letters, bounds, len(words), stems, starts)
    return strings_at(starts, stems[:size])


def few_plain_stems(words: list[str]) -> dict[str, str]:
    """Stem those of a few words that are plain, without the fixed cost of a call to Arrow."""
    plain = [w for w in words if w.isascii() and w.isalnum() and w.lower() not in _EXCEPTION_SET]
    letters = np.frombuffer("".join(plain).lower().encode(), np.uint8)
    bounds = np.array([0, *accumulate(map(len, plain))], np.int64)
    stems, starts = np.empty(len(letters), np.uint8), np.zeros(len(bounds), np.int64)
    size = _stem_all(letters, bounds, len(plain), stems, starts)
    joined = stems[:size].tobytes().decode()
    return {
        word: joined[a:b] for word, (a, b) in zip(plain, pairwise(starts.tolist()), strict=True)
    }


@compiled
def _stem_all(letters: Ints, bounds: Ints, count: int, stems: Ints, starts: Ints) -> int:
    """Copy each word to the end of `stems`, shorten it there, and return their total length."""
    start = 0
    for number in range(count):
        end, follows_vowel = start, True
        for place in range(bounds[number], bounds[number + 1]):
            stems[end] = _CONSONANT_Y if follows_vowel & (letters[place] == _Y) else letters[place]
            follows_vowel = _is_in(stems[end], _VOWELS)
            end += 1
        if end - start > 2 and _is_in(stems[end - 1], _LAST_LETTERS):
            end = _stem(stems, start, end)
        for place in range(start, end):
            stems[place] = _Y if stems[place] == _CONSONANT_Y else stems[place]
        starts[number + 1] = start = end
    return start


@helper
def _stem(word: Ints, start: int, end: int) -> int:
    """Stem the letters from `start` to `end` in place, and return the new end."""
    prefix = _ending(word, start, min(start + 5, end))
    if prefix in (_GENER, _ARSEN):
        r1 = start + 5
    elif _ending(word, start, min(start + 6, end)) == _COMMUN:
        r1 = start + 6
    else:
        r1 = _region(word, start, end)
    r2 = _region(word, r1, end)

    end = _without_plural(word, start, end)
    end, r1, r2 = _without_tense(word, start, end, min(r1, end), min(r2, end))
    is_y = word[end - 1] == _Y or word[end - 1] == _CONSONANT_Y
    if is_y and end - start > 2 and not _is_in(word[end - 2], _VOWELS):
        word[end - 1] = _I
    for step in range(len(_STEP_STARTS) - 1):
        if r1 < end - 1 and _ENDS_A_SUFFIX[_ending(word, end - 2, end) & _PAIR_BITS]:
            end, r1, r2 = _after_step(word, start, end, r1, r2, step)

    if word[end - 1] == _L:
        return end - (r2 < end and word[end - 2] == _L)
    is_needless = r2 < end or (r1 < end and end - start > 3 and not _ends_short(word, end - 1))
    return end - (word[end - 1] == _E and is_needless)


@helper
def _without_plural(word: Ints, start: int, end: int) -> int:
    """Take step 1a, and return the new end."""
    ending = _ending(word, start, end)
    if _last(ending, 4) == _SSES:
        return end - 2
    if _last(ending, 3) == _IED or _last(ending, 3) == _IES:
        return end - (2 if end - start > 4 else 1)
    if _last(ending, 1) != _S or _last(ending, 2) == _US or _last(ending, 2) == _SS:
        return end
    return end - _has_vowel(word, start, end - 2)


@helper
def _without_tense(word: Ints, start: int, end: int, r1: int, r2: int) -> tuple[int, int, int]:
    """Take step 1b, for "eed", "ed" and "ing" with or without "ly". Return the end and regions."""
    ending, cut = _ending(word, start, end), end
    if _last(ending, 2) == _LY:
        ending, cut = ending >> 16, end - 2
    if _last(ending, 3) == _EED:
        return (cut - 1, r1, r2 if r2 <= cut - 3 else cut - 1) if r1 <= cut - 3 else (end, r1, r2)
    length = 3 if _last(ending, 3) == _ING else 2 if _last(ending, 2) == _ED else 0
    if length == 0 or not _has_vowel(word, start, cut - length):
        return end, r1, r2

    end, ending = cut - length, _last(ending >> 8 * length, 2)
    r1, r2 = min(r1, end), min(r2, end)
    if ending in (_AT, _BL, _IZ):
        word[end] = _E
        return end + 1, r1, r2 if end - start > 4 or end - r1 > 1 else end + 1
    if ending >> 8 == word[end - 1] and _is_in(word[end - 1], _DOUBLED):
        return end - 1, min(r1, end - 1), min(r2, end - 1)
    if end - start == 2:
        is_short = _is_in(word[start], _VOWELS) and not _is_in(word[start + 1], _VOWELS)
    else:
        is_short = end - start > 2 and _ends_short(word, end)
    if is_short and r1 == end:
        word[end] = _E
        return end + 1, end + 1, end + 1
    return end, r1, r2


@helper
def _after_step(
    word: Ints, start: int, end: int, r1: int, r2: int, step: int
) -> tuple[int, int, int]:
    """Take one of `_STEPS`, and return the new end and regions."""
    ending, rule, last_rule = _ending(word, start, end), _STEP_STARTS[step], _STEP_STARTS[step + 1]
    while rule < last_rule and _last(ending, _RULES[rule, 1]) != _RULES[rule, 0]:
        rule += 1
    if rule == last_rule:
        return end, r1, r2
    length, cut, added = _RULES[rule, 1], _RULES[rule, 2], _RULES[rule, 3]
    region, after, keeps_e = _RULES[rule, 4], _RULES[rule, 5], _RULES[rule, 6]
    is_in_region = (r1 if region == 1 else r2) <= end - length
    if not is_in_region or (after and not _is_in(word[end - length - 1], after)):
        return end, r1, r2
    end = kept = end - cut
    for shift in (16, 8, 0):
        if added >> shift:
            word[end] = _last(added >> shift, 1)
            end += 1
    return end, r1, r2 if r2 <= kept else end - keeps_e


@helper
def _region(word: Ints, start: int, end: int) -> int:
    """Find the place after the first consonant that follows a vowel, or else the end."""
    for place in range(start + 1, end):
        if _is_in(word[place - 1], _VOWELS) & ~_is_in(word[place], _VOWELS):
            return place + 1
    return end


@helper
def _ends_short(word: Ints, end: int) -> bool:
    """Tell whether a word of three letters or more ends in a short syllable, as "hop" does."""
    has_one_vowel = _is_in(word[end - 2], _VOWELS) and not _is_in(word[end - 3], _VOWELS)
    return has_one_vowel and not _is_in(word[end - 1], _LONG_ENDS)


@helper
def _has_vowel(word: Ints, start: int, end: int) -> bool:
    found = False
    for place in range(start, end):
        found |= _is_in(word[place], _VOWELS)
    return found


@helper
def _is_in(letter: int, letters: int) -> bool:
    return (65 <= letter < 128) & ((letters >> ((letter - 65) & 63)) & 1 == 1)


@helper
def _ending(word: Ints, start: int, end: int) -> int:
    """Pack a word's last seven letters, or all if it has fewer."""
    packed = 0
    for place in range(max(start, end - 7), end):
        packed = packed << 8 | word[place]
    return packed


@helper
def _last(packed: int, count: int) -> int:
    return packed & ((1 << 8 * count) - 1)
