"""Bring the training rows to a solver, for the classifiers other than Naive Bayes.

Rows are dealt into shards by the hash of their text. So each shard is like the whole, however the
files are sorted, and neither the engine nor the number of tasks changes the model. A corpus of one
shard is fitted on the driver. Of a larger one, each shard is fitted where the shuffle leaves it.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from math import ceil

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, offsets_of
from bowspark.engines.base import Batches, required
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.lake.storage import Location
from bowspark.machine import usable_cores
from bowspark.models.examples import ExampleParts, Examples
from bowspark.models.folds import FOLDS, Folds, OutOfFold, can_validate, fit_in_memory, scored_fold
from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer
from bowspark.models.solvers import Problem, ShardFits, work_of_a_pass
from bowspark.states import Composite

_SHARD_CELLS = 2**24
_SHARD_DUALS = 2**25  # The solver keeps a number for each row and class.
_LEAST_PART_CELLS = 20_000  # A smaller part of a shard costs more to make than to fit.
_MESSAGES = 8  # In which one shard goes to the driver, since Spark Connect limits their size.
_MOST_THREADS = 3  # Each holds a copy of its fold's rows, and its own weights.
_WORK_FOR_FOLDS = 250 * 10**6
_MOST_HELD_CELLS = 2_000_000
_FEW_ROWS_FOR_A_FOREST = 2_000
_MLLIB_ROWS = pa.schema({"label": pa.float64(), "weight": pa.float64(), "features": VECTOR})

Scorer = LinearScorer | ForestScorer


@dataclass(frozen=True)
class TrainingSize:
    """About how much there is to train on. It need not be exact."""

    rows: int
    cells: int  # The rows' stored counts.
    class_rows: Floats
    mean_weight: float = 1.0

    def folds(self, count: int, most_rows: float = np.inf) -> Folds:
        """Plan this many folds of the rows, of at most about `most_rows` in all."""
        plan = Folds.of(count, self.rows, self.class_rows, most_rows)
        return replace(plan, mean_weight=self.mean_weight)


@dataclass(frozen=True)
class Solved:
    """A fitted scorer, and how fits like it scored rows that they had not seen."""

    scorer: Scorer
    out_of_fold: OutOfFold


def solve(
    problem: Problem,
    rows: Batches[Examples],
    size: TrainingSize,
    *,
    validates: bool = False,
    scratch: Location | None = None,
) -> Solved:
    """Fit a scorer to the rows and, if it `validates`, score a bounded sample out of fold.

    MLlib may keep files in `scratch` while it grows a forest.
    """
    if problem.settings.classifier == "forest":
        return _forest(problem, rows, size, validates, scratch)
    shards = shard_count(size, problem.columns)
    if shards > 1:
        return _by_shards(problem, rows, shards, _cheap_fold(size), validates)
    affordable = _WORK_FOR_FOLDS // max(work_of_a_pass(size.cells, problem.columns), 1)
    folds = size.folds(min(max(affordable, 1), FOLDS) * validates)
    return _in_memory(problem, _gathered(rows), folds)


def shard_count(size: TrainingSize, columns: int) -> int:
    """Choose so many shards that each fits in memory: one, or else an even number for two cores."""
    needed = ceil(max(size.cells / _SHARD_CELLS, size.rows * columns / _SHARD_DUALS, 1))
    return needed if needed == 1 else needed + needed % 2


def _cheap_fold(size: TrainingSize) -> Folds:
    """Plan one fold that is small enough to bring to the driver."""
    most_rows = _MOST_HELD_CELLS * size.rows / max(size.cells, 1)
    return size.folds(1, most_rows)


def _gathered(rows: Batches[Examples]) -> Examples:
    """Bring all rows to the driver, in an order that no layout of the input changes."""
    messages = rows.reduce_by_key(partial(_dealt, _MESSAGES, None))
    parts = ExampleParts(
        [part for shard in required(messages or None).values() for part in shard.parts]
    )
    messages.clear()
    return parts.pop_all().distinct()


def _in_memory(problem: Problem, rows: Examples, folds: Folds) -> Solved:
    """Fit on all rows, and once more without each fold, on a few threads."""
    numbers, total = folds.numbers(rows), rows.copies.sum()

    def score(number: int) -> OutOfFold:
        held = numbers == number
        return scored_fold(problem, folds, rows.filter(held), rows.filter(~held))

    usable = [n for n in range(folds.count) if can_validate(rows.copies[numbers == n].sum(), total)]
    with ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool:
        final = pool.submit(fit_in_memory, problem, rows)
        scored = OutOfFold.joined(list(pool.map(score, usable)), problem.classes)
        return Solved(final.result(), scored)


@dataclass(frozen=True)
class _Shard:
    """The rows of one shard, or those that are held back from all shards to be validated on."""

    parts: list[Examples]
    is_held: bool

    def merge(self, other: "_Shard") -> "_Shard":
        self.parts.extend(other.parts)
        return self


@dataclass(frozen=True)
class _Finished(Composite):
    fits: ShardFits | None = None
    held: ExampleParts | None = None


def _by_shards(
    problem: Problem, rows: Batches[Examples], shards: int, fold: Folds, validates: bool
) -> Solved:
    """Merge the fits of all shards. The fold is scored by the others, and is then one of them."""
    finished = rows.reduce_buckets(partial(_dealt, shards, fold), partial(_finished, problem))
    fits, parts = required(finished).fits, required(finished).held
    scored = OutOfFold.empty(problem.classes)
    if parts:
        held = parts.pop_all().distinct()
        if fits and validates:
            scored = fold.scored(held, fits.scores(problem, held.vectors))
        own = ShardFits.of(problem, held)
        fits = fits.merge(own) if fits else own
    return Solved(required(fits).scorer(problem), scored)


def _finished(problem: Problem, shard: _Shard) -> _Finished:
    parts = ExampleParts(shard.parts)
    if shard.is_held:
        return _Finished(held=parts)
    return _Finished(ShardFits.of(problem, parts.pop_all().distinct()))


def _dealt(
    shards: int, fold: Folds | None, batches: Iterator[Examples]
) -> Iterator[tuple[int, _Shard]]:
    """Deal rows into shards, under their numbers. The fold's rows get the next number.

    Duplicates become one row first, or a text that is repeated without end would swell its shard.
    """
    for batch in _at_least(min(shards * _LEAST_PART_CELLS, _SHARD_CELLS), batches):
        numbers = _shard_numbers(batch.text_hashes, shards)
        if fold:
            numbers[fold.numbers(batch) >= 0] = shards
        distinct = batch.distinct_rows()
        numbers = numbers[distinct.rows]
        order, bounds = np.argsort(numbers), offsets_of(np.bincount(numbers))
        for number, (start, stop) in enumerate(pairwise(bounds)):
            if len(own := order[start:stop]):
                yield number, _Shard([batch.take_distinct(distinct.take(own))], number == shards)


def _shard_numbers(text_hashes: Ints, shards: int) -> Ints:
    """Choose each row's shard, by bits of the hash that no validation sample is drawn by."""
    return (text_hashes >> np.uint64(32)).astype(np.int64) % shards


