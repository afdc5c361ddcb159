"""Take a model's texts from a table, in which they may be spread over several columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.errors import InputError, listing
from bowspark.text.decoding import as_texts


def joined_texts(columns: Sequence[pa.Array]) -> pa.Array:
    """Make one text of each row of these columns, which have one type. A null counts as empty."""
    if len(columns) == 1:
        return columns[0]
    joint = pa.scalar("\n").cast(columns[0].type)
    return pc.binary_join_element_wise(*columns, joint, null_handling="replace")


def texts_in(data: Any, wanted: Sequence[str]) -> pa.Array:
    """Join the wanted columns of a table or of records. Anything else is the texts themselves."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        keys = dict.fromkeys(key for record in data for key in record)
        data = {key: [record.get(key) for record in data] for key in keys}
    if (names := _column_names(data)) is None:
        return as_texts(data)
    # An exact name wins over one that differs in case.
    spelled = {str(name).lower(): name for name in names} | {str(name): name for name in names}
    found = [spelled.get(name, spelled.get(name.lower())) for name in wanted]
    if wanted and None not in found:
        return joined_texts([as_texts(data[name]) for name in found])
    if len(names) == 1 and len(wanted) <= 1:
        return as_texts(data[names[0]])
    if not wanted:
        raise InputError(
            f"Expected one column of texts, but got {len(names)}. Pick one. To join several, name "
            "them in the text_col of `train` or `TextClassifier`."
        )
    raise InputError(
        f"The model reads its text from {listing(wanted)}, but the table has {listing(names)}. "
        "Rename the columns, or give the texts as a list."
    )


def _column_names(data: Any) -> list[Any] | None:
    """List the columns of a dict, or of an Arrow, pandas or Polars table."""
    if isinstance(data, Mapping):
        return list(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return list(data.schema.names)
    if type(data).__module__.startswith("pyspark."):
        raise InputError("For a Spark DataFrame, use bowspark.predict or bowspark.ml.")
    return list(data.columns) if hasattr(type(data), "columns") else None
