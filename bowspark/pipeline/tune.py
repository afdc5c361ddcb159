"""The tune step: search for better settings on a bounded sample of the training rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import whole
from bowspark.features.documents import WEIGHT, Documents, checked_texts, weights_of
from bowspark.features.holdout import Holdout
from bowspark.features.labels import RowLabels
from bowspark.features.text_hashes import text_hashes
from bowspark.features.typed_labels import merges_of, renamed, renaming
from bowspark.lake.inputs.corpus import Corpus
from bowspark.machine import usable_cores
from bowspark.models.classifier import class_weights
from bowspark.models.objective import Objective
from bowspark.models.sample import Shares, sampled
from bowspark.models.trials import Trials
from bowspark.models.tuning import Placing, Search
from bowspark.pipeline.job import Job
from bowspark.settings import Settings
from bowspark.settings.loading import with_values
from bowspark.text.analyzer import self_contained

_MOST_ROWS = 100_000
_MOST_BYTES = 50 * 10**6
_MOST_THREADS = 4
_SPELLINGS_OF_A_LABEL = 10
Merges = dict[str, str | None]


@dataclass(frozen=True)
class Tuned:
    """The settings to train with, and the ranking from which they came."""

    settings: Settings
    leaderboard: list[Placing] = field(default_factory=list)


def tune(job: Job, corpus: Corpus, settings: Settings) -> Tuned:
    """Find the best settings if `--tune` was given. Otherwise return them as they are."""
    if not settings.tune.enabled:
        return Tuned(settings)
    documents = job.route.documents(corpus, settings.text)
    job.progress.step(f"Tuning, for up to {settings.tune.seconds:g} seconds", "tune")
    holdout = Holdout(settings.training.holdout)
    model = settings.model
    size = documents.total(partial(_size, holdout, model.max_classes))
    if not (size and size.rows and 0 < len(size.label_rows) <= size.most_labels):
        return Tuned(settings)  # There is nothing to validate on, and a later step says why.
    is_typed = corpus.label_reading.is_typed and isinstance(next(iter(size.label_rows)), str)
    merges = merges_of(size.label_rows) if is_typed else {}
    size = size.with_labels_merged(merges)
    names = sorted(size.label_rows)
    if not (1 if model.multi_label else 2) <= len(names) <= model.max_classes:
        return Tuned(settings)  # A later step refuses these labels, or needs no choice.
    shares = size.shares(names)
    sample = documents.total(partial(_sample, holdout, merges, names, shares))
    if not (sample and len(rows := sample.table)):
        return Tuned(settings)
    labels = RowLabels.of(rows)
    if not (model.multi_label or labels.has_one_a_row()):
        return Tuned(settings)
    targets = labels.indicator(pa.array(names, labels.flat().type))
    class_rows = np.array([size.label_rows[name] for name in names], float)
    totals = np.array([size.label_weights[name] for name in names], float)
    weights = class_weights(model.class_weights, names, totals, checked=False)
    trials = Trials(whole(rows["text"]), targets, weights_of(rows), weights, shares)
    if not trials.folds:
        return Tuned(settings)
    objective = Objective.of(model, names, class_rows, weights, totals)
    threads = min(usable_cores(), _MOST_THREADS)
    leaderboard = Search(trials, settings, objective, threads, size.longest).leaderboard()
    best = with_values(settings, leaderboard[0].changes)
    return Tuned(replace(best, text=self_contained(best.text)), leaderboard)


@dataclass(frozen=True)
class _Size:
    """How many training rows and bytes of text there are, in all and with each label."""

    rows: int
    text_bytes: int
    longest: int  # Of all rows, and not only those for training.
    label_rows: Counter[Any]
    label_bytes: Counter[Any]
    label_weights: Counter[Any]
    most_labels: int  # Past this they will be refused, so no more are gathered.

    def merge(self, other: "_Size") -> "_Size":
        if len(self.label_rows) <= self.most_labels:
            self.label_rows.update(other.label_rows)
            self.label_bytes.update(other.label_bytes)
            self.label_weights.update(other.label_weights)
        return replace(
            self,
            rows=self.rows + other.rows,
            text_bytes=self.text_bytes + other.text_bytes,
            longest=max(self.longest, other.longest),
        )

    def with_labels_merged(self, merges: Merges) -> "_Size":
        """Add up the spellings of each label, and drop the markers of a missing one."""
        merged = replace(self, label_rows=Counter(), label_bytes=Counter(), label_weights=Counter())
        for label, rows in self.label_rows.items():
            if (name := merges.get(label, label)) is not None:
                merged.label_rows[name] += rows
                merged.label_bytes[name] += self.label_bytes[label]
                merged.label_weights[name] += self.label_weights[label]
        return merged

    def shares(self, labels: list[Any]) -> Shares:
        """Choose the share of each label's rows that the limits allow."""

        def fitting(rows: int, text_bytes: int) -> float:
            return min(_MOST_ROWS / rows, _MOST_BYTES / max(text_bytes, 1))

        alone = [fitting(self.label_rows[label], self.label_bytes[label]) for label in labels]
        return Shares.topped_up(fitting(self.rows, self.text_bytes), np.array(alone))


@dataclass(frozen=True)
class _Rows:
    table: pa.Table

    def merge(self, other: "_Rows") -> "_Rows":
        return _Rows(pa.concat_tables([self.table, other.table]))


def _training_rows(holdout: Holdout, documents: Documents) -> pa.Table:
    texts, _ = checked_texts(documents)
    hashes, labels = text_hashes(texts), RowLabels.of(documents.rows)
    weights = weights_of(documents.rows)
    table = pa.table({"text": texts, "label": labels.values, "hash": hashes, WEIGHT: weights})
    return table.filter(labels.is_labelled() & ~holdout.holds(hashes) & (weights > 0))


def _size(holdout: Holdout, max_classes: int, documents: Documents) -> _Size:
    training = _training_rows(holdout, documents)
    labels, lengths = RowLabels.of(training), pc.binary_length(training["text"]).to_numpy()
    encoded = labels.flat().dictionary_encode()
    names, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    label_rows, label_bytes, label_weights = (
        Counter(dict(zip(names, np.bincount(codes, each).tolist(), strict=True)))
        for each in (None, lengths[labels.flat_rows()], weights_of(training)[labels.flat_rows()])
    )
    longest = pc.max(pc.binary_length(documents.texts)).as_py() or 0
    most_labels = max_classes * _SPELLINGS_OF_A_LABEL
    by_label = (label_rows, label_bytes, label_weights)
    return _Size(len(training), int(lengths.sum()), longest, *by_label, most_labels)


def _sample(
    holdout: Holdout, merges: Merges, names: list[Any], shares: Shares, documents: Documents
) -> _Rows:
    """Take a batch's part of the sample, with each label in the spelling that training will use."""
    rows = _training_rows(holdout, documents)
    labels = renamed(RowLabels.of(rows), renaming(merges))
    targets = labels.indicator(pa.array(names, labels.flat().type))
    is_taken = labels.is_labelled() & sampled(rows["hash"].to_numpy(), shares.of_rows(targets))
    table = pa.table({"text": rows["text"], "label": labels.values, WEIGHT: rows[WEIGHT]})
    return _Rows(table.filter(is_taken))
