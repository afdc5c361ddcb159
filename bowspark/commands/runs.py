"""`runs`: list, roll back and prune the runs in a folder."""

from dataclasses import dataclass, field, replace
from typing import Any

from bowspark.errors import DamagedRunError, InputError
from bowspark.lake.leases import leased
from bowspark.lake.runs.store import Pointer, RunStore, open_run
from bowspark.lake.storage import Location
from bowspark.models.metrics import Metrics


@dataclass(frozen=True)
class RunSummary:
    """One line of `runs list`. A run whose manifest is damaged has no figures."""

    run: str
    path: str
    current: bool
    pinned: bool
    held_back: list[str] = field(default_factory=list)
    rows: int | None = None
    terms: int | None = None
    metrics: dict[str, Any] | None = None
    damage: str | None = None


def open_store(out: Location) -> RunStore:
    """Open a folder that must hold at least one run."""
    store = RunStore(out)
    if not store.finished():
        raise InputError(f"{out} holds no runs. Give the --out folder of `bowspark train`.")
    return store


def list_runs(store: RunStore) -> list[RunSummary]:
    """Describe every finished run, oldest first."""
    pointer = store.pointer()
    return [_summary(store, name, pointer) for name in store.finished()]


def _summary(store: RunStore, name: str, pointer: Pointer | None) -> RunSummary:
    is_current = pointer is not None and pointer.run == name
    is_pinned = is_current and pointer is not None and pointer.pinned
    summary = RunSummary(name, str(store.folder(name)), is_current, is_pinned)
    try:
        manifest = store.open(name).manifest
    except DamagedRunError as error:
        return replace(summary, damage=str(error))
    scores = manifest.metrics
    return replace(
        summary,
        held_back=manifest.held_back,
        rows=manifest.rows.read,
        terms=manifest.terms,
        metrics=_main_figures(scores) if scores else None,
    )


def _main_figures(metrics: Metrics) -> dict[str, float]:
    """Pick the figures that a list of runs shows: the usual ones, and those that a run adds."""
    names = ["accuracy", "macro_f1", "micro_f1", metrics.metric, "baseline_accuracy"]
    names += ["coverage"] * (metrics.coverage < 1)
    return {name: value for name in names if (value := getattr(metrics, name)) is not None}


def use_run(store: RunStore, given: str) -> str:
    """Publish this run, and keep it published until `release`."""
    run = store.find(given)
    if damage := run.damage():  # It must not replace a run that works.
        raise DamagedRunError(damage)
    store.pin(run.name)
    return run.name


def release(store: RunStore) -> str:
    """Let the next `train` publish again."""
    pointer = store.pointer()
    name = pointer.run if pointer else open_run(store.out).name
    store.release(name)
    return name


def prune(store: RunStore, keep: int) -> list[str]:
    """Delete the runs that are older than the newest `keep` good ones, and list them."""
    with leased(store.out) as lease:
        store.sweep(lease)
        return store.prune(keep, lease)
