"""Rare classes, abstention, and figures that equal scikit-learn's on the written predictions."""

import pickle
import random
from datetime import datetime

import numpy as np
import pytest
from sklearn import metrics

import bowspark as library
from tests.calling import sets
from tests.lakes import current, made_up_rows, read, write, write_days

ABSTAINING = ("--metric", "f1", "--target-precision", "0.96")


def rare_rows(count, seed=0, share=0.04, lean=0.12):
    """A few rows are `fraud`. Those lean to some words, too weakly to outweigh the odds."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        is_fraud = rng.random() < share
        words = [
            f"w{rng.randrange(10 if is_fraud and rng.random() < lean else 200)}" for _ in range(20)
        ]
        label = "fraud" if is_fraud else "honest"
        rows.append({"id": f"{seed}-{number}", "text": " ".join(words), "label": label})
    return rows


@pytest.fixture(scope="module")
def rare(tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("rare"), rare_rows(4000))


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """New rows, with blank texts, missing labels and columns that no command needs."""
    rows = rare_rows(1500, seed=1)
    for number, row in enumerate(rows):
        row |= {"shop": ["north", "south", None][number % 3], "at": datetime(2026, 1, 1)}
        row |= {7: {"text": None}, 8: {"text": " \n"}, 9: {"label": None}}.get(number % 50, {})
        row |= {"text": "!"} if number % 100 == 10 else {}
    return write_days(tmp_path_factory.mktemp("untidy"), rows, days=2)


def test_the_default_finds_a_rare_class_and_says_so(bowspark, rare, tmp_path):
    result = bowspark.train(rare, tmp_path / "default")
    plain = library.train(rare, metric="accuracy", engine="embedded").metrics
    assert plain.f1 == 0
    assert plain.accuracy == plain.baseline_accuracy
    assert result["metrics"]["metric"] == "macro_f1"
    assert result["metrics"]["f1"] > 0.15
    assert any("all but ignore fraud" in note for note in result["notes"])
    assert result["classifier"] == library.train(rare, engine="embedded").classifier


def test_a_balanced_corpus_gets_no_threshold(lake):
    result = library.train(lake)
    assert result.model.classifier.offsets is None
    assert result.classifier == library.train(lake, metric="accuracy").classifier


@pytest.mark.parametrize("classifier", ["nb", "svm"])
def test_a_small_sample_still_validates_on_the_whole_rare_class(monkeypatch, classifier):
    for module in ("sample", "folds"):
        monkeypatch.setattr(f"bowspark.models.{module}._MOST_ROWS", 400)
    rows = rare_rows(12_000, share=0.008, lean=0.3)
    result = library.train(
        rows, test=rare_rows(12_000, 1, 0.008, 0.3), metric="f1", classifier=classifier
    )
    assert result.metrics.f1 > 0.45
    assert result.metrics.calibration_error < 0.01  # So the class was weighed back to its share.


def assert_equal_to_scikit_learns(ours, rows):
    with_text = [row for row in rows if row["probabilities"]]
    true, predicted = zip(
        *((r["label"], r["prediction"]) for r in rows if r["prediction"]), strict=True
    )
    is_fraud = [row["label"] == "fraud" for row in with_text]
    shares = [dict(row["probabilities"])["fraud"] for row in with_text]
    expected = {
        "rows": len(rows),
        "coverage": len(true) / len(rows),
        "accuracy": metrics.accuracy_score(true, predicted),
        "baseline_accuracy": metrics.accuracy_score(true, ["honest"] * len(true)),
        "macro_f1": metrics.f1_score(true, predicted, average="macro"),
        "f1": metrics.f1_score(true, predicted, pos_label="fraud"),
        "roc_auc": metrics.roc_auc_score(is_fraud, shares),
        "average_precision": metrics.average_precision_score(is_fraud, shares),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert ours["interval"][0] <= ours["score"] <= ours["interval"][1]
    return is_fraud, shares


def assert_on_curve(curve, thresholds, precision, reach):
    theirs = np.column_stack([thresholds, precision, reach])
    assert len(curve["reach"]) > 20
    for point in zip(curve["thresholds"], curve["precision"], curve["reach"], strict=True):
        assert abs(theirs - point).max(axis=1).min() < 1e-6


def test_figures_equal_scikit_learns_on_the_written_predictions(bowspark, rare, untidy, tmp_path):
    trained, out = library.train(rare, metric="f1", engine="embedded"), tmp_path / "predicted"
    model, options = trained.run, ["--min-confidence", 1.2 * trained.classifier["threshold"]]
    keep = ["--keep", "label", "--keep", "shop"]
    bowspark.json("predict", model, untidy, "--out", out, "--probabilities", *keep, *options)
    rows = [row for row in read(out) if row["label"]]
    result = bowspark.json("evaluate", model, untidy, "--by", "shop", *options)
    ours = result["metrics"]
    assert any(row["probability"] and not row["prediction"] for row in rows)

    is_fraud, shares = assert_equal_to_scikit_learns(ours, rows)
    precision, recall, thresholds = metrics.precision_recall_curve(is_fraud, shares)
    assert_on_curve(ours["precision_recall"], thresholds, precision[:-1], recall[:-1])
    assert [group["group"] for group in result["groups"]] == ["north", "south", None]
    for group in result["groups"]:
        assert_equal_to_scikit_learns(group, [r for r in rows if r["shop"] == group["group"]])


def test_abstention_and_top_with_many_classes(bowspark, tmp_path, out):
    lake = write_days(tmp_path / "lake", made_up_rows(3000))
    test = write(tmp_path / "test.parquet", made_up_rows(2000, seed=1))
    trained = bowspark.train(lake, out, "--target-precision", 0.97, "--test", test)["metrics"]
    assert trained["accuracy"] == pytest.approx(0.97, abs=0.015)
    assert 0.3 < trained["coverage"] < 0.95
    everything = library.evaluate(out, test, min_confidence=0, engine="embedded").metrics
    assert everything.coverage == 1
    assert everything.accuracy < 0.95

    ours = bowspark.json("evaluate", out, test, "--top", 2)["metrics"]
    rows = library.predict(out, test, top=2, keep="label", engine="embedded").to_pandas()
    assert ours["coverage"] == trained["coverage"] == rows["prediction"].notna().mean()
    listed = [
        (label, list(top)) for label, top in zip(rows["label"], rows["top_labels"], strict=True)
    ]
    assert ours["top_accuracy"] == np.mean([label in top for label, top in listed])
    is_right, confidences = [label == top[0] for label, top in listed], rows["probability"]
    precision, _, thresholds = metrics.precision_recall_curve(is_right, confidences)
    coverage = [(confidences >= threshold).mean() for threshold in thresholds]
    assert_on_curve(ours["precision_coverage"], thresholds, precision[:-1], coverage)


def test_a_target_precision_holds_for_the_positive_class_by_itself():
    rows, test = (rare_rows(8000, seed, lean=0.25) for seed in (0, 1))
    options = {"test": test, "metric": "f1", "target_precision": 0.95}
    overall, own = (library.train(rows, positive=p, **options).metrics for p in (None, "fraud"))
    assert overall.coverage == 1
    assert overall.per_class[0].precision < 0.9 < own.per_class[0].precision


def test_every_way_of_scoring_decides_alike(embedded, rare, out):
    embedded.train(rare, out, *ABSTAINING)
    model, texts = library.load(out), [row["text"] for row in rare_rows(300, seed=2, share=0.3)]
    expected = model.predict(texts)
    assert set(expected) == {"fraud", "honest", None}
    assert [model.predict([text])[0] for text in texts] == expected
    assert [model.explain(text).prediction for text in texts] == expected
    assert pickle.loads(pickle.dumps(model)).predict(texts) == expected
    lines = embedded.json(
        "predict", out, "--top", 2, "--probabilities", *(f"--text={t}" for t in texts)
    )
    assert [line["prediction"] for line in lines] == expected
    assert all(line["prediction"] in (None, line["top_labels"][0]) for line in lines)
    shares = [list(line["probabilities"].values()) for line in lines]
    assert np.allclose(shares, model.predict_proba(texts))


def test_a_stage_and_a_udf_decide_as_the_command_does(spark, rare):
    from bowspark.ml import TextClassifier, predict_udf

    texts = [row["text"] for row in rare_rows(300, seed=2, share=0.3)]
    stage = TextClassifier(metric="f1", targetPrecision=0.96).fit(spark.read.parquet(str(rare)))
    frame = spark.createDataFrame([(text,) for text in texts], "text string")
    expected = library.train(rare, holdout=0, metric="f1", target_precision=0.96, engine="embedded")
    assert [
        row.predictedLabel for row in stage.transform(frame).collect()
    ] == expected.model.predict(texts)
    called = frame.select(predict_udf(expected.run)("text").alias("found")).collect()
    assert [row.found for row in called] == expected.model.predict(texts)


@pytest.mark.core_spark
@pytest.mark.parametrize(
    ("name", "copies"),
    [
        ("multinomial", {"naive_bayes": "NaiveBayesModel"}),
        ("complement", {"naive_bayes": "NaiveBayesModel"}),
        ("svm", {"logistic_regression": "LogisticRegressionModel", "linear_svc": "LinearSVCModel"}),
        ("forest", {"random_forest": "RandomForestClassificationModel"}),
    ],
)
def test_mllibs_copy_has_the_thresholds(spark, embedded, rare, out, name, copies):
    from pyspark.ml import classification

    embedded.train(rare, out, "--metric", "f1", *sets(model__classifier=name, model__trees=5))
    model, rows = library.load(out), read(rare)
    expected = model.predict([row["text"] for row in rows])
    likeliest = model.predict_proba([row["text"] for row in rows]).argmax(axis=1)
    assert expected != [model.labels[number] for number in likeliest]
    vectors = spark.read.parquet(str(current(out) / "vectors"))
    for folder, kind in copies.items():
        copy = getattr(classification, kind).load(str(current(out) / "mllib" / folder))
        found = dict(copy.transform(vectors).select("id", "prediction").collect())
        assert [model.labels[int(found[row["id"]])] for row in rows] == expected
        if folder == "logistic_regression":
            id, shares = copy.transform(vectors).select("id", "probability").first()
            (text,) = (row["text"] for row in rows if row["id"] == id)
            assert np.allclose(shares, model.predict_proba([text]))


def test_the_gate_judges_by_the_metric(embedded, tmp_path, out):
    good, weak = (write(tmp_path / f"{n}.parquet", rare_rows(4000, lean=n)) for n in (0.3, 0.02))
    gate = ["--metric", "f1", "--test", write(tmp_path / "t.parquet", rare_rows(3000, 1, lean=0.3))]
    (low,) = embedded.train(good, out, *gate, "--min-score", 0.95, status=3)["held_back"]
    assert low.startswith("F1 is 0.")
    assert embedded.train(good, out, *gate, "--min-score", 0.5)["published"]
    (drop,) = embedded.train(weak, out, *gate, "--max-drop", 0.2, status=3)["held_back"]
    assert drop.startswith("F1 is 0.")


def test_abstaining_more_does_not_hide_a_worse_model(embedded, tmp_path, out):
    rows, test = made_up_rows(3000), write(tmp_path / "t.parquet", made_up_rows(2000, seed=1))
    options = ["--test", test, "--target-precision", 0.95, "--max-drop", 0.05]
    first = embedded.train(write(tmp_path / "d.parquet", rows), out, *options)
    fewer_terms = sets(
        text__extra_stop_words='["tides", "anchors", "garlic", "broth"]', text__min_length=7
    )
    second = embedded.train(
        tmp_path / "d.parquet", out, *options, *fewer_terms, *sets(gate__min_coverage=0.7), status=3
    )
    assert second["metrics"]["accuracy"] > first["metrics"]["accuracy"] - 0.05
    assert [reason.split()[0] for reason in second["held_back"]] == ["Coverage", "Accuracy"]


def test_the_summary_and_the_report_set_the_figure_beside_its_baseline(embedded, rare, untidy, out):
    summary = embedded.call("train", rare, "--out", out, "--metric", "average_precision").out
    for line in ("Score     average precision of fraud 0.", "Interval  ", "Baseline  ", "ROC AUC"):
        assert line in summary
    assert "average precision  baseline accuracy" in embedded.call("runs", out).out
    page = out.parent / "page.html"
    shown = embedded.call("evaluate", out, untidy, "--by", "shop", "--report", page).out
    assert all(part in shown for part in ("north", "(null)", "Coverage  "))
    titles = ("Against the baseline", "recall, for fraud", "against coverage", 'id="groups"')
    assert all(title in page.read_text() for title in titles)


def test_predict_says_which_rows_got_no_answer(embedded, model, tmp_path, out):
    texts = [made_up_rows(1)[0]["text"], "xyzzy", " "]
    options = [part for text in texts for part in ("--text", text)]
    sure = ("--min-confidence", 0.6)
    _, known, unknown, blank = embedded.call("predict", model, *options, *sure).out.splitlines()
    assert not known.startswith("(")
    assert unknown.startswith("(unsure)")
    assert blank.startswith("(blank text)")

    data = write(tmp_path / "new.parquet", text=texts)
    assert "No answer 2 rows have" in embedded.call("predict", model, data, "--out", out, *sure).out
    (stored,) = embedded.json("predict", model, data, "--out", out, *sure)["partitions"]
    assert stored["unanswered"] == 2
    assert "No answer" not in embedded.call("transform", model, data, "--out", tmp_path / "v").out


def test_rows_that_all_go_unanswered_measure_as_nothing(embedded, model, tmp_path):
    blank = write(tmp_path / "blank.parquet", text=["", " "], label=["cooking", "sailing"])
    for metric in ("accuracy", "macro_f1", "f1", "average_precision"):
        options = ["--metric", metric, "--positive", "cooking", "--report", tmp_path / "r.html"]
        found = embedded.json("evaluate", model, blank, "--top", 2, *options)["metrics"]
        assert (found["rows"], found["coverage"], found["score"]) == (2, 0, 0)


def test_what_cannot_be_done_is_refused(embedded, lake, rare, model, tmp_path, out):
    assert "Name one with --positive" in embedded.refusal(
        "train", lake, "--out", out, "--metric", "f1"
    )
    assert "Choose from fraud, honest" in embedded.refusal(
        "train", rare, "--out", out, "--positive", "spam"
    )
    assert "Lower the target" in embedded.refusal(
        "train", lake, "--out", out, "--target-precision", 0.9999
    )
    assert "--test" in embedded.refusal(
        "train", lake, "--out", out, "--holdout", 0, "--min-score", 0.5
    )
    many = write(tmp_path / "many.parquet", made_up_rows(1001))
    assert "more than 1,000 values" in embedded.refusal("evaluate", model, many, "--by", "id")


def test_a_positive_class_without_a_metric_says_what_the_gate_goes_by(lake):
    def notes(**options):
        return " ".join(library.train(lake, positive="sailing", engine="embedded", **options).notes)

    assert "its gate go by accuracy" in notes()
    assert "--positive" not in notes(metric="f1")


def test_tuning_on_a_sample_keeps_the_rare_class_and_weighs_it_back(monkeypatch):
    monkeypatch.setattr("bowspark.pipeline.tune._MOST_ROWS", 200)
    rows = [row | {"label": "honest"} for row in rare_rows(6000)]
    for row in rows[:12]:  # Nothing tells these from the others.
        row["label"] = "fraud"
    fixed = {"classifier": "multinomial", "holdout": 0, "engine": "embedded", "seconds": 1}
    result = library.train(rows, tune=True, metric="accuracy", positive="fraud", **fixed)
    assert 150 < result.leaderboard[0].rows < 300
    assert result.leaderboard[0].accuracy == pytest.approx(1 - 12 / 6000, abs=0.001)

    for row in rows[:12]:
        row["text"] += " wire the gift cards offshore"
    result = library.train(rows, tune=True, metric="average_precision", **fixed)
    assert result.leaderboard[0].score > 0.9
