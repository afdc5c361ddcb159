"""`export`: write a run's vectors in other libraries' formats, or its model by itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import save_npz

from bowspark.engines.driver_files import Stored
from bowspark.errors import InputError
from bowspark.features.labels import RowLabels
from bowspark.lake.runs.exported import save_exported
from bowspark.lake.runs.store import open_run
from bowspark.lake.runs.stored_vectors import StoredVectors
from bowspark.lake.storage import arrow_location
from bowspark.pipeline.job import Planner, run_job
from bowspark.progress import Progress, Timed
from bowspark.report.notebook import Shown
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused


@dataclass(frozen=True)
class ExportResult(Timed):
    """What `export` wrote."""

    file: str
    # The path of a Parquet file with each row's id, label and split, in the same order.
    rows_file: str
    rows: int
    terms: int
    labels: list[Any]  # LIBSVM holds a label as its position here, and -1 for none.


@dataclass(frozen=True, repr=False)
class ExportedModel(Shown, Stored, Timed):
    """What `export --model` wrote. It can stand wherever a model's folder can."""

    _IN_REPR = ("folder", "bytes", "terms", "labels")

    folder: str  # Where the model was written.
    run: str  # The name of the run that it is from.
    bytes: int  # The size of the folder.
    terms: int  # The size of the vocabulary.
    labels: list[Any]  # The classes, sorted.

    def __fspath__(self) -> str:
        return self.folder


def export_model(model: str, folder: str, settings: Settings, progress: Progress) -> ExportedModel:
    """Write a run's model to a new folder, without its vectors or anything about its input."""
    refuse_unused(settings, "export")

    def work(planner: Planner) -> ExportedModel:
        run, target = open_run(planner.locate(model)), planner.locate(folder)
        progress.step("Exporting", "write")
        save_exported(run, target)
        size = sum(file.size for file in target.files())
        return ExportedModel(str(target), run.name, size, run.manifest.terms, run.manifest.labels)

    return run_job(settings, [model, folder], progress, work)


def export(model: str, file: str, settings: Settings, progress: Progress) -> ExportResult:
    """Write a run's vectors to one new file, and their rows to another beside it."""
    refuse_unused(settings, "export")
    suffix = Path(file).suffix.lower()
    if suffix not in (".npz", ".libsvm", ".svm"):
        raise InputError(
            f"Cannot tell the format of {file}. End its name in .npz or .libsvm, or give --model."
        )
    target, rows_target = arrow_location(file), arrow_location(f"{file}.rows.parquet")
    for location in (target, rows_target):
        if location.exists():
            raise InputError(f"{location} exists. Delete it, or choose another name.")

    def work(planner: Planner) -> ExportResult:
        stored = StoredVectors.of(open_run(planner.locate(model)))
        progress.step("Exporting", "write")
        whole = stored.whole() if suffix == ".npz" else None  # LIBSVM is written batch by batch.
        rows = whole.rows if whole else pa.concat_tables([part.rows for part in stored.batches()])
        row_labels = RowLabels.of(rows)
        labels = row_labels.classes()
        with target.create() as stream, rows_target.create() as rows_stream:
            pq.write_table(rows, rows_stream)
            if whole:
                save_npz(stream, whole.matrix, compressed=False)
            else:
                _write_libsvm(stream, stored, row_labels, labels)
        return ExportResult(
            str(target), str(rows_target), len(rows), stored.terms, labels.to_pylist()
        )

    return run_job(settings, [model], progress, work)


def _write_libsvm(
    stream: IO[bytes], stored: StoredVectors, labels: RowLabels, classes: pa.Array
) -> None:
    from sklearn.datasets import dump_svmlight_file

    are_lists, start = not labels.has_one_a_row(), 0
    targets = labels.indicator(classes) if are_lists else labels.class_numbers(classes)
    for part in stored.batches():
        own = targets[start : (start := start + len(part.rows))]
        dump_svmlight_file(part.matrix, own, stream, zero_based=False, multilabel=are_lists)
