"""Turn rows of cells into columns of data, for CSV files and spreadsheets alike."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Ints, Mask, as_mask
from bowspark.errors import listing
from bowspark.features.irregular import Irregular
from bowspark.features.typed_labels import is_marker
from bowspark.lake.inputs.formats.header import extra_header_rows, find_start, has_known_name
from bowspark.lake.inputs.layout import GUESSED, WITHOUT_MARKERS, Rows
from bowspark.lake.inputs.names import distinct_names

_GUESSES = {
    pa.int64(): re.compile(r"(0|-?[1-9]\d{0,17})(\.0)?", re.ASCII),
    pa.bool_(): re.compile(r"true|false", re.IGNORECASE),
}


@dataclass(frozen=True)
class Grid:
    """The shape of a table of cells: where it starts, its header, and its columns."""

    above: int  # Rows before the header or, if there is none, before the data.
    header: tuple[str, ...] | None
    header_rows: int  # A survey's export has several.
    schema: pa.Schema  # Its names are distinct, so each stands for one position.
    notes: list[str]  # What was guessed about the header, for the user to check.

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], known: set[str], has_header: bool | None) -> "Grid":
        """Find the header and the column types from a file's first rows.

        `known` holds the simplified names that give a header away.
        """
        above, is_header = find_start(rows, known, has_header)
        header = tuple(rows[above]) if is_header else None
        header_rows = 1 + extra_header_rows(rows[above + 1 :]) if header else 0
        body = rows[above + header_rows :]
        lengths = Counter(len(row) for row in body if any(map(str.strip, row)))
        width = len(header) if header else max(lengths, key=lengths.__getitem__, default=1)
        given = [cell.strip() or str(n) for n, cell in enumerate(header or [""] * width, 1)]
        names = distinct_names(given)
        body = [row for row in body if len(row) == width and tuple(row) != header]
        fields = [guessed_field(name, [row[n] for row in body]) for n, name in enumerate(names)]

        notes = []
        if has_header is None and not header:
            notes += ["Found no header, so columns go by number. If there is one, pass --header."]
        elif has_header is None and not has_known_name(rows[above], known):
            notes += [f"Took row {above + 1} for a header. If it is data, pass --no-header."]
        if renamed := [new for old, new in zip(given, names, strict=True) if old != new]:
            notes += [f"Columns that repeat an earlier name are called {listing(renamed)}."]
        return cls(above, header, header_rows, pa.schema(fields), notes)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.schema)

    def rows(
        self,
        cells: pa.RecordBatch,
        numbers: Ints,
        columns: Mapping[str, str],
        joint: str,
        odd: Sequence[tuple[int, list[str]]] = (),
    ) -> Rows:
        """Turn parsed cells into rows of data.

        `numbers` count from 1. `odd` has the rows that are not `width` cells long.
        """
        text = self.schema.names.index(columns["text"]) if "text" in columns else -1
        spill = self._unnamed_after(text)
        lengths = np.full(len(cells), self.width)
        if odd:
            fitted = [self._fitted(row, joint, spill is not None) for _, row in odd]
            more = pa.record_batch(list(zip(*fitted, strict=True)), schema=cells.schema)
            numbers = np.concatenate([numbers, [number for number, _ in odd]])
            lengths = np.concatenate([lengths, [_length(row, self.width) for _, row in odd]])
            order = np.argsort(numbers)
            cells = (
                pa.Table.from_batches([cells, more]).take(order).combine_chunks().to_batches()[0]
            )
            numbers, lengths = numbers[order], lengths[order]

        blanks = [_is_blank(column) for column in cells.columns]
        left = numbers != self.above + 1 if self.header else np.ones(len(numbers), bool)
        counts, header_end = {}, self.above + self.header_rows
        for reason, applies in (
            (Irregular.BLANK, reduce(np.logical_and, blanks) & (lengths <= self.width)),
            (Irregular.ABOVE_TABLE, numbers <= self.above),
            (Irregular.REPEATED_HEADER, self._is_header(cells) | (numbers <= header_end)),
            (Irregular.NO_TEXT_CELL, lengths <= text),
            (Irregular.EXTRA_CELLS, (lengths > self.width) & (spill is None)),
        ):
            counts[reason] = int((left & applies).sum())
            left &= ~applies
        counts[Irregular.MISSING_CELLS] = int((left & (lengths < self.width)).sum())

        chosen = {name: cells.column(self.schema.names.index(name)) for name in columns.values()}
        if spill is not None:
            spilled = reduce(np.logical_or, (~blanks[n] for n in spill), lengths > self.width)
            counts[Irregular.SPILLED_TEXT] = int((left & spilled).sum())
            if spill and spilled.any():
                rest = (pc.if_else(blanks[n], None, cells.column(n)) for n in spill)
                joined = pc.binary_join_element_wise(
                    cells.column(text), *rest, joint, null_handling="skip"
                )
                chosen[columns["text"]] = joined
        batch = pa.record_batch(chosen)
        return Rows(batch if left.all() else batch.filter(left), numbers[left], counts)

    def _unnamed_after(self, text: int) -> range | None:
        """Return the columns into which text can spill, or None if a named column follows it."""
        after = self.header[text + 1 :] if self.header else ["named"] * (self.width - text - 1)
        return None if text < 0 or any(map(str.strip, after)) else range(text + 1, self.width)

    def _fitted(self, row: list[str], joint: str, joins: bool) -> list[str]:
        last = self.width - 1
        if joins and (length := _length(row, self.width)) > self.width:
            return [*row[:last], joint.join(row[last:length])]
        return (row + [""] * self.width)[: self.width]

    def _is_header(self, cells: pa.RecordBatch) -> Mask:
        if self.header is None or self.width == 1:
            return np.zeros(len(cells), bool)
        pairs = zip(cells.columns, self.header, strict=True)
        return reduce(np.logical_and, (as_mask(pc.equal(column, name)) for column, name in pairs))


def _length(row: list[str], width: int) -> int:
    """Count a row's cells. Empty cells at the end of a long row do not count."""
    return max([min(len(row), width), *(n for n, cell in enumerate(row, 1) if cell.strip())])


def _is_blank(column: pa.Array) -> Mask:
    return as_mask(pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)))


def guessed_field(name: str, sample: list[str]) -> pa.Field:
    """Guess from a sample of its cells whether a column holds integers, booleans or text."""
    values = {value.strip() for value in sample} - {""}
    unmarked = _guessed_type({value for value in values if not is_marker(value)})
    return pa.field(
        name, _guessed_type(values), metadata=GUESSED | {WITHOUT_MARKERS: str(unmarked)}
    )


def _guessed_type(values: set[str]) -> pa.DataType:
    kinds = (kind for kind, form in _GUESSES.items() if all(map(form.fullmatch, values)))
    return next(kinds, pa.string()) if values else pa.null()
