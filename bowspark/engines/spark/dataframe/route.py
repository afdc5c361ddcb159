"""Run our steps through `mapInArrow`, on rows that Spark reads and writes."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import AccumulatorParam, StorageLevel, TaskContext
from pyspark.sql import DataFrame, Observation, functions

from bowspark.engines.base import (
    Batches,
    K,
    Keyed,
    Mllib,
    S,
    States,
    Step,
    T,
    Then,
    U,
    WritingStep,
    merge_into,
)
from bowspark.engines.direct import damage_by_file, damage_in
from bowspark.engines.spark.dataframe.read import (
    Decoder,
    fits_in_a_row,
    input_frames,
    read_parquet,
    spark_struct,
    whole_file_frames,
)
from bowspark.engines.spark.dataframe.write import frame_schema, with_keys, write_frame
from bowspark.engines.spark.internals import is_failed_read
from bowspark.engines.spark.jobs import carrying_errors
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.solvers import MllibSolvers
from bowspark.errors import BowsparkError, DamagedCountsError, DamagedInputError
from bowspark.features.documents import CountedDocuments, Documents
from bowspark.lake.count_packs import PACK, WHOLE_BLOCKS, PackFile, packed
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.reading import evenly_batched
from bowspark.lake.sink import Sink
from bowspark.lake.storage import Entry, Location
from bowspark.settings import TextSettings
from bowspark.text.analyzer import batch_bytes

_Arrow = Iterator[pa.RecordBatch]
_NumberedUdf = Callable[[int, _Arrow], _Arrow]  # It is told which of the frames it reads.
STATE = pa.schema({"key": pa.string(), "keyed": pa.binary()})
_TASK_STATES = "bowspark_states"
_USUAL_BYTES_FOR_A_CORE = 2**26  # A table does not say how large it is.


@dataclass(frozen=True)
class FrameRoute:
    """The route on which Spark opens every file."""

    session: Session
    reason: str = "only Spark reads a table or a DataFrame"
    name = "dataframe"

    def cores(self) -> int:
        return self.session.parallelism().cores

    def documents(self, corpus: Corpus, text: TextSettings) -> "FrameBatches[Documents]":
        """Read a corpus as documents, in batches that suit the settings."""
        self.session.ship_nltk_data(text)
        decoder, batch = Decoder(corpus), batch_bytes(text)
        with self.session.watched():
            frames = input_frames(self.session, corpus)
        size = corpus.size or self.cores() * _USUAL_BYTES_FOR_A_CORE
        return FrameBatches(
            self.session, frames, size, lambda read: evenly_batched(batch, decoder.documents(read))
        )

    def damage(self, corpus: Corpus) -> dict[str, str]:
        """Find every damaged file with our own readers, since Spark's stop at the first."""
        decoder = Decoder(corpus)

        def step(batches: Iterator[pa.RecordBatch]) -> Iterator[Keyed]:
            gathered: dict[int, pa.Buffer] = {}
            for source, opener in (s for b in batches for s in decoder.whole_sources(b, gathered)):
                yield from damage_in(source, decoder.read(source, opener))

        # Damage in a larger file is still reported, by Spark's own error.
        sources = list(filter(fits_in_a_row, corpus.sources))
        with self.session.watched():
            frames = whole_file_frames(self.session, sources)
        return damage_by_file(
            FrameBatches[Any](self.session, frames, corpus.size, iter).reduce_by_key(step)
        )

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> "FrameBatches[Any]":
        """Read these columns of Parquet files that we wrote."""
        return self._own_files(files, schema, None)

    def packs(
        self, files: Sequence[PackFile], schema: pa.Schema, tasks: int | None = None
    ) -> "FrameBatches[Any]":
        """Read these columns of the counts that an earlier pass stored."""
        places = [file.location for file in files]
        return replace(self._own_files(files, schema, tasks), packs=places)

    def _own_files(
        self, files: Sequence[Entry | PackFile], schema: pa.Schema, tasks: int | None
    ) -> "FrameBatches[Any]":
        size, frames = sum(file.size for file in files), []
        if files:
            with self.session.watched():
                frame = read_parquet(
                    self.session.spark_session(), [file.location for file in files], schema
                )
            frames.append(frame.coalesce(tasks or self.session.parallelism().task_count(size)))
        return FrameBatches(self.session, frames, size, iter)


def state_row(keyed: Keyed) -> pa.RecordBatch:
    """Pickle a keyed state as one row of a DataFrame."""
    return pa.record_batch([[repr(keyed[0])], [pickle.dumps(keyed)]], schema=STATE)


