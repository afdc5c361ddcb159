"""What `ingest`, `predict` and `transform` all report of the data set that they wrote."""

from dataclasses import dataclass

from bowspark.lake.outputs.manifest import FileCounts
from bowspark.report.notebook import Shown


@dataclass(frozen=True)
class WrittenRows:
    """Of this call alone."""

    read: int
    empty: int
    invalid_utf8: int


@dataclass(frozen=True)
class DatasetResult(Shown):
    out: str
    engine: str
    changed: bool
    files: FileCounts
    rows: WrittenRows
    irregular: dict[str, int]
    skipped_files: list[str]
    notes: list[str]
