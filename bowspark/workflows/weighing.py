"""Step 3: turn counts into vectors, write them, and add up each class in the same pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Batches, Keyed
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import SPLIT_NAMES, Holdout, Split
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.weighting import Weighted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import Location
from bowspark.models.class_sums import ClassSums
from bowspark.models.classifier import class_numbers
from bowspark.models.naive_bayes import Evidence
from bowspark.models.sample import Sample, sampled
from bowspark.text.buffers import Ints, whole
from bowspark.workflows.survey import Survey


@dataclass(frozen=True)
class Weighed:
    evidence: Evidence
    sample: Sample | None


def vector_sink(run: Location, corpus: Corpus) -> Sink:
    schema = pa.schema(
        [*corpus.schema, ("split", pa.string()), ("features", VECTOR), ("norm", pa.float64())]
    )
    return Sink(run / "vectors", schema, corpus.partition_keys, corpus.writers_of_a_partition)


def write_vectors(
    counted: Batches[CountedDocuments], found: Survey, vectorizer: Vectorizer, sink: Sink
) -> None:
    weighed = counted.map(partial(_Vectors.of, found.holdout, vectorizer))
    weighed.write(partial(map, _Vectors.table), sink)


def weigh_classes(
    counted: Batches[CountedDocuments],
    found: Survey,
    vectorizer: Vectorizer,
    sink: Sink | None,
    *,
    with_sample: bool,
) -> Weighed:
    class_table, terms = found.census.classes(), len(vectorizer.vocabulary)
    labels = whole(class_table["label"])
    share = found.validation_share
    step = partial(_class_totals, terms, labels, share if with_sample else 0)
    weighed = counted.map(partial(_Vectors.of, found.holdout, vectorizer))
    states = weighed.write_and_reduce(_Vectors.table, sink, step) if sink else weighed.reduce(step)

    sample = states.pop("sample", None)
    sums = ClassSums(terms, len(labels))
    sums.fill(states.popitem() for _ in range(len(states)))  # Each is freed in turn.
    return Weighed(Evidence.of(sums.totals, class_table["rows"].to_numpy().astype(float)), sample)


@dataclass(frozen=True)
class _Vectors:
    documents: CountedDocuments
    splits: Ints
    weighted: Weighted

    @classmethod
    def of(cls, holdout: Holdout, vectorizer: Vectorizer, batch: CountedDocuments) -> "_Vectors":
        known = vectorizer.vocabulary.project(batch.counts)
        return cls(batch, holdout.splits(batch), vectorizer.weigh_with_norms(known))

    def table(self) -> pa.Table:
        rows = self.documents.rows.append_column("split", SPLIT_NAMES.take(self.splits))
        rows = rows.append_column("features", vector_column(self.weighted.vectors))
        return rows.append_column("norm", pa.array(self.weighted.norms))


def _class_totals(
    terms: int, labels: pa.Array, sample_share: float, batches: Iterator[_Vectors]
) -> Iterator[Keyed]:
    sums = ClassSums(terms, len(labels))
    for batch in batches:
        vectors, column = batch.weighted.vectors, batch.documents.column
        classes = np.where(batch.splits == Split.TRAIN, class_numbers(column("label"), labels), -1)
        sums.add(vectors, classes)
        hashes = column("text_hash").to_numpy()
        if (rows := (classes >= 0) & sampled(hashes, sample_share)).any():
            yield "sample", Sample.of(vectors[rows], classes[rows], hashes[rows])
    yield from sums.stripes()
