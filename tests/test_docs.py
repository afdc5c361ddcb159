"""The manual's code runs and prints what the manual shows, and its links lead somewhere."""

import re
import sys

import pytest

from tests.calling import ROOT, process
from tests.pages import BLOCK, CLUSTER_GUIDE, GUIDES, assert_shown, run_page, write_banking77

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
FENCED = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.parent != GUIDES and BLOCK.search(p.read_text())], ids=name_of
)
def test_the_code_runs(spark, page, tmp_path, monkeypatch):
    if "out/demo/lake" in page.read_text():
        process(sys.executable, ROOT / "scripts/demo_lake.py", tmp_path / "out/demo/lake")
    run_page(page, tmp_path, monkeypatch)


# tests/operations/test_cluster.py follows the remaining guide, on its standalone cluster.
@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(set(GUIDES.glob("*.md")) - {CLUSTER_GUIDE}), ids=name_of)
def test_a_guide_can_be_followed(corpora, page, tmp_path, monkeypatch):
    write_banking77(corpora, tmp_path)
    run_page(page, tmp_path, monkeypatch)


@pytest.mark.parametrize("shown", ["Rows 13", "Terms 5\nRows 12", "Rows", "Terms ...6"])
def test_output_that_was_not_printed_is_noticed(shown):
    printed = "Rows   12\nTerms   5\n"
    assert_shown("Rows ...\n\nTerms 5", printed, has_exact_figures=True)
    with pytest.raises(AssertionError, match="No line"):
        assert_shown(shown, printed, has_exact_figures=True)


def anchors(page):
    """Name each heading as GitHub does."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, start):
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)]+)\)", FENCED.sub("", page.read_text()))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_pages_that_messages_and_comments_name_exist():
    sources = [f for top in ("bowspark", "scripts", "tests") for f in (ROOT / top).rglob("*.py")]
    text = "\n".join(file.read_text() for file in [*sources, *(ROOT / "conf").iterdir(), *PAGES])
    named = set(re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text))
    assert [link for link in named if not leads_somewhere(link, ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in map(name_of, MANUAL) if f"]({page})" not in readme] == []
