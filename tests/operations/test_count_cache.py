"""What a retrain reads of the stored counts, and what the cache keeps from night to night."""

import json
from dataclasses import fields
from pathlib import Path
from typing import get_args

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bowspark.text
from bowspark.arrays import strings
from bowspark.features.documents import Documents, count_documents
from bowspark.features.text_hashes import exact_hashes, text_hashes
from bowspark.lake import count_packs
from bowspark.lake.count_cache import Index, Pack, crowded
from bowspark.lake.count_packs import LAYOUT_VERSION, SECTIONS, WHOLE_BLOCKS, View
from bowspark.lake.records import digest
from bowspark.pipeline.count import TERMS_VERSION
from bowspark.settings import TextSettings
from bowspark.settings.schema import Language, Strip
from tests.calling import sets
from tests.lakes import assert_same_run, data_files, made_up_rows, snapshot, write

# Never change the digest of a released version. Raise the version, and add its digest.
TERMS = {1: "ac5c74965850e35da230c87aba98c168"}
LAYOUTS = {3: "4851708e4cca0e973d4a7c90d7cc41e4"}
TEXTS = [
    "From: ann@example.org\nSubject: Re: boats\n\n> quoted words\nWhy aren't the 3 boats sailing?",
    "<p>C++ &amp; C# cost $12.50 at https://example.org/a_b :-) 👍🏽 🇳🇴</p>\n--\nAnn's footer",
    "Die Häuser größer STRASSE naïve café ﬁnal İstanbul'da ёлки бегали الكتابُ",
    "東京に行きました 猫 ภาษาไทย हिन्दी भाषा 한국어 snake_case well-known x",
    "",
]
TEXT_SETTINGS = [
    *({"language": name} for name in get_args(Language) if name != "auto"),
    *({"strip": (name,)} for name in get_args(Strip)),
    *({"stemmer": name} for name in ("porter", "lancaster", "none")),
    {"symbols": True},
    {"symbols": False},
    {"punctuation": True, "lowercase": False, "min_length": 1},
    {"ngrams": (1, 2)},
    {"char_ngrams": (2, 3)},
    {"char_ngrams": (3, 3), "char_span": "text", "char_with_words": True},
    {"tokenizer": "mllib"},
    {"token_pattern": r"\w\w+"},
]
FILES = {
    "a.csv": 'id,text,label\n1,"two\nlines",7\n2, spaced out ,007\n\n3,,\n',
    "a.jsonl": '{"text": "some words", "label": true}\n{"text": null, "label": false}\n',
    "a.tsv": "text\tlabel\nfirst words\tSpam\nlast words\tham\n",
}


def pack_rows(out):
    return [row for pack in data_files(out / "counts") for row in pq.read_table(pack).to_batches()]


def stored_tables(out):
    every_section = View(SECTIONS, lambda *sections: [t for tables in sections for t in tables])
    return [t for row in pack_rows(out) for tables in every_section.unpacked(row) for t in tables]


def test_the_terms_do_not_change_unless_their_version_does(embedded, tmp_path):
    found = [text_hashes(strings(TEXTS)).tolist()]
    for changes in TEXT_SETTINGS:
        documents = Documents(strings(TEXTS), pa.table({"id": range(len(TEXTS))}))
        counts = count_documents(documents, TextSettings(**changes)).counts
        found += [counts.bag(row) for row in range(len(TEXTS))]
    stop_lists = sorted(Path(bowspark.text.__file__).parent.glob("stop_lists/**/*.txt"))
    found += [sorted(file.read_text("utf-8").split()) for file in stop_lists]
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
        out = tmp_path / f"{name}-out"
        embedded.json("vectorize", tmp_path / name, "--out", out, *sets(text__language="none"))
        for block in WHOLE_BLOCKS.unpacked(*pack_rows(out)):
            found.append(block.rows.select(["id", "label", "text_hash"]).to_pylist())
    assert digest(found) == TERMS[TERMS_VERSION], "Stored counts are stale: raise TERMS_VERSION."


def test_the_layout_does_not_change_unless_its_version_does(embedded, tmp_path, out):
    rows = [{"id": n, "text": f"cats w{n % 7} " * n**2, "label": "ab"[n % 2]} for n in range(20)]
    embedded.train(write(tmp_path / "a.parquet", rows), out, *sets(text__language="english"))
    found = [SECTIONS, *([field.name for field in fields(kind)] for kind in (Index, Pack))]
    for table in stored_tables(out):
        columns = {n: table[n].to_pylist() for n in table.column_names if n != "source"}
        # The order of rows that have been added up is the library's to choose.
        values = {name: sorted(map(repr, column)) for name, column in columns.items()}
        found += [[f"{field.name}: {field.type}" for field in table.schema], values]
    assert digest(found) == LAYOUTS[LAYOUT_VERSION], "Packs would be misread: raise LAYOUT_VERSION."


@pytest.mark.parametrize(
    ("name", "files_read"),
    [
        ("pipeline.request.__version__", 0),
        ("pipeline.count.TERMS_VERSION", 3),
        ("lake.count_cache.LAYOUT_VERSION", 3),
    ],
)
def test_which_releases_keep_the_counts(embedded, lake, out, monkeypatch, name, files_read):
    embedded.train(lake, out)
    monkeypatch.setattr("bowspark.pipeline.request.__version__", "99")
    monkeypatch.setattr(f"bowspark.{name}", 99)
    result = embedded.train(lake, out)
    assert (result["changed"], result["files"]["read"]) == (True, files_read)


