"""Packed files are unpacked within limits, and other formats are refused by their names."""

import bz2
import gzip
import io
import lzma
import random
import resource
import tarfile
import zipfile

import pyarrow as pa
import pytest

from bowspark.lake.inputs.formats import unpacking
from tests.calling import COMMAND, process
from tests.lake.test_delimited import table_of
from tests.lake.test_formats import JSON_LINES, PAIRS, ROWS, delimited, save, workbook
from tests.lakes import read, write

CSV = delimited().encode()
NOISE = random.Random(0).randbytes(5_000)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, member in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(member)
            archive.addfile(info, io.BytesIO(member))
    return content.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


PACKED = {
    "a.csv.zip": zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": NOISE, "README": "Hi"}),
    "b.csv.bz2": bz2.compress(CSV[:500]) + bz2.compress(CSV[500:]),
    "c.csv.xz": lzma.compress(CSV),
    "d.jsonl.zst": zstd(JSON_LINES.encode()),
    "e.tar.gz": tarred({"LICENSE": b"Free", "./e.csv.gz": gzip.compress(CSV)}),
    "f.csv.lz4": pa.compress(CSV, "lz4", asbytes=True),
    "misnamed.csv": zipped({"g.json": JSON_LINES}),
}
FOREIGN = {
    "a.pdf": (b"%PDF-1.4\n1 0 obj\n<< /Type /Catalog >>\nendobj\n", "PDF"),
    "a.docx": (zipped({"[Content_Types].xml": "<a/>", "word/document.xml": "<a/>"}), "Word"),
    "a.doc": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "Word"),
    "a.rtf": (b"{\\rtf1\\ansi tea}", "RTF"),
    "a.avro": (b"Obj\x01\x04\x14avro.codec\x08null", "Avro"),
    "a.png": (b"\x89PNG\r\n\x1a\n" + NOISE, "image (PNG)"),
    "a.7z": (b"7z\xbc\xaf\x27\x1c" + NOISE, "7Z"),
    "a.snappy": (NOISE, "SNAPPY"),
    "pdf.gz": (gzip.compress(b"%PDF-1.7\n"), "PDF"),
    "noise": (NOISE, "not text"),
}


@pytest.mark.core_spark
def test_every_packing_on_every_engine(bowspark, tmp_path, out):
    files = [save(tmp_path / name, content) for name, content in PACKED.items()]
    bowspark.json("ingest", *files, "--out", out)
    assert sorted([row["label"], row["text"]] for row in read(out)) == sorted(PAIRS * len(files))
    assert "a.csv.zip#2" in [row["id"] for row in read(out)]


@pytest.mark.parametrize("name", [name for name in PACKED if name != "misnamed.csv"])
def test_a_packed_file_that_is_cut_short_is_damaged(embedded, tmp_path, out, name):
    data = save(tmp_path / name, PACKED[name][:-30])
    assert "1 damaged file" in embedded.refusal("ingest", data, "--out", out)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_of_several_files_names_them(embedded, tmp_path, out, pack):
    data = save(tmp_path / "a", pack({"train.csv": CSV * 300, "test.csv": CSV}))
    assert "train.csv, test.csv. Unpack it" in embedded.refusal("ingest", data, "--out", out)
    save(data, pack({"a.parquet": write(tmp_path / "a.parquet", ROWS).read_bytes()}))
    assert ".parquet file" in embedded.refusal("ingest", data, "--out", out)
    save(data, pack({"README.md": b"Hi"}))
    assert "without any data" in embedded.refusal("ingest", data, "--out", out)


def test_an_archive_beside_its_unpacked_file_doubles_no_rows(embedded, tmp_path, out):
    save(tmp_path / "d/a.csv", CSV)
    for name in ("a.csv.zip", "backup.zip"):
        save(tmp_path / "d" / name, zipped({"a.csv": CSV}))
    result = embedded.train(tmp_path / "d", out)
    assert result["rows"]["read"] == len(ROWS)
    assert "a.csv.zip, backup.zip" in result["notes"][0]
    for name in ("may.zip", "june.zip"):
        save(tmp_path / "zips" / name, zipped({"a.csv": CSV}))
    assert embedded.train(tmp_path / "zips", tmp_path / "m")["rows"]["read"] == 2 * len(ROWS)


