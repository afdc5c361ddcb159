"""Steps 2 to 4: from stored counts to a vocabulary, vectors and a classifier."""

from dataclasses import dataclass
from typing import Any

from bowspark.engines.base import Batches, Route
from bowspark.errors import InputError, listing
from bowspark.features.census import RowCounts
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Holdout
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.sink import Sink
from bowspark.models.classifier import Classifier
from bowspark.models.model import Model
from bowspark.models.naive_bayes import NaiveBayes
from bowspark.models.selection import choices, choose
from bowspark.progress import Progress
from bowspark.settings import Settings
from bowspark.text.buffers import whole
from bowspark.workflows.counting import check_class_count
from bowspark.workflows.no_terms import no_terms_error
from bowspark.workflows.survey import Survey, survey
from bowspark.workflows.weighing import weigh_classes, write_vectors


@dataclass(frozen=True)
class Fitted:
    model: Model
    holdout: Holdout
    rows: RowCounts
    notes: list[str]
    naive_bayes: NaiveBayes | None = None

    @property
    def description(self) -> dict[str, Any] | None:
        bayes = self.naive_bayes
        return {"name": bayes.variant, "smoothing": bayes.smoothing} if bayes else None


@dataclass(frozen=True)
class Fitter:
    route: Route
    corpus: Corpus
    counted: Batches[CountedDocuments]
    settings: Settings
    progress: Progress

    def fit(self, holdout: Holdout, vectors: Sink | None) -> Fitted:
        """A holdout that needs no label gives vectors but no classifier."""
        self.progress.step("Choosing the vocabulary")
        found = self._survey(holdout)
        vectorizer, notes = self._vectorizer(found)
        rows = found.census.rows()
        if not holdout.needs_label:
            if vectors:
                self.progress.step("Writing vectors")
                write_vectors(self.counted, found, vectorizer, vectors)
            return Fitted(Model(vectorizer), holdout, rows, notes)

        self.progress.step("Writing vectors and fitting" if vectors else "Fitting")
        options = choices(self.settings.model)
        weighed = weigh_classes(
            self.counted, found, vectorizer, vectors, with_sample=len(options) > 1
        )
        choice = choose(options, weighed.evidence, weighed.sample)
        bayes = NaiveBayes.fit(weighed.evidence, choice.variant, choice.smoothing)
        labels = whole(found.census.classes()["label"])
        model = Model(vectorizer, Classifier(choice.variant, labels, bayes.scorer()))
        return Fitted(model, found.holdout, rows, notes + _label_notes(found), bayes)

    def _survey(self, holdout: Holdout) -> Survey:
        found = survey(self.counted, holdout, self.settings.vocabulary, self.route.cores)
        if found is None:
            raise InputError(
                f"0 rows were read from {listing(self.corpus.names)}. Check the input."
            )
        rows = found.census.rows()
        if rows.trained == 0:
            raise InputError(
                f"{rows.read:,} rows were read, but none has a label in the column "
                f"{self.corpus.column_names['label']!r}. Check --label-col, or use `vectorize`."
            )
        if len(found.candidates.table) == 0:
            raise no_terms_error(found, self.route.documents(self.corpus), self.settings)
        return found

    def _vectorizer(self, found: Survey) -> tuple[Vectorizer, list[str]]:
        settings, documents = self.settings, found.census.rows().trained
        terms, notes = min(len(found.candidates.table), settings.vocabulary.max_terms), []
        if found.holdout.needs_label:
            classes = len(found.census.classes())
            check_class_count(classes, documents, terms, settings.model.max_classes)
            if classes * terms > settings.model.max_cells:
                notes.append(
                    f"With {classes:,} classes, model.max_cells lowered vocabulary.max_terms from "
                    f"{terms:,} to {(terms := max(settings.model.max_cells // classes, 1)):,}."
                )
        vocabulary = Vocabulary.of(found.candidates.best(terms).sort_by("term"), documents)
        vectorizer = Vectorizer.fit(
            settings.text, settings.weighting, vocabulary, non_negative=found.holdout.needs_label
        )
        return vectorizer, notes


def _label_notes(found: Survey) -> list[str]:
    classes, notes = found.census.classes(), []
    if found.holdout.exempt:
        notes.append(
            "No row is held out for these labels, which would have had none to train on: "
            f"{listing(found.holdout.exempt)}."
        )
    if len(classes) == 1:
        notes.append("All training rows have one label, so the model predicts nothing else.")
    elif len(classes) > max(20, found.census.rows().trained / 2):
        notes.append("Most labels occur once. Is the label column really an id?")
    return notes
