"""The kernel's plain twin: one document and one word at a time."""

import re
import unicodedata

import regex
from nltk.stem import LancasterStemmer, PorterStemmer, SnowballStemmer
from sklearn.feature_extraction.text import strip_accents_unicode

from bowspark.text.word_rules import stop_list

STEMMERS = {"porter": PorterStemmer().stem, "lancaster": LancasterStemmer().stem}
UNSPACED = regex.compile(
    r"(?=[\p{L}\p{N}])[ー\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\p{Tai_Tham}\p{New_Tai_Lue}\p{Yi}]"
)


def normalise(text, settings):
    lowercase, accents = settings.lowercase, "accents" in settings.strip
    if settings.token_pattern:
        text = text.lower() if lowercase else text
        return strip_accents_unicode(text) if accents else text
    text = "".join(" " if c in "™℠\u200b" else "'" if c in "’‘ʼ´" else c for c in text)
    text = regex.sub(r"\p{Default_Ignorable_Code_Point}|\u0640", "", text)
    text = unicodedata.normalize("NFKC", text)
    if lowercase:
        text = text.casefold().replace("i\u0307", "i")
    if accents:
        optional = r"(?=\p{M})[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]"
        text = regex.sub(optional, "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFKC", text)


def joins(text, at):
    """Whether the apostrophe at this place is inside a word."""
    before, after = text[max(at - 2, 0) : at], text[at + 1 : at + 3]
    negation = regex.fullmatch(r"\p{L}[nN]", before) and regex.fullmatch(
        r"[tT][^\p{L}\p{N}\p{M}_]?", after
    )
    return negation or (regex.search(r"[а-яА-Я]\Z", before) and after[:1] in set("яюєїЯЮЄЇ"))


def naming_signs(text):
    """The places of the signs in names such as C++ and F#."""
    names = regex.finditer(r"(?<![0-9_'\p{Latin}\p{M}])[a-zA-Z](\+\+|#)(?![A-Za-z_+#])", text)
    return {at for name in names for at in range(*name.span(1))}


def ends_flag(text, at):
    """Whether the regional letter at this place is the second of a pair."""
    return len(regex.search(r"\p{Regional_Indicator}+\Z", text[: at + 1])[0]) % 2 == 0


def words(text, settings):
    text, units = normalise(text, settings), [["gap", ""]]
    signs = naming_signs(text) if settings.symbols else set()
    for at, character in enumerate(text):
        if at in signs:
            kind, units[-1][0] = None, "name"
        elif regex.match(r"\p{M}", character) or (
            settings.symbols and "🇦" <= character <= "🇿" and ends_flag(text, at)
        ):
            kind = None
        elif UNSPACED.match(character):
            kind = "unspaced"
        elif regex.match(r"[\p{L}\p{N}_]", character) or (character == "'" and joins(text, at)):
            kind = "word"
        else:
            kind = "mark" if is_kept_mark(character, settings) else "gap"
        if kind is None or (kind == units[-1][0] and kind in ("word", "gap")):
            units[-1][1] += character
        else:
            units.append([kind, character])
    for (kind, unit), (next_kind, next_unit) in zip(units, [*units[1:], ("gap", "")], strict=True):
        if kind != "gap":
            yield unit
        if kind == next_kind == "unspaced" and settings.ngrams == (1, 1):
            yield unit + next_unit


def is_kept_mark(word, settings):
    is_emoji = regex.match(r"(?![#*©®\p{Emoji_Modifier}])\p{Emoji}", word)
    is_wanted = settings.punctuation or (is_emoji and keeps_symbols(settings))
    return is_wanted and regex.match(r"(?!_)[\p{P}\p{S}]", word)


def keeps_symbols(settings):
    return settings.symbols and not settings.token_pattern


def stem(word, settings):
    if settings.stemmer == "snowball" and settings.language != "none":
        return SnowballStemmer(settings.language).stem(word) or word
    return STEMMERS.get(settings.stemmer, str)(word)


def is_kept(word, settings, stop_words):
    is_whole = UNSPACED.match(word) or "가" <= word[:1] <= "힣" or is_kept_mark(word, settings)
    is_number = "numbers" in settings.strip and regex.fullmatch(r"[+-]?\p{N}[\p{N}.,:/-]*", word)
    is_dropped = word in stop_words or 0 < settings.max_length < len(word) or is_number
    length = 2 if keeps_symbols(settings) and regex.fullmatch(r"\d", word) else len(word)
    return (length >= settings.min_length or is_whole) and not is_dropped


def terms(text, settings):
    stop_words = {normalise(word, settings) for word in stop_list(settings)}
    if settings.token_pattern:
        found = re.findall(settings.token_pattern, normalise(text, settings))
    else:
        found = words(text, settings)
    kept = [stem(word, settings) for word in found if is_kept(word, settings, stop_words)]
    lengths = range(settings.ngrams[0], settings.ngrams[1] + 1)
    return [" ".join(kept[at : at + n]) for n in lengths for at in range(len(kept) - n + 1)]
