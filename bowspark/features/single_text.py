"""Count one short text, for a service, without the fixed cost of a batch."""

from array import array
from dataclasses import dataclass
from itertools import chain, filterfalse

import numpy as np
import pyarrow.compute as pc

from bowspark.arrays import Ints, strings, whole
from bowspark.features.vectorizer import Vectorizer
from bowspark.text.analyzer import analyze, is_piecewise
from bowspark.text.decoding import as_texts
from bowspark.text.pieces import translation
from bowspark.text.splitting import kept_in_pieces, words_of_few_pieces
from bowspark.text.word_rules import word_rules

_MOST_REMEMBERED = 500_000
_COMMON_WORDS = 20_000
# Columns are kept as the bytes of C's ints, since joining bytes is quicker than joining lists.
Packed = bytes
_AFTER_ALL = array("i", [2**31 - 1]).tobytes()


@dataclass(frozen=True)
class Row:
    """One row with the attributes of a CSR matrix, which takes longer to make than to score."""

    data: Ints
    indices: Ints
    indptr: Ints


class SingleText:
    """Counts one text at a time, by remembering the columns that each piece of text gave."""

    def __init__(self, vectorizer: Vectorizer) -> None:
        self._settings, self._vocabulary = vectorizer.text, vectorizer.vocabulary
        self._rules = word_rules(self._settings)
        self._is_piecewise = [is_piecewise(self._settings, is_ascii) for is_ascii in (False, True)]
        terms = [] if self._vocabulary.is_hashed else self._vocabulary.terms.to_pylist()
        self._column_of = dict(zip(terms, range(len(terms)), strict=True))
        table = translation(self._settings.lowercase, kept_in_pieces(self._settings))
        self._table = table.replace(b"\0", b" ")
        self._known = self._common_pieces() if self._is_piecewise[True] else {}

    def counts(self, text: str) -> Row:
        """Count the text's terms in the vocabulary's columns."""
        if self._is_piecewise[text.isascii()]:
            packed = self._of_pieces(text.encode(errors="replace").translate(self._table).split())
        else:
            packed = self._packed(analyze(as_texts([text]), self._settings).to_lists()[0])
        columns = np.frombuffer(bytearray(packed + _AFTER_ALL), np.intc)
        columns.sort()
        (lasts,) = (columns[:-1] != columns[1:]).nonzero()  # Of each run of equal columns.
        counts = lasts + 1
        counts[1:] -= counts[:-1]
        return Row(counts, columns.take(lasts), np.array([0, len(lasts)]))

    def _of_pieces(self, pieces: list[bytes]) -> Packed:
        """Look the pieces up. Entries are only ever added, so threads need no lock."""
        known = self._known
        try:
            return b"".join(map(known.__getitem__, pieces))
        except KeyError:
            new = [piece.decode() for piece in filterfalse(known.__contains__, pieces)]
        words_of = words_of_few_pieces(new, self._settings)
        term_of = self._rules.few_terms(chain.from_iterable(words_of.values()))
        for piece, words in words_of.items():
            known[piece.encode()] = self._packed([term_of[w] for w in words if w in term_of])
        if len(known) > _MOST_REMEMBERED:
            self._known = {}
        return b"".join(map(known.__getitem__, pieces))

    def _packed(self, terms: list[str]) -> Packed:
        if self._vocabulary.is_hashed:
            return self._vocabulary.columns(strings(terms)).astype(np.intc).tobytes()
        return array("i", [self._column_of[t] for t in terms if t in self._column_of]).tobytes()

    def _common_pieces(self) -> dict[bytes, Packed]:
        """Analyze the model's commonest words as one batch, which is quicker than one by one."""
        words = whole(self._vocabulary.spellings.table["word"])[:_COMMON_WORDS]
        words = words.filter(pc.ascii_is_alnum(words))
        tokens = analyze(words, self._settings)
        columns = self._vocabulary.columns(tokens.dictionary)
        packed = [array("i", [column] * (column >= 0)).tobytes() for column in columns.tolist()]
        is_one_term = tokens.lengths() == 1
        pieces = words.filter(is_one_term).cast("large_binary").to_pylist()
        ids = tokens.ids[tokens.offsets[:-1][is_one_term]].tolist()
        return dict(zip(pieces, map(packed.__getitem__, ids), strict=True))
