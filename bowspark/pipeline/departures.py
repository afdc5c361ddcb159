"""Find the rows that have left a partition which `--where` leaves out.

Such a partition is not written again, and its rows stay. But an update may have moved one of them
into a partition that is, where it would be a second time. So each time that a partition with
recorded rows changes, the ids of its new files are read. A row that they lack is removed if the
call writes it elsewhere, if a table's log says that it is dead, or with --drop-missing.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, Mask, equal_slices
from bowspark.errors import InputError
from bowspark.features.documents import PARTITION, Documents
from bowspark.lake.datasets.change import Policy
from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ledger import (
    Contribution,
    DataFile,
    Hashes,
    Input,
    Ledger,
    are_among,
    hashes,
)
from bowspark.lake.datasets.missing import Missing, is_partition_of
from bowspark.lake.datasets.single_rows import Chosen, placed_rows, rows_where
from bowspark.lake.inputs.accounting import check_all_read
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.left_out import LeftOutFile
from bowspark.lake.records import digest
from bowspark.lake.sink import stored_rows
from bowspark.lake.storage import Location
from bowspark.pipeline.job import Planner
from bowspark.settings import Settings, TextSettings

# The driver holds a hash of each id, so it takes partitions in groups of about this many rows.
_ROWS_AT_ONCE = 2**24
_NO_IDS = np.zeros(0, np.uint64)


@dataclass(frozen=True)
class ChangedPartition:
    """A partition that is left out, some of whose recorded files have changed or gone."""

    home: str  # The identity of its table, or of the folder of its files.
    folder: str
    outdated: list[Contribution]
    files: list[LeftOutFile]  # Those that may hold their rows now.
    drops_all: bool = False  # Whether a row that has left goes even if it has not come again.

    def state(self) -> str:
        """Digest the files, so that they are read only once."""
        return digest(sorted((file.identity, file.version) for file in self.files))[:16]

    def unchecked(self) -> list[Contribution]:
        """List the outdated contributions that have not been compared with these files yet."""
        state = self.state()
        return [old for old in self.outdated if old.checked != state]


@dataclass(frozen=True)
class Departures:
    """The rows that have left their partitions."""

    removed: Chosen = field(default_factory=dict)
    missing: int = 0  # How many others stay.
    checked: dict[int, str] = field(default_factory=dict)  # By contribution, its partition's state.


def follow_left_out(
    ledger: Ledger,
    corpus: Corpus,
    given: list[Given],
    missing: Missing,
    policy: Policy,
    settings: Settings,
) -> tuple[list[ChangedPartition], Missing]:
    """Choose the partitions to check, and correct what counts as missing in the light of that.

    A deleted file whose rows are followed into other files is not missing. A table's dead file
    whose rows have no ids to follow them by is.
    """
    if corpus.table:
        partitions, untraceable = _recounted(ledger, corpus, settings.input.where), set[str]()
    else:
        partitions, untraceable = _outdated(ledger, corpus, given, missing.deleted)
    tables = {each.input.identity for each in given if each.table}
    changed, traced = [], set[str]()
    for partition in partitions:
        is_logged = partition.home in tables
        if policy.append or not (policy.is_derived or is_logged):
            continue  # A lake outlives its files, and follows only tables.
        if partition.files or is_logged:
            traced.update(own.identity for old in partition.outdated for own in old.inputs)
            if partition.unchecked():
                changed.append(
                    replace(partition, drops_all=is_logged or settings.output.drop_missing)
                )
    deleted = (missing.deleted - traced) | (untraceable if policy.is_derived else set())
    return changed, Missing(deleted, missing.doubtful)


def _recounted(ledger: Ledger, corpus: Corpus, where: tuple[str, ...]) -> list[ChangedPartition]:
    """List a Spark table's left-out partitions whose number of rows is not the recorded one.

    Nothing else about them is known without reading them all.
    """
    recorded = {
        old.folder: old
        for old in ledger.contributions
        if old.content.rows and is_partition_of(corpus, where, old) and old.inputs[0].is_latest
        if (reading := old.inputs[0].reading) and reading.has_ids_of(corpus.column_names.get("id"))
    }
    return [
        ChangedPartition(own.home, own.folder, [recorded[own.folder]], [own])
        for own in (corpus.left_out.files_in(corpus, recorded) if corpus.left_out else ())
        if own.version != str(recorded[own.folder].content.rows)
    ]


def _outdated(
    ledger: Ledger, corpus: Corpus, given: list[Given], deleted: Collection[str]
) -> tuple[list[ChangedPartition], set[str]]:
    """Compare the ledger with the listing of what was left out, without opening a file.

    Give the changed partitions, and the tables' dead files whose rows have no ids of their own.
    """
    named = {each.input.identity for each in given}
    unnamed = [
        old
        for old in ledger.contributions
        if old.content.rows and old.inputs
        if all(o.kind == "file" and o.is_latest and o.identity not in named for o in old.inputs)
    ]
    if not (corpus.left_out and unnamed):
        return [], set()
    listed = corpus.left_out.files_in(corpus, {old.folder for old in unnamed})
    live = {file.identity: file for file in listed}
    tables = [each.input.identity for each in given if each.table]
    by_place: dict[tuple[str, str], list[LeftOutFile]] = defaultdict(list)
    for file in live.values():
        by_place[file.home, file.folder].append(file)

    def home(own: Input) -> str:
        table = next((name for name in tables if own.identity.startswith(f"{name}/")), None)
        return table or posixpath.dirname(own.identity)

    def is_unchanged(own: Input) -> bool:
        version = own.version.partition(" ")[0] if home(own) in tables else str(own.modified_ms)
        return own.identity in live and live[own.identity].version == version

    def is_accounted_for(own: Input) -> bool:
        return own.identity in live or own.identity in deleted or home(own) in tables

    outdated: dict[tuple[str, str], list[Contribution]] = defaultdict(list)
    untraceable, up_to_date = set[str](), set[str]()
    id_column = corpus.column_names.get("id")
    for old in unnamed:
        place = home(old.inputs[0]), old.folder
        if all(map(is_unchanged, old.inputs)):
            up_to_date.update(own.identity for own in old.inputs)
        elif place in by_place and all(
            is_accounted_for(own) and home(own) == place[0] for own in old.inputs
        ):
            if all(own.reading and own.reading.has_ids_of(id_column) for own in old.inputs):
                outdated[place].append(old)
            elif place[0] in tables and live.keys().isdisjoint(o.identity for o in old.inputs):
                untraceable.update(own.identity for own in old.inputs)
    partitions = (
        ChangedPartition(*place, own, [f for f in by_place[place] if f.identity not in up_to_date])
        for place, own in outdated.items()
    )
    return list(partitions), untraceable


def find_departures(
    planner: Planner,
    corpus: Corpus,
    out: Location,
    ledger: Ledger,
    changed: list[ChangedPartition],
    new_files: list[Location],
) -> Departures:
    """Find the rows whose ids their partitions no longer have, and choose those that go."""
    departed = _departed_rows(planner, corpus, out, ledger, changed)
    dropped = [old.number for own in changed if own.drops_all for old in own.outdated]
    goes = {name: np.isin(ledger.files[name].owners(at), dropped) for name, at in departed.items()}
    ids = {name: _ids_at(out / name, departed[name]) for name in goes if not goes[name].all()}
    if ids:
        arrived = _among_new(np.concatenate(list(ids.values())), new_files)
        goes |= {name: goes[name] | are_among(own, arrived) for name, own in ids.items()}
    staying = [ledger.files[name].owners(at[~goes[name]]) for name, at in departed.items()]
    # While such rows stay, each call looks again, since they may yet turn up elsewhere.
    unsettled = {number for own in staying for number in own.tolist()}
    states = {old.number: own.state() for own in changed for old in own.unchecked()}
    return Departures(
        {name: at[goes[name]] for name, at in departed.items() if goes[name].any()},
        sum(map(len, staying)),
        {number: state for number, state in states.items() if number not in unsettled},
    )


def _ids_at(file: Location, positions: Ints) -> Hashes:
    batches = placed_rows(file, ["id"])
    return np.concatenate([hashes(r["id"].filter(np.isin(at, positions))) for r, at in batches])


def _among_new(ids: Hashes, new_files: list[Location]) -> Hashes:
    """Sort those of the ids that the call's new rows have."""
    sought = np.sort(ids)
    new = (hashes(rows["id"]) for file in new_files for rows in stored_rows(file, ["id"]))
    return np.unique(np.concatenate([_NO_IDS, *(own[are_among(own, sought)] for own in new)]))


