"""Choose the ids of rows that have none, so that no two rows of a data set share one."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import count

import msgspec

from bowspark.lake.datasets.given import Given
from bowspark.lake.datasets.ledger import (
    Input,
    Ledger,
)


def with_distinct_ids(
    unread: list[Given],
    ledger: Ledger,
    removed: Collection[int],
    other_prefixes: Collection[str],
    first_free_id: int,
) -> list[Given]:
    """Choose how the ids that we make begin, so that no other rows of the data set have them."""
    taken, earlier = dict.fromkeys(other_prefixes, ""), dict[str, Input]()
    numbered = [range(first_free_id)]
    for old in ledger.contributions:
        for own in old.inputs:
            if old.number in removed:
                earlier[own.identity] = own
            elif own.id_prefix is not None:
                taken[own.id_prefix] = own.identity
            elif own.first_id is not None:
                numbered.append(range(own.first_id, own.first_id + old.content.rows))

    chosen = {}
    # An input that is read again goes first, so that it keeps its ids.
    for each in sorted(unread, key=lambda each: each.input.identity not in earlier):
        own = each.input
        before = earlier.get(own.identity, own)
        if own.id_prefix is not None:
            options = _prefixes(before.id_prefix or own.id_prefix, own, taken)
            prefix = next(option for option in options if option not in taken)
            taken[prefix] = own.identity
            own = msgspec.structs.replace(own, id_prefix=prefix)
        elif own.first_id is not None:
            start = before.first_id or 0
            stop = start + sum(source.rows or 0 for source in each.sources)
            if any(ids.start < stop and start < ids.stop for ids in numbered):
                start = max(ids.stop for ids in numbered)
            own = msgspec.structs.replace(own, first_id=start)
        chosen[own.identity] = each if own == each.input else replace(each, input=own)
    return [chosen[each.input.identity] for each in unread]


def _prefixes(first: str, own: Input, taken: dict[str, str]) -> Iterator[str]:
    """Offer `a.csv`, then `tue/a.csv` if another file has that, and then `a.csv~2` and so on."""
    yield first
    name = own.id_prefix or first
    yield name
    if taken.get(name) != own.identity and own.identity.endswith(f"/{name}"):
        yield f"{posixpath.basename(own.identity.removesuffix(f'/{name}'))}/{name}"
    yield from (f"{name}~{number}" for number in count(2))
