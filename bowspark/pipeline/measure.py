"""The measure step: score a model on labelled rows that it did not train on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from bowspark.engines.base import Batches
from bowspark.errors import InputError, listing
from bowspark.features.census import Census, RowCounts
from bowspark.features.documents import CountedDocuments, Documents, checked_texts
from bowspark.features.duplicates import Overlap, TextSample
from bowspark.features.holdout import Holdout, Split, Splitter
from bowspark.features.irregular import filtered_rows
from bowspark.features.labels import RowLabels
from bowspark.features.text_hashes import text_hashes
from bowspark.features.typed_labels import ModelSpelling, relabelled, renaming, with_labels_renamed
from bowspark.lake.inputs.accounting import check_all_read
from bowspark.lake.inputs.columns import GROUP
from bowspark.lake.inputs.corpus import Corpus
from bowspark.models.explanations import Mistake, Mistakes
from bowspark.models.metrics import Metrics
from bowspark.models.model import Model
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.multilabel.metrics import LabelTally, ListedRows
from bowspark.models.tally import GroupMetrics, GroupTallies, PredictedRows, Tally
from bowspark.pipeline.count import CountedCorpus, counted_afresh
from bowspark.pipeline.job import Job
from bowspark.pipeline.vocabulary import ChosenVocabulary
from bowspark.settings.schema import ReportSettings
from bowspark.states import AnyOne, Composite

_QUOTED_CHARACTERS = 1_500
_MOST_TEST_TEXTS = 1_000_000


@dataclass(frozen=True)
class Scored:
    """How a model did on some rows. There are no metrics if none of them had a label."""

    rows: RowCounts = field(default_factory=RowCounts)
    metrics: Metrics | None = None
    irregular: dict[str, int] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)
    texts: TextSample | None = None
    overlap: Overlap | None = None  # With the texts that the model trained on, where known.
    groups: list[GroupMetrics] = field(default_factory=list)  # If the rows have a `--by` column.


@dataclass(frozen=True)
class Measured:
    """A run's measurement, with the texts of its mistakes if the report is to quote them."""

    scored: Scored
    quotes: dict[int, str] = field(default_factory=dict)  # Each mistake's text, by its hash.
    notes: list[str] = field(default_factory=list)


def measure(
    job: Job,
    model: Model,
    counts: CountedCorpus,
    vocabulary: ChosenVocabulary,
    test: Corpus | None,
    report: ReportSettings,
) -> Measured:
    """Score the model on `--test` if there is one, and otherwise on the held-out rows."""
    if test is None and vocabulary.survey.census.rows().held_out == 0:
        return Measured(Scored())
    job.progress.step("Measuring", "measure")
    if test is None:
        splitter = vocabulary.survey.splitter
        scored, notes = score(counts.held_out(splitter), model, splitter), []
    else:
        scored = score_corpus(job, test, model)
        if scored.metrics is None or scored.texts is None:
            raise InputError(
                f"The test set from {listing(test.names)} has no labelled row. "
                "Check --test or --test-where."
            )
        notes = _overlap_notes(counts.without_counts(), scored.texts)
    job.progress.counted(rows=scored.rows.held_out)
    quotes = quote(job, test or counts.corpus, model, scored.mistakes) if report.examples else {}
    return Measured(scored, quotes, notes)


def score_corpus(
    job: Job, corpus: Corpus, model: Model, trained_texts: TextSample | None = None, top: int = 1
) -> Scored:
    """Read a corpus, and score the model on every labelled row of it."""
    counted = spelled_for(model, corpus, counted_afresh(job.route, corpus, model.vectorizer.text))
    scored = score(counted, model, Holdout(1.0), trained_texts, top)
    check_all_read(corpus.unfiltered(), scored.rows.read + filtered_rows(scored.irregular))
    return scored


def spelled_for(
    model: Model, corpus: Corpus, counted: Batches[CountedDocuments]
) -> Batches[CountedDocuments]:
    """Spell the labels of a corpus's rows as the model does, unless they are to be exact."""
    reading, labels = corpus.label_reading, model.labels
    if reading.is_exact:
        return counted
    if reading.class_names and not any(isinstance(label, str) for label in labels):
        numbers = {name: str(number) for number, name in enumerate(reading.class_names)}
        counted = counted.map(partial(with_labels_renamed, renaming(numbers)))
    return counted.map(partial(relabelled, ModelSpelling.of(labels)))


