"""Read CSV, TSV, Hive's text and other files of delimited text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bowspark.arrays import nulled, whole
from bowspark.errors import UnreadableError
from bowspark.lake.inputs.formats.delimiters import best_delimiters, split_head
from bowspark.lake.inputs.formats.dialects import HELD_RETURN, Dialect, Split
from bowspark.lake.inputs.formats.grid import Grid
from bowspark.lake.inputs.formats.header import has_known_name, is_one_named_column
from bowspark.lake.inputs.formats.quoting import HIVE_DELIMITER, Quoting, possible_dialects
from bowspark.lake.inputs.formats.text_files import check_row_size, whole_lines
from bowspark.lake.inputs.layout import (
    STREAM_READERS,
    Chunk,
    DamageError,
    Opener,
    Part,
    Rows,
    Share,
    SkippingLayout,
)
from bowspark.settings import InputSettings

_HEAD_ROWS = 10_000
# With fewer, a chunk would show less of the dialect, and its fixed cost would count.
_PIECES_IN_A_CHUNK = 4
_LONG_ROW_BYTES = 2**22
_HELD_IN_MEMORY_BYTES = 2**25
_HIVE_NULL = "\\N"
_QUOTE_REMEDY = 'a quote inside a cell is written "", and --quote none reads all quotes as text'


@dataclass(frozen=True, kw_only=True)
class DelimitedLayout(SkippingLayout):
    """A file of delimited text, with its encoding, its header and the dialects that it may have."""

    encoding: str
    dialects: tuple[Dialect, ...]
    grid: Grid

    @classmethod
    def of(
        cls, head: str, name: str, size: int, settings: InputSettings, known: set[str], must: bool
    ) -> "DelimitedLayout | None":
        """Describe the file from its first lines, in which lone carriage returns are kept.

        Unless the file `must` be a table, the result is None for one that does not look like it.
        """
        text = head.replace("\r", "\n")
        delimiter, *rivals = best_delimiters(text, name, settings, known)
        dialects = possible_dialects(delimiter, settings)
        split = split_head(text, dialects)
        split = split.with_returns_held(head.encode(), split.usual_width)
        rows = list(islice(split.rows(), _HEAD_ROWS))
        header = settings.header
        if delimiter == HIVE_DELIMITER:
            rows = [["" if cell == _HIVE_NULL else cell for cell in row] for row in rows]
            header = has_known_name(rows[0], known) if header is None and rows else header
        if header is not False and is_one_named_column(rows, known):
            rows = [row and [delimiter.join(row)] for row in rows]
        grid = Grid.of(rows, known, header)
        if not must and not _is_a_table(grid, rows, delimiter, name, known):
            return None
        if rivals:
            line = head.count("\n", 0, head.index(delimiter)) + 1
            raise UnreadableError(
                f"line {line:,} and the others can be split at {delimiter!r} as well as at "
                f"{rivals[0]!r}. Pass --delimiter {delimiter!r} or --delimiter {rivals[0]!r}."
            )
        return cls(
            schema=grid.schema,
            parts=[Part(size, most_readers=STREAM_READERS)],
            notes=[*_dialect_notes(split.dialect, dialects[0]), *grid.notes],
            encoding=settings.encoding,
            dialects=dialects,
            grid=grid,
        )

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: Share
    ) -> Iterator[Rows]:
        """Read the file chunk by chunk. Rows are numbered as a spreadsheet would show them."""
        delimiter = self.dialects[0].delimiter
        # Each task that shares the file would hold up to 200 MB behind a quote left open.
        with opener(0) as stream, SpooledTemporaryFile(_HELD_IN_MEMORY_BYTES) as held:
            for done, (split, has_returns) in share.of_chunks(self._chunks(stream, held), part):
                cells, odd = _parse(split, self.grid.width)
                count = len(cells) + len(odd)
                numbers = np.delete(np.arange(1, count + 1), [number - 1 for number, _ in odd])
                odd = [(done + number, row) for number, row in odd]
                rows = self.grid.rows(cells, done + numbers, columns, delimiter, odd)
                values = rows.batch.columns
                if has_returns:
                    values = [pc.replace_substring(own, HELD_RETURN, "\n") for own in values]
                if delimiter == HIVE_DELIMITER:
                    values = [nulled(own, pc.equal(own, _HIVE_NULL)) for own in values]
                yield replace(rows, batch=pa.record_batch(values, rows.batch.schema.names))

    def _chunks(self, stream: IO[bytes], held: IO[bytes]) -> Iterator[Chunk[tuple[Split, bool]]]:
        """Cut the text where rows end, and say of each chunk whether it holds a carriage return.

        A chunk can be parsed by itself, and its rows can be counted without parsing it. A row that
        is unfinished waits in `held`.
        """
        quoting = Quoting(self.dialects)
        pieces = whole_lines(stream, self.encoding, keep_returns=True)
        following = next(pieces, b"")
        open_line = 0  # The line of the quote that leaves a row unfinished.
        while following:
            size = held.tell()
            check_row_size(size)
            if size > _LONG_ROW_BYTES and quoting.stays_open(following.replace(b"\r", b"\n")):
                # To divide the row again would tell nothing, and take several times its memory.
                held.write(following)
                if following := next(pieces, b""):
                    continue
                if not quoting.may_be_plain:
                    raise _never_closed(open_line)
            # A long row is divided anew with each chunk, so the chunks grow with it.
            more = max(size >> 23, _PIECES_IN_A_CHUNK - 1)
            original = b"".join([_emptied(held), following, *islice(pieces, more)])
            following = next(pieces, b"")
            before = quoting.lines
            split = quoting.split(original.replace(b"\r", b"\n"), is_last=not following)
            _check_quotes(split, before, is_last=not following)
            held.write(memoryview(original)[split.end :])
            if split.is_open:
                open_line = before + split.line_at(split.opens[-1]) + 1
            if split.end:
                joined = split.with_returns_held(original, self.grid.width)
                yield Chunk((joined, joined is not split), len(joined.row_ends), split.end)


def _emptied(file: IO[bytes]) -> bytes:
    """Take all the content out of a file."""
    file.seek(0)
    content = file.read()
    file.seek(0)
    file.truncate()
    return content


def _parse(split: Split, width: int) -> tuple[pa.RecordBatch, list[tuple[int, list[str]]]]:
    """Parse a chunk into the rows that have the right width, and the others by their numbers."""
    names = [str(n) for n in range(width)]
    if columns := split.regular_columns(width):
        return pa.record_batch(columns, names), []
    dialect, odd = split.dialect, []

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        odd.append((row.number, next(dialect.rows(row.text), [])))
        return "skip"

    content = split.normalized()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=keep,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return pa.record_batch([whole(column) for column in table.columns], names), odd


def _check_quotes(split: Split, lines_before: int, *, is_last: bool) -> None:
    """Raise if a quote takes in further lines and then does not end its cell."""

    def line(position: int) -> int:
        return lines_before + split.line_at(position) + 1

    if split.is_broken.any():
        for cell in np.flatnonzero(split.is_broken & split.spans_lines()):
            raise DamageError(
                f"line {line(split.opens[cell]):,} opens a quote that swallows the lines up to "
                f"{line(split.closes[cell]):,}; {_QUOTE_REMEDY}"
            )
    if is_last and split.is_open:
        raise _never_closed(line(split.opens[-1]))
    if is_last and split.end < len(split.text):
        raise DamageError(f"line {line(split.end):,} ends the file with an escape; check --escape")


def _never_closed(line: int) -> DamageError:
    return DamageError(f"line {line:,} opens a quote that is never closed; {_QUOTE_REMEDY}")


def _is_a_table(
    grid: Grid, rows: list[list[str]], delimiter: str, name: str, known: set[str]
) -> bool:
    """Tell whether a text file is a table.

    Prose has commas too, so a .txt file needs tabs or a header that we know.
    """
    if grid.width > 1 and has_known_name(grid.header or (), known):
        return True
    widths = [len(row) for row in rows[grid.above :] if row]
    is_even = grid.width > 1 and widths.count(grid.width) >= 0.9 * len(widths)
    return is_even and (delimiter in ("\t", HIVE_DELIMITER) or ".txt" not in name.lower())


def _dialect_notes(found: Dialect, usual: Dialect) -> list[str]:
    if found.quote != usual.quote:
        return ["Took quotes for text. If they enclose cells, pass --quote '\"'."]
    if found.escape != usual.escape:
        return ["Took a backslash inside quotes for an escape. If it is text, pass --escape none."]
    return []
