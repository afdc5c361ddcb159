"""The whole path from texts to terms."""

import unicodedata
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa
import regex

from bowspark.settings import TextSettings
from bowspark.text.ngrams import with_ngrams
from bowspark.text.splitting import split_words
from bowspark.text.stemming import stemmer_version
from bowspark.text.stop_words import stop_list
from bowspark.text.tokens import Tokens
from bowspark.text.word_rules import WordRules

# A Spark worker serves many tasks; its stems are worth keeping between them.
_word_rules = lru_cache(4)(WordRules)


def analyze(texts: pa.Array, settings: TextSettings) -> Tokens:
    """Each text's terms, over a sorted dictionary. `texts` is valid UTF-8, without nulls."""
    words = split_words(texts, settings)
    terms = _word_rules(settings).terms(words.of_pieces.dictionary)
    tokens = words.pieces.expanded(words.of_pieces.renamed(terms))
    return tokens if settings.ngrams == (1, 1) else with_ngrams(tokens, *settings.ngrams)


def self_contained(settings: TextSettings) -> TextSettings:
    """The same settings with the stop list spelled out, fit for executors and saved models."""
    return replace(settings, stop_words=tuple(sorted(set(stop_list(settings)))))


def analyzer_versions(settings: TextSettings) -> dict[str, str | None]:
    """What shapes the terms, besides the settings and our own code."""
    return {
        "stemmer": stemmer_version(settings),
        "unicode": unicodedata.unidata_version,
        "regex": regex.__version__,
    }
