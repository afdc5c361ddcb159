"""Find each document's keywords: its weightiest terms, spelled as that document spells them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import STRING, Floats, Ints, Mask, as_mask, offsets_of
from bowspark.errors import InputError
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.weighting import inverse_document_frequency
from bowspark.settings import TextSettings, WeightingSettings
from bowspark.text.analyzer import Stemmed
from bowspark.text.tokens import Tokens
from bowspark.text.word_rules import function_word_terms


@dataclass(frozen=True)
class Keywords:
    """The keywords of a batch, the weightiest first. `offsets` divides them among its rows."""

    offsets: Ints
    words: pa.Array
    weights: Floats


@dataclass(frozen=True)
class KeywordFinder:
    """A TF-IDF vectorizer, and which of its terms can be keywords."""

    vectorizer: Vectorizer
    is_allowed: Mask

    @classmethod
    def of(cls, vectorizer: Vectorizer) -> "KeywordFinder":
        """Take a model's words and frequencies, whatever weights its classifier was given."""
        text, weighting, vocabulary = vectorizer.text, vectorizer.weighting, vectorizer.vocabulary
        if vocabulary.is_hashed or (text.char_ngrams and not text.char_with_words):
            raise InputError(
                "This model counts hash buckets or characters, so it knows no words. Use a run "
                "with the default settings, such as `bowspark vectorize INPUT --out DIR` makes."
            )
        weighting = WeightingSettings() if weighting.idf == "none" else weighting
        idf = inverse_document_frequency(vocabulary.doc_counts, vocabulary.documents, weighting.idf)
        text = replace(text, char_ngrams=None)
        plain = Vectorizer(text, weighting, vocabulary, idf)
        return cls(plain, _can_be_keywords(vocabulary.terms, text))

    def find(self, known: csr_matrix, stemmed: Stemmed | None, top: int) -> Keywords:
        """Find up to `top` keywords for each row of counts in the vocabulary's columns."""
        weights = self.vectorizer.values(known) * self.is_allowed.take(known.indices)
        cells, rows = _largest_in_rows(weights, known.indptr, top)
        columns, numbers = np.unique(known.indices[cells], return_inverse=True)
        terms = self.vectorizer.vocabulary.terms.take(columns)
        words = _spelled(terms, numbers, rows, stemmed) if stemmed else terms.take(numbers)
        offsets = offsets_of(np.bincount(rows, minlength=known.shape[0]))
        return Keywords(offsets, words, weights[cells])


def _can_be_keywords(terms: pa.Array, settings: TextSettings) -> Mask:
    """Allow the terms that have letters or digits, and that no function word starts or ends."""
    parts = Tokens.from_lists(pc.split_pattern(terms, " "))
    is_function_word = as_mask(pc.is_in(parts.dictionary, function_word_terms(settings)))
    is_word = as_mask(pc.match_substring_regex(parts.dictionary, r"[\pL\pN]"))
    starts, ends = parts.offsets[:-1], parts.offsets[1:] - 1
    has_only_words = np.logical_and.reduceat(is_word[parts.ids], starts)
    at_an_end = is_function_word[parts.ids[starts]] | is_function_word[parts.ids[ends]]
    return np.asarray(has_only_words & ~at_an_end)


def _largest_in_rows(weights: Floats, offsets: Ints, top: int) -> tuple[Ints, Ints]:
    """Find each row's `top` cells above zero, the largest first, and the row of each.

    Positive floats sort as their bits do. So one fast sort of integers, with the row in the high
    half, gives each row's cut-off, and only the cells that reach it need an exact order.
    """
    lengths = np.diff(offsets)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    keys = rows << 32 | np.maximum(weights, 0).astype(np.float32).view(np.int32)
    cut_offs = np.append(np.sort(keys), 0)[np.maximum(offsets[1:] - top, offsets[:-1])]
    cells = np.flatnonzero((keys >= np.repeat(cut_offs, lengths)) & (weights > 0))
    cells = cells[np.lexsort((-weights[cells], rows[cells]))]
    rows = rows[cells]
    ranks = np.arange(len(rows)) - offsets_of(np.bincount(rows))[rows]
    return cells[ranks < top], rows[ranks < top]


def _spelled(terms: pa.Array, numbers: Ints, rows: Ints, stemmed: Stemmed) -> pa.Array:
    """Spell term `numbers[n]` with the first word of row `rows[n]` that gave each of its stems."""
    stems = Tokens.from_lists(pc.split_pattern(terms, " ")).take(numbers)
    width = len(stems.dictionary)
    wanted, places = np.unique(
        np.repeat(rows, stems.lengths()) * width + stems.ids, return_inverse=True
    )
    words = stemmed.words.pieces.expanded(stemmed.words.of_pieces)
    stem_numbers = pc.index_in(stemmed.terms, stems.dictionary).fill_null(-1).to_numpy()[words.ids]
    useful = np.flatnonzero(stem_numbers >= 0)
    keys = np.repeat(np.arange(len(words)), words.lengths())[useful] * width + stem_numbers[useful]
    nearest = np.searchsorted(wanted, keys)
    hits = np.flatnonzero(np.append(wanted, -1)[nearest] == keys)
    found, firsts = np.unique(nearest[hits], return_index=True)
    # A stem that comes only late in a very long text stands for itself.
    names = len(words.dictionary) + wanted % max(width, 1)
    names[found] = words.ids[useful[hits[firsts]]]
    spelled = pa.concat_arrays([words.dictionary, stems.dictionary]).take(names[places])
    return pc.binary_join(
        pa.LargeListArray.from_arrays(stems.offsets, spelled), pa.scalar(" ", STRING)
    )
