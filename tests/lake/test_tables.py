import pytest

from tests.calling import Bowspark
from tests.lakes import assert_same_run, read

pytestmark = pytest.mark.core_spark


@pytest.fixture
def table(spark, lake):
    spark.read.parquet(str(lake)).write.partitionBy("day").saveAsTable("notes")
    yield "table:notes"
    spark.sql("drop table notes")


def test_a_table_equals_its_files(table, spark, embedded, lake, tmp_path, out):
    result = Bowspark().train(table, out, "--where", "day<3")
    embedded.train(lake, tmp_path / "files", "--where", "day<3")
    assert result["engine"] == "spark"
    assert_same_run(out, tmp_path / "files")

    assert Bowspark().train(table, out, "--where", "day<3")["changed"] is False
    spark.sql("insert into notes values ('new', 'tides', 'sailing', 1)")
    result = Bowspark().train(table, out, "--where", "day<3")
    assert (result["rows"]["read"], result["files"]["reused"]) == (201, 0)


def test_only_a_tables_changed_partitions_are_predicted(table, spark, model, out):
    Bowspark().json("predict", model, table, "--out", out)
    spark.sql("insert into notes values ('new', 'tides', 'sailing', null)")
    result = Bowspark().json("predict", model, table, "--out", out)
    assert [p["partition"] for p in result["partitions"] if p["changed"]] == [
        "day=__HIVE_DEFAULT_PARTITION__"
    ]
    assert len(read(out)) == 301


def test_a_view_without_ids(spark, model, out):
    spark.sql("select 'tides' as text union all select 'garlic'").createOrReplaceTempView("texts")
    Bowspark().json("predict", model, "table:texts", "--out", out)
    assert len({row["id"] for row in read(out)}) == 2


def test_a_missing_table_and_the_wrong_engine(spark, embedded, out):
    assert "cannot open the table" in Bowspark().refusal("train", "table:nosuch", "--out", out)
    assert "Only Spark" in embedded.refusal("train", "table:nosuch", "--out", out)
