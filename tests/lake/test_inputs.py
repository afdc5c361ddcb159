import sys
from types import SimpleNamespace

import pyarrow as pa
import pytest

from bowspark import InputError, train
from tests.lakes import current, made_up_rows, read, snapshot, terms, vectors, write


@pytest.mark.parametrize(
    "paths", [["day=[12]"], ["day={1,2}/*.parquet"], ["day=1", "day=2", "day=2/part.parquet"]]
)
def test_globs_and_several_paths(embedded, lake, out, paths):
    result = embedded.json("train", *(lake / path for path in paths), "--out", out)
    assert result["rows"]["read"] == 200
    assert {row["folder"] for row in vectors(out)} == {"day=1", "day=2"}


@pytest.mark.core_spark
def test_awkward_names_in_paths(bowspark, tmp_path):
    lake, out = tmp_path / "a lake [1] 100%", tmp_path / "o ut%41"
    write(lake / "at=10%3A30 a+b/x{y}.parquet", text=["win"], label=["a"])
    write(lake / "at=__HIVE_DEFAULT_PARTITION__/é.parquet", text=["lunch"], label=["b"])
    bowspark.train(lake, out)
    assert [row["id"] for row in vectors(out)] == [
        "at=10%3A30 a+b/x{y}.parquet#0",
        "at=__HIVE_DEFAULT_PARTITION__/é.parquet#0",
    ]
    assert [row["folder"] for row in vectors(out)] == [
        "at=10%3A30 a+b",
        "at=__HIVE_DEFAULT_PARTITION__",
    ]


def test_a_label_in_folder_names_keeps_its_spelling(bowspark, spark, tmp_path, out):
    write(tmp_path / "d/label=007/hour=01/a.parquet", text=["spy"])
    write(tmp_path / "d/label=7/hour=01/a.parquet", text=["luck"])
    assert bowspark.train(tmp_path / "d", out)["labels"] == ["007", "7"]
    assert [row["folder"] for row in vectors(out)] == [
        "input_label=007/hour=01",
        "input_label=7/hour=01",
    ]
    stock = spark.read.parquet(str(current(out) / "vectors"))
    assert sorted(row.label for row in stock.collect()) == ["007", "7"]


def test_folders_named_split_do_not_clash(bowspark, tmp_path, out):
    write(tmp_path / "d/split=train/a.parquet", id=[1], text=["spy"], label=["a"])
    write(tmp_path / "d/split=test/a.parquet", id=[2], text=["luck"], label=["b"])
    bowspark.train(tmp_path / "d", out)
    found = [(row["split"], row["folder"]) for row in vectors(out)]
    assert found == [("train", "input_split=train"), ("train", "input_split=test")]


@pytest.mark.core_spark
def test_schemas_that_drift_between_days(bowspark, tmp_path, out):
    days = [
        {"text": ["one"], "label": pa.array([1], pa.int32())},
        {"text": pa.nulls(1), "label": [2]},
        {
            "Text": pa.array(["three"], pa.large_string()),
            "label": pa.array([1], pa.uint8()),
            "x": [1],
        },
        {"text": pa.array(["four"]).dictionary_encode(), "label": pa.array([None], pa.string())},
        {"text": [b"five"], "label": pa.array([2]).dictionary_encode()},
        {"text": pa.array([None], pa.float64())},
    ]
    for day, columns in enumerate(days):
        write(tmp_path / f"d/day={day}/a.parquet", **columns)
    for name in ("_SUCCESS", "day=0/.old.parquet.crc", "day=0/_temporary/0/b.parquet", "README.md"):
        (tmp_path / "d" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "d" / name).write_text("not data")
    result = bowspark.train(tmp_path / "d", out, "--holdout", 0)
    assert (result["rows"]["read"], result["rows"]["unlabelled"], result["labels"]) == (
        6,
        2,
        [1, 2],
    )
    assert terms(out) == ["five", "one", "three"]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"body": ["tea"], "label": ["a"]}, ["'text'", "body (string)"]),
        ({"text": [1.5], "label": ["a"]}, ["'text'", "double", "string"]),
        ({"text": ["tea"], "label": [1]}, ["'label'", "int64", "string"]),
        ({"text": ["tea"], "label": [[["a"]]]}, ["'label'", "list"]),
    ],
)
def test_a_wrong_day_is_named(bowspark, lake, out, columns, words):
    write(lake / "day=4/odd.parquet", **columns)
    message = bowspark.refusal("train", lake, "--out", out)
    assert all(word in message for word in ["day=4/odd.parquet", *words])
    assert not out.exists()


def test_all_damaged_files_are_named_at_once(bowspark, lake, out):
    (lake / "day=1/cut.parquet").write_bytes((lake / "day=1/part.parquet").read_bytes()[:-20])
    (lake / "day=2/zero.parquet").touch()
    message = bowspark.refusal("train", lake, "--out", out)
    assert "cut.parquet" in message
    assert "zero.parquet" in message


@pytest.mark.parametrize(
    ("mark", "inside", "remedy"),
    [
        ("_delta_log/0.json", "", "table:NAME"),
        ("_delta_log/0.json", "day=1", "Give that very folder"),
        (".hoodie/x", "", "table:NAME"),
        (".hoodie/x", "day=1", "table:NAME"),
        ("metadata/v1.metadata.json", "", "iceberg:CATALOG.NAME"),
        ("metadata/v1.metadata.json", "data/day=1", "Give that very folder"),
    ],
)
def test_a_table_is_never_read_without_its_log(embedded, tmp_path, out, mark, inside, remedy):
    write(tmp_path / "t" / (inside or "day=1") / "a.parquet", made_up_rows(5))
    (tmp_path / "t" / mark).parent.mkdir()
    (tmp_path / "t" / mark).touch()
    assert remedy in embedded.refusal("train", tmp_path / "t" / inside, "--out", out)


