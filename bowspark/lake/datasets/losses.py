"""Refuse to replace an input's rows where more would be lost than the user can have meant."""

from collections import Counter
from collections.abc import Mapping

from bowspark.errors import InputError, listing
from bowspark.lake.datasets.change import Change, Policy, Seen
from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ledger import (
    LABELLED,
    Contribution,
    Ledger,
    sampled,
)
from bowspark.lake.datasets.single_rows import Chosen

# A correction may drop a few rows. This many of a sample, or of whole partitions, are a loss.
_LEAST_LOSS = 10


def refuse_losses(
    change: Change,
    given: list[Given],
    seen: dict[str, Seen],
    policy: Policy,
    in_lost_partitions: Mapping[int, int],
) -> None:
    """Raise if rows would be lost, unless --overwrite allows that.

    `in_lost_partitions` has each contribution's rows in partitions that get no new row.
    """
    if policy.overwrite:
        return
    _refuse_other_selection(change, given, seen, policy)
    if not policy.is_derived:
        logged = _changed_by_tables(change, given)
        of_files = [old for old in change.replaced if old.number not in logged]
        _refuse_loss(of_files, given, seen, in_lost_partitions)
        _refuse_loss_from_tables(change, seen)


def _refuse_other_selection(
    change: Change, given: list[Given], seen: dict[str, Seen], policy: Policy
) -> None:
    """Refuse to drop rows because a query or `--where` leaves them out.

    Predictions may follow one and the same test as its window moves, but a lake may not.
    """
    selections = {each.input.identity: each.input.selection for each in given}
    for table, recorded in change.of_tables.items():
        selections |= {own.identity: selections[table] for old in recorded for own in old.inputs}
    rows_read = sum(each.content.rows for each in seen.values())
    found = {h for each in seen.values() for h in each.found}

    def is_narrowed(old: Contribution) -> bool:
        pairs = ((own.selection, selections.get(own.identity, "")) for own in old.inputs)
        if all(not now or (now == before and policy.is_derived) for before, now in pairs):
            return False
        sample = sampled(old.content.id_sample or old.content.text_sample)
        return rows_read < old.content.rows or not sample <= found

    if narrowed := [old for old in change.replaced if is_narrowed(old)]:
        raise InputError(
            f"The {described(narrowed)} would be replaced, and this query or "
            "--where leaves some of them out. Pass --overwrite to remove those, or --append to "
            "keep them all and add the chosen rows, even ones that are there already."
        )


def _refuse_loss(
    replaced: list[Contribution],
    given: list[Given],
    seen: dict[str, Seen],
    in_lost_partitions: Mapping[int, int],
) -> None:
    """Refuse to replace an input by a version that has lost more than a correction would."""
    found = {h for each in seen.values() for h in each.found}  # Rows may move between files.
    rows_read = sum(each.content.rows for each in seen.values())
    has_own_ids = any(each.has_own_ids for each in given)
    emptied = {each.input.identity for each in given if each.size == 0}

    def has_lost(old: Contribution) -> bool:
        texts, ids = sampled(old.content.text_sample), sampled(old.content.id_sample)
        if old.is_document():  # It is one row, so any edit would count as losing all.
            return not texts <= found and old.inputs[0].identity in emptied
        # An id that is still there shows that a changed text was corrected, and not lost.
        rows = ids if ids and has_own_ids else texts
        # Where inputs cannot be told apart, any one of them may be the one that has shrunk.
        lacks_most = any(2 * len(old.inputs) * len(own - found) > len(own) for own in (texts, rows))
        return lacks_most or 2 * rows_read < old.content.rows or has_moved_on(old, rows)

    def has_moved_on(old: Contribution, sample: set[int]) -> bool:
        """Tell a rolling window, which drops rows and gains others, from a file that shrank."""
        missing, in_partitions = len(sample - found), in_lost_partitions.get(old.number, 0)
        lost = max(old.content.rows * missing / max(len(sample), 1), in_partitions)
        now = sum(seen.get(own.identity, Seen()).content.rows for own in old.inputs)
        return max(missing, in_partitions) >= _LEAST_LOSS and old.content.rows - now < lost / 3

    def has_lost_labels(old: Contribution) -> bool:
        labelled = sum(seen.get(own.identity, Seen()).labelled for own in old.inputs)
        return 2 * labelled < old.figures.get(LABELLED, 0)

    if shrunk := [old for old in replaced if has_lost(old)]:
        raise InputError(
            f"{_names(shrunk)} no longer has many of the {_rows(shrunk)} ingested from it. Pass "
            "--append to keep those and add all of its rows, or --overwrite to remove them."
        )
    if unlabelled := [old for old in replaced if has_lost_labels(old)]:
        raise InputError(
            f"{_names(unlabelled)} has lost most of the labels of the {_rows(unlabelled)} "
            "ingested from it. Mend it, or pass --overwrite to replace those rows all the same."
        )


def _changed_by_tables(change: Change, given: list[Given]) -> set[int]:
    """Choose the contributions in whose files a table has deleted or rewritten rows.

    If the others lose rows, the call is the cause, as with a `--where` that moves each day.
    """
    live = {each.input.identity: each.input.version.partition(" ")[0] for each in given}
    return {
        old.number
        for recorded in change.of_tables.values()
        for old in recorded
        if any(own.version.partition(" ")[0] != live.get(own.identity) for own in old.inputs)
    }


def _refuse_loss_from_tables(change: Change, seen: dict[str, Seen]) -> None:
    """Refuse to follow a table that has lost most of its rows. Any one file may lose them all."""
    found = {h for each in seen.values() for h in each.found}
    replaced = {old.number for old in change.replaced}
    for table, recorded in change.of_tables.items():
        lost = 0.0
        for old in recorded:
            if old.number in replaced and (texts := sampled(old.content.text_sample)):
                lost += old.content.rows * len(texts - found) / len(texts)
        _refuse_loss_from_table(table, recorded, lost)


def refuse_departures(change: Change, ledger: Ledger, departed: Chosen) -> None:
    """Refuse to follow a table that has lost most of its rows where `--where` does not look."""
    lost = Counter[int]()
    for name, positions in departed.items():
        lost.update(ledger.files[name].owners(positions).tolist())
    for table, recorded in change.of_tables.items():
        _refuse_loss_from_table(table, recorded, sum(lost[old.number] for old in recorded))


def _refuse_loss_from_table(table: str, recorded: list[Contribution], lost: float) -> None:
    if 2 * lost > sum(old.content.rows for old in recorded):
        raise InputError(
            f"{table} no longer has most of the {_rows(recorded)} ingested from it. Pass "
            "--append to keep those and add the new ones, or --overwrite to remove them."
        )


def described(contributions: list[Contribution]) -> str:
    """Say how many rows some contributions have and where they came from, for a message."""
    return f"{_rows(contributions)} from {_names(contributions)}"


def _names(contributions: list[Contribution]) -> str:
    names = (
        "an earlier frame" if own.kind == "frame" else own.identity
        for old in contributions
        for own in old.inputs
    )
    return listing(dict.fromkeys(names), 3) or "input that an older bowspark did not record"


def _rows(contributions: list[Contribution]) -> str:
    rows = sum(old.content.rows for old in contributions)
    return f"{rows:,} row{'s' * (rows != 1)}"
