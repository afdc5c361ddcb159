"""Find a real word to show for each stem: "study", and not only "studi".

A spelling is a stem together with one word that gave it. A run stores its spellings, and a rare
word may be a name or a number, so each spelling carries the number of rows known to hold it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import STRING, Ints, Mask, as_mask, positions_in, strings, whole
from bowspark.features.sums import Sums
from bowspark.settings import TextSettings, VocabularySettings
from bowspark.text.analyzer import Stemmed
from bowspark.text.splitting import Words
from bowspark.text.tokens import Tokens

MOST_IN_A_BATCH = 20_000
EVERY_SPELLING = 2**31
_MOST_IN_ALL = 200_000
_SAMPLED_PIECES = 500_000
_SEPARATOR = "\0"  # Between a stem and its word. No stemmed word can hold one.
# A batch's table has this key in its metadata: for each spelling in turn, the numbers of the
# `doc_count` rows that hold it. As metadata, they are stored with the table but not added up.
_ROWS = b"rows"


@dataclass(frozen=True)
class Spellings:
    """Stems (`term`) and their words (`word`), the commonest words first."""

    table: pa.Table = field(
        default_factory=lambda: pa.table({"term": strings([]), "word": strings([])})
    )

    @classmethod
    def of(cls, totals: pa.Table) -> "Spellings":
        """Rank the summed tables of `count_spellings`. Call `within` before storing them."""
        ranked = totals.sort_by([("term_count", "descending"), ("term", "ascending")])
        halves = pc.split_pattern(whole(ranked["term"]), _SEPARATOR, max_splits=1)
        stems, words = (pc.list_element(halves, half) for half in (0, 1))
        return cls(pa.table({"term": stems, "word": words, "doc_count": ranked["doc_count"]}))

    def within(self, terms: pa.Array, settings: VocabularySettings) -> "Spellings":
        """Keep, for each stem in these terms, its commonest word that is in `min_docs` rows."""
        if settings.hash_buckets or not len(self.table):  # A hashed vocabulary names no word.
            return Spellings()
        is_common = pc.greater_equal(self.table["doc_count"], max(settings.min_docs, 1))
        allowed = self.table.filter(
            pc.or_(is_common, pc.equal(self.table["term"], self.table["word"]))
        )
        stems = whole(allowed["term"]).unique()
        if pc.any(pc.match_substring(terms, " ")).as_py():
            terms = pc.split_pattern(terms, " ").flatten()
        stems = stems.filter(positions_in(terms, stems) >= 0)
        return Spellings(allowed.select(["term", "word"]).take(pc.index_in(stems, allowed["term"])))

    def words(self, terms: list[str]) -> list[str]:
        """Return each term as people would write it. An n-gram is spelled word by word."""
        stems = strings([stem for term in terms for stem in term.split(" ")])
        known = self.table.filter(pc.is_in(self.table["term"], stems)).to_pydict()
        word_of = dict(zip(known["term"][::-1], known["word"][::-1], strict=True))
        return [" ".join(word_of.get(stem, stem) for stem in term.split(" ")) for term in terms]


@dataclass(frozen=True)
class SpellingTotals:
    """How often each word occurs. Only the commonest are kept, so the state stays small."""

    sums: Sums

    def merge(self, other: "SpellingTotals") -> "SpellingTotals":
        """Add up two totals."""
        return SpellingTotals(self.sums.merge(other.sums)).trimmed(2 * _MOST_IN_ALL)

    def trimmed(self, beyond: int = _MOST_IN_ALL) -> "SpellingTotals":
        """Drop the rarest words, if there are more than `beyond`."""
        if self.sums.size <= beyond or len(table := self.sums.table()) <= _MOST_IN_ALL:
            return self
        top = pc.top_k_unstable(table, _MOST_IN_ALL, ["term_count"])
        return SpellingTotals(self.sums.with_table(table.take(top)))


def count_spellings(stemmed: Stemmed, settings: TextSettings, most: int) -> pa.Table:
    """Count a batch's `most` commonest words, as a table that adds up by `term`.

    A large batch is sampled. Then `term_count` is an estimate, and `doc_count` is never too high.
    """
    stems, words = stemmed.terms, stemmed.words.of_pieces
    pieces = stemmed.words.pieces
    stride = max(1, len(pieces.ids) // _SAMPLED_PIECES) if most < len(stems) else 1
    sample = Tokens(
        -(-pieces.offsets // stride), pieces.ids[::stride].astype(np.intp), pieces.dictionary
    )
    piece_counts = np.bincount(sample.ids, minlength=len(words)) * stride
    counts = np.bincount(words.ids, np.repeat(piece_counts, words.lengths()), len(stems))
    # A stem no longer than a character n-gram may be one: "wed" is also in "swallowed".
    longest_ngram = settings.char_ngrams[1] if settings.char_ngrams else -1
    counts[pc.utf8_length(stems).fill_null(-1).to_numpy() <= longest_ngram] = 0
    chosen = np.flatnonzero(counts)
    if most < len(chosen):
        chosen = chosen[np.argpartition(counts[chosen], -most)[-most:]]

    halves = (stems.take(chosen), words.dictionary.take(chosen))
    names = pc.binary_join_element_wise(*halves, pa.scalar(_SEPARATOR, STRING))
    # A word that is its own stem says no more than the vocabulary, so its rows are not needed.
    numbers = np.full(len(stems), -1)
    numbers[chosen] = np.where(as_mask(pc.equal(*halves)), -1, np.arange(len(chosen)))
    found, rows = _occurrences(Words(sample, words), numbers)
    return _table(names, counts[chosen], np.bincount(found, minlength=len(chosen)), rows)


def spellings_in_rows(spellings: pa.Table, kept: Mask) -> pa.Table:
    """Recount a batch's spellings for the kept rows, and drop those that only other rows hold."""
    if not len(spellings):
        return spellings
    before = spellings["doc_count"].to_numpy()
    rows = np.frombuffer(spellings.schema.metadata[_ROWS], "<u4")
    cells = np.flatnonzero(kept.take(rows))
    numbers = np.repeat(np.arange(len(spellings)), before).take(cells)
    after = np.bincount(numbers, minlength=len(spellings))
    # The rows of a word that is its own stem are unknown, so it loses an average share.
    share = np.where(before > 0, after / np.maximum(before, 1), kept.mean())
    stays = share > 0
    return _table(
        whole(spellings["term"]).filter(stays),
        np.ceil(spellings["term_count"].to_numpy() * share)[stays],
        after[stays],
        (np.cumsum(kept) - 1).take(rows.take(cells)),
    )


