"""Random tables, as other tools write them, read back cell for cell or name the option to give."""

import csv
import random
import re

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bowspark.errors import InputError
from tests.lake.test_delimited import table_of

WORDS = ["tea", "figs", "Review", "text", "café", "東京", "7", "0.5", "NA"]
MARKS = [*',,;|\t\n\n"""\\\\\'# ', '""', "\\\\", '\\"', '", "', ", ", "\r", "\r\n", "\\N", "\\n"]
NAMES = [["id", "text", "label"], ["key", "Summary", "Status"], ["n", "a b", "c_d"]]


def random_table(seed):
    """A header and rows. A table has few kinds of marks, so that it gives few clues."""
    rng = random.Random(seed)
    marks = rng.sample(MARKS, rng.choice([0, 1, 2, 3, 5, len(MARKS)]))

    def text():
        pieces = rng.choices(WORDS + [" "] * 3 + marks * 3, k=rng.randint(1, 7))
        return "".join(pieces).strip() or "tea"  # Spark's writer would strip it.

    count = rng.choice([1, 2, 3, 10, 40])
    rows = [[str(n + 1), text(), rng.choice(["ham", "spam", "", text()])] for n in range(count)]
    columns = rng.choice([[0, 1, 2], [0, 2, 1], [0, 1]])
    names = rng.choice(NAMES)
    return [names[n] for n in columns], [[row[n] for n in columns] for row in rows]


def with_csv(file, names, rows):
    with file.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, "excel-tab" if ".tsv" in file.name else "excel").writerows(
            [names, *rows]
        )


def with_pandas(file, names, rows):
    pd.DataFrame(rows, columns=names).to_csv(file, index=False)


def with_polars(file, names, rows):
    pl.DataFrame(rows, schema=names, orient="row").write_csv(file)


def with_duckdb(file, names, rows):
    table = pa.table(list(zip(*rows, strict=True)), names)
    duckdb.from_arrow(table).write_csv(str(file))


def check(file, names, rows, options):
    """Assert that the file reads back, and return whether that took one of the options."""
    expected = [[re.sub("\r\n?", "\n", cell) for cell in row] for row in rows]
    content, needed = file.read_bytes(), {}
    while True:
        try:
            assert table_of(content, file.name, **needed) == (names, expected), content
            return bool(needed)
        except InputError as error:
            option = re.search(r"line \d+ .*?--(\w+)", str(error))[1]
            assert option not in needed, content
            needed[option] = options[option]


@pytest.mark.parametrize(
    ("write", "endings"),
    [
        (with_csv, [".csv", ".tsv"]),
        (with_pandas, [".csv", ".csv.gz", ".csv.bz2", ".csv.xz", ".zip", ".csv.tar.gz", ".tar"]),
        (with_polars, [".csv"]),
        (with_duckdb, [".csv", ".csv.gz", ".csv.zst"]),
    ],
)
def test_tables_from_python(tmp_path, write, endings):
    refused = 0
    for seed in range(150):
        names, rows = random_table(seed)
        file = tmp_path / f"{seed}{endings[seed % len(endings)]}"
        write(file, names, rows)
        refused += check(file, names, rows, {"quote": '"', "escape": "none"})
    assert refused < 15


@pytest.mark.core_spark
def test_tables_from_spark(spark, tmp_path):
    tables = {seed: random_table(seed)[1] for seed in range(120)}
    refused = 0
    for number, codec in enumerate(["none", "gzip", "bzip2", "deflate"]):
        own = {s: rows for s, rows in tables.items() if s % 4 == number and len(rows[0]) == 3}
        rows = [(seed, *row) for seed, rows in own.items() for row in rows]
        frame = spark.createDataFrame(pd.DataFrame(rows, columns=["seed", "a", "b", "c"]))
        ordered = frame.coalesce(1).sortWithinPartitions("seed", frame.a.cast("int"))
        ordered.write.partitionBy("seed").csv(str(tmp_path / codec), compression=codec)
        for seed, rows in own.items():
            (file,) = (tmp_path / codec / f"seed={seed}").glob("part-*")
            options = {"quote": '"', "escape": "\\", "delimiter": ","}
            refused += check(file, ["1", "2", "3"], rows, options)
    assert refused < 12
