"""Compare settings by cross-validation on a sample of training rows, within a time budget."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats
from bowspark.features.in_memory import count_all, fit_vocabulary
from bowspark.features.labels import RowLabels
from bowspark.features.text_hashes import groups_of, text_hashes
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.models.classifier import class_weights
from bowspark.models.decision import Decision
from bowspark.models.examples import Examples, one_hot
from bowspark.models.forest import grow_forest
from bowspark.models.naive_bayes import ClassSums, Evidence
from bowspark.models.sample import Sample
from bowspark.models.selection import Fold, choices
from bowspark.models.solvers import Problem, fit_linear, log_count_ratios, ratio_sizes
from bowspark.settings import Settings, TextSettings
from bowspark.settings.loading import with_values
from bowspark.settings.schema import NAIVE_BAYES
from bowspark.text.analyzer import can_cut_at_spaces, most_bytes_at_once

_FOLDS = 5
_ROWS_TO_SCREEN_ON = 2_000
_FINALISTS = 6
_FEW_CELLS = 2_000_000
_MOST_BYTES_FOR_CHARACTERS = 3 * 10**6
Changes = dict[str, Any]

_EVERY_WORD: Changes = {"text.stop_words": ()}
_PAIRS = _EVERY_WORD | {"text.ngrams": (1, 2)}
_AS_WRITTEN: Changes = {"text.punctuation": True, "text.min_length": 1}
_UNSTEMMED: Changes = {"text.stemmer": "none"}
_TEXTS = [
    {},
    _PAIRS | _AS_WRITTEN | _UNSTEMMED,
    _PAIRS,
    _EVERY_WORD | _UNSTEMMED,
    _PAIRS | _AS_WRITTEN,
]
_CHARACTERS = _AS_WRITTEN | {"text.char_ngrams": (2, 5), "text.char_with_words": True}
_MODELS: list[Changes] = [
    {},
    {"model.classifier": "svm", "weighting.tf": "log"},
    {"model.classifier": "nbsvm", "weighting.tf": "binary"},
]
_REFINEMENTS: list[Changes] = [
    *({"model.strength": strength} for strength in (0.3, 0.1, 3.0)),
    *({"weighting.tf": tf} for tf in ("binary", "log", "raw")),
    {"weighting.idf": "none"},
    *({"model.classifier": name} for name in ("ridge", "logistic")),
]


@dataclass(frozen=True)
class Placing:
    """One line of the leaderboard: changes to the settings, and their accuracy on some rows."""

    accuracy: float
    rows: int  # Leaders are validated on more rows than the others.
    changes: Changes


@dataclass
class _Entry:
    changes: Changes
    settings: Settings
    # For each fold so far: the rows, and how many were right for each choice of Naive Bayes.
    folds: list[tuple[float, Floats]] = field(default_factory=list)

    seconds: float = 0  # For one fold.

    def right(self, folds: int = _FOLDS) -> Floats:
        """Compute each choice's accuracy over the first `folds` folds."""
        rows, right = zip(*self.folds[:folds], strict=True)
        return np.sum(right, axis=0) / max(sum(rows), 1e-9)

    def placing(self) -> Placing:
        """Make this entry's line of the leaderboard, with its best choice of Naive Bayes."""
        changes = self.changes
        if self.settings.model.is_naive_bayes:
            best = choices(self.settings.model)[self.right().argmax()]
            changes = changes | {
                "model.classifier": best.variant,
                "model.smoothing": best.smoothing,
            }
        return Placing(float(self.right().max()), round(sum(n for n, _ in self.folds)), changes)


