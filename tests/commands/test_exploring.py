import csv
import io
import json
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.sparse import load_npz
from sklearn.datasets import load_svmlight_file

from bowspark import load
from bowspark.cli import terminal
from tests.calling import COMMAND, Bowspark, environment, process, sets
from tests.lakes import TOPICS, assert_close, current, matrix, read, vectors, write

JOHN = "John likes to watch movies. Mary likes movies too."
AS_WRITTEN = sets(text__lowercase="false", text__stop_words="none", text__stemmer="none")


def test_the_textbook_bag_of_words(embedded, tmp_path, out):
    bag = {"likes": 2, "movies": 2, "John": 1, "to": 1, "watch": 1, "Mary": 1, "too": 1}
    assert Counter(embedded.json("tokens", JOHN, *AS_WRITTEN)) == bag
    embedded.json(
        "vectorize", write(tmp_path / "d.parquet", text=[JOHN]), "--out", out, *AS_WRITTEN
    )
    model = load(out)
    assert model.bag(JOHN + " Football") == bag
    assert model.vocabulary == {term: n for n, term in enumerate(sorted(bag))}
    assert model.to_frame(["Mary football"]).loc[0].to_dict() == dict.fromkeys(bag, 0) | {"Mary": 1}


def test_tokens_are_in_the_order_of_the_text(embedded):
    assert embedded.json("tokens", "Zebras weren't studying") == ["zebra", "weren't", "studi"]


