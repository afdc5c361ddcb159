"""Apply a slow Python function to columns of strings, once for each string across batches."""

from collections.abc import Callable
from functools import lru_cache
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.text.buffers import strings
from bowspark.text.lookup import positions_in

_FEW = 2_000
_MOST_REMEMBERED = 1_000_000


class ColumnMemo:
    """Answers are kept in Arrow arrays: a fifth of the look-up time of a dict, and less memory."""

    def __init__(self, function: Callable[[str], str], only: str | None = None) -> None:
        """The function must leave alone the strings that do not match the pattern `only`."""
        self._function, self._only = function, only
        self._recent = lru_cache(2**16)(function)
        self._lock = Lock()
        self._inputs = self._outputs = strings([])

    def __call__(self, values: pa.Array) -> pa.Array:
        if len(values) < _FEW:
            with self._lock:  # Not every stemmer can be shared by threads.
                return strings([self._recent(value) for value in values.to_pylist()])
        chosen = pc.match_substring_regex(values, self._only or "")
        distinct = values.filter(chosen).dictionary_encode()
        with self._lock:
            answers = self._look_up(distinct.dictionary)
        return pc.replace_with_mask(values, chosen, answers.take(distinct.indices))

    def _look_up(self, values: pa.Array) -> pa.Array:
        positions = positions_in(self._inputs, values)
        missing = positions < 0
        new = values.filter(missing)
        positions[missing] = len(self._inputs) + np.arange(len(new))
        answers = strings(list(map(self._function, new.to_pylist())))
        self._inputs = pa.concat_arrays([self._inputs, new])
        self._outputs = pa.concat_arrays([self._outputs, answers])
        found = self._outputs.take(positions)
        if len(self._inputs) > _MOST_REMEMBERED:  # Common words are in every batch, so they stay.
            self._inputs, self._outputs = values, found
        return found
