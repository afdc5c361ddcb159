"""Choose one type for each used column across all files, or refuse the column by name."""

import re

import pyarrow as pa
from pyarrow import types

from bowspark.errors import InputError, listing
from bowspark.lake.inputs.columns import GROUP, Wanted
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.label_lists import is_list
from bowspark.lake.inputs.layout import GUESSED, type_without_markers
from bowspark.lake.inputs.names import find_name
from bowspark.lake.spark_types import portable, type_name, with_leaves
from bowspark.settings import InputSettings

_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def check_text_column(sources: list[Source], name: str) -> None:
    """Raise unless every source has this column, and it holds text."""
    for source in sources:
        own = find_name(name, source.schema.names)
        if own is None:
            raise InputError(
                f"{source.name} has no column {name!r} of type string, as other files do. It has "
                f"{listing(f'{f.name} ({type_name(f)})' for f in source.schema)}. Fix or move "
                "the file, or leave it out with --where."
            )
        kind = _carried(source, own)
        if kind not in (pa.string(), pa.binary(), pa.null()) and not is_guessed(source, own):
            raise InputError(
                f"Column {own!r} of {source.name} has type {source.schema.field(own).type}, but "
                "text must be string or binary. Fix the file, or name another with --text-col."
            )


def check_tested_column(source: Source, name: str) -> None:
    """Raise unless every engine can read this column, so as to test it."""
    _carried(source, name)


def is_guessed(source: Source, name: str) -> bool:
    """Tell whether a column's type was guessed from text, as in a CSV file."""
    return GUESSED.items() <= (source.schema.field(name).metadata or {}).items()


def label_type(
    sources: list[Source], role: str, name: str, settings: InputSettings, wanted: Wanted
) -> pa.DataType:
    """Find the type that holds the labels from every file."""
    as_text = settings.labels_as_text or settings.label_separator or _has_names(sources, role)
    markers = not (settings.exact_labels or wanted.has_text_labels)
    kind = pa.string() if as_text else shared_type(sources, "label", name, skips_markers=markers)
    return pa.list_(kind) if has_lists(sources, name, settings) else kind


def has_lists(sources: list[Source], name: str, settings: InputSettings) -> bool:
    """Tell whether a column of labels is read as lists: it is joined, or any file has lists."""
    fields = (field for s in sources for field in s.schema if find_name(name, [field.name]))
    return bool(settings.label_separator) or any(is_list(field.type) for field in fields)


def shared_type(
    sources: list[Source], role: str, name: str, *, skips_markers: bool = False
) -> pa.DataType:
    """Find the type that holds the column's values from every file.

    If it `skips_markers`, then 0, 1 and NA in a text file are integers.
    """
    columns = [(source, own) for source in sources if (own := find_name(name, source.schema.names))]
    if _has_names(sources, role) and not any(is_list(s.schema.field(n).type) for s, n in columns):
        return pa.string()
    is_class = role in ("label", GROUP)
    if is_class and not columns:
        # `label=7` is a number, unless a folder such as `label=007` shows that spelling counts.
        values = (source.partition.get(name) or "0" for source in sources)
        return pa.int64() if all(map(_PLAIN_INTEGER.fullmatch, values)) else pa.string()

    kind, holder = pa.null(), ""
    for source, own in columns:
        if is_guessed(source, own) or (stored := _stored_type(source, role, own)) == kind:
            continue
        try:
            both = [pa.schema({name: kind}), pa.schema({name: stored})]
            kind = portable(pa.unify_schemas(both, promote_options="permissive").field(0).type)
            holder = holder if types.is_null(stored) else source.name
        except (TypeError, pa.ArrowInvalid):
            raise InputError(
                f"Column {name!r} is {stored} in {source.name} but {kind} in {holder}. Rewrite one "
                "of them so that the types agree, or leave it out with --where."
            ) from None
    guesses = {_guess(s, own, skips_markers) for s, own in columns if is_guessed(s, own)}
    guesses -= {pa.null()}
    if types.is_null(kind) and is_class and len(guesses) == 1:
        return guesses.pop()
    # Spark cannot write the null type, which a blank column or an empty list has.
    return with_leaves(kind, lambda leaf: pa.string() if types.is_null(leaf) else leaf)


def _has_names(sources: list[Source], role: str) -> bool:
    """Tell whether a column's class numbers are read as their names."""
    return any(role in source.class_names and not source.exact_labels for source in sources)


def _guess(source: Source, name: str, skips_markers: bool) -> pa.DataType:
    kind = _carried(source, name)
    return type_without_markers(source.schema.field(name)) if skips_markers else kind


def _stored_type(source: Source, role: str, name: str) -> pa.DataType:
    kind = _carried(source, name)
    if role == GROUP and types.is_nested(kind):
        raise InputError(
            f"Column {name!r} has type {kind}, but rows can be grouped only by plain values."
        )
    if role != "label":
        return kind
    kind = kind.value_type if types.is_list(kind) else kind
    if types.is_decimal(kind) and kind.scale == 0:
        return pa.int64()
    if kind in (pa.binary(), pa.string()):
        return pa.string()
    if types.is_integer(kind) or types.is_floating(kind) or kind in (pa.bool_(), pa.null()):
        return kind
    raise InputError(
        f"Column {name!r} of {source.name} has type {_carried(source, name)}, but a label must be "
        "a string, a number, a boolean or a list of those. Name another column with --label-col."
    )


def _carried(source: Source, name: str) -> pa.DataType:
    if source.schema.names.count(name) > 1:
        raise InputError(f"{source.name} has several columns named {name!r}. Rename all but one.")
    try:
        return portable(source.schema.field(name).type)
    except TypeError:
        raise InputError(
            f"Column {name!r} of {source.name} has type {type_name(source.schema.field(name))}, "
            "which not every Spark and Parquet reader can hold. Convert it to text or a number, "
            "or leave it out."
        ) from None
