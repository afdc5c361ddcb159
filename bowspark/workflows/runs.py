"""`runs`: list, roll back and prune the runs in a folder."""

from dataclasses import dataclass
from typing import Any

from bowspark.errors import InputError
from bowspark.lake.outputs.leases import leased
from bowspark.lake.outputs.run_store import RunStore, open_run
from bowspark.lake.storage import Location


@dataclass(frozen=True)
class RunSummary:
    run: str
    path: str
    current: bool
    pinned: bool
    held_back: list[str]
    rows: int
    terms: int
    metrics: dict[str, Any] | None


def open_store(out: Location) -> RunStore:
    store = RunStore(out)
    if store.newest() is None:
        raise InputError(f"{out} holds no runs. Give the --out folder of `bowspark train`.")
    return store


def list_runs(store: RunStore) -> list[RunSummary]:
    pointer, summaries = store.pointer(), []
    for run in store.runs():
        manifest, scores = run.manifest, run.manifest.metrics
        is_current = pointer is not None and pointer.run == run.name
        summaries.append(
            RunSummary(
                run=run.name,
                path=str(run.folder),
                current=is_current,
                pinned=is_current and pointer is not None and pointer.pinned,
                held_back=manifest.held_back,
                rows=manifest.rows.read,
                terms=manifest.terms,
                metrics={"accuracy": scores.accuracy, "macro_f1": scores.macro_f1}
                if scores
                else None,
            )
        )
    return summaries


def use_run(store: RunStore, given: str) -> str:
    """Publish this run, and keep it published until `release`."""
    run = store.find(given)
    run.model()  # A run that does not open must not replace one that does.
    store.publish(run.name, pinned=True)
    return run.name


def release(store: RunStore) -> str:
    """Let the next `train` publish again."""
    name = open_run(store.out).name
    store.publish(name)
    return name


def prune(store: RunStore, keep: int) -> list[str]:
    with leased(store.out) as lease:
        store.sweep(lease)
        return store.prune(keep, lease)
