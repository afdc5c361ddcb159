"""Steps 2 to 4: from stored counts to a vocabulary, vectors and a classifier."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from bowspark.engines.base import Batches, Route
from bowspark.errors import InputError, listing
from bowspark.features.census import Census, RowCounts
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Holdout
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.sink import Sink
from bowspark.models.model import Model
from bowspark.progress import Progress
from bowspark.settings import Settings
from bowspark.workflows.classifying import Classified, Classifying
from bowspark.workflows.counting import check_class_count
from bowspark.workflows.no_terms import LISTED_TERMS_HINT, no_terms_error
from bowspark.workflows.survey import Survey, survey
from bowspark.workflows.weighing import write_vectors


@dataclass(frozen=True)
class Fitted:
    model: Model
    holdout: Holdout
    census: Census
    notes: list[str]
    classified: Classified | None = None

    @property
    def rows(self) -> RowCounts:
        return self.census.rows()

    @property
    def description(self) -> dict[str, Any] | None:
        if self.classified is None:
            return None
        classifier = self.model.classifier
        return {
            "name": classifier.name,
            **self.classified.details,
            "temperature": classifier.temperature,
        }


@dataclass(frozen=True)
class Fitter:
    route: Route
    corpus: Corpus
    counted: Batches[CountedDocuments]
    settings: Settings
    progress: Progress

    def fit(self, holdout: Holdout, vectors: Sink | None) -> Fitted:
        """A holdout that needs no label gives vectors but no classifier."""
        found = self.survey(holdout)
        vectorizer, notes = self.vectorizer(found)
        if not holdout.needs_label:
            if vectors:
                self.progress.step("Writing vectors")
                write_vectors(self.counted, found, vectorizer, vectors)
            return Fitted(Model(vectorizer), holdout, found.census, notes)

        self.progress.step("Writing vectors and fitting" if vectors else "Fitting")
        made = Classifying(self.route, self.counted, found, self.settings.model).fit(
            vectorizer, vectors
        )
        return Fitted(made.model, found.holdout, found.census, notes + _label_notes(found), made)

    def survey(self, holdout: Holdout) -> Survey:
        self.progress.step("Choosing the vocabulary")
        found = survey(self.counted, holdout, self.settings.vocabulary)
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
            raise no_terms_error(
                found, self.route.documents(self.corpus, self.settings.text), self.settings
            )
        return found

    def vectorizer(self, found: Survey) -> tuple[Vectorizer, list[str]]:
        """The vectorizer, and notes on it for the user."""
        cuts, documents = self.settings.vocabulary, found.census.rows().trained
        wanted = (
            cuts.hash_buckets or len(cuts.terms or ()) or len(found.candidates.best(cuts.max_terms))
        )
        terms, notes = wanted, []
        if found.holdout.needs_label:
            terms = self._affordable_terms(wanted, len(found.census.classes()), documents)
        if terms < wanted:
            notes.append(
                f"model.max_cells lowered vocabulary.max_terms from {wanted:,} to {terms:,}."
            )
        vocabulary = Vocabulary.of(found.candidates.best(terms), documents, cuts)
        if cuts.terms and (unused := vocabulary.terms.filter(vocabulary.doc_counts == 0)):
            notes.append(f"These listed terms never occur: {listing(unused)}. {LISTED_TERMS_HINT}")
        vocabulary = replace(vocabulary, spellings=found.spellings)
        is_for_bayes = found.holdout.needs_label and self.settings.model.is_naive_bayes
        return Vectorizer.fit(vocabulary, self.settings, non_negative=is_for_bayes), notes

    def _affordable_terms(self, terms: int, classes: int, documents: int) -> int:
        model, cuts = self.settings.model, self.settings.vocabulary
        check_class_count(classes, documents, terms, model.max_classes)
        most = max(model.max_cells // classes, 1)
        if terms > most and (cuts.hash_buckets or cuts.terms):
            raise InputError(
                f"{classes:,} classes times {terms:,} columns is past model.max_cells "
                f"({model.max_cells:,}). Use at most {most:,} columns, or raise that setting."
            )
        return min(terms, most)


def _label_notes(found: Survey) -> list[str]:
    classes, notes = found.census.classes(), []
    if found.holdout.exempt:
        notes.append(
            "No row is held out for these labels, which would have had none to train on: "
            f"{listing(found.holdout.exempt)}."
        )
    if found.conflicts:
        notes.append(f"Texts that occur with more than one label: {found.conflicts:,}.")
    spellings = defaultdict(list)
    for label in classes["label"].to_pylist():
        plain = unicodedata.normalize("NFKC", str(label)).casefold().strip().rstrip(".")
        spellings[plain].append(repr(label))
    if alike := [" and ".join(same) for same in spellings.values() if len(same) > 1]:
        notes.append(f"These are separate classes, though they look alike: {listing(alike)}.")
    if len(classes) == 1:
        notes.append("All training rows have one label, so the model predicts nothing else.")
    elif len(classes) > max(20, found.census.rows().trained / 2):
        notes.append("Most labels occur once. Is the label column really an id?")
    return notes
