"""How `predict` and `transform` follow their input with --only-new and --drop-missing."""

import datetime
import os
import shutil
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest

import bowspark as library
from bowspark.lake.storage.arrow import ArrowLocation
from tests.calling import Bowspark
from tests.lake.test_storage import s3  # noqa: F401
from tests.lakes import current, data_files, made_up_rows, read, snapshot, write, write_days


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return Path(library.train(made_up_rows(60, seed=5), tmp_path_factory.mktemp("newer")).run)


def runs(out):
    return Counter(row["model_run"] for row in read(out))


def ids(folder):
    return [row["id"] for row in read(folder)]


def test_only_new_scores_new_late_and_changed_input(bowspark, embedded, model, newer, lake, out):
    embedded.json("predict", model, lake, "--out", out)
    write(lake / "day=4/new.parquet", made_up_rows(7, seed=1))
    write(lake / "day=1/late.parquet", made_up_rows(3, seed=2))
    write(lake / "day=2/part.parquet", made_up_rows(300)[1::3][:90])
    result = bowspark.json("predict", newer, lake, "--out", out, "--only-new")
    assert (result["rows"]["read"], result["rows_removed"]) == (100, 100)
    assert (runs(out), ids(out)) == ({current(model).name: 200, newer.name: 100}, ids(lake))
    assert not embedded.json("predict", newer, lake, "--out", out, "--only-new")["changed"]
    assert embedded.json("predict", newer, lake, "--out", out)["rows"]["read"] == 200


def test_only_new_opens_no_earlier_output(model, newer, lake, out, monkeypatch):
    library.predict(model, lake, out)
    earlier, opened, open_file = set(map(str, data_files(out))), set(), ArrowLocation.open
    monkeypatch.setattr(ArrowLocation, "open", lambda f: opened.add(str(f)) or open_file(f))
    write(lake / "day=1/late.parquet", made_up_rows(3, seed=2))
    shutil.rmtree(lake / "day=2")
    library.predict(newer, lake, out, only_new=True, drop_missing=True)
    assert (str(lake / "day=1/late.parquet") in opened, opened & earlier) == (True, set())


@pytest.mark.parametrize(
    ("command", "options", "difference"),
    [
        ("transform", [], "vocabulary"),
        ("predict", [], "columns"),
        ("predict", ["--top", 2], "columns"),
    ],
)
def test_only_new_mixes_no_rows_of_two_kinds(
    embedded, model, lake, out, command, options, difference
):
    rows = [row | {"label": len(row["label"]) + n % 2} for n, row in enumerate(made_up_rows(40, 5))]
    other = model if options else library.train(rows).run
    embedded.json(command, model, lake, "--out", out)
    write(lake / "day=4/new.parquet", made_up_rows(7, seed=1))
    before, call = snapshot(out), (command, other, lake, "--out", out, *options)
    assert f"in their {difference}" in embedded.refusal(*call, "--only-new")
    assert snapshot(out) == before
    assert embedded.json(*call)["rows_removed"] == 300


def test_only_new_adds_vectors_of_the_same_vocabulary(model, lake, out):
    same_terms = library.train(lake, classifier="complement", smoothing=2).run
    library.transform(model, lake, out)
    write(lake / "day=4/new.parquet", made_up_rows(7, seed=1))
    library.transform(same_terms, lake, out, only_new=True)
    assert runs(out) == {current(model).name: 300, Path(same_terms).name: 7}


def test_only_new_with_a_model_of_another_text_column(model, tmp_path, out):
    rows = [row | {"title": row["text"][:20]} for row in made_up_rows(90)]
    lake = write_days(tmp_path / "lake", rows[:60])
    library.predict(model, lake, out)
    titles = library.train(lake, text_col="title").run
    write(lake / "day=4/new.parquet", rows[60:])
    assert library.predict(titles, lake, out, only_new=True).rows.read == 30
    assert library.predict(titles, lake, out).rows.read == 60


def test_only_new_leaves_what_a_window_has_passed(model, newer, tmp_path, out, monkeypatch):
    start = datetime.date(2026, 1, 1)
    for night in range(4):
        days = [start + datetime.timedelta(2 * night + n % 2) for n in range(6)]
        rows = [r | {"seen": day} for r, day in zip(made_up_rows(6, night), days, strict=True)]
        write(tmp_path / f"in/{night}.parquet", rows)
        monkeypatch.setattr("bowspark.pipeline.job.today", lambda day=days[-1]: day)
        options = {"where": "seen >= today - 2", "only_new": True, "drop_missing": True}
        result = library.predict(newer if night else model, tmp_path / "in", out, **options)
        assert (result.rows.read, result.rows_removed) == (6, 0)
    assert runs(out) == {current(model).name: 6, newer.name: 18}


