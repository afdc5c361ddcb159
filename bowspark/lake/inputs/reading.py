"""Turn rows, whoever read them, into evenly sized batches of documents with one schema."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from bowspark.arrays import Mask, nulled, string_bytes, whole
from bowspark.errors import ChangedInputError, InputError
from bowspark.features.documents import PARTITION, WEIGHT, Documents
from bowspark.features.irregular import Irregular, irregular_table
from bowspark.lake.inputs.accounting import changed_error
from bowspark.lake.inputs.class_names import named_classes
from bowspark.lake.inputs.column_types import is_guessed
from bowspark.lake.inputs.columns import GROUP, is_text
from bowspark.lake.inputs.comparisons import Comparison, compare
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.label_columns import without_markers
from bowspark.lake.inputs.label_lists import is_list, label_lists
from bowspark.lake.inputs.layout import Opener, Part, Rows, Share
from bowspark.lake.inputs.row_weights import row_weights
from bowspark.lake.inputs.sources import naming
from bowspark.lake.inputs.where import passing
from bowspark.lake.spark_types import portable
from bowspark.text.columns import joined_texts
from bowspark.text.decoding import valid_strings

SAMPLE_ROWS = 1_000
_TEXT = pa.large_binary()
_BYTES = pa.binary()
_ROW_BYTES = 64


def read_part(
    source: Source, part: Part, schema: pa.Schema, share: Share, opener: Opener | None = None
) -> Iterator[Documents]:
    """Read a task's share of one part of a source as documents."""
    if source.where is False and part.rows is not None:  # No row can pass, so none is read.
        left_out = {Irregular.FILTERED: part.rows if share.start == 0 < share.stop else 0}
        yield as_documents(Rows(pa.record_batch({}), np.arange(0), left_out), source, schema)
        return
    with _reading(source):
        for rows in source.read(part, opener, share):
            yield as_documents(rows, source, schema)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    """Name the source in the errors of its reader, which knows only a stream."""
    with naming(source.origin):
        try:
            yield
        except ChangedInputError:
            raise changed_error(f"{source.origin} was modified") from None


def is_plain(kind: pa.DataType) -> bool:
    """Tell whether a column holds texts, numbers or booleans, as a text or a label must."""
    try:
        kind = portable(kind)
    except TypeError:
        return False
    is_number = types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
    return is_number or kind in (pa.string(), pa.binary(), pa.bool_(), pa.null())


def sample_values(sources: list[Source]) -> dict[str, list[Any]]:
    """Read the first values of each plain column, from the first source that has rows.

    Those with the most columns come first, since a file with fewer may only describe the data.
    """
    for source in sorted(sources, key=lambda source: -len(source.schema)):
        # Other columns may have no Python value, and of two with one name neither can be used.
        plain = [f.name for f in source.schema if is_plain(f.type)]
        plain = [name for name in plain if source.schema.names.count(name) == 1]
        if plain and source.layout and source.layout.parts:
            names = {f"{n}": name for n, name in enumerate(plain)}
            with _reading(source):
                batches = replace(source, columns=names).read(source.layout.parts[0])
                if batch := next((rows.batch for rows in batches if len(rows.batch)), None):
                    return {n: _values(batch[n][:SAMPLE_ROWS]) for n in plain}
    return {}


def _values(column: pa.Array) -> list[Any]:
    is_text_like = column.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return (valid_strings(column)[0] if is_text_like else column).to_pylist()


def passing_rows(batch: pa.RecordBatch, source: Source) -> Mask:
    """Say which of a source's rows pass what is left of `--where` for it."""

    def outcome(comparison: Comparison) -> Mask:
        name = comparison.column
        # Spark does not read a column that holds nothing but nulls.
        column = batch[name] if name in batch.schema.names else pa.nulls(len(batch))
        return compare(comparison, column, "cells" if is_guessed(source, name) else "typed")

    return passing(source.where, len(batch), outcome)


