"""Take texts through every step to their terms: clean, split, drop, stem, n-grams."""

import re
import unicodedata
from dataclasses import dataclass, replace

import pyarrow as pa
import regex

from bowspark.settings import TextSettings
from bowspark.settings.schema import SKLEARN_PATTERN, Language
from bowspark.text.cleaning import cleaned, is_our_tokenizer, turkish_capitals_lowered
from bowspark.text.lemmas import lemmas
from bowspark.text.ngrams import character_ngrams, with_ngrams
from bowspark.text.nltk_data import find_data, needed_data
from bowspark.text.pieces import translation
from bowspark.text.splitting import Words, kept_in_pieces, split_words, stays_within_words
from bowspark.text.stemming import make_stemmer, stemmer_version
from bowspark.text.tokens import Tokens, side_by_side
from bowspark.text.word_rules import BY_LANGUAGE, stop_list, word_rules

_ENGLISH_STEMMERS = ("porter", "lancaster", "wordnet")


@dataclass(frozen=True)
class Stemmed:
    """A batch's words before stemming, and the term of each distinct one (null if dropped)."""

    words: Words
    terms: pa.Array


@dataclass(frozen=True)
class Analysis:
    """A batch's terms, and the words that they came from if a stemmer changed them."""

    tokens: Tokens
    stemmed: Stemmed | None = None


def analyze(texts: pa.Array, settings: TextSettings) -> Tokens:
    """Return each text's terms, over a sorted dictionary. `texts` is valid UTF-8, without nulls."""
    return analysis(cleaned(texts, settings), settings).tokens


def analysis(texts: pa.Array, settings: TextSettings) -> Analysis:
    """Turn texts that are already `cleaned` into terms, and keep the words behind the stems."""
    if settings.language == "turkish" and settings.lowercase:
        texts = turkish_capitals_lowered(texts)
    if settings.char_ngrams and not settings.char_with_words and settings.ngrams == (1, 1):
        return Analysis(character_ngrams(texts, settings.char_ngrams, settings))

    stemmed = None
    if settings.stemmer == "wordnet":
        tokens = lemmas(texts, settings)
    else:
        words = split_words(texts, settings)
        terms = word_rules(settings).terms(words.of_pieces.dictionary)
        tokens = words.pieces.expanded(words.of_pieces.renamed(terms))
        if settings.stemmer != "none":
            stemmed = Stemmed(words, terms)
    if settings.ngrams != (1, 1):
        tokens = with_ngrams(tokens, *settings.ngrams)
    if settings.char_ngrams:
        both = side_by_side([tokens, character_ngrams(texts, settings.char_ngrams, settings)])
        tokens = both.renamed(both.dictionary)
    return Analysis(tokens, stemmed)


def is_piecewise(settings: TextSettings, is_ascii: bool) -> bool:
    """Tell whether a text's terms are just those of its pieces, each analyzed alone."""
    splits_pieces = is_our_tokenizer(settings) or (
        settings.token_pattern == SKLEARN_PATTERN and is_ascii
    )
    cleans = settings.strip_patterns or not {"accents", "numbers"}.issuperset(settings.strip)
    needs_context = (
        settings.ngrams != (1, 1) or settings.char_ngrams or settings.stemmer == "wordnet"
    )
    return splits_pieces and not (cleans or needs_context or settings.language == "turkish")


def cutting_place(settings: TextSettings) -> re.Pattern[bytes] | None:
    """Match a byte before which a cleaned text can be cut in two and keep its terms, if any."""
    if _has_only_our_words(settings):
        table = translation(False, kept_in_pieces(settings))
        separators = bytes(byte for byte in range(256) if not table[byte])
        return re.compile(b"[%s]" % re.escape(separators))
    return re.compile(rb"[ \t\n]") if can_cut_at_spaces(settings) else None


def ends_in_plain_word(text: memoryview, settings: TextSettings) -> bool:
    """Tell whether a text's last piece is ASCII letters and digits, which are cheap at any size."""
    if not _has_only_our_words(settings):
        return False
    pieces = bytes(text).translate(translation(False, kept_in_pieces(settings)))
    return pieces.rpartition(b"\0")[2].isalnum()


def _has_only_our_words(settings: TextSettings) -> bool:
    return is_our_tokenizer(settings) and not settings.char_ngrams and can_cut_at_spaces(settings)


def can_cut_at_spaces(settings: TextSettings) -> bool:
    """Tell whether a cleaned text has the same terms when it is cut in two before a space."""
    if settings.ngrams != (1, 1) or (settings.char_ngrams and settings.char_span == "text"):
        return False
    if settings.stemmer == "wordnet":
        return False
    if settings.token_pattern is not None:
        return stays_within_words(settings.token_pattern)
    return settings.tokenizer == "words"


def most_bytes_at_once(settings: TextSettings) -> int:
    """Return the size of the largest text that `analysis` may be given.

    On random text, each further length of n-gram takes up to 120 bytes for a byte of text, so this
    keeps a process under 2 GB.
    """
    lengths = settings.ngrams[1] - 1 + (settings.char_ngrams[1] if settings.char_ngrams else 0)
    return 12_000_000 // max(lengths, 1)


def self_contained(settings: TextSettings) -> TextSettings:
    """Spell out the settings' stop list, so that executors and saved models need no file.

    A list that depends on a language that is yet to be detected is left for `in_language`.
    """
    if settings.language == "auto":
        english = in_language(settings, "english")  # This finds what is missing before any work.
        if settings.stemmer in _ENGLISH_STEMMERS or settings.stop_words == "sklearn":
            return english
        return settings if settings.stop_words in BY_LANGUAGE else replace(english, language="auto")
    check_available(settings)
    words = tuple(sorted(set(stop_list(settings))))
    return replace(settings, stop_words=words, extra_stop_words=())


def in_language(settings: TextSettings, language: Language) -> TextSettings:
    """Put a detected language in the place of `auto`, and spell out its stop list."""
    if language == "none" and settings.stop_words in BY_LANGUAGE:
        settings = replace(settings, stop_words="none")
    return self_contained(replace(settings, language=language))


def check_available(settings: TextSettings) -> None:
    """Raise if the settings need missing data or packages, on the driver and not in a task."""
    for resource in needed_data(settings):
        find_data(resource)
    if settings.stemmer == "pystemmer":
        make_stemmer(settings)


def analyzer_versions(settings: TextSettings) -> dict[str, str | None]:
    """Return the versions of what shapes the terms, besides the settings and our own code."""
    return {
        "stemmer": stemmer_version(settings),
        "unicode": unicodedata.unidata_version,
        "regex": regex.__version__,
    }


def batch_bytes(settings: TextSettings) -> int:
    """Return how much text a batch should hold.

    A larger batch shares more of the work on distinct words, but takes up to 20 times its size in
    memory, and more with n-grams or with a tokenizer that makes a Python string of each word.
    """
    if _has_only_our_words(settings):
        return 2**25
    terms_for_a_word = settings.ngrams[1]
    if settings.char_ngrams:
        terms_for_a_word += 4 * settings.char_ngrams[1]
    return 2**24 // terms_for_a_word
