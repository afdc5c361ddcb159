"""Decide which rows of a data set a call replaces. This is the one rule for deleting.

A call removes only rows that the ledger records, and only to put a newer version of the same input
in their place. An input is the same if it has the same identity, or if the earlier one is gone and
the rows are the very same. Any other row stays. Where that would lose or double rows, the call is
refused until --append or --overwrite says what is meant.

`change.py` has decided what to read, and `rows_to_remove` judges what was read.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from bowspark.errors import InputError, listing
from bowspark.lake.datasets.change import Change, Policy, Seen
from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ledger import (
    Content,
    Contribution,
    Input,
    combined,
    sampled,
)
from bowspark.lake.datasets.losses import described, refuse_losses


def rows_to_remove(
    change: Change,
    given: list[Given],
    seen: dict[str, Seen],
    policy: Policy,
    is_gone: Callable[[str], bool],
    in_lost_partitions: Mapping[int, int],
) -> set[int]:
    """Give the numbers of the contributions that the rows just read replace, or refuse.

    `in_lost_partitions` has each contribution's rows in partitions that get no new row.
    """
    refuse_losses(change, given, seen, policy, in_lost_partitions)
    removed = {old.number for old in change.replaced}
    times = {each.input.identity: each.input.modified_ms for each in given}
    # A retry adds nothing, even if the file was fetched again and so has a new time.
    for old in change.appended_to:
        newer = (seen.get(own.identity, Seen()).content for own in old.inputs)
        # With other columns kept, the rows differ though the file has not been touched.
        is_untouched = all(0 < own.modified_ms == times.get(own.identity) for own in old.inputs)
        content = combined(newer)
        if old.content.is_same_as(content) or (
            is_untouched and content.text_sample == old.content.text_sample
        ):
            removed.add(old.number)

    earlier: dict[str, list[Contribution]] = defaultdict(list)
    for old in (*change.others, *change.entangled, *change.replaced, *change.appended_to):
        earlier[old.folder].append(old)
    read: dict[str, list[Given]] = defaultdict(list)
    for each in change.unread:
        read[each.folder].append(each)
    judge = _Judge(change, seen, policy, is_gone)
    doubled = []
    for folder, own in earlier.items():
        repeated = judge.repeated(own, read[folder], removed)
        removed |= judge.proven(repeated, own, read[folder])
        doubled += [
            old for old in repeated if old.number not in removed and not judge.may_stay(old)
        ]

    found = {h for each in seen.values() for h in each.found}
    for old in (old for old in change.dropped if old.number not in removed):
        again = sampled(old.content.id_sample) & found
        if again and (policy.overwrite or (policy.is_derived and len(again) == old.content.rows)):
            removed.add(old.number)
        elif again:
            doubled.append(old)
    if entangled := [old for old in change.entangled if old.number not in removed]:
        raise _entangled_error(entangled[0], seen.keys(), policy)
    if doubled and not (policy.append or policy.overwrite):
        raise _doubling_error(doubled, policy)
    if shared := [old for old in doubled if policy.overwrite and judge.has_inputs_that_stay(old)]:
        raise InputError(
            f"The input repeats some of the {described(shared)}, which cannot "
            "be told apart. Give those files their earlier names, or choose a new --out."
        )
    return removed | {old.number for old in doubled if policy.overwrite}


class _Judge:
    """Finds earlier rows that have come again under another name."""

    def __init__(
        self, change: Change, seen: dict[str, Seen], policy: Policy, is_gone: Callable[[str], bool]
    ) -> None:
        self._seen, self._policy, self._is_gone = seen, policy, is_gone
        self._changed = change.changed
        self._entangled = {old.number for old in change.entangled}
        self._appended_to = {old.number for old in change.appended_to}
        self._replaced = {old.number for old in change.replaced}
        self._logged = {old.number for own in change.of_tables.values() for old in own}

    def repeated(
        self, earlier: list[Contribution], read: list[Given], removed: set[int]
    ) -> list[Contribution]:
        """Choose the contributions whose input is gone, and whose rows may be among the new."""
        new = [each for each in read if each.input.identity in self._changed]
        found = {h for each in new for h in self._seen[each.input.identity].found}
        has_own_ids = any(each.has_own_ids for each in new)

        def has_come_again(old: Contribution) -> bool:
            texts, ids = sampled(old.content.text_sample), sampled(old.content.id_sample)
            if old.content.checksum is None and not (ids and has_own_ids):
                return True  # Nothing is known of these rows, so that cannot be ruled out.
            shared_texts = len(texts & found) / max(len(texts), 1)
            if not (ids and has_own_ids):
                return shared_texts > 1 / 2
            # Ids often start anew in each export, so in a lake the texts must have come too.
            shared_ids = len(ids & found) / len(ids)
            return shared_ids > 0 and (shared_texts > shared_ids / 2 or self._policy.is_derived)

        def is_candidate(old: Contribution) -> bool:
            if old.number in self._appended_to:
                return True
            if not (old.number in self._entangled or has_come_again(old)):
                return False
            # A rename or a compaction may take only some of the files that share a contribution.
            return not old.inputs or any(self._has_left(own) for own in old.inputs)

        return [old for old in earlier if old.number not in removed and is_candidate(old)]

    def proven(
        self, repeated: list[Contribution], earlier: list[Contribution], read: list[Given]
    ) -> set[int]:
        """Choose the contributions whose rows can be shown to be exactly those just read."""
        new = [each for each in read if each.input.identity in self._changed]
        by_content: dict[tuple[int, int | None], list[Given]] = defaultdict(list)
        by_text: dict[bytes, list[Given]] = defaultdict(list)
        for each in new:
            content = self._content([each])
            by_content[content.rows, content.checksum].append(each)
            by_text[content.text_sample].append(each)

        renamed, used = set[int](), set[str]()
        for old in repeated:
            if old.is_document():
                alike = (g for g in by_text[old.content.text_sample] if _is_moved(old, g))
            else:
                same = by_content[old.content.rows, old.content.checksum]
                alike = (g for g in same if old.content.is_same_as(self._content([g])))
            if match := next((g for g in alike if g.input.identity not in used), None):
                renamed.add(old.number)
                used.add(match.input.identity)

        # A compaction or an overwrite deals the same rows out to other files.
        left = [old for old in repeated if old.number in self._logged or not self.may_stay(old)]
        left = [old for old in left if old.number not in renamed]
        samples = {
            h for old in left for h in sampled(old.content.text_sample + old.content.id_sample)
        }
        unused = [each for each in read if each.input.identity not in used]
        holders = [each for each in unused if self._seen[each.input.identity].found & samples]
        rewritten = [old for old in earlier if old.number in self._replaced]
        for before, after in (
            (left, [each for each in holders if each.input.identity in self._changed]),
            (left, holders),
            (left + rewritten, unused),
        ):
            if left and combined(old.content for old in before).is_same_as(self._content(after)):
                return renamed | {old.number for old in left}
        return renamed

    def may_stay(self, old: Contribution) -> bool:
        """Tell whether rows that were not shown to be replaced can stay without a refusal."""
        return old.number in self._appended_to or old.is_document()

    def has_inputs_that_stay(self, old: Contribution) -> bool:
        """Tell whether removing these rows from a lake would take an untouched input's too."""
        return not (self._policy.is_derived or all(map(self._has_left, old.inputs)))

    def _has_left(self, own: Input) -> bool:
        if own.identity in self._seen or own.kind == "frame" or not own.is_latest:
            return True
        return own.kind != "table" and self._is_gone(own.identity)

    def _content(self, inputs: Iterable[Given]) -> Content:
        return combined(self._seen[each.input.identity].content for each in inputs)


