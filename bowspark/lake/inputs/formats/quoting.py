"""Settle what quotes and backslashes mean in a file of delimited text, while it is read.

A file's first lines may have no quote to judge by. So every dialect stays possible until some chunk
speaks against it, and reading stops where two that are left would give different rows.
"""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from bowspark.errors import UnreadableError
from bowspark.features.typed_labels import is_marker
from bowspark.lake.inputs.formats.dialects import Dialect, Split
from bowspark.settings import InputSettings

HIVE_DELIMITER = "\x01"
_UNFINISHED_EVIDENCE = 2**20  # So many bytes after an open quote show whether rows follow it.
_QUOTED_MARKS = frozenset(" ,;|#'\\")  # For each, some writer of TSV quotes the cells that have it.
_WORD = re.compile(r"[^\W\d_]{2}")


def possible_dialects(delimiter: str, settings: InputSettings) -> tuple[Dialect, ...]:
    """List the dialects that `--quote` and `--escape` allow, with the usual one first."""
    quote = settings.quote or ("none" if delimiter == HIVE_DELIMITER else '"')
    escape = "" if settings.escape in (None, "none", quote) else str(settings.escape)
    if quote == "none":
        return (Dialect(delimiter, "", escape),)
    escapes = [escape] if settings.escape or "\\" in (delimiter, quote) else ["", "\\"]
    spacings = [False] if delimiter.isspace() else [False, True]
    quoted = [Dialect(delimiter, quote, own, skips) for skips in spacings for own in escapes]
    return (*quoted, *([] if settings.quote or escape else [Dialect(delimiter, "")]))


class Quoting:
    """The dialects that the chunks so far have left possible."""

    def __init__(self, dialects: tuple[Dialect, ...], *, may_guess: bool = False) -> None:
        self._quoted = [dialect for dialect in dialects if dialect.quote]
        self._plain = next((dialect for dialect in dialects if not dialect.quote), None)
        self._may_guess = may_guess  # If so, a doubt goes to the usual dialect and raises nothing.
        self._has_read_quotes = False
        self.lines = 0  # The number of lines in the finished rows of the chunks so far.

    @property
    def may_be_plain(self) -> bool:
        """Whether the quotes may yet prove to be text."""
        return self._plain is not None and not self._has_read_quotes

    def split(self, text: bytes, *, is_last: bool) -> Split:
        """Divide the next chunk, which begins with any row that the last one left unfinished."""
        split = self._best_quoted(text) if self._quoted else None
        if self._plain and (split is None or self._are_quotes_text(split, self._plain, is_last)):
            split, self._quoted = Split(text, self._plain), []
        assert split is not None
        self._has_read_quotes |= bool(len(split.opens) and split.opens[0] < split.end)
        self.lines += split.line_at(split.end)
        return split

    def stays_open(self, text: bytes) -> bool:
        """Tell whether a quoted cell that is open goes on through all this text, in any dialect."""
        splits = (Split(dialect.quote.encode() + text, dialect) for dialect in self._quoted)
        return bool(self._quoted) and all(s.closes[0] == len(s.text) for s in splits)

    def _best_quoted(self, text: bytes) -> Split:
        """Keep the dialects with quotes that fit the text best, and divide it by the first."""
        first = Split(text, self._quoted[0])
        if not first.stray_quotes and len(first.opens):
            self._quoted = [d for d in self._quoted if d.skips_spaces <= first.dialect.skips_spaces]
        may_differ = first.stray_quotes or b"\\" in text or first.doubled_quotes()
        if len(self._quoted) == 1 or not may_differ or first.dialect.quote.encode() not in text:
            return first
        splits = [first, *(Split(text, dialect) for dialect in self._quoted[1:])]
        for fault in (_broken_cells, _is_open, _uneven_rows, _oddities):
            faults = list(map(fault, splits)) if len(splits) > 1 else [0]
            splits = [s for s, own in zip(splits, faults, strict=True) if own == min(faults)]
        splits = [s for s in splits if s.dialect.skips_spaces == splits[0].dialect.skips_spaces]
        self._quoted = [split.dialect for split in splits]
        if len(splits) > 1 and len(escapes := splits[1].escapes()):
            self._doubt(
                splits[1],
                escapes[0],
                "has a backslash inside quotes, which may be text or an escape. Pass --escape none "
                "if it is text, as in standard CSV, or --escape '\\' if Spark wrote the file.",
            )
        return splits[0]

    def _are_quotes_text(self, quoted: Split, dialect: Dialect, is_last: bool) -> bool:
        """Tell whether the quotes are text. If they prove to enclose cells, stop asking."""
        if not len(quoted.opens):
            return False
        spanning = np.flatnonzero(quoted.spans_lines())
        if self._has_read_quotes and not len(spanning):
            return False
        is_tsv = dialect.delimiter == "\t"  # Many writers of TSV know no quoting.
        text = quoted.text[: quoted.text.rfind(b"\n", 0, quoted.end + _UNFINISHED_EVIDENCE) + 1]
        never_closes = quoted.is_open and (is_last or _is_table(text[quoted.end :], dialect))
        plain = Split(text if never_closes else text[: quoted.end], dialect)
        is_as_even = plain.uneven_rows <= quoted.uneven_rows
        has_escapes = bool(quoted.doubled_quotes() or len(quoted.escapes()))
        if broken := _broken_cells(quoted) + never_closes:
            signs = [is_as_even or (is_tsv and 10 * broken >= len(quoted.opens))]
        elif is_as_even and len(spanning) > quoted.is_open and plain.widths.max() > 1:
            # The lines inside the quotes are one cell, or else rows between two stray quotes.
            is_evener = plain.uneven_rows < quoted.uneven_rows
            signs = [is_tsv and not has_escapes, is_evener or _holds_rows(quoted, spanning[0])]
        elif is_as_even and not has_escapes:
            # Nothing here needed its quotes. Unless they are a quotation, a later chunk must tell.
            may_be_text = is_tsv and self.may_be_plain and not quoted.is_open
            return may_be_text and _has_quotation(plain.text, is_start=not self.lines)
        else:
            signs = [False]
        if all(signs) and self.may_be_plain:
            return True
        if any(signs):
            self._doubt(
                quoted,
                quoted.opens[spanning[0]],
                "opens a quote that takes in the next lines, though they look like rows. Pass "
                "--quote none if they are rows, or --quote '\"' if they are one cell.",
            )
        self._plain = None
        return False

    def _doubt(self, split: Split, position: int, problem: str) -> None:
        if not self._may_guess:
            line = self.lines + split.line_at(position) + 1
            raise UnreadableError(f"line {line:,} {problem}")


