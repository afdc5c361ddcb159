"""What a workflow may ask of an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import pyarrow as pa

from bowspark.features.documents import CountedDocuments, Documents
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.storage import Entry, Location
from bowspark.settings import InputSettings, TextSettings

T = TypeVar("T")
U = TypeVar("U")

# A state is anything with `merge(other)`, which may reuse itself for the result.
Keyed = tuple[Hashable, Any]
States = dict[Any, Any]
# One task's work, from its batches to keyed states. It can run twice, so it has no other effects.
# It may give a key many times: the engine merges those before they leave the task.
Step = Callable[[Iterator[T]], Iterable[Keyed]]
WritingStep = Callable[[Iterator[T]], Iterable[Keyed | pa.Table]]
Then = Callable[[Any, Any], Keyed]


class Batches(ABC, Generic[T]):
    """Batches that are not read yet, spread over tasks."""

    size: int  # About how many bytes will be read.

    @abstractmethod
    def map(self, function: Callable[[T], U]) -> "Batches[U]": ...

    @abstractmethod
    def reduce(self, step: Step[T], then: Then | None = None) -> States:
        """Merge the states of each key, away from the driver.

        `then` turns each merged state into a new keyed state, and those are merged in turn.
        """

    @abstractmethod
    def write(self, step: WritingStep[T], sink: Sink) -> States:
        """Write the step's tables. States must be small, since every task's go to the driver."""

    def write_and_reduce(self, rows: Callable[[T], pa.Table], sink: Sink, step: Step[T]) -> States:
        """In one pass, where the engine can."""
        self.write(partial(map, rows), sink)
        return self.reduce(step)


class Route(Protocol):
    """A way for tasks to reach the files."""

    @property
    def name(self) -> str: ...

    @property
    def cores(self) -> int: ...

    @property
    def spark(self) -> Any:
        """The session, for MLlib's solvers. None on the embedded engine."""

    def documents(self, corpus: Corpus, text: TextSettings) -> Batches[Documents]:
        """In batches that suit the settings, on workers that have whatever data those need."""

    def damage(self, corpus: Corpus) -> dict[str, str]:
        """Read every file to its end, and say what is wrong with each one that is damaged."""

    def parquet(self, files: Sequence[Entry], schema: pa.Schema) -> Batches[pa.RecordBatch]: ...

    def counted(self, packs: Sequence[Entry]) -> Batches[CountedDocuments]: ...


class Engine(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str | None: ...

    def locate(self, path: str) -> Location: ...

    def open_table(self, table: Any, settings: InputSettings, wanted: Wanted) -> Corpus: ...

    def route(self, corpora: Sequence[Corpus], out: Location | None = None) -> Route: ...

    def close(self) -> None: ...


def merge_pair(first: Any, second: Any) -> Any:
    return first.merge(second)


def merge_into(states: States, more: Iterable[Keyed]) -> States:
    for key, state in more:
        states[key] = states[key].merge(state) if key in states else state
    return states
