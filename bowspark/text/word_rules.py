"""Decide what becomes of one word: dropped by length or stop list, or kept and stemmed."""

import string
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from bowspark.arrays import Mask, as_mask, strings
from bowspark.errors import InputError
from bowspark.settings import TextSettings
from bowspark.settings.values import read_word_file
from bowspark.text.cleaning import URL_REMAINS, normalized, turkish_capitals_lowered
from bowspark.text.nltk_data import find_data, full_nltk
from bowspark.text.stemming import column_stemmer, list_stemmer
from bowspark.text.unicode_words import stands_alone

_NUMBER = r"^[+-]?\p{N}[\p{N}.,:/-]*$"
BY_LANGUAGE = ("default", "long", "nltk")  # The stop lists that each language has its own of.


class WordRules:
    """The length limits, stop list and stemmer of one set of settings."""

    def __init__(self, settings: TextSettings) -> None:
        if settings.language == "auto":
            raise ValueError("The language must be detected before any text is analyzed.")
        self._settings = settings
        self._stems, self._few_stems = column_stemmer(settings), list_stemmer(settings)
        words = strings([*stop_list(settings), *(URL_REMAINS if "urls" in settings.strip else ())])
        if settings.language == "turkish" and settings.lowercase:
            words = turkish_capitals_lowered(words)
        self._stop_words = strings([normalized(word, settings) for word in words.to_pylist()])
        self._stop_set = frozenset(self._stop_words.to_pylist())

    def terms(self, words: pa.Array) -> pa.Array:
        """Return each word's term, or null where the word is dropped."""
        kept = self._has_fit_length(words) & ~as_mask(pc.is_in(words, self._stop_words))
        if "numbers" in self._settings.strip:
            kept &= ~as_mask(pc.match_substring_regex(words, _NUMBER))
        terms = self._stems(words.filter(kept)) if self._stems else words.filter(kept)
        return terms.take(pa.array(np.cumsum(kept) - 1, mask=~kept))

    def few_terms(self, words: Iterable[str]) -> dict[str, str]:
        """Give the term of each word that is kept, sooner than `terms` could start on a few."""
        return self._few_stems([word for word in words if self._is_kept(word)])

    def _is_kept(self, word: str) -> bool:
        settings = self._settings
        is_short = len(word) < settings.min_length and not stands_alone(word[0], settings)
        if is_short or 0 < settings.max_length < len(word) or word in self._stop_set:
            return False
        return not ("numbers" in settings.strip and regex.match(_NUMBER, word))

    def _has_fit_length(self, words: pa.Array) -> Mask:
        settings, lengths = self._settings, pc.utf8_length(words).to_numpy()
        fits = lengths >= settings.min_length
        short = np.flatnonzero(~fits & (lengths > 0))
        fits[short] = [stands_alone(w[0], settings) for w in words.take(short).to_pylist()]
        return fits & (lengths <= (settings.max_length or np.inf))


# A Spark worker serves many tasks; its stems are worth keeping between them.
word_rules = lru_cache(4)(WordRules)


def stop_list(settings: TextSettings) -> tuple[str, ...]:
    """Return the words that `text.stop_words` and `text.extra_stop_words` stand for."""
    return (*_chosen(settings.stop_words, settings.language), *settings.extra_stop_words)


def function_word_terms(settings: TextSettings) -> pa.Array:
    """Return the terms that digits and words such as "the" give, where these settings keep them."""
    words = [normalized(word, settings) for word in _chosen("long", settings.language)]
    words += string.digits
    return word_rules(settings).terms(strings(words)).drop_null()


def with_long_stop_list(settings: TextSettings) -> TextSettings:
    """Take the long stop list and the digits for the default list, where people read the terms."""
    if settings.stop_words != "default":
        return settings
    digits = string.digits if settings.min_length > 1 else ""  # Or else they were asked for.
    return replace(
        settings, stop_words="long", extra_stop_words=(*settings.extra_stop_words, *digits)
    )


def _our_list(language: str, *, is_long: bool) -> list[str]:
    """Read a language's stop list.

    After a blank line come its question words and prepositions. They decide what a short question
    is about, so only the long list has them.
    """
    file = files("bowspark.text") / "stop_lists" / f"{language}.txt"
    words = file.read_text(encoding="utf-8") if file.is_file() else ""
    return (words if is_long else words.partition("\n\n")[0]).split()


def _chosen(choice: str | tuple[str, ...], language: str) -> list[str]:
    if not isinstance(choice, str):
        return list(choice)
    if choice == "none":
        return []
    if choice in ("default", "long"):
        return _our_list(language, is_long=choice == "long")
    if choice == "nltk" and language != "none":
        find_data("corpora/stopwords")
        return full_nltk().corpus.stopwords.words(language)
    if choice == "sklearn" and language in ("english", "none"):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return list(ENGLISH_STOP_WORDS)
    if choice in ("nltk", "sklearn"):
        raise InputError(f"{choice} has no stop list for text.language={language}. Choose another.")
    entries = read_word_file(choice, "text.stop_words", "default, long, none, nltk, sklearn, ")
    return [word for entry in entries for word in entry.split()]
