"""What `ingest`, `predict` and `transform` replace, keep and refuse."""

import datetime
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bowspark as library
from bowspark.errors import InputError
from bowspark.lake.sink import Sink
from tests.lakes import current, data_files, made_up_rows, read, snapshot, write, write_days

FORMAT_1 = Path(__file__).parent / "format_1_datasets"
FORMAT_1_MODEL = Path(__file__).parent / "format_1"


def save(file, content):
    """Each version gets its own time, even within one tick of the clock."""
    file.parent.mkdir(parents=True, exist_ok=True)
    earlier = file.stat().st_mtime if file.exists() else 0
    file.write_text(content)
    os.utime(file, (max(file.stat().st_mtime, earlier + 1),) * 2)
    return file


def export(file, texts, with_ids=False):
    """A CSV file whose ids, if it has any, start at 1."""
    lines = [f"{n},{text},a" if with_ids else f"{text},a" for n, text in enumerate(texts, 1)]
    return save(file, "\n".join(["id," * with_ids + "text,label", *lines, ""]))


def some(name, count=4):
    return [f"{name} tides {number}" for number in range(count)]


def values(folder, column="text"):
    return sorted(row[column] for row in read(folder))


def rows_on_disk(folder):
    return {file: file.read_bytes() for file in data_files(folder)}


def assert_distinct_ids(folder):
    assert len(set(values(folder, "id"))) == len(read(folder))


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    return library.train(made_up_rows(60, seed=5), tmp_path_factory.mktemp("newer")).run


@pytest.mark.core_spark
def test_two_spark_frames_are_both_ingested(spark, out):
    first, second = (spark.createDataFrame(made_up_rows(50, seed)) for seed in (1, 2))
    library.ingest(first, out)
    assert library.ingest(second, out).rows_removed == 0
    assert library.ingest(first.repartition(3), out).changed is False
    assert values(out, "id") == sorted(f"{seed}-{n}" for seed in (1, 2) for n in range(50))


def test_a_frame_is_known_by_its_rows(out):
    table = pa.table({"text": some("first", 9), "stars": [None, *range(8)]})
    library.ingest(table, out)
    padded = pa.concat_tables([table, table]).combine_chunks()
    for same in (pa.concat_tables([table[:4], table[4:]]), padded[9:], padded[:9]):
        assert library.ingest(same, out).changed is False
    library.ingest(table.take(list(range(8, -1, -1))), out)
    library.ingest({"text": some("second")}, out)
    assert values(out, "id") == list(range(13))

    grown = {"text": some("second", 5)}
    with pytest.raises(InputError, match=r"an earlier frame.*--overwrite.*--append"):
        library.ingest(grown, out)
    assert library.ingest(grown, out, overwrite=True).rows_removed == 4
    assert values(out) == some("first", 9) + some("second", 5)


def test_frames_that_share_only_their_texts_are_both_kept(out):
    for ids in ([1, 2], [3, 4]):
        library.ingest({"id": ids, "text": ["tea", "figs"]}, out)
    assert values(out, "id") == [1, 2, 3, 4]


def test_an_inbox_that_is_emptied(bowspark, tmp_path, out):
    inbox = tmp_path / "inbox"
    save(inbox / "spam/a.txt", "win cash")
    save(inbox / "spam/b.txt", "free prize")
    bowspark.json("ingest", inbox, "--out", out)
    (inbox / "spam/a.txt").unlink()
    save(inbox / "spam/b.txt", "free prizes")
    save(inbox / "spam/c.txt", "win cash")
    assert bowspark.json("ingest", inbox, "--out", out)["rows_removed"] == 1
    assert [(row["id"], row["text"]) for row in read(out)] == [
        ("spam/a.txt", "win cash"),
        ("spam/b.txt", "free prizes"),
        ("spam/c.txt", "win cash"),
    ]


def test_a_document_that_moves_to_another_class(embedded, tmp_path, out):
    wrong = save(tmp_path / "inbox/ham/a.txt", "win cash")
    save(tmp_path / "inbox/spam/b.txt", "free prize")
    embedded.json("ingest", tmp_path / "inbox", "--out", out)
    wrong.rename(tmp_path / "inbox/spam/a.txt")
    result = embedded.json("ingest", tmp_path / "inbox", "--out", out)
    assert (result["files"], values(out, "label")) == ({"read": 1, "reused": 1}, ["spam"] * 2)


