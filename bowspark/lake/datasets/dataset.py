"""Change the folder of a Parquet data set so that a kill at any moment loses and doubles nothing.

New files are staged. The ledger then records which files are to go and which are to move in, and
the folder is made to match. Whoever comes next can finish that last step, and `_SUCCESS` is absent
until it is finished. A file that the ledger does not name is never deleted.
"""

import random
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

import msgspec
import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints
from bowspark.errors import InputError, listing
from bowspark.lake.datasets.ledger import Contribution, DataFile, Ledger
from bowspark.lake.datasets.ledger_format_1 import OldLedger, upgraded
from bowspark.lake.datasets.single_rows import Chosen, placed_rows
from bowspark.lake.leases import RUN_NAME, Lease, leased
from bowspark.lake.records import FORMAT_VERSION, read_record
from bowspark.lake.sink import (
    INPUT_NUMBER,
    Sink,
    WrittenFile,
    sink_writer,
    stored_rows,
    stored_schema,
)
from bowspark.lake.storage import Entry, Location

LEDGER = "_ledger.json"


@dataclass(frozen=True)
class Inventory:
    """What a data set holds now."""

    ledger: Ledger  # Without the files that the user has deleted.
    # Files that the ledger does not name: from another data set, a compaction or a lost ledger.
    unrecorded: list[str]


@dataclass(frozen=True)
class StagedFile:
    """A file that is ready to move into the data set."""

    name: str  # Its path there.
    location: Location
    file: DataFile


class _Version(msgspec.Struct):
    format_version: int = 1


