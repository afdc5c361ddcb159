"""Find each document's keywords: its weightiest terms, spelled as that document spells them."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import STRING, Floats, Ints, Mask, as_mask
from bowspark.compiled import compiled, helper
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
        cells, offsets = largest_in_rows(weights, known.indptr, top)
        columns = pa.array(known.indices[cells]).dictionary_encode()
        terms = self.vectorizer.vocabulary.terms.take(columns.dictionary)
        if stemmed is None:
            return Keywords(offsets, terms.take(columns.indices), weights[cells])
        stems = Tokens.from_lists(pc.split_pattern(terms, " ")).take(columns.indices.to_numpy())
        return Keywords(offsets, _spelled(stems, offsets, stemmed), weights[cells])


def _can_be_keywords(terms: pa.Array, settings: TextSettings) -> Mask:
    """Allow the terms that have letters or digits, and that no function word starts or ends."""
    parts = Tokens.from_lists(pc.split_pattern(terms, " "))
    is_function_word = as_mask(pc.is_in(parts.dictionary, function_word_terms(settings)))
    is_word = as_mask(pc.match_substring_regex(parts.dictionary, r"[\pL\pN]"))
    starts, ends = parts.offsets[:-1], parts.offsets[1:] - 1
    has_only_words = np.logical_and.reduceat(is_word[parts.ids], starts)
    at_an_end = is_function_word[parts.ids[starts]] | is_function_word[parts.ids[ends]]
    return np.asarray(has_only_words & ~at_an_end)


def largest_in_rows(weights: Floats, offsets: Ints, top: int) -> tuple[Ints, Ints]:
    """Find each row's `top` cells above zero, the largest first, and the offsets of the rows."""
    if top < 1:
        return np.zeros(0, np.int64), np.zeros(len(offsets), np.int64)
    rows, top = len(offsets) - 1, min(top, len(weights))
    cells = np.empty(min(rows * top, len(weights)), np.int64)
    new_offsets = np.zeros(rows + 1, np.int64)
    count = _select(weights, offsets.astype(np.int64), rows, top, cells, new_offsets)
    return cells[:count], new_offsets


@compiled
def _select(
    weights: Floats, offsets: Ints, rows: int, top: int, cells: Ints, new_offsets: Ints
) -> int:
    """Keep each row's best cells in a heap with the worst at its root, and then sort that heap."""
    root = 0
    for row in range(rows):
        size, least = 0, 0.0
        for cell in range(offsets[row], offsets[row + 1]):
            if weights[cell] > least:
                if size < top:
                    _rise(weights, cells, root, size, cell)
                    size += 1
                else:
                    _sink(weights, cells, root, size, cell)
                if size == top:
                    least = weights[cells[root]]
        for last in range(size - 1, 0, -1):
            worst = cells[root]
            _sink(weights, cells, root, last, cells[root + last])
            cells[root + last] = worst
        root += size
        new_offsets[row + 1] = root
    return root


@helper
def _is_worse(weights: Floats, cell: int, other: int) -> bool:
    """Compare two cells. Of equal weights, the earlier is the better."""
    return (weights[cell] < weights[other]) | ((weights[cell] == weights[other]) & (cell > other))


@helper
def _rise(weights: Floats, cells: Ints, root: int, size: int, cell: int) -> None:
    """Add a cell to the heap of this size that begins at `root`."""
    place = size
    while place and _is_worse(weights, cell, cells[root + ((place - 1) >> 1)]):
        parent = (place - 1) >> 1
        cells[root + place], place = cells[root + parent], parent
    cells[root + place] = cell


@helper
def _sink(weights: Floats, cells: Ints, root: int, size: int, cell: int) -> None:
    """Replace the worst cell of that heap by this one."""
    place = 0
    while 2 * place + 1 < size:
        left, right = 2 * place + 1, min(2 * place + 2, size - 1)
        child = right if _is_worse(weights, cells[root + right], cells[root + left]) else left
        if _is_worse(weights, cell, cells[root + child]):
            break
        cells[root + place], place = cells[root + child], child
    cells[root + place] = cell


def _spelled(terms: Tokens, offsets: Ints, stemmed: Stemmed) -> pa.Array:
    """Spell each term with the first word of its row that gave each of its stems.

    `terms` has the stems of each term, and `offsets` divides the terms among the rows.
    """
    words, count = stemmed.words.pieces.expanded(stemmed.words.of_pieces), len(terms.dictionary)
    stem_of_word = pc.index_in(stemmed.terms, terms.dictionary).fill_null(count).to_numpy()
    names = np.empty(len(terms.ids), np.int32)
    _first_words(
        *(len(words), words.offsets, words.ids, stem_of_word, terms.offsets[offsets], terms.ids),
        *(len(words.dictionary), np.empty(count + 1, np.int32), names),
    )
    spelled = pa.concat_arrays([words.dictionary, terms.dictionary]).take(names)
    if len(spelled) == len(terms):  # Each term is one word.
        return spelled
    return pc.binary_join(
        pa.LargeListArray.from_arrays(terms.offsets, spelled), pa.scalar(" ", STRING)
    )


@compiled
def _first_words(
    rows: int,
    word_offsets: Ints,
    words: Ints,
    stem_of_word: Ints,
    stem_offsets: Ints,
    stems: Ints,
    word_count: int,
    firsts: Ints,
    names: Ints,
) -> int:
    """Name each of a row's `stems` by its first word there. `firsts` is scratch space by stem.

    A stem that comes only late in a very long text has no word. It is named by its own number,
    counted on from `word_count`.
    """
    for row in range(rows):
        for place in range(stem_offsets[row], stem_offsets[row + 1]):
            firsts[stems[place]] = word_count + stems[place]
        # Going backwards, the first word is written last, so no word needs a test.
        for place in range(word_offsets[row + 1] - 1, word_offsets[row] - 1, -1):
            firsts[stem_of_word[words[place]]] = words[place]
        for place in range(stem_offsets[row], stem_offsets[row + 1]):
            names[place] = firsts[stems[place]]
    return rows
