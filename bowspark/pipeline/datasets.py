"""Bring a data set up to date with its input, for `ingest`, `predict` and `transform` alike.

`update_dataset` plans, scans, judges and commits. What may be removed is decided in
`lake/datasets/replacement.py`; a command says only how documents become rows.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from bowspark.engines.driver_files import Stored
from bowspark.errors import InputError
from bowspark.lake.datasets.change import Change, Policy, plan_change, with_earlier_versions
from bowspark.lake.datasets.dataset import (
    LEDGER,
    Dataset,
    opened_dataset,
)
from bowspark.lake.datasets.existing import check_shape, refuse_unrecorded_copies, with_unused_ids
from bowspark.lake.datasets.given import Given, given_inputs
from bowspark.lake.datasets.ledger import (
    Contribution,
    Ledger,
)
from bowspark.lake.datasets.losses import refuse_departures
from bowspark.lake.datasets.missing import Missing, find_missing, is_gone
from bowspark.lake.datasets.replacement import rows_to_remove
from bowspark.lake.datasets.single_rows import without_rows
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.planning import NoRowsError
from bowspark.lake.ownership import OURS_BUT_INPUT, claim
from bowspark.lake.runs.manifest import FileCounts
from bowspark.lake.storage import Location
from bowspark.pipeline.dataset_scan import ROWS, MadeRows, Scan, Writing, added_up, scan_inputs
from bowspark.pipeline.departures import (
    ChangedPartition,
    Departures,
    find_departures,
    follow_left_out,
)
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


@dataclass(frozen=True, repr=False)
class DatasetResult(Shown, Stored, Timed):
    """What a call did to a data set."""

    _IN_REPR = ("out", "changed", "rows", "rows_removed", "notes")

    out: str  # The folder or file that holds the output.
    engine: str  # `embedded` or `spark`.
    changed: bool  # Whether any row was written or removed.
    files: FileCounts  # How many input files were `read`, and how many `reused`.
    rows: WrittenRows  # How many rows this call wrote.
    rows_removed: int  # The rows that were removed, or replaced by a newer version.
    rows_missing: int  # Rows that stay though their input was not found. A lake counts none.
    irregular: dict[str, int]  # The rows that were malformed or filtered out, by reason.
    skipped_files: list[str]  # The damaged files that were left out.
    notes: list[str]  # What you should know about the input or the result.


@dataclass(frozen=True)
class Update:
    """A finished call, with what the data set now holds of its input."""

    result: DatasetResult
    contributions: list[Contribution]
    changed_folders: set[str]
    files: list[Location]
    # The command's objections. With any, `contributions` are those that were not written.
    held_back: list[str] = field(default_factory=list)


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
    """Write the rows of new and changed input, and remove the rows that they replace.

    If the command objects to the new rows, nothing is written or removed.
    """
    claim(folder, writing.command, corpus.roots)
    scan = Scan()
    with opened_dataset(folder) as dataset:
        call = _Call(planner, corpus, dataset, writing, settings)
        # The scan holds no lock. It is repeated if another run has changed what is to be read, or
        # if it showed that the input was only moved, and so may keep the ids that it had.
        while True:
            with dataset.locked():
                plan = call.plan(scan)
                if plan.is_ready:
                    return call.finish(plan, scan)
            sought = plan.change.sought_hashes()
            scan = scan_inputs(planner, corpus, dataset, writing, plan.unread, sought)


@dataclass(frozen=True)
class _Plan:
    """What a call has to do to the data set as it now is."""

    ledger: Ledger
    change: Change
    removed: set[int]  # The numbers of the contributions that go.
    unread: list[Given]  # With the ids that they are to have.
    is_ready: bool  # Whether their rows are staged.


class _Call:
    """The two steps of `update_dataset` that hold the data set's lock."""

    def __init__(
        self,
        planner: Planner,
        corpus: Corpus,
        dataset: Dataset,
        writing: Writing,
        settings: Settings,
    ) -> None:
        self._planner, self._corpus, self._dataset = planner, corpus, dataset
        self._writing, self._settings = writing, settings
        self._given = given_inputs(corpus, settings.input)
        flags, is_derived = settings.output, writing.command != OURS_BUT_INPUT
        self._policy = Policy(
            is_derived,
            writing.recipe,
            flags.overwrite,
            flags.append,
            not settings.input.where,
            writing.old_versions,
            is_derived and flags.only_new,
        )
        self._missing = Missing()
        self._changed: list[ChangedPartition] = []
        self._searched: tuple[Ledger, set[str]] | None = None
        self._rows_read: dict[str, int] = {}  # By the input, in any scan of this call.

    def plan(self, scan: Scan) -> _Plan:
        """Decide what to read and, once the scan has read it, what to remove. Or refuse."""
        folder, writing, policy = self._dataset.folder, self._writing, self._policy
        inventory = self._dataset.inventory()
        ledger = inventory.ledger
        self._rows_read |= {identity: seen.content.rows for identity, seen in scan.seen().items()}
        rowless = self._rowless(ledger)
        if (ledger, rowless) != self._searched:
            self._search(ledger, rowless)
        deleted = self._missing.deleted if self._settings.output.drop_missing else set()
        change = plan_change(ledger, self._given, policy, deleted)
        removed = {old.number for old in change.replaced}
        if is_scanned := scan.covers(change):
            has_gone = partial(is_gone, self._planner.locate, may_double=policy.append)
            outside = ledger.rows_outside(scan.folders())
            removed = rows_to_remove(change, self._given, scan.seen(), policy, has_gone, outside)
        if change.unread or (policy.only_new and self._corpus.sources):
            in_doubt = [] if is_scanned else change.others + change.entangled
            going = removed | {old.number for old in in_doubt}
            check_shape(folder, inventory, going, writing.shape, writing.schema, policy)
        unread = with_unused_ids(folder, inventory, change, removed, policy)
        if is_ready := is_scanned and unread == scan.inputs:
            refuse_unrecorded_copies(folder, inventory.unrecorded, unread, scan.seen(), policy)
        return _Plan(ledger, change, removed, unread, is_ready)

    def finish(self, plan: _Plan, scan: Scan) -> Update:
        """Record the staged rows and move them in, unless the command objects to them."""
        ledger, writing, corpus = plan.ledger, self._writing, self._corpus
        first = max((old.number for old in ledger.contributions), default=-1) + 1
        added = scan.contributions(first, writing.recipe)
        if (
            added
            and writing.objections
            and (held := writing.objections(scan.figures_by_partition()))
        ):
            result = self._result(replace(plan, removed=set()), scan, Departures(), changed=False)
            return Update(result, added, set(), [], held)
        departed = self._departures(plan, scan)
        changed = bool(added or plan.removed or plan.change.appended_to or departed.removed)
        if changed or departed.checked:
            staged = scan.staged(first, corpus.partition_keys)
            updated = self._updated(plan, departed, writing.shape if added else ledger.shape)
            self._dataset.commit(updated, plan.removed, added, staged, departed.removed)
        elif not corpus.sources:  # Empty files, and new to us.
            raise InputError(" ".join(corpus.notes))

        identities = {each.input.identity for each in self._given}
        identities -= {each.input.identity for each in scan.inputs}
        reused = [
            old
            for old in ledger.contributions
            if old.number not in plan.removed
            and any(own.is_latest and own.identity in identities for own in old.inputs)
        ]
        removed = [old for old in ledger.contributions if old.number in plan.removed]
        names = ledger.files_of({old.number for old in reused}) + [name for name, _ in scan.files]
        return Update(
            self._result(plan, scan, departed, changed=changed),
            reused + added,
            {own.folder for own in (*added, *removed)},
            [self._dataset.folder / name for name in sorted(names)],
        )

    def _rowless(self, ledger: Ledger) -> set[str]:
        """Identify the inputs that gave no row when last read, such as a header alone."""
        recorded = {
            own.identity: old.content.rows
            for old in ledger.contributions
            for own in old.inputs
            if own.is_latest
        }
        return {identity for identity, rows in (recorded | self._rows_read).items() if not rows}

    def _search(self, ledger: Ledger, rowless: set[str]) -> None:
        """Find out what has become of the recorded inputs that the call was not given."""
        corpus, given, policy = self._corpus, self._given, self._policy
        self._searched, missing = (ledger, rowless), Missing()
        if policy.is_derived:
            missing = find_missing(ledger, corpus, given, self._settings.input.where, rowless)
        self._changed, self._missing = follow_left_out(
            ledger, corpus, given, missing, policy, self._settings
        )

    def _departures(self, plan: _Plan, scan: Scan) -> Departures:
        if not self._changed:
            return Departures()
        ledger, folder = plan.ledger, self._dataset.folder
        new = [file.entry.location for _, file in scan.files]
        found = find_departures(self._planner, self._corpus, folder, ledger, self._changed, new)
        if not (self._policy.is_derived or self._policy.overwrite):
            refuse_departures(plan.change, ledger, found.removed)
        return found

    def _updated(self, plan: _Plan, departed: Departures, shape: dict[str, str]) -> Ledger:
        """Record in the ledger all that has happened to the contributions that stay."""
        contributions = [
            msgspec.structs.replace(old, checked=departed.checked.get(old.number, old.checked))
            for old in with_earlier_versions(plan.ledger, plan.change)
        ]
        ledger = msgspec.structs.replace(plan.ledger, shape=shape, contributions=contributions)
        is_lake = not self._policy.is_derived
        return without_rows(self._dataset.folder, ledger, departed.removed, is_lake=is_lake)

    def _result(
        self, plan: _Plan, scan: Scan, departed: Departures, *, changed: bool
    ) -> DatasetResult:
        corpus, present = self._corpus, plan.ledger.rows_present()
        figures = Counter(added_up(scan.figures_by_partition().values()))
        staying = [old for old in plan.ledger.contributions if old.number not in plan.removed]
        lost = self._missing.among(staying)
        return DatasetResult(
            out=str(self._dataset.folder),
            engine=scan.engine or self._planner.finder.name,
            changed=changed,
            files=FileCounts(scan.files_read, corpus.files - scan.files_read),
            rows=WrittenRows(figures[ROWS], figures["empty"], figures["invalid_utf8"]),
            rows_removed=sum(present[number] for number in plan.removed)
            + sum(map(len, departed.removed.values())),
            rows_missing=sum(present[old.number] for old in lost) + departed.missing,
            irregular=scan.irregular,
            skipped_files=corpus.skipped,
            notes=corpus.notes + self._missing.doubts(lost),
        )
