"""Choose a stemmer, and run it once for each distinct word."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib.metadata import PackageNotFoundError, version
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import interleaving, positions_in, strings
from bowspark.errors import InputError
from bowspark.settings import TextSettings
from bowspark.text.english_stems import are_plain, few_plain_stems, plain_stems
from bowspark.text.nltk_stemmers import nltk_module

Stemmer = Callable[[str], str]
# The English Snowball stemmer lowers, drops apostrophes, and has suffixes and exceptions that all
# end in one of these. Most words in other scripts do not.
_ENGLISH_MAY_CHANGE = (
    r"[^\p{Ll}\p{Lo}\p{Nd}]|(s|e|y|ed|ing|ion|er|ator|ism|[ae]nt|ic|[alu]l|li|nci|iti|ogi)$"
)
_NO_PYSTEMMER = "text.stemmer=pystemmer needs that package. Install it: pip install PyStemmer"

_FEW_FOR_NLTK = 8  # It stems these sooner than they are sorted into plain words and others.
_FEW = 2_000
_MOST_REMEMBERED = 1_000_000


def make_stemmer(settings: TextSettings) -> Stemmer | None:
    """Return the function that stems one word, or None if the settings stem nothing."""
    if settings.stemmer == "porter":
        return nltk_module("nltk.stem.porter").PorterStemmer().stem
    if settings.stemmer == "lancaster":
        return nltk_module("nltk.stem.lancaster").LancasterStemmer().stem
    if settings.language == "none":
        return None
    if settings.stemmer == "pystemmer":
        return _pystemmer(settings.language)
    return _snowball(settings.language) if settings.stemmer == "snowball" else None


def column_stemmer(settings: TextSettings) -> Callable[[pa.Array], pa.Array] | None:
    """Return the function that stems an array of words, or None if the settings stem nothing."""
    if (stem := make_stemmer(settings)) is None:
        return None
    if _is_english_snowball(settings):
        return partial(_english_stems, ColumnMemo(stem, _ENGLISH_MAY_CHANGE))
    return ColumnMemo(stem)


def list_stemmer(settings: TextSettings) -> Callable[[list[str]], dict[str, str]]:
    """Return the function that gives each of a few words its stem, or else the word itself."""
    stem, lock = make_stemmer(settings) or str, Lock()

    def stems(words: list[str]) -> dict[str, str]:
        plain = few_plain_stems(words) if _is_english_snowball(settings) and words else {}
        with lock:  # Not every stemmer can be shared by threads.
            return {word: plain.get(word) or stem(word) for word in words}

    return stems


def _is_english_snowball(settings: TextSettings) -> bool:
    return (settings.stemmer, settings.language) == ("snowball", "english")


def _english_stems(by_nltk: Callable[[pa.Array], pa.Array], words: pa.Array) -> pa.Array:
    if len(words) < _FEW_FOR_NLTK:
        return by_nltk(words)
    plain = are_plain(words)
    if plain.false_count == 0:
        return plain_stems(words)
    stems = [plain_stems(words.filter(plain)), by_nltk(words.filter(pc.invert(plain)))]
    return pa.concat_arrays(stems).take(interleaving(plain))


def stemmer_version(settings: TextSettings) -> str | None:
    """Name the library and version that stems or tokenizes, or return None if none does."""
    if settings.stemmer == "none" and settings.tokenizer != "word_tokenize":
        return None
    package = "PyStemmer" if settings.stemmer == "pystemmer" else "nltk"
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        raise InputError(_NO_PYSTEMMER) from None


def _snowball(language: str) -> Stemmer | None:
    snowball = nltk_module("nltk.stem.snowball").SnowballStemmer
    if language not in snowball.languages:
        return None
    if language == "arabic":  # This one remembers earlier words, so stems would depend on order.
        return lambda word: snowball(language).stem(word) or word
    return snowball(language).stem


def _pystemmer(language: str) -> Stemmer:
    try:
        import Stemmer as pystemmer
    except ImportError:
        raise InputError(_NO_PYSTEMMER) from None
    return pystemmer.Stemmer(language, 0).stemWord


class ColumnMemo:
    """Applies a slow function to columns of strings, once for each string across batches.

    Answers are kept in Arrow arrays: a fifth of the look-up time of a dict, and less memory.
    """

    def __init__(self, function: Callable[[str], str], only: str | None = None) -> None:
        """The function must leave alone the strings that do not match the pattern `only`."""
        self._function, self._only = function, only
        self._recent = lru_cache(2**16)(function)
        self._lock = Lock()
        self._inputs = self._outputs = strings([])

    def __call__(self, values: pa.Array) -> pa.Array:
        if len(values) < _FEW:
            with self._lock:  # Not every stemmer can be shared by threads.
                return strings([self._recent(value) for value in values.to_pylist()])
        chosen = pc.match_substring_regex(values, self._only or "")
        distinct = values.filter(chosen).dictionary_encode()
        with self._lock:
            answers = self._look_up(distinct.dictionary)
        return pc.replace_with_mask(values, chosen, answers.take(distinct.indices))

    def _look_up(self, values: pa.Array) -> pa.Array:
        positions = positions_in(self._inputs, values)
        missing = positions < 0
        new = values.filter(missing)
        positions[missing] = len(self._inputs) + np.arange(len(new))
        answers = strings(list(map(self._function, new.to_pylist())))
        self._inputs = pa.concat_arrays([self._inputs, new])
        self._outputs = pa.concat_arrays([self._outputs, answers])
        found = self._outputs.take(positions)
        if len(self._inputs) > _MOST_REMEMBERED:  # Common words are in every batch, so they stay.
            self._inputs, self._outputs = values, found
        return found