def _is_moved(old: Contribution, new: Given) -> bool:
    """Tell whether a document is an earlier one under a new path.

    Two messages can have the same text, so a moved document must keep its name or its time.
    """
    before, after = old.inputs[0], new.input
    has_same_name = posixpath.basename(before.identity) == posixpath.basename(after.identity)
    return after.kind == "document" and (has_same_name or before.modified_ms == after.modified_ms)


def _entangled_error(old: Contribution, read: Collection[str], policy: Policy) -> InputError:
    absent = [own.identity for own in old.inputs if own.identity not in read or not own.is_latest]
    given = [own.identity for own in old.inputs if own.identity in read]
    remedy = (
        "--overwrite to remove their rows" if policy.is_derived else "--append to keep all rows"
    )
    return InputError(
        f"The rows of {listing(given, 3) or 'an emptied file'} are out of date, but cannot be told "
        f"from those of {listing(absent, 3)}, which were written together with them. Give those "
        f"too, pass {remedy}, or choose a new --out."
    )


def _doubling_error(doubled: list[Contribution], policy: Policy) -> InputError:
    are_files = all(old.inputs and old.inputs[0].kind == "file" for old in doubled)
    for_files = " If those files were deleted, --drop-missing removes just their rows."
    return InputError(
        f"The input seems to repeat some of the {described(doubled)}, which it "
        "no longer includes, but it cannot be shown to hold just the same rows. Pass --overwrite "
        "to remove the earlier rows, or --append to keep both."
        + for_files
        * (policy.is_derived and are_files)
    )
