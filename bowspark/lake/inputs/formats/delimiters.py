"""Choose the delimiter of a text file from its first lines."""

import posixpath
import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from bowspark.lake.inputs.formats.dialects import Dialect, Split
from bowspark.lake.inputs.formats.header import MOST_TITLE_ROWS, has_known_name, is_one_named_column
from bowspark.lake.inputs.formats.quoting import HIVE_DELIMITER, Quoting, possible_dialects
from bowspark.lake.inputs.formats.unpacking import unpacked_name
from bowspark.settings import InputSettings

_DELIMITERS = ",\t;|"
_DELIMITER_BY_ENDING = {".tsv": "\t", ".tab": "\t", ".psv": "|"}
_DELIMITER_EVIDENCE = 2**16  # So many characters, up to a line's end, choose the delimiter.


def split_head(head: str, dialects: tuple[Dialect, ...]) -> Split:
    """Divide a file's first lines by the likeliest of the dialects, whatever doubt there is."""
    is_whole = len(head) <= _DELIMITER_EVIDENCE
    return Quoting(dialects, may_guess=True).split(head.encode(), is_last=is_whole)


class _Fit(NamedTuple):
    """How well a delimiter fits a file's first lines. An earlier field counts for more."""

    is_even: bool = False
    is_named: bool = False  # Whether it shows a header that we know.
    score: float = 0

    @classmethod
    def of(cls, split: Split, known: set[str], may_be_one_column: bool) -> "_Fit":
        widths, top = split.widths, list(islice(split.rows(), MOST_TITLE_ROWS))
        table = widths[np.argmax(widths > 1) :] if len(widths) else widths
        if 2 * (table > 1).sum() <= len(table) or is_one_named_column(top, known):
            return cls()
        if len(widths) == 1:  # One row says nothing of which delimiter is better.
            return cls(is_even=True, score=0.01)
        names = (row for row in top if len(row) > 1 and all(len(c.split()) <= 4 for c in row))
        is_named = any(has_known_name(row, known) for row in names)
        # A lone cell over ragged rows is the header of one column, and no title.
        is_ragged = len(table) < 2 or table.min() < table.max()
        if may_be_one_column and is_ragged and len(top[0]) == 1 and top[1] and not is_named:
            return cls()
        # CleverCSV's pattern score favours few widths, and large ones.
        kinds = len(np.unique(widths))
        is_even = kinds == 1 and not split.is_broken.any()
        return cls(is_even, is_named, float((1 - 1 / widths).mean()) / kinds)


def best_delimiters(head: str, name: str, settings: InputSettings, known: set[str]) -> list[str]:
    """Choose the delimiter that gives the evenest rows, or shows a header that we know.

    There are several if nothing decides between them.
    """
    if settings.delimiter:
        return ["\t" if settings.delimiter in ("tab", "\\t") else settings.delimiter]
    if declared := re.match(r'"?sep=([\t -~])"?.*\n', head):  # Excel's own hint.
        return [declared[1]]
    head = head[: head.find("\n", _DELIMITER_EVIDENCE) + 1 or None]
    lines = [line for line in head.split("\n") if line]
    if 2 * sum(HIVE_DELIMITER in line for line in lines) > len(lines):
        return [HIVE_DELIMITER]
    ending = posixpath.splitext(unpacked_name(name).lower())[1]
    usual = _DELIMITER_BY_ENDING.get(ending, ",")
    present = [own for own in _DELIMITERS if own in head or own == usual]
    splits = {own: split_head(head, possible_dialects(own, settings)) for own in present}
    is_one_column = splits[usual].widths.max(initial=1) == 1

    fits = {own: _Fit.of(split, known, is_one_column) for own, split in splits.items()}
    best = max(fits.values())
    tied = [delimiter for delimiter in fits if fits[delimiter] == best]
    if not best.score:
        return [usual]
    # A .csv file may have any delimiter. In others a tab wins, since prose has commas too.
    favourite = None if ending == ".csv" else _DELIMITER_BY_ENDING.get(ending, "\t")
    return [favourite] if favourite in tied else tied[:1] if best.is_named else tied
