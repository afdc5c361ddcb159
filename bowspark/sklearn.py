"""Offer the vectorizer and the classifier as scikit-learn estimators."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from bowspark.arrays import Floats
from bowspark.errors import InputError, listing
from bowspark.features.counts import Counts
from bowspark.features.documents import WEIGHT
from bowspark.features.frequencies import no_frequencies
from bowspark.features.in_memory import add_frequencies, count_all, vocabulary_of
from bowspark.features.language import with_language_of
from bowspark.features.sums import Sums
from bowspark.features.vectorizer import Vectorizer
from bowspark.lake.inputs.row_weights import check_one_weight_a_row
from bowspark.models.model import Model, Texts
from bowspark.pipeline.learn import learn_in_memory
from bowspark.pipeline.request import ready_for_tasks
from bowspark.settings import Settings
from bowspark.settings.estimator_parameters import ClassifierParameters, VectorizerParameters
from bowspark.settings.keywords import refuse_unknown, settings_from_keywords, warn_of_none
from bowspark.settings.signatures import (
    Option,
    classifier_options,
    vectorizer_options,
    with_options,
)
from bowspark.text.columns import texts_in
from bowspark.text.decoding import as_texts

Estimator = TypeVar("Estimator", bound=BaseEstimator)
_FOR_ONE_LABEL = (
    "TextClassifier gives each text exactly one label. For several labels a row, use "
    "bowspark.train, or wrap it in OneVsRestClassifier. To abstain, use bowspark.train with "
    "target_precision, or put a threshold on predict_proba."
)


def _taking(options: list[Option]) -> Callable[[type[Estimator]], type[Estimator]]:
    """Describe an estimator's parameters in its docstring, and have it explain wrong ones."""
    names = [option.name for option in options]

    def check_none(estimator: Any, given: dict[str, Any]) -> None:
        if given.keys() != set(names):  # `clone` passes every parameter, chosen or not.
            warn_of_none(given, estimator.preset, stacklevel=3)

    def decorate(kind: type[Estimator]) -> type[Estimator]:
        store, change = kind.__init__, kind.set_params

        @wraps(store)
        def initialize(self: Estimator, *positional: Any, **given: Any) -> None:
            if is_classifier(self) and given.keys() & {"multi_label", "target_precision"}:
                raise InputError(_FOR_ONE_LABEL)
            refuse_unknown(given, names)
            store(self, *positional, **given)
            check_none(self, given)

        @wraps(change)
        def set_params(self: Estimator, **given: Any) -> Estimator:
            change(self, **given)
            check_none(self, given)
            return self

        kind.__init__, kind.__doc__ = initialize, with_options(kind.__doc__, options)
        kind.set_params = set_params
        return kind

    return decorate


@_taking(vectorizer_options())
@dataclass(kw_only=True, repr=False, eq=False)
class TextVectorizer(  # type: ignore[call-arg]
    VectorizerParameters, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):
    """A transformer that turns texts into sparse TF-IDF vectors.

    Each parameter is the setting of that name. None means its default, or the preset's value. With
    `preset="sklearn"` the output is that of `TfidfVectorizer()`.

    Examples
    --------
    >>> from bowspark.sklearn import TextVectorizer
    >>> vectorizer = TextVectorizer(ngrams=(1, 2))
    >>> vectorizer.fit_transform(["green figs", "green tea"]).shape
    (2, 5)
    >>> vectorizer.get_feature_names_out().tolist()
    ['fig', 'green', 'green fig', 'green tea', 'tea']
    """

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
        return _for_texts(super().__sklearn_tags__())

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


@_taking(classifier_options())
@dataclass(kw_only=True, repr=False, eq=False)
class TextClassifier(ClassifierParameters, ClassifierMixin, BaseEstimator):
    """A classifier that learns from raw texts, just as `bowspark.train` does with `holdout=0`.

    Each parameter is the setting of that name. None means its default, or the preset's value. It
    writes nothing to disk. After `fit`, `classes_` has the labels, `model_` is the
    `bowspark.Model`, and `notes_` has what you should know about the input or the model.

    Examples
    --------
    >>> from bowspark.sklearn import TextClassifier
    >>> texts = ["Win cash now", "Cash prize inside", "Lunch at noon?", "Team lunch today"]
    >>> classifier = TextClassifier(ngrams=(1, 2)).fit(texts, [1, 1, 0, 0])
    >>> classifier.predict(["a cash prize", "lunch"])
    array([1, 0])
    """

    def fit(self, X: Texts, y: Any, sample_weight: Any = None) -> "TextClassifier":
        """Learn the vocabulary and the classifier. X is texts, or a table that has `text_col`."""
        settings = self._checked_settings()
        texts, labels = texts_in(X, settings.input.text_col), _single_labels(y)
        columns = {"text": texts, "label": pa.array(labels)}
        if sample_weight is not None:
            columns[WEIGHT] = pa.array(_weights(sample_weight))
        if len({len(column) for column in columns.values()}) > 1:
            sizes = (f"{len(column):,} {name}s" for name, column in columns.items())
            raise InputError(f"There are {listing(sizes)}. Give one of each for every row.")
        fitted = learn_in_memory(pa.table(columns), settings)
        classes = np.unique(labels)
        if len(classes) != len(fitted.model.labels):
            raise InputError("Some labels are blank. Name them, or leave those rows out.")
        self.classes_, self.notes_ = classes, fitted.notes
        self.model_ = replace(fitted.model, text_columns=settings.input.text_col)
        return self

    def predict(self, X: Texts) -> NDArray[Any]:
        """Return each text's label. With thresholds for a `metric`, it may not be the likeliest."""
        check_is_fitted(self)
        return self.classes_[self.model_.classifier.predict(self.model_.transform(X)).classes]

    def predict_proba(self, X: Texts) -> Floats:
        """Return probabilities, with a row for each text and a column for each of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        return _for_texts(super().__sklearn_tags__())

    def _checked_settings(self) -> Settings:
        settings = settings_from_keywords(self.get_params(deep=False))
        if settings.model.multi_label or settings.model.target_precision is not None:
            raise InputError(_FOR_ONE_LABEL)
        used = tuple(option.key for option in classifier_options() if option.key)
        if unused := [key for key in settings.direct if not key.startswith(used)]:
            raise InputError(f"TextClassifier would ignore {min(unused)}. Remove it.")
        return settings


def _for_texts(tags: Any) -> Any:
    tags.input_tags.string, tags.input_tags.two_d_array = True, False
    return tags


def _single_labels(y: Any) -> NDArray[Any]:
    """Check the labels as scikit-learn's classifiers do, and give them as one array."""
    if y is None:
        raise InputError("TextClassifier requires y to be passed, but the target y is None.")
    shape: tuple[int, ...] = getattr(y, "shape", ())
    is_nested = isinstance(y, Iterable) and isinstance(next(iter(y), None), list | tuple | set)
    if shape[1] > 1 if len(shape) == 2 else is_nested:
        raise InputError(_FOR_ONE_LABEL)
    labels = column_or_1d(y, warn=True)
    if pd.isna(labels).any():
        raise InputError("Some labels are None or NaN. Leave those rows out.")
    check_classification_targets(labels)
    return labels


def _weights(sample_weight: Any) -> Floats:
    check_one_weight_a_row(sample_weight)
    weights = np.asarray(sample_weight)
    if weights.ndim == 1:  # pandas' NA and words become NaN, which is refused below.
        weights = pd.to_numeric(weights, errors="coerce").astype(float)
    if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must have one number of 0 or more for each text.")
    return weights
