"""Write the few kinds of Markdown that the reference pages have."""

from collections.abc import Iterable, Sequence


def document(title: str, *blocks: str) -> str:
    """Join a page's blocks below its title."""
    notice = "<!-- scripts/reference writes this page from the code. Do not edit it. -->"
    return "\n\n".join([notice, f"# {title}", *filter(None, blocks)]) + "\n"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Write a table, or nothing if it has no rows."""
    lines = [_row(row) for row in rows]
    return "\n".join([_row(headers), "|---" * len(headers) + "|", *lines]) if lines else ""


def code(language: str, text: str) -> str:
    """Write a fenced block."""
    return f"```{language}\n{text}\n```"


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"
