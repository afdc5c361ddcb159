"""Search for the settings that cross-validate best on a sample, within a time budget."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from operator import attrgetter
from typing import Any

import numpy as np

from bowspark.models.contest import Standing
from bowspark.models.folds import OutOfFold
from bowspark.models.objective import METRIC_NAMES, Objective, Validation
from bowspark.models.selection import Choice, choices
from bowspark.models.trials import Trials
from bowspark.settings import Settings, TextSettings
from bowspark.settings.loading import with_values
from bowspark.settings.schema import NAIVE_BAYES
from bowspark.text.analyzer import can_cut_at_spaces, most_bytes_at_once

_ROWS_TO_SCREEN_ON, _ROWS_TO_DECIDE_ON = 2_000, 10_000
_FINALISTS = 3
# In standard errors: the lead that is taken for real, and the lag that ends a candidate.
_REAL_LEAD, _HOPELESS_LAG = 1.0, 2.0
_MOST_BYTES_FOR_CHARACTERS = 3 * 10**6
# Past this much text, pairs validate as well without stems, and counting them twice is slow.
_MOST_BYTES_FOR_STEMMED_PAIRS = 10 * 10**6
Changes = dict[str, Any]

_EVERY_WORD: Changes = {"text.stop_words": (), "text.punctuation": True, "text.min_length": 1}
_PAIRS = _EVERY_WORD | {"text.ngrams": (1, 2), "weighting.ngram_weight": 0.5}
_CHARACTERS = _PAIRS | {
    "text.char_ngrams": (3, 4),
    "text.char_with_words": True,
    "weighting.ngram_weight": 1.0,  # The characters outweigh the pairs as it is.
}
_UNSTEMMED: Changes = {"text.stemmer": "none"}
_SVM: Changes = {"model.classifier": "scaled_svm", "weighting.tf": "log", "model.strength": 0.5}
_UNSCALED: Changes = {"model.classifier": "svm"}
_NBSVM: Changes = {"model.classifier": "nbsvm", "weighting.tf": "log", "model.strength": 1.0}
_REFINEMENTS: list[Changes] = [
    *({"model.strength": strength} for strength in (0.15, 2.0)),
    {"weighting.tf": "binary"},
    {"weighting.ngram_weight": 1.0},
]


@dataclass(frozen=True)
class Placing:
    """One line of the leaderboard: changes to the settings, and how they did on some rows."""

    accuracy: float | None  # None where rows have several labels.
    rows: int  # Leaders are validated on more rows than the others.
    changes: Changes
    metric: str = "accuracy"
    score: float | None = None  # By that metric. Older runs have only the accuracy.

    @property
    def metric_name(self) -> str:
        """The metric, as people write it."""
        return METRIC_NAMES[self.metric]

    @property
    def figure(self) -> float:
        """The figure by which this line was ranked."""
        return (self.accuracy or 0) if self.score is None else self.score


@dataclass(eq=False)
class _Entry:
    changes: Changes
    settings: Settings
    folds: list[OutOfFold] = field(default_factory=list)
    choice: Choice | None = None  # Of Naive Bayes, made on the first folds.
    seconds: float = 0  # For one fold.

    def complexity(self) -> tuple[bool, int, bool]:
        """Rank the model's size and cost: character n-grams, then word n-grams, then a solver."""
        text = self.settings.text
        return text.char_ngrams is not None, text.ngrams[1], not self.settings.model.is_naive_bayes


