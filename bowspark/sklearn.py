"""Offer the vectorizer as a scikit-learn transformer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bowspark.arrays import Floats
from bowspark.errors import InputError
from bowspark.features.counts import Counts
from bowspark.features.frequencies import no_frequencies
from bowspark.features.in_memory import add_frequencies, count_all, vocabulary_of
from bowspark.features.language import with_language_of
from bowspark.features.sums import Sums
from bowspark.features.vectorizer import Vectorizer
from bowspark.models.model import Model, Texts
from bowspark.pipeline.request import ready_for_tasks
from bowspark.settings.keywords import settings_from_keywords
from bowspark.text.decoding import as_texts


class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer that turns texts into sparse TF-IDF vectors.

    Each parameter is the setting of that name; None is its default, or the preset's value.
    `settings` takes any others, as in `{"text.char_ngrams": [3, 5]}`. With `preset="sklearn"` the
    output is that of `TfidfVectorizer()`.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        language: str | None = None,
        lowercase: bool | None = None,
        strip: Sequence[str] | None = None,
        token_pattern: str | None = None,
        punctuation: bool | None = None,
        min_length: int | None = None,
        stop_words: str | Sequence[str] | None = None,
        stemmer: str | None = None,
        ngrams: tuple[int, int] | None = None,
        char_ngrams: tuple[int, int] | None = None,
        min_docs: int | None = None,
        max_doc_share: float | None = None,
        max_terms: int | None = None,
        tf: str | None = None,
        idf: str | None = None,
        norm: str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        # scikit-learn wants each parameter stored, untouched, under its own name.
        for name, value in dict(locals()).items():
            if name != "self":
                setattr(self, name, value)

    def fit(self, X: Texts, y: Any = None) -> "TextVectorizer":
        """Learn the vocabulary and the IDF of these texts, forgetting any earlier fit."""
        self._learn(X, afresh=True)
        return self

    def partial_fit(self, X: Texts, y: Any = None) -> "TextVectorizer":
        """Learn from more texts. The result is that of one `fit` on all, so columns can move.

        Unless `language` is given, it is that of the first call's texts.
        """
        self._learn(X, afresh=not hasattr(self, "n_documents_"), may_be_empty=True)
        return self

    def fit_transform(self, X: Texts, y: Any = None, **_: Any) -> csr_matrix:
        """Fit on these texts and return their vectors, counting them only once."""
        parts = self._learn(X, afresh=True)
        return self.model_.vectorizer.weigh(self.model_.vectorizer.vocabulary.project_all(parts))

    def transform(self, X: Texts) -> csr_matrix:
        """Turn texts into sparse vectors in the fitted vocabulary."""
        check_is_fitted(self)
        return self.model_.transform(X)

    def inverse_transform(self, X: Any) -> list[NDArray[Any]]:
        """List the terms that each row has."""
        names = self.get_feature_names_out()
        return [names[row.nonzero()[1]] for row in csr_matrix(X)]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the term of each column."""
        check_is_fitted(self)
        return self.model_.vectorizer.vocabulary.terms.to_numpy(zero_copy_only=False)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """A dict from each term to its column."""
        check_is_fitted(self)
        return self.model_.vocabulary

    @property
    def idf_(self) -> Floats:
        """The inverse document frequency of each column."""
        check_is_fitted(self)
        return self.model_.vectorizer.idf

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _learn(self, texts: Texts, *, afresh: bool, may_be_empty: bool = False) -> list[Counts]:
        column = as_texts(texts)
        if afresh:
            given = ready_for_tasks(settings_from_keywords(self.get_params(deep=False)))
            self._settings = replace(given, text=with_language_of(column, given.text))
        settings = self._settings
        parts = count_all(column, settings.text)
        totals = add_frequencies(
            no_frequencies() if afresh else self._totals, parts, settings.vocabulary
        )
        documents: int = len(column) + (0 if afresh else self.n_documents_)
        vocabulary = vocabulary_of(totals, documents, settings.vocabulary)
        if not (len(vocabulary) or may_be_empty):
            raise InputError(
                f"empty vocabulary: min_length, stop_words, min_docs or max_doc_share removed "
                f"every word of the {documents:,} texts."
            )
        self._totals: Sums = totals
        self.n_documents_: int = documents
        self.model_ = Model(Vectorizer.fit(vocabulary, settings))
        return parts
