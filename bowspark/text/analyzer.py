"""The whole path from texts to terms."""

import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from bowspark.settings import TextSettings
from bowspark.settings.schema import SKLEARN_PATTERN
from bowspark.text.buffers import STRING, strings
from bowspark.text.characters import character_ngrams
from bowspark.text.cleaning import cleaned, turkish_capitals_lowered
from bowspark.text.lemmas import lemmas
from bowspark.text.ngrams import with_ngrams
from bowspark.text.nltk_data import find_data, needed_data
from bowspark.text.spelling import is_our_tokenizer
from bowspark.text.splitting import Words, split_words
from bowspark.text.stemming import make_stemmer, stemmer_version
from bowspark.text.stop_words import stop_list
from bowspark.text.tokens import Tokens, side_by_side
from bowspark.text.word_rules import word_rules

# Between a stem and a word that gave it. No stemmed word can hold one.
STEM_AND_WORD = "\0"
_MOST_PIECES_LOOKED_AT = 500_000


@dataclass(frozen=True)
class Analysis:
    tokens: Tokens
    # "stem\0word" and how often the word occurs, so that people can be shown real words.
    spellings: pa.Table


def analyze(texts: pa.Array, settings: TextSettings) -> Tokens:
    """Each text's terms, over a sorted dictionary. `texts` is valid UTF-8, without nulls."""
    return analysis(texts, settings, 0).tokens


def analysis(texts: pa.Array, settings: TextSettings, most_spellings: int) -> Analysis:
    texts = cleaned(texts, settings)
    if settings.language == "turkish" and settings.lowercase:
        texts = turkish_capitals_lowered(texts)
    if settings.char_ngrams and not settings.char_with_words and settings.ngrams == (1, 1):
        return Analysis(character_ngrams(texts, settings), NO_SPELLINGS)

    spellings = NO_SPELLINGS
    if settings.stemmer == "wordnet":
        tokens = lemmas(texts, settings)
    else:
        words = split_words(texts, settings)
        terms = word_rules(settings).terms(words.of_pieces.dictionary)
        tokens = words.pieces.expanded(words.of_pieces.renamed(terms))
        if most_spellings and settings.stemmer != "none":
            spellings = _spellings(words, terms, most_spellings)
    if settings.ngrams != (1, 1):
        tokens = with_ngrams(tokens, *settings.ngrams)
    if settings.char_ngrams:
        both = side_by_side([tokens, character_ngrams(texts, settings)])
        tokens = both.renamed(both.dictionary)
    return Analysis(tokens, spellings)


def _spellings(words: Words, terms: pa.Array, most: int) -> pa.Table:
    """The commonest words. They are only for display, so in a large batch a sample will do."""
    pieces, meanings = words.pieces, words.of_pieces
    is_limited = most < len(terms)
    stride = max(1, len(pieces.ids) // _MOST_PIECES_LOOKED_AT) if is_limited else 1
    piece_counts = np.bincount(pieces.ids[::stride], minlength=len(meanings)) * stride
    counts = np.bincount(meanings.ids, np.repeat(piece_counts, meanings.lengths), len(terms))
    chosen = np.argpartition(counts, -most)[-most:] if is_limited else np.arange(len(terms))
    halves = (terms.take(chosen), meanings.dictionary.take(chosen))
    names = pc.binary_join_element_wise(*halves, pa.scalar(STEM_AND_WORD, STRING))
    return pa.table({"term": names, "term_count": counts[chosen].astype(np.int64)}).drop_null()


NO_SPELLINGS = pa.table({"term": strings([]), "term_count": pa.array([], pa.int64())})


def is_piecewise(settings: TextSettings, is_ascii: bool) -> bool:
    """Whether a text's terms are just those of its pieces, each analyzed alone."""
    splits_pieces = is_our_tokenizer(settings) or (
        settings.token_pattern == SKLEARN_PATTERN and is_ascii
    )
    cleans = settings.strip_patterns or not {"accents", "numbers"}.issuperset(settings.strip)
    needs_context = (
        settings.ngrams != (1, 1) or settings.char_ngrams or settings.stemmer == "wordnet"
    )
    return splits_pieces and not (cleans or needs_context or settings.language == "turkish")


def self_contained(settings: TextSettings) -> TextSettings:
    """The same settings with the stop list spelled out, fit for executors and saved models."""
    check_available(settings)
    words = tuple(sorted(set(stop_list(settings))))
    return replace(settings, stop_words=words, extra_stop_words=())


def check_available(settings: TextSettings) -> None:
    """Find what is missing here, on the driver, and not in a task."""
    for resource in needed_data(settings):
        find_data(resource)
    if settings.stemmer == "pystemmer":
        make_stemmer(settings)


def analyzer_versions(settings: TextSettings) -> dict[str, str | None]:
    """What shapes the terms, besides the settings and our own code."""
    return {
        "stemmer": stemmer_version(settings),
        "unicode": unicodedata.unidata_version,
        "regex": regex.__version__,
    }


def batch_bytes(settings: TextSettings) -> int:
    """Work on distinct words is shared by a whole batch, and memory is about 20 times this."""
    terms_for_a_word = settings.ngrams[1]
    if settings.char_ngrams:
        terms_for_a_word += 4 * settings.char_ngrams[1]
    return 2**24 // terms_for_a_word
