"""The tune step: search for better settings on a bounded sample of the training rows."""

from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import whole
from bowspark.engines.base import Batches
from bowspark.features.documents import Documents, checked_texts
from bowspark.features.holdout import Holdout
from bowspark.features.labels import RowLabels
from bowspark.features.text_hashes import text_hashes
from bowspark.features.typed_labels import with_labels_merged
from bowspark.lake.inputs.corpus import Corpus
from bowspark.machine import usable_cores
from bowspark.models.classifier import class_weights
from bowspark.models.objective import Objective
from bowspark.models.sample import sampled
from bowspark.models.trials import Trials
from bowspark.models.tuning import Placing, Search
from bowspark.pipeline.job import Job
from bowspark.settings import Settings
from bowspark.settings.loading import with_values
from bowspark.text.analyzer import self_contained

_MOST_ROWS = 100_000
_MOST_BYTES = 50 * 10**6
_MOST_THREADS = 4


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
    size = documents.total(partial(_size, holdout))
    rows = _sample(documents, holdout, size) if size and size.rows else None
    if rows and corpus.label_reading.is_typed:
        rows = with_labels_merged(rows)
    if not (size and rows):
        return Tuned(settings)  # There is nothing to validate on, and a later step says why.
    labels, model = RowLabels.of(rows), settings.model
    classes = labels.classes()
    suit_model = (
        len(classes) > 0 if model.multi_label else labels.has_one_a_row() and len(classes) > 1
    )
    if not suit_model or len(classes) > model.max_classes:
        return Tuned(settings)  # A later step refuses these labels, or needs no choice.
    targets, names = labels.indicator(classes), classes.to_pylist()
    class_rows = targets.getnnz(axis=0).astype(float)
    weights = class_weights(model.class_weights, names, class_rows, checked=False)
    trials = Trials(whole(rows["text"]), targets, weights)
    if not trials.folds:
        return Tuned(settings)
    objective = Objective.of(model, names, class_rows, weights)
    threads = min(usable_cores(), _MOST_THREADS)
    leaderboard = Search(trials, settings, objective, threads, size.longest).leaderboard()
    best = with_values(settings, leaderboard[0].changes)
    return Tuned(replace(best, text=self_contained(best.text)), leaderboard)


@dataclass(frozen=True)
class _Size:
    rows: int  # Of the training rows.
    text_bytes: int
    longest: int  # Of all rows.

    def merge(self, other: "_Size") -> "_Size":
        longest = max(self.longest, other.longest)
        return _Size(self.rows + other.rows, self.text_bytes + other.text_bytes, longest)


@dataclass(frozen=True)
class _Rows:
    table: pa.Table

    def merge(self, other: "_Rows") -> "_Rows":
        return _Rows(pa.concat_tables([self.table, other.table]))


def _training_rows(holdout: Holdout, documents: Documents) -> pa.Table:
    texts, _ = checked_texts(documents)
    hashes, labels = text_hashes(texts), RowLabels.of(documents.rows)
    table = pa.table({"text": texts, "label": labels.values, "hash": hashes})
    return table.filter(labels.is_labelled() & ~holdout.holds(hashes))


def _size(holdout: Holdout, documents: Documents) -> _Size:
    training, lengths = _training_rows(holdout, documents), pc.binary_length(documents.texts)
    return _Size(len(training), training["text"].nbytes, pc.max(lengths).as_py() or 0)


def _sample(documents: Batches[Documents], holdout: Holdout, size: _Size) -> pa.Table | None:
    """Bring as many rows to the driver as the limits allow."""
    share = min(_MOST_ROWS / size.rows, _MOST_BYTES / size.text_bytes)
    training = documents.map(partial(_training_rows, holdout))
    rows = training.total(lambda t: _Rows(t.filter(sampled(t["hash"].to_numpy(), share))))
    return rows.table if rows else None
