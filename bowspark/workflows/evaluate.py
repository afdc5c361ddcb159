"""`evaluate`: a model's metrics on labelled input."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bowspark.errors import InputError
from bowspark.features.census import RowCounts
from bowspark.features.irregular import input_remarks
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.outputs.run_store import open_run
from bowspark.models.metrics import Metrics
from bowspark.progress import Progress
from bowspark.report import Report
from bowspark.report.notebook import Shown
from bowspark.settings import Settings
from bowspark.workflows.counting import counted_afresh
from bowspark.workflows.job import Job, run_job
from bowspark.workflows.scoring import EVERY_ROW, quote, score


@dataclass(frozen=True)
class Evaluation(Shown):
    rows: RowCounts
    metrics: Metrics
    irregular: dict[str, int]
    skipped_files: list[str]
    notes: list[str]


def evaluate(
    model: str, inputs: Sequence[Any], report: str | None, settings: Settings, progress: Progress
) -> Evaluation:
    if report is not None and not report.lower().endswith(".html"):
        raise InputError(f"--report {report} must name an .html file.")
    if settings.report.examples and report is None:
        raise InputError("--examples are quoted in the report. Give --report FILE.html too.")
    paths = [model, *inputs, *filter(None, [report])]
    return run_job(settings, paths, progress, partial(_evaluate, model, inputs, report))


def _evaluate(model: str, inputs: Sequence[Any], report: str | None, job: Job) -> Evaluation:
    run = open_run(job.locate(model))
    loaded = run.model()
    assert loaded.classifier
    corpus = job.open(inputs, Wanted(label="needed", usual=run.manifest.inputs.columns))
    route, text = job.route([corpus]), loaded.vectorizer.text
    counted = counted_afresh(route, corpus, text)
    job.progress.step("Measuring")
    scored = score(counted, loaded, EVERY_ROW)
    if scored.metrics is None:
        raise InputError(
            f"{scored.rows.read:,} rows were read, but none has a label in the column "
            f"{corpus.column_names['label']!r}. Check --label-col, or use `predict`."
        )
    if report:
        examples = job.settings.report.examples
        page = Report(
            title=f"Evaluation of {run.name}",
            model=loaded,
            manifest=run.manifest,
            rows=scored.rows,
            notes=[*input_remarks(scored.irregular, corpus.skipped), *corpus.notes],
            metrics=scored.metrics,
            mistakes=scored.mistakes,
            quotes=quote(route.documents(corpus, text), scored.mistakes) if examples else {},
        )
        job.locate(report).write_bytes(page.html().encode())
    return Evaluation(scored.rows, scored.metrics, scored.irregular, corpus.skipped, corpus.notes)
