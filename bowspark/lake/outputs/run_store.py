"""A folder of runs, and the one small file that names the published run."""

from dataclasses import dataclass, replace

from bowspark.errors import InputError, listing
from bowspark.lake.outputs.leases import RUN_NAME, Lease
from bowspark.lake.outputs.manifest import Manifest
from bowspark.lake.outputs.model_files import load_model
from bowspark.lake.records import FORMAT_VERSION, read_record
from bowspark.lake.storage import Location
from bowspark.models.model import Model

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Pointer:
    run: str
    path: str
    pinned: bool = False  # Set by a rollback: new runs are kept but not published.
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Run:
    folder: Location
    manifest: Manifest

    @property
    def name(self) -> str:
        return self.folder.name

    def model(self) -> Model:
        return replace(load_model(self.folder / "model"), run=str(self.folder))


def open_run(model: Location) -> Run:
    """The run in this folder, or the run that this folder publishes."""
    store = RunStore(model)
    run = _run_in(model) or store.current()
    if run:
        return run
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
    def __init__(self, out: Location) -> None:
        self.out = out

    def folder(self, name: str) -> Location:
        return self.out / "runs" / name

    def names(self) -> list[str]:
        """Of whole and unfinished runs, oldest first."""
        children = (self.out / "runs").children()
        return sorted(c.location.name for c in children if RUN_NAME.fullmatch(c.location.name))

    def runs(self) -> list[Run]:
        return [run for name in self.names() if (run := _run_in(self.folder(name)))]

    def newest(self) -> Run | None:
        runs = (_run_in(self.folder(name)) for name in reversed(self.names()))
        return next(filter(None, runs), None)

    def pointer(self) -> Pointer | None:
        return read_record(self.out / "current.json", Pointer)

    def current(self) -> Run | None:
        pointer = self.pointer()
        return _run_in(self.folder(pointer.run)) if pointer else None

    def find(self, given: str) -> Run:
        """By its name, its folder, or a start or an end that only its name has."""
        name = given.rstrip("/").rpartition("/")[2]
        runs = self.runs()
        found = [r for r in runs if name and (r.name.startswith(name) or r.name.endswith(name))]
        if len(found) != 1:
            choices = listing(run.name for run in reversed(found or runs))
            problem = "fits several runs" if found else f"is no run of {self.out}"
            raise InputError(f"{given} {problem}. Choose from {choices}.")
        return found[0]

    def save(self, name: str, manifest: Manifest) -> Run:
        (self.folder(name) / MANIFEST).write_json(manifest)
        return Run(self.folder(name), manifest)

    def publish(self, name: str, *, pinned: bool = False) -> None:
        (self.out / "current.json").write_json(Pointer(name, f"runs/{name}", pinned))

    def prune(self, keep: int, lease: Lease) -> list[str]:
        """Delete all but the newest `keep` runs. The published run and live runs always stay."""
        whole = [name for name in self.names() if (self.folder(name) / MANIFEST).exists()]
        spared = self._in_use(lease)
        pruned = [name for name in whole[:-keep] if name not in spared]
        for name in pruned:
            (self.folder(name) / MANIFEST).delete()  # First, so that half a run is never listed.
            self.folder(name).delete()
        return pruned

    def sweep(self, lease: Lease) -> None:
        """Delete what runs that died left behind."""
        names = self.names()
        drafts = [c for c in self.out.children() if c.location.name.startswith(".current.json.")]
        spared = self._in_use(lease)
        for name in names:
            if name not in spared and not (self.folder(name) / MANIFEST).exists():
                self.folder(name).delete()
        for draft in drafts if not lease.other_live_runs() else []:
            draft.location.delete()

    def _in_use(self, lease: Lease) -> set[str]:
        live = lease.other_live_runs()
        pointer = self.pointer()
        return live | {pointer.run} if pointer else live
