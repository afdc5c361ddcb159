"""A run's record of itself. It is written last, so a run that has one is whole."""

from dataclasses import dataclass, field
from typing import Any

from bowspark.features.census import RowCounts
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.records import FORMAT_VERSION
from bowspark.models.metrics import Metrics
from bowspark.models.topics import Topic
from bowspark.models.tuning import Placing


@dataclass(frozen=True)
class InputFile:
    name: str
    size: int
    modified_ms: int


@dataclass(frozen=True)
class Inputs:
    paths: list[str]
    where: list[str]
    columns: dict[str, str]
    skipped: list[str]
    files: list[InputFile]

    @classmethod
    def of(cls, corpus: Corpus, where: tuple[str, ...]) -> "Inputs":
        files = [
            InputFile(str(entry.location), entry.size, entry.modified_ms)
            for source in corpus.sources
            for entry in source.shard.entries
        ]
        return cls(sorted(corpus.names), list(where), corpus.column_names, corpus.skipped, files)


@dataclass(frozen=True)
class FileCounts:
    read: int
    reused: int


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    fingerprint: str  # Equal for runs that have the same inputs and settings.
    engine: str
    route: str
    versions: dict[str, str | None]
    settings: dict[str, Any]
    files: FileCounts
    rows: RowCounts
    test_rows: RowCounts | None
    irregular: dict[str, int]
    terms: int
    labels: list[Any]
    class_rows: list[int]
    leaderboard: list[Placing]
    classifier: dict[str, Any] | None
    metrics: Metrics | None
    topics: list[Topic] | None = None
    notes: list[str]
    held_back: list[str] = field(default_factory=list)  # Why the quality gate refused it.
    inputs: Inputs
    test_inputs: Inputs | None
