"""Find the quoted cells and the rows of delimited text, as one dialect reads it.

Arrow's parser forgives any misuse of quotes and does not say where a row ends. `Split` finds both
from the positions of a few characters, without a loop over the rows. Where all rows are regular,
those positions give the cells too.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, Mask, string_bytes, strings_at
from bowspark.lake.inputs.formats.text_files import MOST_ROW_CHARACTERS
from bowspark.text.byte_search import byte_positions, positions_in_ranges

HELD_RETURN = "\ufdd0"  # Unicode reserves this character for a program's inner use.
_MASK = 0xFF  # This byte is never part of UTF-8.
_LEAST_PIECE_BYTES = 32  # Where cells are shorter on average, a parser is faster than cutting.


@dataclass(frozen=True)
class Dialect:
    """The way in which a file separates, quotes and escapes its cells."""

    delimiter: str
    quote: str = '"'  # If it is empty, quotes are text like any other.
    # As in Spark, it escapes a quote or itself, and only inside quotes. Where there are no quotes,
    # as in Hive, it escapes a delimiter, a line break or itself.
    escape: str = ""
    skips_spaces: bool = False  # Whether spaces after a delimiter are no part of the cell.

    def rows(self, normalized: str) -> Iterator[list[str]]:
        """Parse text that `Split.normalized` gave. This is slower than Arrow, but takes any row."""
        csv.field_size_limit(max(csv.field_size_limit(), MOST_ROW_CHARACTERS))
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        return csv.reader(
            io.StringIO(normalized.replace("\0", " ")),
            delimiter=self.delimiter,
            quotechar=self.quote or None,
            quoting=quoting,
            escapechar=self.escape or None,
        )


class Split:
    """Whole lines of UTF-8, which begin with a row, as one dialect divides them."""

    def __init__(self, text: bytes, dialect: Dialect) -> None:
        self.text, self.dialect = text, dialect
        self._masked = _with_escapes_masked(text, dialect)
        self._bytes = np.frombuffer(self._masked, np.uint8)
        self._quotes = self._positions(dialect.quote)
        # Each quoted cell has the position of its first quote and of its last. One that is never
        # closed ends with the text.
        self.opens, self.closes = self._paired_quotes()
        self.stray_quotes = 0  # How many are in cells that do not begin with one.
        # The text ends with a line feed, so index -1 shows a border before its first byte.
        if not self._is_border(self._bytes[self.opens - 1]).all():
            self.opens, self.closes = self._quoted_cells()
            self.stray_quotes = int(
                (~self._is_quoted(self._quotes)).sum()
                - len(self.opens)
                - (self.closes < len(text)).sum()
            )
        self.is_open = bool(len(self.closes) and self.closes[-1] == len(text))
        # Only the rows up to here are divided, so a quote that never closes takes little memory.
        self.end = self._end_of_rows()

    @cached_property
    def _borders(self) -> Ints:
        """The position of each delimiter or line feed that ends a cell of the finished rows."""
        starts, stops = np.append(0, self.closes + 1), np.append(self.opens, self.end)
        either = f"{self.dialect.delimiter}\n".encode()
        return positions_in_ranges(self._bytes[: self.end], starts, stops, either)

    @cached_property
    def row_ends(self) -> Ints:
        """The position of each line feed that ends a row."""
        return self._borders[self._bytes[self._borders] == ord("\n")]

    def line_at(self, position: int) -> int:
        """Count the lines that end before this position."""
        return int(np.count_nonzero(self._bytes[:position] == ord("\n")))

    @cached_property
    def widths(self) -> Ints:
        """The number of cells in each finished row that is not empty."""
        return self._row_delimiters()[self._is_filled()] + 1

    @property
    def usual_width(self) -> int:
        """The commonest number of cells in a row."""
        return int(np.bincount(self.widths, minlength=1).argmax())

    @property
    def uneven_rows(self) -> int:
        """The number of rows that do not have the usual width."""
        return int((self.widths != self.usual_width).sum())

    @cached_property
    def is_broken(self) -> Mask:
        """Whether text follows the closing quote, for each quoted cell."""
        after = np.minimum(self.closes + 1, len(self.text) - 1)
        if self.dialect.skips_spaces:
            filled = np.flatnonzero(self._bytes != ord(" "))
            after = filled[np.searchsorted(filled, after)]
        return ~self._is_border(self._bytes[after])

    def spans_lines(self) -> Mask:
        """Tell for each quoted cell whether it holds a line break, or else is never closed."""
        ends = self._positions("\n", self.end)
        has_break = np.searchsorted(ends, self.closes) > np.searchsorted(ends, self.opens)
        return has_break | (self.closes == len(self.text))

    def doubled_quotes(self) -> int:
        """Count the quotes inside quoted cells that are written twice."""
        return (len(self._quotes) - self.stray_quotes - 2 * len(self.opens) + self.is_open) // 2

    def escapes(self) -> Ints:
        """Find each escape character that has an effect, and the character after it."""
        if self._masked is self.text:
            return np.zeros(0, int)
        masked = np.flatnonzero(self._bytes == _MASK)
        return masked[self._is_quoted(masked)] if self.dialect.quote else masked

    def needless_escapes(self) -> int:
        """Count the escape characters inside quotes that have nothing to escape."""
        return int(self._is_quoted(self._positions(self.dialect.escape)).sum())

    def is_spaced(self) -> bool:
        """Tell whether a space follows most delimiters."""
        spaced = self._bytes[self._delimiters + 1] == ord(" ")
        return 2 * int(spaced.sum()) > len(spaced)

    def with_returns_held(self, original: bytes, width: int) -> "Split":
        """Join the rows that a lone carriage return divides, if they make one row of this width.

        `original` is the text before those became line feeds. In a cell they become `HELD_RETURN`.
        """
        if width == 1 or b"\r" not in original:
            return self
        is_return = np.frombuffer(original, np.uint8)[self.row_ends] == ord("\r")
        line, is_filled = np.cumsum(~is_return) - ~is_return, self._is_filled()
        filled = np.bincount(line, is_filled)
        # A return with nothing before or after it in its line only makes a blank row.
        filled_after = np.cumsum(filled)[line] - np.cumsum(is_filled)
        is_inner = is_return & (filled_after > 0) & (filled_after < filled[line])
        is_one_row = np.bincount(line, self._row_delimiters()) + 1 == width
        cuts = [-1, *self.row_ends[is_inner & is_one_row[line]].tolist(), len(self.text)]
        parts = (self.text[start + 1 : stop] for start, stop in pairwise(cuts))
        return Split(HELD_RETURN.encode().join(parts), self.dialect) if len(cuts) > 2 else self

    def normalized(self) -> bytes | memoryview:
        """Give the finished rows as parsers expect them.

        To those, an escape character always escapes, and a quote after a space is text.
        """
        if self.dialect.skips_spaces:
            cell_starts = {0, *(self._delimiters + 1).tolist(), *(self.row_ends + 1).tolist()}
            spaces = re.compile(b" (?<![^\n%s] ) *" % re.escape(self.dialect.delimiter.encode()))
            text = spaces.sub(lambda run: run[0] * (run.start() not in cell_starts), self.text)
            dialect = Dialect(self.dialect.delimiter, self.dialect.quote, self.dialect.escape)
            return Split(text, dialect).normalized()
        rows = memoryview(self.text)[: self.end]
        if not self.dialect.escape or self.dialect.escape.encode() not in self.text:
            return rows
        content, escape = np.frombuffer(rows, np.uint8), ord(self.dialect.escape)
        literal = np.setdiff1d(np.flatnonzero(content == escape), self.escapes(), True)
        return np.insert(content, literal, escape).tobytes() if len(literal) else rows

    def regular_columns(self, width: int) -> list[pa.Array] | None:
        """Cut the finished rows into columns, or return None if a parser has to do it.

        The text is viewed as the pieces between the bytes that belong to no cell: borders, outer
        quotes, and one of each doubled quote. One copy then lays the pieces out column by column.
        """
        if not self._is_regular(width):
            return None
        cuts = np.concatenate([self._borders, self.opens, self._quotes[1::2]])
        if len(cuts) * _LEAST_PIECE_BYTES > self.end:
            return None
        cuts = np.sort(cuts[cuts < self.end])
        ends_cell = self._is_border(self._bytes[cuts])
        order = np.argsort((np.cumsum(ends_cell) - ends_cell) % width, kind="stable")
        pieces_and_cuts = strings_at(np.append(0, np.column_stack([cuts, cuts + 1])), self.text)
        offsets, content = string_bytes(pieces_and_cuts.take(2 * order))
        offsets = np.append(0, offsets[1:][ends_cell[order]]).astype(np.int32)
        buffers, rows = (pa.py_buffer(offsets), pa.py_buffer(content)), len(self.row_ends)
        cells = pa.StringArray.from_buffers(width * rows, *buffers)
        return [cells.slice(column * rows, rows) for column in range(width)]

    def _is_regular(self, width: int) -> bool:
        """Tell whether each row has this many cells, and nothing but quotes around whole cells."""
        if self.dialect.skips_spaces or self._masked is not self.text or self.stray_quotes:
            return False
        if self.text.startswith(codecs.BOM_UTF8) or self.is_broken.any():
            return False
        return bool((self._row_delimiters() == width - 1).all())

    def rows(self) -> Iterator[list[str]]:
        """Parse the finished rows one by one, as a sample from which to work out the layout."""
        return self.dialect.rows(str(self.normalized(), "utf-8").replace(HELD_RETURN, " "))

    @cached_property
    def _delimiters(self) -> Ints:
        return self._borders[self._bytes[self._borders] != ord("\n")]

    def _end_of_rows(self) -> int:
        """Find the length of the text without any unfinished last row."""
        end = self._masked.rfind(b"\n")
        while (cell := np.searchsorted(self.opens, end) - 1) >= 0 and end < self.closes[cell]:
            end = self._masked.rfind(b"\n", 0, self.opens[cell])
        return end + 1

    def _row_delimiters(self) -> Ints:
        return np.diff(np.searchsorted(self._delimiters, self.row_ends), prepend=0)

    def _is_filled(self) -> Mask:
        return np.diff(self.row_ends, prepend=-1) > 1

    def _positions(self, character: str, stop: int | None = None) -> Ints:
        if not character or character.encode() not in self._masked:
            return np.zeros(0, int)
        return byte_positions(self._bytes[:stop], ord(character))

    def _is_border(self, characters: Ints) -> Mask:
        return (characters == ord(self.dialect.delimiter)) | (characters == ord("\n"))

    def _is_quoted(self, positions: Ints) -> Mask:
        if not len(self.opens):
            return np.zeros(len(positions), bool)
        cell = np.searchsorted(self.opens, positions) - 1
        return (cell >= 0) & (positions < self.closes[cell])

    def _paired_quotes(self) -> tuple[Ints, Ints]:
        """Find the quoted cells quickly, on the assumption that quotes open and close by turns."""
        opens, closes = self._quotes[::2], self._quotes[1::2]
        closes = np.append(closes, len(self.text)) if len(closes) < len(opens) else closes
        doubled = np.flatnonzero(closes[:-1] + 1 == opens[1:])  # It closes, and opens again.
        return np.delete(opens, doubled + 1), np.delete(closes, doubled)

    def _quoted_cells(self) -> tuple[Ints, Ints]:
        """Find the quoted cells one by one, since a quote in the middle of a cell opens nothing."""
        quote, delimiter = map(re.escape, (self.dialect.quote, self.dialect.delimiter))
        start = f"{quote}(?<![^{delimiter}\n]{quote})()"
        if self.dialect.skips_spaces:
            start = f"(?<![^{delimiter}\n]) *{quote}()"
        cell = re.compile(f"{start}[^{quote}]*(?:{quote}{quote}[^{quote}]*)*(){quote}?".encode())
        cells = [(found.start(1) - 1, found.start(2)) for found in cell.finditer(self._masked)]
        opens, closes = np.array(cells, int).reshape(-1, 2).T
        return opens.copy(), closes.copy()


def _with_escapes_masked(text: bytes, dialect: Dialect) -> bytes:
    """Overwrite each escape character and what it escapes, so that neither counts."""
    if dialect.escape and dialect.escape.encode() in text:
        for escaped in dialect.escape + (dialect.quote or dialect.delimiter + "\n"):
            text = text.replace((dialect.escape + escaped).encode(), bytes([_MASK, _MASK]))
    return text
