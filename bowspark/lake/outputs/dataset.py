"""A plain Parquet data set whose pieces are replaced one by one.

New files are staged, a ledger is written that names every file that should exist, and then the
folder is made to match the ledger. Whoever comes next can finish that last step, so a kill at any
moment loses nothing. `_SUCCESS` is absent for as long as the two differ.
"""

import random
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from bowspark.errors import InputError, listing
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.leases import RUN_NAME, Lease, leased
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.partitions import parse_partition, partition_folder
from bowspark.lake.records import FORMAT_VERSION, read_record
from bowspark.lake.storage import Location


@dataclass(frozen=True)
class Piece:
    """Files that are replaced together: for `predict` and `transform`, one partition."""

    fingerprint: str
    summary: dict[str, Any]
    files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Ledger:
    # What every piece must have in common, by what the user would call it.
    shape: dict[str, str] = field(default_factory=dict)
    pieces: dict[str, Piece] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


class Dataset:
    def __init__(self, out: Location, lease: Lease, shape: dict[str, str]) -> None:
        self._out, self._lease, self._shape = out, lease, shape
        self._staging = out / "_staging"
        self._has_turn = False
        self.run = lease.run

    def pieces(self) -> dict[str, Piece]:
        """A piece that has lost a file has no fingerprint. One that the user deleted is gone."""
        with self.turn():
            ledger, present = self._recovered(), self._our_files()
        return {
            name: piece if present.issuperset(piece.files) else replace(piece, fingerprint="")
            for name, piece in ledger.pieces.items()
            if not (piece.files and present.isdisjoint(piece.files))
        }

    def check_shape(self, replaced: Collection[str]) -> None:
        """Refuse to write beside pieces that would stay, and that have another shape."""
        with self.turn():
            shape, others = self._recovered().shape, sorted(self.pieces().keys() - set(replaced))
        if others and shape != self._shape:
            differing = [name for name in self._shape if shape.get(name) != self._shape[name]]
            raise InputError(
                f"{self._out} holds data that this input does not cover "
                f"({listing((name or 'the top folder' for name in others), 3)}), and it differs "
                f"from this run's in its {' and '.join(differing)}. Give input for it too, delete "
                "it, or choose a new --out."
            )

    def sink(self, schema: pa.Schema, keys: Sequence[str], corpus: Corpus) -> Sink:
        return Sink(self._staging / self.run, schema, keys, corpus.writers_of_a_partition)

    def commit(
        self,
        sink: Sink,
        new: dict[str, Piece],
        replaced: Collection[str],
        piece_of: Callable[[str], str] = str,
    ) -> None:
        """`piece_of` gives the piece to which a partition's folder belongs."""
        for entry in sink.written():
            staged = entry.location.below(sink.folder)
            folder = partition_folder(sink.partition_keys, parse_partition(staged))
            new[piece_of(folder)].files.append(_final_name(staged, self.run))
        self._lease.renew()
        with self.turn():
            self.check_shape(replaced)
            stay = {name: piece for name, piece in self.pieces().items() if name not in replaced}
            ledger = _Ledger(self._shape, stay | new)
            (self._out / "_SUCCESS").delete()
            (self._out / "_ledger.json").write_json(ledger)
            self._settle(ledger)

    def clear_staging(self) -> None:
        """Of this run and of dead ones. Files that the ledger names are moved in first."""
        with self.turn():
            staged = self._staging.children()
            live = self._lease.other_live_runs()
            self._recovered()
            for child in staged:
                if child.location.name not in live:
                    child.location.delete()

    def _recovered(self) -> _Ledger:
        ledger = read_record(self._out / "_ledger.json", _Ledger)
        if ledger and not (self._out / "_SUCCESS").exists():
            self._settle(ledger)
        return ledger or _Ledger()

    def _settle(self, ledger: _Ledger) -> None:
        named = {name for piece in ledger.pieces.values() for name in piece.files}
        present = self._our_files()
        for name in present - named:  # First, so that no row is ever there twice.
            (self._out / name).delete()
        for run in {match[0] for name in named - present if (match := RUN_NAME.search(name))}:
            for entry in (self._staging / run).files():
                name = _final_name(entry.location.below(self._staging / run), run)
                if name in named:
                    entry.location.move_to(self._out / name)
                    present.add(name)
        if present >= named:
            (self._out / "_SUCCESS").write_bytes(b"")

    def _our_files(self) -> set[str]:
        tops = [c for c in self._out.children() if c.location.name not in ("_staging", "_leases")]
        files = (f for top in tops for f in (top.location.files() if top.is_folder else [top]))
        return {f.location.below(self._out) for f in files if _is_ours(f.location.name)}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """One run at a time changes the folder. A dead run's turn counts for nothing."""
        if self._has_turn:
            yield
            return
        turns = self._out / "_leases" / "turns"
        mine = turns / self.run
        try:
            while True:
                mine.write_bytes(b"")
                asking = [child.location for child in turns.children()]
                live = self._lease.other_live_runs()
                if not any(turn.name in live for turn in asking):
                    break
                mine.delete()
                time.sleep(random.uniform(0.05, 0.5))
            for turn in asking:
                if turn != mine and RUN_NAME.fullmatch(turn.name):
                    turn.delete()
            self._has_turn = True
            yield
        finally:
            self._has_turn = False
            mine.delete()


@contextmanager
def opened_dataset(out: Location, shape: dict[str, str]) -> Iterator[Dataset]:
    with leased(out) as lease:
        dataset = Dataset(out, lease, shape)
        try:
            dataset.clear_staging()
            yield dataset
        finally:
            with suppress(OSError):  # The next run tries again.
                dataset.clear_staging()


def _final_name(staged: str, run: str) -> str:
    return f"{staged.removesuffix('.parquet')}-{run}.parquet"


def _is_ours(name: str) -> bool:
    return name.startswith("part-") and name.endswith(".parquet") and bool(RUN_NAME.search(name))
