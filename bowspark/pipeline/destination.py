"""Send a command's rows where `--out` says: to a data set, or through one into a single file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bowspark.errors import InputError
from bowspark.features.documents import KEPT
from bowspark.lake.datasets.single_file import (
    names_a_single_file,
    read_single_file,
    write_single_file,
)
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.partitions import parse_partition
from bowspark.lake.sink import stored_rows
from bowspark.lake.storage import ArrowLocation, Location, arrow_location
from bowspark.pipeline.job import Planner
from bowspark.settings import Settings


@dataclass(frozen=True)
class Destination:
    """The data set that tasks write, and the single file to make of it, if one was asked for."""

    folder: Location
    file: Location | None = None

    def __str__(self) -> str:
        return str(self.file or self.folder)

    def check_apart_from(self, corpus: Corpus) -> None:
        """Refuse a file that is the input, or that the next run would take for a part of it."""
        for root in corpus.roots:
            if self.file and root.contains(self.file):
                raise InputError(
                    f"--out {self.file} overlaps the input {root}. Choose a file elsewhere, so "
                    "that output is never mixed with input."
                )

    def deliver(
        self,
        files: Sequence[Location],
        schema: pa.Schema,
        partition_keys: Sequence[str],
        ordered: Callable[[pa.Table], pa.Table] | None = None,
    ) -> None:
        """Join the data set's files into the single file, with their partitions as columns."""
        if self.file is None:
            return
        keys = [key for key in partition_keys if key not in schema.names]
        tables: Iterable[pa.Table] = self._rows(files, keys)
        if ordered and files:
            tables = [ordered(pa.concat_tables(tables))]
        write_single_file(self.file, [*schema.names, *keys], tables)

    def _rows(self, files: Sequence[Location], keys: Sequence[str]) -> Iterator[pa.Table]:
        for file in files:
            partition = parse_partition(file.parent.below(self.folder))
            for rows in stored_rows(file):
                for key in keys:
                    value = pa.scalar(partition.get(key), pa.string())
                    rows = rows.append_column(key, pa.repeat(value, len(rows)))
                yield rows


@contextmanager
def opened_destination(planner: Planner, out: str, settings: Settings) -> Iterator[Destination]:
    """Give `--out` itself or, for a single file, a hidden folder beside it that is then removed."""
    target = planner.locate(out)
    if not names_a_single_file(target):
        planner.keep_scans_in(out)
        yield Destination(target)
        return
    flags = settings.output
    # A config file that the nightly jobs share may have the last two, which do no harm here.
    is_asked = not settings.direct.isdisjoint(("output.only_new", "output.drop_missing"))
    if flags.append or (is_asked and (flags.only_new or flags.drop_missing)):
        raise InputError(
            f"{target} is written whole each time, so --append, --only-new and --drop-missing "
            "cannot work. Give --out a folder."
        )
    # A file has no ledger, so nothing shows that it is ours, or that nobody has edited it.
    if target.exists() and not flags.overwrite:
        raise InputError(
            f"{target} exists. Pass --overwrite to replace it, or choose another name."
        )
    scratch = target.temporary()
    try:
        yield Destination(scratch, target)
    finally:
        scratch.delete()


def output_names(corpus: Corpus, own_columns: Iterable[str]) -> dict[str, str]:
    """Name the columns that pass through. One that has the name of one of ours is renamed."""
    taken = {"id", *own_columns}
    kept = {name: name.removeprefix(KEPT) for name in corpus.schema.names if name != "id"}
    return {"id": "id"} | {k: f"input_{n}" if n.lower() in taken else n for k, n in kept.items()}


def read_output(out: Location) -> Any:
    """Read a whole data set, or a single file, into a pandas table."""
    if names_a_single_file(out):
        return read_single_file(out)
    if isinstance(out, ArrowLocation):
        return pq.read_table(out.native, filesystem=out.filesystem).to_pandas()
    # Only Hadoop reaches it. From a copy, pyarrow gives the partition folders their usual types.
    with TemporaryDirectory() as folder:
        copy = arrow_location(folder)
        for file in out.files():
            name = file.location.below(out)
            if not any(part.startswith(("_", ".")) for part in name.split("/")):
                (copy / name).write_bytes(file.location.read_bytes())
        return read_output(copy)