def joined_spellings(batches: Sequence[tuple[pa.Table, int]]) -> pa.Table:
    """Join the spellings of consecutive batches, given with each batch's number of rows."""
    rows, first_row = [], 0
    for spellings, count in batches:
        rows.append(np.frombuffer(spellings.schema.metadata[_ROWS], "<u4") + np.uint32(first_row))
        first_row += count
    table = pa.concat_tables([spellings for spellings, _ in batches]).combine_chunks()
    return table.replace_schema_metadata({_ROWS: np.concatenate(rows).astype("<u4").tobytes()})


def spellings_in_use(spellings: pa.Table, terms: pa.Array) -> pa.Table:
    """Drop the words that are their own stems, unless they are among a batch's `terms`."""
    stems = pc.list_element(pc.split_pattern(spellings["term"], _SEPARATOR), 0)
    return spellings.filter(pc.or_(pc.greater(spellings["doc_count"], 0), pc.is_in(stems, terms)))


def _occurrences(words: Words, numbers: Ints) -> tuple[Ints, Ints]:
    """List the distinct pairs of a word's number and a row, in order. Number -1 is left out."""
    of_pieces = words.of_pieces
    wanted = np.flatnonzero(numbers[of_pieces.ids] >= 0)
    offsets = np.searchsorted(wanted, of_pieces.offsets)
    found = words.pieces.expanded(Tokens(offsets, of_pieces.ids[wanted], of_pieces.dictionary))
    rows = np.repeat(np.arange(len(found)), found.lengths())
    pairs = np.sort(numbers.take(found.ids) << 32 | rows)
    pairs = pairs.compress(np.diff(pairs, prepend=-1) != 0)
    return pairs >> 32, pairs & 0xFFFFFFFF


def _table(names: pa.Array, counts: np.typing.ArrayLike, doc_counts: Ints, rows: Ints) -> pa.Table:
    columns = {"term": names, "term_count": np.asarray(counts, np.int64), "doc_count": doc_counts}
    return pa.table(columns, metadata={_ROWS: rows.astype("<u4").tobytes()})


NO_SPELLINGS = _table(strings([]), [], np.zeros(0, int), np.zeros(0, int))
