"""Which differences between two spellings do not count."""

import unicodedata

import regex

from bowspark.settings import TextSettings

# Normalising would weld ™ to its word as "TM". The zero-width space is the invisible that parts.
_PARTING = regex.compile("[™℠\u200b]")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\N{ARABIC TATWEEL}]")
_APOSTROPHE = regex.compile("[’‘ʼ´]")
# Latin, Greek and Cyrillic accents, and the optional vowel points of Hebrew and Arabic. The marks
# of Indic scripts, Thai and Japanese are letters in all but name, so they stay.
_ACCENTS = regex.compile(r"(?V1)[[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]&&\p{M}]+")
_COMBINING = regex.compile(r"\P{ccc=0}+")


def is_our_tokenizer(settings: TextSettings) -> bool:
    return settings.token_pattern is None and settings.tokenizer == "words"


def respelled(text: str, settings: TextSettings) -> str:
    """Our tokenizer normalises. The others only lower, as the libraries that they follow do."""
    if text.isascii():
        return text.lower() if settings.lowercase else text
    strips_accents = "accents" in settings.strip
    if not is_our_tokenizer(settings):
        text = text.lower() if settings.lowercase else text
        return _COMBINING.sub("", unicodedata.normalize("NFKD", text)) if strips_accents else text
    text = _APOSTROPHE.sub("'", _INVISIBLE.sub("", _PARTING.sub(" ", text)))
    if settings.lowercase:  # İ folds to i and a combining dot, which nobody types.
        text = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    if strips_accents:
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFKC", text)
