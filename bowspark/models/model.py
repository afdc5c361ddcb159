"""A whole model, as `bowspark.load` returns it."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scipy.sparse import csr_matrix

from bowspark.arrays import Floats
from bowspark.errors import InputError, no_attribute
from bowspark.features.counts import Counts, count_terms, dense_frame
from bowspark.features.in_memory import count_all
from bowspark.features.single_text import SingleText
from bowspark.features.vectorizer import Vectorizer
from bowspark.models.classifier import Classifier
from bowspark.models.explanations import (
    ClassWords,
    Explanation,
    LabelExplanations,
    class_words,
    explain,
    explain_labels,
)
from bowspark.models.linear import LinearScorer
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.topics import TopicModel
from bowspark.text.columns import texts_in
from bowspark.text.decoding import as_texts

if TYPE_CHECKING:
    import pandas

_SHORT_TEXT = 20_000
# A list or a column of texts, or a table or records with the model's text columns.
Texts = Iterable[Any]
_INSTEAD = {
    "classes_": "Use `labels`.",
    "coef_": "Use `class_words()` or `explain(text)`.",
    "fit": "Use bowspark.train(X, y), or bowspark.sklearn.TextClassifier.",
    "get_feature_names_out": "Use `vocabulary`.",
    "save": "Use bowspark.export_model(model, FOLDER), or pickle it.",
    "score": "Use bowspark.evaluate(model, X, y).",
}


@dataclass(frozen=True, repr=False)
class Model:
    """A trained model, which scores texts with no JVM.

    It can be pickled, and used from several threads at once. Its methods take a list or a column
    of texts, or else a pandas, Polars or Arrow table that has the columns in `text_columns`.

    Examples
    --------
    >>> model = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0).model
    >>> model.predict(["lunch today"])
    ['ham']
    >>> [(marks.label, sorted(marks.words)) for marks in model.class_words(2)]
    [('ham', ['lunch', 'team']), ('spam', ['cash', 'win'])]
    >>> model.to_frame(["win lunch"]).round(2)
       cash  lunch  team   win
    0   0.0   0.71   0.0  0.71
    """

    vectorizer: Vectorizer
    fitted_classifier: Classifier | None = None
    run: str | None = None  # The folder that it came from.
    fitted_topics: TopicModel | None = None
    text_columns: tuple[str, ...] = ()  # The columns that its training texts came from.

    @property
    def classifier(self) -> Classifier:
        """The fitted classifier. Asking a model that has none raises `InputError`."""
        if self.fitted_classifier is None:
            raise InputError(
                "This run has a vocabulary but no classifier, because `vectorize` or `topics` made "
                "it. Use a run of `bowspark train`."
            )
        return self.fitted_classifier

    @property
    def topic_model(self) -> TopicModel:
        """The fitted topics. Asking a model that has none raises `InputError`."""
        if self.fitted_topics is None:
            raise InputError("This run has no topic model. Use a run of `bowspark topics`.")
        return self.fitted_topics

    def with_classifier(self) -> "Model":
        """Return this model, or raise if it cannot predict."""
        return replace(self, fitted_classifier=self.classifier)

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of `predict_proba`'s columns and of MLlib's predictions."""
        return self.classifier.labels.to_pylist()

    def transform(self, texts: Texts) -> csr_matrix:
        """Turn texts into a sparse matrix, with one row of weights for each."""
        parts = count_all(texts_in(texts, self.text_columns), self.vectorizer.text)
        return self.vectorizer.weigh(self.vectorizer.vocabulary.project_all(parts))

    @property
    def vocabulary(self) -> dict[str, int]:
        """A dict from each term to its column."""
        return {term: n for n, term in enumerate(self.vectorizer.vocabulary.terms.to_pylist())}

    def bag(self, text: str) -> dict[str, int]:
        """Count how often each term of the vocabulary occurs in one text."""
        counts = count_terms(as_texts([text]), self.vectorizer.text)
        known = self.vectorizer.vocabulary.columns(counts.terms) >= 0
        return Counts(counts.matrix[:, known], counts.terms.filter(known)).bag(0)

    def to_frame(self, texts: Texts) -> "pandas.DataFrame":
        """Return a few texts' weights as a pandas table, with a column for each term."""
        return dense_frame(self.transform(texts), self.vectorizer.vocabulary.terms)

    def predict(self, texts: Texts) -> list[Any]:
        """Return the label of each text, or None where `--target-precision` makes it abstain.

        A model of several labels a row returns a list for each text, the likeliest label first.
        """
        classifier = self.classifier
        if isinstance(classifier, MultilabelClassifier):
            if (scores := self._quick_scores(texts)) is not None:
                classes = classifier.multilabel_decision().chosen(scores).classes
                return [[self._labels[n] for n in classes.tolist()]]
            chosen = classifier.chosen(self.transform(texts))
            return chosen.columns(classifier.labels)[0].to_pylist()
        if not classifier.min_confidence and (scores := self._quick_scores(texts)) is not None:
            return [self._labels[n] for n in classifier.decision().classes(scores).tolist()]
        return classifier.predict(self.transform(texts)).answers(classifier.labels).to_pylist()

    def predict_proba(self, texts: Texts) -> Floats:
        """Return probabilities, with one row for each text and one column for each label."""
        if (scores := self._quick_scores(texts)) is not None:
            return self.classifier.probabilities_of(scores)
        return self.classifier.probabilities(self.transform(texts))

    def topic_mixes(self, texts: Texts) -> Floats:
        """Return shares that add up to 1, with a row for each text and a column for each topic."""
        parts = count_all(texts_in(texts, self.text_columns), self.vectorizer.text)
        return self.topic_model.mixes(self.vectorizer.vocabulary.project_all(parts))

    def explain(self, text: str) -> Explanation | LabelExplanations:
        """Predict one text's label, and say what each of its words added to the score."""
        if isinstance(self.classifier, MultilabelClassifier):
            return explain_labels(text, self.classifier, self.vectorizer)
        return explain(text, self.classifier, self.vectorizer)

    def class_words(self, count: int = 10) -> list[ClassWords]:
        """List, for each class, the `count` words that speak most for it."""
        return class_words(self.classifier, self.vectorizer, count)

    def _quick_scores(self, texts: Texts) -> Floats | None:
        """Score one short text, for which a batch's fixed cost would be nearly all of the time.

        Return None for any other input, or if the scorer is not linear.
        """
        scorer = self.classifier.scorer
        is_one = isinstance(texts, list | tuple) and len(texts) == 1
        if not (is_one and isinstance(scorer, LinearScorer)):
            return None
        (text,) = texts
        if not isinstance(text, str) or len(text) > _SHORT_TEXT:
            return None
        row = self._single_text.counts(text)
        return (self.vectorizer.values(row) @ scorer.weights[row.indices] + scorer.bias)[None]

    @cached_property
    def _single_text(self) -> SingleText:
        return SingleText(self.vectorizer)

    @cached_property
    def _labels(self) -> list[Any]:
        return self.labels

    if not TYPE_CHECKING:  # A type checker would accept every name.

        def __getattr__(self, name: str) -> Any:
            raise no_attribute(self, name, _INSTEAD)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        terms = f"{len(self.vectorizer.vocabulary):,} terms"
        if self.fitted_classifier is None:
            return f"Model({terms})"
        return f"Model({self.classifier.name}, {len(self.labels):,} labels, {terms})"
