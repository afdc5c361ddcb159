import json

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier

import bowspark as library
from bowspark import load
from bowspark.models.forest import ForestScorer, Tree
from bowspark.settings.loading import load_settings
from tests.calling import Bowspark, sets
from tests.lakes import (
    TOPICS,
    assert_close,
    assert_same_run,
    current,
    made_up_rows,
    matrix,
    read,
    vectors,
    write,
)

SOLVED = [
    "svm",
    "nbsvm",
    "scaled_svm",
    "logistic",
    "perceptron",
    "ridge",
    "median",
    "forest",
    "auto",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nb", "bernoulli", *SOLVED])
def test_every_classifier_on_dbpedia3_on_both_engines(spark, corpora, tmp_path, name):
    data, accuracies = corpora / "dbpedia3", []
    options = ["--test", data / "test.parquet", *sets(model__classifier=name)]
    for engine in ("embedded", "spark"):
        result = Bowspark(["--engine", engine]).train(
            data / "train.parquet", tmp_path / engine, *options
        )
        accuracies.append(result["metrics"]["accuracy"])
    assert min(accuracies) >= 0.93
    assert abs(accuracies[0] - accuracies[1]) < (0.025 if name == "forest" else 0.002)


def test_a_forest_on_spark_with_files_sorted_by_label(on_spark, tmp_path, out):
    for label in ("cooking", "sailing", "weather"):
        write(
            tmp_path / f"d/{label}.parquet", [r for r in made_up_rows(600) if r["label"] == label]
        )
    options = sets(model__classifier="forest", model__trees=5)
    result = on_spark.train(tmp_path / "d", out, *options)
    assert result["metrics"]["accuracy"] > 0.55
    assert result["classifier"]["temperature"] != 1


@pytest.mark.core_spark
@pytest.mark.parametrize(
    ("name", "folder", "kind"),
    [
        ("ridge", "logistic_regression", "LogisticRegressionModel"),
        ("nbsvm", "linear_svc", "LinearSVCModel"),
        ("forest", "random_forest", "RandomForestClassificationModel"),
    ],
)
def test_stock_mllib_predicts_as_we_do(embedded, spark, tmp_path, out, name, folder, kind):
    from pyspark.ml import classification

    rows = [row for row in made_up_rows(300) if name != "nbsvm" or row["label"] != "weather"]
    embedded.train(
        write(tmp_path / "d.parquet", rows), out, *sets(model__classifier=name, model__trees=15)
    )
    stock = getattr(classification, kind).load(str(current(out) / "mllib" / folder))
    found = (
        stock.transform(spark.read.parquet(str(current(out) / "vectors"))).orderBy("id").collect()
    )
    assert [row.prediction for row in found] == load(out).classifier.predict(
        matrix(vectors(out))
    ).classes.tolist()


def test_our_forest_scores_as_scikit_learns():
    rng = np.random.default_rng(0)
    rows = sparse.csr_matrix(
        rng.integers(0, 4, (200, 30)) * (rng.random((200, 30)) < 0.2), dtype=float
    )
    theirs = RandomForestClassifier(10, random_state=0).fit(rows[:150], rng.integers(3, size=150))
    ours = ForestScorer.of([Tree.of_scikit_learn(tree.tree_) for tree in theirs.estimators_])
    assert_close(np.exp(ours.scores(rows)) - 1e-3, theirs.predict_proba(rows))
    parts = ours.contributions(rows[170], 1)
    assert parts.base + parts.values.sum() == pytest.approx(theirs.predict_proba(rows[170])[0, 1])


@pytest.mark.parametrize("name", ["nb", "bernoulli", *SOLVED])
@pytest.mark.parametrize("labels", [["a", "a"], ["a", "b"]])
def test_two_rows_are_enough(name, labels):
    result = library.train(["win cash", "team lunch"], labels=labels, classifier=name)
    assert result.model.predict(["win cash", "team lunch"]) == labels


@pytest.mark.parametrize("name", ["nb", "bernoulli", "nbsvm"])
def test_contributions_add_up_to_the_score(embedded, lake, out, name):
    embedded.train(lake, out, *sets(model__classifier=name))
    text, model = "the tides and anchors in the fog", load(out)
    found = embedded.json("explain", out, "--text", text)
    scores = model.classifier.scorer.scores(model.transform([text]))[0]
    total = found["base"] + sum(word["contribution"] for word in found["words"])
    assert total == pytest.approx(found["score"]) == pytest.approx(scores.max() - scores.mean())
    assert [word["word"] for word in found["words"]][2:] == ["fog"]
    marks = embedded.json("explain", out, "--top", 3)
    assert set(marks[1]["words"]) <= set(TOPICS["sailing"].split())


@pytest.mark.parametrize("name", ["20newsgroups", "imdb"])
def test_calibration_on_test_rows(embedded, corpora, out, name):
    test = ["--test", corpora / name / "test.parquet", "--no-vectors"]
    assert (
        embedded.train(corpora / name / "train.parquet", out, *test)["metrics"]["calibration_error"]
        <= 0.05
    )


def test_calibration_changes_no_label(model):
    loaded, texts = load(model), [row["text"] for row in made_up_rows(100, seed=1)]
    plain = softmax(loaded.classifier.scorer.scores(loaded.transform(texts)), axis=1)
    assert abs(plain - loaded.predict_proba(texts)).max() > 0.05
    assert plain.argmax(axis=1).tolist() == loaded.predict_proba(texts).argmax(axis=1).tolist()


def test_top_labels_and_least_confidence(bowspark, model, tmp_path, out):
    data = write(tmp_path / "d.parquet", text=["tides anchors keel", "zzqx"])
    bowspark.json("predict", model, data, "--out", out, "--top", 2, "--min-confidence", 0.8)
    sure, unsure = read(out)
    assert (sure["prediction"], sure["top_labels"][0], unsure["prediction"]) == (
        "sailing",
        "sailing",
        None,
    )
    assert sure["top_probabilities"] == pytest.approx(
        sorted(load(model).predict_proba(["tides anchors keel"])[0])[:0:-1]
    )
    assert bowspark.json("predict", model, data, "--out", out, "--top", 2)["changed"]


@pytest.mark.parametrize("name", ["multinomial", "svm"])
def test_class_weights_raise_the_recall_of_a_rare_class(name):
    rows = [r for n, r in enumerate(made_up_rows(1500)) if r["label"] != "weather" or n % 15 == 0]

    def recall(weights):
        result = library.train(
            rows,
            test=made_up_rows(600, seed=1),
            classifier=name,
            class_weights=weights,
            smoothing=1,
        )
        return result.metrics.per_class[2].recall

    assert min(recall("balanced"), recall({"weather": 15})) > recall("none")


def test_auto_stays_with_the_engine_of_a_forest(spark, lake, out):
    Bowspark(["--engine", "spark"]).train(lake, out)
    forest = sets(model__classifier="forest", model__trees=2, model__calibrate="false")
    assert Bowspark().train(lake, out, *forest)["engine"] == "spark"
    assert Bowspark().train(lake, out, *sets(model__classifier="ridge"))["engine"] == "embedded"


def test_tuning_saves_settings_that_give_the_same_run(bowspark, embedded, lake, tmp_path, out):
    result = bowspark.train(
        lake, out, "--tune", *sets(model__classifier="nb", text__stemmer="porter")
    )
    assert len(result["leaderboard"]) > 3
    assert all(place["rows"] == result["rows"]["trained"] for place in result["leaderboard"])
    assert {p["changes"]["model.classifier"] for p in result["leaderboard"]} <= {
        "multinomial",
        "complement",
    }
    assert load_settings(config=current(out) / "settings.toml").text.stemmer == "porter"
    embedded.train(lake, tmp_path / "again", "--config", current(out) / "settings.toml")
    assert_same_run(out, tmp_path / "again")


def test_tuning_finds_that_word_order_matters(embedded, tmp_path, out):
    rows = [
        {"text": f"{'red fox, blue hen' if n % 2 else 'blue fox, red hen'} x{n}", "label": n % 2}
        for n in range(200)
    ]
    result = embedded.train(write(tmp_path / "d.parquet", rows), out, "--tune")
    assert result["metrics"]["accuracy"] == 1
    assert (
        json.loads((current(out) / "manifest.json").read_text())["leaderboard"]
        == result["leaderboard"]
    )
    assert embedded.train(tmp_path / "d.parquet", out, "--tune")["changed"] is False
