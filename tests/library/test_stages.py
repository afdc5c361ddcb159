import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from pyspark import SparkFiles
from pyspark.errors import IllegalArgumentException
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import bowspark
from bowspark.engines.spark.dataframe import local_packs
from bowspark.ml import TextClassifier, TextClassifierModel, TextVectorizer
from tests.calling import environment, process
from tests.lakes import assert_close

pytestmark = pytest.mark.core_spark


def assert_scores_as(model, rows):
    rows = sorted(rows, key=lambda row: row["id"])
    texts = [row["text"] for row in rows]
    assert len(rows) == 300
    assert [row["predictedLabel"] for row in rows] == model.predict(texts)
    assert [model.labels[int(row["prediction"])] for row in rows] == model.predict(texts)
    assert_close(np.array([list(row["probability"]) for row in rows]), model.predict_proba(texts))


@pytest.fixture
def frame(spark, lake):
    return spark.read.parquet(str(lake))


@pytest.fixture
def as_on_a_cluster(monkeypatch):
    monkeypatch.setattr("bowspark.ml.fitting.can_keep_locally", lambda _: False)


def left_by_fits():
    return [*Path(SparkFiles.getRootDirectory()).glob("bowspark-counts-*/")]


def test_a_local_fit_reads_one_attempt_of_a_task_and_leaves_no_counts(frame, lake, monkeypatch):
    into_files = local_packs._into_files

    def twice(folder, step, batches):
        batches = list(batches)
        list(into_files(folder, step, iter(batches)))  # The states of a failed attempt are lost.
        return into_files(folder, step, iter(batches))

    monkeypatch.setattr(local_packs, "_into_files", twice)
    fitted = TextClassifier("text", "label").fit(frame)
    assert_scores_as(bowspark.train(lake, holdout=0).model, fitted.transform(frame).collect())
    with pytest.raises(ValueError, match="no term is left"):
        TextClassifier(minDocs=1_000).fit(frame)
    assert not left_by_fits()


@pytest.mark.usefixtures("as_on_a_cluster")
@pytest.mark.parametrize("few_tasks", [0, 16])
def test_the_stage_fits_the_model_of_the_command(spark, frame, lake, few_tasks, monkeypatch):
    monkeypatch.setattr("bowspark.engines.spark.dataframe.route._FEW_TASKS", few_tasks)
    fitted = TextClassifier("text", "label").fit(frame)
    assert_scores_as(bowspark.train(lake, holdout=0).model, fitted.transform(frame).collect())
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()


RUSSIAN = "Вчера вечером мы долго гуляли по улицам, потому что была очень хорошая погода"
ENGLISH = "We walked through the old town for hours and talked about books number"


@pytest.mark.parametrize("language", ["russian", "english"])
def test_all_rows_choose_the_language_and_not_the_first(spark, language):
    first, rest = (ENGLISH, RUSSIAN) if language == "russian" else (RUSSIAN, ENGLISH)
    texts = [f"{first if number < 250 else rest} {number}" for number in range(1_000)]
    frame = spark.createDataFrame([(text,) for text in texts], "text string")
    fitted = TextVectorizer().fit(frame).model
    assert fitted.vectorizer.text.language == language
    assert fitted.vocabulary == bowspark.vectorize(texts).model.vocabulary
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()


@pytest.mark.usefixtures("as_on_a_cluster")
def test_a_session_that_refuses_to_cache_fits_the_same_model(frame, lake, monkeypatch):
    def refuse(*_):
        raise IllegalArgumentException("This session keeps nothing.")

    monkeypatch.setattr(type(frame), "persist", refuse)
    fitted = TextClassifier().fit(frame)
    assert_scores_as(bowspark.train(lake, holdout=0).model, fitted.transform(frame).collect())


def test_a_published_run_scores_a_batch_and_a_stream(spark, frame, lake, model, tmp_path):
    stage = TextClassifierModel.load(str(model))
    assert_scores_as(bowspark.load(model), stage.transform(frame).collect())
    stream = stage.transform(spark.readStream.schema(frame.schema).parquet(str(lake)))
    writer = stream.writeStream.trigger(availableNow=True).option(
        "checkpointLocation", str(tmp_path / "c")
    )
    writer.start(str(tmp_path / "s")).awaitTermination()
    assert_scores_as(bowspark.load(model), spark.read.parquet(str(tmp_path / "s")).collect())


def test_scores_do_not_depend_on_how_spark_cuts_batches(spark, frame, model):
    wide = frame.selectExpr("*", "repeat(uuid(), 4000) padding").coalesce(1)  # 43 MB in all.
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 7)
    try:
        rows = TextClassifierModel.load(str(model)).transform(wide).drop("padding").collect()
    finally:
        spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    assert_scores_as(bowspark.load(model), rows)


def test_other_columns_pass_through(spark, model):
    frame = spark.sql(
        "select 'tides' text, 'golf' label, map('a', 1) `a.b`, array(date'2026-01-02') days"
    )
    vectorized = TextVectorizer().fit(frame).transform(frame)
    stage = TextClassifierModel.load(str(model))
    row = stage.transform(vectorized).first().asDict()
    assert row.items() >= vectorized.first().asDict().items()
    assert (row["predictedLabel"], row["labelIndex"]) == ("sailing", 3)
    assert "labelIndex" not in stage.transform(frame.drop("label")).columns


@pytest.fixture
def two_and_seven(frame):
    return frame.selectExpr("text", "if(label = 'sailing', 7, 2) as label")