class Search:
    """A search for the best settings within a time budget.

    It screens each way of reading the text with three models, refines the best, and then validates
    the top few on more folds.
    """

    def __init__(
        self, texts: pa.Array, labels: RowLabels, settings: Settings, threads: int, longest: int
    ) -> None:
        """Prepare a search on a sample of texts.

        `longest` is the size in bytes of the largest document, in the sample or not.
        """
        self._longest = longest
        names = labels.classes()
        self._texts, self._settings, self._threads = texts, settings, threads
        self._classes, self._hashes = labels.class_numbers(names), text_hashes(texts)
        rows = np.bincount(self._classes).astype(float)
        self._weights = class_weights(
            settings.model.class_weights, names.to_pylist(), rows, checked=False
        )
        self._fold_of = groups_of(self._hashes) % _FOLDS
        self._counted: dict[TextSettings, tuple[Vocabulary, csr_matrix]] = {}
        self._entries: list[_Entry] = []

    def leaderboard(self) -> list[Placing]:
        """Run the search, and list the settings that were tried, the best first."""
        start, budget = time.monotonic(), self._settings.tune.seconds
        first_folds = min(-(-_ROWS_TO_SCREEN_ON * _FOLDS // len(self._texts)), _FOLDS)
        texts = _TEXTS + [_CHARACTERS] * (self._texts.nbytes < _MOST_BYTES_FOR_CHARACTERS)
        screening = self._new(text | model for text, model in product(texts, _MODELS))
        self._run(screening, first_folds, start + 0.45 * budget)
        leaders = self._ranked()[:2]
        refined = self._new(e.changes | more for e, more in product(leaders, _REFINEMENTS))
        self._run(list(filter(self._is_affordable, refined)), first_folds, start + 0.65 * budget)

        finalists = self._ranked()[:_FINALISTS]
        for folds in range(first_folds + 1, _FOLDS + 1):
            needed = sum(entry.seconds for entry in finalists) / self._threads
            if not self._run(finalists, folds, start + budget - needed / 2):
                for entry in finalists:  # Only those measured on the same rows can be compared.
                    del entry.folds[folds - 1 :]
                break
            finalists = self._ranked()[: max(len(finalists) - 1, 3)]
        return [entry.placing() for entry in self._ranked()]

    def _is_affordable(self, entry: _Entry) -> bool:
        """Tell whether an entry's fit is quick enough to try.

        A fit cannot be stopped, and these two solvers take minutes over many coefficients.
        """
        if "model.classifier" in self._settings.given:
            return True
        cells = len(self._counted[entry.settings.text][0]) * len(self._weights)
        return entry.settings.model.classifier not in ("ridge", "logistic") or cells <= _FEW_CELLS

    def _can_count(self, text: TextSettings) -> bool:
        """Tell whether these settings can count the largest document.

        N-grams lower the limit on a document's size, and must not get the corpus refused.
        """
        return can_cut_at_spaces(text) or self._longest <= most_bytes_at_once(text)

    def _ranked(self) -> list[_Entry]:
        scored = (entry for entry in self._entries if entry.folds)
        return sorted(scored, key=lambda entry: (-len(entry.folds), -entry.right().max()))

    def _new(self, options: Iterator[Changes]) -> list[_Entry]:
        """Make entries for the changes that differ from all so far.

        What the user has set stays as it is.
        """
        before = len(self._entries)
        for option in options:
            changes = {k: v for k, v in option.items() if k not in self._settings.given}
            if changes.get("model.classifier", self._settings.model.classifier) in NAIVE_BAYES:
                changes.pop("model.strength", None)
            if changes.get("model.classifier") == "nbsvm":  # It has its own term weights.
                changes.pop("weighting.idf", None)
            if self._settings.model.classifier == "bernoulli":
                changes = {k: v for k, v in changes.items() if not k.startswith("weighting.")}
            settings = with_values(self._settings, changes)
            is_new = all(settings != entry.settings for entry in self._entries)
            if is_new and (not self._entries or self._can_count(settings.text)):
                self._entries.append(_Entry(changes, settings))
        return self._entries[before:]

    def _run(self, entries: list[_Entry], folds: int, deadline: float) -> bool:
        """Validate entries on that many folds, and tell whether all were done in time.

        The very first always is.
        """

        def is_in_time(entry: _Entry) -> bool:
            return (
                entry is self._entries[0] and not entry.folds
            ) or time.monotonic() + entry.seconds < deadline

        def validate(entry: _Entry) -> bool:
            if in_time := is_in_time(entry):
                started, before = time.monotonic(), len(entry.folds)
                entry.folds += [
                    self._fold(entry.settings, n) for n in range(len(entry.folds), folds)
                ]
                entry.seconds = (time.monotonic() - started) / (folds - before)
            return in_time

        with ThreadPoolExecutor(self._threads) as pool:
            futures = []
            for entry in filter(is_in_time, entries):
                self._count(entry.settings)
                futures.append(pool.submit(validate, entry))
            return sum(future.result() for future in futures) == len(entries)

    def _count(self, settings: Settings) -> None:
        if settings.text not in self._counted:
            parts = count_all(self._texts, settings.text)
            most = min(
                settings.vocabulary.max_terms, settings.model.max_cells // len(self._weights)
            )
            vocabulary = fit_vocabulary(parts, replace(settings.vocabulary, max_terms=max(most, 1)))
            self._counted[settings.text] = (vocabulary, vocabulary.project_all(parts))

    def _fold(self, settings: Settings, number: int) -> tuple[float, Floats]:
        vocabulary, counts = self._counted[settings.text]
        held, sizes, class_count = self._fold_of == number, None, len(self._weights)
        is_bayes = settings.model.is_naive_bayes
        options = choices(settings.model) if is_bayes else []
        if held.all() or not held.any() or not len(vocabulary):
            return 0.0, np.zeros(len(options) or 1)
        vectorizer = Vectorizer.fit(vocabulary, settings, non_negative=True)
        sums = ClassSums(len(vocabulary), class_count)
        if settings.model.classifier == "nbsvm":
            sums.add(counts.sign().astype(float), np.where(held, -1, self._classes))
            sizes = ratio_sizes(log_count_ratios(sums.totals, sums.totals.sum(axis=1)))
            vectorizer = replace(vectorizer, idf=sizes)
        rows = Sample(
            vectorizer.weigh(counts), self._classes, self._hashes, np.ones(len(held), np.int64)
        )
        tested = rows.filter(held)
        if is_bayes:
            sums.add(rows.vectors, rows.classes)
            evidence = Evidence.of(
                sums.totals, np.bincount(rows.classes).astype(float), self._weights
            )
            fold = Fold(tested, evidence)
            scores = [fold.scores(option) for option in options]
        else:
            targets = one_hot(self._classes, class_count)
            others = Examples.of(rows.vectors, targets, self._hashes).filter(~held)
            if settings.model.classifier == "forest":
                forest = grow_forest(settings.model.trees, self._weights, others)
                scores = [forest.scores(tested.vectors)]
            else:
                scorer = fit_linear(Problem(settings.model, self._weights, sizes), others)
                scores = [scorer.scores(tested.vectors)]
        worth = self._weights[tested.classes]
        return float(worth.sum()), np.array(
            [worth @ (Decision().classes(s) == tested.classes) for s in scores]
        )
