import os
import re
import shutil

import pytest

from tests.calling import process
from tests.lakes import current, made_up_rows, write

SCRIPT = "<script>document.title='hacked'</script><img src=x onerror=\"document.title='hacked'\">"
ARABIC = "مرحبا بالعالم \u202e"


@pytest.fixture
def hostile(tmp_path):
    """Training rows, and test rows whose wrong labels make confident mistakes."""
    rows = [
        row | {"label": SCRIPT if row["label"] == "cooking" else row["label"]}
        for row in made_up_rows(200)
    ]
    texts = [f"private tides anchors {SCRIPT}", f"{ARABIC} garlic broth"]
    test = write(tmp_path / "t.parquet", id=[SCRIPT, "b"], text=texts, label=["weather"] * 2)
    return write(tmp_path / "d.parquet", rows), test


def test_documents_are_quoted_only_when_asked(bowspark, hostile, tmp_path, out):
    bowspark.train(hostile[0], out, "--test", hostile[1])
    page = (current(out) / "report.html").read_text()
    assert all(
        part in page
        for part in ("Rows", "Classes", "Confusion", "Calibration", "mistakes", "anchors")
    )
    assert "private" not in page
    assert "200 read: 200 trained on, 0 without" in page
    assert "Test rows: 2 read, 2 measured" in page

    bowspark.json("evaluate", out, hostile[1], "--report", tmp_path / "r.html", "--examples")
    page = (tmp_path / "r.html").read_text()
    assert "2 read: 2 measured, 0 without" in page
    assert "private <mark>tides</mark> <mark>anchors</mark>" in page
    assert not re.search(r"<(script|img|link)|url\(", page)


def test_200_classes_give_a_list_and_no_matrix(embedded, tmp_path, out):
    rows = [{"text": f"w{n % 200} w{n % 7} x{n}", "label": n % 200} for n in range(3000)]
    embedded.train(write(tmp_path / "d.parquet", rows), out)
    page = (current(out) / "report.html").read_text()
    assert 'id="matrix"' not in page
    assert "weakest 200" in page
    assert len(page) < 150_000


@pytest.mark.slow
def test_in_a_browser(embedded, hostile, tmp_path, out):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    embedded.train(hostile[0], out, "--test", hostile[1], "--examples")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    dom = process(browser, *flags.split(), *offline, (current(out) / "report.html").as_uri()).stdout
    assert f"<title>Run {current(out).name}</title>" in dom
    assert not re.search("<(script|img)", dom)
    assert "&lt;script&gt;" in dom
    assert f'<blockquote dir="auto">{ARABIC} <mark>garlic</mark>' in dom
