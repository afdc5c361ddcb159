"""Bring a data set up to date with its input, for `ingest`, `predict` and `transform` alike.

`update_dataset` plans, scans, judges and commits. What may be removed is decided in
`lake/datasets/replacement.py`; a command says only how documents become rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from bowspark.errors import InputError
from bowspark.lake.datasets.change import Change, Policy, plan_change, with_earlier_versions
from bowspark.lake.datasets.dataset import (
    LEDGER,
    Dataset,
    StagedFile,
    opened_dataset,
)
from bowspark.lake.datasets.existing import check_shape, refuse_unrecorded_copies, with_unused_ids
from bowspark.lake.datasets.given import Given, given_inputs
from bowspark.lake.datasets.ledger import (
    Contribution,
    DataFile,
    Ledger,
    combined,
)
from bowspark.lake.datasets.missing import Missing, find_missing, is_gone
from bowspark.lake.datasets.replacement import rows_to_remove
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.planning import NoRowsError
from bowspark.lake.ownership import OURS_BUT_INPUT, claim
from bowspark.lake.partitions import parse_partition, partition_folder
from bowspark.lake.runs.manifest import FileCounts
from bowspark.lake.storage import Location
from bowspark.pipeline.dataset_scan import MadeRows, Scan, Writing, added_up, scan_inputs
from bowspark.pipeline.job import Planner
from bowspark.progress import Timed
from bowspark.report.notebook import Shown
from bowspark.settings import Settings

__all__ = [
    "DatasetResult",
    "MadeRows",
    "Update",
    "Writing",
    "WrittenRows",
    "added_up",
    "open_input",
    "update_dataset",
]


@dataclass(frozen=True)
class WrittenRows:
    """How many rows this call read and wrote, and how many of those were amiss."""

    read: int
    empty: int
    invalid_utf8: int


@dataclass(frozen=True)
class DatasetResult(Shown, Timed):
    """What a call did to a data set."""

    out: str
    engine: str
    changed: bool
    files: FileCounts
    rows: WrittenRows
    rows_removed: int  # Including those that were replaced by a newer version.
    rows_missing: int  # Rows that stay though their input was not found. A lake counts none.
    irregular: dict[str, int]
    skipped_files: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Update:
    """A finished call, with what the data set now holds of its input."""

    result: DatasetResult
    contributions: list[Contribution]
    changed_folders: set[str]
    files: list[Location]


def open_input(planner: Planner, inputs: Sequence[Any], out: Location, wanted: Wanted) -> Corpus:
    """Plan the input. Files that are all empty are still a change to a data set that exists."""
    try:
        return planner.open(inputs, wanted)
    except NoRowsError as error:
        if not (error.empty_files and (out / LEDGER).exists()):
            raise
        roots, schema = (
            [file.location for file in error.empty_files],
            pa.schema({"id": pa.string()}),
        )
        names = list(map(str, roots))
        return Corpus(names, roots, [], schema, [], {}, [str(error)], empty_files=error.empty_files)


def update_dataset(
    planner: Planner, corpus: Corpus, folder: Location, writing: Writing, settings: Settings
) -> Update:
    """Write the rows of new and changed input, and remove the rows that they replace."""
    flags = settings.output
    claim(folder, writing.command, corpus.roots)
    given = given_inputs(corpus, settings.input)
    is_derived = writing.command != OURS_BUT_INPUT
    policy = Policy(
        is_derived,
        writing.recipe,
        flags.overwrite,
        flags.append,
        not settings.input.where,
        writing.old_versions,
        is_derived and flags.only_new,
    )
    scan, searched, missing = Scan(), None, Missing()
    with opened_dataset(folder) as dataset:
        # The scan holds no lock. It is repeated if another run has changed what is to be read, or
        # if it showed that the input was only moved, and so may keep the ids that it had.
        while True:
            with dataset.locked():
                inventory = dataset.inventory()
                ledger = inventory.ledger
                if is_derived and ledger != searched:
                    searched = ledger
                    missing = find_missing(ledger, corpus, given, settings.input.where)
                deleted = missing.deleted if flags.drop_missing else set()
                change = plan_change(ledger, given, policy, deleted)
                removed = {old.number for old in change.replaced}
                if is_scanned := scan.covers(change):
                    removed = rows_to_remove(
                        change,
                        given,
                        scan.seen(),
                        policy,
                        partial(is_gone, planner.locate, may_double=flags.append),
                        ledger.rows_outside(scan.folders()),
                    )
                if change.unread or (policy.only_new and corpus.sources):
                    in_doubt = [] if is_scanned else change.others + change.entangled
                    going = removed | {old.number for old in in_doubt}
                    check_shape(folder, inventory, going, writing.shape, writing.schema, policy)
                unread = with_unused_ids(folder, inventory, change, removed, policy)
                if is_scanned and unread == scan.inputs:
                    refuse_unrecorded_copies(
                        folder, inventory.unrecorded, unread, scan.seen(), policy
                    )
                    added = _commit(dataset, ledger, change, removed, scan, corpus, writing)
                    if added is None and not corpus.sources:  # Empty files, and new to us.
                        raise InputError(" ".join(corpus.notes))
                    return _update(
                        scan.engine or planner.finder.name,
                        corpus,
                        dataset,
                        ledger,
                        given,
                        removed,
                        added,
                        scan,
                        missing,
                    )
            scan = scan_inputs(planner, corpus, dataset, writing, unread, change.sought_hashes())


def _commit(
    dataset: Dataset,
    ledger: Ledger,
    change: Change,
    removed: set[int],
    scan: Scan,
    corpus: Corpus,
    writing: Writing,
) -> list[Contribution] | None:
    """Record the staged rows and move them in. Give their contributions, or None for no change."""
    if not (scan.inputs or removed or change.appended_to):
        return None
    first = max((old.number for old in ledger.contributions), default=-1) + 1
    by_folder: dict[str, list[int]] = defaultdict(list)
    for number, each in enumerate(scan.inputs):
        by_folder[each.folder].append(number)
    staged = []
    for name, file in scan.files:
        folder = partition_folder(corpus.partition_keys, parse_partition(name))
        spans = file.spans or [(by_folder[folder][0], file.rows)]
        recorded = DataFile(file.entry.size, [(first + number, rows) for number, rows in spans])
        staged.append(StagedFile(name, file.entry.location, recorded))

    are_told_apart = all(file.spans for _, file in scan.files)
    groups = [[n] for n in range(len(scan.inputs))] if are_told_apart else by_folder.values()
    added = [
        Contribution(
            first + group[0],
            [scan.inputs[number].input for number in group],
            scan.inputs[group[0]].folder,
            combined(scan.tallies[number].seen.content for number in group),
            writing.recipe,
            added_up(scan.tallies[number].figures for number in group),
        )
        for group in groups
    ]
    shape = writing.shape if scan.inputs else ledger.shape
    marked = with_earlier_versions(ledger, change)
    updated = msgspec.structs.replace(ledger, shape=shape, contributions=marked)
    dataset.commit(updated, removed, added, staged)
    return added


def _update(
    engine: str,
    corpus: Corpus,
    dataset: Dataset,
    before: Ledger,
    given: list[Given],
    removed: set[int],
    added: list[Contribution] | None,
    scan: Scan,
    missing: Missing,
) -> Update:
    figures, present = added_up(tally.figures for tally in scan.tallies), before.rows_present()
    rows = sum(tally.seen.content.rows for tally in scan.tallies)
    lost = missing.among([old for old in before.contributions if old.number not in removed])
    result = DatasetResult(
        out=str(dataset.folder),
        engine=engine,
        changed=added is not None,
        files=FileCounts(scan.files_read, corpus.files - scan.files_read),
        rows=WrittenRows(rows, figures.get("empty", 0), figures.get("invalid_utf8", 0)),
        rows_removed=sum(present[number] for number in removed),
        rows_missing=sum(present[old.number] for old in lost),
        irregular=scan.irregular,
        skipped_files=corpus.skipped,
        notes=corpus.notes + missing.doubts(lost),
    )
    identities = {each.input.identity for each in given}
    identities -= {each.input.identity for each in scan.inputs}
    reused = [
        old
        for old in before.contributions
        if old.number not in removed
        and any(own.is_latest and own.identity in identities for own in old.inputs)
    ]
    changed = [*(added or []), *(old for old in before.contributions if old.number in removed)]
    names = before.files_of({old.number for old in reused}) + [name for name, _ in scan.files]
    files = [dataset.folder / name for name in sorted(names)]
    return Update(result, reused + (added or []), {own.folder for own in changed}, files)
