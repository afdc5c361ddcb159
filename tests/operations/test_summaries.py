"""A job tells its operator what happened, and how long that took."""

import json
import re
from datetime import datetime, timezone
from pathlib import Path

import pytest

import bowspark as library
from bowspark import progress
from tests.calling import sets
from tests.lakes import made_up_rows, write

LOG_LINE = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)Z (.+)")


def steps_of(seconds):
    """The names of the steps, once their times are seen to add up."""
    *steps, last = seconds
    assert last == "total"
    assert min(seconds.values()) >= 0
    assert sum(seconds[step] for step in steps) == pytest.approx(seconds["total"], abs=0.01)
    return steps


def test_seconds_are_in_the_summary_and_the_manifest(bowspark, lake, out):
    result = bowspark.train(lake, out)
    manifest = Path(result["run"], "manifest.json")
    stored = json.loads(manifest.read_text())["seconds"]
    work = ["plan", "language", "count", "vocabulary", "weigh", "fit", "measure", "save", "publish"]
    assert steps_of(stored) == work
    assert steps_of(result["seconds"]) == [*work, "finish"]
    assert 0 < stored["count"] == result["seconds"]["count"]

    # A call that reuses the run gives its own time, and leaves the run's alone.
    assert steps_of(bowspark.train(lake, out)["seconds"]) == ["plan", "publish", "finish"]
    assert json.loads(manifest.read_text())["seconds"] == stored


def test_every_job_is_timed(embedded, model, lake, tmp_path):
    calls = [
        ("weigh", "vectorize", lake, "--out", tmp_path / "v"),
        ("fit", "topics", lake, "--out", tmp_path / "t", "--count", 2),
        ("write", "predict", model, lake, "--out", tmp_path / "p"),
        ("write", "transform", model, lake, "--out", tmp_path / "f"),
        ("write", "ingest", lake, "--out", tmp_path / "i"),
        ("measure", "evaluate", model, lake),
    ]
    for step, *call in calls:
        assert step in steps_of(embedded.json(*call)["seconds"])
        assert re.search(r"^Time +[\d.]+ s \(\w+ [\d.]+", embedded.call(*call).out, re.MULTILINE)
    assert "write" in steps_of(library.predict(model, ["tides"]).seconds)


def test_an_aside_is_not_part_of_the_step_that_it_interrupts(monkeypatch):
    readings = iter([0, 1, 3, 10, 14, 30, 31])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": readings.__next__}))
    timer = progress.Progress()
    timer.step("Counting", "count")
    with timer.aside("Starting Spark", "start_spark"):
        pass
    timer.step("Fitting", "fit")
    timer.step("Counting again", "count")
    assert timer.seconds() == {"plan": 1, "count": 7, "start_spark": 7, "fit": 16, "total": 31}


def test_log_lines_have_the_time_and_counts(bowspark, lake, out):
    before = datetime.now(timezone.utc).replace(microsecond=0)
    outcome = bowspark.call("train", lake, "--out", out, "--min-accuracy", 1, "--json")
    lines = [LOG_LINE.fullmatch(line) for line in outcome.err.splitlines()]
    assert all(lines), outcome.err
    assert before <= datetime.fromisoformat(f"{lines[0][1]}+00:00") <= datetime.now(timezone.utc)
    said = [re.sub(r"[\d.]+ s\b", "T", line[2]) for line in lines]
    terms = json.loads(outcome.out)["terms"]
    assert "Counting words: done in T, files 3, rows 300" in said
    assert f"Choosing the vocabulary: done in T, rows 300, terms {terms}" in said
    assert said[-1].startswith("Warning: The quality gate")


def test_new_and_vanished_classes_are_named(embedded, tmp_path, out):
    def train_with(label, *options):
        rare = {"id": "x", "text": "tee", "label": label}
        data = write(tmp_path / "d.parquet", [*made_up_rows(100), rare])
        return embedded.call("train", data, "--out", out, *options)

    def changes(outcome):
        return [json.loads(outcome.out)[key] for key in ("new_classes", "vanished_classes")]

    assert changes(train_with("golf", "--json")) == [[], []]
    assert changes(train_with("chess", "--json", "--min-accuracy", 1)) == [["chess"], ["golf"]]
    assert "New       class chess\nVanished  class golf\n" in train_with("chess").out
    assert changes(train_with("chess", "--json")) == [[], []]


def test_a_pinned_rollback_is_in_every_summary_until_it_is_released(embedded, lake, out, tmp_path):
    first = Path(embedded.train(lake, out)["run"]).name
    embedded.call("runs", out, "use", first)
    other = sets(model__smoothing=3)
    for options, status in (([], 0), (other, 0), ([*other, "--min-accuracy", 1], 3)):
        assert embedded.train(lake, out, *options, status=status)["pinned"] == first
        said = embedded.call("train", lake, "--out", out, *options).out
        assert f"rollback to {first} is still pinned" in said
    predict = ("predict", out, lake, "--out", tmp_path / "predicted")
    assert embedded.json(*predict)["pinned"] == first
    assert "still pinned" in embedded.call(*predict).out
    embedded.call("runs", out, "release")
    assert embedded.json(*predict)["pinned"] is None
    assert embedded.train(lake, out, *other)["pinned"] is None
