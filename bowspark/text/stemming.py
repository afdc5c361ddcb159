"""The stemmers."""

from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

from bowspark.errors import InputError
from bowspark.settings import TextSettings
from bowspark.text.nltk_stemmers import nltk_module

Stemmer = Callable[[str], str]
# The English Snowball stemmer lowers, drops apostrophes, and has suffixes and exceptions that all
# end in one of these. Half of all distinct words are names and codes that do not.
_ENGLISH_MAY_CHANGE = (
    r"[^\p{Ll}\p{Lo}\p{Nd}]|(s|e|y|ed|ing|ion|er|ator|ism|[ae]nt|ic|[alu]l|li|nci|iti|ogi)$"
)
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


def may_change(settings: TextSettings) -> str | None:
    """A pattern that every word matches whose stem is not the word itself, if we know one."""
    is_english = (settings.stemmer, settings.language) == ("snowball", "english")
    return _ENGLISH_MAY_CHANGE if is_english else None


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
    return snowball(language).stem


def _pystemmer(language: str) -> Stemmer:
    try:
        import Stemmer as pystemmer
    except ImportError:
        raise InputError(_NO_PYSTEMMER) from None
    return pystemmer.Stemmer(language, 0).stemWord
