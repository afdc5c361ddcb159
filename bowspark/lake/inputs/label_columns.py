"""Plan and do the reading of a column of classes: the label, or the column of `--by`."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from bowspark.arrays import nulled
from bowspark.errors import InputError
from bowspark.features.typed_labels import MARKERS, SURE_MARKERS, LabelReading
from bowspark.lake.inputs.column_types import shared_type
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.names import find_name
from bowspark.lake.spark_types import portable
from bowspark.text.decoding import valid_strings


def with_class_names(
    sources: list[Source], role: str, name: str, usual: Sequence[str] = ()
) -> list[Source]:
    """Give each source whose column holds class numbers their names, if any file states them.

    A file with bare numbers takes the names of the other files, or else the `usual` ones.
    """
    own = [_stated_names(source, name) for source in sources]
    stated = set(filter(None, own)) or {tuple(usual)} - {()}
    if not stated:
        return sources
    named = []
    for source, names in zip(sources, own, strict=True):
        if not _has_numbers(source, name):
            named.append(source)
        elif names or len(stated) == 1:
            found = {role: names or next(iter(stated))}
            named.append(replace(source, class_names=source.class_names | found))
        else:
            raise InputError(
                f"Column {name!r} of {source.name} has class numbers without names, and the other "
                "files name theirs in different ways. Rewrite it with names, or leave it out."
            )
    return named


def _stated_names(source: Source, name: str) -> tuple[str, ...]:
    own = find_name(name, source.schema.names)
    return source.layout.class_names.get(own, ()) if source.layout and own else ()


def _has_numbers(source: Source, name: str) -> bool:
    if find_name(name, source.schema.names) is None:
        return False
    as_stored = replace(source, class_names={})
    return bool(types.is_integer(shared_type([as_stored], "label", name, skips_markers=True)))


def label_reading(sources: list[Source]) -> LabelReading:
    """Say how the labels of these sources are to be taken, once they are read."""
    if any(source.exact_labels for source in sources):
        return LabelReading(is_exact=True)
    names = {source.class_names["label"] for source in sources if "label" in source.class_names}
    return LabelReading(
        is_typed=any(source.has_typed_labels for source in sources),
        class_names=names.pop() if len(names) == 1 else (),
    )


def without_markers(values: pa.Array, *, among_words: bool) -> pa.Array:
    """Make null of each text that marks a missing value. Among words, few are sure to."""
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if portable(values.type) not in (pa.string(), pa.binary()):
        return values
    cells = pc.utf8_trim_whitespace(valid_strings(values)[0])
    cells, markers = (cells, SURE_MARKERS) if among_words else (pc.utf8_lower(cells), MARKERS)
    return nulled(values, pc.is_in(cells, pa.array(markers, cells.type)))