@pytest.mark.parametrize("name", FOREIGN)
def test_other_formats_are_refused_by_name(embedded, tmp_path, out, name):
    content, words = FOREIGN[name]
    save(tmp_path / "set/ham/b.txt", "teas")
    for data in (save(tmp_path / "set/spam" / name, content), tmp_path / "set"):
        for options in ([], ["--encoding", "latin-1"], ["--encoding", "utf-16-le"]):
            message = embedded.refusal("vectorize", data, "--out", out, *options)
            assert name in message
            assert words in message
            assert "--encoding" not in message


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.avro"])
def test_other_formats_are_refused_on_spark(on_spark, tmp_path, out, name):
    content, words = FOREIGN[name]
    save(tmp_path / "set/ham/b.txt", "tea")
    for data in (save(tmp_path / "set/spam" / name, content), tmp_path / "set"):
        assert words in on_spark.refusal("train", data, "--out", out)


def test_text_that_begins_like_a_format_is_text(embedded, tmp_path, out):
    for start in ("BMW", "MZ", "ID3", "BZh", "GIF89a", "%!"):
        content = f"{start},café\n{start},thé\n".encode("latin-1")
        assert table_of(content, encoding="latin-1")[1] == [[start, "café"], [start, "thé"]]
    data = save(tmp_path / "a.csv", delimited().encode("utf-16-be"))
    assert "--encoding utf-16-be" in embedded.refusal("train", data, "--out", out)
    assert embedded.train(data, out, "--encoding", "utf-16-be")["rows"]["read"] == len(ROWS)


def test_a_workbook_is_known_under_any_name():
    assert table_of(workbook({"One": [["text"], ["tea"]]}), "a.zip") == (["text"], [["tea"]])


def test_real_text_may_unpack_to_any_multiple_of_the_allowance(monkeypatch):
    monkeypatch.setattr(unpacking, "_ALLOWANCE_BYTES", 3 * 10**6)
    rng = random.Random(0)
    lines = [f"{n},{rng.randbytes(500).hex()}\n" for n in range(12_000)]
    content = "".join(["id,text\n", *lines]).encode()
    for packed in (gzip.compress(content, 1), zstd(content), zipped({"a.csv": content})):
        assert len(table_of(packed)[1]) == len(lines)


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def zip_bomb(block):
    content = io.BytesIO()
    archive = zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED)
    with archive, archive.open("a.csv", "w") as member:
        for _ in range(40):
            member.write(block)
    return content.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda block: gzip.compress(block) * 1_000, id="gzip"),
        pytest.param(lambda block: zstd(zstd(block) * 100_000), id="nested"),
        pytest.param(zip_bomb, id="zip", marks=pytest.mark.slow),
        pytest.param(lambda block: lzma.compress(block) * 1_000, id="xz", marks=pytest.mark.slow),
        pytest.param(lambda block: bz2.compress(block) * 1_000, id="bz2", marks=pytest.mark.slow),
    ],
)
def test_expansion_past_the_limit_is_refused_in_little_memory_and_time(tmp_path, out, make):
    data = save(tmp_path / "a.csv.gz", make(b"a,b\n" * 2_500_000))
    done = process(*COMMAND, "ingest", data, "--out", out, status=2, preexec_fn=capped)
    assert "200 times its size plus 256 MB" in done.stderr


@pytest.mark.parametrize(
    ("line", "megabytes", "words"),
    [
        pytest.param("tea and figs,a", 240, "limit of 200 MB"),
        pytest.param(
            'tea ""and"" figs, and a long way to the end',
            240,
            "limit of 200 MB",
            marks=pytest.mark.slow,
        ),
        pytest.param("tea and figs", 190, "line 3 opens a quote that is never closed"),
    ],
)
def test_a_quote_left_open_is_refused_in_little_memory(tmp_path, out, line, megabytes, words):
    block = gzip.compress(f"{line}\n".encode() * (10**6 // (len(line) + 1)))
    start = gzip.compress(b'text,label\n"x, y",a\n"')
    data = save(tmp_path / "a.csv.gz", start + block * megabytes)
    done = process(*COMMAND, "ingest", data, "--out", out, status=2, preexec_fn=capped)
    assert words in done.stderr