@pytest.mark.parametrize("command", ["predict", "transform"])
@pytest.mark.parametrize("given", ["", "day=3", "*/*.parquet"])
def test_output_whose_input_is_gone(embedded, model, lake, out, command, given):
    write(lake / "day=3/late.parquet", made_up_rows(5, seed=1))
    embedded.json(command, model, lake, "--out", out)
    shutil.rmtree(lake / "day=1")
    for file in ("day=2/part.parquet", "day=3/late.parquet"):
        (lake / file).unlink()
    call = (command, model, lake / given, "--out", out)
    assert "Missing   the input of 205 rows" in embedded.call(*call).out
    assert len(read(out)) == 305
    result = embedded.json(*call, "--drop-missing")
    assert (result["rows_removed"], result["rows_missing"], ids(out)) == (205, 0, ids(lake))
    assert [child.name for child in out.glob("day=*")] == ["day=3"]


def test_input_that_is_only_left_out_is_not_missing(embedded, model, lake, out):
    other = write(lake.parent / "other/day=1/part.parquet", made_up_rows(5, seed=1))
    for given in (lake, other):
        embedded.json("predict", model, given, "--out", out)
    shutil.rmtree(lake / "day=1")
    result = embedded.json(
        "predict", model, lake, "--out", out, "--where", "day = 3", "--drop-missing"
    )
    assert (result["rows_removed"], result["rows_missing"], len(read(out))) == (100, 0, 205)


@pytest.mark.parametrize("given", [["disks"], ["disks/a", "disks/b"], ["disks/a"]])
def test_a_disk_that_is_not_mounted_loses_no_output(embedded, model, tmp_path, out, given):
    for seed, disk in enumerate("ab"):
        write_days(tmp_path / "disks" / disk, made_up_rows(30, seed))
    embedded.json("predict", model, tmp_path / "disks", "--out", out)
    shutil.rmtree(tmp_path / "disks/b")
    (tmp_path / "disks/b").mkdir()
    options = ("--out", out, "--drop-missing")
    result = embedded.json("predict", model, *(tmp_path / name for name in given), *options)
    assert (result["rows_removed"], result["rows_missing"]) == (0, 30)
    assert "--drop-missing leaves the rows of" in result["notes"][-1]
    assert "0 rows" in embedded.refusal("predict", model, tmp_path / "disks/b", *options)
    assert len(read(out)) == 60


def test_a_path_that_cannot_be_checked_is_not_gone(embedded, model, lake, out, monkeypatch):
    embedded.json("predict", model, lake, "--out", out)
    copy = shutil.copytree(lake / "day=1", lake.parent / "copy/day=1")

    def closed(method):
        def call(location):
            if location.path.startswith(str(lake / "day=1")):
                raise PermissionError("Permission denied")
            return method(location)

        return call

    for name in ("entry", "children"):
        monkeypatch.setattr(ArrowLocation, name, closed(getattr(ArrowLocation, name)))
    result = embedded.json("predict", model, lake / "day=2", "--out", out, "--drop-missing")
    assert (result["rows_removed"], "cannot be listed" in result["notes"][0]) == (0, True)
    assert "cannot be checked" in embedded.refusal("predict", model, copy, "--out", out)
    assert len(read(out)) == 300


def test_partitions_that_a_query_no_longer_has(spark, model, newer, out):
    def predict(run, days, query="select * from days", **options):
        rows = [(day, "tides", day) for day in days]
        spark.createDataFrame(rows, "id int, text string, day int").createOrReplaceTempView("days")
        result = library.predict(run, f"sql:{query}", out, partition_by="day", **options)
        return result.rows.read, result.rows_removed, result.rows_missing

    predict(model, [1, 2, 3])
    assert predict(newer, [2, 3, 4], only_new=True) == (1, 0, 1)
    options = {"only_new": True, "drop_missing": True}
    assert predict(newer, [2, 3, 4], "select * from days where day = 4", **options) == (0, 0, 0)
    assert predict(newer, [2, 3, 4], where="day > 2", **options) == (0, 1, 0)
    assert ids(out) == [2, 3, 4]


