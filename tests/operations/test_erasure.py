"""After the steps of docs/erasure.md, no file holds anything of an erased row."""

import base64
import gzip
import io
import json
import re
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bowspark as library
from bowspark.features.text_hashes import exact_hashes
from bowspark.lake.datasets.ledger import hashes
from bowspark.lake.leases import leased
from bowspark.lake.storage import arrow_location
from tests.calling import sets
from tests.lakes import current, data_files, made_up_rows, read, snapshot, write
from tests.operations.test_datasets import export, save, some
from tests.operations.test_failures import Killed, dying_after

WORD, ID = "zyxquorb", "person-4711"
SPELLING = "harbouring"  # Other rows have its stem, so only the word itself can go.
PERSON = {"id": ID, "text": f"{WORD} {SPELLING} {WORD} tides", "label": "cooking"}
TRACES = {
    "word": WORD.encode(),
    "spelling": SPELLING.encode(),
    "id": ID.encode(),
    "id's hash": hashes(pa.array([ID])).tobytes(),
    "text's hash": hashes(pa.array([PERSON["text"]])).tobytes(),
    # Only its low half is stored unchanged everywhere.
    "holdout hash": exact_hashes(pa.array([PERSON["text"]], pa.large_string())).tobytes()[:4],
}


def layers(content):
    """Some bytes, and all that can be unpacked from them, at any depth."""
    yield content
    if content.startswith(b"PAR1"):
        yield from table_layers(pq.ParquetFile(io.BytesIO(content)).read())
    elif content.startswith(b"\xff\xff\xff\xff"):  # A pack's section: Arrow streams, compressed.
        stream = pa.BufferReader(content)
        while stream.tell() < len(content):
            yield from table_layers(pa.ipc.open_stream(stream).read_all())
    elif content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from layers(archive.read(name))
    elif content.startswith(b"\x1f\x8b"):
        yield from layers(gzip.decompress(content))
    elif content.startswith((b"{", b"<")):
        for encoded in re.findall(rb"[A-Za-z0-9+/]{11,}=*", content):
            with suppress(ValueError):
                yield base64.b64decode(encoded)
        numbers = (int(digits) for digits in re.findall(rb"-?\d{15,20}", content))
        yield b"".join((number % 2**64).to_bytes(8, "little") for number in numbers)


def table_layers(table):
    yield from (table.schema.metadata or {}).values()
    for column in table.combine_chunks().columns:
        if column.type in (pa.binary(), pa.large_binary()):
            for value in filter(None, column.to_pylist()):
                yield from layers(value)
        for chunk in column.chunks:
            plain = chunk.dictionary if pa.types.is_dictionary(chunk.type) else chunk
            yield from (buffer.to_pybytes() for buffer in plain.buffers() if buffer)


def traces(folder):
    """Each trace that is in a file's name or content, with that file."""
    found = set()
    for file in Path(folder).rglob("*"):
        name = str(file.relative_to(folder))
        for layer in [name.encode(), *(layers(file.read_bytes()) if file.is_file() else ())]:
            found |= {(kind, name) for kind, trace in TRACES.items() if trace in layer}
    return found


def assert_found(found, expected):
    missed = [
        (kind, place)
        for kind, place in expected
        if not any(kind == own and re.search(place, name) for own, name in found)
    ]
    assert missed == []


