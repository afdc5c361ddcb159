"""Step 2: reduce term and document frequencies, and account for every row."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bowspark.engines.base import Batches, Keyed, States, merge_into
from bowspark.features.candidates import Candidates, countable
from bowspark.features.census import Census
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import bucket_count, frequencies, in_buckets, no_frequencies
from bowspark.features.holdout import Holdout, Split
from bowspark.features.spellings import Spellings, SpellingTotals, no_spellings
from bowspark.features.sums import Sums, Total
from bowspark.features.twins import LabelledHashes
from bowspark.settings import VocabularySettings


@dataclass(frozen=True)
class Survey:
    holdout: Holdout
    census: Census
    candidates: Candidates
    spellings: Spellings
    conflicts: int  # Texts that have more than one label.


def survey(
    counted: Batches[CountedDocuments], holdout: Holdout, settings: VocabularySettings, cores: int
) -> Survey | None:
    """None when there are no rows."""
    step = partial(_totals, holdout, settings, bucket_count(cores))
    states = counted.reduce(step, then=partial(_cut_off, settings))
    if "census" not in states:
        return None
    census: Census = states["census"]
    if holdout.needs_label and (exempt := census.labels_only_held_out()):
        return survey(counted, replace(holdout, exempt=tuple(exempt)), settings, cores)
    spellings = Spellings.of(states["spellings"].sums.table())
    return Survey(holdout, census, states["terms"], spellings, states.get("twins", Total(0)).value)


@dataclass(frozen=True)
class _Bucket:
    """Every task adds its training rows to every bucket, which `max_doc_share` needs."""

    totals: Sums
    documents: int

    def merge(self, other: "_Bucket") -> "_Bucket":
        return _Bucket(self.totals.merge(other.totals), self.documents + other.documents)


def _totals(
    holdout: Holdout,
    settings: VocabularySettings,
    buckets: int,
    batches: Iterator[CountedDocuments],
) -> Iterator[Keyed]:
    states: States = {}
    twins = LabelledHashes([])
    totals, spellings, documents = no_frequencies(), no_spellings(), 0
    for batch in batches:
        splits = holdout.splits(batch)
        training = batch.counts.filter(splits == Split.TRAIN)
        totals.merge(frequencies(countable(training, settings)))
        documents += training.matrix.shape[0]
        merge_into(states, [("census", Census.of(batch, splits))])
        if holdout.needs_label:
            twins.merge(LabelledHashes.of(batch))
        spellings.merge(Sums(batch.counts.spellings, ["term"]))
    yield from states.items()
    yield "spellings", SpellingTotals(spellings).trimmed()
    for number, part in enumerate(in_buckets(totals, buckets)):
        yield number, _Bucket(part, documents)
    yield from enumerate(twins.in_buckets(buckets) if twins.parts else (), buckets)


def _cut_off(settings: VocabularySettings, key: Hashable, state: Any) -> Keyed:
    if key in ("census", "spellings"):
        return key, state
    if isinstance(state, LabelledHashes):
        return "twins", Total(state.conflicts())
    return "terms", Candidates.of(state.totals.table(), state.documents, settings)