class Dataset:
    """One run's access to a data set. Reading its inventory and committing need `locked`."""

    def __init__(self, folder: Location, lease: Lease) -> None:
        self.folder, self.lease = folder, lease
        self._staging = folder / "_staging"
        self._copies = count()

    def inventory(self) -> Inventory:
        """Compare the ledger with the files that are really there."""
        ledger, present = self._recovered(), self._data_files()
        files = {
            name: file
            for name, file in ledger.files.items()
            if name in present and present[name].size == file.size
        }
        # Names are unique to a run, so a file is still ours after its folder has been renamed.
        missing = {
            (name.rpartition("/")[2], file.size): file
            for name, file in ledger.files.items()
            if name not in present
        }
        for name, entry in present.items():
            if name not in files and (file := missing.pop((entry.location.name, entry.size), None)):
                files[name] = file
        held = {number for file in files.values() for number, _ in file.spans}
        left = [c for c in ledger.contributions if c.number in held or not c.content.rows]
        found = Ledger(FORMAT_VERSION, ledger.shape, left, files)
        return Inventory(found, sorted(present.keys() - files.keys()))

    def scratch(self) -> Location:
        """Name a folder for this run's own use, which goes when the run commits or ends."""
        return self._staging / self.lease.run

    def new_sink(self, schema: pa.Schema, keys: Sequence[str], writers: int | None) -> Sink:
        """Give an empty staging folder for new rows."""
        self.scratch().delete()
        return Sink(self.scratch() / "new", schema, keys, writers)

    def staged(self, sink: Sink, expected_rows: int) -> list[tuple[str, WrittenFile]]:
        """Check that the sink has every row, and list its files with their final names."""
        files = []
        for file in sink.confirmed(expected_rows):
            stem = file.entry.location.below(sink.folder).removesuffix(".parquet")
            if file.rows and file.spans is None and INPUT_NUMBER in sink.schema.names:
                # Spark's writer left the numbers as a column; ours moves them to the footer.
                rows = stored_rows(file.entry.location)
                files += self._copied(stem, sink.schema, rows, file.rows)
            elif file.rows:
                files.append((f"{stem}-{self.lease.run}.parquet", file))
        return files

    def commit(
        self,
        ledger: Ledger,
        removed: set[int],
        added: list[Contribution],
        staged: list[StagedFile],
        single_rows: Chosen,
    ) -> None:
        """Remove and add contributions, and remove single rows that the ledger has forgotten.

        Other rows that share a removed file are carried over.
        """
        removing, staged = list(dict.fromkeys([*ledger.files_of(removed), *single_rows])), [*staged]
        for name in removing:
            positions = single_rows.get(name, np.zeros(0, np.int64))
            staged += self._carried_over(name, ledger.files[name], removed, positions)
        files = dict(ledger.files)
        for name in removing:
            del files[name]
        changing = Ledger(
            FORMAT_VERSION,
            ledger.shape,
            [c for c in ledger.contributions if c.number not in removed] + added,
            files | {new.name: new.file for new in staged},
            removing,
            {new.name: new.location.below(self.folder) for new in staged},
        )
        self.lease.renew()
        (self.folder / "_SUCCESS").delete()
        self._write(changing)
        self._finish(changing)
        self.scratch().delete()

    def clear_staging(self) -> None:
        """Finish any change that was cut short, and remove what this run and dead ones staged."""
        with self.locked():
            staged = self._staging.children()
            live = self.lease.other_live_runs()
            if staged or not (self.folder / "_SUCCESS").exists():
                self._recovered()
            for file in (child.location for child in self.folder.children()):
                if file.is_draft_of(LEDGER):  # It is written only under the lock.
                    file.delete()
            for child in staged:
                if RUN_NAME.fullmatch(child.location.name) and child.location.name not in live:
                    child.location.delete()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other live run holds the folder's lock, and hold it."""
        # Every release of bowspark looks for the lock here.
        requests = self.folder / "_leases" / "turns"
        mine = requests / self.lease.run
        try:
            while True:
                mine.write_bytes(b"")
                asking = [child.location for child in requests.children()]
                live = self.lease.other_live_runs()
                if not any(request.name in live for request in asking):
                    break
                mine.delete()
                time.sleep(random.uniform(0.05, 0.5))
            for request in asking:
                if request != mine and RUN_NAME.fullmatch(request.name):
                    request.delete()
            yield
        finally:
            mine.delete()

    def _carried_over(
        self, name: str, file: DataFile, removed: set[int], positions: Ints
    ) -> list[StagedFile]:
        """Stage a copy of a file without the removed contributions and the rows at `positions`."""
        expected = sum(rows for number, rows in file.spans if number not in removed)
        expected -= int(np.isin(file.owners(positions), list(removed), invert=True).sum())
        if not expected:
            return []

        def others() -> Iterator[pa.Table]:
            for rows, places in placed_rows(self.folder / name):
                own = file.owners(places)
                numbered = rows.append_column(INPUT_NUMBER, pa.array(own))
                yield numbered.filter(~(np.isin(own, list(removed)) | np.isin(places, positions)))

        folder = name.rpartition("/")[0]
        stem = f"{folder}/part-{first_run(name)}".lstrip("/")
        copies = self._copied(stem, stored_schema(self.folder / name), others(), expected)
        return [
            StagedFile(new, copy.entry.location, DataFile(copy.entry.size, copy.spans or []))
            for new, copy in copies
        ]

    def _copied(
        self, stem: str, schema: pa.Schema, tables: Iterable[pa.Table], expected_rows: int
    ) -> list[tuple[str, WrittenFile]]:
        """Stage rows from the driver, under names that start with `stem`."""
        number, run = next(self._copies), self.lease.run
        sink = Sink(self._staging / run / f"copy-{number}", schema)
        with sink_writer(sink, 0) as write:
            for table in filter(len, tables):
                write(table)
        files = sorted(sink.confirmed(expected_rows), key=lambda file: file.entry.location.name)
        return [(f"{stem}-{number}.{n}-{run}.parquet", file) for n, file in enumerate(files)]

    def _recovered(self) -> Ledger:
        """Read the ledger, after finishing any change that it records."""
        file = self.folder / LEDGER
        version = read_record(file, _Version)
        is_old = version is not None and version.format_version == 1
        if is_old and (old := read_record(file, OldLedger)):
            self._finish_format_1(old)
            self._write(upgraded(old, self._data_files()))
        ledger = read_record(file, Ledger)
        if ledger is None:
            return Ledger(FORMAT_VERSION, {}, [], {})
        if ledger.removing or ledger.moving_in or not (self.folder / "_SUCCESS").exists():
            return self._finish(ledger)
        return ledger

    def _finish(self, ledger: Ledger) -> Ledger:
        """Make the folder match the ledger."""
        present = self._data_files()
        staged = {entry.location.below(self.folder) for entry in self._staged_files(ledger)}
        moves = {name: old for name, old in ledger.moving_in.items() if name not in present}
        removing = [name for name in ledger.removing if name in present]
        if removing and not staged.issuperset(moves.values()):
            # Someone has deleted the replacements, so the old files stay, though unrecorded.
            removing, moves = [], {}
        for name in removing:  # First, so that no row is ever there twice.
            (self.folder / name).delete()
        for name, old in moves.items():
            if old in staged:
                (self.folder / old).move_to(self.folder / name)
        self._remove_empty_folders(removing)
        finished = msgspec.structs.replace(ledger, removing=[], moving_in={})
        self._write(finished)
        (self.folder / "_SUCCESS").write_bytes(b"")
        return finished

    def _remove_empty_folders(self, removed: list[str]) -> None:
        """Remove the partitions that these files leave empty, since their names are data too."""
        for folder in {(self.folder / name).parent for name in removed}:
            while folder != self.folder and not folder.children():
                folder.delete()
                folder = folder.parent

    def _finish_format_1(self, old: OldLedger) -> None:
        """Move in what a killed run of version 0.2 had staged. It recorded no removals."""
        named, present = (
            {n for piece in old.pieces.values() for n in piece.files},
            self._data_files(),
        )
        moves = {}
        for run in {first_run(name) for name in named - present.keys()}:
            for entry in (self._staging / run).files():
                stem = entry.location.below(self._staging / run).removesuffix(".parquet")
                if (name := f"{stem}-{run}.parquet") in named:
                    moves[name] = entry.location
        if moves and (others := sorted(present.keys() - named)):
            raise InputError(
                f"An older bowspark was killed while it changed {self.folder}, and may have been "
                f"replacing {listing(others, 3)}. Move those files out of the folder, and run this "
                "again."
            )
        for name, location in moves.items():
            location.move_to(self.folder / name)

    def _write(self, ledger: Ledger) -> None:
        (self.folder / LEDGER).write_bytes(msgspec.json.encode(ledger) + b"\n")

    def _staged_files(self, ledger: Ledger) -> list[Entry]:
        """List only the staging folder of the ledger's own change, since others are in use."""
        runs = {staged.split("/")[1] for staged in ledger.moving_in.values()}
        return [entry for run in runs for entry in (self._staging / run).files()]

    def _data_files(self) -> dict[str, Entry]:
        """List the Parquet files in the folders that readers look in."""
        tops = [child for child in self.folder.children() if not _is_hidden(child.location.name)]
        entries = (e for top in tops for e in (top.location.files() if top.is_folder else [top]))
        named = {
            e.location.below(self.folder): e
            for e in entries
            if e.location.name.endswith(".parquet")
        }
        return {n: entry for n, entry in named.items() if not any(map(_is_hidden, n.split("/")))}


@contextmanager
def opened_dataset(folder: Location) -> Iterator[Dataset]:
    """Take a lease on a data set, and clear away staged files before and after the work."""
    with leased(folder) as lease:
        dataset = Dataset(folder, lease)
        try:
            dataset.clear_staging()
            yield dataset
        finally:
            with suppress(OSError):  # The next run tries again.
                dataset.clear_staging()


def first_run(name: str) -> str:
    """Name the run that first wrote a file's rows. All its files have the same columns.

    A file that we did not write stands for itself.
    """
    return str(next(iter(RUN_NAME.findall(name.rpartition("/")[2])), name))


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name
