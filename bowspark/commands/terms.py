"""`terms`: list the commonest terms, or those that set each value of a column apart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import Ints, consecutive_groups, whole
from bowspark.engines.base import merge_into
from bowspark.errors import InputError
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import (
    FREQUENCIES,
    Candidates,
    bucket_count,
    in_buckets,
    with_terms_listed,
)
from bowspark.features.irregular import (
    filtered_rows,
    input_remarks,
    irregular_sums,
    irregular_totals,
)
from bowspark.features.keyness import KeyTerms, log_likelihood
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
    if tops is None or tops.overall is None:
        return []
    groups = tops.groups.by_value
    if distinctive and len(groups) == 1:
        raise InputError(
            f"Only one value of {by!r} has any words, so there is nothing to compare it with. "
            "Choose another --by, or leave out --distinctive."
        )
    spellings, found = Spellings.of(tops.overall.spellings.sums.table()), list[TermCount]()
    kind = DistinctiveTerm if distinctive else GroupTermCount if by else TermCount
    for group in sorted(groups, key=lambda value: (value is None, value)):
        ranked, named = _in_order(groups[group]), {"group": group} if by else {}
        words = spellings.words(ranked["term"].to_pylist())
        rows = zip(ranked.to_pylist(), words, strict=True)
        found += [kind(**row, word=word, **named) for row, word in rows]
    doc_counts = Counter[str]()
    for term in found:
        doc_counts[term.word] += term.doc_count
    for hint in html_hint(doc_counts, tops.overall.rows, settings.text):
        log.warning(hint)
    return found


def _in_order(terms: Candidates | KeyTerms) -> pa.Table:
    if isinstance(terms, KeyTerms):
        return terms.table
    return terms.best(terms.most).sort_by([("term_count", "descending"), ("term", "ascending")])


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
class _GroupTerms:
    by_value: dict[Any, Any]  # Candidates or KeyTerms.

    def merge(self, other: "_GroupTerms") -> "_GroupTerms":
        return _GroupTerms(merge_into(self.by_value, other.by_value.items()))


@dataclass(frozen=True)
class _Tops(Composite):
    groups: _GroupTerms
    overall: _Overall | None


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
    groups = {
        group: Candidates.of(rows.select(FREQUENCIES.names), bucket.sizes.documents[group], cuts)
        for group, rows in _each_group(bucket.totals.table())
    }
    return _Tops(_GroupTerms(groups), bucket.overall)


def _most_distinctive(cuts: VocabularySettings, bucket: _Bucket) -> _Tops:
    """Compare each group with the rest. A bucket has all the groups' counts of its own terms."""
    table, sizes = bucket.totals.table(), bucket.sizes
    numbers = whole(table["term"]).dictionary_encode().indices.to_numpy()
    overall = np.bincount(numbers, table["once"].to_numpy())[numbers].astype(np.int64)
    every_term, corpus_size = replace(cuts, max_terms=len(table)), sizes.corpus_size
    groups = {}
    for group, rows in _each_group(table.append_column("overall", pa.array(overall))):
        allowed = Candidates.of(rows, sizes.documents[group], every_term).table
        inside, everywhere = allowed["term_count"].to_numpy(), allowed["overall"].to_numpy()
        keyness = log_likelihood(inside, everywhere, sizes.occurrences[group], corpus_size)
        scored = allowed.select(FREQUENCIES.names).append_column("keyness", pa.array(keyness))
        groups[group] = KeyTerms.of(scored, cuts.max_terms)
    return _Tops(_GroupTerms(groups), bucket.overall)


def _each_group(table: pa.Table) -> Iterator[tuple[Any, pa.Table]]:
    yield from consecutive_groups(table.take(pc.sort_indices(table["group"])), "group")
