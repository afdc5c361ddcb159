"""Read the column of `--weight-col`, which says how much each row counts in training."""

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
_REMEDY = "Give each labelled row a number of 0 or more, or name another column with --weight-col."


def check_weight_column(sources: list[Source], name: str) -> None:
    """Raise unless the column can hold numbers in every source that has it."""
    for source in sources:
        if own := find_name(name, source.schema.names):
            kind = source.schema.field(own).type
            if not _can_hold_numbers(kind):
                raise InputError(f"Column {own!r} of {source.name} has type {kind}. {_REMEDY}")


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
    try:
        weights = _as_numbers(values, pa.array(~is_labelled))
    except pa.ArrowInvalid:  # Its message would quote the cell, which may be a document.
        raise InputError(f"A weight in {where} is not a number. {_REMEDY}") from None
    numbers = weights.to_numpy(zero_copy_only=False)
    wrong = np.flatnonzero(is_labelled & ~(np.isfinite(numbers) & (numbers >= 0)))
    if len(wrong):
        weight = weights[wrong[0]].as_py()
        what = "no weight" if weight is None else f"the weight {weight:g}"
        raise InputError(f"Row {rows['id'][wrong[0]]} has {what} in {where}. {_REMEDY}")
    return weights


def _as_numbers(values: pa.Array, is_unused: pa.Array) -> pa.Array:
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if portable(values.type) not in _TEXT_TYPES:
        return nulled(values.cast(pa.float64(), safe=False), is_unused)
    cells = pc.utf8_trim_whitespace(valid_strings(values)[0])
    return nulled(cells, pc.or_kleene(is_unused, pc.equal(cells, ""))).cast(pa.float64())
