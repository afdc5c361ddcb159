"""A figure is measured on rows that the model has not seen, with labels read as the model's."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bowspark as library
from bowspark.arrays import strings
from bowspark.features.labels import RowLabels
from bowspark.features.text_hashes import groups_of, text_hashes
from bowspark.models.tally import PredictedRows
from tests.calling import sets
from tests.lakes import made_up_rows, vectors, write

TEXTS = st.lists(st.text("aZz 09\n!éßıİςЖ猫😀\xa0\u3000", max_size=12), max_size=8)


@given(TEXTS)
def test_case_and_spacing_never_change_a_texts_group(texts):
    def groups(change):
        return groups_of(text_hashes(strings([change(text) for text in texts]))).tolist()

    expected = [groups_of(text_hashes(strings([text])))[0] for text in texts]
    for change in (str, str.upper, str.lower, str.title, " ".join, lambda t: f"\t{t}\xa0"):
        assert groups(change) == expected


def test_the_hash_that_stored_runs_rely_on():
    assert text_hashes(strings(["Green tea", "чай"])).tolist() == [
        1727591468287998272,
        9025481530949810672,
    ]


def test_duplicates_in_capitals_do_not_flatter(bowspark, tmp_path, out):
    rng, rows = random.Random(0), []
    for number in range(600):
        text, label = " ".join(f"wörd{rng.randrange(10**6)}" for _ in range(5)), rng.choice("ab")
        copies = enumerate((text, text.upper(), f"{text} "))
        rows += [{"id": 3 * number + n, "text": copy, "label": label} for n, copy in copies]
    result = bowspark.train(write(tmp_path / "d.parquet", rows), out)
    assert result["metrics"]["accuracy"] < 0.62
    assert len({(row["id"] // 3, row["split"]) for row in vectors(out)}) == 600


def test_blank_texts_lower_the_coverage_by_their_share(bowspark, tmp_path, out):
    rows = made_up_rows(300)
    blanks = [row | {"text": text} for row in rows[:10] for text in (None, "", " \n")]
    file = write(tmp_path / "d.parquet", rows + blanks)
    result = bowspark.train(file, out, *sets(gate__min_coverage=0.85))
    metrics, with_text = result["metrics"], result["rows"]["held_out"] - 30
    assert metrics["rows"] == with_text + 6
    assert metrics["coverage"] == with_text / (with_text + 6)
    assert metrics["precision_coverage"]["reach"][-1] == pytest.approx(metrics["coverage"], 1e-5)
    assert metrics["coverage"] == pytest.approx(300 / 330, abs=0.03)


@pytest.mark.parametrize("holdout", [0.1, 0.5])
@pytest.mark.parametrize("labels_of", [lambda label: label, lambda label: [label, "all"]])
def test_held_out_coverage_estimates_that_of_all_rows(holdout, labels_of):
    rows = [row | {"label": labels_of(row["label"])} for row in made_up_rows(1000)]
    rows += [row | {"text": ""} for row in rows[:50]]
    run = library.train(rows, holdout=holdout, vectors=False, report=False)
    assert library.evaluate(run, rows).metrics.coverage == 1000 / 1050
    assert run.metrics.coverage == pytest.approx(1000 / 1050, abs=0.015)


def test_a_blank_text_is_no_mistake(model):
    loaded = library.load(model)
    found = loaded.classifier.predict(loaded.transform([""] * len(loaded.labels)))
    labels = loaded.classifier.labels
    rows = PredictedRows(RowLabels(labels), found, np.ones(len(labels), bool))
    assert rows.mistakes(labels)[0].size == 0


@pytest.mark.parametrize(
    "labels", [("True", "False", "Unknown"), ("1.0", "2.0", "n/a"), ("1", "0", "2")]
)
def test_test_labels_are_read_as_the_models(bowspark, tmp_path, out, labels):
    lines = [
        f"{text},{label}\n" for text, label in zip(["tea", "figs", "kiwi"], labels, strict=True)
    ]
    (tmp_path / "train.csv").write_text("text,label\n" + "".join(lines))
    (test := tmp_path / "test.csv").write_text("text,label\n" + "".join(lines[:2]))
    assert bowspark.train(tmp_path / "train.csv", out, "--test", test)["metrics"]["accuracy"] == 1
    assert bowspark.json("evaluate", out, test)["metrics"]["accuracy"] == 1


def test_labels_of_another_type_match_by_meaning_or_are_refused():
    def evaluated(trained, given):
        model = library.train(["tea", "figs"], labels=trained)
        return library.evaluate(model, {"text": ["tea", "figs"], "label": given}).metrics

    assert (
        evaluated([1, 2], ["1.0", "2"]).accuracy == evaluated([True, False], [1, 0]).accuracy == 1
    )
    assert evaluated([1, 2], [1.0, 3.0]).unseen_labels == [3]
    assert evaluated(["7", "x"], ["007", "x"]).unseen_labels == ["007"]
    for trained, wrong in (([1, 2], ["1", "x"]), ([True, False], [1, 5]), (["1", "1.0"], [1, 1])):
        with pytest.raises(library.InputError, match="label"):
            evaluated(trained, wrong)


def test_evaluate_says_how_many_rows_the_model_trained_on(bowspark, model, tmp_path):
    trained = sum(row["split"] == "train" for row in vectors(model))
    copy = write(tmp_path / "copy.parquet", made_up_rows(300))
    assert bowspark.json("evaluate", model, copy)["notes"] == [
        f"Rows whose text the model trained on, which flatters it: {trained}."
    ]
    assert bowspark.json("evaluate", model, write(copy, made_up_rows(50, seed=1)))["notes"] == []


def test_a_large_models_overlap_is_estimated_or_found_by_its_files(tmp_path, monkeypatch):
    for module in ("lake.runs.store", "features.summaries", "pipeline.vocabulary"):
        monkeypatch.setattr(f"bowspark.{module}.MOST_REMEMBERED_TEXTS", 500)
    rows = made_up_rows(5000)
    write(tmp_path / "d/many.parquet", rows[9:])
    few = write(tmp_path / "d/few.parquet", rows[:9])
    run = library.train(tmp_path / "d")
    (note,) = library.evaluate(run, rows).notes
    estimate = int(note.partition("about ")[2].strip(".").replace(",", ""))
    assert estimate == pytest.approx(run.rows.trained, rel=0.1)
    assert "Files that the model trained on" in library.evaluate(run, few).notes[0]
    assert "not known" in library.evaluate(run, rows[:9]).notes[0]


def test_a_setting_that_would_be_ignored_is_refused(embedded, model, lake, tmp_path, out):
    with pytest.raises(library.InputError, match=r"would ignore predict\.probabilities"):
        library.evaluate(model, lake, probabilities=True)
    with pytest.raises(library.InputError, match="fixed when"):
        library.predict(model, lake, stemmer="none")
    with pytest.raises(library.InputError, match="not both"):
        library.train(lake, test=lake, holdout=0.5)
    for command in (
        ["train", lake, "--out", out, *sets(input__keep="id")],
        ["vectorize", lake, "--out", out, *sets(model__classifier="svm")],
        ["transform", model, lake, "--out", out, *sets(predict__top=2)],
        ["predict", model, "--text", "tea", "--where", "day=1"],
        ["ingest", lake, "--out", out, *sets(text__lowercase="false")],
    ):
        assert "would ignore" in embedded.refusal(*command)
    (shared := tmp_path / "shared.toml").write_text("[predict]\ntop = 2\n[runs]\nkeep = 3\n")
    embedded.train(lake, out, "--config", shared)
    embedded.json("predict", out, "--text", "tea", "--config", shared)
