"""The stemmers."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version

from bowspark.errors import InputError
from bowspark.settings import TextSettings
from bowspark.text.nltk_stemmers import nltk_module

Stemmer = Callable[[str], str]
# Every suffix and every exception of the English Snowball stemmer ends in one of these.
_ENGLISH_ENDINGS = ("s", "e", "l", "y", "i", "ed", "ing", "ion", "er", "or", "ism", "nt", "ic")
_NO_PYSTEMMER = "text.stemmer=pystemmer needs that package. Install it: pip install PyStemmer"


def make_stemmer(settings: TextSettings) -> Stemmer | None:
    if settings.stemmer == "porter":
        return nltk_module("nltk.stem.porter").PorterStemmer().stem
    if settings.stemmer == "lancaster":
        return nltk_module("nltk.stem.lancaster").LancasterStemmer().stem
    if settings.language == "none":
        return None
    if settings.stemmer == "pystemmer":
        return _pystemmer(settings.language)
    return _snowball(settings.language) if settings.stemmer == "snowball" else None


def stemmer_version(settings: TextSettings) -> str | None:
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
    stem = snowball(language).stem
    return partial(_english, stem) if language == "english" else stem


def _english(stem: Stemmer, word: str) -> str:
    """Half of all distinct words are names and codes that no rule of the stemmer can touch."""
    is_untouched = word.isalnum() and not word.endswith(_ENGLISH_ENDINGS) and word == word.lower()
    return word if is_untouched else stem(word)


def _pystemmer(language: str) -> Stemmer:
    try:
        import Stemmer as pystemmer
    except ImportError:
        raise InputError(_NO_PYSTEMMER) from None
    return pystemmer.Stemmer(language, 0).stemWord
