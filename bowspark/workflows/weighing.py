"""Step 3: turn counts into vectors, write them, and add up each class in the same pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Batches, Keyed, States, merge_into
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import SPLIT_NAMES, Split
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.weighting import Weighted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import Location
from bowspark.models.class_sums import ClassSums
from bowspark.models.classifier import class_numbers
from bowspark.models.naive_bayes import Evidence
from bowspark.models.sample import Sample, sampled, validation_share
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
    return Sink(run / "vectors", schema, corpus.partition_keys, corpus.has_small_files)


def write_vectors(
    counted: Batches[CountedDocuments], found: Survey, vectorizer: Vectorizer, sink: Sink
) -> None:
    holdout = found.holdout

    def step(batches: Iterator[CountedDocuments]) -> Iterator[pa.Table]:
        for batch in batches:
            yield _vector_rows(batch, holdout.splits(batch), _weighted(batch, vectorizer))

    counted.write(step, sink)


def weigh_classes(
    counted: Batches[CountedDocuments],
    found: Survey,
    vectorizer: Vectorizer,
    sink: Sink | None,
    *,
    with_sample: bool,
) -> Weighed:
    holdout, class_table, writes = found.holdout, found.census.classes(), sink is not None
    labels = whole(class_table["label"])
    share = validation_share(*(found.census.total(name, Split.TRAIN) for name in ("rows", "cells")))

    def step(batches: Iterator[CountedDocuments]) -> Iterator[Keyed | pa.Table]:
        sums = ClassSums(len(vectorizer.vocabulary), len(labels))
        states: States = {}
        for batch in batches:
            splits, weighted = holdout.splits(batch), _weighted(batch, vectorizer)
            vectors = weighted.vectors
            if writes:
                yield _vector_rows(batch, splits, weighted)
            classes = np.where(
                splits == Split.TRAIN, class_numbers(batch.column("label"), labels), -1
            )
            sums.add(vectors, classes)
            hashes = batch.column("text_hash").to_numpy()
            if with_sample and (rows := (classes >= 0) & sampled(hashes, share)).any():
                merge_into(
                    states, [("sample", Sample.of(vectors[rows], classes[rows], hashes[rows]))]
                )
        yield from states.items()
        yield from sums.stripes()

    states = counted.reduce(step, sink=sink)
    sample = states.pop("sample", None)
    sums = ClassSums(len(vectorizer.vocabulary), len(labels))
    sums.fill(states.items())
    return Weighed(Evidence.of(sums.totals, class_table["rows"].to_numpy().astype(float)), sample)


def _weighted(batch: CountedDocuments, vectorizer: Vectorizer) -> Weighted:
    return vectorizer.weigh_with_norms(vectorizer.vocabulary.project(batch.counts))


def _vector_rows(batch: CountedDocuments, splits: Ints, weighted: Weighted) -> pa.Table:
    rows = batch.rows.append_column("split", SPLIT_NAMES.take(splits))
    rows = rows.append_column("features", vector_column(weighted.vectors))
    return rows.append_column("norm", pa.array(weighted.norms))