@pytest.mark.parametrize("target", ["lake", "lake/out", "lake/day=1", ".", "link/out"])
def test_output_may_not_overlap_the_input(bowspark, model, lake, tmp_path, target):
    (tmp_path / "link").symlink_to(lake)
    before = snapshot(tmp_path)
    assert "overlaps" in bowspark.refusal("train", lake, "--out", tmp_path / target)
    assert "overlaps" in bowspark.refusal("predict", model, lake, "--out", tmp_path / target)
    assert snapshot(tmp_path) == before


def test_other_peoples_files_are_left_alone(embedded, model, lake, out):
    write(out / "day=1/theirs.parquet", made_up_rows(3))
    before = snapshot(out)
    assert "did not write" in embedded.refusal("predict", model, lake, "--out", out)
    embedded.train(lake, out)
    assert snapshot(out).items() >= before.items()
    assert "train" in embedded.refusal("predict", model, lake, "--out", out)

    theirs = write(out.parent / "busy/counts/theirs.parquet", made_up_rows(3))
    assert "counts" in embedded.refusal("train", lake, "--out", out.parent / "busy")
    assert theirs.exists()


def test_output_is_never_read_back_as_input(embedded, model, tmp_path):
    data = write(tmp_path / "d/a.parquet", made_up_rows(30))
    embedded.train(data, tmp_path / "d/model")
    embedded.json(
        "predict", model, data, "--out", tmp_path / "d/predictions", "--keep", "text,label"
    )
    assert embedded.train(tmp_path / "d", tmp_path / "out")["rows"]["read"] == 30
    assert len(read(tmp_path / "d/predictions")) == 30


def test_partitions_with_the_names_of_bookkeeping_are_read(bowspark, tmp_path, out):
    for number, value in enumerate(["a", "b.tmp", "z.crc"]):
        write(tmp_path / f"d/source={value}/a.parquet", made_up_rows(10, seed=number))
    assert bowspark.train(tmp_path / "d", out)["rows"]["read"] == 30


@pytest.mark.parametrize("entrance", ["", "*", "**"])
def test_all_but_bookkeeping_is_named_when_passed_over(embedded, lake, out, entrance):
    odd = ["_export.parquet", "day=1/.a.parquet", "day=1/b.parquet._COPYING_", "_old/a.parquet"]
    bookkeeping = ["_SUCCESS", "_metadata", ".DS_Store", "day=1/.a.crc", "_temporary/0/a.parquet"]
    for name in odd + bookkeeping:
        write(lake / name, made_up_rows(3))
    (lake / "day=2/lost.parquet").symlink_to("nowhere")
    embedded.train(lake / "day=1", lake / "model")
    result = embedded.train(lake / entrance, out)
    assert result["rows"]["read"] == 300
    assert [note for note in result["notes"] if note.startswith("Passed over")] == [
        "Passed over as bowspark's own output: model.",
        "Passed over as hidden or unfinished: "
        "_export.parquet, _old, day=1/.a.parquet, day=1/b.parquet._COPYING_.",
        "Passed over as links to nothing: day=2/lost.parquet.",
    ]


def test_a_hidden_file_is_read_when_it_is_asked_for(embedded, tmp_path, out):
    file = write(tmp_path / "d/_export.parquet", made_up_rows(10))
    assert "hidden or unfinished: _export.parquet" in embedded.refusal("terms", file.parent)
    assert embedded.train(file, out)["rows"]["read"] == 10
    assert embedded.train(file.parent / "_*", out)["rows"]["read"] == 10


def test_a_folder_expanded_by_the_shell(embedded, lake, out):
    for name in ("_SUCCESS", "_ledger.json", "_temporary/a.parquet", "b.parquet.tmp"):
        write(lake / name, made_up_rows(3))
    result = embedded.json("train", *lake.iterdir(), "--out", out)
    assert result["rows"]["read"] == 300
    assert "Passed over as hidden or unfinished: b.parquet.tmp." in result["notes"]


def test_a_file_that_links_lead_to_again_is_read_once(embedded, lake, tmp_path, out):
    (lake / "current").symlink_to("day=3")
    (lake / "day=1/up").symlink_to("..")
    (tmp_path / "other").symlink_to(lake)
    result = embedded.train(lake, out)
    assert [row["folder"] for row in vectors(out)].count("day=3") == 100
    assert any(note.endswith("current/part.parquet, day=1/up.") for note in result["notes"])
    assert embedded.json("train", lake, tmp_path / "other", "--out", out)["rows"]["read"] == 300


@pytest.mark.parametrize("option", [["--text-col", "txet"], ["--label-col", "lbel"]])
def test_a_wrong_column_quotes_no_document_into_a_log(bowspark, tmp_path, out, option):
    data = write(tmp_path / "a.parquet", text=["Mrs Quigley owes 4711"], label=["debt"])
    message = bowspark.refusal("train", data, "--out", out, *option)
    assert "1. text\n  2. label" in message
    assert "Quigley" not in message


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_a_wrong_column_shows_values_to_a_person(tmp_path, out, monkeypatch, place):
    data = write(tmp_path / "a.parquet", text=["Mrs Quigley owes 4711"], label=["debt"])
    if place == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    else:
        shell = SimpleNamespace(kernel=object())
        monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    with pytest.raises(InputError, match=r"1\. text: 'Mrs Quigley owes 4711'"):
        train(data, out=out, text_col="txet", engine="embedded")
