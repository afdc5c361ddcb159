"""Reach files from the driver alone, before or after a job: a config file, a summary, a result."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from bowspark.engines.choice import needs_spark
from bowspark.lake.storage import Location, arrow_location, scheme_of
from bowspark.progress import Progress
from bowspark.settings import SparkSettings


def locate_on_driver(path: str, settings: SparkSettings) -> Location:
    """Locate a URL with the clients that a job would use.

    A plain path is on this machine, even where Spark's default filesystem is not.
    """
    if scheme_of(path) in (None, "file") or not needs_spark(settings, [path]):
        return arrow_location(path)
    from bowspark.engines.spark.engine import SparkEngine  # Importing pyspark takes a while.

    return SparkEngine(settings, Progress()).locate_small_file(path)


def read_config(path: str, settings: SparkSettings) -> bytes:
    """Read a config file from any storage. A local one may be a pipe, which pyarrow cannot open."""
    file = locate_on_driver(path, settings) if scheme_of(path) else Path(path).expanduser()
    return file.read_bytes()


@dataclass(frozen=True)
class Storage:
    """How a job reached its files, so that its result can reach them again."""

    spark: SparkSettings = field(default_factory=SparkSettings)
    # The URL that the user gave for each location, which alone has its credentials and options.
    urls: dict[str, str] = field(default_factory=dict, repr=False)

    def url_of(self, path: str) -> str:
        """Spell a path that a result shows as the user would have, to reach it."""
        above = [known for known in self.urls if f"{path}/".startswith(f"{known}/")]
        if not above:
            return path
        root = max(above, key=len)
        start, *options = re.split(r"(?=\?\w+=)", self.urls[root], maxsplit=1)
        return "".join([start.rstrip("/"), path.removeprefix(root), *options])

    def locate(self, path: str) -> Location:
        """Locate a path that a result shows."""
        return locate_on_driver(self.url_of(path), self.spark)


class Stored:
    """A result that can open what its job wrote. `storage` is no field, so JSON never has it."""

    storage = Storage()

    def remember(self, storage: Storage) -> None:
        """Note how the job reached its files. The result's fields stay frozen."""
        vars(self)["storage"] = storage
