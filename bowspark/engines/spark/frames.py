"""The DataFrame route: Spark reads and writes, with whatever filesystems its session has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from bowspark.engines.base import Keyed
from bowspark.engines.direct import damage_by_file, damage_in
from bowspark.engines.spark.frame_batches import FrameBatches, unpacked_batches
from bowspark.engines.spark.frame_decoding import Decoder
from bowspark.engines.spark.frame_inputs import (
    fits_in_a_row,
    input_frames,
    read_parquet,
    whole_file_frames,
)
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.shipping import ship_nltk_data
from bowspark.features.documents import CountedDocuments, Documents
from bowspark.lake.inputs.batching import evenly_batched
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.packs import PACK
from bowspark.lake.storage import Entry
from bowspark.settings import TextSettings
from bowspark.text.analyzer import batch_bytes

_USUAL_BYTES_FOR_A_CORE = 2**26  # A table does not say how large it is.


@dataclass(frozen=True)
class FrameRoute:
    session: Session
    name = "dataframe"

    @property
    def cores(self) -> int:
        return self.session.parallelism.cores

    @property
    def spark(self) -> Session | None:
        return self.session if self.session.has_mllib else None

    def documents(self, corpus: Corpus, text: TextSettings) -> FrameBatches[Documents]:
        ship_nltk_data(self.session, text)
        decoder, batch = Decoder(corpus), batch_bytes(text)
        with self.session.watched():
            frames = input_frames(self.session.sql, corpus, self.session.parallelism)
        size = corpus.size or self.cores * _USUAL_BYTES_FOR_A_CORE
        return FrameBatches(
            self.session, frames, size, lambda read: evenly_batched(batch, decoder.documents(read))
        )

    def damage(self, corpus: Corpus) -> dict[str, str]:
        """Through our own readers, since Spark's stop at the first damaged file."""
        decoder = Decoder(corpus)

        def step(batches: Iterator[pa.RecordBatch]) -> Iterator[Keyed]:
            gathered: dict[int, pa.Buffer] = {}
            for source, opener in (s for b in batches for s in decoder.whole_sources(b, gathered)):
                yield from damage_in(source, decoder.read(source, opener))

        # Damage in a larger file is still reported, by Spark's own error.
        sources = list(filter(fits_in_a_row, corpus.sources))
        with self.session.watched():
            frames = whole_file_frames(self.session.sql, sources, self.session.parallelism)
        return damage_by_file(
            FrameBatches[Any](self.session, frames, corpus.size, iter).reduce(step)
        )

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> FrameBatches[Any]:
        size, frames = sum(file.size for file in files), []
        if files:
            with self.session.watched():
                frame = read_parquet(self.session.sql, [file.location for file in files], schema)
            frames.append(frame.coalesce(self.session.parallelism.task_count(size)))
        return FrameBatches(self.session, frames, size, iter)

    def counted(self, packs: Sequence[Entry]) -> FrameBatches[CountedDocuments]:
        places = [pack.location for pack in packs]
        return replace(self.parquet(packs, PACK), prepare=unpacked_batches, packs=places)
