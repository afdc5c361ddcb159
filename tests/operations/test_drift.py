"""The gates of `predict`: what fails them, what is written then, and what chance alone does."""

import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix

import bowspark as library
from bowspark.errors import InputError
from bowspark.lake.runs.store import open_run
from bowspark.lake.storage import arrow_location
from bowspark.pipeline import drift
from bowspark.settings.schema import GateSettings
from tests.calling import ROOT, sets
from tests.lakes import TOPICS, made_up_rows, read, snapshot, write

LIMITS = {"max_unknown_share": 0.3, "max_empty_share": 0.2, "max_label_shift": 0.2}
GATES = sets(**{f"gate__{name}": limit for name, limit in LIMITS.items()})
FAULTS = {
    "max_unknown_share": lambda n, text: f"{text} " + "zork quux blarg " * 9,
    "max_empty_share": lambda n, text: text if n % 2 else None,
    "max_label_shift": lambda n, text: TOPICS["sailing"],
}


def faulty(gate, count):
    rows = enumerate(made_up_rows(count, seed=1))
    return [row | {"text": FAULTS[gate](n, row["text"])} for n, row in rows]


@pytest.fixture(scope="module")
def manifest(model):
    return open_run(arrow_location(str(model))).manifest


@pytest.mark.parametrize("gate", FAULTS)
def test_a_failed_gate_changes_nothing(embedded, model, lake, out, gate):
    call = ("predict", model, lake, "--out", out, "--only-new", "--drop-missing", *GATES)
    assert embedded.json(*call)["held_back"] == []
    write(lake / "day=4/new.parquet", faulty(gate, 200))
    (lake / "day=1/part.parquet").unlink()
    before = snapshot(out)
    first, retry = (embedded.json(*call, status=3) for _ in range(2))
    (reason,) = first["held_back"]
    assert (f"gate.{gate}" in reason, "day=4" in reason) == (True, True)
    assert first | {"seconds": 0} == retry | {"seconds": 0}
    assert (first["changed"], first["rows_removed"], snapshot(out)) == (False, 0, before)
    assert [(own["partition"], own["rows"]) for own in first["partitions"]] == [("day=4", 200)]
    assert "Held back 1 partition, so nothing was written" in embedded.call(*call).out

    embedded.json(*call, "--set", f"gate.{gate}=1")
    assert (len(read(out)), embedded.json(*call)["changed"]) == (400, False)


def test_one_bad_partition_is_found_among_good_ones(bowspark, model, lake, out):
    write(lake / "day=4/new.parquet", faulty("max_empty_share", 100))
    result = bowspark.json("predict", model, lake, "--out", out, *GATES, status=3)
    assert "in day=4, 50 of 100 texts have no term" in result["held_back"][0]
    assert read(out) == []


def test_small_partitions_are_judged_together(embedded, model, tmp_path, out):
    for hour in range(30):
        write(tmp_path / f"in/hour={hour}/part.parquet", text=["zork quux"])
    assert embedded.json("transform", model, tmp_path / "in/hour=0", "--out", out, *GATES[:4])
    result = embedded.json("transform", model, tmp_path / "in", "--out", out, *GATES[:4], status=3)
    assert "in the new rows together, 100.0% of the words" in result["held_back"][0]


def test_a_few_odd_rows_fail_no_gate(model):
    long_and_foreign = " ".join(f"zork{n}" for n in range(5_000))
    for texts in (["", "", "", "tides", "fog"], ["tides"] * 4, [long_and_foreign]):
        assert library.predict(model, texts, **LIMITS).held_back == []
    usual = [row["text"] for row in made_up_rows(100, seed=1)]
    assert library.predict(model, [*usual, long_and_foreign], **LIMITS).held_back == []
    result = library.predict(model, [""] * 5, **LIMITS)
    with pytest.raises(InputError, match=r"not written.*5 of 5 texts"):
        result.to_pandas()


def test_partitions_by_the_label_are_no_shift(embedded, model, tmp_path, out):
    for label in TOPICS:
        write(tmp_path / f"in/label={label}/part.parquet", text=[TOPICS[label]] * 50)
    assert embedded.json("predict", model, tmp_path / "in", "--out", out, *GATES)["changed"]


def test_input_at_the_limit_seldom_fails_by_chance(manifest):
    rng = np.random.default_rng(0)
    usual = np.array(manifest.class_rows) / manifest.rows.trained
    gate = GateSettings(max_unknown_share=0.2, max_empty_share=0.2, max_label_shift=0)

    def night(rows, share):
        words = rng.geometric(0.02, rows)
        labels = zip(manifest.labels, rng.multinomial(rows, usual).tolist(), strict=True)
        return {
            "rows": rows,
            "predicted": rows,
            "empty": rng.binomial(rows, share),
            "words": words.sum(),
            "words_squared": (words**2).sum(),
            "known": words[rng.random(rows) > share].sum(),  # Whole texts are foreign or not.
        } | {f"label {json.dumps(label)}": times for label, times in labels}

    calls = ({f"day={d}": night(2**n, 0.2) for d in range(3)} for n in [*range(10)] * 100)
    assert sum(len(drift.objections(gate, manifest, call)) for call in calls) <= 3
    assert len(drift.objections(gate, manifest, {"": night(2_000, 0.3)})) == 2


def test_predictions_that_are_lists(manifest):
    def objections(predictions):
        words = csr_matrix(np.ones((len(predictions), 1)))
        made = pa.table({"prediction": pa.array([None, *predictions[1:]], pa.list_(pa.string()))})
        count = drift.figure_counter(words, words, np.zeros(len(made), bool), made)
        figures = count(slice(1, None))
        return drift.objections(GateSettings(max_label_shift=0.2), manifest, {"": figures})

    assert objections([["cooking", "sailing"], ["weather"], []] * 100) == []
    assert "weather from" in objections([["cooking", "weather"], ["weather"]] * 100)[0]
    assert objections([[]] * 300)


def test_one_file_of_settings_serves_both_commands(embedded, lake, tmp_path, out):
    config = ("--config", ROOT / "conf/nightly.toml")
    embedded.train(lake, tmp_path / "m", *config)
    embedded.json("predict", tmp_path / "m", lake, "--out", out, *config)
    write(lake / "day=4/new.parquet", faulty("max_unknown_share", 100))
    result = embedded.json("predict", tmp_path / "m", lake, "--out", out, *config, status=3)
    assert result["rows"]["read"] == 100
    assert "for `predict`" in embedded.refusal("train", lake, "--out", tmp_path / "m", *GATES)


def test_a_single_file_is_held_back_too(embedded, model, lake, tmp_path):
    call = ("predict", model, lake, "--config", ROOT / "conf/nightly.toml", "--out")
    embedded.json(*call, tmp_path / "good.csv")
    write(lake / "day=4/new.parquet", faulty("max_unknown_share", 100))
    embedded.json(*call, tmp_path / "bad.csv", status=3)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["good.csv", "lake"]


def test_a_model_with_several_labels_a_row(model, lake, out):
    def tagged(count, seed):
        rows = made_up_rows(count, seed)
        return [r | {"label": [r["label"], *["city"] * ("東京" in r["text"])]} for r in rows]

    run = library.train(tagged(600, 0))
    assert library.predict(run, tagged(300, 1), **LIMITS).held_back == []
    (reason,) = library.predict(run, faulty("max_label_shift", 300), **LIMITS).held_back
    assert "sailing from" in reason
    library.predict(model, lake, out)
    with pytest.raises(InputError, match="cannot be mixed"):
        library.predict(run, lake, out, only_new=True)
