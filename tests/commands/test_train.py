import json

import pyarrow as pa
import pytest

from bowspark import load
from bowspark.features import documents
from tests.calling import sets
from tests.lakes import assert_same_run, current, made_up_rows, read, terms, vectors, write

ALL = ("--holdout", 0)


@pytest.mark.core_spark
def test_spark_equals_embedded(on_spark, embedded, lake, tmp_path):
    ours, theirs = on_spark.train(lake, tmp_path / "a"), embedded.train(lake, tmp_path / "b")
    assert (ours.pop("engine"), theirs.pop("engine")) == ("spark", "embedded")
    assert ours | {"run": "", "seconds": {}} == theirs | {"run": "", "seconds": {}}
    assert_same_run(tmp_path / "a", tmp_path / "b")


def test_the_run_folder(bowspark, lake, out):
    result = bowspark.train(lake, out)

    run = current(out)
    assert result["run"] == str(run)
    assert result["labels"] == ["cooking", "sailing", "weather"]
    assert result["files"] == {"read": 3, "reused": 0}
    assert list(read(run / "vocabulary")[0])[:5] == [
        "index",
        "term",
        "term_count",
        "doc_count",
        "idf",
    ]
    rows = vectors(out)
    assert list(rows[0]) == ["id", "label", "split", "features", "norm", "folder"]
    assert [(r["id"], r["label"], r["folder"]) for r in rows] == [
        (r["id"], r["label"], r["folder"]) for r in read(lake)
    ]
    held = sum(row["split"] == "test" for row in rows)
    assert (result["rows"]["trained"], result["rows"]["held_out"]) == (300 - held, held)
    assert result["metrics"]["rows"] == held
    assert json.loads((run / "manifest.json").read_text())["metrics"] == result["metrics"]
    assert [file.name for file in run.rglob(".*")] == []


@pytest.mark.core_spark
def test_empty_texts_and_missing_labels_are_kept_and_counted(bowspark, tmp_path, out):
    texts, labels = ["good tea", None, "", "  ", "!!"], ["a", "b", "a", None, " "]
    data = write(tmp_path / "d.parquet", id=[1, 2, 3, 4, 5], text=texts, label=labels)
    rows = bowspark.train(data, out, *ALL)["rows"]

    assert rows == {
        "read": 5,
        "trained": 3,
        "held_out": 0,
        "unlabelled": 2,
        "empty": 4,
        "invalid_utf8": 0,
    }
    found = [(r["id"], r["split"], r["features"]["indices"]) for r in vectors(out)]
    assert found == [
        (1, "train", [0, 1]),
        (2, "train", []),
        (3, "train", []),
        (4, "unlabelled", []),
        (5, "unlabelled", []),
    ]


@pytest.mark.core_spark
def test_an_invalid_byte_harms_no_other_row(bowspark, tmp_path, out):
    texts = pa.array([b"tea\xfftime", "café".encode()]).view(pa.string())
    data = write(
        tmp_path / "d.parquet", text=texts, label=pa.array([b"a", b"\xe9"]).view(pa.string())
    )
    result = bowspark.train(data, out, *ALL)
    assert (result["rows"]["invalid_utf8"], result["labels"]) == (1, ["a", "\ufffd"])
    assert terms(out) == ["café", "tea", "time"]


def test_ties_in_the_vocabulary_go_by_term(bowspark, tmp_path, out):
    write(tmp_path / "d/1.parquet", text=["pear fig"], label=["a"])
    write(tmp_path / "d/2.parquet", text=["kiwi lime"], label=["b"])
    bowspark.train(tmp_path / "d", out, *sets(vocabulary__max_terms=2))
    assert terms(out) == ["fig", "kiwi"]


def test_counts_are_exact_among_many_unique_pairs(bowspark, tmp_path, out):
    texts = [f"order x{number:05d} shipped" for number in range(40_000)]
    data = write(tmp_path / "d.parquet", text=texts, label=["a", "b"] * 20_000)
    bowspark.train(
        data, out, *ALL, "--no-vectors", *sets(text__ngrams=[1, 2], vocabulary__max_terms=10)
    )
    counts = {row["term"]: row["term_count"] for row in read(current(out) / "vocabulary")}
    assert counts == {"order": 40_000, "ship": 40_000} | {f"order x{n:05d}": 1 for n in range(8)}
    assert not (current(out) / "vectors").exists()


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        (["a b", "!!"], [], "text.min_length"),
        (["the this", "and"], [], "text.stop_words removed"),
        (["tea", "fig"], sets(vocabulary__min_docs=2), "vocabulary.min_docs=2 removed 2"),
        (["tea", "tea"], sets(vocabulary__max_doc_share=0.5), "vocabulary.max_doc_share"),
        (["??", "!!"], [], "no letters"),
    ],
)
def test_an_empty_vocabulary_names_its_cause(embedded, tmp_path, out, texts, options, cause):
    data = write(tmp_path / "d.parquet", text=texts, label=["a", "b"])
    message = embedded.refusal("train", data, "--out", out, *options)
    assert "2 rows were read" in message
    assert cause in message
    assert not (out / "current.json").exists()


def test_no_words_and_no_rows_on_every_engine(bowspark, tmp_path, out):
    data = write(tmp_path / "d.parquet", text=["a b", "!!"], label=["a", "b"])
    assert "text.min_length" in bowspark.refusal("train", data, "--out", out)
    write(data, text=pa.array([], pa.string()), label=pa.array([], pa.string()))
    assert "0 rows were read" in bowspark.refusal("train", data, "--out", out)
    (tmp_path / "none").mkdir()
    assert "0 rows were read" in bowspark.refusal("train", tmp_path / "none", "--out", out)
    assert not (out / "current.json").exists()


