"""Print lines and tables, escaping whatever in users' text could control the terminal."""

import re
from collections.abc import Iterable, Sequence

import click

from bowspark.spreadsheets import FORMULA_START

# Control codes, line breaks, the overrides of text direction, and halves of surrogate pairs.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_ROWS_TO_LAY_OUT = 100  # Rich takes half a millisecond for each.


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
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else 200
    names, *body = lines = [list(map(printable, row)) for row in (headers, *rows)]
    if len(body) > _MOST_ROWS_TO_LAY_OUT:
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        if sum(widths) + 2 * (len(widths) - 1) <= console.width:  # No cell has to be folded.
            header, *rest = (_aligned(line, widths, left) for line in lines)
            click.echo("\n".join([click.style(header, bold=True), *rest]))
            return
    grid = Table(box=None, pad_edge=False)
    for number, header in enumerate(names):
        justify = "left" if number in left else "right"
        grid.add_column(Text(header), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in body:
        grid.add_row(*map(Text, row))
    console.print(grid)


def _aligned(cells: Sequence[str], widths: Sequence[int], left: Sequence[int]) -> str:
    from rich.cells import cell_len

    padded = []
    for number, (cell, width) in enumerate(zip(cells, widths, strict=True)):
        room = " " * (width - cell_len(cell))
        padded.append(cell + room if number in left else room + cell)
    return "  ".join(padded)
