"""`terms`: the commonest terms, overall or for each value of a column."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.engines.base import Keyed, States, merge_into
from bowspark.errors import InputError
from bowspark.features.candidates import Candidates, with_terms_listed
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import FREQUENCIES, bucket_count, in_buckets
from bowspark.features.irregular import input_remarks, irregular_sums, irregular_totals
from bowspark.features.spellings import Spellings, SpellingTotals
from bowspark.features.sums import Sums
from bowspark.lake.inputs.columns import GROUP, Wanted
from bowspark.lake.outputs.sink import stretches
from bowspark.progress import Progress, log
from bowspark.settings import Settings, VocabularySettings
from bowspark.text.analyzer import self_contained
from bowspark.workflows.counting import counted_afresh
from bowspark.workflows.job import Job, run_job

_MOST_GROUPS = 10_000
_EVERY_SPELLING = 2**31


@dataclass(frozen=True)
class TermCount:
    term: str
    word: str
    term_count: int
    doc_count: int


@dataclass(frozen=True, kw_only=True)
class GroupTermCount(TermCount):
    group: Any


def top_terms(
    inputs: Sequence[Any], top: int, by: str | None, settings: Settings, progress: Progress
) -> list[TermCount]:
    text = self_contained(settings.text)
    cuts = replace(with_terms_listed(settings.vocabulary), max_terms=top, hash_buckets=None)

    def count(job: Job) -> States:
        corpus = job.open(inputs, Wanted(group=by))
        route = job.route([corpus])
        counted = counted_afresh(route, corpus, text, _EVERY_SPELLING)
        progress.step("Counting words")
        states = counted.reduce(partial(_totals, bucket_count(counted.size)), partial(_best, cuts))
        irregular = irregular_totals(states["irregular"]) if states else {}
        for note in [*corpus.notes, *input_remarks(irregular, corpus.skipped)]:
            log.warning(note)
        return states

    states = run_job(settings, inputs, progress, count)
    if not states:
        return []
    spellings, found = Spellings.of(states["spellings"].sums.table()), list[TermCount]()
    groups: dict[Any, Candidates] = states["terms"].groups
    for group in sorted(groups, key=lambda value: (value is None, value)):
        ranked = (
            groups[group].best(top).sort_by([("term_count", "descending"), ("term", "ascending")])
        )
        terms, *counts = (ranked[name].to_pylist() for name in FREQUENCIES.names)
        rows = zip(terms, spellings.words(terms), *counts, strict=True)
        found += [GroupTermCount(*row, group=group) if by else TermCount(*row) for row in rows]
    return found


@dataclass(frozen=True)
class _Bucket:
    totals: Sums
    documents: Counter[Any]

    def merge(self, other: "_Bucket") -> "_Bucket":
        return _Bucket(self.totals.merge(other.totals), _checked(self.documents + other.documents))


@dataclass(frozen=True)
class _Tops:
    groups: States

    def merge(self, other: "_Tops") -> "_Tops":
        return _Tops(merge_into(self.groups, other.groups.items()))


def _totals(buckets: int, batches: Iterator[CountedDocuments]) -> Iterator[Keyed]:
    found: _Bucket | None = None
    for batch in batches:
        yield "irregular", irregular_sums(batch.irregular)
        yield "spellings", SpellingTotals(Sums(batch.counts.spellings, ["term"]))
        found = found.merge(_by_group(batch)) if found else _by_group(batch)
    if found:
        yield from enumerate(_Bucket(t, found.documents) for t in in_buckets(found.totals, buckets))


def _by_group(batch: CountedDocuments) -> _Bucket:
    values = batch.column(GROUP) if GROUP in batch.rows.column_names else pa.repeat(0, len(batch))
    groups = values.dictionary_encode(null_encoding="encode")
    numbers, names = groups.indices.to_numpy(), groups.dictionary
    documents = _checked(
        Counter(dict(zip(names.to_pylist(), np.bincount(numbers).tolist(), strict=True)))
    )
    members = csr_matrix(
        (np.ones(len(batch), np.int64), (numbers, np.arange(len(batch)))), (len(names), len(batch))
    )
    term_counts, doc_counts = (
        members @ m for m in (batch.counts.matrix, batch.counts.matrix.sign())
    )
    cells = term_counts.tocoo()
    columns = {
        "group": names.take(cells.row),
        "term": batch.counts.terms.take(cells.col),
        "term_count": term_counts.data,
        "doc_count": doc_counts.data,  # The same cells in the same order.
    }
    return _Bucket(Sums(pa.table(columns), ["group", "term"], folded=True), documents)


def _checked(documents: Counter[Any]) -> Counter[Any]:
    if len(documents) > _MOST_GROUPS:
        raise InputError(
            f"The --by column has over {_MOST_GROUPS:,} distinct values, which is the limit. "
            "Choose a column with fewer."
        )
    return documents


def _best(cuts: VocabularySettings, key: Hashable, state: Any) -> Keyed:
    if key in ("spellings", "irregular"):
        return key, state
    table = state.totals.table()
    table = table.take(pc.sort_indices(table["group"]))
    groups = {
        group: Candidates.of(rows.select(FREQUENCIES.names), state.documents[group], cuts)
        for group, rows in stretches(table, "group")
    }
    return "terms", _Tops(groups)
