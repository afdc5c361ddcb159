"""A nested field is a column such as `review.text`, in every format."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather, orc

import bowspark as api
from tests.lakes import made_up_rows, read, terms

FLAT = made_up_rows(60)
ROWS = [
    {
        "id": row["id"],
        "source": "a web shop",
        "review": {"text": row["text"], "about": {"topic": row["label"], "stars": n % 5}},
    }
    for n, row in enumerate(FLAT)
]
ROWS += [{"id": "none", "source": "", "review": None}]
TABLE = pa.Table.from_pylist(ROWS)
KEPT = [row for n, row in enumerate(FLAT) if n % 5 > 0]
OPTIONS = {
    "text_col": "review.text",
    "label_col": "review.about.topic",
    "where": "review.about.stars > 0",
    "holdout": 0,
}
ARGUMENTS = [part for k, v in OPTIONS.items() for part in (f"--{k.replace('_', '-')}", v)]


def write_delta(table, path):
    pytest.importorskip("deltalake").write_deltalake(path, table)


WRITERS = {
    "parquet": pq.write_table,
    "orc": orc.write_table,
    "arrow": feather.write_feather,
    "jsonl": lambda _, path: path.write_text("".join(json.dumps(row) + "\n" for row in ROWS)),
    "delta": write_delta,
}


@pytest.fixture(scope="module")
def expected():
    return api.train(KEPT, holdout=0).model


def assert_same(model, expected):
    assert (model.vocabulary, model.labels) == (expected.vocabulary, expected.labels)
    assert model.classifier.scorer.weights == pytest.approx(expected.classifier.scorer.weights)


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_has_them(embedded, tmp_path, out, expected, form):
    WRITERS[form](TABLE, file := tmp_path / f"reviews.{form}")
    embedded.train(file, out, *ARGUMENTS)
    assert_same(api.load(out), expected)


def test_a_model_finds_its_nested_column_again(bowspark, tmp_path, out, expected):
    pq.write_table(TABLE, file := tmp_path / "reviews.parquet")
    bowspark.train(file, out, *ARGUMENTS)
    assert_same(api.load(out), expected)
    bowspark.json("predict", out, file, "--out", tmp_path / "p", "--keep", "review.about.stars")
    found = {row["id"]: row for row in read(tmp_path / "p")}
    assert [found[row["id"]]["prediction"] for row in FLAT] == expected.predict(
        [row["text"] for row in FLAT]
    )
    assert [found[name]["review.about.stars"] for name in ("0-3", "none")] == [3, None]


@pytest.mark.parametrize("data", [TABLE, TABLE.to_pandas(), TABLE.drop_columns("id")])
def test_tables_in_memory_have_them(data, expected):
    assert_same(api.train(data, **OPTIONS).model, expected)


@pytest.mark.core_spark
def test_dataframes_and_stages_have_them(spark, tmp_path, expected):
    from bowspark.ml import TextClassifier

    pq.write_table(TABLE, tmp_path / "reviews.parquet")
    frame = spark.read.parquet(str(tmp_path / "reviews.parquet"))
    assert_same(api.train(frame, tmp_path / "out", **OPTIONS).model, expected)
    stage = TextClassifier(inputCol="review.text", labelCol="review.about.topic")
    fitted = stage.fit(frame.where("review.about.stars > 0"))
    assert_same(fitted.model, expected)
    result = fitted.transform(frame)
    assert result.columns[:4] == [*frame.columns, "prediction"]
    assert result.columns[-1] == "labelIndex"
    assert [result.first()["predictedLabel"]] == expected.predict([FLAT[0]["text"]])


def test_they_are_guessed_listed_and_ingested_only_in_their_struct(embedded, tmp_path, out):
    pq.write_table(TABLE.drop_columns("source"), file := tmp_path / "reviews.parquet")
    result = embedded.json("vectorize", file, "--out", out)
    assert "Took column 'review.text' for the text" in result["notes"][0]
    assert "onion" in terms(out)
    message = embedded.refusal("vectorize", file, "--out", out, "--text-col", "review.txt")
    assert "Did you mean review.text?" in message
    embedded.json("ingest", file, "--out", tmp_path / "lake", "--label-col", "review.about.topic")
    assert set(read(tmp_path / "lake")[0]) == {"id", "text", "label", "review", "folder"}
