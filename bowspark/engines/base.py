"""Define what the pipeline may ask of an engine: to read, map, reduce by key and write batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Generic, Protocol, TypeVar

import pyarrow as pa

from bowspark.arrays import Floats
from bowspark.errors import DamagedCountsError
from bowspark.features.documents import Documents
from bowspark.lake.count_packs import PackFile
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.sink import Sink
from bowspark.lake.storage import Entry, Location
from bowspark.models.forest import ForestScorer
from bowspark.models.solvers import Problem
from bowspark.settings import InputSettings, TextSettings
from bowspark.settings.schema import TopicSettings
from bowspark.states import State

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K", bound=Hashable)
S = TypeVar("S", bound=State)
R = TypeVar("R", bound=State)

# One task's work, from its batches to states under keys. It can run twice, so it has no other
# effects. It may give a key many times: the engine merges those states before they leave the task.
Step = Callable[[Iterator[T]], Iterable[tuple[K, S]]]
WritingStep = Callable[[Iterator[T]], Iterable[tuple[K, S] | pa.Table]]

# Inside an engine, states are only moved and merged, so there their own types are not followed.
Keyed = tuple[Hashable, State]
States = dict[Any, Any]
Then = Callable[[Any, Any], Keyed]


class Mllib(Protocol):
    """MLlib's solvers, ready to run on some rows."""

    def forest(self, problem: Problem, scratch: Location | None) -> ForestScorer:
        """Fit on `label`, `weight` and `features`. Executors must be able to write in `scratch`."""

    def topics(self, documents: int, settings: TopicSettings) -> Floats:
        """Fit LDA on the counts in `features`, and give each topic's weight for each term."""


class Batches(ABC, Generic[T]):
    """Batches that are not read yet, spread over tasks."""

    size: int  # About how many bytes will be read.

    @abstractmethod
    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Batches[U]":
        """Replace each batch by those that a function makes of it, whenever they are read."""

    def map(self, function: Callable[[T], U]) -> "Batches[U]":
        """Apply a function to each batch, whenever the batches are read."""
        return self.flat_map(lambda batch: (function(batch),))

    def total(self, state_of: Callable[[T], S]) -> S | None:
        """Merge the states of all batches. Return None if there is no batch."""
        return self.reduce_by_key(lambda batches: ((0, state_of(b)) for b in batches)).get(0)

    def reduce_by_key(self, step: Step[T, K, S]) -> dict[K, S]:
        """Merge the states that the step gives for each key."""
        return self._reduce(step, None)

    def reduce_buckets(self, step: Step[T, int, S], finish: Callable[[S], R]) -> R | None:
        """Merge each bucket's states, `finish` it where it is, and merge only what that leaves."""
        return self._reduce(step, lambda _, state: (0, finish(state))).get(0)

    @abstractmethod
    def write(self, step: WritingStep[T, K, S], sink: Sink) -> dict[K, S]:
        """Write the step's tables. States must be small, since every task's go to the driver."""

    def write_rows(self, rows: Callable[[T], pa.Table], sink: Sink) -> None:
        """Write the table that `rows` makes of each batch."""
        self.write(lambda batches: map(rows, batches), sink)

    def write_and_reduce(
        self, tables: Callable[[T], Iterable[pa.Table]], sink: Sink, step: Step[T, K, S]
    ) -> dict[K, S]:
        """Write each batch's tables and do `reduce_by_key`, in one pass where the engine can."""
        self.flat_map(tables).write(iter, sink)
        return self.reduce_by_key(step)

    @abstractmethod
    def mllib(self, rows: Callable[[T], pa.Table], schema: pa.Schema) -> Mllib | None:
        """Offer MLlib the table that `rows` makes of each batch. None if the engine lacks it."""

    @abstractmethod
    def _reduce(self, step: Step[T, K, S], then: Then | None) -> States:
        """Merge each key's states away from the driver, and then those that `then` makes."""


class Route(Protocol):
    """A way for tasks to reach the files."""

    @property
    def name(self) -> str:
        """The route's name, as summaries show it."""

    @property
    def reason(self) -> str:
        """Why this route was taken, as a clause."""

    def cores(self) -> int:
        """Count the tasks that can run at once."""

    def documents(self, corpus: Corpus, text: TextSettings) -> Batches[Documents]:
        """Read a corpus in batches that suit the settings, and send the data that they need."""

    def first_texts(self, corpus: Corpus) -> pa.Array | None:
        """Fetch a few texts of a corpus that only the engine reads. None for any other corpus."""

    def damage(self, corpus: Corpus) -> dict[str, str]:
        """Read every file to its end, and say what is wrong with each one that is damaged."""

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> Batches[pa.RecordBatch]:
        """Read Parquet files that we wrote."""

    def packs(
        self, files: Sequence[PackFile], schema: pa.Schema, tasks: int | None = None
    ) -> Batches[pa.RecordBatch]:
        """Read these columns of stored counts, in at most so many tasks if that is given."""


class Engine(Protocol):
    """Something that runs tasks: this process, or Spark."""

    @property
    def name(self) -> str:
        """The engine's name, as summaries show it."""

    @property
    def version(self) -> str | None:
        """The version of Spark, or None for the embedded engine."""

    def locate(self, path: str) -> Location:
        """Find out which filesystem a path is on."""

    def open_table(self, table: Any, settings: InputSettings, wanted: Wanted) -> Corpus:
        """Plan a catalog table, given by its name, or a DataFrame."""

    def route(self, corpora: Sequence[Corpus], out: Location | None = None) -> Route:
        """Choose how tasks are to reach this input and this output."""

    def close(self) -> None:
        """Stop whatever the engine started."""


def required(state: T | None) -> T:
    """Return the result of a pass over rows that an earlier pass has already found."""
    if state is None:
        raise DamagedCountsError("The stored counts went missing during the job.")
    return state


def merge_pair(first: S, second: S) -> S:
    """Merge two states."""
    return first.merge(second)


def merge_into(states: dict[K, S], more: Iterable[tuple[K, S]]) -> dict[K, S]:
    """Merge more states into those of the same key, in place."""
    for key, state in more:
        states[key] = states[key].merge(state) if key in states else state
    return states
