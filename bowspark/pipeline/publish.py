"""Make a run if anything has changed, judge it, and publish it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from bowspark.errors import DamagedCountsError
from bowspark.lake.count_cache import CountCache
from bowspark.lake.leases import Lease, leased
from bowspark.lake.runs.manifest import Manifest
from bowspark.lake.runs.store import Pointer, Run, RunStore
from bowspark.lake.storage import Location
from bowspark.models.comparing import ClassChanges, respelling_notes
from bowspark.pipeline.count import forget_other_sources
from bowspark.pipeline.gate import objections
from bowspark.pipeline.job import Job
from bowspark.pipeline.language import LanguagePoll, WrongGuessError
from bowspark.pipeline.purge import NOT_PURGED, prepare_purge, purge
from bowspark.pipeline.request import Request
from bowspark.progress import log

MakeRun = Callable[[Job, Request, CountCache, Location], Manifest]  # One of `run.py`'s functions.


@dataclass(frozen=True)
class Outcome:
    """The run that answers a request, and what became of it."""

    run: Run
    is_new: bool
    was_published: bool  # Before this call.
    held_back: list[str]
    is_published: bool = False
    classes: ClassChanges = field(default_factory=ClassChanges)  # Against the published run.
    pinned: str | None = None  # The run that a rollback keeps published.
    notes: list[str] = field(default_factory=list)

    def with_notes(self, notes: list[str]) -> "Outcome":
        """Add notes to those that it has."""
        return replace(self, notes=self.notes + notes)


def make_and_publish(job: Job, request: Request, store: RunStore, make: MakeRun) -> Outcome:
    """Hold a lease on the folder while a run is made and published, and tidy up around that."""
    with leased(store.out) as lease:
        cache = CountCache(store.out, lease)
        # Sweep before the run too: what a dead run left may fill the disk.
        _sweep(store, cache, lease)
        try:
            outcome = _publish_in_language(job, request, store, cache, lease, make)
        except DamagedCountsError as error:
            log.warning(f"{error} They are being rebuilt.")
            cache.forget()
            _sweep(store, cache, lease)
            outcome = _publish_in_language(job, request, store, cache, lease, make)
        finally:
            _sweep(store, cache, lease)
        if keep := request.settings.runs.keep_vectors:  # Also after a run that is held back.
            store.prune_vectors(keep, lease)
        return outcome


def _publish_in_language(
    job: Job, request: Request, store: RunStore, cache: CountCache, lease: Lease, make: MakeRun
) -> Outcome:
    """Publish a run in the language that is set or guessed, and start again after a wrong guess."""
    if request.settings.runs.purge:
        prepare_purge(store, lease)
    if request.settings.text.language != "auto":
        return publish(job, request, store, cache, lease, make)
    poll = LanguagePoll(job, request.corpus, request.settings, store)
    with suppress(WrongGuessError):
        return publish(job, request.in_language_of(poll), store, cache, lease, make)
    return publish(job, request.in_language_of(poll), store, cache, lease, make)


def publish(
    job: Job, request: Request, store: RunStore, cache: CountCache, lease: Lease, make: MakeRun
) -> Outcome:
    """Find or make the run, put it through the gate, write its manifest, and move the pointer."""
    finished_before, before = store.finished(), store.pointer()
    found = _equal_run(store, request.fingerprint())
    if found:  # A later run may have counted rows that have been erased since.
        forget_other_sources(job, request.corpus, cache)
    elif newest := next(store.readable(), None):
        request = replace(request, had_several_labels=newest.manifest.is_multilabel)
    folder = store.folder(lease.run)
    run = found or Run(folder, make(job, request, cache, folder))
    held_back = objections(job, request, cache, run, store)
    if found and found.has_deleted_vectors() and not (held_back or (before and before.pinned)):
        # It would be published, and a published run must have the vectors that were asked for.
        found, run = None, Run(folder, make(job, request, cache, folder))
        held_back = objections(job, request, cache, run, store)
    was_published = before is not None and before.run == run.name
    job.progress.step(None, "publish")
    if not found:
        run = replace(run, manifest=replace(run.manifest, seconds=job.progress.seconds()))
    for reason in held_back:
        log.warning(f"The quality gate holds this run back. {reason}")

    lease.renew()
    outcome = _with_class_changes(Outcome(run, not found, was_published, held_back), store)
    # A repeated request may be judged otherwise. The published run's record stays as it is.
    is_judged_anew = not was_published and held_back != run.manifest.held_back
    try:
        if outcome.is_new or is_judged_anew:
            store.save(replace(run, manifest=replace(run.manifest, held_back=held_back)))
        if held_back:
            outcome = outcome.with_notes([NOT_PURGED] * request.settings.runs.purge)
            return _with_pointer(outcome, store.pointer(), store)
        pointer = store.publish(run.name, finished_before)
    finally:  # Only a look at the pointer tells on which side of the write an interruption fell.
        if _names(store.pointer(), run):
            job.progress.published(str(run.folder))

    if request.settings.runs.purge:
        outcome = outcome.with_notes(purge(store, cache, lease, run.name))
    if keep := request.settings.runs.keep:
        store.prune(keep, lease)
    return _with_pointer(outcome, pointer, store)


def _equal_run(store: RunStore, fingerprint: str) -> Run | None:
    """Return the published or the newest run, if it was made from the same and is still whole."""
    published, newest = next(store.good_runs(), None), next(store.readable(), None)
    for run in filter(None, (published, newest)):
        if run.manifest.fingerprint == fingerprint and run.has_all_its_data() and not run.damage():
            return run
    return None


def _names(pointer: Pointer | None, run: Run) -> bool:
    return pointer is not None and pointer.run == run.name


def _with_class_changes(outcome: Outcome, store: RunStore) -> Outcome:
    current = next(store.good_runs(), None)
    if current is None or not current.manifest.labels:
        return outcome
    old, new = current.manifest.labels, outcome.run.manifest.labels
    return replace(
        outcome, classes=ClassChanges.between(old, new), notes=respelling_notes(old, new)
    )


def _with_pointer(outcome: Outcome, pointer: Pointer | None, store: RunStore) -> Outcome:
    """Add what the pointer says: whether the run is published, and what else stands in its way."""
    outcome = replace(outcome, is_published=_names(pointer, outcome.run))
    is_in_the_way = not (outcome.is_published or outcome.held_back)
    if pointer and pointer.pinned:
        note = "Not published. " * is_in_the_way + rollback_note(store, pointer.run)
        return replace(outcome, pinned=pointer.run).with_notes([note])
    if pointer and is_in_the_way:
        note = f"Not published, because {pointer.run} started later and has been published."
        return outcome.with_notes([note])
    return outcome


def rollback_note(store: RunStore, pinned: str) -> str:
    """Remind the operator of a rollback, since no new model is used while it stands."""
    return (
        f"The rollback to {pinned} is still pinned, so no newer run is published. To end it: "
        f"bowspark runs {store.out} release"
    )


def _sweep(store: RunStore, cache: CountCache, lease: Lease) -> None:
    with suppress(OSError):  # The next run tries again.
        store.sweep(lease)
        cache.sweep()
