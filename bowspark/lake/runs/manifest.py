"""Describe a run in its manifest. That is written last, so a run that has one is whole."""

from dataclasses import dataclass, field
from typing import Any

from bowspark.features.census import RowCounts
from bowspark.lake.inputs.corpus import Corpus, TableVersion
from bowspark.lake.records import FORMAT_VERSION
from bowspark.models.metrics import Metrics
from bowspark.models.topics import Topic
from bowspark.models.tuning import Placing
from bowspark.settings.schema import Language


@dataclass(frozen=True)
class InputFile:
    """One file that a run read, as it was then."""

    name: str
    size: int
    modified_ms: int


@dataclass(frozen=True)
class Inputs:
    """What a run read: the paths as given, the rows and columns chosen, and every file."""

    paths: list[str]
    where: list[str]
    columns: dict[str, str]
    skipped: list[str]
    files: list[InputFile]
    tables: list[TableVersion] = field(default_factory=list)
    label_separator: str | None = None
    class_names: list[str] = field(default_factory=list)  # What class numbers were read as.

    @classmethod
    def of(cls, corpus: Corpus, where: tuple[str, ...]) -> "Inputs":
        """Describe a corpus that was chosen with these `--where` tests."""
        files = [
            InputFile(str(entry.location), entry.size, entry.modified_ms)
            for source in corpus.sources
            for entry in source.entries
        ]
        return cls(
            sorted(corpus.names),
            list(where),
            corpus.column_names,
            corpus.skipped,
            files,
            corpus.table_versions,
            corpus.sources[0].label_separator,
            list(corpus.label_reading.class_names),
        )


@dataclass(frozen=True)
class FileCounts:
    """How many input files a call read, and for how many it reused earlier work."""

    read: int
    reused: int


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The content of `manifest.json`."""

    format_version: int = FORMAT_VERSION
    exported_run: str | None = None  # In an exported model, the name of the run that it is from.
    fingerprint: str  # Equal for runs that have the same inputs and settings.
    engine: str
    route: str
    route_reason: str = ""
    versions: dict[str, str | None]
    settings: dict[str, Any]
    language_reason: str = ""  # Empty unless the language was `auto`.
    files: FileCounts
    rows: RowCounts
    test_rows: RowCounts | None = None
    irregular: dict[str, int]
    terms: int
    labels: list[Any] = field(default_factory=list)
    class_rows: list[int] = field(default_factory=list)
    # The rows with terms that trained or were held out: for each class or, with none, in all.
    usable_rows: list[int] | None = None  # Not in format version 1.
    leaderboard: list[Placing] = field(default_factory=list)
    classifier: dict[str, Any] | None = None
    metrics: Metrics | None = None
    topics: list[Topic] | None = None
    notes: list[str]
    held_back: list[str] = field(default_factory=list)  # Why the quality gate refused it.
    data_bytes: dict[str, int] = field(default_factory=dict)  # The size of each folder of Parquet.
    seconds: dict[str, float] = field(default_factory=dict)  # By step, until this was written.
    inputs: Inputs
    test_inputs: Inputs | None

    @property
    def language(self) -> Language:
        """The language whose stop list and stemmer made the run's terms."""
        return self.settings["text"]["language"]

    @property
    def is_multilabel(self) -> bool:
        """Whether the run's classifier gives each row a list of labels."""
        return bool(self.classifier and self.classifier.get("multi_label"))
