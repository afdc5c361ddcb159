"""The kernel's plain twin: one document and one word at a time."""

import re
import unicodedata
from functools import cache

import regex
from nltk.stem import LancasterStemmer, PorterStemmer, SnowballStemmer

from bowspark.text.stop_words import stop_list

UNSPACED = regex.compile(
    r"(?=[\p{L}\p{N}])[ー\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tai_Tham}\p{New_Tai_Lue}\p{Yi}]"
)


def normalise(text, lowercase):
    text = "".join(" " if c in "™℠\u200b" else "'" if c in "’‘ʼ´" else c for c in text)
    text = regex.sub(r"\p{Default_Ignorable_Code_Point}|\u0640", "", text)
    text = unicodedata.normalize("NFKC", text)
    if lowercase:
        text = unicodedata.normalize("NFKC", text.casefold().replace("i\u0307", "i"))
    return text


def joins(text, at):
    """Whether the apostrophe at this place is inside a word."""
    before, after = text[max(at - 2, 0) : at], text[at + 1 : at + 3]
    negation = regex.fullmatch(r"\p{L}[nN]", before) and regex.fullmatch(
        r"[tT][^\p{L}\p{N}\p{M}_]?", after
    )
    return negation or (regex.search(r"[а-яА-Я]\Z", before) and after[:1] in set("яюєїЯЮЄЇ"))


def words(text, lowercase):
    text, units = normalise(text, lowercase), [["gap", ""]]
    for at, character in enumerate(text):
        if regex.match(r"\p{M}", character):
            kind = None
        elif UNSPACED.match(character):
            kind = "unspaced"
        elif regex.match(r"[\p{L}\p{N}_]", character) or (character == "'" and joins(text, at)):
            kind = "word"
        else:
            kind = "gap"
        if kind is None or (kind == units[-1][0] and kind != "unspaced"):
            units[-1][1] += character
        else:
            units.append([kind, character])
    for (kind, unit), (next_kind, next_unit) in zip(units, [*units[1:], ("gap", "")], strict=True):
        if kind != "gap":
            yield unit
        if kind == next_kind == "unspaced":
            yield unit + next_unit


@cache
def stemmer(name, language):
    if name == "snowball" and language != "none":
        return SnowballStemmer(language).stem
    return {"porter": PorterStemmer().stem, "lancaster": LancasterStemmer().stem}.get(name, str)


def terms(text, settings):
    stop_words = stop_list(settings)
    if settings.token_pattern:
        found = re.findall(settings.token_pattern, text.lower() if settings.lowercase else text)
    else:
        found = words(text, settings.lowercase)
        stop_words = [normalise(word, settings.lowercase) for word in stop_words]
    kept = [
        stemmer(settings.stemmer, settings.language)(word)
        for word in found
        if len(word) >= settings.min_length or UNSPACED.match(word) or "가" <= word[:1] <= "힣"
        if word not in stop_words and not 0 < settings.max_length < len(word)
    ]
    lengths = range(settings.ngrams[0], settings.ngrams[1] + 1)
    return [" ".join(kept[at : at + n]) for n in lengths for at in range(len(kept) - n + 1)]