@pytest.mark.parametrize(("shown_as", "column"), [("position", "labelIndex"), ("label", "label")])
def test_labels_2_and_7_in_a_cross_validator(two_and_seven, shown_as, column):
    stage = TextClassifier(predictionAs=shown_as)
    grid = ParamGridBuilder().addGrid(stage.maxTerms, [1, 500]).build()
    evaluator = MulticlassClassificationEvaluator(labelCol=column, metricName="accuracy")
    found = CrossValidator(
        estimator=stage, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2
    ).fit(two_and_seven)
    assert found.avgMetrics[1] > max(found.avgMetrics[0], 0.8)
    scored = found.transform(two_and_seven)
    assert {row.predictedLabel for row in scored.collect()} == {2, 7}
    if shown_as == "position":
        assert BinaryClassificationEvaluator(labelCol="labelIndex").evaluate(scored) > 0.9
    else:  # What would be read as positions is not there.
        assert {"rawPrediction", "labelIndex"}.isdisjoint(scored.columns)


def test_labels_that_an_evaluator_would_misjudge_are_refused(two_and_seven, tmp_path):
    TextClassifier().fit(two_and_seven).save(str(tmp_path / "stage"))
    fitted = TextClassifierModel.load(str(tmp_path / "stage"))
    with pytest.raises(bowspark.InputError, match=r'labels are 2, 7.*predictionAs="label"'):
        fitted.transform(two_and_seven)
    unlabelled = fitted.transform(two_and_seven.drop("label")).collect()
    assert {(row.prediction, row.predictedLabel) for row in unlabelled} == {(0, 2), (1, 7)}


def test_stock_evaluators_are_right_or_fail_on_other_labels(frame):
    flags = frame.selectExpr("text", "label = 'sailing' as label")
    fitted = TextClassifier().fit(flags)
    for evaluator in (MulticlassClassificationEvaluator(), BinaryClassificationEvaluator()):
        with pytest.raises(IllegalArgumentException, match="numeric"):
            evaluator.evaluate(fitted.transform(flags))
        numbers = flags.selectExpr("text", "int(label) label")
        assert evaluator.evaluate(fitted.transform(numbers)) > 0.8


def test_a_stage_saved_by_version_0_2_0_predicts_the_same(spark):
    stage = TextClassifierModel.load(str(Path(__file__).with_name("stage_0_2_0")))
    frame = spark.sql("values ('tides', 7), ('butter knots bread', 2) as rows(text, label)")
    rows = stage.transform(frame).collect()
    assert [(r.prediction, r.predictedLabel, r.labelIndex) for r in rows] == [(1, 7, 1), (0, 2, 0)]
    assert [row.probability[1] for row in rows] == pytest.approx([0.836802246, 0.322486626])


def test_a_blank_text_has_no_label_but_can_be_evaluated(spark, model):
    frame = spark.sql("select explode(array('tides', ' ', null)) text, 'sailing' label")
    scored = TextClassifierModel.load(str(model)).transform(frame)
    rows = scored.collect()
    assert [row.predictedLabel for row in rows] == ["sailing", None, None]
    evaluator = MulticlassClassificationEvaluator(labelCol="labelIndex", metricName="accuracy")
    assert evaluator.evaluate(scored) == sum(r.prediction == r.labelIndex for r in rows) / 3


def test_params(spark):
    stage = TextVectorizer("body", "out", minDocs=2).setStemmer("porter")
    assert "vocabulary.min_docs" in stage.explainParams()
    copy = stage.copy({stage.minDocs: 5})
    assert (copy.getMinDocs(), copy.getStemmer(), copy.getInputCol(), stage.getMinDocs()) == (
        5,
        "porter",
        "body",
        2,
    )
    with pytest.raises(bowspark.InputError, match="Did you mean minDocs"):
        TextVectorizer(minDoc=2)


def saved_pipeline(frame, folder):
    vectorizer = TextVectorizer(ngrams=[1, 2])
    regression = LogisticRegression(labelCol="labelIndex", maxIter=3).setParams(
        predictionCol="second", probabilityCol="odds", rawPredictionCol="raw"
    )
    pipeline = Pipeline(stages=[TextClassifier(), vectorizer, regression])
    pipeline.save(str(folder / "unfitted"))
    fitted = Pipeline.load(str(folder / "unfitted")).fit(frame)
    fitted.write().overwrite().save(str(folder / "fitted"))
    return {row.id: [row.predictedLabel, row.second] for row in fitted.transform(frame).collect()}


def test_a_pipeline_before_an_mllib_classifier_is_saved_and_loaded(frame, tmp_path):
    expected = saved_pipeline(frame, tmp_path)
    rows = PipelineModel.load(str(tmp_path / "fitted")).transform(frame).collect()
    assert {row.id: [row.predictedLabel, row.second] for row in rows} == expected


NEW_PROCESS = """
import json, sys
from pyspark.errors import IllegalArgumentException
from pyspark.ml import PipelineModel
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
rows = PipelineModel.load(sys.argv[1]).transform(spark.read.parquet(sys.argv[2])).collect()
print(json.dumps({row.id: row.predictedLabel for row in rows}))
"""


@pytest.mark.slow
def test_a_saved_pipeline_loads_in_a_new_process_on_each_spark(frame, lake, tmp_path):
    fitted = Pipeline(stages=[TextVectorizer(), TextClassifier()]).fit(frame)
    fitted.save(str(tmp_path / "p"))
    expected = {row.id: row.predictedLabel for row in fitted.transform(frame).collect()}
    for python in {sys.executable, os.environ.get("OLD_SPARK_PYTHON", sys.executable)}:
        done = process(
            python, "-c", NEW_PROCESS, tmp_path / "p", lake, env=environment(PYSPARK_PYTHON=python)
        )
        assert json.loads(done.stdout.splitlines()[-1]) == expected
