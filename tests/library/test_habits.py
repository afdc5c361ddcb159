"""What users of other libraries write either works, or gets a message that says what to write."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

import bowspark
from bowspark import InputError
from bowspark.settings.keywords import settings_from_keywords
from bowspark.sklearn import TextClassifier, TextVectorizer
from tests.calling import sets
from tests.lakes import assert_close, made_up_rows

FRAME = pd.DataFrame(made_up_rows(300))
X, Y = FRAME["text"], FRAME["label"]
PAIRS = {
    "lists": (list(X), list(Y)),
    "series": (X, Y),
    "shuffled index": (X.set_axis(X.index[::-1]), Y),
    "arrays": (X.to_numpy(str), Y.to_numpy(str)),
    "columns": (X.to_numpy()[:, None], Y.to_numpy()[:, None]),
    "frames": (FRAME[["text"]], FRAME[["label"]]),
    "another label column": (FRAME.assign(label="wrong"), Y),
    "polars": (pl.Series(list(X)), pl.Series(list(Y))),
}


@pytest.mark.parametrize("form", PAIRS)
def test_labels_may_be_the_second_argument(model, form):
    run = bowspark.train(*PAIRS[form], vectors=False, report=False)
    assert_close(run.model.predict_proba(X), bowspark.load(model).predict_proba(X))


def test_the_test_data_may_name_its_labels_otherwise():
    run = bowspark.train(X, Y, test=FRAME.rename(columns={"label": "category"}))
    assert run.metrics.rows == 300


def test_the_test_data_may_be_texts_and_labels():
    assert bowspark.train(X, Y, test=(X[:50], list(Y[:50]))).metrics.rows == 50
    renamed = FRAME.rename(columns={"label": "Queue"})
    assert bowspark.train(renamed, label_col="Queue", test=(X[:2], Y[:2])).metrics.rows == 2
    mail = {"subject": X, "queue": Y}
    assert bowspark.train(mail, text_col="subject", test=(list(X[:3]), Y[:3])).metrics.rows == 3
    assert bowspark.train(X, Y, test=((X[0], Y[0]), (X[1], Y[1]))).metrics.rows == 2


def test_an_attribute_of_scikit_learn_says_what_to_use():
    run = bowspark.train(X, Y)
    with pytest.raises(AttributeError, match=r"Use `model\.predict`"):
        run.predict(X)
    with pytest.raises(AttributeError, match=r"bowspark\.evaluate"):
        run.model.score(X, Y)


@pytest.mark.parametrize("name", ["stop_words", "norm"])
@pytest.mark.parametrize(
    "call",
    [
        lambda given: bowspark.vectorize(["green tea"], **given),
        lambda given: TextVectorizer(**given),
        lambda given: TextClassifier().set_params(**given),  # As a grid search does.
    ],
)
def test_none_that_would_turn_something_off_gets_a_warning(call, name):
    with pytest.warns(UserWarning, match=f'give {name}="none"') as caught:
        call({name: None})
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_none_that_misleads_nobody_gets_no_warning():
    for estimator in (TextVectorizer(), TextClassifier()):
        clone(estimator).set_params(**estimator.get_params())
    TextVectorizer(preset="sklearn", stop_words=None, min_docs=None)


def test_a_note_shows_the_outer_spaces_of_a_label():
    run = bowspark.train([*X, "tides"], [*Y, "sailing "], holdout=0)
    assert any(note.endswith(": 'sailing '.") for note in run.notes)


def test_evaluate_and_weights_take_arrays_too(model):
    assert bowspark.evaluate(model, X, Y).metrics == bowspark.evaluate(model, FRAME).metrics
    weights = np.arange(300) % 4
    given = bowspark.train(X, Y, sample_weight=weights).model
    named = bowspark.train(FRAME.assign(w=weights), weight_col="w").model
    assert_close(given.predict_proba(X), named.predict_proba(X))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bowspark.train(X, Y[:5]), "300 texts but 5 labels"),
        (lambda: bowspark.train(X, Y, labels=Y), "Give them once"),
        (lambda: bowspark.train(X, y=Y), "labels=y"),
        (lambda: bowspark.train("reviews.csv", Y), "name their column with label_col"),
        (lambda: bowspark.train(X, np.eye(300)), "indicator matrix"),
        (lambda: bowspark.train(np.ones((300, 4)), Y), "one column of texts"),
        (lambda: bowspark.train(X, Y, sample_weight="balanced"), "give class_weights"),
        (lambda: bowspark.train(X, Y, sample_weight={"sailing": 2}), "give class_weights"),
        (lambda: bowspark.train(X, Y, scoring="f1_macro"), "Give metric"),
        (lambda: bowspark.train({"text": X, "queue": Y}, "queue"), "label_col='queue'"),
        (lambda: bowspark.train({"a": X, "b": X}, Y), r"(?s)one or more of these.*3\. label$"),
        (lambda: bowspark.predict("model", "win a prize"), "put it in a list"),
        (lambda: bowspark.predict(["win a prize"], "model"), "first argument must be a model"),
    ],
)
def test_wrong_arguments_are_explained(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize(
    "options",
    [
        {"stop_words": "english", "ngram_range": (1, 2), "min_df": 2, "max_df": 0.2},
        {"sublinear_tf": True, "use_idf": False, "lowercase": False},
        {"binary": True, "sublinear_tf": True},
        {"analyzer": "char_wb", "ngram_range": (2, 3)},
        {"analyzer": "char"},
        {"vocabulary": {"tides": 1, "garlic": 2, "winds": 0}},
        {"max_features": 3},
    ],
    ids=str,
)
def test_the_keywords_of_tfidf_vectorizer_give_its_vectors(options):
    ours = bowspark.sklearn.TextVectorizer(preset="sklearn", **options)
    assert_close(ours.fit_transform(X), TfidfVectorizer(**options).fit_transform(X))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"language": "de"}, {"language": "german"}),
        ({"language": "pt_BR"}, {"language": "portuguese"}),
        ({"stop_words": "en"}, {"language": "english", "stop_words": "long"}),
        ({"stop_words": "French", "language": "fr"}, {"language": "french", "stop_words": "long"}),
        ({"C": 4, "classifier": "svm"}, {"strength": 0.25, "classifier": "svm"}),
        ({"C": 4, "classifier": "logistic"}, {"strength": 5, "classifier": "logistic"}),
        ({"alpha": 0.1, "test_size": 0.3}, {"smoothing": 0.1, "holdout": 0.3}),
        ({"class_weight": {True: 2, 7: 3}}, {"class_weights": {"true": 2, "7": 3}}),
        ({"ngrams": (np.int64(1), np.int32(2))}, {"ngrams": [1, 2]}),
        ({"settings": {"model": {"smoothing": np.float32(0.5)}}}, {"smoothing": 0.5}),
        ({"class_weights": {np.int64(1): np.float64(2)}}, {"class_weights": {"1": 2}}),
        ({"stop_words": pd.Series(["a"]), "refit": np.True_}, {"stop_words": ["a"], "refit": True}),
    ],
    ids=str,
)
def test_other_spellings_give_the_same_settings(theirs, ours):
    found, expected = settings_from_keywords(theirs), settings_from_keywords(ours)
    assert (found, found.given) == (expected, expected.given)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"min_df": 0.01}, "min_docs=5"),
        ({"max_df": 100}, "max_doc_share=0.9"),
        ({"min_df": 2, "min_docs": 3}, "Give one of them"),
        ({"C": 1}, 'classifier="svm"'),
        ({"C": 0, "classifier": "svm"}, "C cannot be 0"),
        ({"alpha": 1, "classifier": "ridge"}, "give strength or C"),
        ({"random_state": 0}, "same split and model"),
        ({"n_jobs": -1}, "parallel anyway"),
        ({"stop_words": "no"}, "Give default, long, none"),
        ({"analyzer": str.split}, "token_pattern"),
        ({"language": "zh"}, "For any other language, give none"),
        ({"language": "de", "stop_words": "english"}, "Make them agree"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_what_cannot_work_says_what_to_write(options, words):
    with pytest.raises(InputError, match=words):
        bowspark.train(FRAME, **options)


def test_the_command_takes_those_values_too(embedded, tmp_path, monkeypatch):
    assert embedded.json("tokens", "die Häuser", *sets(text__language="de")) == ["haus"]
    assert embedded.json("tokens", "why tea", *sets(text__stop_words="english")) == ["tea"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "english").write_text("tea")
    assert embedded.json("tokens", "why tea", *sets(text__stop_words="english")) == ["whi"]


@pytest.fixture(scope="module")
def two_columns():
    parts = X.str.partition(" ")
    frame = pd.DataFrame({"body": parts[2], "label": Y, "title": parts[0].where(X.index % 5 > 0)})
    joined = list(frame["title"].fillna("") + "\n" + frame["body"])
    return frame, joined, bowspark.train(frame, text_col=["title", "body"], ngrams=(1, 2))


def test_a_model_of_several_text_columns_scores_a_table(two_columns):
    frame, joined, run = two_columns
    model, table = run.model, pa.Table.from_pandas(frame)
    for data in (frame, table, pl.from_arrow(table), table.to_pylist(), table.to_pydict()):
        assert_close(model.predict_proba(data), model.predict_proba(joined))
    assert list(bowspark.predict(run, frame).to_pandas()["prediction"]) == model.predict(joined)
    with pytest.raises(InputError, match="reads its text from title, body"):
        model.predict(frame[["body"]])


def test_so_does_its_stage(spark, two_columns, tmp_path):
    frame, joined, run = two_columns
    rows = spark.createDataFrame(pa.Table.from_pandas(frame).to_pylist())
    bowspark.ml.TextClassifierModel.load(run).save(str(tmp_path / "stage"))
    scored = bowspark.ml.TextClassifierModel.load(tmp_path / "stage").transform(rows)
    assert scored.columns[:4] == [*rows.columns, "prediction"]
    found = np.array([row.probability.toArray() for row in scored.collect()])
    assert_close(found, run.model.predict_proba(joined))


def test_a_grid_of_numpy_numbers_can_be_saved(spark, tmp_path):
    from pyspark.ml.tuning import ParamGridBuilder

    stage = bowspark.ml.TextClassifier(smoothing=np.float32(0.5))
    ranges = [(np.int64(1), np.int64(2))]
    builder = ParamGridBuilder().addGrid(stage.minDocs, np.arange(2, 3))
    (point,) = builder.addGrid(stage.ngrams, ranges).build()
    stage.copy(point).save(str(tmp_path / "stage"))
    settings = bowspark.ml.TextClassifier.load(str(tmp_path / "stage")).settings()
    assert settings == settings_from_keywords({"smoothing": 0.5, "min_docs": 2, "ngrams": (1, 2)})
    with pytest.raises(InputError, match="Use minDocs"):
        bowspark.ml.TextClassifier(minDF=2)


def test_numpy_numbers_as_plain_arguments(model, lake, out):
    assert len(bowspark.terms(lake, np.int64(2))) == 2
    assert len(bowspark.search(model, "garlic", np.int64(2))) == 2
    assert len(bowspark.load(model).class_words(np.int64(2))[0].words) == 2
    bowspark.ingest([{"id": 7, "text": "tea"}, {"id": 8, "text": "figs"}], out)
    assert bowspark.erase(out, np.int64(7)).rows_removed == 1
