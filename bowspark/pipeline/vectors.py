"""The weigh step: turn counts into vectors, write them, and add up each class in the same pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints, whole
from bowspark.engines.base import Batches
from bowspark.features.blocks import in_slices
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import SPLIT_NAMES, Split, Splitter
from bowspark.features.vector_sums import vector_sums
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import moved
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
    strengths: tuple[float, ...] = ()  # To choose among by validation, in place of the setting.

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


@dataclass(frozen=True)
class Weighed:
    """What a classifier is fitted from."""

    vocabulary: ChosenVocabulary
    plan: WeightPlan
    blocks: Batches["Block"]
    class_sums: Floats | None = None  # A row for each term and a column for each class.
    sample: Sample | None = None

    @property
    def batches(self) -> Batches[VectorBatch]:
        """The vectors, which are made from the counts again for each pass over them."""
        return self.blocks.flat_map(Block.vectors)


def vector_sink(run: Location, corpus: Corpus) -> Sink:
    """Describe a run's `vectors` folder, which is partitioned like the input."""
    schema = pa.schema(
        [*corpus.schema, ("split", pa.string()), ("features", VECTOR), ("norm", pa.float64())]
    )
    writers, partitions = corpus.writers_of_a_partition(), corpus.partition_count()
    return Sink(run / "vectors", schema, corpus.partition_keys, writers, partitions=partitions)


def weigh(
    job: Job,
    counts: CountedCorpus,
    vocabulary: ChosenVocabulary,
    plan: WeightPlan,
    sink: Sink | None,
) -> Weighed:
    """Write every row's vector to the sink if there is one, and add up what is planned."""
    job.progress.step("Writing vectors" if sink else "Weighing terms", "weigh")
    census = vocabulary.survey.census
    blocks = counts.blocks().map(partial(Block.of, vocabulary.survey.splitter, plan.vectorizer))
    class_sums, sample = None, None
    if plan.sums_classes:
        terms, labels = len(vocabulary.terms), whole(census.classes()["label"])
        step = partial(_class_parts, labels, plan.sample_shares)
        parts = (
            blocks.write_and_reduce(Block.tables, sink, step)
            if sink
            else blocks.reduce_by_key(step)
        )
        sample = parts.pop(_SAMPLE_KEY, _ClassPart()).sample
        class_sums = _joined(parts, ClassSums(terms, len(labels)))
    elif sink:
        blocks.flat_map(Block.vectors).write_rows(VectorBatch.table, sink)
    if sink:
        sink.confirmed(census.rows().read)
    return Weighed(vocabulary, plan, blocks, class_sums, sample)


@dataclass(frozen=True)
class Block:
    """A block of counts whose terms have been looked up, once for all of its rows."""

    documents: CountedDocuments
    splits: Ints
    vectorizer: Vectorizer
    columns: Ints  # Each term's column in the vocabulary, or -1.

    @classmethod
    def of(cls, splitter: Splitter, vectorizer: Vectorizer, block: CountedDocuments) -> "Block":
        columns = vectorizer.vocabulary.columns(block.counts.terms)
        return cls(block, splitter.splits(block), vectorizer, columns)

    def weighted(self, counts: csr_matrix) -> Weighted:
        """Make the vectors of some of the block's rows."""
        known = moved(counts, self.columns, len(self.vectorizer.vocabulary))
        return self.vectorizer.weigh_with_norms(known)

    def vectors(self) -> Iterator[VectorBatch]:
        """Make all the vectors, a slice at a time."""
        start = 0
        for batch in in_slices(self.documents):
            splits = self.splits[start : (start := start + len(batch))]
            yield VectorBatch(batch, splits, self.weighted(batch.counts.matrix))

    def sums(self, members: csr_matrix) -> Iterator[tuple[int, Stripe]]:
        """Add up the vectors of groups of rows. `members` has a row for each group."""
        counts = self.documents.counts.matrix
        return Stripe.cut(vector_sums(self.vectorizer, counts, self.columns, members))

    def tables(self) -> Iterator[pa.Table]:
        """Lay all the vectors out for writing."""
        return map(VectorBatch.table, self.vectors())


_SAMPLE_KEY = -1


@dataclass(frozen=True)
class _ClassPart(Composite):
    """One stripe of the class sums, under its number, or else the sample."""

    stripe: Stripe | None = None
    sample: Sample | None = None


def _class_parts(
    labels: pa.Array, shares: Floats | None, blocks: Iterator[Block]
) -> Iterator[tuple[int, _ClassPart]]:
    for block in blocks:
        weights = block.documents.weights() * (block.splits == Split.TRAIN)
        members = block.documents.labels().indicator(labels).T.tocsr()
        members.data *= weights[members.indices]
        members.eliminate_zeros()
        for number, stripe in block.sums(members):
            yield number, _ClassPart(stripe)
        if shares is not None and (sample := _sample(block, labels, shares, weights)):
            yield _SAMPLE_KEY, _ClassPart(sample=sample)


def _sample(block: Block, labels: pa.Array, shares: Floats, weights: Floats) -> Sample | None:
    classes = block.documents.labels().class_numbers(labels)
    hashes = block.documents.column("text_hash").to_numpy()
    rows = (weights > 0) & sampled(hashes, shares[classes])
    if not rows.any():
        return None
    vectors = block.weighted(block.documents.counts.matrix[rows]).vectors
    return Sample.of(vectors, classes[rows], hashes[rows], weights=weights[rows])


def _joined(parts: dict[int, _ClassPart], sums: ClassSums) -> Floats:
    """Take the stripes out one by one, so that the driver never holds the sums twice."""
    emptied = (parts.popitem() for _ in range(len(parts)))
    sums.fill((number, part.stripe) for number, part in emptied if part.stripe)
    return sums.totals
