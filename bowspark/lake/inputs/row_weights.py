"""Read the column of `--weight-col`, which says how much each row counts in training."""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from bowspark.arrays import nulled
from bowspark.errors import InputError
from bowspark.features.documents import WEIGHT
from bowspark.features.labels import RowLabels
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.names import find_name
from bowspark.lake.spark_types import portable
from bowspark.text.decoding import valid_strings

_TEXT_TYPES = (pa.string(), pa.binary())
_REMEDY = "Give each labelled row a number of 0 or more, such as 1 for an ordinary row."


def check_one_weight_a_row(sample_weight: object) -> None:
    """Refuse as `sample_weight` what is meant for classes, or is the name of a column."""
    if np.isscalar(sample_weight) or isinstance(sample_weight, Mapping):
        raise InputError(
            "sample_weight must have one number of 0 or more for each text. To weigh classes, give "
            'class_weights="balanced" or a dict. For a column, give its values.'
        )


def check_weight_column(sources: list[Source], name: str) -> None:
    """Raise unless the column can hold numbers in every source that has it."""
    for source in sources:
        if own := find_name(name, source.schema.names):
            kind = source.schema.field(own).type
            if not _can_hold_numbers(kind):
                raise InputError(
                    f"Column {own!r} of {source.name} has type {kind}. Give --weight-col a column "
                    "of numbers."
                )


def _can_hold_numbers(kind: pa.DataType) -> bool:
    try:
        kind = portable(kind)
    except TypeError:
        return False
    is_number = types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
    return is_number or kind in (*_TEXT_TYPES, pa.bool_(), pa.null())


def row_weights(batch: pa.RecordBatch, source: Source, rows: pa.Table) -> pa.Array:
    """Read a batch's weights. `rows` has its ids and labels: only a labelled row needs a weight."""
    name, is_labelled = source.columns.get(WEIGHT), RowLabels.of(rows).is_labelled()
    if not is_labelled.any():
        return pa.nulls(len(rows), pa.float64())
    if name is None:
        raise InputError(f"{source.name} lacks the column of weights. {_REMEDY}")
    # Spark does not read a column that holds nothing but nulls.
    values = batch[name] if name in batch.schema.names else pa.nulls(len(rows))
    where = f"column {name!r} of {source.name}"
    is_unused = pa.array(~is_labelled)
    try:
        weights = _as_numbers(values, is_unused)
    except pa.ArrowInvalid:  # Its message would quote the cell, which may be a document.
        row = rows["id"][_first_unreadable(values, is_unused)]
        raise InputError(
            f"The weight of row {row} in {where} is not a number. Write it as in 0.5 or 1200, "
            "without a decimal comma, a percent sign or a unit."
        ) from None
    numbers = weights.to_numpy(zero_copy_only=False)
    wrong = np.flatnonzero(is_labelled & ~(np.isfinite(numbers) & (numbers >= 0)))
    if len(wrong):
        weight = weights[wrong[0]].as_py()
        what = "no weight" if weight is None else f"the weight {weight:g}"
        raise InputError(f"Row {rows['id'][wrong[0]]} has {what} in {where}. {_REMEDY}")
    return weights


def _first_unreadable(values: pa.Array, is_unused: pa.Array) -> int:
    """Find the first cell that is no number by bisection, since Arrow's cast does not say which."""

    def fails_up_to(last: int) -> bool:
        try:
            _as_numbers(values[: last + 1], is_unused[: last + 1])
        except pa.ArrowInvalid:
            return True
        return False

    return bisect_left(range(len(values)), True, key=fails_up_to)


def _as_numbers(values: pa.Array, is_unused: pa.Array) -> pa.Array:
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if portable(values.type) not in _TEXT_TYPES:
        return nulled(values.cast(pa.float64(), safe=False), is_unused)
    cells = pc.utf8_trim_whitespace(valid_strings(values)[0])
    return nulled(cells, pc.or_kleene(is_unused, pc.equal(cells, ""))).cast(pa.float64())
