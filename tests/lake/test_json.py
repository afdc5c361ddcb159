"""JSON as people have it: fields that come late, pairs, and files that describe the data."""

import gzip
import json

import pytest

from bowspark.lake.inputs.formats.json_records import JsonLayout
from tests.lakes import made_up_rows, read

ROWS = [{"text": row["text"], "label": row["label"]} for row in made_up_rows(30)]
PAIRS = [[row["text"], row["label"]] for row in ROWS]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def ingested(bowspark, given, out, *options):
    bowspark.json("ingest", given, "--out", out, *options)
    rows = sorted(read(out), key=lambda row: int(row["id"].rpartition("#")[2]))
    return [{k: v for k, v in row.items() if k not in ("id", "folder")} for row in rows]


@pytest.fixture
def late(tmp_path):
    early = [{"text": f"an early note, with nothing else to it, {n}", "n": 1} for n in range(6000)]
    later = [
        {"text": r["text"], "label": n % 2, "by": {"name": "x"}, "n": 0.5}
        for n, r in enumerate(ROWS)
    ]
    file = tmp_path / "late.jsonl.gz"
    file.write_bytes(gzip.compress(lines(early + later).encode()))
    return file


def test_a_field_may_first_occur_late(bowspark, late, tmp_path, out):
    result = bowspark.train(late, out, "--holdout", 0)
    assert (result["labels"], result["rows"]["unlabelled"]) == ([0, 1], 6000)
    rows = ingested(bowspark, late, tmp_path / "lake")
    assert rows[-1] == {"text": ROWS[-1]["text"], "label": 1, "by.name": "x", "n": 0.5}
    assert (rows[0]["label"], rows[0]["by.name"], rows[0]["n"]) == (None, None, 1)


def test_the_whole_file_is_searched_once_and_only_at_need(embedded, late, out, monkeypatch):
    scans, real = [], JsonLayout.whole_schema
    monkeypatch.setattr(JsonLayout, "whole_schema", lambda *a: scans.append(1) or real(*a))
    embedded.json("terms", late)
    assert not scans
    for _ in range(2):
        assert embedded.train(late, out, "--where", "by.name = x")["rows"]["read"] == 30
    assert len(scans) == 1


def test_a_late_fault_is_damage_like_any_other(embedded, late, out):
    late.write_bytes(gzip.compress(gzip.decompress(late.read_bytes()) + b"{oops\n"))
    assert "line 6,031 is not JSON" in embedded.refusal("ingest", late, "--out", out)


FORMS = {
    "pairs.json": json.dumps(PAIRS),
    "indented": json.dumps(PAIRS, indent=1),
    "header.json": json.dumps([["text", "label"], *PAIRS]),
    "reversed.json": json.dumps([pair[::-1] for pair in PAIRS]),
    "wrapped.json": json.dumps({"data": PAIRS}),
    "pairs.jsonl": lines(PAIRS),
    "header.jsonl": "\n" + lines([["label", "text"], *(pair[::-1] for pair in PAIRS)]),
}


@pytest.mark.parametrize("name", FORMS)
def test_pairs_are_texts_and_labels(embedded, tmp_path, out, name):
    (tmp_path / name).write_text(FORMS[name])
    assert ingested(embedded, tmp_path / name, out) == ROWS


@pytest.mark.parametrize("key", ["{}", "doc-{}"])
def test_records_under_keys_are_rows(embedded, tmp_path, out, key):
    keyed = {key.format(n): row for n, row in enumerate(ROWS)}
    (tmp_path / "a.json").write_text(json.dumps(keyed))
    assert ingested(embedded, tmp_path / "a.json", out) == [
        row | {"index": name} for name, row in keyed.items()
    ]


def test_the_cells_of_a_table_by_columns_are_matched_by_key(embedded, tmp_path, out):
    columns = {"text": {"0": "tea", "1": "figs"}, "label": {"1": "fruit", "0": "drink"}}
    (tmp_path / "a.json").write_text(json.dumps(columns))
    rows = ingested(embedded, tmp_path / "a.json", out)
    assert rows == [{"text": "tea", "label": "drink"}, {"text": "figs", "label": "fruit"}]


def test_pairs_train_and_an_uneven_one_is_named(bowspark, tmp_path, out):
    file = tmp_path / "pairs.json"
    file.write_text(FORMS["pairs.json"])
    result = bowspark.train(file, out)
    assert (result["rows"]["read"], len(result["labels"])) == (30, 3)
    assert "Took each pair for a text and then a label." in result["notes"]
    file.write_text(json.dumps([*PAIRS, ["one", "two", "three"]]))
    assert "item 31 has 3 values" in bowspark.refusal("train", file, "--out", out)


def test_a_label_that_is_a_columns_name_makes_no_header(embedded, tmp_path, out):
    pairs = [["I liked the film a lot", "review"], ["Where is my parcel", "query"]] * 2
    (tmp_path / "p.json").write_text(json.dumps(pairs))
    assert len(ingested(embedded, tmp_path / "p.json", out)) == 4


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    cells = "".join(f"{text},{label}\n" for text, label in PAIRS)
    (folder / "train.csv").write_text("text,category\n" + cells)
    return folder


@pytest.mark.parametrize("content", [["cooking", "sailing"], {"0": "cooking", "1": "sailing"}])
def test_a_side_file_is_passed_over_by_name(bowspark, folder, out, content):
    (folder / "categories.json").write_text(json.dumps(content))
    result = bowspark.train(folder, out)
    assert result["rows"]["read"] == 30
    assert any("Not taken for data: categories.json" in note for note in result["notes"])


def test_a_file_with_the_datas_columns_is_no_side_file(embedded, folder, out):
    records = [{"text": text, "category": label} for text, label in PAIRS]
    (folder / "labels.json").write_text(json.dumps(records))
    assert embedded.train(folder, out)["rows"]["read"] == 60


def test_an_error_names_a_side_file_of_any_other_name(embedded, folder, out):
    (folder / "about.json").write_text(json.dumps({"a": "x", "b": "y", "c": "z"}))
    assert "about.json" in embedded.refusal("train", folder, "--out", out)


def test_the_reason_for_an_unclosed_string_is_a_whole_phrase(embedded, tmp_path, out):
    (file := tmp_path / "rows.jsonl").write_text('{"text": "tide"}\n{"text": "never closed}\n')
    refusal = embedded.refusal("ingest", file, "--out", out)
    assert "line 2 is not JSON" in refusal
    assert " at)" not in refusal
