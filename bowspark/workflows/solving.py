"""Step 4 for classifiers other than Naive Bayes: bring the training rows to a solver."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Batches, Keyed
from bowspark.features.sums import Total
from bowspark.lake.spark_types import vector_column
from bowspark.models.calibration import fit_temperature
from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer
from bowspark.models.sample import Sample, SampleParts, sampled
from bowspark.models.solvers import Problem

_SHARD_CELLS = 10_000_000
_LEAST_SHARD_ROWS = 1_000
_ROUNDS = 4
# Past this, MLlib's L-BFGS spends its time moving dense coefficients.
_MOST_MLLIB_CELLS = 1_000_000
_VALIDATION_SHARE = 0.2
Scorer = LinearScorer | ForestScorer


@dataclass(frozen=True)
class Solving:
    spark: Any  # The session, if the work is on Spark. Otherwise one solver sees all rows.
    problem: Problem
    terms: int
    shards: int

    def scorer(self, rows: Batches[Sample]) -> Scorer:
        problem, name = self.problem, self.problem.settings.classifier
        if self.spark is None or problem.classes == 1:
            return rows.reduce(
                partial(_sharded, 1), lambda key, parts: (key, problem.solve(parts.whole()))
            )[0]
        uses_mllib = name == "forest" or (
            name == "logistic" and self.terms * problem.classes <= _MOST_MLLIB_CELLS
        )
        if uses_mllib:
            from bowspark.engines.spark.solvers import fit_classifier

            return fit_classifier(self.spark, rows, partial(_table, problem), problem)
        scorer = None
        for _ in range(_ROUNDS):
            sums = rows.reduce(
                partial(_sharded, self.shards), partial(_descended, problem, scorer)
            )[0].value
            scorer = LinearScorer(np.ascontiguousarray(sums[2:] / sums[0]), sums[1] / sums[0])
        assert scorer is not None
        return scorer

    def temperature(self, rows: Batches[Sample], share: float) -> float:
        """From a second fit, without some rows on which to validate."""
        share = min(share, _VALIDATION_SHARE)
        held = rows.map(lambda part: part.filter(sampled(part.text_hashes, share)))
        validation = held.reduce(partial(_sharded, 1))
        if not validation or (sample := validation[0].whole()).copies.sum() > self.problem.rows / 2:
            return 1.0
        scorer = self.scorer(rows.map(lambda part: part.filter(~sampled(part.text_hashes, share))))
        return fit_temperature(scorer.scores(sample.vectors), sample.classes)


def shard_count(rows: int, cells: int, cores: int) -> int:
    return max(ceil(cells / _SHARD_CELLS), min(cores, rows // _LEAST_SHARD_ROWS), 1)


def _sharded(count: int, parts: Iterator[Sample]) -> Iterator[Keyed]:
    """By hash: averaging works only if each shard is like the whole, and files are often sorted."""
    for part in parts:
        shards = (part.text_hashes >> np.uint64(32)) % np.uint64(count)
        for shard in np.unique(shards).tolist():
            yield shard, SampleParts([part.filter(shards == shard)])


def _descended(
    problem: Problem, start: LinearScorer | None, key: Hashable, parts: SampleParts
) -> Keyed:
    rows = parts.whole()
    scorer = problem.descend(rows, start)
    return 0, Total(
        np.vstack([np.ones(problem.classes), scorer.bias, scorer.weights]) * len(rows.classes)
    )


def _table(problem: Problem, rows: Sample) -> pa.Table:
    columns = (
        rows.classes.astype(float),
        problem.class_weights[rows.classes],
        vector_column(rows.vectors),
    )
    return pa.table(columns, ["label", "weight", "features"])
