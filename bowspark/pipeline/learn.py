"""Train on all rows without a run's folder, for the pyspark.ml and scikit-learn estimators."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import cast

import pyarrow as pa

from bowspark.engines.base import Batches
from bowspark.engines.direct import DirectBatches
from bowspark.engines.embedded import EmbeddedEngine
from bowspark.engines.tasks import Task
from bowspark.features.blocks import in_blocks
from bowspark.features.documents import WEIGHT, CountedDocuments
from bowspark.features.holdout import Holdout
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.planning import plan_memory
from bowspark.lake.runs.manifest import FileCounts
from bowspark.pipeline.classifier import Fitted, fit, limit_model_size, plan_weights
from bowspark.pipeline.count import CountedCorpus, count_batch
from bowspark.pipeline.job import Job
from bowspark.pipeline.language import with_corpus_language
from bowspark.pipeline.request import ready_for_tasks
from bowspark.pipeline.vectors import weigh
from bowspark.pipeline.vocabulary import choose_vocabulary
from bowspark.progress import Progress
from bowspark.settings import InputSettings, Settings


def learn(job: Job, counts: CountedCorpus, settings: Settings) -> Fitted:
    """Choose the vocabulary and fit the classifier as `train` does, with no row held out."""
    vocabulary = choose_vocabulary(job, counts, Holdout(0), settings, limit_model_size)
    plan = plan_weights(job, counts, vocabulary, settings)
    fitted = fit(job, weigh(job, counts, vocabulary, plan, None), settings.model, None)
    return replace(fitted, notes=vocabulary.notes + fitted.notes)


def learn_in_memory(rows: pa.Table, settings: Settings) -> Fitted:
    """Train on a table's `text`, `label` and perhaps WEIGHT, and write nothing to disk."""
    wanted = Wanted(label="needed", weight=WEIGHT if WEIGHT in rows.column_names else None)
    corpus, progress = plan_memory(rows, InputSettings(), wanted), Progress()
    engine = EmbeddedEngine(progress)
    job = Job(engine, engine.route([corpus]), progress)
    settings = with_corpus_language(job, corpus, ready_for_tasks(settings))
    count = partial(count_batch, settings.text, settings.model.max_classes)
    blocks = _kept(job.route.documents(corpus, settings.text).map(count))
    return learn(job, CountedCorpus(corpus, settings.text, blocks, FileCounts(1, 0)), settings)


def _kept(batches: Batches[CountedDocuments]) -> Batches[CountedDocuments]:
    """Have each task of the embedded engine count only once, and keep its blocks."""
    direct = cast(DirectBatches[CountedDocuments], batches)
    kept: dict[int, list[CountedDocuments]] = {}

    def read(task: Task) -> Iterator[CountedDocuments]:
        if task.number not in kept:
            kept[task.number] = list(in_blocks(direct.read(task)))
        return iter(kept[task.number])

    return replace(direct, read=read)
