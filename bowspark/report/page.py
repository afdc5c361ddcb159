"""Gather what the report shows, and fill the template."""

from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

import numpy as np
import pyarrow.compute as pc
import regex

from bowspark.arrays import as_mask, strings
from bowspark.features.census import RowCounts
from bowspark.lake.runs.manifest import Manifest
from bowspark.models.explanations import Mistake, class_words, shown_words
from bowspark.models.metrics import Metrics
from bowspark.models.model import Model
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.tally import GroupMetrics
from bowspark.report.figures import group_table, headline_tiles
from bowspark.report.plots import against_baseline, plots
from bowspark.settings.saving import describe_changes
from bowspark.text.analyzer import analyze
from bowspark.text.word_rules import function_word_terms

_TOP_TERMS = 30
_CLASS_WORDS = 8
_MOST_CLASSES = 500
_MOST_CLASSES_IN_A_MATRIX = 30
_SEGMENT = regex.compile(
    r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\p{M}*|\b[a-zA-Z](?:\+\+|#)|[\w'’]+)"
)


@dataclass(frozen=True, kw_only=True)
class Report:
    """All that the report on one model shows."""

    title: str
    model: Model
    manifest: Manifest
    rows: RowCounts
    test_rows: RowCounts | None = None  # Those that were measured in place of a holdout.
    notes: list[str]
    metrics: Metrics | None
    mistakes: list[Mistake]
    quotes: dict[int, str] = field(default_factory=dict)  # Each mistake's text, by its hash.
    by: str | None = None  # The column whose values make the groups.
    groups: list[GroupMetrics] = field(default_factory=list)

    def html(self) -> str:
        """Render the report as one HTML page."""
        from jinja2 import Environment, FunctionLoader, StrictUndefined

        environment = Environment(
            loader=FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
        )
        environment.filters |= {
            "n": "{:,}".format,
            "pct": "{:.1%}".format,
            "changes": describe_changes,
        }
        return environment.get_template("report.html.j2").render(
            report=self,
            manifest=self.manifest,
            metrics=self.metrics,
            tiles=headline_tiles(self.metrics) if self.metrics else [],
            bars=against_baseline(self.metrics) if self.metrics else [],
            plots=plots(self.metrics) if self.metrics else [],
            groups=group_table(self.by, self.groups, self.metrics)
            if self.by and self.metrics
            else None,
            classes=self._classes(),
            thresholds=self._thresholds(),
            terms=self._top_terms(),
            confusions=self._confusions(),
            shows_matrix=self.metrics and len(self.metrics.per_class) <= _MOST_CLASSES_IN_A_MATRIX,
            mistakes=list(map(self._mistake, self.mistakes)),
        )

    def _classes(self) -> list[dict[str, Any]]:
        if self.model.fitted_classifier is None:
            return []
        marks = class_words(self.model.classifier, self.model.vectorizer, _CLASS_WORDS)
        rows: list[dict[str, Any]] = [
            {"label": mark.label, "trained": size, "words": mark.words, "scores": None}
            for mark, size in zip(marks, self.manifest.class_rows, strict=True)
        ]
        for number, scores in enumerate(self.metrics.per_class if self.metrics else ()):
            if number == len(rows):  # A label that the model never saw.
                rows.append({"label": scores.label, "trained": 0, "words": []})
            rows[number]["scores"] = scores if scores.support else None
        if len(rows) > _MOST_CLASSES_IN_A_MATRIX:  # Too many to look through: the weakest first.
            rows.sort(key=lambda row: row["scores"].f1 if row["scores"] else 2)
        return rows[:_MOST_CLASSES]

    def _thresholds(self) -> dict[Any, float]:
        classifier = self.model.fitted_classifier
        if not isinstance(classifier, MultilabelClassifier):
            return {}
        return dict(zip(self.model.labels, classifier.thresholds, strict=True))

    def _top_terms(self) -> list[tuple[str, int, int]]:
        vectorizer = self.model.vectorizer
        vocabulary = vectorizer.vocabulary
        is_function_word = as_mask(pc.is_in(vocabulary.terms, function_word_terms(vectorizer.text)))
        shown = np.flatnonzero(~is_function_word)
        most = min(_TOP_TERMS, len(shown))
        top = shown[np.argpartition(-vocabulary.term_counts[shown], most - 1)[:most]]
        counts = (vocabulary.term_counts[top].tolist(), vocabulary.doc_counts[top].tolist())
        return sorted(
            zip(vocabulary.words(top), *counts, strict=True), key=lambda row: (-row[1], row[0])
        )

    def _confusions(self) -> list[tuple[Any, Any, int]]:
        return self.metrics.commonest_confusions(15) if self.metrics else []

    def _mistake(self, mistake: Mistake) -> dict[str, Any]:
        vocabulary = self.model.vectorizer.vocabulary
        words = shown_words(mistake.deciding, self.model.vectorizer)
        shown = {"of": mistake, "words": words, "segments": []}
        labels = mistake.label if isinstance(mistake.label, list) else [mistake.label]
        shown["label"] = ", ".join(map(str, labels))
        if text := self.quotes.get(mistake.text_hash):
            terms = vocabulary.terms.take(mistake.deciding).to_pylist()
            deciding = {*terms, *(part for term in terms for part in term.split(" "))}
            deciding |= {c for term in terms if not term.isascii() and len(term) == 2 for c in term}
            segments = _SEGMENT.split(text)
            found = analyze(strings(segments), replace(self.model.vectorizer.text, ngrams=(1, 1)))
            marked = (not deciding.isdisjoint(own) for own in found.to_lists())
            shown["segments"] = list(zip(segments, marked, strict=True))
        return shown
