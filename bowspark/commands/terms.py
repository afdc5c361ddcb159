"""`terms`: list the commonest terms, or those that set each value of a column apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import Ints, strings, whole
from bowspark.errors import InputError
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import (
    bucket_count,
    cut_offs,
    in_buckets,
    with_terms_listed,
)
from bowspark.features.irregular import (
    filtered_rows,
    input_remarks,
    irregular_sums,
    irregular_totals,
)
from bowspark.features.keyness import TopTerms, log_likelihood
from bowspark.features.labels import RowLabels
from bowspark.features.markup import html_hint
from bowspark.features.spellings import EVERY_SPELLING, Spellings, SpellingTotals
from bowspark.features.sums import Sums
from bowspark.lake.inputs.accounting import check_all_read
from bowspark.lake.inputs.columns import GROUP, Wanted
from bowspark.pipeline.count import counted_afresh
from bowspark.pipeline.job import Planner, run_job
from bowspark.pipeline.language import with_corpus_language
from bowspark.progress import Progress, log
from bowspark.settings import Settings, VocabularySettings
from bowspark.settings.conflicts import refuse_unused
from bowspark.states import Composite
from bowspark.text.analyzer import self_contained
from bowspark.text.word_rules import with_long_stop_list

_MOST_GROUPS = 10_000


@dataclass(frozen=True)
class TermCount:
    """A term, its commonest word, and how often and in how many documents it occurs."""

    term: str
    word: str
    term_count: int
    doc_count: int


@dataclass(frozen=True, kw_only=True)
class GroupTermCount(TermCount):
    """A term's counts among the rows that have one value in the `--by` column."""

    group: Any


@dataclass(frozen=True, kw_only=True)
class DistinctiveTerm(GroupTermCount):
    """A term that a group uses more than the other rows do. `keyness` is Dunning's G²."""

    keyness: float


def top_terms(
    inputs: Sequence[Any],
    top: int,
    by: str | None,
    settings: Settings,
    progress: Progress,
    *,
    distinctive: bool = False,
) -> list[TermCount]:
    """Count the input's terms, and return each group's `top` commonest or most distinctive."""
    if distinctive and not by:
        raise InputError("--distinctive compares groups. Name their column with --by.")
    refuse_unused(settings, "terms")
    settings = replace(settings, text=self_contained(with_long_stop_list(settings.text)))
    cuts = replace(with_terms_listed(settings.vocabulary), max_terms=top, hash_buckets=None)

    def count(planner: Planner) -> _Tops | None:
        corpus = planner.open(inputs, Wanted(group=by, group_may_be_list=True))
        job = planner.start([corpus])
        text = with_corpus_language(job, corpus, settings).text
        counted = counted_afresh(job.route, corpus, text, EVERY_SPELLING)
        progress.step("Counting words", "count")
        step = partial(_totals, bucket_count(counted.size))
        tops = counted.reduce_buckets(
            step, partial(_most_distinctive if distinctive else _commonest, cuts)
        )
        overall = tops and tops.overall
        irregular = irregular_totals(overall.irregular) if overall else {}
        rows = overall.rows if overall else 0
        check_all_read(corpus.unfiltered(), rows + filtered_rows(irregular))
        for note in [*corpus.notes, *input_remarks(irregular, corpus.skipped)]:
            log.warning(note)
        return tops

    tops = run_job(settings, inputs, progress, count)
    if tops is None or tops.overall is None or tops.sizes is None:
        return []
    if distinctive and len(+tops.sizes.occurrences) == 1:
        raise InputError(
            f"Only one value of {by!r} has any words, so there is nothing to compare it with. "
            "Choose another --by, or leave out --distinctive."
        )
    rows = tops.terms.table.to_pylist()
    rows.sort(key=lambda row: (row["group"] is None, row["group"]))
    spellings = Spellings.of(tops.overall.spellings.sums.table())
    words = spellings.words([row["term"] for row in rows])
    kind = DistinctiveTerm if distinctive else GroupTermCount if by else TermCount
    names = [field.name for field in fields(kind) if field.name != "word"]
    found = [
        kind(word=word, **{name: row[name] for name in names})
        for row, word in zip(rows, words, strict=True)
    ]
    doc_counts = Counter[str]()
    for term in found:
        doc_counts[term.word] += term.doc_count
    for hint in html_hint(doc_counts, tops.overall.rows, settings.text):
        log.warning(hint)
    return found


@dataclass(frozen=True)
class _Overall(Composite):
    """What does not belong to one hash bucket of terms."""

    rows: int
    irregular: Sums
    spellings: SpellingTotals


@dataclass(frozen=True)
class _GroupSizes:
    documents: Counter[Any]
    occurrences: Counter[Any]  # Of all terms together.
    corpus_size: int  # Likewise, and of all rows, each once.

    def merge(self, other: "_GroupSizes") -> "_GroupSizes":
        return _GroupSizes(
            _checked(self.documents + other.documents),
            self.occurrences + other.occurrences,
            self.corpus_size + other.corpus_size,
        )


@dataclass(frozen=True)
class _Bucket(Composite):
    totals: Sums
    sizes: _GroupSizes
    overall: _Overall | None  # Only in the first bucket.


@dataclass(frozen=True)
class _Tops(Composite):
    terms: TopTerms
    sizes: _GroupSizes | None  # Every bucket has the same, so only the first one gives them.
    overall: _Overall | None

    @classmethod
    def of(cls, terms: TopTerms, bucket: _Bucket) -> "_Tops":
        return cls(terms, bucket.sizes if bucket.overall else None, bucket.overall)