def _broken_cells(split: Split) -> int:
    return int(split.is_broken.sum())


def _is_open(split: Split) -> int:
    return split.is_open


def _uneven_rows(split: Split) -> int:
    return split.uneven_rows


def _oddities(split: Split) -> int:
    """Count the kinds of things in the text that a writer of this dialect would not write."""
    dialect = split.dialect
    is_unspaced = dialect.skips_spaces and not split.is_spaced()
    is_unescaped = bool(dialect.escape and (split.doubled_quotes() or split.needless_escapes()))
    return bool(split.stray_quotes) + is_unspaced + is_unescaped


def _is_table(text: bytes, dialect: Dialect) -> bool:
    """Tell whether these lines are mostly rows of one width, without any regard to quotes."""
    split = Split(text, replace(dialect, quote=""))
    rows = len(split.widths)
    return rows > 2 and 10 * split.uneven_rows < rows and split.usual_width > 1


def _has_quotation(tsv: bytes, *, is_start: bool) -> bool:
    """Tell whether a cell is in quotes that no writer would add, as others like it have none."""
    rows = [line.split("\t") for line in tsv.decode().split("\n") if line]
    if is_start and rows and all(cell.startswith('"') for cell in rows[0] if cell):
        return False  # Some writers quote only the header.
    quoted, bare = defaultdict[int, set[str]](set), defaultdict[int, set[str]](set)
    for column, cell in (pair for row in rows for pair in enumerate(row)):
        if not cell.startswith('"'):
            bare[column].add(cell)
        elif cell[1:].endswith('"'):
            quoted[column].add(cell[1:-1])
        else:
            return False  # These quotes hold a tab or a line break.
    for column, cells in quoted.items():
        others = "".join(filter(_is_plain_text, map(str.strip, bare[column])))
        reasons = _QUOTED_MARKS - set(others)
        if others and any(map(reasons.isdisjoint, filter(_is_plain_text, cells - bare[column]))):
            return True
    return False


def _is_plain_text(cell: str) -> bool:
    """Tell whether a cell is words that cannot pass for a number, a null or a comment."""
    is_trimmed = cell == cell.strip() and not cell.startswith("#")
    return is_trimmed and bool(_WORD.search(cell)) and not is_marker(cell)


def _holds_rows(split: Split, cell: int) -> bool:
    """Tell whether a quoted cell holds numbers, or values that recur in a column, as rows do."""
    delimiter = split.dialect.delimiter.encode()
    lines = (line.split(delimiter) for line in split.text.split(b"\n"))
    counts = Counter(value for line in lines for value in enumerate(line))
    inside = split.text[split.opens[cell] : split.closes[cell]]
    pieces = set(re.split(b"\n|" + re.escape(delimiter), inside)[1:-1])
    recurring = {value for (_, value), count in counts.items() if count > 1 and value.strip()}
    return any(piece.isdigit() or piece in recurring for piece in pieces)