class Search:
    """A search for the best settings within a time budget.

    It screens a few ways of reading the text with three models, refines the best, and validates
    those that might still win on more folds. Of these it takes the simplest that the best does not
    clearly beat.
    """

    def __init__(
        self, trials: Trials, settings: Settings, objective: Objective, threads: int, longest: int
    ) -> None:
        """Prepare a search. `longest` is the largest document's bytes, in the sample or not."""
        self._trials, self._settings, self._objective = trials, settings, objective
        self._threads, self._longest = threads, longest
        self._entries: list[_Entry] = []
        self._standings: dict[tuple[_Entry, int], Standing] = {}

    def leaderboard(self) -> list[Placing]:
        """Run the search, and list the settings that were tried: the winner, then by rank."""
        start, budget = time.monotonic(), self._settings.tune.seconds
        first_folds = self._trials.folds_with(_ROWS_TO_SCREEN_ON)
        size = self._trials.texts.nbytes
        is_large = size > _MOST_BYTES_FOR_STEMMED_PAIRS
        texts = [{}, _PAIRS | _UNSTEMMED if is_large else _PAIRS]
        texts += [_CHARACTERS] * (size < _MOST_BYTES_FOR_CHARACTERS)
        options = [text | model for text, model in product(texts, self._models())]
        options += [_CHARACTERS | _SVM | _UNSCALED] * (_CHARACTERS in texts)
        screened = self._new(options)
        self._run(screened, first_folds, start + 0.45 * budget)
        self._settle_metric()

        leader = self._ranked()[0]
        is_scaled = leader.settings.model.classifier == "scaled_svm"
        variations = [*_REFINEMENTS, *[_UNSCALED] * is_scaled, _UNSTEMMED]
        refined = self._new(leader.changes | more for more in variations)
        self._run(refined, first_folds, start + 0.65 * budget)

        finalists = self._finalists(self._ranked())
        for folds in range(first_folds + 1, self._folds_to_decide_on() + 1):
            if len(finalists) == 1:
                break
            needed = sum(entry.seconds for entry in finalists) / self._threads
            if not self._run(finalists, folds, start + budget - needed / 2):
                for entry in finalists:  # Only those measured on the same rows can be compared.
                    del entry.folds[folds - 1 :]
                break
            finalists = self._finalists(self._ranked())
        winner = min(self._close_to_best(self._ranked(), _REAL_LEAD), key=_Entry.complexity)
        ranked = sorted(self._ranked(), key=lambda entry: entry is not winner)
        return [self._placing(entry) for entry in ranked]

    def _folds_to_decide_on(self) -> int:
        """Count the folds for the finalists. A metric that hangs on rare rows needs them all."""
        if self._objective.metric in ("accuracy", "micro_f1"):
            return self._trials.folds_with(_ROWS_TO_DECIDE_ON)
        return len(self._trials.folds)

    def _models(self) -> list[Changes]:
        """List the classifiers to screen. The first is that of the settings."""
        if self._settings.model.classifier != "auto":
            return [{}, _SVM, _NBSVM]
        is_asked = "model.classifier" in self._settings.given
        return [{"model.classifier": "nb"}, _SVM, *[_NBSVM] * (not is_asked)]

    def _new(self, options: Iterable[Changes]) -> list[_Entry]:
        """Make entries for the changes that differ from all so far."""
        before = len(self._entries)
        for changes in map(self._that_matter, options):
            settings = with_values(self._settings, changes)
            is_new = all(settings != entry.settings for entry in self._entries)
            if is_new and (not self._entries or self._can_count(settings.text)):
                self._entries.append(_Entry(changes, settings))
        return self._entries[before:]

    def _that_matter(self, changes: Changes) -> Changes:
        """Drop the changes to what the user has set, and those that would have no effect."""
        settings, unused = self._settings, set(self._settings.given)
        if settings.model.classifier == "auto":
            unused.discard("model.classifier")  # The search makes that choice.
        if "text.extra_stop_words" in unused:  # They are a part of the stop list by now.
            unused.add("text.stop_words")

        def value(key: str) -> Any:
            return changes[key] if key in changes.keys() - unused else attrgetter(key)(settings)

        classifier = value("model.classifier")
        if classifier in (*NAIVE_BAYES, "forest"):
            unused.add("model.strength")
        if classifier == "bernoulli":
            unused.add("weighting.tf")
        if classifier in ("nbsvm", "bernoulli") or value("text.ngrams")[1] == 1:
            unused.add("weighting.ngram_weight")
        kept = (key for key in changes if key not in unused)
        return {key: changes[key] for key in kept if changes[key] != attrgetter(key)(settings)}

    def _can_count(self, text: TextSettings) -> bool:
        """Tell whether these settings can count the largest document.

        N-grams lower the limit on a document's size, and must not get the corpus refused.
        """
        return can_cut_at_spaces(text) or self._longest <= most_bytes_at_once(text)

    def _run(self, entries: list[_Entry], folds: int, deadline: float) -> bool:
        """Validate entries on that many folds, and tell whether all were done in time.

        The very first always is.
        """

        def is_in_time(entry: _Entry) -> bool:
            is_first = entry is self._entries[0] and not entry.folds
            return is_first or time.monotonic() + entry.seconds < deadline

        def validate(entry: _Entry) -> bool:
            if in_time := is_in_time(entry):
                started, numbers = time.monotonic(), self._trials.folds[len(entry.folds) : folds]
                self._score(entry, numbers)
                entry.seconds = (time.monotonic() - started) / len(numbers)
            return in_time

        with ThreadPoolExecutor(self._threads) as pool:
            futures = []
            for entry in filter(is_in_time, entries):
                self._trials.count(entry.settings)
                futures.append(pool.submit(validate, entry))
            return sum(future.result() for future in futures) == len(entries)

    def _score(self, entry: _Entry, numbers: list[int]) -> None:
        trial = self._trials.trial(entry.settings)
        if not entry.settings.model.is_naive_bayes:
            entry.folds += map(trial.solved, numbers)
            return
        options = [entry.choice] if entry.choice else choices(entry.settings.model)
        by_option = list(zip(*(trial.bayes(number, options) for number in numbers), strict=True))
        validations = [self._validation(list(folds)) for folds in by_option]
        best = self._objective.settled(validations).best(validations)
        entry.choice = options[best]
        entry.folds += by_option[best]

    def _validation(self, folds: list[OutOfFold]) -> Validation:
        scored = OutOfFold.joined(folds, len(self._trials.class_weights))
        return Validation(scored.scores, scored.classes, scored.weights)

    def _settle_metric(self) -> None:
        """Turn the default metric to macro-F1, if the most accurate entry ignores a rare class."""
        if not self._settings.model.multi_label:
            scored = (entry.folds for entry in self._entries if entry.folds)
            self._objective = self._objective.settled(map(self._validation, scored))

    def _standing(self, entry: _Entry) -> Standing:
        key = (entry, len(entry.folds))
        if key not in self._standings:
            self._standings[key] = self._judged(entry.folds)
        return self._standings[key]

    def _judged(self, folds: list[OutOfFold]) -> Standing:
        model = self._settings.model
        if model.multi_label:
            scored = OutOfFold.joined(folds, len(self._trials.class_weights))
            return Standing.of_lists(scored, model.metric)
        return Standing.of(self._objective, self._validation(folds))

    def _ranked(self) -> list[_Entry]:
        scored = (entry for entry in self._entries if entry.folds)
        return sorted(scored, key=lambda entry: (-len(entry.folds), -self._standing(entry).score))

    def _close_to_best(self, ranked: list[_Entry], standard_errors: float) -> list[_Entry]:
        """Keep the entries that were validated on the first one's rows, and are not far behind."""
        best = self._standing(ranked[0])
        comparable = (entry for entry in ranked if len(entry.folds) == len(ranked[0].folds))
        return [e for e in comparable if not best.leads(self._standing(e), standard_errors)]

    def _finalists(self, ranked: list[_Entry]) -> list[_Entry]:
        """Keep the best few that have a chance, and the best of each simpler kind that has."""
        close = self._close_to_best(ranked, _HOPELESS_LAG)
        best_of_kind = {entry.complexity(): entry for entry in reversed(close)}
        simpler = [e for kind, e in best_of_kind.items() if kind < close[0].complexity()]
        return list(dict.fromkeys([*close[:_FINALISTS], *simpler]))

    def _placing(self, entry: _Entry) -> Placing:
        changes, standing = entry.changes, self._standing(entry)
        if best := entry.choice:
            changes = changes | {
                "model.classifier": best.variant,
                "model.smoothing": best.smoothing,
            }
        weights = np.concatenate([fold.weights for fold in entry.folds])
        if self._settings.model.multi_label:
            metric = "macro_f1" if self._objective.metric == "macro_f1" else "micro_f1"
            return Placing(None, len(weights), changes, metric, standing.score)
        accuracy = float(np.average(standing.is_right, weights=weights))
        return Placing(accuracy, len(weights), changes, self._objective.metric, standing.score)
