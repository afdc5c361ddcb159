"""`--weight-col` does what scikit-learn's `sample_weight` does to a classifier on TF-IDF."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.svm import LinearSVC

import bowspark as library
from bowspark.ml import TextClassifier
from bowspark.models import solvers
from bowspark.pipeline import solve
from tests.calling import sets
from tests.lakes import assert_close, made_up_rows, read, vectors, write, write_days

FRAME = pd.DataFrame(made_up_rows(300))
FRAME = pd.concat([FRAME, FRAME[:40].assign(id=lambda rows: "again-" + rows["id"])])
FRAME["trust"] = np.random.default_rng(0).choice([0, 0.25, 1, 3.5], len(FRAME))
FRAME["trust"] *= np.where(FRAME["label"] == "sailing", 4, 1)
TEXTS = list(FRAME["text"])
VECTORS = TfidfVectorizer().fit_transform(TEXTS)
PLAIN = {"preset": "sklearn", "holdout": 0, "weight_col": "trust", "vectors": False}
OPTIONS = ["--preset", "sklearn", "--holdout", "0", "--weight-col", "trust"]


@pytest.fixture
def weighted(tmp_path):
    return write_days(tmp_path / "weighted", FRAME.to_dict("records"))


def assert_is_multinomial(model):
    theirs = MultinomialNB().fit(VECTORS, FRAME["label"], sample_weight=FRAME["trust"])
    assert_close(model.classifier.scorer.weights, theirs.feature_log_prob_.T)
    totals = theirs.class_count_ + 1  # We smooth the priors too, as MLlib does.
    assert_close(model.classifier.scorer.bias, np.log(totals / totals.sum()))


def test_naive_bayes_on_every_route(bowspark, weighted, out):
    bowspark.train(weighted, out, *OPTIONS)
    assert_is_multinomial(library.load(out))
    assert [row["weight"] for row in vectors(out)] == list(FRAME.sort_values("id")["trust"])


def test_a_data_frame_and_the_stage(spark):
    frame = spark.createDataFrame(FRAME.to_dict("records"))
    assert_is_multinomial(library.train(frame, **PLAIN).model)
    assert_is_multinomial(TextClassifier(preset="sklearn", weightCol="trust").fit(frame).model)


def test_the_other_variants_of_naive_bayes():
    fit = {"y": FRAME["label"], "sample_weight": FRAME["trust"]}
    ours = library.train(FRAME, classifier="complement", **PLAIN).model
    assert_close(
        ours.predict_proba(TEXTS), ComplementNB().fit(VECTORS, **fit).predict_proba(VECTORS)
    )
    ours = library.train(FRAME, classifier="bernoulli", **PLAIN).model
    theirs = BernoulliNB().fit(VECTORS, **fit).feature_log_prob_.T
    assert_close(ours.classifier.scorer.weights, theirs - np.log(-np.expm1(theirs)))


def test_the_linear_solver_on_every_route(bowspark, weighted, out, monkeypatch):
    monkeypatch.setattr(solvers, "_CONVERGED", 0)
    monkeypatch.setattr(solvers, "_MOST_PASSES", 1_000)
    bowspark.train(weighted, out, *OPTIONS, *sets(model__classifier="svm"))
    ours = library.load(out).classifier.scorer
    # Our bias is regularised too, and is drawn towards -1, which a column of ones cannot say.
    for number, label in enumerate(sorted(set(FRAME["label"]))):
        signs = np.where(FRAME["label"] == label, 1, -1)
        hinges = np.maximum(1 - signs * ours.scores(VECTORS)[:, number], 0)
        pull = 2 * FRAME["trust"].to_numpy() * signs * hinges
        assert_close(ours.weights[:, number], VECTORS.T @ pull, 0.02)


def test_the_linear_solver_equals_liblinear(monkeypatch):
    monkeypatch.setattr(solvers, "_CONVERGED", 0)
    monkeypatch.setattr(solvers, "_MOST_PASSES", 1_000)
    two = FRAME.assign(label=FRAME["label"] == "sailing")
    ours = library.train(two, classifier="svm", **PLAIN).model.classifier.scorer
    with_bias = sparse.hstack([VECTORS, np.ones((len(two), 1))], format="csr")
    theirs = LinearSVC(tol=1e-8, fit_intercept=False, max_iter=10**5)
    theirs.fit(with_bias, two["label"], sample_weight=two["trust"])
    assert_close(np.append(ours.weights[:, 1], ours.bias[1]), theirs.coef_.ravel(), 0.01)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"classifier": "auto"},
        {"classifier": "nbsvm"},
        {"classifier": "forest", "trees": 10},
        {"classifier": "logistic", "shard_cells": 500},
        {"multi_label": True},
        {"tune": True, "seconds": 1},
    ],
    ids=str,
)
def test_weights_decide_between_conflicting_labels(options, monkeypatch):
    options = dict(options)
    monkeypatch.setattr(solve, "_SHARD_CELLS", options.pop("shard_cells", 2**24))
    true = FRAME[:300].assign(trust=1.0)
    wrong = true.replace({"label": {"cooking": "sailing", "sailing": "cooking"}})
    rows = pd.concat([true, wrong.assign(trust=0.02), wrong.assign(trust=0.02)])
    model = library.train(rows.drop(columns="id"), weight_col="trust", **options).model
    assert np.ravel(model.predict(["garlic butter broth", "keel masts tides"])).tolist() == [
        "cooking",
        "sailing",
    ]


def test_weights_of_one_change_nothing():
    plain, ones = (
        library.train(FRAME.assign(trust=1), **options).model
        for options in ({}, {"weight_col": "trust"})
    )
    assert_close(plain.predict_proba(TEXTS), ones.predict_proba(TEXTS))


def test_an_audit_weighs_rows_and_shows_their_weights(embedded, weighted, out):
    embedded.json("audit", weighted, "--out", out, "--weight-col", "trust")
    assert [row["weight"] for row in read(out)] == list(FRAME.sort_values("id")["trust"])


def test_stored_counts_are_reused_only_with_the_same_weights(embedded, weighted, out):
    embedded.train(weighted, out, *OPTIONS[:4])
    assert embedded.train(weighted, out, *OPTIONS)["files"] == {"read": 3, "reused": 0}
    assert '"trust"' in embedded.call("runs", out, "diff", "--json").out
    again = embedded.train(weighted, out, *OPTIONS, "--no-vectors")
    assert again["files"] == {"read": 0, "reused": 3}
    assert_is_multinomial(library.load(out))


@pytest.mark.parametrize(
    ("weights", "problem"),
    [
        ([1.0, None], "Row b has no weight in column 'w' of"),
        ([None, None], "Row a has no weight"),
        ([1, -2], "Row b has the weight -2"),
        ([float("nan"), 1], "Row a has the weight nan"),
        (["1.5", "heavy"], "The weight of row b in column 'w'"),
        (["0,5", "1"], "The weight of row a in column 'w'"),
        ([[1], [2]], "has type list"),
        ([1, 0], "Every training row of class y has a weight of zero"),
    ],
)
def test_wrong_weights_are_refused(embedded, tmp_path, out, weights, problem):
    rows = {"id": ["a", "b"], "text": ["tea", "figs"], "label": ["x", "y"], "w": weights}
    file = write(tmp_path / "rows.parquet", **rows)
    assert problem in embedded.refusal("train", file, "--out", out, "--weight-col", "w")


@pytest.mark.parametrize(("weight", "is_noted"), [(0.001, True), (2, False), (1000, True)])
def test_weights_far_from_one_get_a_note(weight, is_noted):
    notes = library.train(FRAME.assign(trust=weight), **PLAIN).notes
    assert any("mean row weight" in note for note in notes) == is_noted


def test_only_labelled_training_rows_need_a_weight(embedded, tmp_path, out):
    file, test = tmp_path / "rows.csv", tmp_path / "test.csv"
    file.write_text("text,label,w\ntea,x, 2\nfigs,y,0.5\nplums,,\npears,,unknown\n")
    test.write_text("text,label\ntea,x\n")
    result = embedded.train(file, out, "--weight-col", "w", "--test", test)
    assert (result["rows"]["trained"], result["metrics"]["accuracy"]) == (2, 1)
    assert "--weight-col one of" in embedded.refusal("train", test, "--out", out, "--weight-col=w")
    refusal = embedded.refusal("evaluate", out, file, *sets(input__weight_col="w"))
    assert "which is for `train`, `audit`" in refusal
