"""`evaluate`: measure a model on labelled input."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bowspark.errors import InputError
from bowspark.features.census import RowCounts
from bowspark.features.duplicates import Overlap
from bowspark.features.irregular import input_remarks
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.runs.manifest import Inputs, Manifest
from bowspark.lake.runs.store import open_run
from bowspark.models.metrics import Metrics
from bowspark.models.model import Model
from bowspark.models.objective import judged_by
from bowspark.models.tally import GroupMetrics
from bowspark.pipeline.job import Planner, run_job
from bowspark.pipeline.label_kind import joined_label_hint
from bowspark.pipeline.measure import quote, score_corpus
from bowspark.progress import Progress, Timed
from bowspark.report import Report
from bowspark.report.notebook import Shown
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused

# With fewer rows checked than this, a large model's sample of texts says little.
_LEAST_CHECKED_ROWS = 20


@dataclass(frozen=True, repr=False)
class Evaluation(Shown, Timed):
    """What `evaluate` returns, and prints as JSON."""

    _IN_REPR = ("metrics", "notes")

    rows: RowCounts  # How many were `read`, `unlabelled` and `empty`.
    metrics: Metrics  # How the model did on all labelled rows.
    irregular: dict[str, int]  # The rows that were malformed or filtered out, by reason.
    skipped_files: list[str]  # The damaged files that were left out.
    notes: list[str]  # What you should know about the input or the result.
    groups: list[GroupMetrics] = field(default_factory=list)  # The metrics for each value of `by`.


def evaluate(
    model: str,
    inputs: Sequence[Any],
    report: str | None,
    settings: Settings,
    progress: Progress,
    by: str | None = None,
) -> Evaluation:
    """Measure a model on every labelled row of the input, and write a report if one is named."""
    refuse_unused(settings, "evaluate")
    if report is not None and not report.lower().endswith(".html"):
        raise InputError(f"--report {report} must name an .html file.")
    if settings.report.examples and report is None:
        raise InputError("--examples are quoted in the report. Give --report FILE.html too.")
    work = partial(_evaluate, model, inputs, report, by, settings)
    return run_job(settings, [model, *inputs, *filter(None, [report])], progress, work)


def _evaluate(
    model: str,
    inputs: Sequence[Any],
    report: str | None,
    by: str | None,
    settings: Settings,
    planner: Planner,
) -> Evaluation:
    run = open_run(planner.locate(model))
    loaded = _as_asked(run.model(), run.manifest, settings)
    trained = run.manifest.inputs
    separator = settings.input.label_separator or trained.label_separator
    wanted = Wanted(
        label="needed",
        group=by,
        usual=trained.columns,
        class_names=trained.class_names,
        has_text_labels=isinstance(loaded.labels[0], str),
    )
    corpus = planner.open(inputs, wanted, replace(settings.input, label_separator=separator))
    job = planner.start([corpus])
    job.progress.step("Measuring", "measure")
    scored = score_corpus(job, corpus, loaded, run.trained_texts(), settings.predict.top)
    if scored.metrics is None:
        raise InputError(
            f"{scored.rows.read:,} rows were read, but none has a label in the column "
            f"{corpus.column_names['label']!r}. Check --label-col, or use `predict`."
        )
    job.progress.counted(rows=scored.rows.read)
    notes = corpus.notes + _overlap_notes(scored.overlap, corpus, run.manifest)
    if run.manifest.is_multilabel and not separator and (unseen := scored.metrics.unseen_labels):
        notes += filter(None, [joined_label_hint([*loaded.labels, *unseen])])
    if report:
        page = Report(
            title=f"Evaluation of {run.name}",
            model=loaded,
            manifest=run.manifest,
            rows=scored.rows,
            notes=[*input_remarks(scored.irregular, corpus.skipped), *notes],
            metrics=scored.metrics,
            mistakes=scored.mistakes,
            quotes=quote(job, corpus, loaded, scored.mistakes) if settings.report.examples else {},
            by=by,
            groups=scored.groups,
        )
        planner.locate(report).write_bytes(page.html().encode())
    return Evaluation(
        scored.rows, scored.metrics, scored.irregular, corpus.skipped, notes, scored.groups
    )


def _as_asked(model: Model, run: Manifest, settings: Settings) -> Model:
    """Apply the metric, the positive class and the least confidence that the call gives."""
    asked = settings.model
    classifier = judged_by(model.classifier, run.class_rows, asked.metric, asked.positive)
    if settings.predict.min_confidence is not None:
        classifier = replace(classifier, min_confidence=settings.predict.min_confidence)
    return replace(model, fitted_classifier=classifier)


def _overlap_notes(overlap: Overlap | None, corpus: Corpus, run: Manifest) -> list[str]:
    """Say whether the model has seen these rows: by their texts or, failing that, their files."""
    if overlap and overlap.checked >= min(overlap.rows, _LEAST_CHECKED_ROWS):
        note = f"Rows whose text the model trained on, which flatters it: {overlap}."
        return [note] if overlap.found else []
    trained_files = {file.name for file in run.inputs.files}
    if shared := sum(file.name in trained_files for file in Inputs.of(corpus, ()).files):
        return [f"Files that the model trained on, which flatters it: {shared:,}."]
    return ["Whether the model trained on these rows is not known. If it did, this flatters it."]
