"""Step 2: reduce term and document frequencies, and account for every row."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Any

from bowspark.engines.base import Batches, Keyed
from bowspark.features.candidates import Candidates, countable
from bowspark.features.census import Census
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import bucket_count, frequencies, in_buckets
from bowspark.features.holdout import Holdout, Split
from bowspark.features.spellings import Spellings, SpellingTotals
from bowspark.features.sums import Sums
from bowspark.features.twins import LabelledHashes
from bowspark.models.sample import validation_share
from bowspark.settings import VocabularySettings

_MOST_WAITING_TERMS = 500_000


@dataclass(frozen=True)
class Survey:
    holdout: Holdout
    census: Census
    candidates: Candidates
    spellings: Spellings
    conflicts: int  # Texts that have more than one label.

    @property
    def validation_share(self) -> float:
        rows, cells = (self.census.total(name, Split.TRAIN) for name in ("rows", "cells"))
        return validation_share(rows, cells, len(self.census.classes()))


def survey(
    counted: Batches[CountedDocuments], holdout: Holdout, settings: VocabularySettings
) -> Survey | None:
    """None when there are no rows."""
    step = partial(_tallies, holdout, settings, bucket_count(counted.size))
    states = counted.reduce(step, then=partial(_cut_off, settings))
    if not states:
        return None
    census, found = states["census"], states["findings"]
    if holdout.needs_label and (exempt := census.labels_only_held_out()):
        return survey(counted, replace(holdout, exempt=tuple(exempt)), settings)
    spellings = Spellings.of(found.spellings.sums.table())
    return Survey(holdout, census, found.candidates, spellings, found.conflicts)


@dataclass(frozen=True)
class _Tally:
    """Of some batches, or of one hash bucket of them."""

    terms: Sums
    spellings: Sums
    texts: LabelledHashes
    documents: int  # Every bucket has all the training rows, which `max_doc_share` needs.

    def merge(self, other: "_Tally") -> "_Tally":
        return _Tally(
            self.terms.merge(other.terms),
            self.spellings.merge(other.spellings),
            self.texts.merge(other.texts),
            self.documents + other.documents,
        )

    def in_buckets(self, count: int) -> Iterator[Keyed]:
        parts = (in_buckets(self.terms, count), in_buckets(self.spellings, count))
        return enumerate(map(_Tally, *parts, self.texts.in_buckets(count), repeat(self.documents)))


@dataclass(frozen=True)
class _Findings:
    """What is left of a tally for the driver. Its size has a bound, whatever the input."""

    candidates: Candidates
    spellings: SpellingTotals
    conflicts: int

    def merge(self, other: "_Findings") -> "_Findings":
        return _Findings(
            self.candidates.merge(other.candidates),
            self.spellings.merge(other.spellings),
            self.conflicts + other.conflicts,
        )


def _tallies(
    holdout: Holdout,
    settings: VocabularySettings,
    buckets: int,
    batches: Iterator[CountedDocuments],
) -> Iterator[Keyed]:
    waiting: _Tally | None = None
    for batch in batches:
        splits = holdout.splits(batch)
        yield "census", Census.of(batch, splits)
        training = batch.counts.filter(splits == Split.TRAIN)
        tally = _Tally(
            frequencies(countable(training, settings)),
            Sums(batch.counts.spellings, ["term"]),
            LabelledHashes.of(batch) if holdout.needs_label else LabelledHashes.none(),
            training.matrix.shape[0],
        )
        waiting = waiting.merge(tally) if waiting else tally
        if waiting.terms.size > _MOST_WAITING_TERMS:
            yield from waiting.in_buckets(buckets)
            waiting = None
    yield from waiting.in_buckets(buckets) if waiting else ()


def _cut_off(settings: VocabularySettings, key: Hashable, state: Any) -> Keyed:
    if key == "census":
        return key, state
    candidates = Candidates.of(state.terms.table(), state.documents, settings)
    return "findings", _Findings(
        candidates, SpellingTotals(state.spellings).trimmed(), state.texts.conflicts()
    )
