"""What every workflow starts with: settings, an engine, and its input."""

from collections.abc import Sequence
from types import TracebackType
from typing import Any

from bowspark.engines.base import Route
from bowspark.engines.choice import TABLE_PREFIX, engine_for_size, first_engine
from bowspark.errors import InputError
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.planning import plan_files
from bowspark.lake.inputs.where import parse_where
from bowspark.lake.storage import Location
from bowspark.progress import Progress
from bowspark.settings import InputSettings, Settings


class Job:
    def __init__(self, settings: Settings, paths: Sequence[Any], progress: Progress) -> None:
        """`paths` is all that the job will read or write, since that decides the engine."""
        if "" in paths:  # Usually a shell variable that was not set; it would mean this folder.
            raise InputError("One of the paths is empty. Give a file or a folder.")
        parse_where(settings.input.where)
        self.settings, self.progress = settings, progress
        self.engine = first_engine(settings.spark, paths, progress)

    def __enter__(self) -> "Job":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.engine.close()

    def locate(self, path: str) -> Location:
        return self.engine.locate(path)

    def open(
        self, inputs: Sequence[Any], wanted: Wanted, settings: InputSettings | None = None
    ) -> Corpus:
        settings = settings or self.settings.input
        if not any(path.startswith(TABLE_PREFIX) for path in inputs):
            return plan_files(inputs, self.locate, settings, wanted)
        if len(inputs) > 1:
            raise InputError("A table must be the only input. To add others, make a view of them.")
        return self.engine.open_table(inputs[0].removeprefix(TABLE_PREFIX), settings, wanted)

    def route(self, corpora: Sequence[Corpus], out: Location | None = None, size: int = 0) -> Route:
        """Settles the engine, now that the size of the input is known."""
        shards = [source.shard for corpus in corpora for source in corpus.sources]
        size += sum(shard.entry.size for shard in shards if shard.entry)
        self.engine = engine_for_size(self.engine, self.settings.spark, size, self.progress)
        return self.engine.route(corpora, out)
