"""`predict`, `transform` and `keywords`: apply a model to new input, and report on drift."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import Mask
from bowspark.errors import InputError
from bowspark.features.documents import PARTITION, Documents, checked_texts
from bowspark.lake.datasets.ledger import Contribution
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import IN_MEMORY, Corpus
from bowspark.lake.inputs.reading import passing_rows
from bowspark.lake.records import digest
from bowspark.lake.runs.store import RunStore, open_run
from bowspark.lake.sink import stored_rows
from bowspark.pipeline import drift
from bowspark.pipeline.datasets import (
    DatasetResult,
    MadeRows,
    Update,
    Writing,
    added_up,
    open_input,
    update_dataset,
)
from bowspark.pipeline.destination import Destination, opened_destination, output_names, read_output
from bowspark.pipeline.job import Planner, run_job
from bowspark.pipeline.outputs import CountedTexts, Output, most_rows_at_once, output_of
from bowspark.pipeline.publish import rollback_note
from bowspark.progress import Progress, log
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused

_ACTIVITIES = {
    "predict": "Predicting",
    "transform": "Writing vectors",
    "keywords": "Finding keywords",
}


@dataclass(frozen=True)
class LabelShare:
    """The share of a partition's rows that were given one label."""

    label: Any
    share: float


@dataclass(frozen=True)
class PartitionSummary:
    """What one partition of the input looked like to the model, so that drift shows."""

    partition: str
    changed: bool
    rows: int
    empty: int  # Rows without any term.
    unanswered: int  # Rows with a null prediction: the text is blank, or the model abstained.
    invalid_utf8: int
    unknown_share: float  # A share of all the terms in its texts, repeats included.
    labels: list[LabelShare]  # Most often predicted first.


@dataclass(frozen=True, repr=False)
class ApplyResult(DatasetResult):
    """What `predict`, `transform` or `keywords` did."""

    _IN_REPR = ("out", "changed", "held_back", "rows", "notes")

    model_run: str  # The name of the run whose model was used.
    held_back: list[str]  # The gates that the new rows failed. With any, nothing was written.
    pinned: str | None  # The run that a rollback keeps published in the model's folder.
    partitions: list[PartitionSummary]  # Each one's share of unknown terms and of each label.
    is_single_file: bool  # Whether `out` is one CSV or JSON Lines file, and not a data set.

    def to_pandas(self) -> Any:
        """Read the whole data set into memory."""
        self._refuse_if_held_back()
        return read_output(self.storage.locate(self.out))

    def _refuse_if_held_back(self) -> None:
        if self.held_back:
            raise InputError(f"The new rows were not written. {' '.join(self.held_back)}")


class MemoryResult(ApplyResult):
    """The result for data in memory, whose rows can be lined up with the caller's."""

    def __init__(self, result: ApplyResult, files: list[str], empty: pa.Table, index: Any) -> None:
        super().__init__(**vars(result))
        self._files, self._empty, self._index = files, empty, index

    def to_pandas(self) -> Any:
        """Read one row for each row that was given, in their order and with their pandas index."""
        self._refuse_if_held_back()
        # Tasks take the rows in order, and name their files by their own number.
        files = map(self.storage.locate, self._files)
        tables = [table for file in files for table in stored_rows(file)]
        frame = pa.concat_tables(tables or [self._empty]).to_pandas()
        return frame if self._index is None else frame.set_axis(self._index)


def apply_model(
    model: str,
    inputs: Sequence[Any],
    out: str,
    command: str,
    settings: Settings,
    progress: Progress,
    index: Any = None,
) -> ApplyResult:
    """Write a row to `out` for each row of the input. `index` is that of a pandas input."""

    def work(planner: Planner) -> ApplyResult:
        with opened_destination(planner, out, settings) as destination:
            return _apply(model, inputs, destination, command, index, settings, planner)

    return run_job(settings, [model, *inputs, out], progress, work)


