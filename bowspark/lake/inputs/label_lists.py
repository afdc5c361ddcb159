"""Read a column of labels as lists: from lists, from joined text, or from one label a row."""

import json
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from bowspark.arrays import as_mask, nulled
from bowspark.errors import InputError
from bowspark.features.labels import INDICATOR_REMEDY, RowLabels, are_flags
from bowspark.text.decoding import valid_strings

# Turns plain values into labels of the corpus's type, and gives null for those that are none.
Clean = Callable[[pa.Array], pa.Array]
_BRACKETED = r"(?s)^\[(.*)\]$"
_QUOTED = r"""(?s)^\s*(?:"(.*)"|'(.*)')\s*$"""


def is_list(kind: pa.DataType) -> bool:
    """Tell whether a type is one of Arrow's lists."""
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def label_lists(
    values: pa.Array,
    clean: Clean,
    separator: str | None,
    *,
    are_lists: bool,
    refuses_indicators: bool = False,
) -> pa.Array:
    """Give each row a list of distinct labels, or null if it is unlabelled.

    `are_lists` says whether the file's column was found to hold lists.
    """
    if are_lists:
        lists = values if is_list(values.type) else _from_json(values)
    elif separator:
        lists = _split(clean(values), separator)
    else:
        labels = clean(values)
        return RowLabels.grouped(labels, np.arange(len(labels)), as_mask(labels.is_valid())).values
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    labels = clean(lists.flatten())
    distinct = RowLabels.grouped(labels, rows, as_mask(lists.is_valid()))
    if refuses_indicators and _are_indicators(lists, labels, distinct):
        raise InputError(
            f"The lists of labels are equally long and repeat 0 or 1, {INDICATOR_REMEDY}"
        )
    return distinct.values


def _are_indicators(lists: pa.Array, labels: pa.Array, distinct: RowLabels) -> bool:
    """Tell whether several lists of one length hold only 0 and 1, and repeat them."""
    sizes = pc.list_value_length(lists).drop_null().to_numpy()
    has_repeats = distinct.sizes().sum() < len(labels) - labels.null_count
    return bool(has_repeats and len(sizes) > 1 and sizes.min() == sizes.max() and are_flags(labels))


def _split(cells: pa.Array, separator: str) -> pa.Array:
    """Split each cell. One like `['a', 'b']`, as pandas writes a list, loses its marks."""
    lists = pc.split_pattern(pc.replace_substring_regex(cells, _BRACKETED, r"\1"), separator)
    items = pc.replace_substring_regex(lists.flatten(), _QUOTED, r"\1\2")
    return pa.ListArray.from_arrays(lists.offsets.to_numpy(), items, mask=lists.is_null())


def _from_json(cells: pa.Array) -> pa.Array:
    """Read the text in which a JSON file's values travel when their types differ."""
    texts = valid_strings(cells)[0]
    texts = nulled(texts, pc.equal(pc.utf8_trim_whitespace(texts), ""))
    return pa.array(map(_items, texts.to_pylist()), pa.list_(pa.string()))


def _items(text: str | None) -> list[str | None] | None:
    if text is None:
        return None
    try:
        items = json.loads(text) if text.startswith("[") else [text]
    except ValueError:
        return [text]
    if any(isinstance(item, list | dict) for item in items):
        raise pa.ArrowInvalid("a list of labels holds a list or an object")
    return [item if item is None or isinstance(item, str) else json.dumps(item) for item in items]
