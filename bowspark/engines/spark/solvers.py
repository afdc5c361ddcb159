"""Fit MLlib's topic model and random forest on our batches."""

import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from bowspark.arrays import Floats
from bowspark.engines.spark.dataframe.read import spark_url
from bowspark.engines.spark.hadoop import hadoop_location
from bowspark.engines.spark.session import Session, is_local_master
from bowspark.lake.runs.mllib_files import read_trees
from bowspark.lake.storage import Location, arrow_location
from bowspark.models.forest import ForestScorer
from bowspark.models.solvers import Problem
from bowspark.settings.schema import TopicSettings

_LDA_BATCH_ROWS = 1_000
_MOST_LDA_STEPS = 100
_DEEPEST_TREE = 30  # MLlib's limit.


@dataclass(frozen=True)
class MllibSolvers:
    """Runs MLlib on one DataFrame. `pyspark.ml` is slow to import, so each method does that."""

    session: Session
    make_frame: Callable[[], DataFrame]

    def topics(self, documents: int, settings: TopicSettings) -> Floats:
        """Fit topics with MLlib's online LDA, and give each topic's weight for each term."""
        from pyspark.ml.clustering import LDA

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
        with self._cached() as frame:
            return solver.fit(frame).topicsMatrix().toArray().T.copy()

    def forest(self, problem: Problem, scratch: Location | None) -> ForestScorer:
        """Fit MLlib's random forest, and copy it into a scorer of ours."""
        with self._cached() as frame:
            # MLlib would otherwise count the classes itself, and miss one that has no row here.
            classes = {"ml_attr": {"type": "nominal", "num_vals": problem.classes}}
            rows = frame.withMetadata("label", classes)
            return _forest(rows, problem, self._new_folder(scratch))

    @contextmanager
    def _cached(self) -> Iterator[DataFrame]:
        with self.session.watched():
            frame = self.make_frame().cache()
            try:
                yield frame
            finally:
                frame.unpersist()

    def _new_folder(self, scratch: Location | None) -> Location:
        """Name a temporary folder that both the driver and the executors reach."""
        name, context = f"bowspark-forest-{uuid.uuid4().hex}", self.session.spark_context()
        if is_local_master(str(context.master)):
            return arrow_location(tempfile.gettempdir()) / name
        return scratch / name if scratch else hadoop_location(context, name)


def _forest(rows: DataFrame, problem: Problem, folder: Location) -> ForestScorer:
    from pyspark.ml.classification import RandomForestClassifier

    forest = RandomForestClassifier(
        numTrees=problem.settings.trees,
        maxDepth=_DEEPEST_TREE,
        maxBins=8,
        weightCol="weight",
        seed=0,
    )
    try:  # Saving is the only public way to its nodes.
        forest.fit(rows).write().save(spark_url(folder))
        return ForestScorer.of(read_trees(folder))
    finally:
        folder.delete()
