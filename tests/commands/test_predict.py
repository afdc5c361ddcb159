import datetime
import decimal
import shutil
from io import BytesIO, TextIOWrapper

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bowspark import load, predict
from bowspark.errors import InputError
from bowspark.pipeline import outputs
from bowspark.settings.schema import PredictSettings
from tests.lakes import (
    assert_close,
    current,
    data_files,
    made_up_rows,
    matrix,
    read,
    snapshot,
    write,
)


def changed(result):
    return [summary["partition"] for summary in result["partitions"] if summary["changed"]]


@pytest.mark.core_spark
def test_one_row_out_for_each_row_in(bowspark, model, lake, out):
    bowspark.json("predict", model, lake, "--out", out)
    rows, given = read(out), read(lake)
    assert list(rows[0]) == [
        "id",
        "prediction",
        "probability",
        "known_terms",
        "model_run",
        "folder",
    ]
    assert [(r["id"], r["folder"]) for r in rows] == [(r["id"], r["folder"]) for r in given]
    texts = [row["text"] for row in given]
    assert [row["prediction"] for row in rows] == load(model).predict(texts)
    assert [row["probability"] for row in rows] == load(model).predict_proba(texts).max(
        axis=1
    ).tolist()
    assert {row["model_run"] for row in rows} == {current(model).name}
    assert (out / "_SUCCESS").exists()


@pytest.mark.core_spark
def test_transform_writes_vectors_that_spark_reads(bowspark, spark, model, lake, out):
    bowspark.json("transform", current(model), lake, "--out", out)
    expected = load(model).transform([row["text"] for row in read(lake)])
    assert_close(matrix(read(out)), expected, 0)
    first = spark.read.parquet(str(out)).orderBy("id").first()
    assert first.features.toArray().tolist() == expected[0].toarray()[0].tolist()


def test_kept_columns_pass_through(bowspark, spark, model, tmp_path, out):
    kept = {
        "text": ["tides"],
        "prediction": ["theirs"],
        "a.b c": pa.array([7], pa.uint8()),
        "tags": [["x", "y"]],
        "place": [{"town": "Oslo"}],
        "price": [decimal.Decimal("1.50")],
        "seen": pa.array([datetime.datetime(2026, 1, 2, 3)], pa.timestamp("us", "UTC")),
    }
    keep = [part for name in kept for part in ("--keep", name)]
    bowspark.json("transform", model, write(tmp_path / "d.parquet", **kept), "--out", out, *keep)
    assert read(out)[0].items() >= pa.table(kept).to_pylist()[0].items()
    assert spark.read.parquet(str(out)).first().place.town == "Oslo"
    bowspark.json("predict", model, tmp_path / "d.parquet", "--out", tmp_path / "p", *keep)
    assert (
        read(tmp_path / "p")[0].items()
        >= {"input_prediction": "theirs", "prediction": "sailing"}.items()
    )


def test_only_changed_partitions_are_rewritten(bowspark, embedded, model, lake, tmp_path, out):
    predict = ("predict", model, lake, "--out", out)
    bowspark.json(*predict)
    before = snapshot(out)
    assert bowspark.json(*predict)["changed"] is False
    assert "Nothing changed" in bowspark.call(*predict).out
    assert snapshot(out) == before

    write(lake / "day=2/late.parquet", made_up_rows(5, seed=1))
    assert changed(bowspark.json(*predict)) == ["day=2"]
    assert snapshot(out / "day=1").items() <= before.items()
    shutil.rmtree(out / "day=3")
    assert changed(bowspark.json(*predict)) == ["day=3"]
    assert [row["id"] for row in read(out)] == [row["id"] for row in read(lake)]

    embedded.train(lake, tmp_path / "newer")
    assert len(changed(bowspark.json("predict", tmp_path / "newer", *predict[2:]))) == 3
    assert len(read(out)) == 305