def _totals(buckets: int, batches: Iterator[CountedDocuments]) -> Iterator[tuple[int, _Bucket]]:
    found: _Bucket | None = None
    for batch in batches:
        found = found.merge(_by_group(batch)) if found else _by_group(batch)
    if found:
        for number, totals in enumerate(in_buckets(found.totals, buckets)):
            yield number, _Bucket(totals, found.sizes, None if number else found.overall)


def _by_group(batch: CountedDocuments) -> _Bucket:
    values = batch.column(GROUP) if GROUP in batch.rows.column_names else pa.repeat(0, len(batch))
    rows, values = _memberships(values)
    groups = values.dictionary_encode(null_encoding="encode")
    numbers, names = groups.indices.to_numpy(), groups.dictionary
    documents = _checked(
        Counter(dict(zip(names.to_pylist(), np.bincount(numbers).tolist(), strict=True)))
    )
    shape, is_further = (len(names), len(batch)), np.diff(rows, prepend=-1) == 0
    members = csr_matrix((np.ones(len(rows), np.int64), (numbers, rows)), shape)
    term_counts, doc_counts = (
        members @ m for m in (batch.counts.matrix, batch.counts.matrix.sign())
    )
    cells, once = term_counts.tocoo(), term_counts.data
    if is_further.any():  # Doubling the further groups leaves the same cells in the same order.
        doubled = csr_matrix((1 + is_further.astype(np.int64), (numbers, rows)), shape)
        once = 2 * term_counts.data - (doubled @ batch.counts.matrix).data
    columns = {
        "group": names.take(cells.row),
        "term": batch.counts.terms.take(cells.col),
        "term_count": term_counts.data,
        "doc_count": doc_counts.data,  # The same cells in the same order.
        "once": once,  # A row's terms count here only in its first group.
    }
    occurrences = zip(names.to_pylist(), term_counts.sum(axis=1).A1.tolist(), strict=True)
    spellings = SpellingTotals(Sums(batch.counts.spellings, ["term"]))
    return _Bucket(
        Sums(pa.table(columns), ["group", "term"], folded=True),
        _GroupSizes(documents, Counter(dict(occurrences)), int(once.sum())),
        _Overall(len(batch), irregular_sums(batch.irregular), spellings),
    )


def _memberships(values: pa.Array) -> tuple[Ints, pa.Array]:
    """Pair rows with their groups. A row is in each group of its list, or else in that of null."""
    if not pa.types.is_list(values.type):
        return np.arange(len(values)), values
    lists = RowLabels(values)
    without = np.flatnonzero(lists.sizes() == 0)
    groups = pa.concat_arrays([lists.flat(), pa.nulls(len(without), values.type.value_type)])
    return np.concatenate([lists.flat_rows(), without]), groups


def _checked(documents: Counter[Any]) -> Counter[Any]:
    if len(documents) > _MOST_GROUPS:
        raise InputError(
            f"The --by column has over {_MOST_GROUPS:,} distinct values, which is the limit. "
            "Choose a column with fewer."
        )
    return documents


def _commonest(cuts: VocabularySettings, bucket: _Bucket) -> _Tops:
    allowed = _allowed(bucket.totals.table().drop_columns("once"), bucket.sizes, cuts)
    most = len(cuts.terms) if cuts.terms else cuts.max_terms
    return _Tops.of(TopTerms.of(allowed, "term_count", most), bucket)


def _most_distinctive(cuts: VocabularySettings, bucket: _Bucket) -> _Tops:
    """Compare each group with the rest. A bucket has all the groups' counts of its own terms."""
    table, sizes = bucket.totals.table(), bucket.sizes
    numbers = whole(table["term"]).dictionary_encode().indices.to_numpy()
    overall = np.bincount(numbers, table["once"].to_numpy())[numbers].astype(np.int64)
    allowed = _allowed(table.append_column("overall", pa.array(overall)), sizes, cuts)
    inside, everywhere = allowed["term_count"].to_numpy(), allowed["overall"].to_numpy()
    group_sizes = _of_each_group(allowed, sizes.occurrences)
    keyness = log_likelihood(inside, everywhere, group_sizes, sizes.corpus_size)
    scored = allowed.drop_columns(["once", "overall"]).append_column("keyness", pa.array(keyness))
    return _Tops.of(TopTerms.of(scored, "keyness", cuts.max_terms), bucket)


def _allowed(totals: pa.Table, sizes: _GroupSizes, cuts: VocabularySettings) -> pa.Table:
    """Keep the terms that the user has listed, or else those that pass their group's cut-offs."""
    if cuts.terms:
        return totals.filter(pc.is_in(totals["term"], strings(cuts.terms)))
    documents = _of_each_group(totals, sizes.documents)
    rare, common = cut_offs(totals["doc_count"].to_numpy(), documents, cuts)
    return totals.filter(~(rare | common))


def _of_each_group(totals: pa.Table, by_group: Counter[Any]) -> Ints:
    """Give each row of the totals the number that its group has."""
    groups = whole(totals["group"]).dictionary_encode(null_encoding="encode")
    numbers = np.array([by_group[group] for group in groups.dictionary.to_pylist()], np.int64)
    return numbers[groups.indices.to_numpy()]
