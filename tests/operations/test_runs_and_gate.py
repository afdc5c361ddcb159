import random
import shutil
from pathlib import Path

import pytest

from bowspark import load
from tests.calling import sets
from tests.lakes import TOPICS, current, made_up_rows, matrix, read, write


def three_runs(embedded, lake, out):
    return [embedded.train(lake, out, *sets(model__smoothing=n))["run"] for n in (1, 2, 3)]


def test_a_rollback_stays_until_it_is_released(embedded, lake, out):
    first, _, third = three_runs(embedded, lake, out)
    listed = embedded.json("runs", out)
    assert [run["current"] for run in listed] == [False, False, True]
    assert all(run["metrics"]["accuracy"] > 0.5 for run in listed)
    assert embedded.call("runs", out, "path").out == f"{third}\n"

    embedded.json("runs", out, "use", first[-6:])
    held = embedded.train(lake, out, *sets(runs__keep=1))
    assert (held["published"], str(current(out))) == (False, first)
    assert "release" in held["notes"][-1]
    assert "current, pinned" in embedded.call("runs", out).out

    embedded.json("runs", out, "release")
    assert embedded.train(lake, out)["run"] == held["run"] == str(current(out))


def test_runs_are_deleted_only_when_asked(embedded, lake, out):
    first, second, third = three_runs(embedded, lake, out)
    (out / "runs/notes").mkdir()
    assert len(embedded.json("runs", out)) == 3
    embedded.json("runs", out, "use", first)
    assert embedded.json("runs", out, "prune", "--keep", 1)["pruned"] == [Path(second).name]
    assert sorted(map(str, (out / "runs").iterdir())) == [first, third, str(out / "runs/notes")]
    assert "is no run" in embedded.refusal("runs", out, "use", "nosuch")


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


def test_a_run_of_format_version_1_opens_whole(embedded, spark, lake, out):
    from pyspark.ml.classification import NaiveBayesModel

    shutil.copytree(Path(__file__).with_name("format_1"), out)
    run, model = current(out), load(out)
    texts = {row["id"]: row["text"] for row in made_up_rows(60)}
    stored = read(run / "vectors")
    assert (matrix(stored) != model.transform([texts[row["id"]] for row in stored])).nnz == 0
    assert model.predict(["garlic broth", "the tides", "clouds and fog"]) == list(TOPICS)
    assert model.predict_proba(["the tides"])[0] == pytest.approx([0.2372351, 0.4299817, 0.3327832])
    assert NaiveBayesModel.load(str(run / "mllib/naive_bayes")).numClasses == 3
    assert embedded.json("runs", out)[0]["rows"] == 60

    assert embedded.train(lake, out, "--max-drop", 0.5)["published"]
    assert embedded.json("runs", out, "use", run.name)["run"] == run.name