def test_one_day_at_a_time_loses_and_doubles_nothing(embedded, model, lake, out):
    embedded.json("predict", model, lake / "day=1", "--out", out)
    embedded.json("predict", model, lake, "--out", out, "--where", "day=2")
    assert changed(embedded.json("predict", model, lake, "--out", out)) == ["day=3"]
    shutil.rmtree(lake / "day=1")
    embedded.json("predict", model, lake, "--out", out)
    assert len({row["id"] for row in read(out)}) == len(read(out)) == 300


def test_two_vocabularies_or_schemas_are_never_mixed(embedded, model, lake, tmp_path, out):
    embedded.json("transform", model, lake, "--out", out)
    other, before = tmp_path / "other", snapshot(out)
    embedded.train(lake / "day=1", other)
    one_day = (lake, "--out", out, "--where", "day=1")
    assert "vocabulary" in embedded.refusal("transform", other, *one_day)
    assert "columns" in embedded.refusal("transform", model, *one_day, "--keep", "text")
    assert snapshot(out) == before
    embedded.json("transform", other, lake, "--out", out)
    assert {row["model_run"] for row in read(out)} == {current(other).name}


def test_drift_is_reported_for_each_partition(bowspark, model, tmp_path, out):
    write(tmp_path / "d/day=1/a.parquet", text=["tides anchors", "garlic broth", "keel", "masts"])
    write(tmp_path / "d/day=2/a.parquet", text=["zzqx zzqx zzqx tides", None])
    first, second = bowspark.json("predict", model, tmp_path / "d", "--out", out)["partitions"]
    assert first["labels"] == [
        {"label": "sailing", "share": 0.75},
        {"label": "cooking", "share": 0.25},
    ]
    assert (first["unknown_share"], second["unknown_share"], second["empty"]) == (0, 0.75, 1)


def test_many_small_files_give_few(bowspark, model, tmp_path, out):
    for number, row in enumerate(made_up_rows(3000)):
        write(tmp_path / f"d/day={number % 3}/{number}.parquet", [row])
    bowspark.json("predict", model, tmp_path / "d", "--out", out)
    assert len(data_files(out)) <= 6
    assert len(read(out)) == 3000


def test_the_columns_of_training_are_the_default(embedded, tmp_path, out):
    data = write(tmp_path / "d.parquet", key=[1, 2], body=["win", "lunch"], kind=["a", "b"])
    embedded.train(data, out, "--text-col", "body", "--label-col", "kind", "--id-col", "key")
    assert embedded.json("evaluate", out, data)["metrics"]["accuracy"] == 1
    embedded.json("predict", out, data, "--out", tmp_path / "p")
    assert [row["id"] for row in read(tmp_path / "p")] == [1, 2]


@pytest.mark.core_spark
def test_evaluate_on_an_unseen_and_a_null_label(bowspark, model, tmp_path):
    data = write(tmp_path / "d.parquet", text=["tides"] * 3, label=["sailing", "golf", None])
    result = bowspark.json("evaluate", model, data)
    assert (result["rows"]["read"], result["rows"]["unlabelled"]) == (3, 1)
    assert (result["metrics"]["accuracy"], result["metrics"]["unseen_labels"]) == (0.5, ["golf"])


def test_labels_cannot_act_on_the_terminal(embedded, tmp_path, out):
    data = write(tmp_path / "d.parquet", text=["win", "lunch"], label=["\x1b[2J", "[bold]x[/]"])
    embedded.train(data, out)
    shown = embedded.call("evaluate", out, data).out
    assert "\x1b" not in shown
    assert "\\x1b[2J" in shown
    assert "[bold]x[/]" in shown


@pytest.mark.parametrize("with_ids", [False, True])
def test_predictions_line_up_with_a_pandas_frame(bowspark, model, monkeypatch, with_ids):
    monkeypatch.setattr("bowspark.lake.inputs.formats.memory._SOURCE_BYTES", 2_000)
    frame = pd.DataFrame(made_up_rows(300)).drop(columns=[] if with_ids else ["id"])
    frame = frame[frame.label != "weather"].sample(frac=1, random_state=0)
    io = "dataframe" if "spark.io=dataframe" in bowspark.options else "auto"
    options = {"engine": bowspark.options[1], "io": io, "partitions": 3}
    frames = [frame, pd.concat([frame, frame[:9]]), frame.rename(index="row {}".format)]
    for own in frames if options["engine"] == "embedded" else frames[1:2]:
        own["predicted"] = predict(model, own, **options).to_pandas().prediction
        assert own.predicted.tolist() == load(model).predict(own.text)


