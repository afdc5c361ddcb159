"""Find where a table begins in rows of cells, and whether its first row is a header."""

import re
from collections import Counter
from collections.abc import Sequence

from bowspark.lake.inputs.names import TEXT_NAMES, simplified

Row = Sequence[str]
MOST_TITLE_ROWS = 30
_TYPICAL_ROWS = 500
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:/TZ +-]*")  # Dates and times count too.
_SHORT_NAME = re.compile(r"[^\W\d][\w.()#/:-]*( [\w.()#/:-]+){0,3}")
_PROSE = re.compile(r"\S+\s+\S+\s+\S|[!?。！？，]|\w\.$|[^\0-\u024f]{12}|\S{40}|\n")
# People name a column so, but these are also words that a cell of data may hold.
_EVERYDAY_NAMES = set(TEXT_NAMES) - {"text"}


def has_known_name(row: Row, known: set[str]) -> bool:
    """Tell whether one of the cells is among the simplified names that give a header away."""
    return not known.isdisjoint(map(simplified, row))


def find_start(rows: Sequence[Row], known: set[str], header: bool | None) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that is a header.

    `header` is what the user said. If they did not, the first row is one unless it cannot be.
    """
    filled = [n for n, row in enumerate(rows) if "".join(row).strip()][:_TYPICAL_ROWS]
    if not filled:
        return 0, False
    usual = rows[filled[0]] if len(filled) < 3 else _usual_row([rows[n] for n in filled])
    top = filled[:MOST_TITLE_ROWS]
    first = next((n for n in top if not _is_title(rows, n, usual)), top[0])
    if header is not False:
        wide = [n for n in top if _filled(rows[n]) >= min(_filled(usual), 2)]
        for n in wide:
            if _is_named_header(rows, n, known) and _may_follow(rows, first, n, known, header):
                return n, True
        # A header whose last names are blank looks like a title, but no other header follows it.
        is_short = first - 1 in wide and not _is_caption(rows[first - 1])
        for n in (first, first - 1) if is_short else (first,):
            if _can_be_header(rows[n], rows[n + 1 :]):
                return n, True
        if header:
            return first, True
    # A row of data with empty cells looks like a title too.
    is_data = (n for n in top if n >= first or _may_be_data(rows[n], rows[n + 1 :], len(usual)))
    return next(is_data), False


def is_one_named_column(rows: Sequence[Row], known: set[str]) -> bool:
    """Tell whether the header is one name, so that all delimiters below it are text."""
    later = (row for row in rows[1:MOST_TITLE_ROWS] if len(row) > 1)
    is_title = has_known_name(next(later, ()), known)
    return bool(rows) and len(rows[0]) == 1 and has_known_name(rows[0], known) and not is_title


def extra_header_rows(body: Sequence[Row]) -> int:
    """Count the further header rows that survey tools write: questions, and kinds of answers."""
    for count, row in enumerate(body[:2], 1):
        cells = [cell for cell in row if cell.strip()]
        is_qualtrics = bool(cells) and all(re.match(r"\{.ImportId.:", cell) for cell in cells)
        if is_qualtrics or (count == 1 and "Open-Ended Response" in cells):  # SurveyMonkey
            return count
    return 0


def _filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _extent(row: Row) -> int:
    """Count the cells up to the last that is not blank."""
    return next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0)


def _usual_row(rows: Sequence[Row]) -> Row:
    """Find a row with the commonest length and number of filled cells."""
    shapes = Counter((len(row), _filled(row)) for row in rows)
    shape = max(shapes, key=lambda shape: (shapes[shape], shape[1]))
    return next(row for row in rows if (len(row), _filled(row)) == shape)


def _is_caption(row: Row) -> bool:
    """Tell whether a row is like `Exported:, today`."""
    return row[0].rstrip().endswith(":")


def _is_title(rows: Sequence[Row], number: int, usual: Row) -> bool:
    row, has_gap = rows[number], not all(map(_filled, rows[number + 1 : number + 2]))
    if _filled(row) >= _filled(usual):
        return has_gap and (len(row) != len(usual) or _is_caption(row))
    # pandas leaves the first name of a header blank, whereas a title ends early.
    return _extent(row) < _extent(usual) or _filled(row) == 1 < _filled(usual) - 1


def _columns(row: Row, body: Sequence[Row]) -> list[tuple[str, list[str]]]:
    """Pair each filled cell with the filled cells below it, leaving out repeats of the row."""
    others = [other for other in body if other != row]
    return [
        (cell.strip(), [value for o in others if n < len(o) and (value := o[n].strip())])
        for n, cell in enumerate(row)
        if cell.strip()
    ]


def _has_few_values(column: list[str]) -> bool:
    return bool(column) and len(set(column)) <= len(column) // 2


def _is_named_header(rows: Sequence[Row], number: int, known: set[str]) -> bool:
    """Tell whether a row has a known name, and not just a label that is spelled like one."""
    row = rows[number]
    if not has_known_name(row, known) or re.fullmatch(r"[1-9]\d*", row[0]):  # That is an id.
        return False
    columns = _columns(row, rows[number + 1 :])
    if all(c in own and _has_few_values(own) for c, own in columns if simplified(c) in known):
        return False
    return all(len(cell.split()) <= 4 for cell in row) or not any(c in own for c, own in columns)


def _may_follow(
    rows: Sequence[Row], first: int, number: int, known: set[str], header: bool | None
) -> bool:
    """Tell whether a row with a known name can be the header, whatever stands above it."""
    row = rows[number]
    above = [n for n in range(first, number) if _filled(rows[n]) >= max(_filled(row), 2)]
    above = [n for n in above if len(rows[n]) == len(row) and not _is_caption(rows[n])]
    if not above:
        return number <= first or not any(map(_PROSE.search, row)) or not _filled(rows[number - 1])
    is_data = (c in own for n in above for c, own in _columns(rows[n], rows[n + 1 :]))
    if any(map(_PROSE.search, row)) or any(is_data) or not _can_be_header(row, rows[number + 1 :]):
        return False
    is_plain = not header and has_known_name(row, known - _EVERYDAY_NAMES)
    return is_plain or not _filled(rows[number - 1])


def _can_be_header(row: Row, body: Sequence[Row]) -> bool:
    """Tell whether a row's cells can be names, and are not values like those below them."""
    cells = [cell.strip() for cell in row]
    if len(cells) > 1 and cells == [str(n) for n in range(len(cells))]:  # From pandas.
        return True
    columns = _columns(row, body)
    if any(cell in column for cell, column in columns):
        return False
    words = [(cell, column) for cell, column in columns if not _NUMBER.fullmatch(cell)]
    if any(len(column) > 1 and all(map(_NUMBER.fullmatch, column)) for _, column in words):
        return True
    if len(words) < len(columns):
        return False
    if not any(_PROSE.search(cell) for cell, _ in columns):
        return True
    # Names may be phrases, or a survey's questions. Then a column of classes must show it.
    over_classes = [cell for cell, column in columns if _has_few_values(column)]
    are_short = all(_SHORT_NAME.fullmatch(cell) for cell, _ in columns)
    return any(are_short or cell.endswith("?") for cell in over_classes)


def _may_be_data(row: Row, body: Sequence[Row], width: int) -> bool:
    if len(row) != width:
        return False
    if not row[0].strip() or any(cell in column for cell, column in _columns(row, body)):
        return True
    is_like_others = any(_extent(other) == _extent(row) for other in body)
    is_titled = _is_caption(row) or not all(map(_filled, body[:1]))
    return not is_titled and (is_like_others or _filled(row) > 1)
