import pickle

import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags

from bowspark.sklearn import TextVectorizer
from tests.lakes import assert_close, made_up_rows

FRAME = pd.DataFrame(made_up_rows(300))
TEXTS = FRAME["text"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    estimator_checks.check_estimator(TextVectorizer())
    # These are the checks that need no numeric input, which `check_estimator` skips for text.
    for check in (
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_estimator_repr,
    ):
        check("TextVectorizer", TextVectorizer())
    assert get_tags(TextVectorizer()).input_tags == get_tags(TfidfVectorizer()).input_tags
    with pytest.raises(NotFittedError):
        TextVectorizer().transform(["tea"])
    with pytest.raises(ValueError, match="empty vocabulary"):
        TextVectorizer().fit(["the"])
    with pytest.raises(ValueError, match="list of texts"):
        TextVectorizer().fit("tea")


def test_the_preset_equals_tfidf_vectorizer_also_over_several_batches():
    texts, ours, theirs = list(TEXTS) * 80, TextVectorizer(preset="sklearn"), TfidfVectorizer()
    assert_close(ours.fit_transform(texts), theirs.fit_transform(texts))
    assert ours.vocabulary_ == theirs.vocabulary_
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert_close(
        pickle.loads(pickle.dumps(ours)).transform(["the tides"]), theirs.transform(["the tides"])
    )


def test_partial_fit_equals_one_fit():
    whole = TextVectorizer(min_docs=3, ngrams=(1, 2))
    parts = clone(whole)
    for start in range(0, 300, 70):
        parts.partial_fit(TEXTS[start : start + 70])
    assert_close(parts.transform(TEXTS), whole.fit_transform(TEXTS), 0)


def test_in_a_grid_search_and_a_column_transformer():
    pipeline = make_pipeline(TextVectorizer(), MultinomialNB())
    search = GridSearchCV(pipeline, {"textvectorizer__max_terms": [2, 500]}, cv=3).fit(
        TEXTS, FRAME["label"]
    )
    assert search.best_params_ == {"textvectorizer__max_terms": 500}
    columns = ColumnTransformer([("words", TextVectorizer(), "text")]).fit(FRAME)
    assert "words__tide" in columns.get_feature_names_out()
