"""Score every row by a model that never saw it, and write how much its label is in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Mask
from bowspark.features.census import Census
from bowspark.features.documents import PARTITION
from bowspark.features.frequencies import commonest
from bowspark.features.holdout import Holdout
from bowspark.features.summaries import SummaryPlan
from bowspark.lake.count_cache import CountCache
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.sink import Sink
from bowspark.models.classifier import MOST_SCORES_AT_ONCE, Classifier
from bowspark.models.doubt import doubts, multilabel_doubts
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.pipeline.classifier import Fitted, fit, limit_model_size, plan_weights
from bowspark.pipeline.count import count
from bowspark.pipeline.cross_fit import cross_fit, fold_numbers
from bowspark.pipeline.job import Job
from bowspark.pipeline.label_kind import with_label_kind
from bowspark.pipeline.language import with_corpus_language
from bowspark.pipeline.solve import Scorer
from bowspark.pipeline.vectors import VectorBatch, Weighed, weigh
from bowspark.pipeline.vocabulary import Narrowed, choose_vocabulary
from bowspark.settings import Settings
from bowspark.states import Composite

_LISTED_ROWS = 10
# An audit holds a model for each fold, so each gets this much of `model.max_cells`.
_SHARE_OF_CELLS = 1 / 8


@dataclass(frozen=True)
class DoubtfulRow:
    """A row that is worth a look."""

    id: Any
    label: Any
    prediction: Any
    probability: Any
    doubt: float


@dataclass(frozen=True)
class MostDoubtful:
    """The rows with the most doubt so far, as a state that merges."""

    rows: list[DoubtfulRow]

    @classmethod
    def of(cls, audited: pa.Table, among: Mask) -> "MostDoubtful":
        """Take the most doubtful of the chosen rows of one batch."""
        doubt = audited["doubt"].to_numpy() * among
        top = np.argsort(-doubt, kind="stable")[:_LISTED_ROWS]
        rows = audited.select(list(DoubtfulRow.__annotations__)).take(top[doubt[top] > 0])
        return cls([DoubtfulRow(**row) for row in rows.to_pylist()])

    def merge(self, other: "MostDoubtful") -> "MostDoubtful":
        ranked = sorted(self.rows + other.rows, key=lambda row: (-row.doubt, str(row.id)))
        return MostDoubtful(ranked[:_LISTED_ROWS])


@dataclass(frozen=True)
class Findings(Composite):
    """What the summary of an audit says."""

    disagreements: int  # The labelled rows for which the model would choose otherwise.
    labelled: MostDoubtful
    unlabelled: MostDoubtful


@dataclass(frozen=True)
class Auditor:
    """A model of all labelled rows, and for each fold a scorer that did not see its rows."""

    classifier: Classifier
    fold_scorers: list[Scorer]

    def schema(self) -> pa.Schema:
        """Give the columns that an audit adds to each row."""
        label, share = self.classifier.labels.type, pa.float64()
        if isinstance(self.classifier, MultilabelClassifier):
            label, share = pa.list_(label), pa.list_(share)
        return pa.schema({"prediction": label, "probability": share, "doubt": pa.float64()})

    def columns(self, batch: VectorBatch, rows: slice) -> list[Any]:
        """Make those columns for some rows of a batch. A row without terms is in no doubt."""
        classifier, labels, given = (
            self.classifier,
            self.classifier.labels,
            batch.documents.labels(),
        )
        scores, is_empty = self._scores(batch, rows), ~batch.documents.has_terms()[rows]
        targets, is_labelled = given.indicator(labels)[rows], given.is_labelled()[rows]
        if isinstance(classifier, MultilabelClassifier):
            answers, shares = (
                classifier.multilabel_decision().chosen(scores).columns(labels, is_empty)
            )
            doubt = multilabel_doubts(scores, classifier.thresholds, targets, is_labelled)
        else:
            decision = classifier.decision()
            found = decision.predict(scores)
            answers, shares = (
                found.answers(labels, is_empty),
                pa.array(found.probabilities, mask=is_empty),
            )
            doubt = doubts(decision.calibrated(decision.shifted(scores)), targets, is_labelled)
        return [answers, shares, doubt * ~is_empty]

    def _scores(self, batch: VectorBatch, rows: slice) -> Floats:
        vectors, documents = batch.weighted.vectors[rows], batch.documents
        folds = fold_numbers(documents.column("text_hash").to_numpy()[rows], len(self.fold_scorers))
        folds[~documents.labels().is_labelled()[rows]] = len(self.fold_scorers)
        scores = np.empty((len(folds), len(self.classifier.labels)))
        for number, scorer in enumerate([*self.fold_scorers, self.classifier.scorer]):
            if (own := folds == number).any():
                scores[own] = scorer.scores(vectors[own])
        return scores


@dataclass(frozen=True)
class Prepared:
    """All that an audit has learned before it writes a row."""

    weighed: Weighed
    fitted: Fitted
    auditor: Auditor


def prepare_audit(job: Job, corpus: Corpus, cache: CountCache, settings: Settings) -> Prepared:
    """Train as `train` does, on all labelled rows, and then once more without each fold."""
    settings = with_corpus_language(job, corpus, settings)
    return with_label_kind(job, corpus, settings, partial(_prepare, job, corpus, cache))


def _prepare(job: Job, corpus: Corpus, cache: CountCache, settings: Settings) -> Prepared:
    summaries = SummaryPlan(0, settings.vocabulary.hash_buckets)
    counts = count(job, corpus, cache, settings.text, settings.model.max_classes, summaries)
    vocabulary = choose_vocabulary(job, counts, Holdout(0), settings, _limit_fold_sizes)
    weighed = weigh(job, counts, vocabulary, plan_weights(job, counts, vocabulary, settings), None)
    fitted = fit(job, weighed, settings.model, None)
    scorers = cross_fit(job, weighed, fitted, settings.model)
    return Prepared(weighed, fitted, Auditor(fitted.model.classifier, scorers))


def write_audit(job: Job, prepared: Prepared, names: dict[str, str], sink: Sink) -> Findings:
    """Write every row with its prediction and doubt. `names` has those of the input's columns."""
    job.progress.step("Scoring every row", "write")
    return prepared.weighed.batches.write(partial(_audited, prepared.auditor, names), sink)[0]


def _limit_fold_sizes(terms: pa.Table, census: Census, settings: Settings) -> Narrowed:
    narrowed = limit_model_size(terms, census, settings)
    if settings.vocabulary.hash_buckets or settings.vocabulary.terms:
        return narrowed
    most = int(settings.model.max_cells * _SHARE_OF_CELLS / len(census.classes()))
    return Narrowed(commonest(narrowed.terms, max(most, 1)))


def _audited(
    auditor: Auditor, names: dict[str, str], batches: Iterator[VectorBatch]
) -> Iterator[tuple[int, Findings] | pa.Table]:
    step = max(1, MOST_SCORES_AT_ONCE // len(auditor.classifier.labels))
    for batch in batches:
        for start in range(0, len(batch.documents), step):
            rows = slice(start, start + step)
            given, made = batch.documents.rows[rows], auditor.columns(batch, rows)
            columns = {new: given[old] for old, new in names.items()}
            columns |= dict(zip(auditor.schema().names, made, strict=True))
            table = pa.table(columns | {PARTITION: given[PARTITION]})
            is_labelled = batch.documents.labels().is_labelled()[rows]
            disagreements = int((is_labelled & (table["doubt"].to_numpy() > 0.5)).sum())
            most = (MostDoubtful.of(table, among) for among in (is_labelled, ~is_labelled))
            yield 0, Findings(disagreements, *most)
            yield table
