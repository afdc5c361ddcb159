"""Run our steps through `mapInArrow`, on rows that Spark reads and writes."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, starmap
from typing import Any, Generic

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, functions

from bowspark.arrays import grouped_by_size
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
from bowspark.engines.spark.columns import coded_name
from bowspark.engines.spark.dataframe.read import (
    Decoder,
    fits_in_a_row,
    input_frames,
    read_parquet,
    spark_struct,
    whole_file_frames,
)
from bowspark.engines.spark.dataframe.task_states import Accumulated, ByTask, InExtraRows
from bowspark.engines.spark.dataframe.write import RowWriter
from bowspark.engines.spark.dataframe.write_files import FileWriter, file_row
from bowspark.engines.spark.internals import is_failed_read
from bowspark.engines.spark.jobs import carrying_errors
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.solvers import MllibSolvers
from bowspark.errors import BowsparkError, DamagedCountsError, DamagedInputError
from bowspark.features.documents import Documents
from bowspark.lake.count_packs import PackFile
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.reading import evenly_batched
from bowspark.lake.sink import Sink
from bowspark.lake.storage import Entry, Location
from bowspark.settings import TextSettings
from bowspark.states import Total
from bowspark.text.analyzer import batch_bytes
from bowspark.text.decoding import as_texts

_Arrow = Iterator[pa.RecordBatch]
_NumberedUdf = Callable[[int, _Arrow], _Arrow]  # It is told which of the frames it reads.
STATE = pa.schema({"key": pa.string(), "keyed": pa.binary()})
_SIZES = "bowspark_sizes"  # The key of a state that no step gives.
_STATES_FOLDER = "_states"
_STATE_FILE_BYTES = 2**25
_FEW_TASKS = 16
_FIRST_ROWS, _FIRST_BYTES = 200, 2_000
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

    def first_texts(self, corpus: Corpus) -> pa.Array | None:
        """Fetch the starts of a table's first texts."""
        if corpus.table is None:
            return None
        text = functions.col(coded_name(corpus.sources[0].columns["text"]))
        start = functions.substring(text.cast("string").cast("binary"), 1, _FIRST_BYTES)
        with self.session.watched():
            rows = input_frames(self.session, corpus)[0].select(start).take(_FIRST_ROWS)
        return as_texts([bytes(row[0] or b"") for row in rows])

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
    has_few_tasks: bool = False  # If so, a reducer has room for all the states of its keys at once.

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "FrameBatches[U]":
        prepare = self.prepare
        return FrameBatches(
            self.session,
            self.frames,
            self.size,
            lambda b: chain.from_iterable(map(function, prepare(b))),
            self.packs,
            self.has_few_tasks,
        )

    def _reduce(self, step: Step[T, K, S], then: Then | None) -> States:
        session = self.session

        def finish(states: DataFrame) -> States:
            if self.has_few_tasks:
                return _reduced_in_frames(
                    states, then, session.parallelism().reducer_count(self.size)
                )
            return session.reduce_frame(states, then, self.size)

        return self._with_states(step, finish)

    def collect(self, step: Step[T, K, S]) -> dict[K, S]:
        """Merge the step's states on the driver. They must be small, as every task's go there."""
        return self._with_states(step, _collected)

    def _with_states(self, step: Step[T, K, S], finish: Callable[[DataFrame], States]) -> States:
        """Make a DataFrame with a row for each key of each task, and have `finish` merge them."""
        work = self._task_work(step)

        def rows(_: int, batches: _Arrow) -> _Arrow:
            return map(state_row, merge_into({}, work(batches)).items())

        return self._run(rows, STATE, finish)

    def write(self, step: WritingStep[T, K, S], sink: Sink) -> dict[K, S]:
        writer = FileWriter.of(sink) or RowWriter.of(sink)
        by_task = (
            Accumulated(self.session, writer.schema)
            if self.session.has_accumulators
            else InExtraRows(writer.schema)
        )
        write = partial(by_task.run, partial(writer.write, sink=sink))
        return self._run_writing(step, writer.batches, by_task, write)

    def write_and_reduce(
        self, tables: Callable[[T], Iterable[pa.Table]], sink: Sink, step: Step[T, K, S]
    ) -> dict[K, S]:
        """Write the states as files beside the rows, and reduce those in the place of a new pass.

        They may be too large for the driver. Spark commits them with the rows, so each counts once.
        """
        if (writer := FileWriter.of(sink)) is None:
            return super().write_and_reduce(tables, sink, step)
        session, folder = self.session, sink.folder / _STATES_FOLDER

        def both(batches: Iterator[T]) -> Iterator[Keyed | pa.Table]:
            for batch in batches:
                yield from tables(batch)
                yield from step(iter([batch]))

        work = self._task_work(both)

        def files(_: int, batches: _Arrow) -> _Arrow:
            states: States = {}
            yield from writer.batches(_tables(work(batches), states))
            rows = map(state_row, (states.popitem() for _ in range(len(states))))
            for group in grouped_by_size(rows, _STATE_FILE_BYTES):
                yield file_row(STATE, _STATES_FOLDER, [*map(pa.table, group)], compressed=False)

        def finish(frame: DataFrame) -> States:
            writer.write(frame, sink)
            if not (stored := [entry.location for entry in folder.files()]):
                return {}
            states = read_parquet(session.spark_session(), stored, STATE)
            merged = session.reduce_frame(states, None, self.size)
            folder.delete()
            return merged

        return self._run(files, writer.schema, finish)

    @contextmanager
    def keep(self, step: WritingStep[T, K, S], schema: pa.Schema) -> Iterator["KeptTables[K, S]"]:
        """Keep the step's tables on the executors' disks, for work that has no folder.

        Where the session refuses that, as a serverless one does, every reading runs the step again.
        """
        by_task = InExtraRows(schema)
        frames: list[DataFrame] = []

        def sized(batches: Iterator[T]) -> Iterator[Any]:
            for item in step(batches):
                if isinstance(item, pa.Table):
                    sizes = Counter({name: item[name].nbytes for name in schema.names})
                    yield _SIZES, Total(sizes)
                yield item

        def encode(tables: Iterator[pa.Table]) -> _Arrow:
            return (batch for table in tables for batch in table.to_batches())

        def fill(frame: DataFrame) -> ByTask:
            with suppress(PySparkException):
                kept.callback(frame.persist(StorageLevel.DISK_ONLY).unpersist, blocking=True)
            frames.append(by_task.data_rows(frame))
            return by_task.collect(frame)

        with ExitStack() as kept:
            states = self._run_writing(sized, encode, by_task, fill)
            sizes = states.pop(_SIZES, Total(Counter())).value
            yield KeptTables(self.session, frames, sizes, states)

    def _run_writing(
        self,
        step: WritingStep[T, Any, Any],
        encode: Callable[[Iterator[pa.Table]], _Arrow],
        by_task: Accumulated | InExtraRows,
        use: Callable[[DataFrame], ByTask],
    ) -> States:
        """Make a DataFrame of the step's encoded tables, use it, and merge the tasks' states."""
        work = self._task_work(step)

        def rows(frame_number: int, batches: _Arrow) -> _Arrow:
            states: States = {}
            yield from map(by_task.data, encode(_tables(work(batches), states)))
            # Since Spark 4.1, one task of a union may read a partition of each of its frames.
            task = TaskContext.get()
            yield from by_task.report({(frame_number, task and task.partitionId()): states})

        def finish(frame: DataFrame) -> States:
            return merge_into({}, (item for own in use(frame).values() for item in own.items()))

        return self._run(rows, by_task.schema, finish)

    def mllib(self, rows: Callable[[T], pa.Table], schema: pa.Schema) -> Mllib | None:
        if not self.session.has_mllib:
            return None
        return MllibSolvers(self.session, partial(self._frame_of, rows, schema))

    def _frame_of(self, rows: Callable[[T], pa.Table], schema: pa.Schema) -> DataFrame:
        prepare = self.prepare

        def udf(_: int, read: _Arrow) -> _Arrow:
            return (b for batch in prepare(read) for b in rows(batch).cast(schema).to_batches())

        return self._united(udf, schema)

    def _task_work(self, step: WritingStep[T, Any, Any]) -> Callable[[_Arrow], Iterable[Any]]:
        """Make the function from a task's Arrow batches to what the step gives for them.

        Workers may keep it between tasks, so it must hold no accumulator: those belong to one task.
        """
        prepare = self.prepare
        return self.session.loaded_once(lambda batches: step(prepare(batches)))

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


