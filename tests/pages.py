"""Run the code of the manual's pages, and compare what it prints with what they show.

A page's `bash` and `python` blocks run in order. The lines of an `output` block must be among those
that the block before it printed, in that order. In them, `...` stands for any text.
"""

import io
import re
import sys
from contextlib import redirect_stdout

import pandas as pd

from tests.calling import ROOT, environment, process

GUIDES = ROOT / "docs/guides"
CLUSTER_GUIDE = GUIDES / "nightly-delta.md"
BLOCK = re.compile(r"^```(bash|python|output)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# The demo's lake is the standard library's docstrings, so its figures hold for one Python alone.
HAS_THE_DOCS_LAKE = sys.version_info[:3] == (3, 11, 7)


def write_banking77(corpora, folder):
    """Lay the corpus out as PolyAI publishes it, which is what the guides start from."""
    (folder / "banking_data").mkdir()
    for split in ("train", "test"):
        rows = pd.read_parquet(corpora / f"banking77/{split}.parquet", columns=["text", "label"])
        rows.to_csv(folder / f"banking_data/{split}.csv", header=["text", "category"], index=False)


def run_page(page, folder, monkeypatch, **variables):
    """Run the page in a folder that looks like the repository's, with these variables set."""
    for name in ("conf", "jobs"):
        (folder / name).symlink_to(ROOT / name)
    monkeypatch.chdir(folder)
    has_exact_figures = HAS_THE_DOCS_LAKE or page.parent == GUIDES
    names, printed = {}, ""
    for language, code in BLOCK.findall(page.read_text()):
        if language == "bash":
            shell = ["bash", "-euo", "pipefail", "-c", code]
            printed = process(*shell, env=environment(**variables)).stdout
        elif language == "python":  # The JVM has a working folder of its own.
            with redirect_stdout(io.StringIO()) as output:
                exec(code.replace('"out/', f'"{folder}/out/'), names)
            printed = output.getvalue()
        else:
            assert_shown(code, printed, has_exact_figures)


def assert_shown(shown, printed, has_exact_figures):
    def comparable(line):
        words = " ".join(line.split())
        return words if has_exact_figures else re.sub(r"\d[\d,.]*", "N", words)

    unread = map(comparable, printed.splitlines())
    for line in filter(None, map(comparable, shown.splitlines())):
        pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
        assert any(map(pattern.fullmatch, unread)), f"No line {line!r} in its place in:\n{printed}"