@pytest.mark.parametrize("mishap", ["lost ledger", "renamed folder", "foreign folder"])
def test_files_that_the_ledger_does_not_name_stay(bowspark, embedded, tmp_path, out, mishap):
    first = export(tmp_path / "in/day=1/a.csv", some("first"))
    embedded.json("ingest", first, "--out", out)
    if mishap == "lost ledger":
        (out / "_ledger.json").unlink()
    elif mishap == "renamed folder":
        (out / "day=1").rename(out / "day=01")
    else:
        foreign = export(tmp_path / "other/day=7/a.csv", some("foreign"))
        embedded.json("ingest", foreign, "--out", tmp_path / "other lake")
        shutil.copytree(tmp_path / "other lake/day=7", out / "day=7")
    (out / "_SUCCESS").unlink()
    before, texts = rows_on_disk(out), values(out)

    second = export(tmp_path / "later/day=1/a.csv", some("second"))
    assert bowspark.json("ingest", second, "--out", out)["rows_removed"] == 0
    assert rows_on_disk(out).items() > before.items()
    if mishap == "lost ledger":
        assert "does not record" in embedded.refusal("ingest", first, "--out", out)
    else:
        assert embedded.json("ingest", first, "--out", out)["changed"] is False
    assert values(out) == texts + some("second")
    assert_distinct_ids(out)


def test_predictions_without_their_ledger_are_not_doubled(embedded, model, lake, out):
    embedded.json("predict", model, lake, "--out", out)
    (out / "_ledger.json").unlink()
    before = rows_on_disk(out)
    assert "does not record" in embedded.refusal(
        "predict", model, lake, "--out", out, "--overwrite"
    )
    assert rows_on_disk(out) == before


def test_a_deleted_partition_leaves_a_readable_lake(embedded, lake, tmp_path, out):
    embedded.json("ingest", lake, "--out", out, "--partition-by", "label")
    shutil.rmtree(out / "day=1/by_label=cooking")
    (out / "_SUCCESS").unlink()
    embedded.json("ingest", lake / "day=2", "--out", out, "--partition-by", "label")
    assert (out / "_SUCCESS").exists()
    embedded.json("ingest", lake, "--out", out, "--partition-by", "label")
    assert values(out, "id") == values(lake, "id")


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_daily_export(bowspark, tmp_path, out, with_ids):
    file = tmp_path / "export.csv"
    ingest = ("ingest", export(file, some("mon"), with_ids), "--out", out)
    bowspark.json(*ingest)
    export(file, some("tue"), with_ids)
    before = snapshot(out)
    message = bowspark.refusal(*ingest)
    assert ("--append" in message, "--overwrite" in message, snapshot(out)) == (True, True, before)
    assert bowspark.json(*ingest, "--append")["rows_removed"] == 0
    assert values(out) == some("mon") + some("tue")
    if not with_ids:
        assert_distinct_ids(out)


def test_append_doubles_nothing_on_a_retry(embedded, tmp_path, out):
    ingest = ("ingest", tmp_path / "export.csv", "--out", out, "--append")
    for day in ("mon", "tue", "tue", "mon"):  # A retry may fetch the file again.
        export(tmp_path / "export.csv", some(day, 1))
        embedded.json(*ingest)
        assert embedded.json(*ingest)["changed"] is False
    assert values(out) == some("mon", 1) + some("tue", 1)
    assert_distinct_ids(out)


def test_overwrite_removes_only_the_latest_rows_of_that_file(embedded, tmp_path, out):
    embedded.json("ingest", export(tmp_path / "other.csv", some("kept")), "--out", out)
    for day, flag in [("mon", "--append"), ("wrong", "--append"), ("tue", "--overwrite")]:
        shown = embedded.call("ingest", export(tmp_path / "a.csv", some(day)), "--out", out, flag)
    assert "Removed   4 earlier rows" in shown.out
    assert values(out) == some("kept") + some("mon") + some("tue")


