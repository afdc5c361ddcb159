"""MLlib's solvers, fed from our batches."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyspark.ml.clustering import LDA
from pyspark.sql import DataFrame

from bowspark.engines.base import Batches, Engine, T
from bowspark.engines.direct import DirectBatches
from bowspark.engines.spark.engine import SparkEngine
from bowspark.engines.spark.frame_inputs import spark_struct
from bowspark.engines.spark.frames import FrameBatches
from bowspark.engines.spark.jobs import carrying_errors, watched
from bowspark.lake.spark_types import VECTOR
from bowspark.settings.schema import TopicSettings
from bowspark.text.buffers import Floats

_LDA_BATCH_ROWS = 1_000
_MOST_LDA_STEPS = 100


@contextmanager
def cached_frame(
    engine: Engine, batches: Batches[T], rows: Callable[[T], pa.Table], schema: pa.Schema
) -> Iterator[DataFrame]:
    """What `rows` makes of each batch, as a DataFrame that stays on the executors."""
    assert isinstance(engine, SparkEngine)
    tables = batches.map(rows)

    def as_batches(made: Iterator[pa.Table]) -> Iterator[pa.RecordBatch]:
        return (batch for table in made for batch in table.cast(schema).to_batches())

    with watched(engine.session.context, engine.progress):
        if isinstance(tables, FrameBatches):
            prepare = tables.prepare
            frame = tables.mapped(lambda read: as_batches(prepare(read)), schema)
        else:
            assert isinstance(tables, DirectBatches)
            tasks, read_task = tables.tasks, tables.reader()

            def run(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
                for number in (n for batch in numbers for n in batch["id"].to_pylist()):
                    yield from as_batches(read_task(tasks[number]))

            numbered = engine.session.sql.range(len(tasks), numPartitions=len(tasks))
            frame = numbered.mapInArrow(carrying_errors(run), spark_struct(schema))
        try:
            yield frame.cache()
        finally:
            frame.unpersist()


def fit_lda(
    engine: Engine,
    batches: Batches[T],
    rows: Callable[[T], pa.Table],
    documents: int,
    settings: TopicSettings,
) -> Floats:
    """Each topic's weight for each term."""
    share = min(1.0, max(_LDA_BATCH_ROWS / documents, settings.passes / _MOST_LDA_STEPS / 10))
    solver: Any = LDA(
        k=settings.count,
        seed=settings.seed,
        maxIter=_MOST_LDA_STEPS * settings.passes // TopicSettings().passes + 1,
        subsamplingRate=share,
        learningOffset=10.0,
        learningDecay=0.6,
        optimizeDocConcentration=False,
    )
    with cached_frame(engine, batches, rows, pa.schema({"features": VECTOR})) as frame:
        return solver.fit(frame).topicsMatrix().toArray().T.copy()
