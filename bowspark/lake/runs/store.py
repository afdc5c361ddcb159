"""A folder of runs: find the published one, publish another, and delete old ones.

`current.json` names the published run. A rollback also writes `pinned.json`, which training never
touches, so that a run which publishes at the same moment cannot undo it.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from bowspark.errors import DamagedRunError, InputError, listing
from bowspark.features.duplicates import MOST_REMEMBERED_TEXTS, TextSample
from bowspark.lake.inputs.columns import is_text
from bowspark.lake.leases import RUN_NAME, Lease
from bowspark.lake.records import FORMAT_VERSION, read_record
from bowspark.lake.runs.checksums import FolderReader, checksummed, damage_error
from bowspark.lake.runs.manifest import Manifest
from bowspark.lake.runs.model_files import load_model
from bowspark.lake.storage import Location
from bowspark.models.model import Model

MANIFEST = "manifest.json"
_POINTER, _PIN = "current.json", "pinned.json"
_TRAINED_TEXTS = "trained_texts"
_VECTORS, _VECTORS_DELETED = "vectors", "vectors_deleted.txt"


@dataclass(frozen=True)
class Pointer:
    """Names the published run."""

    run: str
    path: str
    pinned: bool = False  # Set by a rollback: new runs are kept but not published.
    format_version: int = FORMAT_VERSION

    @classmethod
    def to(cls, run: str, *, pinned: bool = False) -> "Pointer":
        """Point to the run with this name."""
        return cls(run, f"runs/{run}", pinned)


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, and the manifest that was read from there."""

    folder: Location
    manifest: Manifest

    @property
    def name(self) -> str:
        """The run's name, which an exported model keeps whatever its folder is called."""
        return self.manifest.exported_run or self.folder.name

    def model(self) -> Model:
        """Load the run's model."""
        columns = self.manifest.inputs.columns
        texts = tuple(name for role, name in columns.items() if is_text(role))
        return replace(load_model(self.folder / "model"), run=str(self.folder), text_columns=texts)

    def trained_texts(self) -> TextSample | None:
        """Load the hashes of the training texts, which format version 1 and exports lack."""
        if self.manifest.format_version == 1 or self.manifest.exported_run:
            return None
        content = self._reader(_TRAINED_TEXTS).read_bytes("keys.npy")
        return TextSample(np.load(io.BytesIO(content), allow_pickle=False), MOST_REMEMBERED_TEXTS)

    def damage(self) -> str | None:
        """Say what is wrong with the run's models, if anything is."""
        try:
            if self.manifest.format_version == 1:
                self.model()
            classifier_folders = ("mllib", _TRAINED_TEXTS) if self.manifest.classifier else ()
            for folder in ("model", *classifier_folders):
                self._reader(folder).check_all()
        except DamagedRunError as error:
            return str(error)
        return None

    def has_all_its_data(self) -> bool:
        """Say whether the vectors and the other Parquet output are as large as they were.

        Vectors that were deleted on purpose are not missed.
        """
        stored = dict(self.manifest.data_bytes)
        if self.has_deleted_vectors():
            stored.pop(_VECTORS, None)
        return all(parquet_bytes(self.folder / name) == size for name, size in stored.items())

    def has_deleted_vectors(self) -> bool:
        """Say whether `runs.keep_vectors` has taken the run's vectors."""
        return (self.folder / _VECTORS_DELETED).exists()

    def delete_vectors(self) -> None:
        """Delete the vectors. The note of it comes first, so that a kill leaves no damaged run."""
        (self.folder / _VECTORS_DELETED).write_bytes(b"Deleted because of runs.keep_vectors.\n")
        (self.folder / _VECTORS).delete()

    def _reader(self, folder: str) -> FolderReader:
        return FolderReader.of(self.folder / folder, self.manifest.format_version)


def save_trained_texts(run: Location, texts: TextSample) -> None:
    """Store the hashes of a run's training texts, by which `evaluate` knows them again."""
    with checksummed(run / _TRAINED_TEXTS) as files, files.create("keys.npy") as stream:
        np.save(stream, texts.keys, allow_pickle=False)


def parquet_bytes(folder: Location) -> int:
    """Add up the sizes of a folder's Parquet files."""
    return sum(file.size for file in folder.files() if file.location.name.endswith(".parquet"))


def open_run(model: Location) -> Run:
    """Open the run in this folder, or the run that this folder publishes."""
    store = RunStore(model)
    if run := _run_in(model):
        return run
    if pointer := store.pointer():
        return store.open(pointer.run)
    if store.names():
        raise InputError(
            f"{model} has no published run. See them with `bowspark runs {model}`, and give one "
            "run's folder or publish one with `use`."
        )
    problem = "holds no bowspark run" if model.exists() else "does not exist"
    raise InputError(f"{model} {problem}. Give the --out folder of `bowspark train`.")


def _run_in(folder: Location) -> Run | None:
    manifest = read_record(folder / MANIFEST, Manifest)
    return Run(folder, manifest) if manifest else None


