"""`predict_udf` gives in Spark SQL what `predict` writes."""

from dataclasses import replace

import pytest

import bowspark
from bowspark.ml import TextClassifierModel, predict_udf
from tests.lakes import made_up_rows

pytestmark = pytest.mark.core_spark
TEXTS = [None, "", "  ", "zzqx", *(row["text"] for row in made_up_rows(40, seed=1))]


@pytest.fixture
def texts(spark):
    frame = spark.createDataFrame(list(enumerate(TEXTS)), "n int, text string").coalesce(1)
    frame.createOrReplaceTempView("udf_texts")
    return frame


def test_a_registered_function_gives_what_predict_gives(spark, texts, model, embedded, tmp_path):
    small = bowspark.export_model(model, tmp_path / "small")
    spark.udf.register("topic", predict_udf(small))
    spark.udf.register(
        "scored", predict_udf(model, details=True, top=2, min_confidence=0.7, probabilities=True)
    )
    staged = TextClassifierModel.load(small).transform(texts).collect()
    rows = spark.sql(
        "SELECT topic(text), topic(CAST(text AS binary)), topic(NULL), scored(text) "
        "FROM udf_texts ORDER BY n"
    ).collect()
    expected = [None] * 3 + bowspark.load(model).predict(TEXTS[3:])
    assert [row[:3] for row in rows] == [(label, label, None) for label in expected]
    assert [row["predictedLabel"] for row in staged] == expected

    given = [part for text in TEXTS for part in ("--text", text or "")]
    printed = embedded.json(
        "predict", model, *given, "--top", 2, "--min-confidence", 0.7, "--probabilities"
    )
    assert [row[3].asDict() for row in rows] == printed
    assert 3 < sum(found["prediction"] is None for found in printed) < len(TEXTS)


def test_labels_keep_their_type_beside_nulls(texts):
    kinds = [[2**53 + 1, -7], [True, False], [0.5, 1.5]]
    models = [bowspark.train(["tides", "bread"], labels=k, holdout=0).model for k in kinds]
    rows = texts.select(*(predict_udf(model)("text") for model in models)).collect()
    for found, model in zip(zip(*rows, strict=True), models, strict=True):
        expected = [None] * 3 + model.predict(TEXTS[3:])
        assert list(map(repr, found)) == list(map(repr, expected))


def test_lists_of_labels_thresholds_and_topics(texts):
    rows = made_up_rows(400)
    tagged = [
        row | {"label": [row["label"], "windy"][: 1 + ("winds" in row["text"])]} for row in rows
    ]
    runs = [
        bowspark.train(tagged),
        bowspark.train(rows, target_precision=0.9),
        bowspark.topics(rows, count=2, passes=1),
    ]
    found = texts.select(*(predict_udf(run)("text") for run in runs)).collect()
    lists, sure, topics = map(list, zip(*found, strict=True))
    assert lists == [None] * 3 + runs[0].model.predict(TEXTS[3:])
    assert max(map(len, lists[3:])) > 1
    assert sure == [None] * 3 + runs[1].model.predict(TEXTS[3:])
    assert None in sure[4:]
    assert set(topics[4:]) == {0, 1}


def test_a_worker_loads_the_model_once(spark, model, tmp_path):
    class Witness:
        """Unpickling this leaves a file that names the process."""

        def __reduce__(self):
            leave = "__import__('tempfile').mkstemp(f'.{__import__(\"os\").getpid()}', dir=folder)"
            return eval, (leave, {"folder": str(tmp_path)})

    topic = predict_udf(replace(bowspark.load(model), run=Witness()))
    tasks = spark.range(0, 8, 1, 8).selectExpr("concat('tides ', id) AS text")
    for _ in range(2):
        assert [row[0] for row in tasks.select(topic("text")).collect()] == ["sailing"] * 8
    workers = [file.suffix for file in tmp_path.iterdir()]
    assert 0 < len(workers) == len(set(workers)) < 16


def test_a_stream_and_bytes_that_are_not_text(spark, model, lake):
    topic = predict_udf(model)
    broken = spark.sql("SELECT concat(CAST('tides ' AS binary), X'FF') AS text")
    assert broken.select(topic("text")).first()[0] == "sailing"
    stream = spark.readStream.schema("text string").parquet(str(lake / "day=1"))
    writer = stream.select("text", topic("text")).writeStream.format("memory").queryName("udf_out")
    writer.trigger(availableNow=True).start().awaitTermination()
    texts, labels = zip(*spark.table("udf_out").collect(), strict=True)
    assert list(labels) == bowspark.load(model).predict(texts)


def test_wrong_calls_are_refused_on_the_driver(spark, model, lake):
    for options, message in (({"top": 2}, "details=True"), ({"stemmer": "none"}, "is fixed")):
        with pytest.raises(bowspark.InputError, match=message):
            predict_udf(model, **options)
    with pytest.raises(bowspark.InputError, match="no classifier"):
        predict_udf(bowspark.vectorize(lake))