def test_a_series_and_an_empty_frame_keep_their_index(model):
    texts = pd.Series(["tides", "garlic"], index=["b", "a"])
    found = predict(model, texts).to_pandas().prediction
    assert found.to_dict() == {"b": "sailing", "a": "cooking"}
    assert predict(model, texts.to_frame("text")[:0]).to_pandas().prediction.tolist() == []


def test_a_mistyped_path_in_a_list_is_no_text(model, lake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("text\ntides\nkeel\ngarlic\n")
    for paths in (
        ["a.csv", "typo.csv"],
        ["typo.csv"],
        ["lake/day=1", "lake/day=9"],
        [tmp_path / "a.csv", "typo"],
    ):
        with pytest.raises(InputError, match="does not exist"):
            predict(model, paths)
    assert predict(model, ["a.csv"]).rows.read == 3
    for texts in (
        ["a.csv", "please open a.csv"],
        ["see report.csv", "garlic"],
        ["https://example.com/a.csv", "s3://bucket is down"],
        ["and/or", "n/a"],
    ):
        assert predict(model, texts).to_pandas().id.tolist() == [0, 1]


def test_blank_texts_get_no_prediction(bowspark, model, tmp_path, out):
    write(tmp_path / "d/day=1/a.parquet", text=pa.nulls(100, pa.string()))
    write(tmp_path / "d/day=2/a.parquet", text=["", "tides", " \n"])
    shown = bowspark.call("predict", model, tmp_path / "d", "--out", out, "--top", 2).out
    assert shown.splitlines()[1].split() == ["day=1", "100", "100", "-"]
    (labelled,) = (row for row in read(out) if row["prediction"])
    assert (labelled["id"], labelled["top_labels"][0]) == ("day=2/a.parquet#1", "sailing")
    for column in ("prediction", "probability", "top_labels", "top_probabilities"):
        assert [row[column] for row in read(out)].count(None) == 102


def test_a_blank_text_or_line_gets_no_prediction(embedded, model, monkeypatch):
    blank, _ = embedded.json("predict", model, "--text", " ", "--text", "tides")
    assert blank == {"prediction": None, "probability": None, "known_terms": 0}
    monkeypatch.setattr("sys.stdin", TextIOWrapper(BytesIO(b"\ntides\n")))
    lines = embedded.call("predict", model, "-", "--top", 2).out.splitlines()
    assert (lines[0], lines[1].split("\t")[0]) == ("\t\t0\t", "sailing")


def test_wide_rows_are_made_in_small_batches_and_come_out_the_same(
    embedded, model, tmp_path, monkeypatch
):
    texts = [row["text"] for row in made_up_rows(50)]
    lines = ["text,note", *(f'"{text}",x' for text in texts), ",", "tide"]
    (file := tmp_path / "new.csv").write_text("\n".join(lines))
    call = ("predict", model, file, "--probabilities", "--out")
    whole = embedded.json(*call, tmp_path / "whole")
    asked = PredictSettings(probabilities=True)
    (expected,) = outputs.prediction_tables(load(model), texts, asked)

    monkeypatch.setattr(outputs, "MOST_SCORES_AT_ONCE", 7 * len(load(model).labels))
    sliced = embedded.json(*call, tmp_path / "sliced")
    assert read(tmp_path / "sliced") == read(tmp_path / "whole")
    assert sliced["irregular"] == whole["irregular"] != {}
    (written,) = (tmp_path / "sliced").glob("*.parquet")
    assert pq.read_metadata(written).num_row_groups == 8
    tables = list(outputs.prediction_tables(load(model), texts, asked))
    assert max(map(len, tables)) == 7
    assert pa.concat_tables(tables) == expected
