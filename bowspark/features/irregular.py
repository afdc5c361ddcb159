"""Tally the rows that were left out or mended, by reason."""

from collections.abc import Mapping, Sequence
from enum import Enum

import pyarrow as pa

from bowspark.features.sums import Sums

IRREGULAR = pa.schema({"source": pa.int64(), "reason": pa.string(), "rows": pa.int64()})
NO_IRREGULAR = IRREGULAR.empty_table()


class Irregular(Enum):
    """A reason why a row was left out or mended.

    Lower-cased, the names are the keys in summaries and manifests.
    """

    BLANK = "left out, being blank"
    ABOVE_TABLE = "left out, being above the table"
    REPEATED_HEADER = "left out, being a repeat of the header"
    EXTRA_CELLS = "left out, having more cells than the header (quote cells that hold a separator)"
    NO_TEXT_CELL = "left out, as they end before the text column"
    MISSING_CELLS = "read, though they have fewer cells than the header"
    SPILLED_TEXT = "read with their text put together again, as it spills into unnamed columns"
    FILTERED = "left out by --where, or kept from training by --test-where"
    MISSING_LABEL = "read as unlabelled, their label being a marker such as NA, NULL or -1"
    RESPELLED_LABEL = "read with the usual spelling of their label"
    REPEATED_ID = "read, though another row has the same id"


def irregular_table(source: int, counts: Mapping[Irregular, int]) -> pa.Table:
    """Make a table of one source's irregular rows, with a count for each reason that occurs."""
    rows = [(source, reason.name.lower(), int(n)) for reason, n in counts.items() if n]
    return pa.table(list(zip(*rows, strict=True)), schema=IRREGULAR) if rows else NO_IRREGULAR


def irregular_sums(table: pa.Table) -> Sums:
    """Turn a table of irregular rows into a state that adds up by reason, across sources."""
    return Sums(table.drop_columns("source"), ["reason"])


def irregular_totals(sums: Sums) -> dict[str, int]:
    """Return the number of irregular rows for each reason."""
    return {row["reason"]: row["rows"] for row in sums.table().sort_by("reason").to_pylist()}


def filtered_rows(irregular: Mapping[str, int]) -> int:
    """Return how many rows of the files that were read did not pass `--where`."""
    return irregular.get("filtered", 0)


def input_remarks(irregular: Mapping[str, int], skipped: Sequence[str]) -> list[str]:
    """Describe the irregular rows and the skipped files in sentences, for the summary."""
    rows = [f"Rows {Irregular[reason.upper()].value}: {n:,}." for reason, n in irregular.items()]
    return rows + [f"Skipped {problem}" for problem in skipped]