@pytest.mark.parametrize("labels", [[7, 2], [True, False], [1.0, 0.0], ["7", "2"]])
def test_labels_keep_their_values_and_type(embedded, tmp_path, out, labels):
    embedded.train(
        write(tmp_path / "d.parquet", text=["win cash", "team lunch"], label=labels), out
    )
    win, unknown = embedded.json("predict", out, "--text", "win", "--text", "zzqx")
    assert (win["prediction"], type(win["prediction"])) == (labels[0], type(labels[0]))
    assert (win["known_terms"], unknown["known_terms"]) == (1, 0)


def test_the_holdout_follows_the_text_alone(bowspark, tmp_path):
    rows = made_up_rows(100)
    rows += [row | {"id": f"twin-{row['id']}"} for row in rows[:20]]
    write(tmp_path / "one/all.parquet", rows)
    for number in range(7):
        write(tmp_path / f"seven/{number}.parquet", rows[::-1][number::7])
    write(tmp_path / "seven/new.parquet", made_up_rows(50, seed=1))

    splits = {}
    for name in ("one", "seven"):
        bowspark.train(tmp_path / name, tmp_path / f"{name}-out")
        splits[name] = {row["id"]: row["split"] for row in vectors(tmp_path / f"{name}-out")}
    assert splits["one"].items() <= splits["seven"].items()
    assert all(splits["one"][row["id"]] == splits["one"][f"twin-{row['id']}"] for row in rows[:20])
    assert set(splits["one"].values()) == {"train", "test"}


def test_held_out_rows_shape_nothing(embedded, lake, tmp_path, out):
    embedded.train(lake, out)
    trained = {row["id"] for row in vectors(out) if row["split"] == "train"}
    data = write(tmp_path / "d.parquet", [row for row in read(lake) if row["id"] in trained])
    embedded.train(data, tmp_path / "alone", *ALL)
    texts = [row["text"] for row in read(lake)]
    assert load(out).predict_proba(texts) == pytest.approx(
        load(tmp_path / "alone").predict_proba(texts)
    )


def test_a_label_that_would_have_no_training_row_keeps_its_rows(embedded, lake, out):
    embedded.train(lake, out)
    held = next(row["id"] for row in vectors(out) if row["split"] == "test")
    text = next(row["text"] for row in read(lake) if row["id"] == held)
    write(lake / "day=4/rare.parquet", id=["rare"], text=[text], label=["rare"])
    result = embedded.train(lake, out)
    assert "rare" in result["labels"]
    assert "rare" in result["notes"][0]


def test_refit_measures_and_then_trains_on_all(embedded, lake, tmp_path):
    refit = embedded.train(lake, tmp_path / "refit", "--refit")
    assert refit["metrics"] == embedded.train(lake, tmp_path / "held")["metrics"]
    assert embedded.train(lake, tmp_path / "all", *ALL)["metrics"] is None
    assert_same_run(tmp_path / "refit", tmp_path / "all")


def test_a_test_set_equals_evaluate(bowspark, lake, tmp_path, out):
    test = write(tmp_path / "t.parquet", made_up_rows(50, seed=1))
    result = bowspark.train(lake, out, "--test", test)
    assert (result["rows"]["trained"], result["test_rows"]["read"]) == (300, 50)
    assert result["metrics"] == bowspark.json("evaluate", out, test)["metrics"]


@pytest.mark.core_spark
def test_an_id_column_as_the_label_is_refused(bowspark, tmp_path, out):
    ids = [f"row{number}" for number in range(100_000)]
    message = bowspark.refusal(
        "train", write(tmp_path / "d.parquet", text=ids, label=ids), "--out", out
    )
    assert "100,000 distinct" in message
    assert "80.0 GB" in message
    assert "really an id" in message


def test_many_classes_lower_the_number_of_terms(embedded, lake, out):
    result = embedded.train(lake, out, *sets(model__max_cells=60))
    assert result["terms"] == 20
    assert "model.max_cells" in result["notes"][0]


def test_the_classic_idf_puts_no_negative_weight_in_naive_bayes(embedded, tmp_path, out):
    data = write(tmp_path / "d.parquet", text=["tea fig", "tea kiwi", "tea"], label=["a", "b", "a"])
    embedded.train(data, out, *ALL, *sets(weighting__idf="classic"))
    assert min(value for row in vectors(out) for value in row["features"]["values"]) == 0
    assert load(out).predict(["tea kiwi kiwi"]) == ["b"]


def test_a_document_of_100_megabytes(embedded, tmp_path, out):
    texts = ["green tea leaves " * 6_000_000, "fig"]
    embedded.train(write(tmp_path / "d.parquet", text=texts, label=["a", "b"]), out)
    counts = {row["term"]: row["term_count"] for row in read(current(out) / "vocabulary")}
    assert counts == {"fig": 1, "green": 6_000_000, "leav": 6_000_000, "tea": 6_000_000}


def test_a_document_past_the_limit_is_named(embedded, tmp_path, out, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 10**6)
    data = write(tmp_path / "d.parquet", id=["ok", "big"], text=["tea", "x " * 10**6], label=[1, 2])
    assert "Document big has 2 MB" in embedded.refusal("train", data, "--out", out)


def test_vectorize_needs_no_labels(bowspark, tmp_path, out):
    data = write(tmp_path / "d.parquet", text=["green tea", "tea"])
    result = bowspark.json("vectorize", data, "--out", out)
    assert (result["rows"]["trained"], result["labels"], result["metrics"]) == (2, [], None)
    assert [row["id"] for row in vectors(out)] == ["d.parquet#0", "d.parquet#1"]
    assert "no classifier" in bowspark.refusal("predict", out, "--text", "tea")
