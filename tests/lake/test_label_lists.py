"""Labels that come as lists: from list columns, joined text, fastText's lines and doccano."""

import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.preprocessing import MultiLabelBinarizer

import bowspark as library
from bowspark.features.labels import RowLabels
from tests.lakes import made_up_rows, read, vectors, write


def ingested(bowspark, data, out, *options):
    bowspark.json("ingest", data, "--out", out, *options)
    return {row["text"]: row["label"] for row in read(out)}


def write_lines(file, lines):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(f"{line}\n" for line in lines))
    return file


def test_lists_are_read_alike_from_every_kind_of_file(bowspark, tmp_path, out):
    lake = tmp_path / "lake"
    lists = pa.array([["b", "a", "b"], [], None, [None, " ", "c"]], pa.large_list(pa.string()))
    files = [
        write(lake / "lists.parquet", text=["two", "none", "null", "gaps"], label=lists),
        write(lake / "plain.parquet", text=["plain", "plain null"], label=["a", None]),
        write(lake / "empty.parquet", text=["untyped"], label=[[]]),
        write_lines(lake / "cells.csv", ["text,label", "cell, a ", "blank cell,"]),
        write_lines(
            lake / "fast.txt",
            ["__label__a __label__b start", "end __label__c", "bare", "__label__a\tx__label__y"],
        ),
        write_lines(
            lake / "doccano.jsonl",
            ['{"text": "json", "label": ["a", "c"]}', '{"text": "json null", "label": null}'],
        ),
    ]
    assert ingested(bowspark, files[0], out, *files[1:]) == {
        **{"two": ["b", "a"], "none": [], "null": None, "gaps": ["c"], "untyped": []},
        **{"plain": ["a"], "plain null": None, "cell": ["a"], "blank cell": None},
        **{"start": ["a", "b"], "end": ["c"], "bare": None, "x__label__y": ["a"]},
        **{"json": ["a", "c"], "json null": None},
    }


def test_joined_labels_are_split(embedded, tmp_path, out):
    cells = {
        "a": "x, y",
        "b": "",
        "c": ",",
        "d": "['x', \"it's\"]",
        "e": "[]",
        "f": "7",
        "g": "x;y",
    }
    pd.DataFrame({"text": list(cells), "label": list(cells.values())}).to_csv(
        file := tmp_path / "tags.csv", index=False
    )
    assert ingested(embedded, file, out, "--label-separator", ",") == {
        **{"a": ["x", "y"], "b": None, "c": [], "d": ["x", "it's"], "e": []},
        **{"f": ["7"], "g": ["x;y"]},
    }
    again = ingested(embedded, file, out, "--label-separator", ";", "--overwrite")
    assert (again["a"], again["g"]) == (["x, y"], ["x", "y"])


@pytest.mark.parametrize("early", [[], ["a"]])
def test_json_labels_may_change_their_form_far_into_a_file(embedded, tmp_path, out, early):
    records = [{"text": "early " * 20, "label": early}] * 4_000
    records += [{"text": "list", "label": ["bill", "ship"]}, {"text": "word", "label": "bill"}]
    file = write_lines(tmp_path / "late.jsonl", map(json.dumps, records))
    found = ingested(embedded, file, out)
    assert found == {"early " * 20: early, "list": ["bill", "ship"], "word": ["bill"]}


@pytest.mark.parametrize("form", ["fasttext", "doccano"])
def test_lists_of_one_label_give_an_ordinary_classifier(bowspark, tmp_path, out, form):
    rows = made_up_rows(120)
    if form == "fasttext":
        lines = (f"__label__{row['label']} {row['text']}" for row in rows)
        data = write_lines(tmp_path / "data" / "train.txt", lines).parent
    else:
        lines = (json.dumps(row | {"label": [row["label"]]}) for row in rows)
        data = write_lines(tmp_path / "all.jsonl", lines)
    result, plain = bowspark.train(data, out), library.train(rows, engine="embedded")
    assert result["classifier"] == plain.classifier
    assert result["metrics"]["confusion"] == plain.metrics.confusion
    assert library.load(out).predict(["anchors and tides"]) == ["sailing"]


def test_an_unused_label_may_be_a_list(bowspark, tmp_path, out):
    rows = [row | {"label": ["a", "b"]} for row in made_up_rows(40)]
    data = write(tmp_path / "rows.parquet", rows)
    assert bowspark.json("vectorize", data, "--out", out)["rows"]["trained"] == 40
    assert vectors(out)[0]["label"] == ["a", "b"]
    options = ("--out", tmp_path / "t", "--set", "topics.count=2", "--set", "topics.passes=1")
    assert len(bowspark.json("topics", data, *options)["topics"]) == 2


def test_doccanos_spans_are_no_obstacle_where_labels_are_unused(embedded, tmp_path, out):
    records = [{"text": "tea", "label": [[0, 3, "DRINK"]]}, {"text": "stone", "label": []}]
    data = write_lines(tmp_path / "spans.jsonl", map(json.dumps, records))
    typed = write(tmp_path / "spans.parquet", text=["tea", "pot"], label=[[{"start": 0}], []])
    for file in (data, typed):
        assert embedded.json("vectorize", file, "--out", out)["rows"]["trained"] == 2


def test_a_plain_label_among_lists_is_a_list_of_one(out):
    library.ingest({"text": list("abc"), "label": [["x", "y"], "x", None]}, out, engine="embedded")
    assert [row["label"] for row in read(out)] == [["x", "y"], ["x"], None]


def test_a_label_must_be_a_list_of_plain_values(embedded, tmp_path, out):
    data = write(tmp_path / "spans.parquet", text=["one"], label=[[[0, 3]]])
    assert "or a list of those" in embedded.refusal("train", data, "--out", out)


@pytest.mark.parametrize("seed", range(5))
def test_row_labels_agree_with_plain_python(seed):
    rng = random.Random(seed)
    lists = [rng.choice([None, *(rng.sample("abcde", n) for n in range(4))]) for _ in range(60)]
    labels, lists = RowLabels(pa.array(lists)[7:]), lists[7:]
    sets = [set(own or ()) for own in lists]
    expected = MultiLabelBinarizer(classes=list("abcde")).fit_transform(sets)
    assert np.array_equal(labels.indicator(pa.array(list("abcd"))).toarray(), expected[:, :4])
    assert labels.is_among(["a", "e"]).tolist() == [bool(own & {"a", "e"}) for own in sets]
    assert labels.first().to_pylist() == [own[0] if own else None for own in lists]
    assert labels.with_flat(labels.flat()).values.to_pylist() == lists
    by_hash, by_set = Counter(labels.hashes().tolist()), Counter(map(frozenset, sets))
    assert sorted(by_hash.values()) == sorted(by_set.values())
