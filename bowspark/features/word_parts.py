"""Relate a model's terms to whole words, for models that count character n-grams."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from scipy.sparse import csr_matrix, diags

from bowspark.arrays import Mask, as_mask, strings
from bowspark.features.counts import count_tokens
from bowspark.features.vocabulary import Vocabulary
from bowspark.settings import TextSettings
from bowspark.text.analyzer import analysis
from bowspark.text.cleaning import cleaned
from bowspark.text.decoding import as_texts
from bowspark.text.unicode_words import has_unspaced_script

_MARKS_AROUND_A_WORD = regex.compile(r"^\p{P}+|[\p{P}--#]+$", regex.V1)


@dataclass(frozen=True)
class WordParts:
    """Distinct words, with a row for each that says how much of each term's weight is its own."""

    words: list[str]
    shares: csr_matrix  # It has a column for each term of the vocabulary.


def parts_in_text(text: str, settings: TextSettings, vocabulary: Vocabulary) -> WordParts:
    """Share each term of a text out among the words, parted by spaces, that gave it.

    A term that no word gives alone, such as a word pair, is shared by the shortest runs of words
    that give it. Scripts without spaces get no share, since their n-grams are read as they are.
    """
    chunks = cleaned(as_texts([text]), settings)[0].as_py().split()
    places = np.flatnonzero([not has_unspaced_script(chunk) for chunk in chunks])
    found = csr_matrix((len(places), len(vocabulary)))
    for length in range(1, min(_longest_run(settings), len(places)) + 1):
        starts = range(len(places) - length + 1)
        runs = [" ".join(chunks[n] for n in places[start : start + length]) for start in starts]
        members = diags([1.0] * length, range(length), (len(runs), len(places)), "csr")
        is_new = (found.getnnz(axis=0) == 0).astype(float)
        found += members.T @ terms_of_words(runs, settings, vocabulary).multiply(is_new)
        found.eliminate_zeros()
    names = strings([_as_shown(chunks[n], settings) for n in places]).dictionary_encode()
    cells = (np.ones(len(places)), (names.indices.to_numpy(), np.arange(len(places))))
    by_word = csr_matrix(cells, (len(names.dictionary), len(places))) @ found
    totals = np.maximum(by_word.sum(axis=0).A1, 1)
    return WordParts(names.dictionary.to_pylist(), by_word.multiply(1 / totals).tocsr())


def terms_of_words(words: list[str], settings: TextSettings, vocabulary: Vocabulary) -> csr_matrix:
    """Count the terms that each word, or run of words, gives when it stands between spaces."""
    padded = strings([f" {word} " for word in words])
    return vocabulary.project(count_tokens(analysis(padded, settings).tokens))


def has_only_parts(settings: TextSettings) -> bool:
    """Tell whether the terms are character n-grams alone, so that few words are whole in one."""
    return bool(settings.char_ngrams) and not settings.char_with_words and settings.ngrams == (1, 1)


def as_marked_part(ngram: str) -> str:
    """Write a character n-gram with an ellipsis on each side where its word may go on."""
    if has_unspaced_script(ngram):
        return ngram.strip()
    return f"…{ngram}…".removeprefix("… ").removesuffix(" …")


def are_readable(terms: pa.Array, settings: TextSettings) -> Mask:
    """Mark the terms to show to people: whole words and, if all are parts, the longest."""
    if not settings.char_ngrams:
        return np.ones(len(terms), bool)
    shortest = settings.char_ngrams[1] + (not has_only_parts(settings))
    is_longer = pc.greater_equal(pc.utf8_length(terms), shortest)
    is_between_spaces = pc.match_substring_regex(terms, r"^ \pL+ $")
    is_whole = np.array(as_mask(pc.or_(is_longer, is_between_spaces)))
    others = np.flatnonzero(~is_whole & ~as_mask(pc.string_is_ascii(terms)))
    is_whole[others] = list(map(has_unspaced_script, terms.take(others).to_pylist()))
    return is_whole


def _longest_run(settings: TextSettings) -> int:
    """Count the words that one term can span. A dropped word may lie between those of a pair."""
    across_words = settings.char_ngrams and settings.char_span == "text"
    return max(3 * settings.ngrams[1] - 2, 3 if across_words else 1)


def _as_shown(chunk: str, settings: TextSettings) -> str:
    word = _MARKS_AROUND_A_WORD.sub("", chunk) or chunk
    return str(word.lower() if settings.lowercase else word)
