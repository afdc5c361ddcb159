"""Stop lists."""

from importlib.resources import files

from bowspark.errors import InputError
from bowspark.settings import TextSettings
from bowspark.settings.word_files import read_word_file
from bowspark.text.nltk_data import find_data, full_nltk


def stop_list(settings: TextSettings) -> tuple[str, ...]:
    """The words that `text.stop_words` and `text.extra_stop_words` stand for."""
    return (*_chosen(settings.stop_words, settings.language), *settings.extra_stop_words)


def _chosen(choice: str | tuple[str, ...], language: str) -> list[str]:
    if not isinstance(choice, str):
        return list(choice)
    if choice == "none":
        return []
    if choice == "default":
        ours = files("bowspark.text") / "stop_lists" / f"{language}.txt"
        return ours.read_text(encoding="utf-8").split() if ours.is_file() else []
    if choice == "nltk" and language != "none":
        find_data("corpora/stopwords")
        return full_nltk().corpus.stopwords.words(language)
    if choice == "sklearn" and language in ("english", "none"):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return list(ENGLISH_STOP_WORDS)
    if choice in ("nltk", "sklearn"):
        raise InputError(f"{choice} has no stop list for text.language={language}. Choose another.")
    entries = read_word_file(choice, "text.stop_words", "default, none, nltk, sklearn, ")
    return [word for entry in entries for word in entry.split()]