def test_inputs_that_spark_wrote_together_and_one_is_gone(spark, model, tmp_path, out, monkeypatch):
    monkeypatch.setattr("bowspark.pipeline.dataset_scan._MOST_BYTES_TO_COPY", 0)
    gone, _ = (write(tmp_path / f"in/{n}.parquet", made_up_rows(5, n)) for n in (1, 2))
    library.predict(model, tmp_path / "in", out, engine="spark", io="dataframe")
    gone.unlink()
    library.predict(model, tmp_path / "in", out, only_new=True, drop_missing=True)
    assert ids(out) == ids(tmp_path / "in")


def test_a_lake_never_drops_missing_input(embedded, lake, tmp_path, out):
    (config := tmp_path / "shared.toml").write_text("[output]\ndrop_missing = true\n")
    embedded.json("ingest", lake, "--out", out)
    shutil.rmtree(lake / "day=1")
    assert not embedded.json("ingest", lake, "--out", out, "--config", config)["changed"]
    assert "would ignore" in embedded.refusal(
        "ingest", lake, "--out", out, "--set", "output.drop_missing=true"
    )


def places(out):
    return [(row["id"], row["folder"]) for row in read(out)]


def delta_days(table, rows, **options):
    deltalake = pytest.importorskip("deltalake")
    days = [row | {"day": 1 + n % 3} for n, row in enumerate(rows)]
    deltalake.write_deltalake(table, pa.Table.from_pylist(days), partition_by=["day"], **options)
    return deltalake.DeltaTable(table)


@pytest.mark.parametrize("command", ["predict", "ingest"])
def test_a_row_that_an_update_moves_into_the_window(
    bowspark, embedded, model, tmp_path, out, command, monkeypatch
):
    delta_days(tmp_path / "t", made_up_rows(6))
    table = delta_days(tmp_path / "t", made_up_rows(6, seed=1), mode="append")
    call = (command, *[model] * (command == "predict"), tmp_path / "t", "--out", out)
    embedded.json(*call)
    table.optimize.compact(partition_filters=[("day", "<", "3")])
    table.update({"day": "3"}, predicate="id = '0-0'")
    table.delete("id = '1-1'")
    result = bowspark.json(*call, "--where", "day = 3")
    assert (result["rows"]["read"], result["rows_removed"], result["rows_missing"]) == (1, 2, 0)
    live = [(f"{seed}-{n}", f"day={1 + n % 3}") for seed in (0, 1) for n in range(6)]
    live = [("0-0", "day=3"), *(place for place in live[1:] if place[0] != "1-1")]
    assert places(out) == live

    with monkeypatch.context() as patch:  # Each change of a partition is looked at only once.
        patch.delattr("bowspark.pipeline.departures._live_ids")
        assert not embedded.json(*call, "--where", "day = 3")["changed"]
    embedded.json(*call)
    assert places(out) == live


def test_a_lake_does_not_follow_a_great_loss_outside_the_window(embedded, tmp_path, out):
    table = delta_days(tmp_path / "t", made_up_rows(30))
    embedded.json("ingest", tmp_path / "t", "--out", out)
    table.delete("day < 3 and id not in ('0-0', '0-1')")
    call = ("ingest", tmp_path / "t", "--out", out, "--where", "day = 3")
    assert "no longer has most" in embedded.refusal(*call)
    assert embedded.json(*call, "--overwrite")["rows_removed"] == 18


def test_a_table_without_ids_has_lost_the_input_of_dead_files(model, tmp_path, out):
    table = delta_days(tmp_path / "t", [{"text": f"tides {n}"} for n in range(9)])
    library.predict(model, tmp_path / "t", out)
    table.update({"day": "3"}, predicate="text = 'tides 0'")
    assert library.predict(model, tmp_path / "t", out, where="day = 3").rows_missing == 3
    library.predict(model, tmp_path / "t", out, where="day = 3", drop_missing=True)
    assert Counter(folder for _, folder in places(out)) == {"day=2": 3, "day=3": 4}


