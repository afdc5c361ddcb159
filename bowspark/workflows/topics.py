"""`topics`: a run that holds topics and each document's mix of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Batches, Keyed
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Holdout
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.outputs.manifest import Manifest
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.spark_types import vector_column
from bowspark.lake.storage import Location
from bowspark.models.model import Model
from bowspark.models.sample import Sample, sampled
from bowspark.models.topics import TopicModel, telling_terms
from bowspark.workflows.fitting import Fitted
from bowspark.workflows.survey import Survey
from bowspark.workflows.training import Training

# scikit-learn's solver holds its documents in memory, so it learns from at most about this many.
_MOST_ROWS = 50_000
_MOST_CELLS = 10_000_000
_MIX = pa.schema({"topic": pa.int32(), "topics": pa.list_(pa.float64())})


@dataclass
class TopicTraining(Training):
    def make_run(self, folder: Location) -> Manifest:
        settings, fitter, counted = self.job.settings, self.fitter(), self.counts.batches
        found = fitter.survey(Holdout(0, needs_label=False))
        rows = found.census.rows()
        terms = telling_terms(found.candidates.best(2**31), rows.trained, settings.vocabulary)
        found = replace(found, candidates=replace(found.candidates, table=terms))
        vectorizer, notes = fitter.vectorizer(found)
        vocabulary = vectorizer.vocabulary

        self.job.progress.step("Finding topics")
        model = self._solve(counted, found, vocabulary)
        self.job.progress.step("Writing each document's topics")
        schema, corpus = pa.schema([*self.corpus.schema, *_MIX]), self.corpus
        sink = Sink(
            folder / "documents", schema, corpus.partition_keys, corpus.writers_of_a_partition
        )
        counted.write(partial(_mixes, vocabulary, model), sink)
        sink.written()

        fitted = Fitted(Model(vectorizer), found.holdout, found.census, notes)
        topics = model.topics(vocabulary, settings.topics.words)
        return self.save(folder, fitted, None, replace(self.manifest(fitted, None), topics=topics))

    def _solve(
        self, counted: Batches[CountedDocuments], found: Survey, vocabulary: Vocabulary
    ) -> TopicModel:
        settings = self.job.settings.topics
        rows, cells = found.census.total("rows"), found.census.total("cells")
        if self.route.spark:
            from bowspark.engines.spark.solvers import fit_lda

            counts = partial(_count_vectors, vocabulary)
            return TopicModel.largest_first(
                fit_lda(self.route.spark, counted, counts, rows, settings)
            )
        share = min(_MOST_ROWS / rows, _MOST_CELLS / cells)
        return TopicModel.fit(
            counted.reduce(partial(_sample, vocabulary, share))[0].vectors, settings
        )


def _count_vectors(vocabulary: Vocabulary, batch: CountedDocuments) -> pa.Table:
    return pa.table({"features": vector_column(vocabulary.project(batch.counts).astype(float))})


def _sample(
    vocabulary: Vocabulary, share: float, batches: Iterator[CountedDocuments]
) -> Iterator[Keyed]:
    for batch in batches:
        chosen = batch.filter(sampled(batch.column("text_hash").to_numpy(), share))
        counts, hashes = vocabulary.project(chosen.counts), chosen.column("text_hash").to_numpy()
        yield 0, Sample.of(counts.astype(float), np.zeros(len(chosen), int), hashes)


def _mixes(
    vocabulary: Vocabulary, model: TopicModel, batches: Iterator[CountedDocuments]
) -> Iterator[pa.Table]:
    for batch in batches:
        counts = vocabulary.project(batch.counts)
        mixes = model.mixes(counts)
        main = pa.array(mixes.argmax(axis=1), pa.int32(), mask=counts.getnnz(axis=1) == 0)
        shares = pa.ListArray.from_arrays(
            np.arange(0, mixes.size + 1, mixes.shape[1]), mixes.ravel()
        )
        yield batch.rows.append_column("topic", main).append_column("topics", shares)