def test_a_retrain_reads_the_counts_once(embedded, lake, out, monkeypatch):
    embedded.train(lake, out)
    write(lake / "day=4/a.parquet", made_up_rows(40, seed=4))
    columns = []

    def noting(schema, file, share):
        columns.extend(schema.names)
        return count_packs.read_pack(schema, file, share)

    monkeypatch.setattr("bowspark.engines.direct.read_pack", noting)
    embedded.train(lake, out, "--no-vectors", "--max-drop", 0.5)
    packs = len(data_files(out / "counts"))
    assert [columns.count(n) for n in ("summary", "cells", "spellings")] == [packs, packs, 0]
    assert "held_cells" in columns


@pytest.mark.parametrize(
    "options",
    [
        ("--holdout", 0.5),
        ("--holdout", 0),
        ("--refit",),
        sets(vocabulary__hash_buckets=64, gate__max_row_loss=1),
    ],
)
def test_summaries_made_for_other_settings_are_not_used(embedded, lake, tmp_path, out, options):
    embedded.train(lake, out)
    result, fresh = (embedded.train(lake, to, *options) for to in (out, tmp_path / "fresh"))
    assert result["files"]["read"] == 0
    assert result["rows"] == fresh["rows"]
    assert (result["metrics"] or {}).get("per_class") == (fresh["metrics"] or {}).get("per_class")
    assert_same_run(out, tmp_path / "fresh")


@pytest.mark.parametrize("small_bytes", [5_000, 300_000, 5_000_000])
def test_hundreds_of_small_packs_leave_few_files_and_are_seldom_rewritten(small_bytes):
    packs, rewritten = [], 0
    for night in range(700):
        if due := crowded(packs):
            rewritten += (size := sum(pack.size for pack in due))
            packs = [pack for pack in packs if pack not in due] + [
                Pack(f"m{night}", size, [], 1, {})
            ]
        packs.append(Pack(str(night), small_bytes, [], 1, {}))
        assert sum(pack.size < 2**24 for pack in packs) <= 3 * 8
    assert rewritten <= 700 * (2 * small_bytes + 2**18 / 7)


@pytest.mark.core_spark
def test_small_packs_are_merged(bowspark, embedded, tmp_path, out):
    lake, quick = tmp_path / "lake", ("--no-vectors", *sets(model__smoothing=1))
    for night in range(9):
        write(lake / f"day={night}/a.parquet", made_up_rows(12, seed=night))
        if night < 8:  # Blocks that different routes wrote must join.
            (embedded if night else bowspark).train(lake, out, *quick)
    assert len(data_files(out / "counts")) == 8
    assert bowspark.train(lake, out)["files"] == {"read": 1, "reused": 8}
    assert len(json.loads((out / "counts/index.json").read_text())["packs"]) == 2
    assert len(data_files(out / "counts")) == 2
    embedded.train(lake, tmp_path / "fresh")
    assert_same_run(out, tmp_path / "fresh")


def traces(out, row):
    """Name what is left of a row outside the runs, in the files or in what they decode to."""
    (text_hash,) = text_hashes(strings([row["text"]])).tolist()
    sample_key = (text_hash << 32 | text_hash >> 32) % 2**64
    needles = {word: word.encode() for word in ("xylophon", "zithering", row["id"], row["label"])}
    (exact,) = exact_hashes(strings([row["text"]])).tolist()
    for name, number in {"hash": text_hash, "key": sample_key, "exact hash": exact}.items():
        needles |= {name: number.to_bytes(8, "little"), f"{name} as text": str(number).encode()}
    contents = [c for file, c in snapshot(out).items() if "runs" not in file.relative_to(out).parts]
    for table in stored_tables(out):
        buffers = (b for column in table.columns for part in column.chunks for b in part.buffers())
        contents += [buffer.to_pybytes() for buffer in buffers if buffer]
    return {name for name, needle in needles.items() if any(needle in c for c in contents)}


@pytest.mark.parametrize("way", ["corrected", "deleted", "back to the pinned run"])
def test_nothing_of_an_erased_row_stays_in_the_cache(embedded, lake, out, way):
    row = {"id": "person-4711", "text": "xylophon zithering the sails", "label": "rarelabel"}
    others = made_up_rows(30, seed=9)
    if way == "back to the pinned run":
        embedded.json("runs", out, "use", embedded.train(lake, out)["run"])
    # Its file shares a pack with others.
    write(lake / "day=2/others.parquet", others)
    file = write(lake / "day=2/private.parquet", [row, *made_up_rows(5, seed=8)])
    embedded.train(lake, out)
    assert traces(out, row) >= {"xylophon", "zithering", row["id"], "rarelabel", "hash", "key"}

    file.unlink()
    if way == "corrected":
        write(file, made_up_rows(5, seed=8))
    elif way == "back to the pinned run":
        (lake / "day=2/others.parquet").unlink()
    assert embedded.train(lake, out)["changed"] == (way != "back to the pinned run")
    assert traces(out, row) == set()
