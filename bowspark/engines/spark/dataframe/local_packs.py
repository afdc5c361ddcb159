"""Keep a fit's counts in temporary files, where Spark's tasks run on the driver's own machine.

The counts then never enter the JVM. The driver's threads make the later passes over them, each of
which takes less time than Spark needs to plan and start a job.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkFiles

from bowspark.engines.base import Batches, K, Keyed, S, T, WritingStep
from bowspark.engines.direct import DirectRoute
from bowspark.engines.embedded import EmbeddedEngine
from bowspark.engines.spark.dataframe.route import FrameBatches
from bowspark.engines.spark.session import Session
from bowspark.engines.tasks import Parallelism
from bowspark.lake.count_packs import PackFile
from bowspark.lake.storage import arrow_location
from bowspark.states import Total


@dataclass(frozen=True)
class LocalPacks(Generic[K, S]):
    """A step's packs in files on this machine, and the states that the step gave."""

    route: DirectRoute
    column_bytes: dict[Path, dict[str, int]]  # Of each file, which holds one block.
    states: dict[K, S]

    def read(self, schema: pa.Schema) -> Batches[pa.RecordBatch]:
        """Read these columns on the driver's threads."""
        files = [
            PackFile(arrow_location(str(file)), sum(sizes[name] for name in schema.names), 1)
            for file, sizes in self.column_bytes.items()
        ]
        return self.route.packs(files, schema)


class _SessionThreads(EmbeddedEngine):
    """The embedded engine, on no more cores than the session was given."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.progress)
        self._most_cores = session.parallelism().cores

    def parallelism(self) -> Parallelism:
        return Parallelism(min(super().parallelism().cores, self._most_cores))


def can_keep_locally(session: Session) -> bool:
    """Tell whether tasks share the driver's disk, and may write there what is not encrypted."""
    if not session.is_local():
        return False
    encrypts = session.spark_context().getConf().get("spark.io.encryption.enabled") or ""
    return encrypts.strip().lower() != "true"


@contextmanager
def keep_locally(
    batches: FrameBatches[T], step: WritingStep[T, K, S]
) -> Iterator[LocalPacks[K, S]]:
    """Have the tasks write the step's packs into a folder that is deleted afterwards."""
    # Spark's own folder is on the disk that was chosen for it, and goes when the JVM ends.
    with tempfile.TemporaryDirectory(
        prefix="bowspark-counts-", dir=SparkFiles.getRootDirectory(), ignore_cleanup_errors=True
    ) as folder:
        states: dict[Any, Any] = batches.collect(partial(_into_files, Path(folder), step))
        sizes = {key: states.pop(key).value for key in [*states] if isinstance(key, Path)}
        route = DirectRoute(_SessionThreads(batches.session), "the tasks ran on this machine")
        yield LocalPacks(route, sizes, states)


def _into_files(folder: Path, step: WritingStep[T, K, S], batches: Iterator[T]) -> Iterator[Keyed]:
    """Write each table as a file, and give its columns' sizes as a state under its path.

    Spark collects the states of one attempt at each task, so what another one wrote is not read.
    """
    for item in step(batches):
        if isinstance(item, pa.Table):
            file = folder / f"{uuid4().hex}.parquet"
            pq.write_table(
                item, file, compression="none", use_dictionary=False, write_statistics=False
            )
            sizes = Total(Counter({name: item[name].nbytes for name in item.column_names}))
            yield file, sizes
        else:
            yield item
