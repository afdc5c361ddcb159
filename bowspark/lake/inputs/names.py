"""Match column names as people write them, whatever their case and spacing."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

TEXT_NAMES = (
    "text",
    "body",
    "message",
    "content",
    "review",
    "document",
    "sentence",
    "comment",
    "tweet",
    "description",
)
LABEL_NAMES = ("label", "class", "category", "target", "sentiment", "topic", "labels", "y")
LABEL_LIST_NAMES = ("tags", "categories", "classes", "topics")


def simplified(name: str) -> str:
    """Reduce a name to what counts in a match: no case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def find_name(name: str, names: Sequence[str]) -> str | None:
    """Find the exact name, or else the one name that differs only in case and spacing."""
    if name in names:
        return name
    alike = [other for other in names if simplified(other) == simplified(name)]
    return alike[0] if len(alike) == 1 else None


def distinct_names(names: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """Number the repeats of a name, as in `Labels`, `Labels_2`. Names with one `key` are equal."""
    taken, counts, distinct = set(map(key, names)), Counter[str](), []
    for name in names:
        counts[key(name)] += 1
        own = name
        while counts[key(name)] > 1 and key(own := f"{name}_{counts[key(name)]}") in taken:
            counts[key(name)] += 1
        taken.add(key(own))
        distinct.append(own)
    return distinct
