"""Read a column of labels as lists: from lists, from joined text, or from one label a row."""

import json
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from bowspark.arrays import as_mask, nulled
from bowspark.features.labels import RowLabels
from bowspark.text.decoding import valid_strings

# Turns plain values into labels of the corpus's type, and gives null for those that are none.
Clean = Callable[[pa.Array], pa.Array]
_BRACKETED = r"(?s)^\[(.*)\]$"
_QUOTED = r"""(?s)^\s*(?:"(.*)"|'(.*)')\s*$"""


def is_list(kind: pa.DataType) -> bool:
    """Tell whether a type is one of Arrow's lists."""
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def label_lists(
    values: pa.Array, clean: Clean, separator: str | None, *, are_lists: bool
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
    return RowLabels.grouped(clean(lists.flatten()), rows, as_mask(lists.is_valid())).values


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
