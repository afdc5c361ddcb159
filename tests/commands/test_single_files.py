import csv
import json
from datetime import datetime, timezone

import pytest

import bowspark as library
from tests.lakes import made_up_rows, read, write


def csv_rows(file, **dialect):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, **dialect))


def test_one_csv_file_has_the_rows_of_the_data_set(bowspark, model, lake, tmp_path):
    bowspark.json("predict", model, lake, "--out", tmp_path / "p", "--top", 2)
    result = bowspark.json("predict", model, lake, "--out", tmp_path / "new/p.csv", "--top", 2)
    assert result["out"] == str(tmp_path / "new/p.csv")
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["p.csv"]
    rows = sorted(csv_rows(tmp_path / "new/p.csv"), key=lambda row: row["id"])
    for ours, stored in zip(rows, read(tmp_path / "p"), strict=True):
        assert (ours["id"], ours["prediction"]) == (stored["id"], stored["prediction"])
        assert float(ours["probability"]) == stored["probability"]
        assert json.loads(ours["top_labels"]) == stored["top_labels"]
        assert f"day={ours['day']}" == stored["folder"]


def test_text_stays_text_in_a_spreadsheet_and_whole_in_json(bowspark, model, tmp_path):
    texts = ['=HYPERLINK("x") tides', " @sum", "+1", "-1", 'a "b",\nc 東京', None]
    noon = datetime(2026, 1, 2, 12, tzinfo=timezone.utc)
    columns = {"text": texts, "=at": [noon] * 6, "raw": [b"\xff"] * 6}
    asked = ("predict", model, write(tmp_path / "d.parquet", **columns), "--keep", "text,=at,raw")
    bowspark.json(*asked, "--out", tmp_path / "p.TSV")
    rows = csv_rows(tmp_path / "p.TSV", delimiter="\t")
    assert [row["text"] for row in rows] == [*(f"'{t}" for t in texts[:3]), *texts[3:5], ""]
    assert rows[0]["'=at"].startswith("2026-01-02 12:00:00")

    bowspark.json(*asked, "--out", tmp_path / "p.jsonl", "--probabilities")
    records = list(map(json.loads, (tmp_path / "p.jsonl").read_bytes().splitlines()))
    assert [record["text"] for record in records] == texts
    assert records[0]["=at"] == "2026-01-02T12:00:00Z"
    assert records[0]["probabilities"]["sailing"] == records[0]["probability"]
    assert records[-1]["prediction"] is None


@pytest.mark.parametrize("name", ["k.csv", "k.jsonl"])
def test_python_reads_the_file_back_in_the_order_of_the_texts(model, tmp_path, name):
    texts = [row["text"] for row in made_up_rows(30)]
    in_file = library.predict(model, texts, tmp_path / name).to_pandas()
    assert in_file["prediction"].tolist() == library.load(model).predict(texts)


def test_a_file_is_replaced_only_when_asked_and_never_if_it_is_input(embedded, model, tmp_path):
    (data := tmp_path / "in/d.csv").parent.mkdir()
    data.write_text("text\ntides\n")
    (mine := tmp_path / "mine.csv").write_text("my notes")
    assert "--overwrite" in embedded.refusal("keywords", model, data, "--out", mine)
    assert "folder" in embedded.refusal("predict", model, data, "--out", mine, "--only-new")
    assert ".csv" in embedded.refusal("predict", model, data, "--out", tmp_path / "p.xlsx")
    for given, out in ((data, data), (data.parent, data.parent / "p.csv")):
        assert "overlaps" in embedded.refusal("predict", model, given, "--out", out, "--overwrite")
    assert (mine.read_text(), data.read_text()) == ("my notes", "text\ntides\n")

    embedded.json("keywords", model, data, "--out", mine, "--overwrite")
    assert csv_rows(mine)[0]["keywords"] == '["tides"]'
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["d.csv", "in", "mine.csv"]


def test_a_folder_with_a_files_name_stays_a_data_set(embedded, model, lake, tmp_path):
    embedded.json("predict", model, lake, "--out", tmp_path / "p")
    (tmp_path / "p").rename(tmp_path / "p.csv")
    assert not embedded.json("predict", model, lake, "--out", tmp_path / "p.csv")["changed"]


def test_the_summary_of_a_file_has_no_parts_or_removed_rows(embedded, model, lake, tmp_path):
    for name, is_data_set in (("p.csv", False), ("p", True)):
        shown = embedded.call("predict", model, lake, "--out", tmp_path / name).out
        assert ("Written " in shown, "Removed " in shown) == (is_data_set, is_data_set)