def _filtered(rows: Rows, source: Source) -> Rows:
    if source.where is True or not len(rows.batch):
        return rows
    passes = passing_rows(rows.batch, source)
    places = (
        rows.places.filter(passes) if isinstance(rows.places, pa.Array) else rows.places[passes]
    )
    # Arrow cannot filter every type, so unused columns go first, and views become plain.
    used = {
        name: rows.batch[name]
        for name in source.columns.values()
        if name in rows.batch.schema.names
    }
    batch = pa.record_batch({name: _without_views(column) for name, column in used.items()})
    left_out = {Irregular.FILTERED: len(passes) - len(places)}
    return Rows(batch.filter(passes), places, {**rows.irregular, **left_out})


def _without_views(column: pa.Array) -> pa.Array:
    is_view = types.is_string_view(column.type) or types.is_binary_view(column.type)
    return column.cast(portable(column.type)) if is_view else column


def as_documents(rows: Rows, source: Source, schema: pa.Schema) -> Documents:
    """Pick the source's columns from the rows that pass `--where`, in the types of `schema`."""
    rows = _filtered(rows, source)
    batch, size = rows.batch, len(rows.batch)

    irregular = Counter(rows.irregular)

    def lists(role: str, values: pa.Array, kind: pa.DataType, are_lists: bool = False) -> pa.Array:
        def clean(items: pa.Array) -> pa.Array:
            meant = _as_meant(items, role, kind.value_type, source) if are_lists else items
            return _labels(meant, kind.value_type, trims=not are_lists)

        refuses = source.refuses_indicators and role == "label"
        return label_lists(
            values, clean, source.label_separator, are_lists=are_lists, refuses_indicators=refuses
        )

    def classes(role: str, values: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
        if types.is_list(kind) and is_list(source.schema.field(name).type):
            return lists(role, values, kind, are_lists=True)
        meant = _as_meant(values, role, kind.value_type if types.is_list(kind) else kind, source)
        if role == "label" and meant is not values:
            irregular[Irregular.MISSING_LABEL] += _filled(values) - _filled(meant)
        if types.is_list(kind):
            return lists(role, meant, kind)
        return _labels(meant, kind, trims=is_guessed(source, name))

    def column(role: str, kind: pa.DataType) -> pa.Array:
        if role in source.constants:
            constant = pa.repeat(pa.scalar(source.constants[role], pa.string()), size)
            return lists(role, constant, kind) if types.is_list(kind) else constant.cast(kind)
        name = source.columns.get(role)
        if name is None and role == "id":
            return _made_ids(rows, source)
        if name is None or name not in batch.schema.names or batch[name].null_count == size:
            return pa.nulls(size, kind)
        values = batch[name]
        try:
            if kind == pa.string() and portable(source.schema.field(name).type) == _BYTES:
                # Replacing invalid bytes, as in a text, would make different values equal.
                values = values.cast(_TEXT).cast(kind)
            if role not in ("label", GROUP):
                return _converted(values, kind)
            return classes(role, values, kind, name)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise _unconvertible(source, role, name, kind, error) from None

    texts = [column(role, _TEXT) for role in source.columns if is_text(role)]
    table = {
        "source": np.full(size, source.key),
        PARTITION: pa.repeat(source.folder, size),
        **{field.name: column(field.name, field.type) for field in schema if field.name != WEIGHT},
    }
    if WEIGHT in schema.names:
        table[WEIGHT] = row_weights(batch, source, pa.table(table))
    return Documents(joined_texts(texts), pa.table(table), irregular_table(source.key, irregular))


def _unconvertible(
    source: Source, role: str, name: str, kind: pa.DataType, error: Exception
) -> InputError:
    where, stored = f"Column {name!r} of {source.name}", source.schema.field(name).type
    if is_guessed(source, name):
        remedy = "pass --set input.labels_as_text=true" if role == "label" else "mend the file"
        return InputError(
            f"{where} began as {kind}, but does not stay so ({error}). To read it all, {remedy}."
        )
    remedy = "Round it to microseconds" if "timestamp[ns" in str(stored) else "Convert it to text"
    return InputError(
        f"{where} has type {stored}, and a value would change as {kind} ({error}). {remedy}, or "
        "leave the column out."
    )


def _made_ids(rows: Rows, source: Source) -> pa.Array:
    if isinstance(rows.places, pa.Array):
        return rows.places
    return pc.binary_join_element_wise(source.name, pa.array(rows.places).cast(pa.string()), "#")


def _converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if kind == _TEXT:
        return values.cast(kind)
    carried = portable(values.type)
    if carried in (pa.string(), _BYTES) and kind != _BYTES:
        values, _ = valid_strings(values)
        if kind != pa.string():  # A number or a boolean in a format that holds only text.
            values = pc.replace_substring_regex(pc.utf8_trim_whitespace(values), r"\.0$", "")
            values = nulled(values, pc.equal(values, ""))
        return values.cast(kind)
    # By way of the carried type, so that a time is spelled alike whoever read it, in any zone.
    return values.cast(carried).cast(kind)


def _as_meant(values: pa.Array, role: str, kind: pa.DataType, source: Source) -> pa.Array:
    """Make null of the markers of a missing label, and give class numbers their names."""
    names = source.class_names.get(role)
    if names or (role == "label" and source.has_typed_labels):
        values = without_markers(values, among_words=types.is_string(kind) and not names)
    if names is None:
        return values
    numbers = _converted(values, pa.int64())
    with naming(source.origin):
        return named_classes(numbers, names, keeps_numbers=bool(source.exact_labels))


def _filled(values: pa.Array) -> int:
    """Count the values that are neither null nor blank."""
    if portable(values.type) not in (pa.string(), _BYTES):
        return len(values) - values.null_count
    cells = pc.utf8_trim_whitespace(_converted(values, pa.string()))
    return pc.sum(pc.not_equal(cells, "")).as_py() or 0


def _labels(values: pa.Array, kind: pa.DataType, *, trims: bool) -> pa.Array:
    """Clean a column of labels.

    A blank or NaN is no label. In a typed file, the spaces around a label are no part of it.
    """
    labels = _converted(values, kind)
    if types.is_floating(kind):  # Adding zero makes -0.0 and 0.0 one label.
        return pc.if_else(pc.is_finite(labels), pc.add(labels, pa.scalar(0, kind)), None)
    if types.is_string(kind):
        trimmed = pc.utf8_trim_whitespace(labels)
        return nulled(trimmed if trims else labels, pc.equal(trimmed, ""))
    return labels


def evenly_batched(size: int, batches: Iterable[Documents]) -> Iterator[Documents]:
    """Join small batches, also across files, and cut large ones."""
    waiting: list[Documents] = []
    room = size
    for documents in batches:
        if len(documents.irregular):
            waiting.append(Documents(documents.texts[:0], documents.rows[:0], documents.irregular))
        offsets, _ = string_bytes(documents.texts)
        ends = offsets + _ROW_BYTES * np.arange(len(offsets))
        start = 0
        while start < len(documents.texts):
            stop = min(int(np.searchsorted(ends, ends[start] + room)), len(documents.texts))
            waiting.append(Documents(documents.texts[start:stop], documents.rows[start:stop]))
            room -= ends[stop] - ends[start]
            start = stop
            if room <= 0:
                yield _joined(waiting)
                room = size
    if waiting:
        yield _joined(waiting)


def _joined(waiting: list[Documents]) -> Documents:
    """Join the waiting batches and empty the list, so that they are freed during the work."""
    texts = whole(pa.chunked_array([documents.texts for documents in waiting]))
    rows = pa.concat_tables([documents.rows for documents in waiting]).combine_chunks()
    irregular = pa.concat_tables([documents.irregular for documents in waiting]).combine_chunks()
    waiting.clear()
    return Documents(texts, rows, irregular)
