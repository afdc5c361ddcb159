"""An unused column never matters. A used one keeps its values, or is refused by name."""

import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions

from bowspark.ml import TextClassifier, TextClassifierModel
from tests.calling import Bowspark
from tests.lakes import data_files, read

pytestmark = pytest.mark.core_spark

FIRST = datetime(1, 1, 1, tzinfo=timezone.utc)
LAST = datetime(9999, 12, 31, 23, 59, 59, 999_999, tzinfo=timezone.utc)
NOON = datetime(2026, 1, 2, 12, 0, 0, 123_456, tzinfo=timezone.utc)
NANOS = int(NOON.timestamp()) * 10**9 + 123_456_789
UUID = uuid.UUID(int=2**127 + 1)

# Each Parquet column, and the value that must come out.
KEPT = {
    "paris": (pa.array([NOON], pa.timestamp("us", "Europe/Paris")), NOON),
    "millis": (pa.array([datetime(9999, 1, 1)], pa.timestamp("ms")), datetime(9999, 1, 1)),
    "early": (pa.array([FIRST]), FIRST),
    "early_day": (pa.array([date(1, 1, 1)]), date(1, 1, 1)),
    "u8": (pa.array([255], pa.uint8()), 255),
    "u32": (pa.array([2**32 - 1], pa.uint32()), 2**32 - 1),
    "u64": (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
    "money": (pa.array([Decimal("0.10")], pa.decimal256(30, 2)), Decimal("0.10")),
    "fixed": (pa.array([b"\xff\x00"], pa.binary(2)), b"\xff\x00"),
    "category": (pa.array(["a"]).dictionary_encode(), "a"),
    "no_items": (pa.array([[]]), []),
    "pairs": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.uint16())), [("a", 1)]),
    "nested": (pa.array([{"at": [NOON]}]), {"at": [NOON]}),
}
KEPT_BEYOND_SPARK = {
    "nanos": (pa.array([NOON], pa.timestamp("ns", "UTC")), NOON),
    "nano_list": (pa.array([[NOON]], pa.list_(pa.timestamp("ns", "UTC"))), [NOON]),
    "half": (pa.array(np.array([1.5], np.float16)), 1.5),
    "uuid": (pa.array([UUID.bytes], pa.binary(16)).cast(pa.uuid()), UUID.bytes),
}
if hasattr(pa, "json_"):
    KEPT["json"] = (pa.array(["[1]"], pa.json_()), "[1]")
REFUSED = {
    "clock": pa.array([time(1, 2, 3)]),
    "wait": pa.array([timedelta(1)]),
    "huge": pa.array([Decimal(10**50)], pa.decimal256(60, 0)),
    "month": pa.array(pd.Series([pd.Period("2026-01")])),
}

# Each Spark column, and the value that must come out.
SPARK_KEPT = {
    "first": ("timestamp'0001-01-01 00:00:00Z'", FIRST),
    "last": ("timestamp'9999-12-31 23:59:59.999999Z'", LAST),
    "local": ("timestamp_ntz'2026-03-29 02:30:00'", datetime(2026, 3, 29, 2, 30)),
    "early_day": ("date'0001-01-01'", date(1, 1, 1)),
    "money": ("cast('0.10' as decimal(38, 2))", Decimal("0.10")),
    "short": ("cast('a' as varchar(3))", "a"),
    "nothing": ("null", None),
    "no_items": ("array()", []),
    "no_pairs": ("map()", []),
    "nested": ("map('k', array(named_struct('a.b', 1y)))", [("k", [{"a.b": 1}])]),
}
SPARK_REFUSED = {
    "months": "interval '1-2' year to month",
    "hours": "array(interval '1 2' day to hour)",
    "twice": "named_struct('a', 1, 'a', 2)",
}
if pyspark.__version__ >= "4":
    SPARK_KEPT["collated"] = ("collate('Tea', 'utf8_lcase')", "Tea")
    SPARK_REFUSED |= {
        "calendar": "make_interval(1, 2, 3, 4, 5, 6, 7.8)",
        "any": "parse_json('[1]')",
    }
