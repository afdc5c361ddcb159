"""Make sense of labels that people have typed: other spellings, and markers of a missing value."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import nulled
from bowspark.errors import brief, listing
from bowspark.features.documents import CountedDocuments
from bowspark.features.irregular import Irregular, irregular_table
from bowspark.features.labels import RowLabels, folded, label_meaning

# What databases, spreadsheets and pandas write for a missing value, and nobody calls a class.
SURE_MARKERS = ("\\N", "#N/A", "<NA>", "NULL", "NaN")
# In lower case. Among numbers these are missing values, but among words NA may be North America.
MARKERS = (*(marker.lower() for marker in SURE_MARKERS), "na", "n/a", "none", "?", ".", "-")
# Gives the label that is to stand for one that was read, or None if that marks a missing value.
Rename = Callable[[str], str | None]


@dataclass(frozen=True)
class LabelReading:
    """How the labels of a corpus are to be taken."""

    is_exact: bool = False  # Each is taken as it is written.
    is_typed: bool = False  # Several spellings may mean one class.
    class_names: tuple[str, ...] = ()  # The names that its class numbers were read as.


def is_marker(label: str) -> bool:
    """Tell whether a label would mark a missing value among numbers or booleans."""
    return label.strip().lower() in MARKERS


def count_labels(labels: RowLabels) -> Counter[str]:
    """Count the rows that have each label."""
    return Counter({c["values"]: c["counts"] for c in labels.flat().value_counts().to_pylist()})


def merges_of(totals: Mapping[str, int]) -> dict[str, str | None]:
    """Map each label that is to change to its class's commonest spelling, or to None if missing."""
    markers = set(filter(is_marker, totals))
    missing = markers if _are_numbers(totals.keys() - markers) else set()
    classes: dict[Any, list[str]] = defaultdict(list)
    for label in totals.keys() - missing:
        classes[folded(label)].append(label)
    merges: dict[str, str | None] = dict.fromkeys(missing)
    for spellings in (own for own in classes.values() if len(own) > 1):
        chosen = _commonest({label: totals[label] for label in spellings})
        merges |= {label: chosen for label in spellings if label != chosen}
    return dict(sorted(merges.items()))


def merge_notes(merges: Mapping[str, str | None]) -> list[str]:
    """Say which spellings have become one class."""
    others = defaultdict(list)
    for label, chosen in merges.items():
        if chosen is not None:
            others[chosen].append(repr(brief(label)))
    groups = (f"{brief(chosen)!r} (also {listing(own, 4)})" for chosen, own in others.items())
    if not others:
        return []
    return [
        "Labels that differ only in case, outer spaces or Unicode form are one class: "
        f"{listing(groups, 5)}. To keep them apart, pass --set input.exact_labels=true."
    ]


@dataclass(frozen=True)
class ModelSpelling:
    """Finds a model's own spelling of a label. One that the model has is never changed."""

    known: frozenset[Any]
    by_folded: dict[str, str]
    has_numbers: bool

    @classmethod
    def of(cls, classes: Sequence[Any]) -> "ModelSpelling":
        """Index a model's labels. Where several look alike, a further spelling is none of them."""
        texts = [label for label in classes if isinstance(label, str)]
        times = Counter(map(folded, texts))
        by_folded = {folded(label): label for label in texts if times[folded(label)] == 1}
        return cls(frozenset(classes), by_folded, _are_numbers(classes))

    def __call__(self, label: str) -> str | None:
        if label in self.known:
            return label
        if self.has_numbers and is_marker(label):
            return None
        return self.by_folded.get(folded(label), label)


def renaming(names: Mapping[str, str | None]) -> Rename:
    """Make a function that renames these labels, and leaves the others."""
    return lambda label: names.get(label, label)


def renamed(labels: RowLabels, rename: Rename) -> RowLabels:
    """Rename labels that are text. A row whose only labels were markers becomes unlabelled."""
    given = labels.flat()
    if not pa.types.is_string(given.type):
        return labels
    distinct = given.unique()
    names = pa.array(map(rename, distinct.to_pylist()), given.type)
    if names.equals(distinct):
        return labels
    found = labels.with_flat(names.take(pc.index_in(given, distinct)))
    is_emptied = (found.sizes() == 0) & (labels.sizes() > 0)
    return RowLabels(nulled(found.values, is_emptied))


def with_labels_renamed(rename: Rename, batch: CountedDocuments) -> CountedDocuments:
    """Rename a batch's labels. If none changes, the same batch is returned."""
    before = batch.labels()
    if (after := renamed(before, rename)) is before:
        return batch
    return replace(batch, rows=_with_labels(batch.rows, after))


def relabelled(rename: Rename, batch: CountedDocuments) -> CountedDocuments:
    """Rename a batch's labels, and tally the rows that this changes as irregular."""
    if (found := with_labels_renamed(rename, batch)) is batch:
        return batch
    before, after = batch.labels(), found.labels()
    is_respelled = after.is_labelled() & (before.hashes() != after.hashes())
    changes = {
        Irregular.MISSING_LABEL: (before.is_labelled() & ~after.is_labelled()).sum(),
        Irregular.RESPELLED_LABEL: is_respelled.sum(),
    }
    return replace(
        found, irregular=pa.concat_tables([batch.irregular, irregular_table(0, changes)])
    )


def _with_labels(rows: pa.Table, labels: RowLabels) -> pa.Table:
    return rows.set_column(rows.column_names.index("label"), "label", labels.values)


def _are_numbers(labels: Iterable[Any]) -> bool:
    """Tell whether there are labels, and all are numbers or booleans or spell one."""
    return {isinstance(label_meaning(label), str) for label in labels} == {False}


def _commonest(totals: Mapping[str, int]) -> str:
    """Choose a spelling without its outer spaces. Of equally common ones, a plain one wins."""
    trimmed: Counter[str] = Counter()
    for label, rows in totals.items():
        trimmed[label.strip()] += rows
    return min(trimmed, key=lambda s: (-trimmed[s], not unicodedata.is_normalized("NFKC", s), s))
