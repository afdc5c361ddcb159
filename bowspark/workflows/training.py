"""One training run, from the first count to the last file in its folder."""

import platform
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.metadata import version

from bowspark import __version__
from bowspark.engines.base import Route
from bowspark.features.holdout import Holdout
from bowspark.features.irregular import input_remarks
from bowspark.lake.digest import digest
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.count_cache import CountCache
from bowspark.lake.outputs.manifest import Inputs, Manifest
from bowspark.lake.outputs.mllib_files import save_for_mllib
from bowspark.lake.outputs.model_files import save_model, vocabulary_table, write_table
from bowspark.lake.storage import Location
from bowspark.models.mistakes import Mistake
from bowspark.models.tuning import Placing
from bowspark.report import Report
from bowspark.settings import Settings, TextSettings
from bowspark.settings.loading import with_values
from bowspark.settings.saving import as_toml
from bowspark.text.analyzer import analyzer_versions, self_contained
from bowspark.workflows.counting import StoredCounts, stored_counts, text_recipe
from bowspark.workflows.fitting import Fitted, Fitter
from bowspark.workflows.job import Job
from bowspark.workflows.measuring import Measurer
from bowspark.workflows.scoring import Scored
from bowspark.workflows.tuning import leaderboard
from bowspark.workflows.weighing import vector_sink

_MODEL_SECTIONS = ("text", "vocabulary", "weighting", "model")
_RESULT_SECTIONS = (*_MODEL_SECTIONS, "training", "topics", "tune")


@dataclass
class Training:
    job: Job
    route: Route
    corpus: Corpus
    test: Corpus | None
    cache: CountCache
    classifies: bool
    leaderboard: list[Placing] = field(default_factory=list)

    @cached_property
    def fingerprint(self) -> str:
        settings = self.job.settings
        return digest(
            [getattr(settings, section) for section in _RESULT_SECTIONS],
            text_recipe(settings.text),
            self.corpus.fingerprint,
            self.test and self.test.fingerprint,
            self.classifies,
            settings.report,
            settings.tune.enabled
            and sorted(k for k in settings.given if k.startswith(_MODEL_SECTIONS)),
        )

    @cached_property
    def counts(self) -> StoredCounts:
        settings = self.job.settings
        max_classes = settings.model.max_classes if self.classifies else None
        return stored_counts(
            self.route, self.corpus, self.cache, settings.text, max_classes, self.job.progress
        )

    def make_run(self, folder: Location) -> Manifest:
        """Follow a document from here: count, choose terms, weigh, fit, measure, save."""
        options = self.job.settings.training
        holdout = Holdout(options.holdout, needs_label=self.classifies)
        if self.classifies and self.job.settings.tune.enabled:
            self._tune(holdout, folder)
        refits = options.refit and holdout.share > 0
        vectors = vector_sink(folder, self.corpus) if options.vectors else None
        fitter = self.fitter()

        fitted = fitter.fit(holdout, None if refits else vectors)
        measured = self.measurer().measure(fitted)
        if refits:
            note = f"Measured on {fitted.rows.held_out:,} held-out rows, then trained on all."
            fitted = fitter.fit(Holdout(0), vectors)
            fitted.notes.append(note)

        if vectors:
            vectors.written()
        return self.save(folder, fitted, measured, self.manifest(fitted, measured))

    def _tune(self, holdout: Holdout, folder: Location) -> None:
        """From here on, the job's settings are the winner's."""
        job = self.job
        assert self.fingerprint  # Fixed first: it stands for the settings as they were given.
        documents = self.route.documents(self.corpus, job.settings.text)
        job.progress.step(f"Tuning, for up to {job.settings.tune.seconds:g} seconds")
        self.leaderboard = leaderboard(documents, holdout, job.settings)
        if self.leaderboard:
            tuned = with_values(job.settings, self.leaderboard[0].changes)
            job.settings = replace(tuned, text=self_contained(tuned.text))
        usual = Settings(text=self_contained(TextSettings(language=job.settings.text.language)))
        usual = replace(usual, text=replace(usual.text, language=TextSettings().language))
        (folder / "settings.toml").write_bytes(as_toml(job.settings, _MODEL_SECTIONS, usual))

    def fitter(self) -> Fitter:
        job = self.job
        return Fitter(self.route, self.corpus, self.counts.batches, job.settings, job.progress)

    def measurer(self) -> Measurer:
        return Measurer(self.job, self.route, self.corpus, self.test, self.counts.batches)

    def save(
        self, folder: Location, fitted: Fitted, measured: Scored | None, manifest: Manifest
    ) -> Manifest:
        self.job.progress.step("Saving")
        terms = vocabulary_table(fitted.model.vectorizer)
        write_table(folder / "vocabulary/part-00000.parquet", terms, use_dictionary=False)
        save_model(folder / "model", fitted.model)
        if fitted.classified:
            save_for_mllib(folder / "mllib", fitted.model, fitted.classified.naive_bayes)
        if self.job.settings.report.enabled:
            self._write_report(folder, fitted, measured.mistakes if measured else [], manifest)
        return manifest

    def _write_report(
        self, folder: Location, fitted: Fitted, mistakes: list[Mistake], manifest: Manifest
    ) -> None:
        report = Report(
            title=f"Run {folder.name}",
            model=fitted.model,
            manifest=manifest,
            rows=manifest.rows,
            notes=[*input_remarks(manifest.irregular, self.corpus.skipped), *manifest.notes],
            metrics=manifest.metrics,
            mistakes=mistakes,
            quotes=self.measurer().quotes(mistakes),
        )
        (folder / "report.html").write_bytes(report.html().encode())

    def manifest(self, fitted: Fitted, measured: Scored | None) -> Manifest:
        settings = self.job.settings
        return Manifest(
            fingerprint=self.fingerprint,
            engine=self.job.engine.name,
            route=self.route.name,
            versions={
                "bowspark": __version__,
                "python": platform.python_version(),
                **{name: version(name) for name in ("nltk", "numpy", "pyarrow", "scipy")},
                "spark": self.job.engine.version,
                **analyzer_versions(settings.text),
            },
            settings={section: asdict(getattr(settings, section)) for section in _RESULT_SECTIONS},
            files=self.counts.files,
            rows=fitted.rows,
            test_rows=measured.rows if measured and self.test else None,
            irregular=dict(
                Counter(fitted.census.irregular())
                + Counter(measured.irregular if measured and self.test else {})
            ),
            terms=len(fitted.model.vectorizer.vocabulary),
            labels=fitted.model.labels if self.classifies else [],
            class_rows=fitted.census.classes()["rows"].to_pylist() if self.classifies else [],
            leaderboard=self.leaderboard,
            classifier=fitted.description,
            metrics=measured.metrics if measured else None,
            notes=self.corpus.notes + fitted.notes + self.measurer().overlap_notes(measured),
            inputs=Inputs.of(self.corpus, settings.input.where),
            test_inputs=Inputs.of(self.test, ()) if self.test else None,
        )
