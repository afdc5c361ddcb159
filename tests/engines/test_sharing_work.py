"""However work is dealt out, every row is read exactly once."""

import json
from functools import partial

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowspark.engines.spark.session import Session
from bowspark.engines.tasks import Parallelism
from bowspark.lake.inputs.layout import Part, Share
from bowspark.progress import Progress
from bowspark.settings import SparkSettings
from bowspark.states import Total
from tests.calling import Bowspark, sets
from tests.lakes import assert_same_run, current, data_files, made_up_rows, read, write

MB = 2**20
PARALLELISM = st.builds(Parallelism, st.integers(1, 64), st.none() | st.integers(1, 300))
FILES = st.lists(st.tuples(st.integers(0, 3_000 * MB), st.integers(1, 20)), max_size=12)


def items(file, share):
    return [(file, number) for number in share.of_range(50)]


def part(file, size, most_readers):
    return Part(size, most_readers=most_readers), partial(items, file)


@given(FILES, PARALLELISM)
def test_tasks_in_the_order_of_their_numbers_give_every_item_once(files, parallelism):
    tasks = parallelism.tasks([part(n, *file) for n, file in enumerate(files)])

    found = [item for task in sorted(tasks, key=lambda task: task.number) for item in task.read()]
    assert found == [(file, number) for file in range(len(files)) for number in range(50)]
    assert sorted(task.number for task in tasks) == list(range(len(tasks)))
    for file, (_, most_readers) in enumerate(files):
        assert sum(any(f == file for f, _ in task.read()) for task in tasks) <= most_readers


@given(st.lists(st.floats(0, 0.7), max_size=30), st.integers(1, 9))
def test_shares_of_a_stream_lose_nothing_when_its_size_was_misjudged(fractions, count):
    shares = [Share(n / count, (n + 1) / count) for n in range(count)]
    numbers = range(len(fractions))
    found = [n for share in shares for n in share.of_stream(numbers, fractions.__getitem__)]
    assert found == list(numbers)


def test_a_file_that_holds_most_rows_is_shared_evenly():
    parts = [part(n, size * MB, 16) for n, size in enumerate([900, 50, 50])]
    sizes = [task.size() for task in Parallelism(8).tasks(parts)]
    assert len(sizes) == 8
    assert max(sizes) < 1.4 * 125 * MB


def test_reducers_grow_with_the_input_and_not_only_with_the_cores():
    assert [Parallelism(2).reducer_count(mb * MB) for mb in (1, 100, 10_240)] == [1, 2, 40]


WRITERS = {
    "parquet": lambda rows, file: write(file, rows),
    "csv": lambda rows, file: pyarrow.csv.write_csv(pa.Table.from_pylist(rows), file),
    "jsonl": lambda rows, file: file.write_text("".join(json.dumps(row) + "\n" for row in rows)),
    "txt": lambda rows, file: file.write_text("".join(row["text"] + "\n\n" for row in rows)),
}


@pytest.fixture(scope="module")
def long_rows():
    """24 MB, without ids, so that a row's id is its position."""
    return [
        {"text": row["text"] + " " * 8_000, "label": row["label"]} for row in made_up_rows(3000)
    ]


@pytest.mark.parametrize("suffix", WRITERS)
def test_one_large_file_is_read_by_several_tasks(spark, long_rows, suffix, tmp_path):
    WRITERS[suffix](long_rows, file := tmp_path / f"rows.{suffix}")
    on_spark, results = Bowspark(["--engine", "spark"]), {}
    for tasks in (1, 2):
        out = tmp_path / str(tasks)
        results[tasks] = on_spark.json("ingest", file, "--out", out, *sets(spark__partitions=tasks))
        assert len(data_files(out)) == tasks

    assert results[2]["rows"]["read"] == len(long_rows)
    assert results[2]["irregular"] == results[1]["irregular"]
    in_order = [t for f in data_files(tmp_path / "2") for t in pq.read_table(f)["text"].to_pylist()]
    assert in_order == [row["text"] for row in long_rows]
    assert read(tmp_path / "2") == read(tmp_path / "1")


def test_the_number_of_partitions_does_not_change_a_run(on_spark, embedded, tmp_path):
    rows = made_up_rows(400)
    for number in range(20):
        write(tmp_path / f"lake/{number}.parquet", rows[number::20])
    embedded.train(tmp_path / "lake", tmp_path / "one")
    on_spark.train(tmp_path / "lake", tmp_path / "many", *sets(spark__partitions=7))
    assert_same_run(tmp_path / "one", tmp_path / "many")


def test_spark_reshuffles_a_row_group_that_most_cores_would_wait_for(
    spark, embedded, tmp_path, monkeypatch
):
    file = write(tmp_path / "rows.parquet", made_up_rows(400))
    monkeypatch.setattr("bowspark.engines.spark.dataframe.read._LARGE_GROUP_BYTES", 1)
    monkeypatch.setattr(
        "bowspark.engines.spark.session.Session.parallelism", lambda _: Parallelism(4, 4)
    )
    Bowspark(["--engine", "spark", *sets(spark__io="dataframe")]).train(file, tmp_path / "spread")
    embedded.train(file, tmp_path / "one")

    assert len(list((tmp_path / "spread").glob("counts/*/*.parquet"))) == 4
    assert_same_run(tmp_path / "one", tmp_path / "spread")


@pytest.mark.core_spark
def test_a_share_without_a_row_group_is_empty(tmp_path):
    with write(tmp_path / "one.parquet", a=[1]).open("rb") as stream:
        halves = [list(share.of_parquet(stream, 1)) for share in (Share(0, 0.5), Share(0.5, 1))]
    assert list(map(len, halves)) == [1, 0]


@pytest.mark.core_spark
def test_small_files_of_a_large_partition_get_several_writers(spark, lake, out, monkeypatch):
    monkeypatch.setattr("bowspark.lake.inputs.corpus._BYTES_FOR_A_WRITER", 500)
    monkeypatch.setattr("bowspark.engines.spark.dataframe.write_files._MOST_MIXED_PARTITIONS", 2)
    spark.conf.set("spark.sql.adaptive.enabled", "false")  # It would join such tiny tasks again.
    try:
        Bowspark(["--engine", "spark", *sets(spark__io="dataframe")]).train(lake, out)
    finally:
        spark.conf.unset("spark.sql.adaptive.enabled")
    assert len(data_files(current(out) / "vectors/day=1")) > 1
    assert len(read(current(out) / "vectors")) == 300


def test_a_worker_loads_large_work_once_for_all_its_tasks(spark):
    ballast, seen = bytes(2**21), []

    def work(item):
        seen.append(item)
        yield item, Total(len(seen) + len(ballast[:0]))

    found = Session(SparkSettings(), Progress()).collect(range(12), work)
    assert sorted(found) == list(range(12))
    assert max(state.value for state in found.values()) > 1


def test_work_that_workers_keep_still_reports_every_task(spark, embedded, lake, out, monkeypatch):
    monkeypatch.setattr("bowspark.engines.spark.jobs._LEAST_BROADCAST_BYTES", 0)
    frames = Bowspark(["--engine", "spark", *sets(spark__io="dataframe", spark__partitions=6)])
    frames.train(lake, out / "frames")
    embedded.train(lake, out / "embedded")
    assert_same_run(out / "frames", out / "embedded")
