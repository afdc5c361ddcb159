"""Run jobs on Spark, and choose between its direct and DataFrame routes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyspark
from pyspark.sql import DataFrame, SparkSession

from bowspark.engines.base import Keyed, Mllib, Route, States, Then
from bowspark.engines.choice import suits_arrow
from bowspark.engines.direct import DirectRoute, TaskTables, Work
from bowspark.engines.spark.connect import ConnectSession, is_connect, session_for
from bowspark.engines.spark.dataframe.read import spark_struct
from bowspark.engines.spark.dataframe.route import FrameRoute
from bowspark.engines.spark.hadoop import (
    default_scheme,
    hadoop_location,
    has_connector,
    location_in,
)
from bowspark.engines.spark.jobs import carrying_errors
from bowspark.engines.spark.probe import find_obstacle, read_proven_part, require, token_in
from bowspark.engines.spark.session import Session
from bowspark.engines.spark.solvers import MllibSolvers
from bowspark.engines.spark.tables import plan_table
from bowspark.engines.tasks import Parallelism, Task
from bowspark.errors import InputError
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.storage import (
    ArrowLocation,
    Location,
    arrow_location,
    is_arrow_reachable,
    scheme_of,
)
from bowspark.progress import Progress
from bowspark.settings import InputSettings, SparkSettings, TextSettings


class SparkEngine:
    """The engine that runs tasks on Spark."""

    name = "spark"
    version = pyspark.__version__

    def __init__(self, settings: SparkSettings, progress: Progress) -> None:
        self._settings = settings
        self.session = session_for(settings, progress)

    def locate(self, path: str) -> Location:
        """Find a path's filesystem. Without a scheme it is the session's default one."""
        if isinstance(self.session, ConnectSession):
            return _client_location(path)
        scheme = scheme_of(path)
        if scheme is None and not self.session.is_own_local:
            scheme = default_scheme(self.session.spark_context())
        if self._prefers_arrow(scheme):
            return arrow_location(path)
        return hadoop_location(self.session.spark_context(), path)

    def locate_small_file(self, url: str) -> Location:
        """Locate a URL that only the driver uses, before or after the job and its context."""
        if isinstance(self.session, ConnectSession):
            return _client_location(url)
        if self._prefers_arrow(scheme_of(url)):
            return arrow_location(url)
        jvm = self.session.jvm()
        if is_arrow_reachable(url) and not has_connector(jvm, url):
            return arrow_location(url)
        return location_in(jvm, url)

    def open_table(self, table: Any, settings: InputSettings, wanted: Wanted) -> Corpus:
        """Plan a catalog table, given by its name, or a DataFrame."""
        if is_connect(table) and not self.session.tables:  # A client may have several sessions.
            self.session = ConnectSession(self._settings, self.session.progress, table.sparkSession)
        with self.session.watched():
            return plan_table(self.session, table, settings, wanted)

    def route(self, corpora: Sequence[Corpus], out: Location | None = None) -> Route:
        """Choose a route, and say which and why."""
        route = self._choose_route(corpora, out)
        self.session.progress.remark(f"Taking the {route.name} route, since {route.reason}")
        return route

    def close(self) -> None:
        """Stop Spark, if this engine started it."""
        self.session.close()

    def _prefers_arrow(self, scheme: str | None) -> bool:
        if scheme in (None, "file"):
            return True
        if self._settings.io == "direct":
            return is_arrow_reachable(f"{scheme}:/")
        # The pyspark from pip has no connector for an object store, but pyarrow has.
        is_ours_to_choose = self.session.is_own_local and self._settings.io == "auto"
        return is_ours_to_choose and suits_arrow(self._settings, f"{scheme}:/")

    def _choose_route(self, corpora: Sequence[Corpus], out: Location | None) -> Route:
        """Let tasks open files themselves only if they are sure to see the same ones."""
        session, io = self.session, self._settings.io
        places = [root for corpus in corpora for root in corpus.roots] + ([out] if out else [])
        is_all_arrow = all(isinstance(place, ArrowLocation) for place in places)
        has_table = any(corpus.table is not None for corpus in corpora)
        if io == "dataframe":
            return FrameRoute(session, "spark.io asks for it")
        if io == "direct":
            if has_table or not is_all_arrow:
                raise InputError(
                    "spark.io=direct reaches only files on a shared disk, S3, GCS or Azure, and no "
                    "tables. Remove that setting."
                )
            return DirectRoute(_TaskRunner(session), "spark.io asks for it")
        if has_table:
            return FrameRoute(session)
        if is_all_arrow and session.is_local():
            return DirectRoute(_TaskRunner(session), "the tasks run on this machine")
        if obstacle := find_obstacle(session, corpora, out):
            return FrameRoute(session, obstacle)
        reason = "the executors reach the same files with pyarrow"
        return DirectRoute(_TaskRunner(session, out), reason, read_proven_part)


def locate_for(spark: SparkSession, path: str) -> Location | None:
    """Locate a path as the session would, or give None if it is for a Connect server to read."""
    if not is_connect(spark):
        return SparkEngine(SparkSettings(), Progress()).locate(path)
    return arrow_location(path) if scheme_of(path) in (None, "file") else None


def _client_location(path: str) -> Location:
    """Locate a path for a client of Spark Connect, which has only pyarrow."""
    if not is_arrow_reachable(path):
        raise InputError(
            f"Only the Spark Connect server could reach {path}, but the client lists the input and "
            "writes the model. Give a path on S3, GCS, Azure or a disk that both see, read the "
            "input as a table, or use spark-submit."
        )
    location = arrow_location(path)
    # On the DataFrame route the server is given this URL, and may have a connector only for s3a.
    return replace(location, origin="s3a:/") if scheme_of(path) == "s3a" else location


@dataclass(frozen=True)
class _TaskRunner:
    """Runs the direct route's tasks on Spark."""

    session: Session
    shared: Location | None = None  # A folder that each task must prove to share with the driver.

    def parallelism(self) -> Parallelism:
        return self.session.parallelism()

    def provide(self, text: TextSettings) -> None:
        self.session.ship_nltk_data(text)

    def reduce(self, tasks: list[Task], work: Work, then: Then | None, size: int) -> States:
        return self._proven(work, lambda proven: self.session.reduce(tasks, proven, then, size))

    def collect(self, tasks: list[Task], work: Work) -> States:
        return self._proven(work, lambda proven: self.session.collect(tasks, proven))

    def mllib(self, tasks: list[Task], tables: TaskTables, schema: pa.Schema) -> Mllib | None:
        if not self.session.has_mllib:
            return None

        def rows(numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for number in (n for batch in numbers for n in batch["id"].to_pylist()):
                for table in tables(tasks[number]):
                    yield from table.cast(schema).to_batches()

        def frame() -> DataFrame:
            numbered = self.session.spark_session().range(len(tasks), numPartitions=len(tasks))
            return numbered.mapInArrow(carrying_errors(rows), spark_struct(schema))

        return MllibSolvers(self.session, frame)

    def _proven(self, work: Work, run: Callable[[Work], States]) -> States:
        with token_in(self.shared) as token:

            def proven(task: Task) -> Iterable[Keyed]:
                require(token.obstacle() if token else None)
                return work(task)

            return run(proven if token else work)
