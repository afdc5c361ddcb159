"""`--purge`: leave nothing in a folder of runs that was made from other rows than the input's.

The run that stays was made from the present input, or has its fingerprint. So no row has to be
searched for, and none can be overlooked.
"""

from bowspark.errors import BowsparkError, InputError, listing
from bowspark.lake.count_cache import CountCache
from bowspark.lake.inputs.corpus import SCANS_FILE
from bowspark.lake.leases import Lease
from bowspark.lake.runs.store import RunStore
from bowspark.pipeline.language import POLL_FILE

NOT_PURGED = "Nothing was purged, since this run is not published. Earlier runs are all still here."


def prepare_purge(store: RunStore, lease: Lease) -> None:
    """Refuse a purge that could not be finished, and delete what was noted of earlier input."""
    if (pointer := store.pointer()) and pointer.pinned:
        raise InputError(
            f"--purge would delete {pointer.run}, which a rollback keeps published. End that "
            f"first: bowspark runs {store.out} release"
        )
    if live := lease.other_live_runs():
        raise InputError(
            f"--purge cannot clear {store.out} while another job works there ({listing(live, 3)}). "
            "Wait until it ends or, if it was killed on another machine, for ten minutes."
        )
    for child in store.out.children():
        file = child.location
        if any(file.name == name or file.is_draft_of(name) for name in (POLL_FILE, SCANS_FILE)):
            file.delete()


def purge(store: RunStore, cache: CountCache, lease: Lease, published: str) -> list[str]:
    """Delete all runs but the published one, and the counts that it does not use. Add notes."""
    # If a rival or a rollback has taken the pointer, this run is not the one that may stay alone.
    is_ours = (pointer := store.pointer()) is not None and pointer.run == published
    others = [name for name in store.names() if name != published]
    store.delete_unused(others if is_ours else [], lease)
    cache.sweep()
    if store.names() != [published] or lease.other_live_runs():
        raise BowsparkError(
            f"Another job or a rollback began in {store.out} meanwhile, so it is not wholly "
            "purged. Run this again when that has ended."
        )
    notes = [f"Purged {len(others):,} other run{'s' * (len(others) != 1)}."]
    children = store.folder(published).parent.children()
    if foreign := [child.location.name for child in children if child.location.name != published]:
        notes.append(f"Not purged, since they are no runs by name: runs/{listing(foreign, 3)}.")
    return notes
