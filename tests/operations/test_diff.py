"""`runs diff` says how two runs differ."""

import json
import shutil
from pathlib import Path

import pytest

from tests.calling import sets
from tests.lakes import made_up_rows, terms, write

GOLF = [{"id": f"g{n}", "text": f"putter {'bunker' * (n % 2)}", "label": "golf"} for n in range(40)]


def test_settings_inputs_classes_metrics_and_terms(embedded, lake, out):
    write(lake / "day=0/part.parquet", [{"id": "c", "text": "zugzwang", "label": "chess"}])
    first, old_terms = embedded.train(lake, out), set(terms(out))
    shutil.rmtree(lake / "day=0")
    write(lake / "day=3/part.parquet", made_up_rows(90, seed=1))
    write(lake / "day=4/part.parquet", GOLF)
    changed = sets(weighting__tf="log", text__extra_stop_words=["today"])
    second = embedded.train(lake, out, *changed, "--where", "day < 9")
    call = ("runs", out, "diff", first["run"], second["run"][-6:])
    diff = embedded.json(*call)

    assert set(diff["settings"]) == {"text.stop_words", "weighting.tf"}
    assert diff["settings"]["weighting.tf"] == {"a": "raw", "b": "log"}
    assert diff["inputs"] == {
        "options": {"where": {"a": [], "b": ["day < 9"]}},
        "added": [f"{lake}/day=4/part.parquet"],
        "removed": [f"{lake}/day=0/part.parquet"],
        "changed": [f"{lake}/day=3/part.parquet"],
        "unchanged": 2,
    }
    assert diff["rows"]["read"] == {"a": 301, "b": 330}
    assert diff["classes"] == {"added": ["golf"], "removed": ["chess"]}
    for side, run in (("a", first), ("b", second)):
        assert diff["metrics"]["accuracy"][side] == run["metrics"]["accuracy"]
        f1 = {c["label"]: c["metrics"]["f1"][side] for c in diff["per_class"]}
        expected = {c["label"]: c["f1"] for c in run["metrics"]["per_class"]}
        assert f1 == {"golf": None, "chess": None} | expected
    assert set(diff["terms"]["added"]) == set(terms(out)) - old_terms
    assert set(diff["terms"]["removed"]) == old_terms - set(terms(out))
    assert diff["terms"]["removed"][0] == "today"  # The commonest comes first.

    said = embedded.call(*call).out
    for line in ("tf: raw -> log", "stop_words: with today", "1 came: golf", "1 went: chess"):
        assert line in said
    assert "went: today, " in said
    assert embedded.json("runs", out, "diff") == diff
    assert embedded.json("runs", out, "diff", first["run"])["classes"]["added"] == ["chess"]


def test_a_run_of_format_1_differs_in_no_setting_that_it_did_not_have(embedded, lake, out):
    shutil.copytree(Path(__file__).with_name("format_1"), out)
    old_terms = set(terms(out))
    embedded.train(lake, out)
    diff = embedded.json("runs", out, "diff")
    stored = json.loads((out / "runs" / diff["a"] / "manifest.json").read_text())["settings"]
    for key, pair in diff["settings"].items():
        section, name = key.split(".")
        assert pair["a"] == stored[section].get(name, pair["a"]) is not None
    assert "weighting.tf" not in diff["settings"]
    assert diff["versions"]["bowspark"]["a"] == "0.1.0"
    assert set(diff["terms"]["added"]) == set(terms(out)) - old_terms
    assert [c["trained"]["a"] for c in diff["per_class"]] == [13, 13, 18]
    assert "sailing" in embedded.call("runs", out, "diff").out


@pytest.mark.parametrize("command", ["vectorize", "train"])
def test_runs_without_metrics_or_named_terms(embedded, lake, out, command):
    unmeasured = ["--holdout", 0] if command == "train" else []
    embedded.json(command, lake, "--out", out, *unmeasured)
    assert "only one run" in embedded.refusal("runs", out, "diff")
    embedded.train(lake, out, "--test", lake / "day=1", *sets(vocabulary__hash_buckets=64))
    diff = embedded.json("runs", out, "diff")
    assert (diff["terms"], diff["metrics"]["accuracy"]["a"]) == (None, None)
    assert len(diff["test_inputs"]["added"]) == 1
    assert "hashes them" in embedded.call("runs", out, "diff").out
    assert "the same" in embedded.call("runs", out, "diff", diff["a"], diff["a"]).out
    assert "is no run of" in embedded.refusal("runs", out, "diff", diff["a"], "nope")


def test_the_metric_that_judged_each_run(embedded, lake, out):
    embedded.train(lake, out)
    score = embedded.train(lake, out, "--metric", "f1", "--positive", "sailing")["metrics"]["score"]
    metrics = embedded.json("runs", out, "diff")["metrics"]
    assert (metrics["metric"], metrics["score"]["b"]) == ({"a": "accuracy", "b": "f1"}, score)
    assert "sailing" in embedded.call("runs", out, "diff").out
