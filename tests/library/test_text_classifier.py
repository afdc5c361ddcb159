import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

import bowspark
from bowspark import InputError
from bowspark.sklearn import TextClassifier
from tests.lakes import assert_close, made_up_rows

FRAME = pd.DataFrame(made_up_rows(300))
X, Y = FRAME["text"], FRAME["label"]
NUMERIC_INPUT = "It is about the validation of a numeric matrix, and texts are none."
FEATURE_COUNT = "Texts have no fixed number of features, so there is no n_features_in_."
DO_NOT_APPLY = {
    "check_array_api_input": "The Array API has no type for texts.",
    "check_complex_data": NUMERIC_INPUT,
    "check_dtype_object": NUMERIC_INPUT,
    "check_estimators_empty_data_messages": NUMERIC_INPUT,
    "check_estimators_nan_inf": NUMERIC_INPUT,
    "check_estimator_sparse_array": NUMERIC_INPUT,
    "check_estimator_sparse_matrix": NUMERIC_INPUT,
    "check_estimator_sparse_tag": NUMERIC_INPUT,
    "check_fit1d": "Texts are one-dimensional.",
    "check_fit2d_predict1d": "Texts are one-dimensional.",
    "check_n_features_in": FEATURE_COUNT,
    "check_n_features_in_after_fitting": FEATURE_COUNT,
    "check_sample_weight_equivalence_on_dense_data": "As in a pipeline after TfidfVectorizer, "
    "weights change neither the vocabulary nor the IDF, while repeated rows do.",
}


class OnNumbers(TextClassifier):
    """scikit-learn's checks have only numbers to give, so this spells each row as words."""

    def fit(self, X, y, sample_weight=None):
        super().fit(spelled(X), y, sample_weight)
        self.columns_ = np.asarray(X).shape[1]
        return self

    def predict(self, X):
        return super().predict(self._spelled(X))

    def predict_proba(self, X):
        return super().predict_proba(self._spelled(X))

    def _spelled(self, X):
        # One check wants a transposed matrix refused, which its words would no longer show.
        if hasattr(self, "columns_") and np.asarray(X).shape[1] != self.columns_:
            raise ValueError("These rows have other columns.")
        return spelled(X)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = False, True
        return tags


def spelled(numbers):
    steps = np.round(2 * np.asarray(numbers, float)).astype(int)
    return [" ".join(f"c{n}_{step + 1000}" for n, step in enumerate(row)) for row in steps]


CHECKS = [
    pytest.param(estimator, check, id=check.func.__name__)
    for estimator, check in estimator_checks_generator(OnNumbers(language="none"))
    if check.func.__name__ not in DO_NOT_APPLY
]


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_checks_that_scikit_learn_itself_runs_on_text():
    check_estimator(TextClassifier())


@pytest.mark.parametrize("options", [{}, {"preset": "accurate"}, {"metric": "macro_f1"}], ids=str)
def test_it_is_the_model_of_train(options):
    weights = np.arange(300) % 3
    ours = TextClassifier(**options).fit(X, Y, sample_weight=weights)
    trained = bowspark.train(X, Y, sample_weight=weights, holdout=0, **options).model
    assert_close(ours.predict_proba(X), trained.predict_proba(X))
    assert pickle.loads(pickle.dumps(ours)).predict(X).tolist() == trained.predict(X)


def test_the_preset_predicts_as_scikit_learns_pipeline():
    options = {"ngram_range": (1, 2), "sublinear_tf": True}
    theirs = make_pipeline(TfidfVectorizer(**options), MultinomialNB(alpha=0.1)).fit(X, Y)
    ours = TextClassifier(preset="sklearn", alpha=0.1, **options).fit(X, Y)
    assert_close(ours.predict_proba(X), theirs.predict_proba(X), 1e-3)  # We smooth the prior too.


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        np.array([7, -2], np.int8),
        [3.0, 1.0],
        ["é", "z"],
        pd.Categorical(["7", "07"]),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels):
    fitted = TextClassifier().fit(["tea", "figs"], labels)
    found = fitted.predict(["tea", "figs"])
    assert (found.tolist(), found.dtype) == (list(labels), np.asarray(labels).dtype)
    assert fitted.model_.labels == fitted.classes_.tolist()


def test_in_a_pipeline_a_grid_search_and_cross_validation():
    column = ColumnTransformer([("text", "passthrough", ["text"])])
    pipeline = make_pipeline(column, TextClassifier())
    search = GridSearchCV(pipeline, {"textclassifier__max_features": np.array([2, 500])}, cv=2)
    assert search.fit(FRAME, Y).best_params_ == {"textclassifier__max_features": 500}
    by_name = TextClassifier(text_col="text")
    shares = cross_val_predict(by_name, FRAME, Y, cv=2, method="predict_proba")
    assert (np.unique(Y)[shares.argmax(axis=1)] == Y).mean() > 0.7


def test_several_labels_go_through_one_against_the_rest():
    indicators = pd.get_dummies(Y).to_numpy(int)
    assert OneVsRestClassifier(TextClassifier()).fit(X, indicators).score(X, indicators) > 0.7


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: TextClassifier().fit(["a", "b"], [["x", "y"], ["x"]]), "exactly one label"),
        (lambda: TextClassifier().fit(["a", "b"], np.eye(2)), "exactly one label"),
        (lambda: TextClassifier(target_precision=0.9), "threshold on predict_proba"),
        (lambda: TextClassifier(settings={"model.multi_label": True}).fit(X, Y), "exactly one"),
        (lambda: TextClassifier(settings={"training.holdout": 0.1}).fit(X, Y), "would ignore"),
        (lambda: TextClassifier(random_state=0), "same split and model"),
        (lambda: TextClassifier().fit(["tea", "figs"], ["x", None]), "None or NaN"),
        (lambda: TextClassifier().fit(["tea", "figs"], ["x", " "]), "blank"),
        (lambda: TextClassifier().fit(X, Y[:3]), "300 texts, 3 labels"),
        (lambda: TextClassifier().fit(X, Y, -np.ones(300)), "0 or more"),
        (lambda: TextClassifier().fit(FRAME, Y), "one column of texts.*text_col"),
        (lambda: TextClassifier().fit(FRAME["text"], Y, "balanced"), "give class_weights"),
        (lambda: TextClassifier().fit(["tea", "figs"], [0, 1], [1, pd.NA]), "one number of 0"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(InputError, match=words):
        call()
