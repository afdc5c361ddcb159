"""An exported model works as its run does, and holds nothing about the rows."""

import io
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import bowspark as library
from tests.calling import ROOT, sets
from tests.lakes import assert_close, current, made_up_rows, read, snapshot, write

TEXTS = [row["text"] for row in made_up_rows(50, seed=1)]


def contents(folder):
    """Every file's bytes and, since Parquet is compressed, what each such file holds."""
    files = snapshot(folder)
    tables = (pq.read_table(io.BytesIO(v)) for f, v in files.items() if f.suffix == ".parquet")
    return b"".join([*files.values(), *(str(table.to_pydict()).encode() for table in tables)])


def test_it_has_no_vector_id_text_hash_or_input_path(embedded, tmp_path, out):
    lake, rows = tmp_path / "secretlake", made_up_rows(300)
    rows = [row | {"id": f"customer-{n}", "region": "hidden"} for n, row in enumerate(rows)]
    rows[0]["text"] += " zygotes"
    write(lake / "secretfile.parquet", rows[:200])
    (lake / "secretnotes.docx").write_bytes(b"passed over, and so named in a note")
    test = write(tmp_path / "secrettest.parquet", rows[200:])
    (words := tmp_path / "secretwords.txt").write_text("the\n")
    options = sets(text__stop_words=words, vocabulary__min_docs=2)
    embedded.train(lake, out, "--test", test, "--examples", "--where", "region = hidden", *options)
    result = embedded.json("export", out, tmp_path / "small", "--model")

    hashes = [key.tobytes() for key in np.load(current(out) / "trained_texts/keys.npy")]
    private = [b"secret", str(tmp_path).encode(), b"customer-", b"hidden", b"zygot", *hashes]
    whole, exported = contents(out), contents(tmp_path / "small")
    assert all(piece in whole for piece in private)
    assert [piece for piece in private if piece in exported] == []
    files = snapshot(tmp_path / "small")
    assert {f.relative_to(tmp_path / "small").parts[0] for f in files} == {
        "_bowspark.json",
        "manifest.json",
        "model",
    }
    assert result["bytes"] == sum(map(len, files.values()))


def test_the_commands_open_it_when_the_run_is_gone(bowspark, embedded, tmp_path, out):
    rows = [{"id": r["id"], "body": r["text"], "topic": r["label"]} for r in made_up_rows(200)]
    data, small = write(tmp_path / "d.parquet", rows), tmp_path / "small"
    run = Path(embedded.train(data, out, "--text-col", "body", "--label-col", "topic")["run"])
    assert bowspark.json("export", out, small, "--model")["run"] == run.name

    def answers(model, predictions):
        bowspark.json("predict", model, data, "--out", predictions)
        report = ("--report", tmp_path / "report.html")
        return (
            read(predictions),
            embedded.json("evaluate", model, data, *report)["metrics"],
            embedded.json("explain", model, "--text", "sailing the tides"),
            embedded.json("explain", model),
            library.load(model).predict_proba(TEXTS).tolist(),
        )

    expected = answers(out, tmp_path / "of the run")
    shutil.rmtree(out)
    moved = small.rename(tmp_path / "moved")
    assert answers(moved, tmp_path / "of the export") == expected
    assert {row["model_run"] for row in expected[0]} == {run.name}
    assert "not known" in embedded.json("evaluate", moved, data)["notes"][-1]
    assert "no vectors" in embedded.refusal("search", moved, "tides")


def test_it_replaces_nothing_but_may_be_retried(embedded, model, lake, tmp_path, out):
    small = Path(library.export_model(model, tmp_path / "small"))
    before = snapshot(small)
    (small / "manifest.json").unlink()  # As after a kill.
    assert "holds no bowspark run" in embedded.refusal("explain", small)
    for _ in range(2):
        embedded.json("export", model, small, "--model")
    embedded.train(lake, out)
    for taken in (small, lake, out, lake / "day=1/part.parquet"):
        assert "exists" in embedded.refusal("export", out, taken, "--model")
    assert "export --model" in embedded.refusal("train", lake, "--out", small)
    assert snapshot(small) == before
    (small / "model/bias.npy").write_bytes(b"damaged")
    assert "checksum" in embedded.refusal("explain", small)


@pytest.mark.parametrize("fixture", ["format_1", "format_1_pinned"])
def test_a_run_of_format_1_is_exported_without_stray_words(tmp_path, fixture):
    old = ROOT / "tests/operations" / fixture
    before, after = library.load(old), library.load(library.export_model(old, tmp_path / "small"))
    assert_close(after.predict_proba(TEXTS), before.predict_proba(TEXTS), 0)
    assert after.class_words() == before.class_words()
    stems = pq.read_table(tmp_path / "small/model/words.parquet")["term"].to_pylist()
    assert stems
    assert set(stems) <= set(after.vocabulary)
    assert b"/lake" not in contents(tmp_path / "small")


def test_it_keeps_thresholds_topics_and_the_separator_of_labels(embedded, tmp_path):
    rows = made_up_rows(300)
    joined = [row | {"label": row["label"] + ";windy" * ("winds" in row["text"])} for row in rows]
    plain, tagged = write(tmp_path / "a.parquet", rows), write(tmp_path / "b.parquet", joined)
    calls = {
        "sure": ("train", plain, "--target-precision", 0.9),
        "lists": ("train", tagged, "--label-separator", ";"),
        "topics": ("topics", plain, "--count", 2),
    }
    given = [part for text in TEXTS for part in ("--text", text)]
    for name, call in calls.items():
        embedded.json(*call, "--out", tmp_path / name)
        both = (
            tmp_path / name,
            Path(library.export_model(tmp_path / name, tmp_path / f"{name} 2")),
        )
        run, exported = (embedded.json("predict", model, *given) for model in both)
        assert run == exported
        if name != "topics":
            run, exported = (embedded.json("evaluate", m, call[1])["metrics"] for m in both)
            assert run == exported
