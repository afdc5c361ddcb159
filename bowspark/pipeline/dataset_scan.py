"""Read the new input of a data set: tasks make its rows, stage them, and tally each input."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import equal_slices
from bowspark.errors import InputError
from bowspark.features.documents import PARTITION, Documents
from bowspark.features.irregular import filtered_rows, irregular_sums, irregular_totals
from bowspark.features.labels import RowLabels
from bowspark.lake.datasets.change import Change, Seen
from bowspark.lake.datasets.dataset import (
    Dataset,
    StagedFile,
)
from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ledger import (
    LABELLED,
    Contribution,
    DataFile,
    Hashes,
    RowHashes,
    are_among,
    combined,
)
from bowspark.lake.inputs.accounting import check_all_read
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.inputs.layout import Part
from bowspark.lake.partitions import parse_partition, partition_folder
from bowspark.lake.sink import INPUT_NUMBER, WrittenFile
from bowspark.pipeline.job import Planner
from bowspark.settings import TextSettings

# Spark's writer cannot note whose rows a file holds, so the driver copies its files to do that.
# Above this much input it does not, and the inputs of a partition become one contribution.
_MOST_BYTES_TO_COPY = 2**27
_MOST_PARTITIONS = 10_000
ROWS = "rows"  # A key among the figures of a partition.
_IRREGULAR = -1  # In place of an input's number, for the tally of rows that were left out.


@dataclass(frozen=True)
class MadeRows:
    """The rows that a command made of one batch, in the order of its documents."""

    table: pa.Table  # The columns of the data set, and PARTITION.
    texts: pa.Array
    carried: list[str]  # The columns besides the id that came from the input.
    count: Callable[[slice], dict[str, int]]  # Gives the summary's figures for some of the rows.


@dataclass(frozen=True)
class Writing:
    """What a command writes."""

    command: str
    activity: str  # For the progress display.
    schema: pa.Schema
    partition_keys: list[str]
    shape: dict[str, str]  # What all files must have in common, by what the user would call it.
    make_rows: Callable[[Documents], MadeRows]
    text: TextSettings = field(default_factory=TextSettings)
    most_rows: int | None = None  # That `make_rows` may be given at once, if its rows are large.
    recipe: str = ""  # A digest of whatever shapes the rows, besides the input.
    # What format version 1 would record for this call, by input or by partition.
    old_versions: dict[str, str] = field(default_factory=dict)
    # From the figures of each partition's new rows, to the reasons not to write any of them.
    objections: Callable[[dict[str, dict[str, int]]], list[str]] | None = None


@dataclass(frozen=True)
class _Tally:
    """The state that tasks keep for each input."""

    seen: Seen = field(default_factory=Seen)
    figures: dict[str, int] = field(default_factory=dict)

    def merge(self, other: "_Tally") -> "_Tally":
        content = self.seen.content.merge(other.seen.content)
        return _Tally(
            Seen(content, self.seen.found | other.seen.found),
            added_up([self.figures, other.figures]),
        )


@dataclass(frozen=True)
class Scan:
    """Rows that are staged, and what was seen of each input. Spans number the inputs in order."""

    inputs: list[Given] = field(default_factory=list)
    sought: set[int] = field(default_factory=set)
    tallies: list[_Tally] = field(default_factory=list)
    files: list[tuple[str, WrittenFile]] = field(default_factory=list)
    files_read: int = 0
    irregular: dict[str, int] = field(default_factory=dict)
    engine: str | None = None

    def folders(self) -> set[str]:
        """List the partitions that get new rows."""
        return {name.rpartition("/")[0] for name, _ in self.files}

    def seen(self) -> dict[str, Seen]:
        """Give what was seen of each input, by its identity."""
        return {
            each.input.identity: replace(tally.seen, labelled=tally.figures.get(LABELLED, 0))
            for each, tally in zip(self.inputs, self.tallies, strict=True)
        }

    def figures_by_partition(self) -> dict[str, dict[str, int]]:
        """Add up the figures of the inputs in each partition, with their ROWS."""
        parts = defaultdict(list)
        for each, tally in zip(self.inputs, self.tallies, strict=True):
            parts[each.folder].append(tally.figures | {ROWS: tally.seen.content.rows})
        return {folder: added_up(own) for folder, own in sorted(parts.items())}

    def contributions(self, first: int, recipe: str) -> list[Contribution]:
        """Describe the staged rows for the ledger, which numbers the inputs on from `first`."""
        are_told_apart = all(file.spans for _, file in self.files)
        groups = (
            [[n] for n in range(len(self.inputs))] if are_told_apart else self._by_folder().values()
        )
        return [
            Contribution(
                first + group[0],
                [self.inputs[number].input for number in group],
                self.inputs[group[0]].folder,
                combined(self.tallies[number].seen.content for number in group),
                recipe,
                added_up(self.tallies[number].figures for number in group),
            )
            for group in groups
        ]

    def staged(self, first: int, partition_keys: list[str]) -> list[StagedFile]:
        """List the staged files, with the numbers that `contributions` gives their rows."""
        by_folder, staged = self._by_folder(), []
        for name, file in self.files:
            folder = partition_folder(partition_keys, parse_partition(name))
            spans = file.spans or [(by_folder[folder][0], file.rows)]
            recorded = DataFile(file.entry.size, [(first + number, rows) for number, rows in spans])
            staged.append(StagedFile(name, file.entry.location, recorded))
        return staged

    def _by_folder(self) -> dict[str, list[int]]:
        by_folder: dict[str, list[int]] = defaultdict(list)
        for number, each in enumerate(self.inputs):
            by_folder[each.folder].append(number)
        return by_folder

    def covers(self, change: Change) -> bool:
        """Tell whether this scan read and looked for all that the change needs."""
        ours, needed = ([g.input.identity for g in own] for own in (self.inputs, change.unread))
        return ours == needed and (not needed or self.sought >= change.sought_hashes())


def scan_inputs(
    planner: Planner,
    corpus: Corpus,
    dataset: Dataset,
    writing: Writing,
    inputs: list[Given],
    sought: set[int],
) -> Scan:
    """Read the inputs and stage their rows."""
    if not inputs:
        return Scan()
    unread = corpus.only(_sources(inputs))
    schema = writing.schema
    if len(inputs) > len({each.folder for each in inputs}) and unread.size <= _MOST_BYTES_TO_COPY:
        schema = schema.append(pa.field(INPUT_NUMBER, pa.int64()))
    sink = dataset.new_sink(schema, writing.partition_keys, unread.writers_of_a_partition())
    sink = replace(sink, partitions=unread.partition_count())
    job = planner.start([unread], dataset.folder)
    documents = job.route.documents(unread, writing.text)
    if writing.most_rows:
        documents = documents.flat_map(partial(Documents.in_slices, most_rows=writing.most_rows))
    job.progress.step(writing.activity, "write")
    adds_key = len(writing.partition_keys) > len(corpus.partition_keys)
    new_key = writing.partition_keys[-1] if adds_key else None
    step = _Step.of(inputs, sought, writing.make_rows, new_key)
    states = documents.write(step, sink)

    tallies = [states.get(number) or _Tally() for number in range(len(inputs))]
    rows = sum(tally.seen.content.rows for tally in tallies)
    irregular = dict(sorted(states.get(_IRREGULAR, _Tally()).figures.items()))
    check_all_read(unread.unfiltered(), rows + filtered_rows(irregular))
    job.progress.counted(files=unread.files, rows=rows)
    files = dataset.staged(sink, rows)
    return Scan(inputs, sought, tallies, files, unread.files, irregular, job.engine.name)


def _sources(inputs: list[Given]) -> Iterator[Source]:
    """Give the sources that read just these inputs, and that make the ids chosen for them."""
    by_source: dict[int, list[Given]] = defaultdict(list)
    sources = {source.key: source for each in inputs for source in each.sources}
    for each in inputs:
        for source in each.sources:
            by_source[source.key].append(each)
    for key, own in by_source.items():
        source = sources[key]
        if isinstance(source.layout, DocumentFilesLayout):
            entries = tuple(source.entries[each.place] for each in own)
            parts = [Part(source.size * len(own) // len(source.entries), rows=len(own))]
            layout = replace(
                source.layout, names=[g.input.id_prefix or "" for g in own], parts=parts
            )
            source = replace(source, entries=entries, layout=layout)
        elif own[0].input.id_prefix is not None:
            source = replace(source, name=own[0].input.id_prefix)
        yield source


@dataclass(frozen=True)
class _Step:
    """One task's work: make the rows, number them by their input, and tally each input."""

    by_source: dict[int, int]
    by_document: dict[str, int]  # By its id, since many documents share one source.
    has_own_ids: list[bool]
    first_id: int
    sought: Hashes
    make_rows: Callable[[Documents], MadeRows]
    new_key: str | None

    @classmethod
    def of(
        cls,
        inputs: list[Given],
        sought: set[int],
        make_rows: Callable[[Documents], MadeRows],
        new_key: str | None,
    ) -> "_Step":
        """Make the step for these inputs, which are numbered in the order given."""
        by_source, by_document = dict[int, int](), dict[str, int]()
        for number, each in enumerate(inputs):
            if each.input.kind == "document":
                by_document[each.input.id_prefix or ""] = number
            else:
                by_source |= {source.key: number for source in each.sources}
        return cls(
            by_source,
            by_document,
            [each.has_own_ids for each in inputs],
            inputs[0].input.first_id or 0,  # A frame is always the only input.
            np.array(sorted(sought), np.uint64),
            make_rows,
            new_key,
        )

    def __call__(self, batches: Iterator[Documents]) -> Iterator[tuple[int, _Tally] | pa.Table]:
        folders: set[str] = set()
        for batch in batches:
            irregular = irregular_totals(irregular_sums(batch.irregular))
            yield _IRREGULAR, _Tally(figures=irregular)
            if not len(batch.rows):
                continue
            made, numbers = self.make_rows(batch), self._numbers(batch.rows)
            table = made.table.append_column(INPUT_NUMBER, numbers)
            if self.first_id:
                ids = pc.add(table["id"], self.first_id)
                table = table.set_column(table.schema.get_field_index("id"), "id", ids)
            yield from self._tallies(made, numbers)
            if self.new_key:
                folders.update(table[PARTITION].unique().to_pylist())
                if len(folders) > _MOST_PARTITIONS:
                    raise InputError(
                        f"--partition-by {self.new_key} makes over {_MOST_PARTITIONS:,} folders, "
                        "which is the limit. Choose a column with fewer values."
                    )
            yield table.sort_by(PARTITION) if self.new_key else table

    def _numbers(self, rows: pa.Table) -> pa.Array:
        numbers = np.empty(len(rows), np.int64)
        for key, run in equal_slices(rows["source"]):
            if key in self.by_source:
                numbers[run] = self.by_source[key]
            else:
                numbers[run] = [self.by_document[name] for name in rows["id"][run].to_pylist()]
        return pa.array(numbers)

    def _tallies(self, made: MadeRows, numbers: pa.Array) -> Iterator[tuple[int, _Tally]]:
        ids = made.table["id"] if any(self.has_own_ids) else None
        hashed = RowHashes.of(made.texts, ids, made.table.select(made.carried))
        is_sought_text, is_sought_id = (
            are_among(own, self.sought) for own in (hashed.texts, hashed.ids)
        )
        is_labelled = RowLabels.of(made.table).is_labelled()
        for number, run in equal_slices(numbers):
            found = hashed.texts[run][is_sought_text[run]].tolist()
            if has_own_ids := self.has_own_ids[number]:
                found += hashed.ids[run][is_sought_id[run]].tolist()
            seen = Seen(hashed.content(run, has_own_ids=has_own_ids), frozenset(found))
            yield number, _Tally(seen, made.count(run) | {LABELLED: int(is_labelled[run].sum())})


def added_up(figures: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Add up the figures of several inputs, leaving out those that are zero."""
    total: dict[str, int] = defaultdict(int)
    for each in figures:
        for name, number in each.items():
            total[name] += number
    return {name: number for name, number in total.items() if number}
