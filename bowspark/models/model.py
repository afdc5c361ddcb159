"""A whole model, as `bowspark.load` returns it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scipy.sparse import csr_matrix

from bowspark.errors import InputError
from bowspark.features.counts import Counts, count_terms, dense_frame
from bowspark.features.vectorizer import Vectorizer
from bowspark.models.classifier import Classifier
from bowspark.models.explanations import ClassWords, Explanation, class_words, explain
from bowspark.text.buffers import Floats
from bowspark.text.decoding import as_texts

if TYPE_CHECKING:
    import pandas

Texts = Iterable[str | None]  # Also a NumPy, pandas or Arrow column.


@dataclass(frozen=True, repr=False)
class Model:
    """Scores texts with no JVM. It can be pickled, and used from several threads at once."""

    vectorizer: Vectorizer
    fitted_classifier: Classifier | None = None

    @property
    def classifier(self) -> Classifier:
        if self.fitted_classifier is None:
            raise InputError(
                "This run has a vocabulary but no classifier, because `vectorize` made it. "
                "Use a run of `bowspark train`."
            )
        return self.fitted_classifier

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of `predict_proba`'s columns and of MLlib's predictions."""
        return self.classifier.labels.to_pylist()

    def transform(self, texts: Texts) -> csr_matrix:
        """One row of weights for each text."""
        return self.vectorizer.vectors(count_terms(as_texts(texts), self.vectorizer.text))

    @property
    def vocabulary(self) -> dict[str, int]:
        """Each term's column."""
        return {term: n for n, term in enumerate(self.vectorizer.vocabulary.terms.to_pylist())}

    def bag(self, text: str) -> dict[str, int]:
        """How often each term of the vocabulary occurs in one text."""
        counts = count_terms(as_texts([text]), self.vectorizer.text)
        known = self.vectorizer.vocabulary.columns(counts.terms) >= 0
        return Counts(counts.matrix[:, known], counts.terms.filter(known)).bag(0)

    def to_frame(self, texts: Texts) -> "pandas.DataFrame":
        """A few texts' weights, with a column for each term."""
        return dense_frame(self.transform(texts), self.vectorizer.vocabulary.terms)

    def predict(self, texts: Texts) -> list[Any]:
        """The most likely label of each text."""
        classes = self.classifier.predict(self.transform(texts)).classes
        return self.classifier.labels.take(classes).to_pylist()

    def predict_proba(self, texts: Texts) -> Floats:
        """One row for each text and one column for each label."""
        return self.classifier.probabilities(self.transform(texts))

    def explain(self, text: str) -> Explanation:
        """The prediction for one text, and what each of its words added to the score."""
        return explain(self.transform([text]), self.classifier, self.vectorizer.vocabulary)

    def class_words(self, count: int = 10) -> list[ClassWords]:
        """The words that mark each class."""
        return class_words(self.classifier, self.vectorizer.vocabulary, count)

    def __repr__(self) -> str:
        terms = f"{len(self.vectorizer.vocabulary):,} terms"
        if self.fitted_classifier is None:
            return f"Model({terms})"
        return f"Model({self.classifier.name}, {len(self.labels):,} labels, {terms})"