if pyspark.__version__ >= "4.3":
    POINT = "st_geomfromwkb(X'0101000000000000000000F03F0000000000000040')"
    SPARK_REFUSED |= {"clock": "time'01:02:03.456'", "place": POINT}


def parquet(file, columns, **options):
    file.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"text": ["tides and knots"], **columns}), file, **options)
    return file


def keeping(names):
    return [part for name in names for part in ("--keep", name)]


def assert_kept(out, expected):
    (row,) = read(out)
    assert {name: row[name] for name in expected} == {n: v for n, (_, v) in expected.items()}


@pytest.fixture
def every_parquet_type(tmp_path):
    columns = {name: values for name, (values, _) in (KEPT | KEPT_BEYOND_SPARK).items()}
    columns["fine"] = pa.array([NANOS], pa.timestamp("ns"))
    return parquet(tmp_path / "types.parquet", columns | REFUSED)


@pytest.fixture
def every_spark_type(spark):
    """In a zone that is not UTC, and with Spark's default way of writing timestamps."""
    settings = {
        "spark.sql.session.timeZone": "Europe/Paris",
        "spark.sql.parquet.outputTimestampType": "INT96",
    }
    before = {key: spark.conf.get(key) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    columns = {name: sql for name, (sql, _) in SPARK_KEPT.items()} | SPARK_REFUSED
    frame = spark.range(1, numPartitions=1).selectExpr(
        "'tides and knots' body", "'sailing' label", *(f"{v} `{n}`" for n, v in columns.items())
    )
    frame = frame.withColumn("vector", array_to_vector(functions.array(functions.lit(0.5))))
    frame.createOrReplaceTempView("types")
    yield frame
    assert {key: spark.conf.get(key) for key in settings} == settings
    for key, value in before.items():
        spark.conf.set(key, value)


@pytest.mark.parametrize("kept", [KEPT, KEPT | KEPT_BEYOND_SPARK], ids=["usual", "beyond Spark"])
def test_parquet_types_keep_their_values(bowspark, model, every_parquet_type, out, kept):
    bowspark.json("predict", model, every_parquet_type, "--out", out, *keeping(kept))
    assert_kept(out, kept)


def test_other_parquet_types_are_refused_by_name(bowspark, model, every_parquet_type, out):
    call = ("predict", model, every_parquet_type, "--out", out)
    for name in REFUSED:
        for option in ("--keep", "--id-col"):
            assert f"Column {name!r}" in bowspark.refusal(*call, option, name)
    message = bowspark.refusal(*call, "--keep", "fine")
    assert "Column 'fine'" in message
    assert "microseconds" in message
    assert not data_files(out)


def test_a_label_is_never_changed_to_fit(embedded, every_parquet_type, out):
    for name in ("u64", "uuid", "fixed", "money", "nanos", "nested"):
        message = embedded.refusal("train", every_parquet_type, "--out", out, "--label-col", name)
        assert f"Column {name!r}" in message


def test_unused_columns_do_not_upset_the_guess_of_the_text(embedded, model, tmp_path, out):
    far = pa.array([2**62], pa.timestamp("us"))  # Python has no such date.
    pq.write_table(pa.table({"body": ["tides and knots"], "far": far}), tmp_path / "a.parquet")
    embedded.json("predict", model, tmp_path / "a.parquet", "--out", out)
    assert [row["prediction"] for row in read(out)] == ["sailing"]


def test_files_that_sparks_reader_fails_on(bowspark, model, tmp_path, out):
    lake, score = tmp_path / "lake", {"score": [0.25]}
    parquet(lake / "brotli.parquet", score, compression="brotli")
    parquet(lake / "lz4.parquet", score, compression="lz4")
    parquet(lake / "split.parquet", score, use_dictionary=False, use_byte_stream_split=["score"])
    parquet(lake / "cases.parquet", score | {"SCORE": [1]})
    bowspark.json("predict", model, lake, "--out", out, "--keep", "score")
    assert [(row["prediction"], row["score"]) for row in read(out)] == [("sailing", 0.25)] * 4


def test_int96_timestamps_are_the_same_instants(bowspark, model, tmp_path, out):
    columns = {"first": [FIRST], "last": [LAST], "nested": [{"n": 1, "at": [LAST]}]}
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    file = parquet(tmp_path / "lake/hive.parquet", columns, **options)
    table = pa.table(columns | {"text": ["tides"]})
    with pq.ParquetWriter(file.with_name("spark.parquet"), table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(spark_footer("3.5.0"))
    bowspark.json("predict", model, file.parent, "--out", out, *keeping(columns))
    assert [{name: [row[name]] for name in columns} for row in read(out)] == [columns] * 2

    parquet(file, {"fine": pa.array([NANOS], pa.timestamp("ns"))}, **options)
    message = bowspark.refusal("predict", model, file, "--out", tmp_path / "b", "--keep", "fine")
    assert "'fine' has timestamps with nanoseconds" in message


def spark_footer(version):
    return {
        "org.apache.spark.version": version,
        "org.apache.spark.sql.parquet.row.metadata": '{"type": "struct", "fields": []}',
    }


def test_files_of_sparks_own_are_not_misread(spark, embedded, model, tmp_path, out):
    key = "spark.sql.parquet.datetimeRebaseModeInWrite"
    spark.conf.set(key, "LEGACY")
    try:
        columns = "date'1000-01-01' early, date'2026-01-02' late, interval '3' month months"
        spark.sql(f"select 'tides' text, {columns}").write.parquet(str(tmp_path / "old"))
    finally:
        spark.conf.unset(key)
    call = ("predict", model, tmp_path / "old", "--out")
    assert "type interval month" in embedded.refusal(*call, out, "--keep", "months")
    assert "spark.io=dataframe" in embedded.refusal(*call, out, "--keep", "early")
    embedded.json(*call, out, "--keep", "late")
    assert read(out)[0]["late"] == date(2026, 1, 2)
    Bowspark(["--set", "spark.io=dataframe"]).json(*call, tmp_path / "b", "--keep", "early")
    assert read(tmp_path / "b")[0]["early"] == date(1000, 1, 1)


def test_spark_types_keep_their_values(spark, every_spark_type, model, out):
    options = [*keeping([*SPARK_KEPT, "vector"]), "--id-col", "last"]
    Bowspark().json("predict", model, "table:types", "--out", out, *options)
    assert_kept(out, SPARK_KEPT | {"id": SPARK_KEPT["last"]})
    assert spark.read.parquet(str(out)).select("vector").first().vector.toArray().tolist() == [0.5]


def test_other_spark_types_are_refused_by_name(every_spark_type, model, out):
    for name in SPARK_REFUSED:
        message = Bowspark().refusal(
            "predict", model, "table:types", "--out", out, "--text-col", "body", "--keep", name
        )
        assert f"Column {name!r}" in message
    with pytest.raises(ValueError, match=r"Column 'months' .* interval year to month"):
        TextClassifier("body", "months").fit(every_spark_type)


def test_every_spark_type_passes_through_a_stage(every_spark_type, model):
    frame = every_spark_type
    assert TextClassifier("body").fit(frame).labels == ["sailing"]
    scored = TextClassifierModel.load(str(model)).setInputCol("body").transform(frame)

    def spelled(rows):
        values = (f"string({'st_asbinary(place)' if n == 'place' else n})" for n in frame.columns)
        return tuple(rows.selectExpr(*values).first())

    assert spelled(scored) == spelled(frame)
    widened = {"no_items": "array<string>", "no_pairs": "map<string,string>"}
    assert dict(scored.dtypes).items() >= (dict(frame.dtypes) | widened).items()
