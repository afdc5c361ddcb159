"""The weigh step: turn counts into vectors, write them, and add up each class in the same pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, whole
from bowspark.engines.base import Batches
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import SPLIT_NAMES, Split, Splitter
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.weighting import Weighted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.sink import Sink
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import Location
from bowspark.models.naive_bayes import ClassSums, Stripe
from bowspark.models.sample import Sample, sampled
from bowspark.pipeline.count import CountedCorpus
from bowspark.pipeline.job import Job
from bowspark.pipeline.vocabulary import ChosenVocabulary
from bowspark.settings import Settings
from bowspark.states import Composite


@dataclass(frozen=True)
class WeightPlan:
    """How counts become vectors, and what a classifier needs from the pass that makes them."""

    vectorizer: Vectorizer
    sums_classes: bool = False
    # The share of each class's training rows to validate on. That sample is drawn with the sums.
    sample_shares: Floats | None = None

    @classmethod
    def plain(cls, vocabulary: ChosenVocabulary, settings: Settings) -> "WeightPlan":
        """Plan the weights that the settings ask for, and nothing more."""
        return cls(Vectorizer.fit(vocabulary.terms, settings))


@dataclass(frozen=True)
class VectorBatch:
    """One batch of documents, with each one's split and vector."""

    documents: CountedDocuments
    splits: Ints
    weighted: Weighted

    def table(self) -> pa.Table:
        """Lay the batch out as the rows of a run's `vectors` folder."""
        rows = self.documents.rows.append_column("split", SPLIT_NAMES.take(self.splits))
        rows = rows.append_column("features", vector_column(self.weighted.vectors))
        return rows.append_column("norm", pa.array(self.weighted.norms))

    def training_classes(self, labels: pa.Array) -> Ints:
        """Return the class of each training row, and -1 for the other rows."""
        classes = self.documents.labels().class_numbers(labels)
        return np.where(self.splits == Split.TRAIN, classes, -1)


@dataclass(frozen=True)
class Weighed:
    """What a classifier is fitted from."""

    vocabulary: ChosenVocabulary
    plan: WeightPlan
    batches: Batches[VectorBatch]  # Made from the counts again for each pass over them.
    class_sums: Floats | None = None  # A row for each term and a column for each class.
    sample: Sample | None = None


def vector_sink(run: Location, corpus: Corpus) -> Sink:
    """Describe a run's `vectors` folder, which is partitioned like the input."""
    schema = pa.schema(
        [*corpus.schema, ("split", pa.string()), ("features", VECTOR), ("norm", pa.float64())]
    )
    return Sink(run / "vectors", schema, corpus.partition_keys, corpus.writers_of_a_partition())


def weigh(
    job: Job,
    counts: CountedCorpus,
    vocabulary: ChosenVocabulary,
    plan: WeightPlan,
    sink: Sink | None,
) -> Weighed:
    """Make every row's vector, write it to the sink if there is one, and add up what is planned."""
    job.progress.step("Writing vectors" if sink else "Weighing terms", "weigh")
    census = vocabulary.survey.census
    batches = counts.batches.map(partial(_vectors, vocabulary.survey.splitter, plan.vectorizer))
    class_sums, sample = None, None
    if plan.sums_classes:
        terms, labels = len(vocabulary.terms), whole(census.classes()["label"])
        step = partial(_class_parts, terms, labels, plan.sample_shares)
        parts = (
            batches.write_and_reduce(VectorBatch.table, sink, step)
            if sink
            else batches.reduce_by_key(step)
        )
        sample = parts.pop(_SAMPLE_KEY, _ClassPart()).sample
        class_sums = _joined(parts, ClassSums(terms, len(labels)))
    elif sink:
        batches.write_rows(VectorBatch.table, sink)
    if sink:
        sink.confirmed(census.rows().read)
    return Weighed(vocabulary, plan, batches, class_sums, sample)


def _vectors(splitter: Splitter, vectorizer: Vectorizer, batch: CountedDocuments) -> VectorBatch:
    known = vectorizer.vocabulary.project(batch.counts)
    return VectorBatch(batch, splitter.splits(batch), vectorizer.weigh_with_norms(known))


_SAMPLE_KEY = -1


@dataclass(frozen=True)
class _ClassPart(Composite):
    """One stripe of the class sums, under its number, or else the sample."""

    stripe: Stripe | None = None
    sample: Sample | None = None


def _class_parts(
    terms: int, labels: pa.Array, shares: Floats | None, batches: Iterator[VectorBatch]
) -> Iterator[tuple[int, _ClassPart]]:
    sums = ClassSums(terms, len(labels))
    for batch in batches:
        vectors, classes = batch.weighted.vectors, batch.training_classes(labels)
        sums.add(vectors, classes)
        hashes = batch.documents.column("text_hash").to_numpy()
        if shares is not None and (rows := (classes >= 0) & sampled(hashes, shares[classes])).any():
            sample = Sample.of(vectors[rows], classes[rows], hashes[rows])
            yield _SAMPLE_KEY, _ClassPart(sample=sample)
    for number, stripe in sums.stripes():
        yield number, _ClassPart(stripe)


def _joined(parts: dict[int, _ClassPart], sums: ClassSums) -> Floats:
    """Take the stripes out one by one, so that the driver never holds the sums twice."""
    emptied = (parts.popitem() for _ in range(len(parts)))
    sums.fill((number, part.stripe) for number, part in emptied if part.stripe)
    return sums.totals
