"""Measure a run's model: on `--test` or on the held-out rows, and against the published one."""

from dataclasses import dataclass

from bowspark.engines.base import Batches, Route
from bowspark.errors import InputError, listing
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Holdout
from bowspark.features.sums import Total
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.run_store import Run
from bowspark.models.mistakes import Mistake
from bowspark.models.model import Model
from bowspark.progress import log
from bowspark.workflows.counting import counted_afresh
from bowspark.workflows.fitting import Fitted
from bowspark.workflows.job import Job
from bowspark.workflows.scoring import EVERY_ROW, Scored, quote, score


@dataclass(frozen=True)
class Measurer:
    job: Job
    route: Route
    corpus: Corpus
    test: Corpus | None
    counted: Batches[CountedDocuments]  # Of `corpus`, by the job's text settings.

    def measure(self, fitted: Fitted) -> Scored | None:
        if not (self.test or fitted.rows.held_out):
            return None
        self.job.progress.step("Measuring")
        measured = self._score(fitted.model, fitted.holdout)
        if self.test and measured.metrics is None:
            raise InputError(f"--test {listing(self.test.names)} has no labelled row. Check it.")
        return measured

    def overlap_notes(self, measured: Scored | None) -> list[str]:
        if measured is None or (tested := measured.texts) is None:
            return []
        found = self.counted.reduce(
            lambda batches: ((0, Total(tested.count_in(b))) for b in batches)
        )
        note = f"Training rows whose text is also in --test, which flatters: {found[0].value:,}."
        return [note] if found[0].value else []

    def quotes(self, mistakes: list[Mistake]) -> dict[int, str]:
        settings = self.job.settings
        if not settings.report.examples:
            return {}
        return quote(self.route.documents(self.test or self.corpus, settings.text), mistakes)

    def compare(self, new: Model, current: Run) -> tuple[float, float] | None:
        """Both models' accuracy on rows that neither was trained on, if there are any."""
        if current.manifest.classifier is None:
            return None
        self.job.progress.step("Comparing with the current model")
        before = current.manifest.settings["training"]
        share = min(self.job.settings.training.holdout, 0 if before["refit"] else before["holdout"])
        ours, theirs = (self._score(m, Holdout(share)).metrics for m in (new, current.model()))
        if ours is None or theirs is None:
            log.warning("--max-drop was not checked: the current model trained on all these rows.")
            return None
        return ours.accuracy, theirs.accuracy

    def _score(self, model: Model, holdout: Holdout) -> Scored:
        text = model.vectorizer.text
        if self.test:
            counted = counted_afresh(self.route, self.test, text)
            return score(counted, model, EVERY_ROW, with_texts=True)
        if text == self.job.settings.text:
            return score(self.counted, model, holdout)
        return score(counted_afresh(self.route, self.corpus, text), model, holdout)