def test_a_grown_or_corrected_file_needs_no_flag(embedded, tmp_path, out):
    texts = some("row", 500)
    for version in (texts[:300], texts, ["mended", *texts[1:450]]):
        result = embedded.json("ingest", export(tmp_path / "a.csv", version), "--out", out)
        assert values(out) == sorted(version)
    assert (result["rows_removed"], values(out, "id")[0]) == (500, "a.csv#10")
    export(tmp_path / "a.csv", texts[:100])
    assert "many of the 450 rows" in embedded.refusal("ingest", tmp_path / "a.csv", "--out", out)


@pytest.mark.core_spark
def test_rows_that_share_a_file_with_replaced_ones_are_carried_over(bowspark, tmp_path, out):
    seen = pa.scalar(datetime.datetime(9999, 12, 31), pa.timestamp("us", "UTC"))

    def version(name, count):  # Every file has the same ids.
        columns = {"id": range(count), "text": some(name, count), "seen": pa.repeat(seen, count)}
        labels = ["x", "y"] * (count // 2)
        return write(tmp_path / f"in/{name}.parquet", **columns, label=labels, kind=labels)

    gone, _, _ = (version(name, 4) for name in "abc")
    bowspark.json("ingest", tmp_path / "in", "--out", out, "--partition-by", "kind")
    assert len(data_files(out)) == 2
    gone.unlink()
    for name, count in [("b", 6), ("c", 8)]:
        result = bowspark.json(
            "ingest", version(name, count), "--out", out, "--partition-by", "kind"
        )
        assert result["rows_removed"] == 4
    assert values(out) == some("a") + some("b", 6) + some("c", 8)
    table = pq.read_table(out)
    assert table.column_names == ["id", "text", "label", "seen", "kind"]
    assert set(table["seen"].to_pylist()) == {seen.as_py()}


def test_inputs_that_spark_wrote_together_are_replaced_together(
    spark, model, newer, tmp_path, out, monkeypatch
):
    monkeypatch.setattr("bowspark.pipeline.dataset_scan._MOST_BYTES_TO_COPY", 0)
    first, second = (write(tmp_path / f"in/{n}.parquet", made_up_rows(5, n)) for n in (1, 2))
    library.predict(model, tmp_path / "in", out, engine="spark", io="dataframe")
    assert library.predict(model, first, out).changed is False
    with pytest.raises(InputError, match=r"2\.parquet.*Give those too.*--overwrite"):
        library.predict(newer, first, out)
    assert library.predict(newer, [first, second], out).rows_removed == 10
    assert len(read(out)) == 10


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("eu/day=1/a.csv", "us/day=1/a.csv")])
def test_predictions_of_other_input_stay(bowspark, model, tmp_path, out, names):
    for name in names:
        given = export(tmp_path / "in" / name, some(name))
        result = bowspark.json("predict", model, given, "--out", out, "--keep", "text")
    assert (result["rows_removed"], values(out)) == (0, some(names[0]) + some(names[1]))
    assert_distinct_ids(out)
    result = bowspark.json("predict", model, given, "--out", out, "--keep", "text", "--overwrite")
    assert (result["rows_removed"], values(out)) == (4, some(names[1]))


def test_predictions_of_two_pandas_frames(bowspark, model, out):
    options = {"engine": bowspark.options[1], "keep": ["text"]}
    options["io"] = "dataframe" if "spark.io=dataframe" in bowspark.options else "auto"
    for name in ("first", "second", "first"):
        found = library.predict(model, pd.DataFrame({"text": some(name)}), out, **options)
        assert found.to_pandas().text.tolist() == some(name)
    assert values(out) == some("first") + some("second")
    assert_distinct_ids(out)


def test_a_new_model_leaves_the_rows_of_a_vanished_file(bowspark, model, newer, tmp_path, out):
    gone, _ = (write(tmp_path / f"in/{n}.parquet", made_up_rows(5, n)) for n in (1, 2))
    bowspark.json("predict", model, tmp_path / "in", "--out", out)
    gone.unlink()
    write(tmp_path / "in/3.parquet", made_up_rows(5, 3))
    assert bowspark.json("predict", newer, tmp_path / "in", "--out", out)["rows_removed"] == 5
    runs = [current(model).name] * 5 + [Path(newer).name] * 10
    assert [row["model_run"] for row in read(out)] == runs


