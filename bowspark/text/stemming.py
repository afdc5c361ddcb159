"""The stemmers."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version

from bowspark.settings import TextSettings
from bowspark.text.nltk_stemmers import nltk_module

Stemmer = Callable[[str], str]
# Every suffix and every exception of the English Snowball stemmer ends in one of these.
_ENGLISH_ENDINGS = ("s", "e", "l", "y", "i", "ed", "ing", "ion", "er", "or", "ism", "nt", "ic")


def make_stemmer(settings: TextSettings) -> Stemmer | None:
    if settings.stemmer == "porter":
        return nltk_module("nltk.stem.porter").PorterStemmer().stem
    if settings.stemmer == "lancaster":
        return nltk_module("nltk.stem.lancaster").LancasterStemmer().stem
    if settings.stemmer == "snowball" and settings.language != "none":
        stem = nltk_module("nltk.stem.snowball").SnowballStemmer(settings.language).stem
        return partial(_english, stem) if settings.language == "english" else stem
    return None


def _english(stem: Stemmer, word: str) -> str:
    """Half of all distinct words are names and codes that no rule of the stemmer can touch."""
    is_untouched = word.isalnum() and not word.endswith(_ENGLISH_ENDINGS) and word == word.lower()
    return word if is_untouched else stem(word)


def stemmer_version(settings: TextSettings) -> str | None:
    return None if settings.stemmer == "none" else f"nltk {version('nltk')}"
