"""Under default settings, a bad run never replaces a good one."""

import random
import re
import shutil
from pathlib import Path

import pytest

import bowspark as library
from bowspark import load
from bowspark.arrays import strings
from bowspark.features.text_hashes import exact_hashes
from tests.calling import sets
from tests.lakes import TOPICS, current, made_up_rows, vectors, write, write_days

ROWS = made_up_rows(1500)
ACCEPT_LOSS = sets(gate__max_row_loss=1)
HARMS = {
    "blank labels": lambda n, row: row if n < 3 else row | {"label": ""},
    "blank texts": lambda n, row: row if n < 3 else row | {"text": None},
    "one label": lambda n, row: row | {"label": "cooking"},
    "nearly one label": lambda n, row: row if n < 9 else row | {"label": "cooking"},
    "an error message": lambda n, row: row | {"text": "error fetching body"},
    "a class is gone": lambda n, row: row | {"label": row["label"].replace("weather", "")},
}


@pytest.mark.parametrize("harm", HARMS)
def test_as_many_rows_with_less_to_learn_from(embedded, tmp_path, out, harm):
    data = write(tmp_path / "d.parquet", ROWS)
    good = embedded.train(data, out)["run"]
    write(data, [HARMS[harm](n, row) for n, row in enumerate(ROWS)])
    for _ in range(2):
        assert "gate.max_row_loss=1" in embedded.train(data, out, status=3)["held_back"][0]
    assert str(current(out)) == good
    assert embedded.train(data, out, *ACCEPT_LOSS)["published"]


def test_the_summary_says_that_a_run_is_held_back(embedded, lake, out):
    outcome = embedded.call("train", lake, "--out", out, "--min-accuracy", 1)
    assert outcome.status == 3
    assert outcome.out.splitlines()[-1].startswith(f"Held back {out}")
    assert "The quality gate holds this run back. Accuracy" in outcome.err


def test_days_that_the_shell_lists(bowspark, embedded, tmp_path, out):
    lake = write_days(tmp_path / "lake", ROWS, days=10)
    embedded.json("train", *lake.glob("day=*"), "--out", out)
    for day in range(2, 11):
        shutil.rmtree(lake / f"day={day}")
    held = bowspark.json("train", *lake.glob("day=*"), "--out", out, status=3)
    assert "150 rows have a label and words to learn from, down from 1,500" in held["held_back"][0]


def test_rows_in_memory_and_other_files(embedded, tmp_path, out):
    library.train(ROWS, out)
    assert library.train(ROWS[:20], out).held_back
    embedded.train(write(tmp_path / "d.parquet", ROWS[:20]), out, status=3)
    assert library.train(ROWS[:20], out, max_row_loss=1).published


def test_a_rare_class_may_come_and_go(out):
    library.train([*ROWS, {"id": "x", "text": "tee", "label": "golf"}], out)
    assert library.train(ROWS, out).published


def test_labels_that_become_text_are_the_same_classes(embedded, tmp_path, out):
    lines = "".join(f"{row['text']},{n % 2}\n" for n, row in enumerate(ROWS[:200]))
    for more in ("", "tea,unknown\n"):
        (tmp_path / "d.csv").write_text(f"text,label\n{lines}{more}")
        assert embedded.train(tmp_path / "d.csv", out)["published"]


def test_a_drop_against_a_damaged_model_cannot_be_checked(embedded, lake, out):
    Path(embedded.train(lake, out)["run"], "model/bias.npy").unlink()
    write(lake / "day=4/a.parquet", made_up_rows(20, seed=1))
    assert "bias.npy" in embedded.train(lake, out, "--max-drop", 0.5, status=3)["held_back"][0]


def test_swapped_columns_are_refused_without_quoting_a_document(embedded, lake, out):
    swapped = ("train", lake, "--out", out, "--text-col", "label", "--label-col", "text")
    outcome = embedded.call(*swapped)
    assert (outcome.status, "really an id" in outcome.err) == (2, True)
    assert "code" not in outcome.out + outcome.err


@pytest.mark.parametrize("first", [["--refit"], ["--holdout", 0], ["--text-col", "text,id"]])
def test_a_drop_that_cannot_be_checked(bowspark, embedded, lake, out, first):
    good = embedded.train(lake, out, *first)["run"]
    worse = sets(vocabulary__max_terms=1)
    (reason,) = bowspark.train(lake, out, "--max-drop", 0.02, *worse, status=3)["held_back"]
    assert "cannot be checked" in reason
    assert "--max-drop 1" in reason
    assert str(current(out)) == good
    assert embedded.train(lake, out, "--max-drop", 1, *worse)["published"]


def test_a_version_1_run_is_compared_only_on_rows_that_it_held_out(
    bowspark, tmp_path, out, monkeypatch
):
    from bowspark.pipeline import gate

    shutil.copytree(Path(__file__).with_name("format_1"), out)
    old_splits = {row["id"]: row["split"] for row in vectors(out)}
    rows = made_up_rows(600)
    held_before = exact_hashes(strings([row["text"] for row in rows])) < 0.2 * 2**64
    assert [old_splits[row["id"]] == "test" for row in rows[:60]] == held_before[:60].tolist()

    compared, both_metrics = [], gate._both_metrics
    monkeypatch.setattr(
        gate, "_both_metrics", lambda *given: compared.append(both_metrics(*given)) or compared[0]
    )
    assert bowspark.train(write(tmp_path / "d.parquet", rows), out, "--max-drop", 0.3)["published"]
    held_now = {row["id"] for row in vectors(out) if row["split"] == "test"}
    unseen = sum(
        held and row["id"] in held_now for row, held in zip(rows, held_before, strict=True)
    )
    assert [metrics.rows for metrics in compared[0]] == [unseen, unseen]


