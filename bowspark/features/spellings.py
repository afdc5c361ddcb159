"""Real words to show beside stems: "study", not only "studi"."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.features.sums import Sums
from bowspark.text.analyzer import STEM_AND_WORD
from bowspark.text.buffers import strings, whole

MOST_IN_A_BATCH = 20_000
_MOST_IN_ALL = 200_000


@dataclass(frozen=True)
class Spellings:
    """The commonest word of each stem that is common enough to have one recorded."""

    table: pa.Table = field(
        default_factory=lambda: pa.table({"term": strings([]), "word": strings([])})
    )

    @classmethod
    def of(cls, totals: pa.Table) -> "Spellings":
        ranked = totals.sort_by([("term_count", "descending"), ("term", "ascending")])
        halves = pc.split_pattern(whole(ranked["term"]), STEM_AND_WORD, max_splits=1)
        stems, words = (pc.list_element(halves, half) for half in (0, 1))
        distinct = stems.unique()
        return cls(pa.table({"term": distinct, "word": words.take(pc.index_in(distinct, stems))}))

    def words(self, terms: list[str]) -> list[str]:
        """An n-gram is spelled word by word."""
        stems = strings([stem for term in terms for stem in term.split(" ")])
        known = self.table.filter(pc.is_in(self.table["term"], stems)).to_pydict()
        word_of = dict(zip(known["term"], known["word"], strict=True))
        return [" ".join(word_of.get(stem, stem) for stem in term.split(" ")) for term in terms]


@dataclass(frozen=True)
class SpellingTotals:
    """How often each word occurs. Only the commonest are kept, so the state stays small."""

    sums: Sums

    def merge(self, other: "SpellingTotals") -> "SpellingTotals":
        return SpellingTotals(self.sums.merge(other.sums)).trimmed(2 * _MOST_IN_ALL)

    def trimmed(self, beyond: int = _MOST_IN_ALL) -> "SpellingTotals":
        if self.sums.size <= beyond or len(table := self.sums.table()) <= _MOST_IN_ALL:
            return self
        top = pc.top_k_unstable(table, _MOST_IN_ALL, ["term_count"])
        return SpellingTotals(self.sums.with_table(table.take(top)))