def test_an_argument_under_an_ascii_locale():
    env = environment(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert json.loads(process(*COMMAND, "tokens", "café", "--json", env=env).stdout) == ["café"]


def test_terms_overall_and_by_a_column(bowspark, tmp_path):
    write(tmp_path / "d/day=1/a.parquet", text=["study studies study", "tea"], kind=["x", None])
    write(tmp_path / "d/day=2/a.parquet", text=["study figs figs", "figs"], kind=["y", "x"])
    assert bowspark.json("terms", tmp_path / "d", "--top", 2) == [
        {"term": "studi", "word": "study", "term_count": 4, "doc_count": 2},
        {"term": "fig", "word": "figs", "term_count": 3, "doc_count": 2},
    ]

    def first(column):
        rows = bowspark.json("terms", tmp_path / "d", "--top", 1, "--by", column)
        return [(r["group"], r["term"], r["term_count"], r["doc_count"]) for r in rows]

    assert first("kind") == [("x", "studi", 3, 1), ("y", "fig", 2, 1), (None, "tea", 1, 1)]
    assert first("day") == [(1, "studi", 3, 1), (2, "fig", 3, 2)]


def test_terms_as_csv_and_as_a_chart(embedded, tmp_path):
    data = write(tmp_path / "d.parquet", text=["=1+1 tea tea"], label=["@x"])
    shown = embedded.call(
        "terms", data, "--by", "label", "--format", "csv", "--preset", "mllib"
    ).out
    assert list(csv.reader(io.StringIO(shown)))[1:] == [
        ["'@x", "tea", "tea", "2", "1"],
        ["'@x", "'=1+1", "'=1+1", "1", "1"],
    ]
    assert "█" * 40 in embedded.call("terms", data, "--format", "chart").out


def test_a_fixed_vocabulary_from_a_file(embedded, lake, tmp_path, out):
    (tmp_path / "terms.txt").write_text("tide\r\ngarlic\r\n\r\nclouds\r\n")
    result = embedded.train(lake, out, *sets(vocabulary__terms=tmp_path / "terms.txt"))
    assert load(out).vocabulary == {"tide": 0, "garlic": 1, "clouds": 2}
    assert "never occur: clouds" in result["notes"][0]


@pytest.mark.core_spark
def test_a_long_table_is_laid_out_like_a_short_one(capsys, monkeypatch):
    rows = [("tea" * (n % 4), "茶" * (n % 3), f"{n**3:,}") for n in range(120)]
    terminal.table(("word", "term", "count"), rows, left=(0, 1))
    monkeypatch.setattr(terminal, "_MOST_ROWS_TO_LAY_OUT", len(rows))
    plain = capsys.readouterr().out
    terminal.table(("word", "term", "count"), rows, left=(0, 1))
    assert capsys.readouterr().out == plain


def test_search_by_cosine(bowspark, model, lake):
    hits = bowspark.json("search", model, "tides and anchors zzqx", "--top", 5)
    stored = vectors(model)
    scores = (matrix(stored) @ load(model).transform(["tides anchors"]).T).toarray().ravel()
    best = sorted(zip(-scores.round(12), (row["id"] for row in stored), strict=True))[:5]
    assert [(-round(hit["score"], 12), hit["id"]) for hit in hits] == best
    assert set(hits[0]["words"]) <= {"tides", "anchors"}
    assert bowspark.json("search", model, "zzqx") == []


@pytest.mark.parametrize("tf", ["raw", "log", "bm25"])
def test_search_by_bm25_whatever_the_stored_weights(embedded, tmp_path, out, tf):
    data = write(tmp_path / "d.parquet", id=[1, 2, 3], text=["tea tea fig fig", "tea", "kiwi"])
    embedded.json("vectorize", data, "--out", out, *sets(weighting__tf=tf))
    hits = embedded.json("search", out, "tea", "--metric", "bm25")
    expected = [
        np.log(1.6) * n * 2.2 / (n + 1.2 * (0.25 + 0.75 * size / 2)) for n, size in [(1, 1), (2, 4)]
    ]
    assert [hit["id"] for hit in hits] == [2, 1]
    assert [hit["score"] for hit in hits] == pytest.approx(expected)


def test_hashed_columns_are_shown_as_the_words_that_were_given(embedded, lake, out):
    embedded.train(lake, out, *sets(vocabulary__hash_buckets=4096))
    assert embedded.json("search", out, "tide")[0]["words"] == ["tide"]
    assert embedded.json("explain", out, "--text", "tides")["words"][0]["word"] == "tides"


def test_a_documents_own_text_finds_it_first(embedded, corpora, out):
    data = corpora / "20newsgroups/train.parquet"
    embedded.json("vectorize", data, "--out", out)
    for row in pq.read_table(data).to_pylist()[::2000]:
        for metric in ("cosine", "bm25"):
            assert (
                embedded.json("search", out, row["text"], "--metric", metric)[0]["id"] == row["id"]
            )


@pytest.mark.parametrize("name", ["v.npz", "v.libsvm"])
def test_export(embedded, model, tmp_path, name):
    result = embedded.json("export", model, tmp_path / name)
    rows = pq.read_table(result["rows_file"]).to_pylist()
    stored = {row["id"]: row for row in vectors(model)}
    if name.endswith("npz"):
        found = load_npz(tmp_path / name)
    else:
        found, classes = load_svmlight_file(
            tmp_path / name, n_features=result["terms"], zero_based=False
        )
        assert [result["labels"][int(n)] for n in classes] == [row["label"] for row in rows]
    assert_close(found, matrix([stored[row["id"]] for row in rows]))
    assert "exists" in embedded.refusal("export", model, tmp_path / name)


def test_topics_and_each_documents_mix(bowspark, tmp_path, out):
    rng = np.random.default_rng(0)
    names = list(TOPICS)[:2] * 100
    texts = [" ".join(rng.choice(TOPICS[name].split(), 20)) for name in names]
    data = write(tmp_path / "d/day=1/a.parquet", id=range(201), text=[*texts, ""])
    result = bowspark.json("topics", data, "--out", out, "--count", 2, *sets(topics__passes=1))

    assert sorted(sorted(t["words"]) for t in result["topics"]) == sorted(
        sorted(TOPICS[n].split()) for n in names[:2]
    )
    *rows, empty = read(current(out) / "documents")
    assert len({(name, row["topic"]) for name, row in zip(names, rows, strict=True)}) == 2
    assert all(sum(row["topics"]) == pytest.approx(1) and max(row["topics"]) > 0.9 for row in rows)
    assert (empty["topic"], empty["folder"]) == (None, "day=1")
    assert json.loads((current(out) / "manifest.json").read_text())["topics"] == result["topics"]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["embedded", "spark"])
def test_ten_topics_of_20newsgroups_are_recognisable(spark, corpora, out, engine):
    options = sets(text__strip="headers,footers,quotes,numbers")
    data = corpora / "20newsgroups/train.parquet"
    result = Bowspark(["--engine", engine]).json("topics", data, "--out", out, *options)
    themes = [
        {"god", "jesus"},
        {"game", "team"},
        {"file", "window"},
        {"key", "encrypt"},
        {"drive", "card"},
    ]
    found = [any(theme <= set(topic["terms"]) for topic in result["topics"]) for theme in themes]
    assert sum(found) >= 3, result["topics"]
