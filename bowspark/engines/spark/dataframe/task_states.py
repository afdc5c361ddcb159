"""Bring back the small states of tasks whose rows go elsewhere, each once though it ran twice."""

import pickle
from collections.abc import Callable
from typing import Any

import pyarrow as pa
from pyspark import AccumulatorParam
from pyspark.sql import DataFrame, Observation, functions

from bowspark.engines.base import States
from bowspark.engines.spark.session import Session

Action = Callable[[DataFrame], None]
ByTask = dict[Any, States]
_TASK_STATES = "bowspark_states"


class Accumulated:
    """Brings states back in an accumulator."""

    def __init__(self, session: Session, schema: pa.Schema) -> None:
        self.schema = schema
        self._by_task = session.spark_context().accumulator({}, _LatestByTask())

    def data(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return a batch of rows as it is to be written, which is unchanged."""
        return batch

    def report(self, by_task: ByTask) -> list[pa.RecordBatch]:
        """Add a task's states to the accumulator. No extra rows are needed for them."""
        self._by_task.add(by_task)
        return []

    def run(self, action: Action, frame: DataFrame) -> ByTask:
        """Run the action on the DataFrame, and return each task's states."""
        action(frame)
        return self._by_task.value


class InExtraRows:
    """Brings states back in rows of their own, which needs no SparkContext."""

    def __init__(self, schema: pa.Schema) -> None:
        fields = [field.with_nullable(True) for field in schema]
        self.schema = pa.schema([*fields, pa.field(_TASK_STATES, pa.binary())])

    def data(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Add to a batch of rows the column for states, filled with nulls."""
        columns = [*batch.columns, pa.nulls(len(batch), pa.binary())]
        return pa.record_batch(columns, schema=self.schema)

    def report(self, by_task: ByTask) -> list[pa.RecordBatch]:
        """Make the extra row that carries a task's pickled states."""
        row = {_TASK_STATES: pickle.dumps(by_task)}
        return [pa.RecordBatch.from_pylist([row], schema=self.schema)]

    def run(self, action: Action, frame: DataFrame) -> ByTask:
        """Run the action without the extra rows, and return the states that they carry."""
        observation = Observation()
        observed = frame.observe(observation, functions.collect_list(_TASK_STATES).alias("states"))
        action(self.data_rows(observed))
        return _unpickled(observation.get["states"])

    def collect(self, frame: DataFrame) -> ByTask:
        """Fetch the extra rows alone, and return the states that they carry."""
        return _unpickled([row[0] for row in frame.select(_TASK_STATES).dropna().collect()])

    def data_rows(self, frame: DataFrame) -> DataFrame:
        """Leave out the extra rows and their column."""
        return frame.where(functions.col(_TASK_STATES).isNull()).drop(_TASK_STATES)


def _unpickled(reports: list[bytes]) -> ByTask:
    return {task: own for report in map(pickle.loads, reports) for task, own in report.items()}


class _LatestByTask(AccumulatorParam[ByTask]):
    """Gathers each task's states. A task that runs twice replaces its own, so none count twice."""

    def zero(self, value: ByTask) -> ByTask:
        return {}

    def addInPlace(self, value1: ByTask, value2: ByTask) -> ByTask:
        value1.update(value2)
        return value1
