"""Write small lakes, and read what bowspark made of them."""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from bowspark import load

CORPORA = Path(__file__).parent.parent.parent / "shared" / "data"
TOPICS = {
    "cooking": "onions simmering broth baked bread knives roasting garlic butter sauces",
    "sailing": "anchors tides rigging harbour sailed keel winds masts knots charts",
    "weather": "clouds raining frost storms forecast winds thunder drizzle sunny fog",
}
SHARED_WORDS = "today people morning really little maybe not the and of café 東京"


def made_up_rows(count, seed=0):
    rng = random.Random(seed)
    rows = []
    for number in range(count):
        label = rng.choice(list(TOPICS))
        words = rng.choices(TOPICS[label].split(), k=rng.randint(1, 4))
        words += rng.choices(" ".join(TOPICS.values()).split(), k=2)
        words += [*rng.choices(SHARED_WORDS.split(), k=3), f"code{rng.randrange(200)}"]
        rng.shuffle(words)
        rows.append({"id": f"{seed}-{number}", "text": " ".join(words), "label": label})
    return rows


def write(file, rows=None, **columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns) if rows is None else pa.Table.from_pylist(rows), file)
    return file


def write_days(folder, rows, days=3):
    for day in range(days):
        write(folder / f"day={day + 1}" / "part.parquet", rows[day::days])
    return folder


def data_files(folder):
    files = sorted(Path(folder).rglob("*.parquet"))
    return [f for f in files if not any(p[0] in "._" for p in f.relative_to(folder).parts)]


def read(folder):
    """The rows of a data set, in the order of their ids, each with the `folder` that it is in."""
    rows = [
        row | {"folder": str(file.parent.relative_to(folder))}
        for file in data_files(folder)
        for row in pq.ParquetFile(file).read().to_pylist()
    ]
    return sorted(rows, key=lambda row: row.get("id", row.get("index")))


def current(out):
    return out / json.loads((out / "current.json").read_text())["path"]


def terms(out):
    return [row["term"] for row in read(current(out) / "vocabulary")]


def vectors(out):
    return read(current(out) / "vectors")


def matrix(rows):
    features = [row["features"] for row in rows]
    offsets = np.cumsum([0, *(len(f["indices"]) for f in features)])
    values, indices = (
        np.concatenate([f[name] for f in features]) for name in ("values", "indices")
    )
    return csr_matrix((values, indices, offsets), shape=(len(rows), features[0]["size"]))


def assert_close(ours, theirs, tolerance=1e-9):
    assert ours.shape == theirs.shape
    assert abs(ours - theirs).max() <= tolerance


def assert_same_run(first, second):
    assert read(current(first) / "vocabulary") == read(current(second) / "vocabulary")
    assert vectors(first) == vectors(second)
    ours, theirs = (load(out).classifier for out in (first, second))
    assert (ours.name, ours.labels) == (theirs.name, theirs.labels)
    assert_close(ours.scorer.weights, theirs.scorer.weights)
    assert_close(ours.scorer.bias, theirs.scorer.bias)


def snapshot(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