def score(
    counted: Batches[CountedDocuments],
    model: Model,
    splitter: Splitter,
    trained_texts: TextSample | None = None,
    top: int = 1,
) -> Scored:
    """Score the model on the rows that the splitter holds out."""
    found = counted.total(partial(_scores, model, splitter, trained_texts, top))
    if found is None:
        return Scored()
    metrics = found.tally.metrics(model.classifier, top)
    if metrics and (surplus := _surplus_blanks(found.blank, splitter)):
        metrics = metrics.without_unanswered(surplus)
    return Scored(
        rows=found.census.rows(),
        metrics=metrics,
        irregular=found.census.irregular(),
        mistakes=found.mistakes.worst,
        texts=found.texts,
        overlap=found.overlap,
        groups=found.groups.metrics(model.classifier) if found.groups else [],
    )


def quote(job: Job, corpus: Corpus, model: Model, mistakes: list[Mistake]) -> dict[int, str]:
    """Fetch the start of each mistake's text, by its hash. Counts hold no text, so this rereads."""
    if not mistakes:
        return {}
    documents = job.route.documents(corpus, model.vectorizer.text)
    found = documents.reduce_by_key(partial(_starts, {mistake.text_hash for mistake in mistakes}))
    return {text_hash: start.value for text_hash, start in found.items()}


@dataclass(frozen=True)
class _Scores(Composite):
    census: Census
    tally: Tally | LabelTally
    groups: GroupTallies | None
    mistakes: Mistakes
    texts: TextSample
    overlap: Overlap | None
    blank: int  # The measured rows whose text is blank.


def _scores(
    model: Model,
    splitter: Splitter,
    trained_texts: TextSample | None,
    top: int,
    batch: CountedDocuments,
) -> _Scores:
    classifier, splits = model.classifier, splitter.splits(batch)
    held = batch.filter(splits == Split.TEST)
    vectors = model.vectorizer.vectors(held.counts)
    labels = held.labels().read_as(classifier.labels)
    rows: PredictedRows | ListedRows
    if isinstance(classifier, MultilabelClassifier):
        rows = ListedRows.of(labels, vectors, held.are_blank(), classifier, top)
    else:
        rows = PredictedRows(labels.single(), classifier.predict(vectors, top), held.are_blank())
    hashes = held.column("text_hash").to_numpy()[held.has_terms()]
    has_groups, wrong = GROUP in held.rows.column_names, rows.mistakes(classifier.labels)
    return _Scores(
        census=Census.of(batch, splits),
        tally=rows.tally(classifier),
        groups=GroupTallies.of(held.column(GROUP), rows, classifier) if has_groups else None,
        mistakes=Mistakes.of(held, vectors, *wrong, classifier, model.vectorizer),
        texts=TextSample.of(hashes, _MOST_TEST_TEXTS),
        overlap=trained_texts.overlap(hashes) if trained_texts else None,
        blank=int(held.are_blank().sum()),
    )


def _surplus_blanks(blank: int, splitter: Splitter) -> int:
    """Count the blank texts that are held out beyond the holdout's share of them.

    They all hash alike, so every holdout takes them all, and would understate the coverage. No
    split could part them alike on every engine, since a table's rows may have nothing else.
    """
    share = splitter.share if isinstance(splitter, Holdout) else 1
    return blank - math.ceil(round(share * blank, 6))


def _overlap_notes(training: Batches[pa.Table], tested: TextSample) -> list[str]:
    def overlap_of(rows: pa.Table) -> Overlap:
        return tested.overlap(rows["text_hash"].to_numpy()[RowLabels.of(rows).is_labelled()])

    overlap = training.total(overlap_of)
    if not (overlap and overlap.found):
        return []
    return [f"Training rows whose text is also in --test, which flatters: {overlap}."]


def _starts(wanted: set[int], batches: Iterator[Documents]) -> Iterator[tuple[int, AnyOne[str]]]:
    for batch in batches:
        texts, _ = checked_texts(batch)
        rows = {h: row for row, h in enumerate(text_hashes(texts).tolist()) if h in wanted}
        for text_hash, row in rows.items():
            yield text_hash, AnyOne(texts[row].as_py()[:_QUOTED_CHARACTERS])