def _reduced_in_frames(states: DataFrame, then: Then | None, reducers: int) -> States:
    """Merge the states of a few tasks without an RDD.

    In a caller's session an RDD gets Python workers of its own, which take longer to start than
    this takes to run.
    """

    def merged(batches: _Arrow) -> _Arrow:
        own = merge_into({}, (pickle.loads(k.as_buffer()) for b in batches for k in b["keyed"]))
        return map(state_row, (merge_into({}, starmap(then, own.items())) if then else own).items())

    by_key = states.repartition(reducers, "key")
    return _collected(by_key.mapInArrow(carrying_errors(merged), states.schema))


def _collected(states: DataFrame) -> States:
    return merge_into({}, (pickle.loads(row["keyed"]) for row in states.collect()))


def _tables(items: Iterable[Keyed | pa.Table], states: States) -> Iterator[pa.Table]:
    """Yield a step's tables, and merge what else it gives into `states`."""
    for item in items:
        if isinstance(item, pa.Table):
            yield item
        else:
            merge_into(states, [item])


@dataclass(frozen=True)
class KeptTables(Generic[K, S]):
    """A step's tables as the executors keep them, and the states that the step gave."""

    session: Session
    frames: list[DataFrame]
    column_bytes: Mapping[str, int]
    states: dict[K, S]

    def read(self, schema: pa.Schema) -> Batches[pa.RecordBatch]:
        """Read these columns, in as many tasks as suit their size."""
        size = sum(self.column_bytes[name] for name in schema.names)
        tasks = self.session.parallelism().task_count(size)
        frames = [frame.select(*schema.names).coalesce(tasks) for frame in self.frames]
        return FrameBatches(self.session, frames, size, iter, has_few_tasks=tasks <= _FEW_TASKS)
