"""`evaluate`: a model's metrics on labelled input."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bowspark.errors import InputError
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.outputs.run_store import open_run
from bowspark.progress import Progress
from bowspark.settings import Settings
from bowspark.workflows.counting import counted_afresh
from bowspark.workflows.job import Job, run_job
from bowspark.workflows.scoring import EVERY_ROW, Evaluation, score


def evaluate(
    model: str, inputs: Sequence[Any], settings: Settings, progress: Progress
) -> Evaluation:
    return run_job(settings, [model, *inputs], progress, partial(_evaluate, model, inputs))


def _evaluate(model: str, inputs: Sequence[Any], job: Job) -> Evaluation:
    run = open_run(job.locate(model))
    loaded = run.model()
    assert loaded.classifier
    corpus = job.open(inputs, Wanted(label="needed", usual=run.manifest.inputs.columns))
    counted = counted_afresh(job.route([corpus]), corpus, loaded.vectorizer.text)
    job.progress.step("Measuring")
    evaluation = score(counted, loaded, EVERY_ROW)
    if evaluation.metrics is None:
        raise InputError(
            f"{evaluation.rows.read:,} rows were read, but none has a label in the column "
            f"{corpus.column_names['label']!r}. Check --label-col, or use `predict`."
        )
    return replace(evaluation, skipped_files=corpus.skipped, notes=corpus.notes)
