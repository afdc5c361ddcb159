"""What a row's label is: a value of any plain type, a list of them, or null if it is unlabelled.

Everything that asks about a row's label asks `RowLabels`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import Ints, Mask, as_mask, offsets_of, whole
from bowspark.errors import InputError, brief, listing

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?", re.ASCII)
INDICATOR_REMEDY = (
    "as rows of an indicator matrix do. Give each row a list of the labels that it has."
)


@dataclass(frozen=True)
class RowLabels:
    """The labels of some rows. A model's `classes` are its distinct labels, sorted.

    `values` has a plain value or a list for each row. A list holds no null and no label twice.
    """

    values: pa.Array

    @classmethod
    def of(cls, rows: pa.Table) -> "RowLabels":
        """Take the `label` column. Without one, every row is unlabelled."""
        has_labels = "label" in rows.column_names
        return cls(whole(rows["label"]) if has_labels else pa.nulls(len(rows), pa.int8()))

    @classmethod
    def grouped(cls, labels: pa.Array, rows: Ints, is_labelled: Mask) -> "RowLabels":
        """Make a list for each row, without nulls and repeats. `rows` has each label's, rising."""
        encoded = labels.dictionary_encode()
        codes = encoded.indices.fill_null(-1).to_numpy()
        cells = rows.astype(np.int64) * (len(encoded.dictionary) + 1) + codes
        kept = np.sort(np.unique(cells, return_index=True)[1])
        kept = kept[(codes[kept] >= 0) & is_labelled[rows[kept]]]
        offsets = offsets_of(np.bincount(rows[kept], minlength=len(is_labelled)))
        mask = pa.array(~is_labelled, pa.bool_())
        return cls(pa.ListArray.from_arrays(offsets, labels.take(kept), mask=mask))

    @property
    def are_lists(self) -> bool:
        """Whether the column holds lists, however many labels they have."""
        return bool(pa.types.is_list(self.values.type))

    def is_labelled(self) -> Mask:
        """Say which rows are labelled. A row with an empty list is: no label applies to it."""
        return as_mask(self.values.is_valid())

    def sizes(self) -> Ints:
        """Count each row's labels."""
        if self.are_lists:
            return pc.list_value_length(self.values).fill_null(0).to_numpy()
        return self.is_labelled().astype(np.int32)

    def flat(self) -> pa.Array:
        """List the labels of all rows, one after another."""
        return self.values.flatten() if self.are_lists else self.values.drop_null()

    def flat_rows(self) -> Ints:
        """Return the row of each label of `flat`."""
        return np.repeat(np.arange(len(self.values)), self.sizes())

    def with_flat(self, labels: pa.Array) -> "RowLabels":
        """Replace each label of `flat` by the one in its place, or by none where that is null."""
        if self.are_lists:
            return RowLabels.grouped(labels, self.flat_rows(), self.is_labelled())
        return RowLabels(self._first_of(labels))

    def first(self) -> pa.Array:
        """Return each row's first label, or null. For an ordinary classifier it is the only one."""
        return self._first_of(self.flat()) if self.are_lists else self.values

    def has_one_a_row(self) -> bool:
        """Tell whether every labelled row has exactly one label."""
        return not self.are_lists or bool((self.sizes() == self.is_labelled()).all())

    def single(self) -> "RowLabels":
        """Return the labels as plain values, or raise if a list does not hold exactly one."""
        if not self.has_one_a_row():
            raise InputError(
                "Some rows have several labels or an empty list, but the model gives one label a "
                "row. Train it with --set model.multi_label=true."
            )
        return RowLabels(self.first())

    def is_among(self, labels: Sequence[object]) -> Mask:
        """Say which rows have one of these labels."""
        own = self.flat()
        rows = self.flat_rows()[as_mask(pc.is_in(own, pa.array(labels, own.type)))]
        return np.bincount(rows, minlength=len(self.values)) > 0

    def classes(self) -> pa.Array:
        """List the labels that occur, in the order of a model's classes."""
        return self.flat().unique().sort()

    def class_numbers(self, classes: pa.Array) -> Ints:
        """Return the position of each row's only label among the classes, or -1."""
        return _positions(self.first(), classes)

    def indicator(self, classes: pa.Array) -> csr_matrix:
        """Make a matrix of rows by classes that has a 1 wherever the row has the label."""
        columns = _positions(self.flat(), classes)
        cells = self.flat_rows()[columns >= 0], columns[columns >= 0]
        return csr_matrix((np.ones(len(cells[0])), cells), (len(self.values), len(classes)))

    def hashes(self) -> Ints:
        """Hash each row's labels, alike in every batch and in any order. None at all give zero."""
        encoded = self.flat().dictionary_encode()
        codes = np.array([mmh3.hash(str(x), signed=False) for x in encoded.dictionary], np.uint64)
        hashes = np.zeros(len(self.values), np.uint64)
        np.add.at(hashes, self.flat_rows(), codes[encoded.indices.to_numpy()])
        return hashes

    def read_as(self, classes: pa.Array) -> "RowLabels":
        """Convert the labels to those of a model that has these classes.

        A file's type of label depends on which labels it happens to hold: `True` and `False` alone
        are booleans, but beside `Unknown` they are text. So across types, labels match by meaning.
        """
        given = self.flat()
        kind = pa.int64() if pa.types.is_integer(classes.type) else classes.type
        if given.type == kind or (pa.types.is_floating(kind) and pa.types.is_floating(given.type)):
            return self.with_flat(given.cast(kind))
        by_meaning = defaultdict(list)
        for label in classes.to_pylist():
            by_meaning[label_meaning(label)].append(label)
        distinct = given.unique()
        matched = [_as_label(v, kind, by_meaning[label_meaning(v)]) for v in distinct.to_pylist()]
        return self.with_flat(pa.array(matched, kind).take(pc.index_in(given, distinct)))

    def _first_of(self, flat: pa.Array) -> pa.Array:
        sizes = self.sizes()
        return flat.take(pa.array(offsets_of(sizes)[:-1], mask=sizes == 0))


def _positions(labels: pa.Array, classes: pa.Array) -> Ints:
    return pc.index_in(labels, classes).fill_null(-1).to_numpy()


def folded(label: str) -> str:
    """Remove a label's differences of case, outer spaces and Unicode form."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold()).strip()


def label_meaning(label: Any) -> Any:
    """Return the number or boolean that a label spells, or else the label, `folded` if text."""
    if not isinstance(label, str):
        return label
    if (word := folded(label)) in ("true", "false"):
        return word == "true"
    return Decimal(word) if _NUMBER.fullmatch(word) else word


def are_flags(labels: pa.Array) -> bool:
    """Tell whether the labels are 0 and 1 and nothing else, in any spelling."""
    return set(map(label_meaning, labels.unique().drop_null().to_pylist())) == {0, 1}


def _as_label(value: Any, kind: pa.DataType, alike: list[Any]) -> Any:
    if len(alike) > 1:
        raise InputError(
            f"The label {brief(value)} could be any of the model's {listing(map(repr, alike))}. "
            "Pass --set input.labels_as_text=true."
        )
    if alike:
        return alike[0]
    if kind == pa.string():
        return str(value)
    try:  # A label that the model never saw, which must at least be of its kind.
        unseen = pa.scalar(value).cast(kind).as_py()
        if kind != pa.bool_() or unseen == label_meaning(value):
            return unseen
    except pa.ArrowInvalid:
        pass
    raise InputError(
        f"The model's labels are {kind}, but the input has {brief(value)}. Check --label-col."
    )