def _apply(
    model: str,
    inputs: Sequence[Any],
    out: Destination,
    command: str,
    index: Any,
    settings: Settings,
    planner: Planner,
) -> ApplyResult:
    store = RunStore(planner.locate(model))
    run = open_run(store.out)
    loaded = run.model()
    if command == "predict" and run.manifest.topics and loaded.fitted_topics is None:
        raise InputError(
            f"{run.folder} is from a version that kept only each topic's top words, so it cannot "
            "score new documents. Run `bowspark topics` again."
        )
    output = output_of(command, loaded, settings)
    refuse_unused(settings, output.command)
    wanted = Wanted(keep=settings.input.keep, usual=run.manifest.inputs.columns)
    corpus = open_input(planner, inputs, out.folder, wanted)
    out.check_apart_from(corpus)
    names = output_names(corpus, [*output.schema.names, "model_run"])
    carried = [field.with_name(names[field.name]) for field in corpus.schema]
    schema = pa.schema([*carried, *output.schema, ("model_run", pa.string())])
    shape = {"columns": str(schema), "partition keys": str(corpus.partition_keys)} | output.shape()
    recipe = (run.name, run.manifest.fingerprint, shape, output.recipe)
    partitions = corpus.grouped(lambda source: source.folder)
    writing = Writing(
        command=output.command,
        activity=_ACTIVITIES[command],
        schema=schema,
        partition_keys=corpus.partition_keys,
        shape=shape,
        make_rows=partial(_rows, output, names, run.name),
        text=output.model.vectorizer.text,
        most_rows=most_rows_at_once(output),
        recipe=digest(recipe),
        old_versions={name: digest(recipe, own.fingerprint()) for name, own in partitions.items()},
        objections=partial(drift.objections, settings.gate, run.manifest),
    )
    update = update_dataset(planner, corpus, out.folder, writing, settings)
    for reason in update.held_back:
        log.warning(f"The new rows are held back. {reason}")
    pinned = store.pinned_run()
    notes = [*update.result.notes, *([rollback_note(store, pinned)] if pinned else [])]
    result = ApplyResult(
        **vars(replace(update.result, notes=notes)),
        pinned=pinned,
        model_run=run.name,
        held_back=update.held_back,
        partitions=_summaries(update),
        is_single_file=out.file is not None,
    )
    if out.file:
        if not update.held_back:
            out.deliver(update.files, schema, corpus.partition_keys)
        return replace(result, out=str(out.file))
    if corpus.names == [IN_MEMORY]:
        if index is not None and settings.input.where:
            index = index[np.concatenate(list(_passing_in_memory(corpus)))]
        return MemoryResult(result, list(map(str, update.files)), schema.empty_table(), index)
    return result


def _passing_in_memory(corpus: Corpus) -> Iterator[Mask]:
    """Say, batch by batch, which of the caller's rows pass `--where`."""
    for source in corpus.sources:
        for part in source.parts:
            for rows in source.read(part):
                yield passing_rows(rows.batch, source)


def _rows(output: Output, names: dict[str, str], run: str, batch: Documents) -> MadeRows:
    texts, repaired = checked_texts(batch)
    counted = CountedTexts.of(texts, output.model.vectorizer)
    counts, known, made = counted.counts, counted.known, output.table(counted)
    columns = {new: batch.rows[old] for old, new in names.items()}
    columns |= dict(zip(made.column_names, made.columns, strict=True))
    columns |= {"model_run": pa.repeat(run, len(texts)), PARTITION: batch.rows[PARTITION]}

    count = drift.figure_counter(counts.matrix, known, repaired, made)
    return MadeRows(pa.table(columns), texts, [n for n in names.values() if n != "id"], count)


def _summaries(update: Update) -> list[PartitionSummary]:
    by_folder: dict[str, list[Contribution]] = defaultdict(list)
    for contribution in update.contributions:
        by_folder[contribution.folder].append(contribution)
    return [
        _summary(folder, folder in update.changed_folders, by_folder[folder])
        for folder in sorted(by_folder.keys() | update.changed_folders)
    ]


def _summary(folder: str, changed: bool, contributions: list[Contribution]) -> PartitionSummary:
    rows = sum(contribution.content.rows for contribution in contributions)
    scored = rows + sum(contribution.rows_taken for contribution in contributions)
    totals = Counter(added_up(contribution.figures for contribution in contributions))
    labels = sorted((-times, label) for label, times in drift.predicted_labels(totals).items())
    return PartitionSummary(
        partition=folder,
        changed=changed,
        rows=rows,
        empty=totals["empty"],
        unanswered=totals["unanswered"],
        invalid_utf8=totals["invalid_utf8"],
        unknown_share=drift.unknown_share(totals),
        labels=[LabelShare(label, -times / scored) for times, label in labels],
    )