@pytest.mark.parametrize("command", ["predict", "transform", "ingest"])
@pytest.mark.parametrize("columns", [["id", "text"], ["text"]], ids=["own ids", "made ids"])
def test_a_compacted_or_moved_lake_is_not_doubled(embedded, model, tmp_path, out, command, columns):
    lake, rows = tmp_path / "lake", [{c: row[c] for c in columns} for row in made_up_rows(400)]
    start = (command,) if command == "ingest" else (command, model)

    def rewrite(name, rows, files):
        shutil.rmtree(lake, ignore_errors=True)
        for number in range(files):
            write(lake / f"day=1/{name}-{number}.parquet", rows[number::files])

    rewrite("first", rows[:300], 3)
    embedded.json(*start, lake, "--out", out)
    rewrite("second", rows[:300], 2)
    write(lake / "day=1/late.parquet", rows[300:350])
    assert embedded.json(*start, lake, "--out", out)["rows_removed"] == 300
    ids = values(out, "id")
    assert len(ids) == 350

    lake = lake.rename(tmp_path / "moved")
    embedded.json(*start, lake, "--out", out)
    assert values(out, "id") == ids

    rewrite("third", rows[1:], 1)  # One row has gone, so these are not the same rows.
    assert "--overwrite" in embedded.refusal(*start, lake, "--out", out)
    assert values(out, "id") == ids
    assert embedded.json(*start, lake, "--out", out, "--overwrite")["rows_removed"] == 350
    assert len(read(out)) == 399


def test_a_partition_that_spark_overwrites(on_spark, spark, model, newer, tmp_path, out):
    frame, lake = spark.createDataFrame(made_up_rows(100)), tmp_path / "lake"
    for files, run in [(3, model), (1, newer)]:
        frame.repartition(files).write.parquet(str(lake / "day=1"), mode="overwrite")
        on_spark.json("predict", run, lake, "--out", out)
    assert values(out, "model_run") == [Path(newer).name] * 100


@pytest.mark.parametrize("command", ["predict", "ingest"])
def test_executors_that_do_not_share_the_folder(
    bowspark, embedded, model, tmp_path, out, monkeypatch, command
):
    start = (command,) if command == "ingest" else (command, model)
    call = (*start, export(tmp_path / "a.csv", some("row")), "--out", out)
    embedded.json(*call)
    export(tmp_path / "a.csv", some("row", 5))
    before, written = snapshot(out), Sink.written

    def on_another_disk(sink):
        sink.folder.delete()
        return written(sink)

    with monkeypatch.context() as patch:
        patch.setattr(Sink, "written", on_another_disk)
        assert "do not share" in bowspark.refusal(*call)
    assert snapshot(out) == before
    assert embedded.json(*call)["rows"]["read"] == 5


def test_a_link_is_the_file_that_it_leads_to(bowspark, tmp_path, out):
    file = export(tmp_path / "in/a.csv", some("row"))
    (tmp_path / "link").symlink_to(tmp_path / "in")
    (tmp_path / "latest.csv").symlink_to(file)
    names = ("link", "in", "latest.csv")
    changed = [bowspark.json("ingest", tmp_path / name, "--out", out)["changed"] for name in names]
    assert (changed, values(out)) == ([True, False, False], some("row"))


def test_files_of_one_name_get_distinct_ids(bowspark, tmp_path, out):
    for day, count in [("mon", 1), ("tue", 1), ("tue", 2)]:
        bowspark.json(
            "ingest", export(tmp_path / day / "export.csv", some("a", count)), "--out", out
        )
    assert values(out, "id") == ["export.csv#2", "tue/export.csv#2", "tue/export.csv#3"]


@pytest.mark.parametrize("given", ["in", "in/a.csv"])
def test_an_emptied_file_is_a_change(bowspark, embedded, model, tmp_path, out, given):
    for name in "ab":
        export(tmp_path / f"in/{name}.csv", some(name))
    predicted = ("--out", tmp_path / "p", "--keep", "text")
    embedded.json("ingest", tmp_path / "in", "--out", out)
    embedded.json("predict", model, tmp_path / "in", *predicted)
    save(tmp_path / "in/a.csv", "")
    assert "--overwrite" in bowspark.refusal("ingest", tmp_path / given, "--out", out)
    assert bowspark.json("ingest", tmp_path / given, "--out", out, "--overwrite")["changed"]
    assert bowspark.json("predict", model, tmp_path / given, *predicted)["rows_removed"] == 4
    assert values(out) == values(tmp_path / "p") == some("b")
    assert "0 rows" in embedded.refusal("ingest", save(tmp_path / "new.csv", ""), "--out", out)