@dataclass(frozen=True)
class FrameBatches(Batches[T]):
    """DataFrames, and the function that turns their Arrow batches into ours inside a task."""

    session: Session
    frames: list[DataFrame]
    size: int
    prepare: Callable[[Iterator[pa.RecordBatch]], Iterator[T]]
    packs: Sequence[Location] = ()

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "FrameBatches[U]":
        prepare = self.prepare
        return FrameBatches(
            self.session,
            self.frames,
            self.size,
            lambda b: chain.from_iterable(map(function, prepare(b))),
            self.packs,
        )

    def _reduce(self, step: Step[T, K, S], then: Then | None) -> States:
        prepare, session = self.prepare, self.session
        return self._run(
            lambda _, batches: map(state_row, merge_into({}, step(prepare(batches))).items()),
            STATE,
            lambda frame: session.reduce_frame(frame, then, self.size),
        )

    def write(self, step: WritingStep[T, K, S], sink: Sink) -> dict[K, S]:
        prepare, columns, schema = self.prepare, sink.schema.names, frame_schema(sink)
        by_task = (_Accumulated if self.session.has_accumulators else _Observed)(
            self.session, schema
        )

        def rows(frame_number: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            states: States = {}
            for item in step(prepare(batches)):
                if isinstance(item, pa.Table):
                    yield from map(by_task.data, with_keys(item, columns, schema))
                else:
                    merge_into(states, [item])
            # Since Spark 4.1, one task of a union may read a partition of each of its frames.
            task = TaskContext.get()
            yield from by_task.report({(frame_number, task and task.partitionId()): states})

        def finish(frame: DataFrame) -> States:
            reported = by_task.write(frame, sink).values()
            return merge_into({}, (item for states in reported for item in states.items()))

        return self._run(rows, by_task.schema, finish)

    def mllib(self, rows: Callable[[T], pa.Table], schema: pa.Schema) -> Mllib | None:
        if not self.session.has_mllib:
            return None
        return MllibSolvers(self.session, partial(self._frame_of, rows, schema))

    @contextmanager
    def cached_counts(
        self, count: Callable[[T], CountedDocuments]
    ) -> Iterator[Batches[CountedDocuments]]:
        """Count once and keep the counts on the executors' disks, for work without a folder."""
        packs = self._frame_of(lambda batch: packed(count(batch)), PACK)
        try:
            kept = [packs.persist(StorageLevel.DISK_ONLY)]
            rows = FrameBatches[pa.RecordBatch](self.session, kept, self.size, iter)
            yield rows.flat_map(WHOLE_BLOCKS.unpacked)
        finally:
            packs.unpersist(blocking=True)

    def _frame_of(self, rows: Callable[[T], pa.Table], schema: pa.Schema) -> DataFrame:
        prepare = self.prepare

        def udf(_: int, read: _Arrow) -> _Arrow:
            return (b for batch in prepare(read) for b in rows(batch).cast(schema).to_batches())

        return self._united(udf, schema)

    def _united(self, udf: _NumberedUdf, schema: pa.Schema) -> DataFrame:
        frames = (
            frame.mapInArrow(carrying_errors(partial(udf, number)), spark_struct(schema))
            for number, frame in enumerate(self.frames)
        )
        return reduce(lambda first, second: first.union(second), frames)

    def _run(
        self, udf: _NumberedUdf, schema: pa.Schema, finish: Callable[[DataFrame], States]
    ) -> States:
        if not self.frames:
            return {}
        try:
            with self.session.watched():
                return finish(self._united(udf, schema))
        except BowsparkError as error:
            if any(pack.parent.name in str(error.__cause__) for pack in self.packs):
                raise DamagedCountsError(str(error)) from error
            if is_failed_read(str(error.__cause__)):
                raise DamagedInputError(str(error)) from error
            raise


class _Accumulated:
    """Brings back the states of tasks that write, in an accumulator."""

    def __init__(self, session: Session, schema: pa.Schema) -> None:
        self.schema = schema
        self._by_task = session.spark_context().accumulator({}, _LatestByTask())

    def data(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return a batch of rows as it is to be written, which is unchanged."""
        return batch

    def report(self, by_task: dict[Any, States]) -> list[pa.RecordBatch]:
        """Add a task's states to the accumulator. No extra rows are needed for them."""
        self._by_task.add(by_task)
        return []

    def write(self, frame: DataFrame, sink: Sink) -> dict[Any, States]:
        """Write the DataFrame to the sink, and return each task's states."""
        write_frame(frame, sink)
        return self._by_task.value


class _Observed:
    """Brings back the states of tasks that write, in rows that are observed and then dropped."""

    def __init__(self, _: Session, schema: pa.Schema) -> None:
        fields = [field.with_nullable(True) for field in schema]
        self.schema = pa.schema([*fields, pa.field(_TASK_STATES, pa.binary())])

    def data(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Add to a batch of rows the column for states, filled with nulls."""
        columns = [*batch.columns, pa.nulls(len(batch), pa.binary())]
        return pa.record_batch(columns, schema=self.schema)

    def report(self, by_task: dict[Any, States]) -> list[pa.RecordBatch]:
        """Make the extra row that carries a task's pickled states."""
        row = {_TASK_STATES: pickle.dumps(by_task)}
        return [pa.RecordBatch.from_pylist([row], schema=self.schema)]

    def write(self, frame: DataFrame, sink: Sink) -> dict[Any, States]:
        """Write the DataFrame without the extra rows, and return the states that they carry."""
        observation, states = Observation(), functions.col(_TASK_STATES)
        observed = frame.observe(observation, functions.collect_list(states).alias("states"))
        write_frame(observed.where(states.isNull()).drop(_TASK_STATES), sink)
        reports = map(pickle.loads, observation.get["states"])
        return {task: own for report in reports for task, own in report.items()}


class _LatestByTask(AccumulatorParam[dict[Any, States]]):
    """Gathers each task's states. A task that runs twice replaces its own, so none count twice."""

    def zero(self, value: dict[Any, States]) -> dict[Any, States]:
        return {}

    def addInPlace(self, value1: dict[Any, States], value2: dict[Any, States]) -> dict[Any, States]:
        value1.update(value2)
        return value1