def test_nothing_is_left_after_the_documented_steps(bowspark, embedded, tmp_path):
    out = tmp_path / "out"
    lake, models = out / "lake", out / "models"
    rows = [row | {"day": n % 2} for n, row in enumerate([*made_up_rows(90), PERSON])]
    source = write(tmp_path / "export.parquet", rows)
    training = ("train", lake, "--out", models, "--examples", "--holdout", 0)
    following = ("predict", "transform", "keywords")

    bowspark.json("ingest", source, "--out", lake, "--partition-by", "day")
    first = bowspark.json(*training)["run"]
    for command in following:
        embedded.json(command, models, lake, "--out", out / command, "--keep", "text")
    embedded.json("audit", lake, "--out", out / "audit")
    embedded.json("export", models, out / "exports/vectors.npz")
    embedded.json("vectorize", lake, "--out", out / "vectorized")
    tested = (*training[:-2], "--test", source)
    held = embedded.json(*tested, "--min-accuracy", 1, *sets(model__smoothing=9), status=3)["run"]
    damaged = embedded.json(*training, *sets(text__stemmer="none"))["run"]
    (Path(damaged) / "manifest.json").write_text("{")
    unfinished = shutil.copytree(first, models / "runs/20200101T000000.000Z-abcdef")
    (unfinished / "manifest.json").unlink()
    shutil.copytree(lake / "day=0", lake / "_staging/20200101T000000.000Z-abcdef/new/day=0")
    shutil.copy(lake / "_ledger.json", lake / "._ledger.json.0123456789ab.tmp")
    embedded.json("runs", models, "use", Path(first).name)

    runs = [Path(run).name for run in (first, held, damaged, unfinished)]
    stores = ["lake/day", "lake/_staging", "predict/day", "transform/day", "keywords/day"]
    assert_found(
        traces(out),
        [
            *((kind, place) for kind in ("word", "id") for place in [*stores, "models/counts"]),
            *(("word", f"{run}/model/") for run in runs),
            *(("id", f"{run}/vectors/") for run in runs),
            ("word", f"{runs[1]}/report.html"),
            ("spelling", "vectorized/counts"),
            ("holdout hash", "models/counts"),
            ("holdout hash", "trained_texts"),
            ("id", "exports/"),
            ("id", "audit/"),
            ("id's hash", "predict/_ledger.json"),
            ("text's hash", r"lake/\._ledger"),
            ("text's hash", "lake/_ledger"),
        ],
    )

    source.unlink()
    assert bowspark.json("erase", lake, "--id", ID)["rows_removed"] == 1
    assert "release" in embedded.refusal(*training, "--purge")
    embedded.json("runs", models, "release")
    assert "Purged 3 other runs." in bowspark.json(*training, "--purge")["notes"]
    embedded.json("vectorize", lake, "--out", out / "vectorized", "--purge")
    for command in ("transform", "audit"):
        embedded.json("erase", out / command, "--id", ID)
    for command in ("predict", "keywords"):
        options = ("--keep", "text", "--drop-missing", *["--only-new"] * (command == "predict"))
        bowspark.json(command, models, lake, "--out", out / command, *options)
    shutil.rmtree(out / "exports")
    embedded.json("export", models, out / "exports/vectors.npz")

    assert traces(out) == set()
    others = sorted(row["id"] for row in rows[:-1])
    for folder in (lake, *(out / name for name in following), current(models) / "vectors"):
        assert [row["id"] for row in read(folder)] == others


def test_a_purge_that_reuses_the_counts_and_an_earlier_run(embedded, lake, out):
    before = embedded.train(lake, out, "--holdout", 0)["run"]
    late = write(lake / "day=1/late.parquet", [PERSON, *made_up_rows(5, seed=1)])
    embedded.train(lake, out, "--holdout", 0)
    assert_found(traces(out), [("word", "counts/"), ("spelling", "counts/"), ("id", "counts/")])
    embedded.json("runs", out, "use", Path(before).name)
    embedded.json("runs", out, "release")
    late.unlink()
    result = embedded.train(lake, out, "--holdout", 0, "--purge")
    assert (result["run"], result["files"]["read"], traces(out)) == (before, 0, set())


def test_a_purge_of_counts_that_other_files_share(embedded, lake, tmp_path, out):
    late = write(lake / "day=1/late.parquet", [PERSON])
    embedded.train(lake, out)
    assert_found(traces(out), [("word", "counts/"), ("spelling", "counts/")])
    late.unlink()
    assert (embedded.train(lake, out, "--purge")["files"]["read"], traces(out)) == (0, set())
    embedded.train(lake, tmp_path / "fresh")
    ours, fresh = (
        json.loads((f / "_language.json").read_text()) for f in (out, tmp_path / "fresh")
    )
    assert ours == fresh


def test_a_purge_that_cannot_be_made_deletes_no_run(embedded, lake, out):
    run = embedded.train(lake, out)["run"]
    with leased(arrow_location(str(out))):
        assert "another job" in embedded.refusal("train", lake, "--out", out, "--purge")
    for day in (1, 2):
        shutil.rmtree(lake / f"day={day}")
    result = embedded.train(lake, out, "--purge", status=3)
    assert ("Nothing was purged" in result["notes"][-1], str(current(out))) == (True, run)
    assert "--purge" in embedded.refusal("erase", out, "--id", ID)


