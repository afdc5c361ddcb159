"""Check new rows against the files that stay, including those that the ledger does not name."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.errors import InputError, listing
from bowspark.lake.datasets.change import Change, Policy, Seen
from bowspark.lake.datasets.dataset import (
    LEDGER,
    Inventory,
    first_run,
)
from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ids import with_distinct_ids
from bowspark.lake.datasets.ledger import (
    hashes,
    sampled,
)
from bowspark.lake.sink import stored_rows, stored_schema
from bowspark.lake.spark_types import portable
from bowspark.lake.storage import Location

# Unrelated inputs have some texts in common, but seldom more than this share of the distinct ones.
_CHANCE_OVERLAP = 1 / 8


def check_shape(
    folder: Location,
    inventory: Inventory,
    going: set[int],
    shape: dict[str, str],
    schema: pa.Schema,
    policy: Policy,
) -> None:
    """Refuse to write beside rows that would stay, and that have other columns or types."""
    ledger = inventory.ledger
    staying = [old for old in ledger.contributions if old.content.rows and old.number not in going]
    if staying and ledger.shape != shape:
        differing = [name for name, own in shape.items() if ledger.shape.get(name) != own]
        if policy.only_new:
            raise InputError(
                f"--only-new would leave rows in {folder} that differ from this run's in their "
                f"{' and '.join(differing)}, and the two cannot be mixed. Use the model in their "
                "model_run column and the same options, replace them all by one call without "
                "--only-new (--set output.only_new=false), or choose a new --out."
            )
        folders = dict.fromkeys(old.folder or "the top folder" for old in staying)
        remedy = (
            "" if not policy.is_derived else "pass --overwrite with input for those partitions, "
        )
        raise InputError(
            f"{folder} holds data that this input does not cover ({listing(folders, 3)}), and it "
            f"differs from this run's in its {' and '.join(differing)}. Give input for it too, "
            f"{remedy}delete it, or choose a new --out."
        )
    if policy.is_derived:
        return  # Its shape includes every column.
    new_types = {new.name.lower(): new.type for new in schema}
    files = ledger.files_of({old.number for old in staying}) + inventory.unrecorded
    for name in {first_run(name): name for name in files}.values():
        with reading_stored(folder / name):
            stored = stored_schema(folder / name)
        for old in stored:
            if (kind := new_types.get(old.name.lower())) and portable(kind) != portable(old.type):
                raise InputError(
                    f"Column {old.name!r} is {kind} in this input but {old.type} in {folder}, and "
                    "a lake with both could not be read. Convert the column, leave it out by "
                    "naming the others with --keep, or choose a new --out."
                )


def with_unused_ids(
    folder: Location, inventory: Inventory, change: Change, removed: set[int], policy: Policy
) -> list[Given]:
    """Choose the ids to make, avoiding those in files that the ledger does not name as well."""
    if change.unread and inventory.unrecorded and policy.is_derived:
        raise InputError(
            f"{folder} holds output that its ledger does not record "
            f"({listing(inventory.unrecorded, 3)}), so rows could be doubled. Restore {LEDGER}, "
            "delete those files, or choose a new --out."
        )
    names = {posixpath.basename(g.input.id_prefix) for g in change.unread if g.input.id_prefix}
    prefixes, first_free_id = set[str](), 0
    makes_ids = not all(each.has_own_ids for each in change.unread)
    for ids in _column(folder, inventory.unrecorded if makes_ids else [], "id"):
        if pa.types.is_integer(ids.type):
            first_free_id = max(first_free_id, (pc.max(ids).as_py() or 0) + 1)
        elif pa.types.is_string(ids.type):
            own = pc.replace_substring_regex(ids, r"#\d+$", "").unique()
            plain = pc.replace_substring_regex(own, r"^.*/|~\d+$", "")
            prefixes.update(own.filter(pc.is_in(plain, pa.array(names, pa.string()))).to_pylist())
    return with_distinct_ids(change.unread, inventory.ledger, removed, prefixes, first_free_id)


def refuse_unrecorded_copies(
    folder: Location,
    unrecorded: list[str],
    read: list[Given],
    seen: dict[str, Seen],
    policy: Policy,
) -> None:
    """Refuse to add an input whose rows are in files that the ledger does not name."""
    if policy.append or not (unrecorded and read):
        return
    samples = [sampled(seen[each.input.identity].content.text_sample) for each in read]
    sought, found = np.array(list(set[int]().union(*samples)), np.uint64), set[int]()
    for texts in _column(folder, unrecorded, "text"):
        found.update(np.intersect1d(hashes(texts), sought).tolist())
    pairs = zip(read, samples, strict=True)
    if copies := [g.input for g, own in pairs if len(own & found) > _CHANCE_OVERLAP * len(own)]:
        names = ("This frame" if own.kind == "frame" else own.identity for own in copies)
        raise InputError(
            f"{listing(names, 3)} seems to be in {folder} already, in files that its ledger does "
            f"not record ({listing(unrecorded, 3)}). Leave it out of the input, restore {LEDGER}, "
            "or pass --append to add it all the same."
        )


def _column(folder: Location, files: list[str], column: str) -> Iterator[pa.ChunkedArray]:
    for name in files:
        with reading_stored(folder / name):
            if column in stored_schema(folder / name).names:
                yield from (rows[column] for rows in stored_rows(folder / name, [column]))


@contextmanager
def reading_stored(file: Location) -> Iterator[None]:
    """Turn a failure to decode one of a data set's files into an error that names it."""
    try:
        yield
    except pa.ArrowInvalid as error:
        raise InputError(f"{file} is damaged ({error}). Restore it, or delete it.") from None