def test_vectorize_does_not_replace_a_classifier(bowspark, embedded, lake, out):
    embedded.train(lake, out)
    assert "holds a classifier" in bowspark.refusal("vectorize", lake, "--out", out)
    assert load(out).predict(["tides"]) == ["sailing"]


def test_a_run_below_the_least_accuracy_is_kept_but_not_published(bowspark, lake, out):
    good = bowspark.train(lake, out)["run"]
    write(lake / "day=4/a.parquet", made_up_rows(20, seed=1))
    held = bowspark.train(lake, out, "--min-accuracy", 0.999, status=3)
    assert "--min-accuracy" in held["held_back"][0]
    assert bowspark.train(lake, out, "--min-accuracy", 0.999, status=3)["run"] == held["run"]
    assert str(current(out)) == good
    assert load(held["run"]).predict(["tides"]) == ["sailing"]
    assert (
        bowspark.train(lake, out, "--min-accuracy", 0.5)["run"] == str(current(out)) == held["run"]
    )


@pytest.mark.parametrize("stemmer", ["snowball", "none"])
def test_a_drop_against_the_current_model_is_held_back(embedded, lake, out, stemmer):
    good = embedded.train(lake, out)["run"]
    worse = ["--max-drop", 0.05, *sets(vocabulary__max_terms=3, text__stemmer=stemmer)]
    assert "same rows" in embedded.train(lake, out, *worse, status=3)["held_back"][0]
    embedded.train(lake, out, *worse, status=3)
    assert str(current(out)) == good


def test_harder_rows_are_no_drop(embedded, lake, out):
    before = embedded.train(lake, out)["metrics"]["accuracy"]
    rng = random.Random(0)
    noise = [
        {"id": f"n{n}", "text": f"x{n}", "label": rng.choice(list(TOPICS))} for n in range(300)
    ]
    write(lake / "day=4/a.parquet", noise)
    assert embedded.train(lake, out, "--max-drop", 0.1)["metrics"]["accuracy"] < before - 0.15


def test_losing_most_rows_is_held_back_by_default(embedded, lake, out):
    embedded.train(lake, out)
    for day in (1, 2):
        shutil.rmtree(lake / f"day={day}")
    for _ in range(2):
        assert "down from 300" in embedded.train(lake, out, status=3)["held_back"][0]
    assert embedded.train(lake, out, *sets(gate__max_row_loss=1))["published"]


def test_one_class_that_drops_is_held_back_though_accuracy_holds(bowspark, embedded, tmp_path, out):
    golf = [{"id": f"g{n}", "text": f"tee putt code{n}", "label": "golf"} for n in range(40)]
    data = write(tmp_path / "d.parquet", ROWS + golf)
    good = embedded.train(data, out)["run"]
    deaf = ["--max-drop", 0.05, *sets(text__extra_stop_words=["tee", "putt"])]
    (reason,) = bowspark.train(data, out, *deaf, *sets(gate__max_class_drop=0.2), status=3)[
        "held_back"
    ]
    assert re.search(r"allows: golf has 0\.\d+, down from 0\.9\d+\. .*max_class_drop=1", reason)
    assert str(current(out)) == good
    assert embedded.train(data, out, *deaf, *sets(gate__max_class_drop=1))["published"]


def test_a_class_drop_ignores_new_and_rare_classes(embedded, tmp_path, out):
    def extra(label, text, count):
        return [{"id": f"{label}{n}", "text": f"{text} x{n}", "label": label} for n in range(count)]

    test = write(tmp_path / "t.parquet", made_up_rows(200, 1) + extra("golf", "tee", 3))
    gated = ["--test", test, *sets(gate__max_class_drop=0.2)]
    data = write(tmp_path / "d.parquet", ROWS + extra("golf", "tee", 15))
    scores = embedded.train(data, out, *gated)["metrics"]["per_class"]
    assert {c["label"]: c["f1"] for c in scores}["golf"] == 1
    write(data, ROWS + extra("chess", "pawn", 40))
    assert embedded.train(data, out, *gated)["published"]


def test_a_class_drop_that_cannot_be_checked(embedded, tmp_path, lake, out):
    gated = sets(gate__max_class_drop=0.1)
    assert "--test" in embedded.refusal("train", lake, "--out", out, "--refit", *gated)
    embedded.train(lake, out, "--refit")
    (reason,) = embedded.train(lake, out, *gated, status=3)["held_back"]
    assert reason.startswith("gate.max_class_drop cannot be checked")

    data, small = write(tmp_path / "d.parquet", ROWS[:30]), tmp_path / "small"
    embedded.train(data, small)
    write(data, ROWS[:31])
    assert "no class with 20 rows" in embedded.train(data, small, *gated, status=3)["held_back"][0]
