"""Match the classes of two models, whose labels may be spelled or typed differently."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bowspark.errors import brief, listing
from bowspark.features.labels import label_meaning
from bowspark.models.metrics import ClassMetrics


@dataclass(frozen=True)
class ClassChanges:
    """The classes that only the newer of two models has, and those that only the older has."""

    added: list[Any] = field(default_factory=list)
    removed: list[Any] = field(default_factory=list)

    @classmethod
    def between(cls, old: Sequence[Any], new: Sequence[Any]) -> "ClassChanges":
        """Compare two models' labels."""
        pairs = paired_labels(old, new)
        return cls([b for a, b in pairs if a is None], [a for a, b in pairs if b is None])


def paired_labels(old: Sequence[Any], new: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Pair each old label with the new one that is the same or means the same, or with None.

    The new labels that are left come last, each paired with None.
    """
    common = set(old) & set(new)
    partners = {label: label for label in new if label in common}
    free = {label_meaning(label): label for label in new if label not in common}
    partners |= {
        label: free.pop(label_meaning(label), None) for label in old if label not in common
    }
    taken = set(partners.values())
    return [(a, partners[a]) for a in old] + [(None, b) for b in new if b not in taken]


def respelling_notes(old: Sequence[Any], new: Sequence[Any]) -> list[str]:
    """Say which classes a new model spells otherwise, since that breaks queries by label."""
    changes = [
        f"{brief(a)!r} is now {brief(b)!r}"
        for a, b in paired_labels(old, new)
        if isinstance(a, str) and isinstance(b, str) and a != b
    ]
    if not changes:
        return []
    return [
        f"This run spells classes otherwise than the one before: {listing(changes, 5)}. "
        "Predictions that --only-new leaves keep the old spelling, until `predict` runs once with "
        "--set output.only_new=false."
    ]


def paired_classes(
    old: Sequence[ClassMetrics], new: Sequence[ClassMetrics]
) -> list[tuple[ClassMetrics | None, ClassMetrics | None]]:
    """Pair two measurements' classes as `paired_labels` pairs their labels."""
    before, now = ({scores.label: scores for scores in side} for side in (old, new))
    return [(before.get(a), now.get(b)) for a, b in paired_labels(list(before), list(now))]