def test_erasing_by_a_test(embedded, tmp_path, out):
    rows = [row | {"author": f"u{n % 5}", "day": n % 2} for n, row in enumerate(made_up_rows(40))]
    source = write(tmp_path / "a.parquet", rows)
    embedded.json("ingest", source, "--out", out, "--partition-by", "day")
    before, files = read(out), snapshot(out)
    erase = ("erase", out, "--where", "author in (u1, u2)", "--where", "day = 1")
    assert (embedded.json(*erase, "--dry-run")["rows_found"], snapshot(out)) == (8, files)
    assert "8 found, 8 erased" in (shown := embedded.call(*erase).out)
    assert str(source) in shown
    gone = [r for r in before if r["author"] in ("u1", "u2") and r["folder"] == "day=1"]
    assert read(out) == [row for row in before if row not in gone]
    assert set(data_files(out / "day=0")) <= files.keys()
    assert not embedded.json(*erase)["changed"]
    assert not embedded.json("ingest", source, "--out", out, "--partition-by", "day")["changed"]

    assert "Did you mean author" in embedded.refusal("erase", out, "--where", "auther = u1")
    (config := tmp_path / "window.toml").write_text('[input]\nwhere = "day = 0"\n')
    assert "either --id or --where" in embedded.refusal("erase", out, "--config", config)
    assert library.erase(out, where="day = 1").rows_removed == 12
    assert [folder.name for folder in out.glob("day=*")] == ["day=0"]


@pytest.mark.parametrize("with_ids", [False, True])
def test_a_lake_still_knows_its_other_rows(embedded, tmp_path, out, with_ids):
    texts = some("row", 6)
    first = export(tmp_path / "in/a.csv", texts, with_ids)
    embedded.json("ingest", tmp_path / "in", "--out", out)
    library.erase(out, where=f"text = '{texts[-1]}'")
    first.unlink()
    export(tmp_path / "in/cleaned.csv", texts[:-1], with_ids)
    assert embedded.json("ingest", tmp_path / "in", "--out", out)["rows_removed"] == 5
    assert sorted(row["text"] for row in read(out)) == texts[:-1]


def test_rows_of_frames_documents_and_earlier_versions(embedded, model, tmp_path, out):
    document = save(tmp_path / f"inbox/cooking/{ID}.txt", PERSON["text"])
    save(tmp_path / "inbox/sailing/other.txt", "keel")
    library.ingest(tmp_path / "inbox", out / "lake")
    library.predict(model, pd.DataFrame([PERSON, *made_up_rows(3)]), out / "predicted")
    for rows in ([PERSON, *made_up_rows(3)], made_up_rows(5, seed=1)):
        library.ingest(write(tmp_path / "daily.parquet", rows), out / "daily", append=True)
    assert_found(traces(out), [("id", "lake/_ledger"), ("text's hash", "predicted/_ledger")])

    document.unlink()
    assert library.erase(out / "lake", where=f"id like '%{ID}%'").notes == []
    for name in ("predicted", "daily"):
        result = library.erase(out / name, [ID, "nobody"])
        assert (result.rows_removed, result.ids_not_found) == (1, 1)
    assert traces(out) == set()
    assert [len(read(out / name)) for name in ("lake", "predicted", "daily")] == [1, 3, 8]
    library.predict(model, pd.DataFrame(made_up_rows(3, seed=2)), out / "predicted")
    assert len(read(out / "predicted")) == 6


def test_rows_that_erase_cannot_reach_are_an_error(embedded, lake, tmp_path, out):
    embedded.json("ingest", lake, "--out", out)
    with leased(arrow_location(str(out))):
        assert "Another job" in embedded.refusal("erase", out, "--id", "0-1")
    write(out / "day=1/copied.parquet", [PERSON])
    assert "does not record" in embedded.refusal("erase", out, "--id", ID, "--id", "0-1")
    assert "no data set" in embedded.refusal("erase", lake, "--id", "0-1")
    assert len(read(out)) == 301


def test_an_erasure_that_is_killed_is_finished_by_the_next(tmp_path):
    source = write(tmp_path / "a.parquet", [PERSON, *made_up_rows(5)])
    library.ingest(source, tmp_path / "whole")
    for steps in range(1, 100):
        out = shutil.copytree(tmp_path / "whole", tmp_path / str(steps))
        result = None
        with suppress(Killed), dying_after(steps, out):
            result = library.erase(out, ID)
        library.erase(out, ID)
        assert (traces(out), len(read(out))) == (set(), 5)
        if result:
            break
    assert 5 < steps < 99
