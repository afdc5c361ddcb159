"""Vectors that tasks encode and Spark stores as text are the files that they were."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from pyspark.ml.linalg import VectorUDT
from scipy.sparse import identity

import bowspark
from bowspark.engines.spark.dataframe.write_files import FileWriter
from bowspark.lake.sink import Sink
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import arrow_location
from tests.calling import Bowspark, sets
from tests.lakes import assert_same_run, current, data_files, made_up_rows, read

pytestmark = pytest.mark.core_spark


@pytest.fixture
def frames(spark):
    return Bowspark(["--engine", "spark", *sets(spark__io="dataframe")])


def test_a_run_holds_only_parquet_whatever_the_session_says(
    spark, frames, embedded, lake, tmp_path
):
    conf = {
        "spark.sql.files.maxRecordsPerFile": "5",
        "mapreduce.output.fileoutputformat.compress": "true",
    }
    for key, value in conf.items():
        spark.conf.set(key, value)
    try:
        frames.train(lake, tmp_path / "frames")
    finally:
        for key in conf:
            spark.conf.unset(key)
    embedded.train(lake, tmp_path / "local")
    assert_same_run(tmp_path / "frames", tmp_path / "local")
    folder = current(tmp_path / "frames") / "vectors"
    assert sorted(child.name for child in folder.iterdir()) == ["day=1", "day=2", "day=3"]
    assert sorted(folder.glob("*/*")) == data_files(folder)
    stored = spark.read.parquet(str(folder))
    assert (stored.schema["features"].dataType, stored.count()) == (VectorUDT(), 300)


def test_alternating_partitions_with_odd_names_get_a_file_each(spark, model, out):
    places = ["a/b", "50% é", None, "_x"]
    rows = [(r["id"], r["text"], places[n % 4]) for n, r in enumerate(made_up_rows(200))]
    frame = spark.createDataFrame(rows, "id string, text string, place string").coalesce(1)
    bowspark.transform(model, frame, out, partition_by="place")
    assert len(data_files(out)) == len(places)
    stored = spark.read.parquet(str(out)).select("id", "place").collect()
    assert dict(stored) == {own_id: place for own_id, _, place in rows}


def test_a_task_with_many_vectors_makes_several_files(spark, tmp_path):
    sink = Sink(arrow_location(str(tmp_path)), pa.schema({"id": pa.int64(), "features": VECTOR}))
    table = pa.table([np.arange(90), vector_column(identity(90, format="csr"))], schema=sink.schema)
    writer = replace(FileWriter.of(sink), most_waiting_bytes=table.nbytes // 3)

    def files(_):
        return writer.batches(table[start : start + 10] for start in range(0, 90, 10))

    writer.write(spark.range(1, numPartitions=1).mapInArrow(files, "content string"), sink)
    assert len(sink.confirmed(90)) > 2
    assert read(tmp_path) == [row | {"folder": "."} for row in table.to_pylist()]


def test_a_made_id_is_the_same_for_a_string_and_its_bytes(spark, model, tmp_path):
    for kind in ("string", "binary"):
        frame = spark.sql(f"select cast('tides é' as {kind}) text")
        bowspark.transform(model, frame, tmp_path / kind)
    assert read(tmp_path / "string") == read(tmp_path / "binary")