def _at_least(cells: int, batches: Iterable[Examples]) -> Iterator[Examples]:
    """Join batches until each has this many cells, where a row counts as one more."""
    waiting, size = ExampleParts([]), 0
    for batch in batches:
        waiting.parts.append(batch)
        size += batch.vectors.nnz + len(batch)
        if size >= cells:
            size = 0
            yield waiting.pop_all()
    if size:
        yield waiting.pop_all()


def _forest(
    problem: Problem,
    rows: Batches[Examples],
    size: TrainingSize,
    validates: bool,
    scratch: Location | None,
) -> Solved:
    """Grow a forest with MLlib where there is one, and else with scikit-learn on the driver."""
    table = partial(_mllib_table, problem)
    mllib = rows.mllib(table, _MLLIB_ROWS)
    if mllib is None or problem.classes == 1:
        count = FOLDS if size.rows <= _FEW_ROWS_FOR_A_FOREST else 1
        return _in_memory(problem, _gathered(rows), size.folds(count * validates))
    scored = OutOfFold.empty(problem.classes)
    if validates:
        fold = _cheap_fold(size)
        parts = rows.total(lambda batch: ExampleParts([batch.filter(fold.numbers(batch) >= 0)]))
        held = required(parts).pop_all().distinct()
        if can_validate(held.copies.sum(), size.rows):
            others = rows.map(lambda batch: batch.filter(fold.numbers(batch) < 0))
            forest = required(others.mllib(table, _MLLIB_ROWS)).forest(problem, scratch)
            scored = fold.scored(held, forest.scores(held.vectors))
    return Solved(mllib.forest(problem, scratch), scored)


def _mllib_table(problem: Problem, rows: Examples) -> pa.Table:
    columns = (
        rows.classes.astype(float),
        rows.weights * problem.class_weights[rows.classes],
        vector_column(rows.vectors.astype(float)),
    )
    return pa.table(columns, _MLLIB_ROWS.names)
