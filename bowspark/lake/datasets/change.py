"""Plan a call on a data set: which inputs it must read, and which earlier rows that may affect.

A Delta or Iceberg table is one input, of which each file is recorded by itself. A file that has
left the table counts as emptied: the log says that its rows are dead, or are in other files.
"""

from dataclasses import dataclass, field, replace

import msgspec

from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ledger import (
    Content,
    Contribution,
    Input,
    Ledger,
    sampled,
)
from bowspark.lake.tables.snapshot import TableRead


@dataclass(frozen=True)
class Policy:
    """How one call treats the rows that are there."""

    is_derived: bool  # Predictions and vectors follow their input, but a lake may outlive it.
    recipe: str
    overwrite: bool
    append: bool
    sees_all_partitions: bool  # Without --where, a table's partition that is not given is gone.
    # What format version 1 would record for this call, by input or by partition.
    old_versions: dict[str, str]
    only_new: bool = False  # Whether rows stay that another model or other options made.


@dataclass(frozen=True)
class Change:
    """What a call would do, as far as can be told before it reads its input."""

    unread: list[Given] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)  # The identities of new and changed inputs.
    replaced: list[Contribution] = field(default_factory=list)
    # Out of date, but inseparable from rows of inputs that are not given.
    entangled: list[Contribution] = field(default_factory=list)
    appended_to: list[Contribution] = field(default_factory=list)
    # Rows of inputs that are not given, in partitions that get new rows.
    others: list[Contribution] = field(default_factory=list)
    # Rows of partitions that a Spark table or a query no longer has. Their ids may have moved.
    dropped: list[Contribution] = field(default_factory=list)
    of_tables: dict[str, list[Contribution]] = field(default_factory=dict)  # By the table.

    def sought_hashes(self) -> set[int]:
        """Gather the sampled hashes of earlier rows, which the scan is to look out for."""
        earlier = (*self.replaced, *self.entangled, *self.others, *self.dropped)
        return {h for c in earlier for h in sampled(c.content.text_sample + c.content.id_sample)}


@dataclass(frozen=True)
class Seen:
    """What the scan saw of one input."""

    content: Content = field(default_factory=Content)
    found: frozenset[int] = frozenset()  # Which of the sought hashes occur in its rows.
    labelled: int = 0


def plan_change(ledger: Ledger, given: list[Given], policy: Policy, deleted: set[str]) -> Change:
    """Decide which inputs to read, and sort the contributions that this could affect.

    `deleted` has the identities of the inputs that are gone and whose rows are to go as well.
    """
    by_identity = {identity: Given(Input(identity, "file", "empty")) for identity in deleted}
    by_identity |= {each.input.identity: each for each in given}
    folders = {each.folder for each in given if each.sources}
    present, change = ledger.rows_present(), Change()
    for table in filter(None, (each.table for each in given)):
        recorded = [old for old in ledger.contributions if _files_of(table, old)]
        change.of_tables[table.identity] = recorded
        # In a partition that is not read, rows stay until the files that replace them are.
        for old in (old for old in recorded if old.folder not in table.unread_folders):
            for identity in _files_of(table, old):
                by_identity.setdefault(identity, Given(Input(identity, "file", "empty")))
    up_to_date, known, not_given = set[str](), set[str](), []
    for old in ledger.contributions:
        shared = [i for i in old.inputs if i.is_latest and i.identity in by_identity]
        identities = {own.identity for own in shared}
        changed = {
            own.identity for own in shared if _has_changed(own, by_identity[own.identity], policy)
        }
        known |= identities - changed
        is_all_given = bool(shared) and len(shared) == len(old.inputs)
        is_overwritten = policy.overwrite and policy.is_derived and old.folder in folders
        is_same_call = not old.inputs and old.recipe == policy.old_versions.get(old.folder)
        is_outdated = old.recipe != policy.recipe and not policy.only_new
        is_stale = is_outdated or present[old.number] < old.content.rows
        is_deleted = bool(old.inputs) and all(own.identity in deleted for own in old.inputs)
        if is_same_call or is_deleted or (is_overwritten and not is_all_given):
            change.replaced.append(old)
        elif not shared:
            not_given.append(old)
        elif changed and policy.append:
            change.appended_to.append(old)
            up_to_date |= identities - changed
        elif is_all_given and (changed or is_stale):
            change.replaced.append(old)
        elif changed or (is_stale and (policy.is_derived or not policy.append)):
            change.entangled.append(old)
        else:
            up_to_date |= identities
            if not is_all_given:
                not_given.append(old)
    unread = [g for g in given if g.sources and g.input.identity not in up_to_date]
    changed = by_identity.keys() - known
    growing = {each.folder for each in unread if each.input.identity in changed}
    others = [old for old in not_given if old.folder in growing]
    tables = tuple({f"{s.name}/" for g in unread if g.input.kind == "table" for s in g.sources})
    dropped = [
        old
        for old in (not_given if policy.sees_all_partitions else ())
        if any(own.kind == "table" and own.identity.startswith(tables) for own in old.inputs)
    ]
    return replace(change, unread=unread, changed=changed, others=others, dropped=dropped)


def _has_changed(recorded: Input, given: Given, policy: Policy) -> bool:
    """Tell whether an input would give other rows than it did.

    With --only-new, it is no change that the model reads another text column, or that `--where`
    now passes only rows that have been written.
    """
    if recorded.version in (given.input.version, policy.old_versions.get(recorded.identity)):
        return False
    before, now = recorded.reading, given.input.reading
    if not (policy.only_new and before and now) or before == now:
        return True
    passes_nothing = all(source.where is False for source in given.sources)
    return before.content != now.content or not (passes_nothing or before.test in ("", now.test))


def with_earlier_versions(ledger: Ledger, change: Change) -> list[Contribution]:
    """List the contributions, with the inputs that --append adds to marked as earlier versions."""
    appended_to = {old.number for old in change.appended_to}

    def marked(old: Contribution) -> Contribution:
        inputs = [
            msgspec.structs.replace(own, is_latest=False) if own.identity in change.changed else own
            for own in old.inputs
        ]
        return msgspec.structs.replace(old, inputs=inputs)

    return [marked(old) if old.number in appended_to else old for old in ledger.contributions]


def _files_of(table: TableRead, old: Contribution) -> list[str]:
    """Identify the table's files among a contribution's inputs, unless --append has kept them."""
    latest = (own.identity for own in old.inputs if own.is_latest)
    return [identity for identity in latest if identity.startswith(f"{table.identity}/")]
