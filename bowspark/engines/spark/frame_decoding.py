"""Turn the rows that Spark has read into documents, inside a task."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa

from bowspark.engines.spark.frame_inputs import CONTENT, spark_url
from bowspark.engines.spark.tables import ORIGIN, ROW_NUMBER, decoded, origin_of
from bowspark.features.documents import Documents
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.layout import Opener, Rows
from bowspark.lake.inputs.reading import as_documents, read_part
from bowspark.lake.outputs.sink import stretches
from bowspark.lake.share import WHOLE


class Decoder:
    """Knows each row's source by the file or the partition that it came from."""

    def __init__(self, corpus: Corpus) -> None:
        self._schema = corpus.schema
        self._places: dict[str, tuple[Source, int, int]] = {}
        for source in corpus.sources:
            shard = source.shard
            # Without its locations: one of Hadoop's lives in the driver's JVM.
            bare = replace(source, shard=replace(shard, entries=(), name_in_full=shard.origin))
            files = sum(entry.size > 0 for entry in shard.entries)
            own = origin_of(shard.partition) if corpus.table else str(source.key)
            self._places[own] = (bare, -1, 1)
            for number, entry in enumerate(shard.entries):
                self._places[_comparable(spark_url(entry.location))] = (bare, number, files)

    def documents(self, batches: Iterator[pa.RecordBatch]) -> Iterator[Documents]:
        gathered: dict[int, pa.Buffer] = {}
        for batch in batches:
            if CONTENT in batch.schema.names:
                for source, opener in self.whole_sources(batch, gathered):
                    yield from self.read(source, opener)
                continue
            for origin, rows in stretches(decoded(batch), ORIGIN):
                source = self._place(origin)[0]
                yield as_documents(Rows(rows, rows[ROW_NUMBER].to_numpy()), source, self._schema)

    def whole_sources(
        self, batch: pa.RecordBatch, gathered: dict[int, pa.Buffer]
    ) -> Iterator[tuple[Source, Opener]]:
        """`gathered` holds a source's files until the last of them has come."""
        for origin, content in zip(batch[ORIGIN].to_pylist(), batch[CONTENT], strict=True):
            source, number, files = self._place(origin)
            gathered[number] = content.as_buffer()
            if len(gathered) == files:
                yield source, lambda number: pa.BufferReader(gathered.get(number, b""))
                gathered.clear()

    def read(self, source: Source, opener: Opener) -> Iterator[Documents]:
        for part in source.shard.parts:
            yield from read_part(source, part, self._schema, WHOLE, opener)

    def _place(self, origin: str) -> tuple[Source, int, int]:
        return self._places.get(origin) or self._places[_comparable(unquote(origin))]


def _comparable(url: str) -> str:
    """Hadoop writes a URL that has no authority with one slash or with three."""
    return re.sub(r":/+", ":/", url, count=1)
