"""Batches that Spark reads, and that `mapInArrow` hands to our steps."""

import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pyarrow as pa
from pyspark import AccumulatorParam, StorageLevel, TaskContext
from pyspark.sql import DataFrame

from bowspark.engines.base import Batches, Keyed, States, Step, T, Then, U, WritingStep, merge_into
from bowspark.engines.spark.frame_inputs import spark_struct
from bowspark.engines.spark.frame_writing import frame_schema, with_keys, write_frame
from bowspark.engines.spark.jobs import carrying_errors
from bowspark.engines.spark.session import Session
from bowspark.errors import BowsparkError, DamagedCountsError, DamagedInputError
from bowspark.features.documents import CountedDocuments
from bowspark.lake.outputs.packs import PACK, unpacked
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.storage import Location

_FAILED_READ = re.compile("FAILED_READ_FILE|error while reading file|ParquetDecodingException")
_STATE = pa.schema({"key": pa.string(), "keyed": pa.binary()})


def state_row(keyed: Keyed) -> pa.RecordBatch:
    return pa.record_batch([[repr(keyed[0])], [pickle.dumps(keyed)]], schema=_STATE)


@dataclass(frozen=True)
class FrameBatches(Batches[T]):
    session: Session
    frames: list[DataFrame]
    size: int
    prepare: Callable[[Iterator[pa.RecordBatch]], Iterator[T]]
    packs: Sequence[Location] = ()

    def map(self, function: Callable[[T], U]) -> "FrameBatches[U]":
        prepare = self.prepare
        return FrameBatches(
            self.session, self.frames, self.size, lambda b: map(function, prepare(b)), self.packs
        )

    def reduce(self, step: Step[T], then: Then | None = None) -> States:
        prepare, session = self.prepare, self.session
        return self._run(
            lambda batches: map(state_row, merge_into({}, step(prepare(batches))).items()),
            _STATE,
            lambda frame: session.reduce_frame(frame, then, self.size),
        )

    def write(self, step: WritingStep[T], sink: Sink) -> States:
        prepare, columns, schema = self.prepare, sink.schema.names, frame_schema(sink)
        by_task = self.session.context.accumulator({}, _LatestByTask())

        def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            states: States = {}
            for item in step(prepare(batches)):
                if isinstance(item, pa.Table):
                    yield from with_keys(item, columns, schema)
                else:
                    merge_into(states, [item])
            task = TaskContext.get()
            by_task.add({task and task.partitionId(): states})

        def finish(frame: DataFrame) -> States:
            write_frame(frame, sink)
            return merge_into({}, (item for s in by_task.value.values() for item in s.items()))

        return self._run(rows, schema, finish)

    @contextmanager
    def cached_counts(
        self, count: Callable[[Iterator[T]], Iterator[pa.Table]]
    ) -> Iterator[Batches[CountedDocuments]]:
        """Packs on the executors' own disks, for work that has no folder."""
        prepare = self.prepare
        packs = self.mapped(
            lambda read: (b for t in count(prepare(read)) for b in t.to_batches()), PACK
        )
        try:
            yield FrameBatches(
                self.session, [packs.persist(StorageLevel.DISK_ONLY)], self.size, unpacked_batches
            )
        finally:
            packs.unpersist(blocking=True)

    def mapped(self, udf: Any, schema: pa.Schema) -> DataFrame:
        frames = (f.mapInArrow(carrying_errors(udf), spark_struct(schema)) for f in self.frames)
        return reduce(lambda first, second: first.union(second), frames)

    def _run(self, udf: Any, schema: pa.Schema, finish: Callable[[DataFrame], States]) -> States:
        if not self.frames:
            return {}
        try:
            with self.session.watched():
                return finish(self.mapped(udf, schema))
        except BowsparkError as error:
            if any(pack.parent.name in str(error.__cause__) for pack in self.packs):
                raise DamagedCountsError(str(error)) from error
            if _FAILED_READ.search(str(error.__cause__)):
                raise DamagedInputError(str(error)) from error
            raise


class _LatestByTask(AccumulatorParam[dict[Any, States]]):
    """A task that runs twice replaces its own states, so nothing is counted twice."""

    def zero(self, value: dict[Any, States]) -> dict[Any, States]:
        return {}

    def addInPlace(self, value1: dict[Any, States], value2: dict[Any, States]) -> dict[Any, States]:
        value1.update(value2)
        return value1


def unpacked_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[CountedDocuments]:
    return (documents for batch in batches for documents in unpacked(batch))
