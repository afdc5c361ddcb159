"""The save step: write a run's model and report, and describe the run in its manifest."""

import platform
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from importlib.metadata import version

from bowspark import __version__
from bowspark.features.irregular import input_remarks
from bowspark.lake.runs.manifest import Inputs, Manifest
from bowspark.lake.runs.mllib_files import save_for_mllib
from bowspark.lake.runs.model_files import save_model, save_vocabulary
from bowspark.lake.runs.store import parquet_bytes, save_trained_texts
from bowspark.lake.storage import Location
from bowspark.models.model import Model
from bowspark.models.topics import Topic
from bowspark.pipeline.classifier import Fitted
from bowspark.pipeline.count import CountedCorpus
from bowspark.pipeline.job import Job
from bowspark.pipeline.label_kind import blank_label_notes
from bowspark.pipeline.measure import Measured, Scored
from bowspark.pipeline.request import MODEL_SECTIONS, RESULT_SECTIONS, Request
from bowspark.pipeline.tune import Tuned
from bowspark.pipeline.vocabulary import ChosenVocabulary
from bowspark.report import Report
from bowspark.settings import Settings
from bowspark.settings.saving import as_toml
from bowspark.text.analyzer import analyzer_versions, self_contained

_DATA_FOLDERS = ("vocabulary", "vectors", "documents")


def save(
    job: Job,
    request: Request,
    folder: Location,
    counts: CountedCorpus,
    vocabulary: ChosenVocabulary,
    model: Model,
    topics: list[Topic] | None = None,
) -> Manifest:
    """Save a run that has no classifier. Its manifest is returned, to be written last."""
    _save_model(job, folder, model)
    manifest = _manifest(job, request, folder, request.settings, counts, vocabulary)
    manifest = replace(manifest, topics=topics)
    _save_report(request, folder, model, manifest, Measured(Scored()))
    return manifest


def save_trained(
    job: Job,
    request: Request,
    folder: Location,
    tuned: Tuned,
    counts: CountedCorpus,
    vocabulary: ChosenVocabulary,
    fitted: Fitted,
    measured: Measured,
) -> Manifest:
    """Save a run that has a classifier. Its manifest is returned, to be written last."""
    with ThreadPoolExecutor(1) as pool:  # The two copies of the model are large, and cores idle.
        for_mllib = pool.submit(save_for_mllib, folder / "mllib", fitted.model, fitted.naive_bayes)
        _save_model(job, folder, fitted.model)
        save_trained_texts(folder, vocabulary.survey.trained_texts)
        for_mllib.result()
    if tuned.settings.tune.enabled:
        (folder / "settings.toml").write_bytes(_winning_settings(tuned.settings))
    census, scored, labels = vocabulary.survey.census, measured.scored, fitted.model.labels
    usable, refit_notes = census.usable_rows(), []
    if scored.rows.held_out and not (request.test or census.rows().held_out):
        refit_notes = [f"Measured on {scored.rows.held_out:,} held-out rows, then trained on all."]
    label_notes = fitted.notes + blank_label_notes(census, request.settings)
    in_test = Counter(scored.irregular if request.test else {})
    del in_test["filtered"]  # Those are training rows, or are counted with the training input.
    common = _manifest(job, request, folder, tuned.settings, counts, vocabulary)
    manifest = replace(
        common,
        test_rows=scored.rows if request.test else None,
        irregular=dict(Counter(common.irregular) + in_test),
        labels=labels,
        class_rows=census.classes()["rows"].to_pylist(),
        usable_rows=[usable[label] for label in labels],
        leaderboard=tuned.leaderboard,
        classifier=fitted.description,
        metrics=scored.metrics,
        notes=common.notes + label_notes + refit_notes + measured.notes,
    )
    _save_report(request, folder, fitted.model, manifest, measured)
    return manifest


def _save_model(job: Job, folder: Location, model: Model) -> None:
    job.progress.step("Saving", "save")
    save_vocabulary(folder / "vocabulary", model.vectorizer)
    save_model(folder / "model", model)


def _manifest(
    job: Job,
    request: Request,
    folder: Location,
    settings: Settings,
    counts: CountedCorpus,
    vocabulary: ChosenVocabulary,
) -> Manifest:
    """Describe what every kind of run has."""
    census, repeated = vocabulary.survey.census, vocabulary.survey.repeated_ids
    test_where = settings.input.test_where
    return Manifest(
        fingerprint=request.fingerprint(),
        engine=job.engine.name,
        route=job.route.name,
        route_reason=job.route.reason,
        versions={
            "bowspark": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("nltk", "numpy", "pyarrow", "scipy")},
            "spark": job.engine.version,
            **analyzer_versions(settings.text),
        },
        settings={section: asdict(getattr(settings, section)) for section in RESULT_SECTIONS},
        language_reason=request.poll.choice.reason if request.poll else "",
        files=counts.files,
        rows=census.rows(),
        irregular=census.irregular() | ({"repeated_id": repeated} if repeated else {}),
        terms=len(vocabulary.terms),
        usable_rows=[census.usable_total()],
        notes=[
            *dict.fromkeys(note for c in request.corpora() for note in c.notes),
            *vocabulary.notes,
        ],
        data_bytes={name: size for name in _DATA_FOLDERS if (size := parquet_bytes(folder / name))},
        inputs=Inputs.of(request.corpus, settings.input.where),
        test_inputs=Inputs.of(request.test, test_where) if request.test else None,
    )


def _winning_settings(settings: Settings) -> bytes:
    """Write the settings that differ from the defaults, as a file for `--config`."""
    # The language's own stop list is left out, but the language itself is not.
    default = Settings().text
    usual_text = self_contained(replace(default, language=settings.text.language))
    usual = Settings(text=replace(usual_text, language=default.language))
    return as_toml(settings, MODEL_SECTIONS, usual)


def _save_report(
    request: Request, folder: Location, model: Model, manifest: Manifest, measured: Measured
) -> None:
    if not request.settings.report.enabled:
        return
    report = Report(
        title=f"Run {folder.name}",
        model=model,
        manifest=manifest,
        rows=manifest.rows,
        test_rows=manifest.test_rows,
        notes=[*input_remarks(manifest.irregular, request.corpus.skipped), *manifest.notes],
        metrics=manifest.metrics,
        mistakes=measured.scored.mistakes,
        quotes=measured.quotes,
    )
    (folder / "report.html").write_bytes(report.html().encode())
