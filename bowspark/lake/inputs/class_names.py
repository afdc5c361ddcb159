"""Read labels that Hugging Face stores as numbers, with their names in the file's metadata."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import nulled
from bowspark.errors import UnreadableError

_KEY = b"huggingface"
_UNLABELLED = -1


def class_names_in(metadata: Mapping[bytes, bytes] | None) -> dict[str, tuple[str, ...]]:
    """Find the names of the classes of each column that is a `ClassLabel`, or a list of them."""
    try:
        features = json.loads((metadata or {})[_KEY])["info"]["features"].items()
        found = {column: _names(feature) for column, feature in features}
    except (KeyError, ValueError, TypeError, AttributeError):  # Any program may write any metadata.
        return {}
    return {column: names for column, names in found.items() if names}


def _names(feature: Any) -> tuple[str, ...]:
    if isinstance(feature, list):  # One of the ways in which a list has been described.
        return _names(feature[0]) if feature else ()
    if feature.get("_type") in ("List", "LargeList", "Sequence"):
        return _names(feature["feature"])
    return (
        tuple(map(str, feature.get("names") or ())) if feature.get("_type") == "ClassLabel" else ()
    )


def named_classes(numbers: pa.Array, names: Sequence[str], *, keeps_numbers: bool) -> pa.Array:
    """Replace each class number by its name, unless it `keeps_numbers`, and -1 by null."""
    numbers = nulled(numbers, pc.equal(numbers, _UNLABELLED))
    if keeps_numbers:
        return numbers
    for end in pc.min_max(numbers).as_py().values():
        if end is not None and not 0 <= end < len(names):
            raise UnreadableError(
                f"it has the class number {end}, but there are names for only 0 to "
                f"{len(names) - 1}. To use the numbers, pass --set input.exact_labels=true."
            )
    return pa.array(names, pa.string()).take(numbers)
