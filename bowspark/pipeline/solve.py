"""Bring the training rows to a solver, for the classifiers other than Naive Bayes.

On the embedded engine one scikit-learn solver sees all rows. On Spark it is MLlib's solver where
that copes, and otherwise SGD on shards of the rows, whose weights are averaged after each round.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import ceil

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Mask
from bowspark.engines.base import Batches, required
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import Location
from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer
from bowspark.models.objective import Validation
from bowspark.models.sample import Sample, SampleParts, sample_weights, sampled
from bowspark.models.solvers import Problem
from bowspark.states import AnyOne, Total

_SHARD_CELLS = 10_000_000
_LEAST_SHARD_ROWS = 1_000
_ROUNDS = 4
# Past this, MLlib's L-BFGS spends its time moving dense coefficients.
_MOST_MLLIB_CELLS = 1_000_000
_VALIDATION_SHARE = 0.2
_MLLIB_ROWS = pa.schema({"label": pa.float64(), "weight": pa.float64(), "features": VECTOR})

Scorer = LinearScorer | ForestScorer


def solve(
    problem: Problem,
    terms: int,
    shards: int,
    scratch: Location | None,
    rows: Batches[Sample],
) -> Scorer:
    """Fit a scorer to the rows, with the solver that suits the engine and the problem."""
    name, mllib = problem.settings.classifier, rows.mllib(partial(_table, problem), _MLLIB_ROWS)
    if mllib is None or problem.classes == 1:
        solved = rows.reduce_buckets(partial(_sharded, 1), partial(_solved, problem))
        return required(solved).value
    if name == "forest" or (name == "logistic" and terms * problem.classes <= _MOST_MLLIB_CELLS):
        return mllib.classifier(problem, scratch)
    scorer = _averaged_round(problem, rows, shards, None)
    for _ in range(_ROUNDS - 1):
        scorer = _averaged_round(problem, rows, shards, scorer)
    return scorer


def solved_validation(
    solver: Callable[[Batches[Sample]], Scorer],
    rows: Batches[Sample],
    row_count: int,
    shares: Floats,
) -> Validation:
    """Score these shares of each class's rows by a second fit, which leaves them out."""
    shares = np.minimum(shares, _VALIDATION_SHARE)

    def is_held(part: Sample) -> Mask:
        return sampled(part.text_hashes, shares[part.classes])

    sample = required(rows.total(lambda part: SampleParts([part.filter(is_held(part))]))).whole()
    if not 0 < sample.copies.sum() <= row_count / 2:
        return Validation.empty()
    scores = solver(rows.map(lambda part: part.filter(~is_held(part)))).scores(sample.vectors)
    return Validation(scores, sample.classes, sample_weights(shares, sample.classes))


def shard_count(rows: int, cells: int, cores: int) -> int:
    """Choose enough shards that each fits in memory and, unless they would be tiny, each core."""
    return max(ceil(cells / _SHARD_CELLS), min(cores, rows // _LEAST_SHARD_ROWS), 1)


def _sharded(count: int, parts: Iterator[Sample]) -> Iterator[tuple[int, SampleParts]]:
    """Deal rows out by hash: averaging needs shards like the whole, and files are often sorted."""
    for part in parts:
        shards = (part.text_hashes >> np.uint64(32)) % np.uint64(count)
        for shard in np.unique(shards).tolist():
            yield shard, SampleParts([part.filter(shards == shard)])


def _solved(problem: Problem, parts: SampleParts) -> AnyOne[Scorer]:
    return AnyOne(problem.solve(parts.whole()))


def _averaged_round(
    problem: Problem, rows: Batches[Sample], shards: int, start: LinearScorer | None
) -> LinearScorer:
    total = rows.reduce_buckets(partial(_sharded, shards), partial(_descended, problem, start))
    sums = required(total).value
    return LinearScorer(np.ascontiguousarray(sums[2:] / sums[0]), sums[1] / sums[0])


def _descended(problem: Problem, start: LinearScorer | None, parts: SampleParts) -> Total[Floats]:
    """Run a round of SGD on one shard, and give its row count, bias and weights.

    The last two are multiplied by that count, so that the shards' results can be averaged.
    """
    rows = parts.whole()
    scorer = problem.descend(rows, start)
    stacked = np.vstack([np.ones(problem.classes), scorer.bias, scorer.weights])
    return Total(stacked * len(rows.classes))


def _table(problem: Problem, rows: Sample) -> pa.Table:
    columns = (
        rows.classes.astype(float),
        problem.class_weights[rows.classes],
        vector_column(rows.vectors),
    )
    return pa.table(columns, _MLLIB_ROWS.names)
