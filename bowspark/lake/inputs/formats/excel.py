"""Read spreadsheets: .xlsx, .xls, .xlsb and .ods."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from bowspark.errors import UnreadableError, listing
from bowspark.lake.inputs.formats.grid import Grid
from bowspark.lake.inputs.formats.header import has_known_name
from bowspark.lake.inputs.layout import DamageError, Layout, Opener, Part, Rows
from bowspark.lake.inputs.names import find_name

_MOST_UNPACKED_BYTES = 10**9
_BATCH_ROWS = 10_000


@dataclass(frozen=True, kw_only=True)
class ExcelLayout(Layout):
    """The sheet of a workbook that holds the data."""

    sheet: str
    grid: Grid

    @classmethod
    def of(
        cls, stream: IO[bytes], sheet: str | None, known: set[str], header: bool | None
    ) -> "ExcelLayout":
        """Describe the named sheet, or else find the one sheet that holds the data."""
        content = stream.read()
        book = _open(content)
        names: list[str] = book.sheet_names
        if sheet is not None:
            if (own := find_name(sheet, names)) is None:
                raise UnreadableError(f"it has no sheet {sheet!r}. Its sheets: {listing(names)}.")
            names = [own]
        heads = {name: list(islice(_rows(book, name), _BATCH_ROWS)) for name in names}
        grids = {name: Grid.of(rows, known, header) for name, rows in heads.items() if rows}
        named = {n: g for n, g in grids.items() if has_known_name(g.header or (), known)}
        if len(named or grids) > 1:
            raise UnreadableError(
                f"it has several sheets of data: {listing(named or grids)}. Choose with --sheet."
            )
        name, grid = next(iter((named or grids).items()), (names[0], Grid.of([], known, False)))
        notes = [f"Read only the sheet {name!r}. --sheet names another."] * (len(grids) > 1)
        parts = [Part(4 * len(content))]
        return cls(schema=grid.schema, parts=parts, notes=notes + grid.notes, sheet=name, grid=grid)

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        with opener(0) as stream:
            rows, done = _rows(_open(stream.read()), self.sheet), 0
        while chunk := list(islice(rows, _BATCH_ROWS)):
            cells = [pa.array(column, pa.string()) for column in zip(*chunk, strict=True)]
            batch = pa.record_batch(cells, list(map(str, range(len(cells)))))
            yield self.grid.rows(
                batch, np.arange(done, done := done + len(chunk)) + 1, columns, " "
            )


def _open(content: bytes) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if content.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(member.file_size for member in members) > _MOST_UNPACKED_BYTES:
                raise UnreadableError(
                    "it unpacks to over 1 GB, the limit for a workbook. Save it as CSV."
                )
        return CalamineWorkbook.from_filelike(io.BytesIO(content))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DamageError(f"it is not a workbook that can be opened ({error})") from None


def _rows(book: Any, sheet: str) -> Iterator[list[str]]:
    from python_calamine import CalamineError

    try:
        rows = book.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DamageError(f"its sheet {sheet!r} cannot be read ({error})") from None
    return (list(map(_text, row)) for row in rows)


def _text(cell: object) -> str:
    """Write a cell as text, without the `.0` that comes of holding every number as a double."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
