"""Score a sample of training texts out of fold under any settings, as `--tune` must many times."""

from dataclasses import replace
from functools import cached_property
from threading import Lock

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats
from bowspark.features.counts import sparse_rows
from bowspark.features.in_memory import count_all, fit_vocabulary
from bowspark.features.text_hashes import text_hashes
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.models.examples import Examples
from bowspark.models.folds import FOLDS, Folds, OutOfFold, can_validate, scored_fold
from bowspark.models.naive_bayes import Evidence
from bowspark.models.sample import Sample, Shares
from bowspark.models.selection import Choice, Fold
from bowspark.models.solvers import Problem, class_sums, log_count_ratios, ratio_sizes
from bowspark.settings import Settings, TextSettings

_KEPT_WEIGHINGS = 4  # Enough for the finalists, which come back for each fold.


class Trials:
    """Distinct texts with their targets and folds, and their counts under each text setting."""

    def __init__(
        self,
        texts: pa.Array,
        targets: csr_matrix,
        row_weights: Floats,
        class_weights: Floats,
        shares: Shares,
    ) -> None:
        """Prepare a sample that has these shares of the training rows.

        A class that was topped up is weighed back down, in the fits and in their validation.
        """
        self.class_weights = class_weights * shares.common / shares.by_class
        rows = Examples.of(csr_matrix((len(texts), 1)), targets, text_hashes(texts), row_weights)
        distinct = rows.distinct_rows()
        self.texts, self.rows = texts.take(distinct.rows), rows.take_distinct(distinct)
        self.class_rows = self.rows.targets.T @ distinct.weights
        plan = Folds.of(FOLDS, len(texts), self.rows.targets.T @ distinct.copies.astype(float))
        # The sample and its folds choose rows by the same bits of the hash.
        self.plan = replace(plan, shares=plan.shares.within(shares), mean_weight=row_weights.mean())
        self.fold_of = self.plan.numbers(self.rows)
        sizes = (distinct.copies[self.fold_of == number].sum() for number in range(FOLDS))
        self.folds = [n for n, size in enumerate(sizes) if can_validate(size, len(texts))]
        self._counted: dict[TextSettings, tuple[Vocabulary, csr_matrix]] = {}
        self._weighed: dict[object, tuple[Vectorizer, csr_matrix]] = {}  # The latest used is last.
        self._lock = Lock()

    def folds_with(self, rows: int) -> int:
        """Say how many of the first folds it takes to validate on this many rows, at most all."""
        sizes = np.cumsum([np.count_nonzero(self.fold_of == number) for number in self.folds])
        return min(int(np.searchsorted(sizes, rows)) + 1, len(self.folds))

    def count(self, settings: Settings) -> None:
        """Count the texts as these settings say, unless that is done. Call it from one thread."""
        if settings.text not in self._counted:
            parts, cuts = count_all(self.texts, settings.text), settings.vocabulary
            most = min(cuts.max_terms, settings.model.max_cells // len(self.class_weights))
            vocabulary = fit_vocabulary(parts, replace(cuts, max_terms=max(most, 1)))
            self._counted[settings.text] = (vocabulary, vocabulary.project_all(parts))

    def trial(self, settings: Settings) -> "Trial":
        """Weigh the counts as these settings say. They must have been counted."""
        model = settings.model
        key = (settings.text, settings.weighting, model.is_naive_bayes, model.classifier == "nbsvm")
        vectorizer, vectors = self._weighed.get(key) or self._weigh(settings)
        with self._lock:
            self._weighed.pop(key, None)
            self._weighed[key] = vectorizer, vectors
            if len(self._weighed) > _KEPT_WEIGHINGS:
                del self._weighed[next(iter(self._weighed))]
        return Trial(self, vectors, Problem.of(model, self.class_weights, vectorizer))

    def _weigh(self, settings: Settings) -> tuple[Vectorizer, csr_matrix]:
        vocabulary, counts = self._counted[settings.text]
        model = settings.model
        vectorizer = Vectorizer.fit(vocabulary, settings, non_negative=model.is_naive_bayes)
        if model.classifier == "nbsvm" and len(vocabulary):
            presence = sparse_rows(
                np.ones(counts.nnz), counts.indices, counts.indptr, len(vocabulary)
            )
            inside = class_sums(presence, self.rows.targets, self.rows.weights)
            ratios = log_count_ratios(inside, presence.T @ self.rows.weights)
            vectorizer = replace(vectorizer, idf=ratio_sizes(ratios))
        return vectorizer, vectorizer.weigh(counts)


class Trial:
    """The sample's vectors under one set of settings, ready to be scored fold by fold."""

    def __init__(self, trials: Trials, vectors: csr_matrix, problem: Problem) -> None:
        self._trials, self._problem = trials, problem
        self._rows = replace(trials.rows, vectors=vectors)

    def solved(self, fold: int) -> OutOfFold:
        """Score a fold with the classifier of the settings, which is not Naive Bayes."""
        held = self._trials.fold_of == fold
        return scored_fold(
            self._problem, self._trials.plan, self._rows.filter(held), self._rows.filter(~held)
        )

    def bayes(self, fold: int, options: list[Choice]) -> list[OutOfFold]:
        """Score a fold with each of these choices of Naive Bayes."""
        held = self._rows.filter(self._trials.fold_of == fold)
        sample = Sample(held.vectors, held.classes, held.text_hashes, held.copies, held.weights)
        others = Fold(sample, self._evidence)
        return [self._trials.plan.scored(held, others.scores(option)) for option in options]

    @cached_property
    def _evidence(self) -> Evidence:
        rows, trials = self._rows, self._trials
        sums = class_sums(rows.vectors, rows.targets, rows.weights)
        return Evidence.of(sums, trials.class_rows, trials.class_weights)