class RunStore:
    """The `--out` folder of `train`, `vectorize` or `topics`."""

    def __init__(self, out: Location) -> None:
        self.out = out

    def folder(self, name: str) -> Location:
        """Return the folder of the run with this name."""
        return self.out / "runs" / name

    def names(self) -> list[str]:
        """List the names of all runs, finished or not, oldest first."""
        children = (self.out / "runs").children()
        return sorted(c.location.name for c in children if RUN_NAME.fullmatch(c.location.name))

    def finished(self) -> list[str]:
        """List the names of the runs that have a manifest, oldest first."""
        return [name for name in self.names() if (self.folder(name) / MANIFEST).exists()]

    def open(self, name: str) -> Run:
        """Read a run's manifest, or raise DamagedRunError."""
        if run := _run_in(self.folder(name)):
            return run
        raise damage_error(self.folder(name) / MANIFEST, "is missing")

    def readable(self, names: list[str] | None = None) -> Iterator[Run]:
        """Open these runs, or else all from the newest on. Those that cannot be are passed over."""
        for name in reversed(self.names()) if names is None else names:
            with suppress(DamagedRunError):
                yield self.open(name)

    def pointer(self) -> Pointer | None:
        """Find the published run.

        Some filesystems replace a file by deleting it first, so a kill can leave no pointer. The
        run that was being published is then the newest that passed the gate.
        """
        for name in (_PIN, _POINTER):
            with suppress(DamagedRunError):
                if pointer := read_record(self.out / name, Pointer):
                    return pointer
        passed = next((run for run in self.readable() if not run.manifest.held_back), None)
        return Pointer.to(passed.name) if passed else None

    def pinned_run(self) -> str | None:
        """Name the run that a rollback keeps published, if there is one."""
        pointer = self.pointer()
        return pointer.run if pointer and pointer.pinned else None

    def good_runs(self) -> Iterator[Run]:
        """Open the published run, and then the earlier runs that passed the gate, newest first."""
        if pointer := self.pointer():
            yield from self.readable([pointer.run])
            earlier = self.readable([name for name in reversed(self.names()) if name < pointer.run])
            yield from (run for run in earlier if not run.manifest.held_back)

    def find(self, given: str) -> Run:
        """Open a run by its name, its folder, or a start or an end that only its name has."""
        name, names = given.rstrip("/").rpartition("/")[2], self.finished()
        found = [n for n in names if name and (n.startswith(name) or n.endswith(name))]
        if len(found) != 1:
            problem = "fits several runs" if found else f"is no run of {self.out}"
            raise InputError(f"{given} {problem}. Choose from {listing(reversed(found or names))}.")
        return self.open(found[0])

    def save(self, run: Run) -> None:
        """Write a run's manifest, which makes it a finished run."""
        (run.folder / MANIFEST).write_json(run.manifest)

    def publish(self, name: str, finished_before: list[str]) -> Pointer:
        """Publish a run, and return the pointer that then stands.

        A rollback wins over it, and so does a rival that started later and passed the gate.
        `finished_before` has the runs that were finished when this one started.
        """
        written = None
        # Either can come between our look and our write, so we look again after each write.
        while (wanted := self._rightful_pointer(name, finished_before)) != written:
            if wanted != self._stored_pointer():
                (self.out / _POINTER).write_json(wanted)
            written = wanted
        return wanted

    def pin(self, name: str) -> None:
        """Publish a run, and keep it published until `release`."""
        for file in (_PIN, _POINTER):
            (self.out / file).write_json(Pointer.to(name, pinned=True))

    def release(self, name: str) -> None:
        """End a rollback. The named run stays published until the next one passes the gate."""
        (self.out / _POINTER).write_json(Pointer.to(name))
        (self.out / _PIN).delete()

    def prune(self, keep: int, lease: Lease) -> list[str]:
        """Delete the runs that are older than the newest `keep` good ones, and list them.

        A good run passed the gate and is not damaged. The published run and live runs always stay.
        """
        names = self.finished()
        if len(names) <= keep:
            return []
        passed = (run for run in self.readable(names[::-1]) if not run.manifest.held_back)
        good = (run.name for run in passed if run.damage() is None)
        oldest_kept = next(islice(good, keep - 1, None), "")
        return self.delete_unused([name for name in names if name < oldest_kept], lease)

    def delete_unused(self, names: list[str], lease: Lease) -> list[str]:
        """Delete those of the runs that are neither published nor live, and list them."""
        deleted = []
        for name in names:
            if name not in self._in_use(lease):
                (self.folder(name) / MANIFEST).delete()  # First, so half a run is never listed.
                self.folder(name).delete()
                deleted.append(name)
        return deleted

    def prune_vectors(self, keep: int, lease: Lease) -> None:
        """Leave vectors in `keep` runs: the published one, and the newest that passed the gate.

        Live runs keep theirs too, since they may yet be published.
        """
        pointer = self.pointer()
        holders = self.readable(
            [n for n in self.names()[::-1] if (self.folder(n) / _VECTORS).exists()]
        )
        others_to_keep = keep - 1
        for run in holders:
            if run.has_deleted_vectors():  # A kill interrupted that.
                run.delete_vectors()
            elif pointer and run.name == pointer.run:
                continue
            elif others_to_keep and not run.manifest.held_back:
                others_to_keep -= 1
            elif run.name not in self._in_use(lease):
                run.delete_vectors()

    def sweep(self, lease: Lease) -> None:
        """Delete what runs that died left behind."""
        names = self.names()
        drafts = [c for c in self.out.children() if c.location.name.startswith(f".{_POINTER}.")]
        spared = self._in_use(lease)
        for name in names:
            if name not in spared and not (self.folder(name) / MANIFEST).exists():
                self.folder(name).delete()
        for draft in drafts if not lease.other_live_runs() else []:
            draft.location.delete()

    def _rightful_pointer(self, name: str, finished_before: list[str]) -> Pointer:
        if (pointer := self.pointer()) and pointer.pinned:
            return pointer
        later = [n for n in reversed(self.names()) if n > name and n not in finished_before]
        rivals = (run.name for run in self.readable(later) if not run.manifest.held_back)
        return Pointer.to(next(rivals, name))

    def _stored_pointer(self) -> Pointer | None:
        with suppress(DamagedRunError):
            return read_record(self.out / _POINTER, Pointer)
        return None

    def _in_use(self, lease: Lease) -> set[str]:
        live = lease.other_live_runs()
        pointer = self.pointer()
        return live | {pointer.run} if pointer else live
