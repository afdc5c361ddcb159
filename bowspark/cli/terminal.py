"""Print lines and tables, escaping whatever in users' text could control the terminal."""

import re
from collections.abc import Iterable, Sequence

import click

from bowspark.spreadsheets import FORMULA_START

# Control codes, line breaks, the overrides of text direction, and halves of surrogate pairs.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Convert a value to text, with its control characters escaped."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))


def spreadsheet_text(value: object) -> object:
    """Make a text safe to put in a spreadsheet's cell.

    A spreadsheet would run a cell that starts like a formula.
    """
    if not isinstance(value, str):
        return value
    return ("'" if re.match(FORMULA_START, value) else "") + printable(value)


def say(name: str, value: object) -> None:
    """Print one line of a summary: a name in bold, and its value."""
    click.echo(f"{click.style(f'{name:<10}', bold=True)}{printable(value)}")


def table(
    headers: Sequence[object], rows: Iterable[Sequence[object]], left: Sequence[int] = (0,)
) -> None:
    """Print a table. The columns at the positions in `left` align left, and the others right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=None, pad_edge=False)
    for number, header in enumerate(headers):
        justify = "left" if number in left else "right"
        grid.add_column(Text(printable(header)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(grid)
