"""The steps that only `topics` has: find the topics, and write each document's mix of them."""

from functools import partial

import numpy as np
import pyarrow as pa

from bowspark.engines.base import required
from bowspark.features.census import Census
from bowspark.features.documents import CountedDocuments
from bowspark.features.frequencies import commonest, cut_offs
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.sink import Sink
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import Location
from bowspark.models.sample import Sample, sampled
from bowspark.models.topics import SMALL_CORPUS, TOPIC_MIX, TopicModel
from bowspark.pipeline.count import CountedCorpus
from bowspark.pipeline.job import Job
from bowspark.pipeline.vocabulary import ChosenVocabulary, Narrowed
from bowspark.settings import Settings, VocabularySettings
from bowspark.settings.schema import TopicSettings

# Words in most documents would head every topic, and rare ones only cost time.
_USUAL_CUTS = VocabularySettings(min_docs=5, max_doc_share=0.1, max_terms=10_000)
_LEAST_TERMS = 1_000
# Our solver holds its documents in memory, so it learns from at most about this many.
_MOST_ROWS = 50_000
_MOST_CELLS = 10_000_000


def telling_terms(terms: pa.Table, census: Census, settings: Settings) -> Narrowed:
    """Keep the terms that tell topics apart, unless the user has chosen the vocabulary."""
    documents = census.rows().trained
    if settings.vocabulary != VocabularySettings() or documents < SMALL_CORPUS:
        return Narrowed(terms)
    rare, common = cut_offs(terms["doc_count"].to_numpy(), documents, _USUAL_CUTS)
    left = terms.filter(~(rare | common))
    return Narrowed(commonest(left, _USUAL_CUTS.max_terms) if len(left) >= _LEAST_TERMS else terms)


def find_topics(
    job: Job, counts: CountedCorpus, vocabulary: ChosenVocabulary, settings: TopicSettings
) -> TopicModel:
    """Fit LDA: with MLlib where the engine has it, and otherwise on a sample in memory."""
    job.progress.step("Finding topics", "fit")
    rows, cells = (vocabulary.survey.census.total(name) for name in ("rows", "cells"))
    vectors = partial(_count_vectors, vocabulary.terms)
    if mllib := counts.batches.mllib(vectors, pa.schema({"features": VECTOR})):
        return TopicModel.largest_first(mllib.topics(rows, settings))
    share = min(_MOST_ROWS / rows, _MOST_CELLS / cells)
    sample = required(counts.batches.total(partial(_sample, vocabulary.terms, share)))
    return TopicModel.fit(sample.vectors, settings)


def write_topic_mixes(
    job: Job, counts: CountedCorpus, vocabulary: ChosenVocabulary, model: TopicModel, run: Location
) -> None:
    """Write each document's share of each topic, and its main one, to the run's `documents`."""
    job.progress.step("Writing each document's topics", "write")
    corpus, schema = counts.corpus, pa.schema([*counts.corpus.schema, *TOPIC_MIX])
    sink = Sink(run / "documents", schema, corpus.partition_keys, corpus.writers_of_a_partition())
    counts.batches.write_rows(partial(_mixes, vocabulary.terms, model), sink)
    sink.confirmed(vocabulary.survey.census.rows().read)


def _count_vectors(vocabulary: Vocabulary, batch: CountedDocuments) -> pa.Table:
    return pa.table({"features": vector_column(vocabulary.project(batch.counts).astype(float))})


def _sample(vocabulary: Vocabulary, share: float, batch: CountedDocuments) -> Sample:
    chosen = batch.filter(sampled(batch.column("text_hash").to_numpy(), share))
    counts, hashes = vocabulary.project(chosen.counts), chosen.column("text_hash").to_numpy()
    return Sample.of(counts.astype(float), np.zeros(len(chosen), int), hashes)


def _mixes(vocabulary: Vocabulary, model: TopicModel, batch: CountedDocuments) -> pa.Table:
    mixes = model.table(vocabulary.project(batch.counts))
    return batch.rows.append_column("topic", mixes[0]).append_column("topics", mixes[1])
