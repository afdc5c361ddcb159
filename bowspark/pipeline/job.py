"""Start a job: find its input, choose its engine, and retry if the input changes or is damaged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from bowspark.engines.base import Engine, Route
from bowspark.engines.choice import QUERY_PREFIX, TABLE_PREFIX, is_table, needs_spark, spark_pays
from bowspark.engines.driver_files import Storage, Stored
from bowspark.engines.embedded import EmbeddedEngine
from bowspark.errors import BowsparkError, ChangedInputError, DamagedInputError, InputError
from bowspark.lake.inputs.accounting import check_unchanged
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus, StoredScans, TableInput
from bowspark.lake.inputs.planning import plan_files, plan_memory
from bowspark.lake.inputs.sources import damage_error
from bowspark.lake.inputs.where import parse_where, today, with_dates
from bowspark.lake.storage import Location, scheme_of
from bowspark.progress import Progress, Timed
from bowspark.settings import InputSettings, Settings

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """The engine and route on which a job's steps run, and the progress to which they report.

    None of them changes while it runs.
    """

    engine: Engine
    route: Route
    progress: Progress


class Planner:
    """Finds a command's input and output, and then starts its job on the engine that suits them."""

    def __init__(self, settings: Settings, paths: Sequence[Any], progress: Progress) -> None:
        """Choose the engine that lists the files.

        `paths` is all that the command reads or writes, since only Spark reaches some.
        """
        # Usually a shell variable that was not set; it would mean this folder.
        if any(isinstance(path, str) and not path for path in paths):
            raise InputError("One of the paths is empty. Give a file or a folder.")
        parse_where([*settings.input.where, *settings.input.test_where])
        self._today = today()
        self._settings, self._progress = settings, progress
        self._scans = StoredScans()
        self._opened: list[Corpus] = []
        self._damaged: dict[str, str] = {}
        self._urls: dict[str, str] = {}
        self._spark: Engine | None = None
        is_for_spark = needs_spark(settings.spark, paths)
        # The engine that lists the files. A larger job may `start` on Spark all the same.
        self.finder = self._spark_engine() if is_for_spark else EmbeddedEngine(progress)

    def __enter__(self) -> "Planner":
        return self

    def __exit__(self, *failure: object) -> None:
        if self._spark:
            self._spark.close()

    def locate(self, path: str) -> Location:
        """Find out which filesystem a path is on."""
        location = self.finder.locate(path)
        if location.origin and scheme_of(path):
            self._urls[str(location)] = path
        return location

    def storage(self) -> Storage:
        """Describe how this job has reached its files."""
        has_spark = self.finder is self._spark
        spark = replace(self._settings.spark, engine="spark" if has_spark else "embedded")
        return Storage(spark, self._urls)

    def keep_scans_in(self, out: str) -> None:
        """Have the job's output folder remember a table's snapshot, so the next needs no scan."""
        self._scans = StoredScans(self.locate(out))

    def open(
        self, inputs: Sequence[Any], wanted: Wanted, settings: InputSettings | None = None
    ) -> Corpus:
        """List and check the input, and choose its columns. No row is read yet."""
        settings = settings or self._settings.input
        settings = replace(settings, where=with_dates(settings.where, self._today))
        is_asked = settings.partition_by and "input.partition_by" in self._settings.direct
        if is_asked and not any(map(is_table, inputs)):
            raise InputError(
                "Here --partition-by is for sql:, table: and Spark's DataFrames. Files keep their "
                "own key=value folders: remove it, or partition them with `bowspark ingest`."
            )
        if all(isinstance(given, str) and not is_table(given) for given in inputs):
            corpus = plan_files(inputs, self.locate, settings, wanted, self._damaged, self._scans)
            self._opened.append(corpus)
            return corpus
        if len(inputs) > 1:
            raise InputError(
                "A table must be the only input. To add others, join them in sql:QUERY."
            )
        if not is_table(given := inputs[0]):
            return plan_memory(given, settings, wanted)
        table = self._table_input(given) if isinstance(given, str) else given
        return self.finder.open_table(table, settings, wanted)

    def _table_input(self, given: str) -> TableInput:
        if given.startswith(TABLE_PREFIX):
            return TableInput(given.removeprefix(TABLE_PREFIX), False, self._scans)
        query = given.removeprefix(QUERY_PREFIX)
        if query.startswith("@"):
            # The driver's disk comes first, since spark-submit's --files puts a file there.
            local = Path(query[1:]).expanduser()
            file = local if local.is_file() else self.locate(query[1:])
            try:
                query = file.read_bytes().decode("utf-8-sig")
            except (OSError, UnicodeDecodeError) as error:
                raise InputError(
                    f"Cannot read the query in {file} ({error}). Give sql:@ a file of SQL in UTF-8."
                ) from None
        return TableInput(query, True, self._scans)

    def start(
        self,
        corpora: Sequence[Corpus],
        out: Location | None = None,
        *,
        more_bytes: int = 0,
        preferred: str | None = None,
    ) -> Job:
        """Choose the engine and the route for this work. No JVM starts until a step needs it.

        Where the choice is ours, the `preferred` engine is taken whatever the size of the input.
        """
        sources = [source for corpus in corpora for source in corpus.sources]
        size = more_bytes + sum(entry.size for source in sources for entry in source.entries)
        moves = spark_pays(self._settings.spark, size, preferred)
        engine = self._spark_engine() if moves else self.finder
        return Job(engine, engine.route(corpora, out), self._progress)

    def attempt(self, work: Callable[["Planner"], Result]) -> Result:
        """Do work that reads input. If the input changes meanwhile, plan again and retry once."""
        try:
            result = self._without_damaged_files(work)
        except ChangedInputError:
            self._progress.step("The input changed; starting again", "plan")
            self._opened, self._damaged = [], {}
            result = self._without_damaged_files(work)
        self._scans.save()
        return result

    def _without_damaged_files(self, work: Callable[["Planner"], Result]) -> Result:
        """Do the work, and do it again if damaged files turn up that may be skipped."""
        try:
            return work(self)
        except DamagedInputError:
            try:
                if not self._find_all_damage():
                    raise
            finally:  # A file that was replaced while it was read only looks damaged.
                self._check_unchanged()
        except BowsparkError as error:
            # Spark's own reader, and that of single documents, fail so on a file that has gone.
            if type(error) in (BowsparkError, InputError):
                self._check_unchanged()
            raise
        return work(self)

    def _find_all_damage(self) -> bool:
        """After one file has failed in a scan, find all that would. `open` then leaves them out."""
        self._progress.step("A file is damaged; checking them all", "plan")
        for corpus in self._opened:
            self._damaged |= self.start([corpus]).route.damage(corpus)
        if self._damaged and not self._settings.input.skip_damaged:
            raise damage_error(self._damaged)
        return bool(self._damaged)

    def _check_unchanged(self) -> None:
        for corpus in self._opened:
            check_unchanged(corpus)

    def _spark_engine(self) -> Engine:
        from bowspark.engines.spark.engine import SparkEngine  # Importing pyspark takes a while.

        self._spark = self._spark or SparkEngine(self._settings.spark, self._progress)
        return self._spark


def run_job(
    settings: Settings, paths: Sequence[Any], progress: Progress, work: Callable[[Planner], Result]
) -> Result:
    """Do a command's work with a planner, stop any Spark session that it started, and time it."""
    with Planner(settings, paths, progress) as planner:
        result = planner.attempt(work)
        progress.step(None, "finish")
    if isinstance(result, Timed):
        result.seconds.update(progress.seconds())
    if isinstance(result, Stored):
        result.remember(planner.storage())
    return result