def test_a_kept_column_has_one_type(bowspark, embedded, tmp_path, out):
    first = write(tmp_path / "a.parquet", text=["tea"], stars=[5])
    second = write(tmp_path / "b.parquet", text=["figs"], stars=["five"], town=["Oslo"])
    bowspark.json("ingest", first, "--out", out)
    assert "'stars' is string in this input but int64" in bowspark.refusal(
        "ingest", second, "--out", out
    )
    embedded.json("ingest", second, "--out", out, "--keep", "town")
    assert [(row["text"], row.get("stars")) for row in read(out)] == [("tea", 5), ("figs", None)]
    assert pq.read_table(out).num_rows == 2


def test_the_ledger_does_not_grow_with_the_rows(embedded, tmp_path):
    for count in (600, 60_000):
        lake = write_days(tmp_path / f"in{count}", made_up_rows(count))
        embedded.json("ingest", lake, "--out", tmp_path / str(count))
    small, large = ((tmp_path / f"{n}/_ledger.json").stat().st_size for n in (600, 60_000))
    assert large < 1.05 * small


@pytest.fixture
def old(tmp_path):
    """Data sets that version 0.2.0 wrote, beside the inputs that it made them from."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "old")
    for ledger in folder.glob("*/_ledger.json"):
        assert json.loads(ledger.read_text())["format_version"] == 1
        ledger.write_text(ledger.read_text().replace('"/data/', f'"{folder}/'))
    return folder


def test_predictions_of_format_1(bowspark, old):
    before, days, out = read(old / "predictions"), old / "inputs/days", old / "predictions"
    write(days / "day=2/late.parquet", made_up_rows(2, seed=8))
    write(days / "day=3/new.parquet", made_up_rows(2, seed=9))
    assert bowspark.json("predict", FORMAT_1_MODEL, days, "--out", out)["rows_removed"] == 8
    assert len(read(out)) == 12
    for row, earlier in zip(read(out), before, strict=False):
        assert row == earlier | {"probability": pytest.approx(earlier["probability"])}


def test_vectors_of_format_1_whose_ids_were_made(embedded, old):
    """Nothing shows which rows they are, so they go only when the user says so."""
    before = read(old / "vectors")
    transform = ("transform", FORMAT_1_MODEL, old / "inputs/plain", "--out", old / "vectors")
    assert "--overwrite" in embedded.refusal(*transform)
    assert read(old / "vectors") == before
    assert embedded.json(*transform, "--overwrite")["rows_removed"] == 8
    assert read(old / "vectors") == before


def test_a_lake_of_format_1(embedded, old):
    before, inputs, out = read(old / "lake"), old / "inputs", old / "lake"
    assert len(before) == 19
    for name in ("plain", "keyed", "inbox"):
        embedded.json("ingest", inputs / name, "--out", out, "--append")
    assert read(out) == before


def test_a_lake_of_format_1_can_be_added_to(bowspark, old):
    before, inputs, out = values(old / "lake"), old / "inputs", old / "lake"
    (inputs / "plain/b.csv").unlink()
    grown = save(inputs / "plain/a.csv", (inputs / "plain/a.csv").read_text() + "grown,a\n")
    (inputs / "inbox/cooking/a.txt").unlink()
    save(inputs / "inbox/cooking/d.txt", "arrived")
    for given in (grown, inputs / "inbox", export(inputs / "other/b.csv", ["namesake"])):
        bowspark.json("ingest", given, "--out", out)
    assert values(out) == sorted([*before, "grown", "arrived", "namesake"])
    assert_distinct_ids(out)


def test_inputs_with_ids_that_format_1_holds_together(embedded, old):
    before, keyed, out = values(old / "lake"), old / "inputs/keyed", old / "lake"
    save(keyed / "c.csv", (keyed / "c.csv").read_text() + "new,grown,a\n")
    assert "Give those too" in embedded.refusal("ingest", keyed / "c.csv", "--out", out)
    embedded.json("ingest", keyed, "--out", out)
    assert values(out) == sorted([*before, "grown"])


def test_frames_of_format_1(old):
    library.ingest(pd.DataFrame({"text": ["fog and frost", "sunny morning"]}), old / "frames")
    library.ingest(pd.DataFrame({"text": ["thunder"]}), old / "frames")
    assert [row["text"] for row in read(old / "frames")] == [
        "fog and frost",
        "sunny morning",
        "thunder",
    ]
    assert_distinct_ids(old / "frames")


def test_a_killed_run_of_format_1_is_finished(embedded, old):
    out, before = old / "predictions", read(old / "predictions")
    (file,) = data_files(out / "day=2")
    run = file.stem.removeprefix("part-00000-001-")
    (out / f"_staging/{run}/day=2").mkdir(parents=True)
    file.rename(out / f"_staging/{run}/day=2/part-00000-001.parquet")
    (out / "_SUCCESS").unlink()
    embedded.json("predict", FORMAT_1_MODEL, old / "inputs/days/day=1", "--out", out)
    assert values(out, "id") == [row["id"] for row in before]
    assert (out / "_SUCCESS").exists()


def tickets(file, numbers, *, ids=True, text="ticket {}", label="a"):
    """An export with 20 tickets a day."""
    lines = (f"{n}," * ids + f"{text.format(n)},{label},{n // 20}\n" for n in numbers)
    return save(file, "id," * ids + "text,label,day\n" + "".join(lines))


@pytest.mark.parametrize(
    ("first", "then", "form", "options"),
    [
        (range(20), range(20, 40), {"text": "please reset my password"}, []),
        (range(20), range(20, 40), {"text": "reset", "ids": False}, ["--partition-by", "day"]),
        (range(140), range(20, 160), {}, []),
        (range(140), range(20, 160), {"ids": False}, []),
        (range(1800), range(20, 1820), {}, ["--partition-by", "day"]),
    ],
)
def test_a_window_that_moves_on_is_no_correction(
    embedded, tmp_path, out, first, then, form, options
):
    ingest = ("ingest", tickets(tmp_path / "e.csv", first, **form), "--out", out, *options)
    embedded.json(*ingest)
    tickets(tmp_path / "e.csv", then, **form)
    assert "--overwrite" in embedded.refusal(*ingest)
    assert len(read(out)) == len(first)


def test_a_correction_may_drop_a_few_rows_but_not_the_labels(bowspark, tmp_path, out):
    ingest = ("ingest", tickets(tmp_path / "e.csv", range(100)), "--out", out)
    bowspark.json(*ingest)
    tickets(tmp_path / "e.csv", range(3, 120), label="b")
    assert bowspark.json(*ingest)["rows_removed"] == 100
    tickets(tmp_path / "e.csv", range(3, 120), label="")
    assert "lost most of the labels" in bowspark.refusal(*ingest)
    assert values(out, "label") == ["b"] * 117


def test_a_lake_that_its_user_compacted_is_not_doubled(embedded, tmp_path, out):
    ingest = ("ingest", tickets(tmp_path / "e.csv", range(50)), "--out", out)
    embedded.json(*ingest)
    data_files(out)[0].rename(out / "all.parquet")
    assert "already" in embedded.refusal(*ingest)
    embedded.json("ingest", tickets(tmp_path / "f.csv", range(50, 60)), "--out", out)
    assert len(read(out)) == 60


def test_rows_that_come_again_in_part_are_not_doubled(embedded, tmp_path, out):
    inbox = ("ingest", tmp_path / "in", "--out", out)
    first = tickets(tmp_path / "in/a.csv", range(1000))
    embedded.json(*inbox)
    first.unlink()
    tickets(tmp_path / "in/b.csv", range(700, 1100))
    assert "seems to repeat" in embedded.refusal(*inbox)

    daily = ("ingest", tickets(tmp_path / "e.csv", range(100)), "--out", tmp_path / "daily")
    embedded.json(*daily)
    tickets(tmp_path / "e.csv", range(100, 200))
    embedded.json(*daily, "--append")
    embedded.json(*daily, "--append", "--keep", "text")
    assert len(read(tmp_path / "daily")) == 200
    tickets(tmp_path / "e.csv", range(250))
    assert "seems to repeat" in embedded.refusal(*daily)
    embedded.json(*daily, "--overwrite")
    assert len(read(tmp_path / "daily")) == 250


def test_vectors_that_are_partly_gone_are_not_exported_or_searched(embedded, lake, tmp_path, out):
    embedded.train(lake, out)
    shutil.rmtree(current(out) / "vectors/day=2")
    assert "damaged" in embedded.refusal("export", out, tmp_path / "v.npz")
    assert "damaged" in embedded.refusal("search", out, "tides")


@pytest.mark.parametrize("command", ["ingest", "predict"])
def test_another_filter_does_not_remove_rows(embedded, model, tmp_path, out, command):
    data = tickets(tmp_path / "e.csv", range(60))
    call = (command, *[model] * (command == "predict"), data, "--out", out, "--where")
    embedded.json(*call, "day = 0")
    assert "leaves some of them out" in embedded.refusal(*call, "day = 1")
    assert embedded.json(*call, "day <= 1")["rows_removed"] == 20
    embedded.json(*call, "day = 2", "--append")
    assert len(read(out)) == 60


def test_another_query_does_not_remove_rows(spark, model, out):
    library.predict(model, "sql:select 1 id, 'tides' text", out)
    with pytest.raises(InputError, match="leaves some of them out"):
        library.predict(model, "sql:select 2 id, 'garlic' text", out)
    library.predict(model, "sql:select 2 id, 'garlic' text", out, append=True)
    assert values(out, "id") == [1, 2]


def test_a_lake_never_follows_a_moving_window(embedded, tmp_path, out):
    days = [datetime.date.today() - datetime.timedelta(n % 8) for n in range(16)]
    data = write(tmp_path / "d.parquet", id=range(16), text=some("row", 16), day=days)
    ingest = ("ingest", data, "--out", out, "--where", "day >= today - 4")
    kept = embedded.json(*ingest)["rows"]["read"]
    earlier = [day - datetime.timedelta(1) for day in days]  # As if a day had passed.
    write(data, id=range(16), text=some("row", 16), day=earlier)
    assert "leaves some of them out" in embedded.refusal(*ingest)
    assert len(read(out)) == kept


@pytest.mark.parametrize("command", ["ingest", "predict"])
def test_a_filter_drops_no_rows_of_a_compacted_table(embedded, model, tmp_path, out, command):
    deltalake = pytest.importorskip("deltalake")
    for part in range(4):
        rows = {"id": range(5 * part, 5 * part + 5), "text": some(part, 5), "stars": [part] * 5}
        deltalake.write_deltalake(tmp_path / "t", pa.table(rows), mode="append")
    call = (command, *[model] * (command == "predict"), tmp_path / "t", "--out", out)
    embedded.json(*call)
    deltalake.DeltaTable(tmp_path / "t").optimize.compact()
    assert "leaves some of them out" in embedded.refusal(*call, "--where", "stars >= 1")
    assert embedded.json(*call)["rows_removed"] == len(read(out)) == 20


def test_ids_that_leave_a_partition_of_a_query_empty_are_not_doubled(spark, model, out):
    def predict(rows, **options):
        spark.createDataFrame(rows, "id int, text string, day int").createOrReplaceTempView(
            "moving"
        )
        library.predict(model, "sql:select * from moving", out, partition_by="day", **options)
        return [(row["id"], row["folder"]) for row in read(out)]

    predict([(1, "tides", 1), (2, "fog", 2), (3, "keel", 2), (4, "broth", 4)])
    moved = [(1, "tides again", 3), (2, "fog", 2), (3, "keel", 2)]
    assert predict(moved) == [(1, "day=3"), (2, "day=2"), (3, "day=2"), (4, "day=4")]
    with pytest.raises(InputError, match="seems to repeat"):
        predict([moved[0], (2, "fog again", 3)])
    assert predict([moved[0], (2, "fog", 3)], overwrite=True) == [
        (1, "day=3"),
        (2, "day=3"),
        (4, "day=4"),
    ]
