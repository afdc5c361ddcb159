"""Step 2: reduce term and document frequencies, and account for every row."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bowspark.engines.base import Batches, Keyed, States, merge_into
from bowspark.features.census import Census
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import frequencies, in_buckets, no_frequencies
from bowspark.features.holdout import Holdout, Split
from bowspark.features.sums import Sums
from bowspark.features.vocabulary import Candidates
from bowspark.settings import VocabularySettings

_BUCKETS_FOR_A_CORE = 8
_MOST_BUCKETS = 4096


@dataclass(frozen=True)
class Survey:
    holdout: Holdout
    census: Census
    candidates: Candidates


def survey(
    counted: Batches[CountedDocuments], holdout: Holdout, settings: VocabularySettings, cores: int
) -> Survey | None:
    """None when there are no rows."""
    buckets = min(cores * _BUCKETS_FOR_A_CORE, _MOST_BUCKETS)
    states = counted.reduce(partial(_totals, holdout, buckets), then=partial(_cut_off, settings))
    if "census" not in states:
        return None
    census: Census = states["census"]
    if holdout.needs_label and (exempt := census.labels_only_held_out()):
        return survey(counted, replace(holdout, exempt=tuple(exempt)), settings, cores)
    return Survey(holdout, census, states.get("terms") or Candidates.none())


@dataclass(frozen=True)
class _Bucket:
    """Every task adds its training rows to every bucket, which `max_doc_share` needs."""

    totals: Sums
    documents: int

    def merge(self, other: "_Bucket") -> "_Bucket":
        return _Bucket(self.totals.merge(other.totals), self.documents + other.documents)


def _totals(holdout: Holdout, buckets: int, batches: Iterator[CountedDocuments]) -> Iterator[Keyed]:
    states: States = {}
    totals, documents = no_frequencies(), 0
    for batch in batches:
        splits = holdout.splits(batch)
        training = batch.counts.filter(splits == Split.TRAIN)
        totals.merge(frequencies(training))
        documents += training.matrix.shape[0]
        merge_into(states, [("census", Census.of(batch, splits))])
    yield from states.items()
    for number, part in enumerate(in_buckets(totals, buckets)):
        yield number, _Bucket(part, documents)


def _cut_off(settings: VocabularySettings, key: Hashable, state: Any) -> Keyed:
    if key == "census":
        return key, state
    return "terms", Candidates.of(state.totals.table(), state.documents, settings)
