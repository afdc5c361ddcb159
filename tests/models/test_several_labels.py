"""Several labels a row, from training to every use of the model."""

import json
import random
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix
from sklearn import metrics as oracle
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import MultiLabelBinarizer

import bowspark as library
from bowspark.features.labels import RowLabels
from bowspark.models.linear import LinearScorer
from bowspark.models.multilabel.calibration import Sigmoids, label_thresholds
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.multilabel.decision import sigmoid
from bowspark.models.multilabel.metrics import ListedRows
from bowspark.pipeline.label_kind import joined_label_hint
from tests.calling import sets
from tests.lakes import (
    SHARED_WORDS,
    TOPICS,
    assert_same_run,
    current,
    made_up_rows,
    read,
    write,
    write_days,
)

TEXTS = ["anchors and tides, garlic and onions", "thunder and frost", "today maybe people"]
EXPECTED = [["cooking", "sailing"], ["weather"], []]


def tagged_rows(count, seed=0):
    """Rows with up to three labels, of which some have none and some are unlabelled."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        labels = rng.sample(list(TOPICS), rng.choice([0, 1, 1, 2, 2, 3]))
        words = [w for label in labels for w in rng.choices(TOPICS[label].split(), k=2)]
        words += rng.choices(" ".join(TOPICS.values()).split(), k=rng.random() < 0.2)
        words += [*rng.choices(SHARED_WORDS.split(), k=3), f"code{rng.randrange(200)}"]
        rng.shuffle(words)
        label = None if number % 20 == 19 else labels
        rows.append({"id": f"{seed}-{number:04}", "text": " ".join(words), "label": label})
    return rows


def assert_as_scikit_learn(metrics, truth, predicted):
    binarizer = MultiLabelBinarizer().fit([*truth, *predicted])
    true, found = binarizer.transform(truth), binarizer.transform(predicted)
    for average in ("micro", "macro"):
        scores = oracle.precision_recall_fscore_support(
            true, found, average=average, zero_division=0
        )
        ours = [metrics[f"{average}_{name}"] for name in ("precision", "recall", "f1")]
        assert ours == pytest.approx(scores[:3])
    weighted = oracle.f1_score(true, found, average="weighted", zero_division=0)
    assert metrics["weighted_f1"] == pytest.approx(weighted)
    assert metrics["accuracy"] == pytest.approx(oracle.accuracy_score(true, found))
    f1 = {own["label"]: own["f1"] for own in metrics["per_class"]}
    each = oracle.f1_score(true, found, average=None, zero_division=0)
    assert [f1[label] for label in binarizer.classes_] == pytest.approx(each)


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("tagged") / "lake", tagged_rows(600))


@pytest.fixture(scope="module")
def tagger(tagged):
    library.train(tagged, tagged.parent / "model", engine="embedded")
    return tagged.parent / "model"


def test_every_engine_trains_predicts_and_measures_alike(bowspark, tagged, tagger, tmp_path, out):
    rows = tagged_rows(120, seed=1)
    rows[0]["label"] = ["cooking", "never seen"]
    test = write(tmp_path / "test.parquet", rows)
    result = bowspark.train(tagged, out)
    assert (result["classifier"]["name"], result["labels"]) == ("svm", list(TOPICS))
    assert result["rows"]["unlabelled"] == 30
    assert result["metrics"]["micro_f1"] == result["metrics"]["score"] > 0.9
    assert_same_run(out, tagger)

    blank = write(tmp_path / "blank.parquet", id=["z"], text=[" "])
    bowspark.json("predict", out, test, blank, "--out", tmp_path / "p")
    *predicted, last = read(tmp_path / "p")
    assert (last["prediction"], last["probability"]) == (None, None)
    shares = library.load(out).predict_proba([row["text"] for row in rows])
    for found, own in zip(predicted, shares, strict=True):
        passing = [n for n in np.argsort(-own) if own[n] > result["classifier"]["thresholds"][n]]
        assert found["prediction"] == [result["labels"][n] for n in passing]
        assert found["probability"] == pytest.approx(own[passing])

    metrics = bowspark.json("evaluate", out, test)["metrics"]
    pairs = [(r["label"], p["prediction"]) for r, p in zip(rows, predicted, strict=True)]
    assert_as_scikit_learn(metrics, *zip(*(p for p in pairs if p[0] is not None), strict=True))
    assert metrics["unseen_labels"] == ["never seen"]


@pytest.mark.parametrize("seed", range(4))
def test_metrics_of_merged_parts_equal_scikit_learns(seed):
    rng, names = np.random.default_rng(seed), list("abcdef")
    vectors = csr_matrix(rng.normal(size=(80, 5)))
    scorer = LinearScorer(np.eye(5), np.array([0, 0, 0, -1, -9]))
    classifier = MultilabelClassifier(
        "svm", pa.array(names[:5]), scorer, metric="micro_f1", thresholds=(0.6,) * 5
    )
    truth = [rng.choice(names, rng.integers(4), replace=False).tolist() for _ in range(80)]
    rows = ListedRows.of(RowLabels(pa.array(truth)), vectors, np.zeros(80, bool), classifier, 1)
    first, *others = (
        rows.take(part).tally(classifier) for part in np.split(rng.permutation(80), [0, 7, 50])
    )
    for other in others:
        first = first.merge(other)
    metrics = first.metrics(classifier)
    predicted = rows.chosen.columns(classifier.labels)[0].to_pylist()
    assert_as_scikit_learn(asdict(metrics), truth, predicted)
    assert metrics.interval[0] < metrics.micro_f1 < metrics.interval[1]


def test_calibration_finds_each_labels_own_odds():
    rng = np.random.default_rng(0)
    scores = rng.normal(-0.5, 0.6, (20_000, 3))
    shares = sigmoid(scores * [2, 6, 0] + [0, -1, -5])
    truth, weights = rng.random(shares.shape) < shares, np.ones(len(shares))
    found = sigmoid(Sigmoids.fit(scores, truth, weights).log_odds(scores))
    assert abs(found - shares).max() < 0.03
    # The third label cannot be learnt, and giving it to most rows would ruin micro-F1.
    assert not (found > label_thresholds(found, truth, weights, "auto"))[:, 2].any()
    assert (found > label_thresholds(found, truth, weights, "macro_f1"))[:, 2].any()
    assert len(set(label_thresholds(found, truth, weights, "micro_f1"))) == 1


def test_a_loaded_model_predicts_and_explains(embedded, tagger):
    model = library.load(tagger)
    together = model.predict(TEXTS)
    assert [sorted(labels) for labels in together] == EXPECTED
    assert [model.predict([text])[0] for text in TEXTS] == together
    assert model.predict([]) == []

    found = embedded.json("explain", tagger, "--text", TEXTS[0])
    assert found["prediction"] == together[0] == [own["explained"] for own in found["labels"]]
    for own in found["labels"]:
        total = own["base"] + sum(word["contribution"] for word in own["words"])
        assert sigmoid(total) == pytest.approx(own["probability"])
        assert own["words"][0]["word"] in TOPICS[own["explained"]]
    assert "none is given" in embedded.call("explain", tagger, "--text", TEXTS[2]).out
    for own in model.class_words(3):
        assert set(own.words) <= set(TOPICS[own.label].split())


def test_the_options_of_predict_apply_to_lists(embedded, tagger):
    options = ("--text", TEXTS[1], "--top", 2, "--probabilities")
    (found,) = embedded.json("predict", tagger, *options)
    assert found["prediction"] == found["top_labels"][:1] == ["weather"]
    assert found["top_probabilities"] == sorted(found["probabilities"].values())[:0:-1]
    (strict,) = embedded.json("predict", tagger, "--text", TEXTS[1], "--min-confidence", 1)
    assert strict["prediction"] == []
    assert "weather" in embedded.call("predict", tagger, *options).out


def test_evaluate_groups_rows_and_reports_thresholds(embedded, tagged, tagger, tmp_path):
    page = tmp_path / "page.html"
    options = ("--by", "day", "--top", 3, "--metric", "macro_f1", "--report", page, "--examples")
    found = embedded.json("evaluate", tagger, tagged, *options)
    alone = embedded.json("evaluate", tagger, tagged, "--where", "day=2")["metrics"]
    assert found["groups"][1]["micro_f1"] == alone["micro_f1"]
    assert found["groups"][1]["score"] == alone["macro_f1"]
    assert found["metrics"]["top_accuracy"] == 1
    assert all(word in page.read_text() for word in ("micro-F1", "<th>threshold"))
    assert "Confusion" not in page.read_text()
    assert "micro-F1" in embedded.call("evaluate", tagger, tagged).out


def test_every_way_to_give_lists_makes_the_same_model(embedded, tagger, tmp_path, out):
    rows = tagged_rows(600)
    frame, expected = pd.DataFrame(rows), library.load(tagger).predict_proba(TEXTS)
    joined = [None if r["label"] is None else "|".join(r["label"]) or "|" for r in rows]
    frame.assign(label=joined).to_csv(csv := tmp_path / "joined.csv", index=False)
    sets_of_labels = [None if row["label"] is None else set(row["label"]) for row in rows]
    results = [
        library.train(frame.rename(columns={"label": "tags"}), engine="embedded"),
        library.train(list(frame.text), labels=sets_of_labels, engine="embedded"),
        library.train(csv, out, label_separator="|", engine="embedded"),
    ]
    for result in results:
        assert result.model.predict_proba(TEXTS) == pytest.approx(expected)
    assert embedded.json("evaluate", out, csv)["metrics"]["unseen_labels"] == []
    notes = embedded.train(csv, tmp_path / "unsplit")["notes"]
    assert any("--label-separator '|'" in note for note in notes)


@pytest.mark.parametrize(
    ("labels", "separator"),
    [
        (["a", "b", "a;b"], ";"),
        (["a", "b", "c", "a b", "b c"], " "),
        (["['a']", "['a', 'b']"], ","),
        (["Sci/Tech", "Food, drink", "Food", "very good", "good", "very bad", "bad", 3], None),
    ],
)
def test_joined_labels_are_told_from_names(labels, separator):
    hint = joined_label_hint(labels)
    assert hint.endswith(f"--label-separator {separator!r}.") if separator else not hint


def test_a_new_day_is_counted_alone_and_gives_the_same_model(embedded, tagged, tagger, out):
    embedded.train(tagged, out, "--where", "day<3")
    assert embedded.train(tagged, out)["files"] == {"read": 1, "reused": 2}
    assert_same_run(out, tagger)
    assert not embedded.train(tagged, out)["changed"]


def test_one_late_list_is_noticed_and_does_not_change_predictions_unasked(embedded, tmp_path, out):
    rows = [row | {"label": [row["label"]]} for row in made_up_rows(150)]
    lake = write_days(tmp_path / "lake", rows)
    assert "thresholds" not in embedded.train(lake, out)["classifier"]
    late = write(lake / "day=9" / "part.parquet", id=["x"], text=TEXTS[:1], label=EXPECTED[:1])
    assert "model.multi_label=true" in embedded.refusal("evaluate", out, late)
    held = embedded.train(lake, out, status=3)
    assert held["classifier"]["multi_label"]
    assert "model.multi_label=true" in held["held_back"][0]
    assert embedded.train(lake, out, *sets(model__multi_label="true"))["published"]
    refused = embedded.refusal("train", lake, "--out", out, *sets(model__multi_label="false"))
    assert "needs one label a row" in refused


def test_the_gate_judges_by_micro_f1(embedded, tagged, out):
    embedded.train(tagged, out)
    worse = (*sets(vocabulary__max_terms=8, gate__max_class_drop=0.1), "--max-drop", 0.05)
    reasons = embedded.train(tagged, out, *worse, "--min-score", 0.9, status=3)["held_back"]
    assert [reason.split()[0] for reason in reasons] == ["Micro-F1", "Micro-F1", "On"]


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "accurate"},
        {"preset": "sklearn"},
        {"classifier": "logistic", "class_weights": "balanced"},
        {"classifier": "nbsvm", "refit": True, "metric": "macro_f1"},
    ],
)
def test_other_linear_models_give_lists(tagged, options):
    result = library.train(tagged, engine="embedded", **options)
    assert result.metrics.micro_f1 > 0.9
    assert (" " in "".join(result.model.vocabulary)) == (options.get("preset") != "sklearn")


@pytest.mark.parametrize(
    "options",
    [{"classifier": "nb"}, {"metric": "accuracy"}, {"positive": "a"}, {"target_precision": 0.9}],
)
def test_settings_for_one_label_are_refused(tagged, options):
    with pytest.raises(library.InputError, match="one label a row"):
        library.train(tagged, engine="embedded", **options)


@pytest.mark.parametrize("labels", [[[1, 2], [1], [2], []], [[7], [7], [], []]])
def test_a_few_rows_with_one_or_two_numeric_labels_are_learnt(labels):
    texts = ["tea cake", "tea", "cake", "stone"]
    model = library.train(texts, labels=labels, holdout=0, strength=0.1, engine="embedded").model
    assert [sorted(found) for found in model.predict(texts)] == labels
    with pytest.raises(library.InputError, match="empty list"):
        library.train(texts, labels=[[]] * 4, engine="embedded")


@pytest.mark.parametrize("options", [{}, {"multi_label": True}])
@pytest.mark.parametrize(
    "matrix",
    [
        np.eye(3, dtype=int),
        [[1, 0], [0, 0], [1, 1]],
        [[1, 0], [0, 1], [1, 0]],
        [[False, False, True], [False] * 3, [False] * 3],
    ],
)
def test_an_indicator_matrix_is_not_taken_for_the_labels_0_and_1(matrix, options):
    with pytest.raises(library.InputError, match="indicator matrix"):
        library.train(TEXTS, labels=matrix, holdout=0, engine="embedded", **options)


def test_an_indicator_matrix_is_not_measured_on(bowspark, tmp_path, out):
    library.train(TEXTS, out, labels=[[0, 2], [1], []], holdout=0, engine="embedded")
    data = write(tmp_path / "flags.parquet", text=TEXTS, label=np.eye(3, dtype=int).tolist())
    assert "indicator matrix" in bowspark.refusal("evaluate", out, data)
    assert library.vectorize(data, engine="embedded").rows.read == 3  # It needs no labels.


def test_lists_of_the_labels_0_and_1_are_learnt_where_they_cannot_be_a_matrix():
    options = {"holdout": 0, "engine": "embedded"}
    assert library.train(TEXTS, labels=[[0, 1], [1], []], **options).labels == [0, 1]
    unclear = [[0, 1], [1], [0]]
    with pytest.raises(library.InputError, match="multi_label=true"):
        library.train(TEXTS, labels=unclear, **options)
    assert library.train(TEXTS, labels=unclear, multi_label=True, **options).labels == [0, 1]


def test_the_baseline_of_whole_lists_gives_no_label_where_most_rows_have_none(tagger):
    rows = pd.DataFrame({"text": TEXTS + TEXTS[2:], "label": [*EXPECTED, []]})
    assert library.evaluate(tagger, rows, engine="embedded").metrics.baseline_accuracy == 0.5


def test_joined_labels_that_would_mislead_get_a_note(embedded, tagger, tmp_path, out):
    rows = [row for row in tagged_rows(80) if row["label"] is not None]
    frame = pd.DataFrame([row | {"label": "|".join(row["label"])} for row in rows])
    frame.to_csv(csv := tmp_path / "joined.csv", index=False)
    notes = embedded.train(csv, out, "--label-separator", "|")["notes"]
    assert f"were left out: {(frame.label == '').sum()}. If no label" in " ".join(notes)
    assert "--label-separator '|'" in embedded.json("evaluate", tagger, csv)["notes"][-1]


def test_tables_tell_an_empty_list_from_no_prediction(embedded, tagger):
    lines = embedded.call("predict", tagger, "--text", TEXTS[2], "--text", " ").out.splitlines()
    assert [line.split()[0] for line in lines[1:]] == ["(none)", "(blank"]


@pytest.mark.parametrize("options", [[], sets(model__classifier="nb")])
def test_lists_that_begin_in_a_later_file_are_not_counted_again(embedded, tmp_path, out, options):
    rows = [row | {"label": [row["label"]]} for row in made_up_rows(150)]
    lake = write_days(tmp_path / "lake", rows)
    late = write(lake / "day=8" / "part.parquet", tagged_rows(20))
    embedded.train(lake, out)
    write(lake / "day=9" / "part.parquet", id=["x"], text=TEXTS[1:2], label=EXPECTED[1:2])
    assert embedded.train(lake, out)["files"] == {"read": 1, "reused": 4}

    late.unlink()  # The last run's kind is only a guess.
    again = embedded.train(lake, out, *options, status=3)
    assert again["classifier"] == embedded.train(lake, tmp_path / "fresh", *options)["classifier"]
    assert "thresholds" not in again["classifier"]


def test_the_choice_of_a_classifier_says_when_its_figures_are_weighted():
    options = {"classifier": "auto", "class_weights": {"cooking": 9}, "engine": "embedded"}
    assert (
        "rows, with the class weights, the" in library.train(made_up_rows(90), **options).notes[-1]
    )


def test_terms_count_a_row_under_each_of_its_labels(bowspark, embedded, tmp_path):
    texts, labels = ["tea tea cake", "tea", "stone", "cake"], [["a", "b"], ["a"], [], ["b"]]
    data = write(tmp_path / "rows.parquet", text=texts, label=labels)
    found = bowspark.json("terms", data, "--by", "label")
    assert {(t["group"], t["term"]): t["term_count"] for t in found} == {
        **{("a", "tea"): 3, ("a", "cake"): 1, ("b", "tea"): 2, ("b", "cake"): 2},
        (None, "stone"): 1,
    }
    split = write(tmp_path / "split.parquet", text=texts, label=["a", "a", "rest", "rest"])
    ours, theirs = (
        embedded.json("terms", file, "--by", "label", "--distinctive")[0] for file in (data, split)
    )
    assert ours == theirs


def test_libsvm_holds_each_rows_labels(embedded, tagger, tmp_path):
    found = embedded.json("export", tagger, file := tmp_path / "vectors.libsvm")
    expected = pd.read_parquet(found["rows_file"]).label
    exported = load_svmlight_file(str(file), multilabel=True)[1]
    names = [[found["labels"][int(n)] for n in own] for own in exported]
    assert names == [[] if own is None else sorted(own) for own in expected]


def test_mllibs_copy_gives_the_same_labels(spark, tagger):
    from pyspark.ml.classification import LogisticRegressionModel

    rows = spark.read.parquet(str(current(tagger) / "vectors")).orderBy("id")
    model, texts = library.load(tagger), [row["text"] for row in tagged_rows(600)]
    theirs = LogisticRegressionModel.load(str(current(tagger) / "mllib" / "labels" / "1"))
    found = theirs.transform(rows).select("prediction", "probability").collect()
    assert [r.probability[1] for r in found] == pytest.approx(model.predict_proba(texts)[:, 1])
    assert [r.prediction for r in found] == [model.labels[1] in own for own in model.predict(texts)]


@pytest.mark.core_spark
def test_the_stage_suits_sparks_multilabel_evaluator(spark, tmp_path):
    from pyspark.ml.evaluation import MultilabelClassificationEvaluator

    from bowspark.ml import TextClassifier, TextClassifierModel

    rows = [(row["text"], row["label"]) for row in tagged_rows(200) if row["label"] is not None]
    frame = spark.createDataFrame(rows, "text string, label array<string>").coalesce(1)
    TextClassifier().fit(frame).save(str(tmp_path / "stage"))
    stage = TextClassifierModel.load(str(tmp_path / "stage"))
    scored = stage.transform(frame)
    predicted = [row.predictedLabel for row in scored.collect()]
    assert predicted == stage.model.predict([text for text, _ in rows])
    binarizer = MultiLabelBinarizer(classes=stage.labels)
    true, found = (binarizer.fit_transform(own) for own in ([r[1] for r in rows], predicted))
    evaluator = MultilabelClassificationEvaluator(
        labelCol="labelIndex", metricName="microF1Measure"
    )
    assert evaluator.evaluate(scored) == pytest.approx(
        oracle.f1_score(true, found, average="micro")
    )


def test_the_function_for_spark_sql_gives_lists(spark, tagger):
    from bowspark.ml import predict_udf

    frame = spark.createDataFrame([(text,) for text in [*TEXTS, None]], "text string").coalesce(1)
    plain, detailed = predict_udf(tagger), predict_udf(tagger, details=True)
    rows = frame.select(plain("text"), detailed("text")).collect()
    expected = [*library.load(tagger).predict(TEXTS), None]
    assert [row[0] for row in rows] == [row[1].prediction for row in rows] == expected


def test_runs_are_listed_compared_and_exported(embedded, tagged, tmp_path, out):
    runs = [embedded.train(tagged, out, *sets(model__strength=n)) for n in (1, 50)]
    listed = embedded.json("runs", out, "list")
    assert [run["metrics"]["micro_f1"] for run in listed] == [r["metrics"]["score"] for r in runs]
    assert "micro-F1" in embedded.call("runs", out, "list").out
    compared = embedded.call("runs", out, "diff", *(run["run"] for run in listed))
    assert "micro_f1" in compared.out
    embedded.json("export", out, tmp_path / "alone", "--model")
    assert library.load(tmp_path / "alone").predict(TEXTS) == library.load(out).predict(TEXTS)


def test_predict_counts_each_label_and_notices_a_shift(embedded, tagger, tmp_path):
    gate = sets(gate__max_label_shift=0.2)
    usual = write(tmp_path / "usual.parquet", tagged_rows(200, seed=2))
    found = embedded.json("predict", tagger, usual, "--out", tmp_path / "p.jsonl", *gate)
    assert {own["label"] for own in found["partitions"][0]["labels"]} == set(TOPICS)
    first = json.loads((tmp_path / "p.jsonl").read_text().splitlines()[0])
    assert sorted(first["prediction"]) == sorted(tagged_rows(1, seed=2)[0]["label"])
    stormy = write(tmp_path / "stormy.parquet", text=[TEXTS[1]] * 200)
    assert embedded.json("predict", tagger, stormy, "--out", tmp_path / "p", *gate, status=3)


def test_tuning_ranks_by_micro_f1(tagged):
    result = library.train(tagged, engine="embedded", tune=True, seconds=1)
    assert result.leaderboard[0].figure > 0.9
    assert result.metrics.micro_f1 > 0.9
    again = library.train(tagged, engine="embedded", config=f"{result.run}/settings.toml")
    assert again.model.predict_proba(TEXTS) == pytest.approx(result.model.predict_proba(TEXTS))


def test_a_corpus_in_shards_gets_thresholds_too(monkeypatch):
    monkeypatch.setattr("bowspark.pipeline.solve._SHARD_CELLS", 4_000)
    result = library.train(tagged_rows(1_000), engine="embedded")
    assert result.classifier["strength"] == 2
    assert len(set(result.classifier["thresholds"])) == 3
    assert result.metrics.micro_f1 > 0.9


def test_many_labels_have_no_copy_for_mllib_and_a_note_says_why(out):
    pairs = [(f"tag{n} tag{n + 1} x{copy}", [n, n + 1]) for n in range(101) for copy in range(2)]
    result = library.train(pairs, out, holdout=0, engine="embedded")
    assert not (current(out) / "mllib" / "labels").exists()
    assert any("no copy for MLlib" in note for note in result.notes)
