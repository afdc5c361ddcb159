"""Turn rows, whoever read them, into evenly sized batches of documents with one schema."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from bowspark.errors import InputError
from bowspark.features.documents import PARTITION, Documents
from bowspark.lake.inputs.columns import GROUP
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.layout import Part
from bowspark.lake.spark_types import portable
from bowspark.text.buffers import Ints, string_bytes, whole
from bowspark.text.decoding import valid_strings

_ROW_BYTES = 64


def read_part(source: Source, part: Part, schema: pa.Schema) -> Iterator[Documents]:
    entry, layout = source.shard.entry, source.shard.layout
    assert entry is not None
    assert layout is not None
    row = part.first_row
    try:
        for batch in layout.read(entry.location, part, list({*source.columns.values()})):
            yield as_documents(batch, np.arange(row, row + len(batch)), source, schema)
            row += len(batch)
    except (OSError, IndexError, pa.ArrowInvalid) as error:
        raise InputError(
            f"{entry.location} cannot be read past row {row:,}: {error}. If it changed during "
            "the run, run again; otherwise restore it or move it out of the input."
        ) from None


def as_documents(
    batch: pa.RecordBatch, row_numbers: Ints, source: Source, schema: pa.Schema
) -> Documents:
    def column(role: str, kind: pa.DataType) -> pa.Array:
        if role in source.constants:
            return pa.repeat(pa.scalar(source.constants[role], pa.string()).cast(kind), len(batch))
        name = source.columns.get(role)
        if name is None and role == "id":
            numbers = pa.array(row_numbers).cast(pa.string())
            return pc.binary_join_element_wise(source.shard.name, numbers, "#")
        if name not in batch.schema.names or batch[name].null_count == len(batch):
            return pa.nulls(len(batch), kind)
        return (
            _labels(batch[name], kind)
            if role in ("label", GROUP)
            else _converted(batch[name], kind)
        )

    rows = {
        "source": np.full(len(batch), source.key),
        PARTITION: pa.repeat(source.folder, len(batch)),
        **{field.name: column(field.name, field.type) for field in schema},
    }
    return Documents(column("text", pa.large_binary()), pa.table(rows))


def _converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if types.is_string(kind) and portable(values.type) in (pa.string(), pa.binary()):
        values, _ = valid_strings(values)
    return values.cast(options=pc.CastOptions(kind, allow_time_truncate=True))


def _labels(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """A blank or NaN is no label."""
    labels = _converted(values, kind)
    if types.is_floating(kind):
        return pc.if_else(
            pc.is_nan(labels), None, pc.add(labels, pa.scalar(0, kind))
        )  # -0.0 is 0.0
    if types.is_string(kind):
        return pc.if_else(pc.equal(pc.utf8_trim_whitespace(labels), ""), None, labels)
    return labels


def evenly_batched(size: int, batches: Iterable[Documents]) -> Iterator[Documents]:
    """Join small batches, also across files, and cut large ones."""
    waiting: list[Documents] = []
    room = size
    for documents in batches:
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
    """Empties the list, so that the parts are freed while the batch is worked on."""
    texts = whole(pa.chunked_array([documents.texts for documents in waiting]))
    rows = pa.concat_tables([documents.rows for documents in waiting]).combine_chunks()
    waiting.clear()
    return Documents(texts, rows)


def first_documents(corpus: Corpus) -> Documents:
    """One batch from the start of a corpus of files, read here and not by an engine."""
    layouts = ((source, source.shard.layout) for source in corpus.sources)
    parts = ((source, part) for source, layout in layouts if layout for part in layout.parts)
    return next(
        evenly_batched(2**22, (d for s, part in parts for d in read_part(s, part, corpus.schema)))
    )
