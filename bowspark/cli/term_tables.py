"""The forms in which `terms` prints."""

import csv
import io
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from bowspark.cli.terminal import spreadsheet_text, table

if TYPE_CHECKING:
    from bowspark.workflows.terms import TermCount

_BAR_WIDTH = 40


def as_table(rows: "list[TermCount]", by: str | None) -> None:
    headers = [*filter(None, [by]), "word", "term", "count", "documents"]
    cells = (_cells(row, by) for row in rows)
    table(
        headers,
        ([*c[:-2], f"{c[-2]:,}", f"{c[-1]:,}"] for c in cells),
        left=range(len(headers) - 2),
    )


def as_csv(rows: "list[TermCount]", by: str | None) -> None:
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    writer.writerow(["group"] * bool(by) + ["word", "term", "term_count", "doc_count"])
    writer.writerows(map(spreadsheet_text, _cells(row, by)) for row in rows)
    click.echo(content.getvalue(), nl=False)


def as_chart(rows: "list[TermCount]", by: str | None) -> None:
    for group, grouped in groupby(rows, lambda row: getattr(row, "group", None)):
        members = list(grouped)
        scale = _BAR_WIDTH / members[0].term_count
        bars = [
            (r.word, f"{r.term_count:,}", "█" * max(1, round(r.term_count * scale)))
            for r in members
        ]
        table((f"{by} = {group}" if by else "word", "count", ""), bars, left=(0, 2))
        click.echo()


def _cells(row: "TermCount", by: str | None) -> list[Any]:
    group = [getattr(row, "group", None)] if by else []
    return [*group, row.word, row.term, row.term_count, row.doc_count]
