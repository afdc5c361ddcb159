"""Read back the vectors that a run has stored."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix, vstack

from bowspark.errors import InputError
from bowspark.lake.inputs.layout import WHOLE, Share
from bowspark.lake.runs.checksums import damage_error
from bowspark.lake.runs.store import Run
from bowspark.lake.spark_types import VECTOR, vector_matrix
from bowspark.lake.storage import Entry, Location

_BATCH_ROWS = 8_192


@dataclass(frozen=True)
class Vectors:
    """Document vectors in memory.

    `rows` has the `id`, `label` and `split` of each row of `matrix`.
    """

    rows: pa.Table  # An Arrow table that says which document each row is.
    matrix: csr_matrix  # A row for each document and a column for each term.


@dataclass(frozen=True)
class StoredVectors:
    """The Parquet files of a run's vectors, with their schema and the number of terms."""

    files: list[Entry]
    schema: pa.Schema
    terms: int

    @classmethod
    def of(cls, run: Run) -> "StoredVectors":
        """List a run's vector files, or raise if there are none or some are missing."""
        if run.has_deleted_vectors():
            raise InputError(
                f"The vectors of {run.folder} were deleted because of runs.keep_vectors. Its model "
                "still works, and `bowspark transform` makes vectors with it. For this command, "
                "give a run that has vectors, or train again (after `release`, if a rollback is "
                "pinned)."
            )
        found = (entry for entry in (run.folder / "vectors").files())
        files = sorted(
            (f for f in found if f.location.name.endswith(".parquet")),
            key=lambda f: f.location.path,
        )
        if files and not run.has_all_its_data():
            raise damage_error(run.folder / "vectors", "lacks some of its data")
        if not files:
            raise InputError(
                f"{run.folder} has no vectors. Use `train` or `vectorize`, with vectors on."
            )
        with files[0].location.open() as stream:
            schema = pq.read_schema(stream).remove_metadata()
        schema = schema.set(schema.get_field_index("features"), pa.field("features", VECTOR))
        return cls(files, schema, run.manifest.terms)

    @property
    def size(self) -> int:
        """The total size of the files, in bytes."""
        return sum(file.size for file in self.files)

    def batches(self) -> Iterator[Vectors]:
        """Read the vectors one batch at a time."""
        for file in self.files:
            for batch in read_batches(file.location):
                rows = pa.table(batch.drop_columns(["features", "norm"]))
                yield Vectors(rows, vector_matrix(batch["features"], self.terms))

    def whole(self) -> Vectors:
        """Read all the vectors into one matrix."""
        parts = list(self.batches())
        rows = pa.concat_tables([part.rows for part in parts])
        return Vectors(rows, vstack([part.matrix for part in parts], format="csr"))


def read_batches(file: Location, share: Share = WHOLE) -> Iterator[pa.RecordBatch]:
    """Read a share of one file of vectors, in batches."""
    with file.open() as stream:
        yield from share.of_parquet(stream, _BATCH_ROWS)