@pytest.mark.parametrize("name", ["part.parquet", "rewritten.parquet"])
def test_rows_that_leave_a_plain_partition(model, newer, tmp_path, out, name):
    def rows(*numbers):
        return [{"id": number, "text": f"tides {number}"} for number in numbers]

    def predict(**options):
        result = library.predict(newer, lake, out, where="day = 2", only_new=True, **options)
        return result.rows_removed, result.rows_missing

    lake = tmp_path / "lake"
    first = write(lake / "day=1/part.parquet", rows(1, 2, 3, 4, 5))
    library.predict(model, lake, out)
    earlier = first.stat().st_mtime
    first.unlink()
    os.utime(write(lake / "day=1" / name, rows(1, 2)), (earlier + 1,) * 2)
    write(lake / "day=2/part.parquet", rows(1, 3))  # Ids may repeat, so 1 has not moved.
    assert (predict(), predict()) == ((1, 2), (0, 2))
    write(lake / "day=2/late.parquet", rows(4))
    assert (predict(), predict(drop_missing=True), predict()) == ((1, 1), (1, 0), (0, 0))
    assert (places(out), runs(out)) == (places(lake), {current(model).name: 2, newer.name: 3})
    library.predict(newer, lake, out)
    assert places(out) == places(lake)


@pytest.mark.core_spark
def test_a_row_that_moves_between_partitions_of_a_view(spark, model, out, monkeypatch):
    def predict(days, **options):
        rows = [(number, "tides", day) for number, day in enumerate(days)]
        spark.createDataFrame(rows, "id int, text string, day int").createOrReplaceTempView("moves")
        return library.predict(model, "table:moves", out, partition_by="day", **options)

    predict([1, 1, 2, 2])
    assert predict([3, 1, 2, 2], where="day = 3").rows_removed == 1
    assert places(out) == [(0, "day=3"), (1, "day=1"), (2, "day=2"), (3, "day=2")]
    monkeypatch.delattr("bowspark.pipeline.departures._live_ids")
    assert not predict([3, 1, 2, 2], where="day = 3").changed


def follow_and_erase(bowspark, url, delete):
    """Drop a deleted day and erase a row, on storage that has `lake` in three days."""
    bowspark.train(url("lake"), url("models"))
    predict = ("predict", url("models"), url("lake"), "--out", url("predicted"))
    bowspark.json(*predict)
    delete("lake/day=1/part.parquet")
    assert bowspark.json(*predict, "--where", "day = 3")["rows_missing"] == 100
    assert bowspark.json(*predict, "--drop-missing")["rows_removed"] == 100
    assert bowspark.json("erase", url("predicted"), "--id", "0-1")["rows_removed"] == 1
    assert "Purged 1 other run." in bowspark.train(url("lake"), url("models"), "--purge")["notes"]


def test_on_a_filesystem_that_only_hadoop_reaches(spark, lake, tmp_path):
    url = f"viewfs://lake/mount/{tmp_path.name}/{{}}".format
    follow_and_erase(Bowspark(), url, lambda name: (tmp_path / name).unlink())
    assert ids(tmp_path / "predicted") == [own for own in ids(lake) if own != "0-1"]


@pytest.mark.slow
def test_on_s3(embedded, lake, s3):  # noqa: F811
    for file in data_files(lake):
        s3.upload_file(str(file), "lake", str(file.relative_to(lake.parent)))
    follow_and_erase(
        embedded, "s3://lake/{}".format, lambda k: s3.delete_object(Bucket="lake", Key=k)
    )
    keys = [
        own["Key"] for own in s3.list_objects(Bucket="lake", Prefix="predicted/day")["Contents"]
    ]
    assert {key.split("/")[1] for key in keys} == {"day=2", "day=3"}


@pytest.mark.parametrize("name", ["new.csv", "mon.csv"])
def test_a_header_alone_does_not_show_that_input_was_deleted(bowspark, model, tmp_path, out, name):
    drops = tmp_path / "drops"
    drops.mkdir()
    for day in ("mon", "tue"):
        (drops / f"{day}.csv").write_text(f"id,text\n{day}1,wind and sails\n{day}2,garlic {day}\n")
    call = ("predict", model, drops, "--out", out, "--only-new", "--drop-missing")
    bowspark.json(*call)
    for file in drops.iterdir():
        file.unlink()
    (drops / name).write_text("id,text\n")
    staying = ["mon1", "mon2"] * (name == "new.csv") + ["tue1", "tue2"]
    for _ in ("the night", "its retry"):
        result = bowspark.json(*call)
        assert (sorted(ids(out)), result["rows_missing"]) == (staying, len(staying))
        assert "found no data where they came from" in result["notes"][-1]
    (drops / name).write_text("id,text\nwed1,rain and fog\n")
    assert (bowspark.json(*call)["rows_missing"], ids(out)) == (0, ["wed1"])