def _departed_rows(
    planner: Planner, corpus: Corpus, out: Location, ledger: Ledger, changed: list[ChangedPartition]
) -> Chosen:
    found: dict[str, list[Ints]] = defaultdict(list)
    for group in _groups(changed):
        ids = _live_ids(planner, corpus, [file for own in group for file in own.files])
        for partition in group:
            numbers = {old.number for old in partition.unchecked()}
            live = np.sort(np.concatenate([_NO_IDS, *ids.get(partition.folder, _Ids([])).hashes]))
            for name in ledger.files_of(numbers):
                has_left = partial(_has_left, ledger.files[name], numbers, live)
                found[name].append(rows_where(out / name, ["id"], has_left))
    joined = {name: np.concatenate(parts) for name, parts in found.items()}
    return {name: positions for name, positions in joined.items() if len(positions)}


@dataclass(frozen=True)
class _Ids:
    """The state that tasks keep for each partition: the hashes of its ids."""

    hashes: list[Hashes]

    def merge(self, other: "_Ids") -> "_Ids":
        return _Ids(self.hashes + other.hashes)


def _groups(changed: list[ChangedPartition]) -> Iterator[list[ChangedPartition]]:
    group, rows = list[ChangedPartition](), 0
    for partition in changed:
        # Two inputs may have a partition of one name, and tasks would not tell them apart.
        if rows > _ROWS_AT_ONCE or any(own.folder == partition.folder for own in group):
            yield group
            group, rows = [], 0
        group.append(partition)
        rows += sum(old.content.rows for old in partition.outdated)
    yield group


def _live_ids(planner: Planner, corpus: Corpus, files: list[LeftOutFile]) -> dict[str, _Ids]:
    if not (corpus.left_out and (unread := corpus.left_out.planned(corpus, files)).sources):
        return {}
    if lacking := [source.origin for source in unread.sources if "id" not in source.columns]:
        raise InputError(
            f"{lacking[0]} has no column {corpus.column_names['id']!r}, so it is not known which "
            "rows have left its partition. Add the column, or read that partition too."
        )
    job = planner.start([unread])
    job.progress.step("Checking changed partitions", "check")
    ids = job.route.documents(unread, TextSettings()).reduce_by_key(_ids_by_partition)
    check_all_read(unread, sum(len(part) for own in ids.values() for part in own.hashes))
    return ids


def _ids_by_partition(batches: Iterator[Documents]) -> Iterator[tuple[str, _Ids]]:
    for batch in batches:
        for folder, run in equal_slices(batch.rows[PARTITION]):
            yield folder, _Ids([hashes(batch.rows["id"][run]).copy()])


def _has_left(
    file: DataFile, numbers: set[int], live: Hashes, rows: pa.Table, places: Ints
) -> Mask:
    return np.isin(file.owners(places), list(numbers)) & ~are_among(hashes(rows["id"]), live)
