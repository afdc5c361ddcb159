"""`erase`: remove chosen rows from a data set, and what its ledger keeps of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Ints, Mask, as_mask, whole
from bowspark.errors import InputError, listing, suggestion
from bowspark.lake.datasets.dataset import LEDGER, Dataset, opened_dataset
from bowspark.lake.datasets.existing import reading_stored
from bowspark.lake.datasets.ledger import Input, Ledger
from bowspark.lake.datasets.missing import is_gone
from bowspark.lake.datasets.single_rows import Chosen, rows_where, without_rows
from bowspark.lake.inputs.comparisons import Comparison, compare
from bowspark.lake.inputs.corpus import SCANS_FILE
from bowspark.lake.inputs.names import find_name
from bowspark.lake.inputs.where import Test, comparisons_in, parse_where, passing, remaining_tests
from bowspark.lake.ownership import OURS_BUT_INPUT, RUNS, TOPICS, owner_of
from bowspark.lake.partitions import parse_partition
from bowspark.lake.sink import stored_schema
from bowspark.lake.storage import Locate, Location
from bowspark.pipeline.job import Planner, run_job
from bowspark.progress import Progress, Timed
from bowspark.report.notebook import Shown
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused


@dataclass(frozen=True, repr=False)
class EraseResult(Shown, Timed):
    """What `erase` did. It repeats no id, so that a log of it needs no erasing."""

    _IN_REPR = ("out", "rows_found", "rows_removed", "ids_not_found", "notes")

    out: str  # The data set's folder.
    changed: bool  # Whether any row was removed.
    rows_found: int  # The rows that were chosen.
    rows_removed: int  # The rows that are gone, which is none in a dry run.
    ids_not_found: int  # How many of the ids no row has.
    notes: list[str]  # What you should know about the result.


@dataclass(frozen=True)
class Choice:
    """The rows to erase: those with one of the ids, or else those that pass every test."""

    ids: Sequence[str] = ()
    where: Sequence[str] = ()


def erase(
    out: str, choice: Choice, settings: Settings, progress: Progress, *, dry_run: bool = False
) -> EraseResult:
    """Rewrite the files of the data set at `out` that hold chosen rows, without those rows."""
    refuse_unused(settings, "erase")
    if bool(choice.ids) == bool(choice.where):
        raise InputError("Say which rows to erase, with either --id or --where.")

    def work(planner: Planner) -> EraseResult:
        folder = planner.locate(out)
        is_lake = _command_of(folder) == OURS_BUT_INPUT
        with opened_dataset(folder) as dataset, dataset.locked():
            progress.step("Erasing rows", "write")
            return _erase(dataset, choice, planner.locate, is_lake=is_lake, dry_run=dry_run)

    return run_job(settings, [out], progress, work)


def _command_of(folder: Location) -> str:
    owner = owner_of(folder)
    if owner in (RUNS, TOPICS):
        raise InputError(
            f"{folder} holds runs, and a model cannot unlearn a row. Remove the rows from its "
            "input, and make the run again with --purge."
        )
    if owner is None:
        raise InputError(
            f"{folder} is no data set of bowspark's. Give the --out folder of `ingest`, `predict` "
            "or another command that writes rows."
        )
    return owner


def _erase(
    dataset: Dataset, choice: Choice, locate: Locate, *, is_lake: bool, dry_run: bool
) -> EraseResult:
    if rivals := dataset.lease.other_live_runs():
        raise InputError(
            f"Another job is writing to {dataset.folder} ({listing(rivals, 3)}), and may be adding "
            "these rows. Wait until it ends or, if it was killed on another machine, ten minutes."
        )
    inventory = dataset.inventory()
    ledger, search = inventory.ledger, _Search(dataset.folder, choice)
    chosen = search.rows_in([*ledger.files, *inventory.unrecorded])
    if foreign := [name for name in inventory.unrecorded if name in chosen]:
        raise InputError(
            f"Some of these rows are in files that {LEDGER} does not record "
            f"({listing(foreign, 3)}), which bowspark never changes. Restore the ledger, or "
            "rewrite or delete those files."
        )
    found = sum(map(len, chosen.values()))
    is_there = partial(_is_there, locate)
    notes = _notes(ledger, chosen, is_there)
    result = EraseResult(str(dataset.folder), False, found, 0, search.ids_not_found(), notes)
    if dry_run:
        return result
    ledger = without_rows(dataset.folder, ledger, chosen, is_lake=is_lake)
    # An input without rows is recorded only so that it is not read again. Its path may be a name.
    spent = {
        old.number
        for old in ledger.contributions
        if not (old.content.rows or any(map(is_there, old.inputs)))
    }
    if chosen or spent:
        dataset.commit(ledger, spent, [], [], chosen)
    (dataset.folder / SCANS_FILE).delete()  # It names a table's partitions.
    return replace(result, changed=bool(chosen or spent), rows_removed=found)


def _is_there(locate: Locate, own: Input) -> bool:
    """Tell whether a later call could be given this input, as far as that is known."""
    if own.kind == "frame" or not own.is_latest:
        return False
    return own.kind == "table" or not is_gone(locate, own.identity, may_double=True)


def _notes(ledger: Ledger, chosen: Chosen, is_there: Callable[[Input], bool]) -> list[str]:
    owners = {n for name, rows in chosen.items() for n in ledger.files[name].owners(rows).tolist()}
    inputs = (own for old in ledger.contributions if old.number in owners for own in old.inputs)
    if not (remaining := sorted({own.identity for own in inputs if is_there(own)})):
        return []
    return [
        f"The rows came from {listing(remaining, 3)}. If they are still there, they come back "
        "when that is next read."
    ]


class _Search:
    """Finds the chosen rows, reading only the columns that decide."""

    def __init__(self, folder: Location, choice: Choice) -> None:
        self._folder, self._test = folder, parse_where(choice.where)
        self._ids = pa.array(sorted(set(choice.ids)), pa.large_string())
        self._ids_found: set[str] = set()

    def rows_in(self, names: list[str]) -> Chosen:
        """Give the positions of the chosen rows, for each of the files that has any."""
        partitions = [parse_partition(name.rpartition("/")[0]) for name in names]
        columns = {name: self._columns(name) for name in names}
        if names:
            self._check_names({key for own in (*partitions, *columns.values()) for key in own})
        chosen = {}
        for name, test in zip(names, remaining_tests(partitions, self._test), strict=True):
            wanted = ["id", *(comparison.column for comparison in comparisons_in(test))]
            read = dict.fromkeys(filter(None, (find_name(own, columns[name]) for own in wanted)))
            if test is not False:
                passes = self._has_id if len(self._ids) else partial(_passes, test)
                with reading_stored(self._folder / name):
                    chosen[name] = rows_where(self._folder / name, [*read] or columns[name], passes)
        return {name: positions for name, positions in chosen.items() if len(positions)}

    def ids_not_found(self) -> int:
        """Count the ids that no row has had so far."""
        return len(self._ids) - len(self._ids_found)

    def _columns(self, name: str) -> list[str]:
        with reading_stored(self._folder / name):
            return list(stored_schema(self._folder / name).names)

    def _check_names(self, known: set[str]) -> None:
        for name in (comparison.column for comparison in comparisons_in(self._test)):
            if not any(find_name(name, [other]) for other in known):
                raise InputError(
                    f"The test names {name}, which is no column or partition key of "
                    f"{self._folder}.{suggestion(name, known)} It has {listing(sorted(known))}."
                )

    def _has_id(self, rows: pa.Table, places: Ints) -> Mask:
        if (name := find_name("id", rows.column_names)) is None:
            return np.zeros(len(rows), bool)
        ids = whole(rows[name]).cast(pa.large_string())
        is_chosen = as_mask(pc.is_in(ids, self._ids))
        self._ids_found.update(ids.filter(is_chosen).to_pylist())
        return is_chosen


def _passes(test: Test, rows: pa.Table, places: Ints) -> Mask:
    def outcome(comparison: Comparison) -> Mask:
        name = find_name(comparison.column, rows.column_names)
        return compare(comparison, whole(rows[name]) if name else pa.nulls(len(rows)))

    return passing(test, len(rows), outcome)
