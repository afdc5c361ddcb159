"""`audit`: find the labels that are likely wrong, and the rows that are most worth labelling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from bowspark.engines.driver_files import Stored
from bowspark.errors import InputError, listing
from bowspark.features.census import RowCounts
from bowspark.features.documents import WEIGHT
from bowspark.lake.count_cache import CountCache
from bowspark.lake.datasets.dataset import Dataset, StagedFile, opened_dataset
from bowspark.lake.datasets.ledger import Content, Contribution, DataFile, Ledger
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.ownership import claim
from bowspark.lake.sink import Sink
from bowspark.lake.storage import Location
from bowspark.pipeline.audit import DoubtfulRow, prepare_audit, write_audit
from bowspark.pipeline.destination import (
    Destination,
    opened_destination,
    output_names,
    read_output,
)
from bowspark.pipeline.job import Planner, run_job
from bowspark.pipeline.request import ready_for_tasks
from bowspark.progress import Progress, Timed
from bowspark.report.notebook import Shown
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused


@dataclass(frozen=True, repr=False)
class AuditResult(Shown, Stored, Timed):
    """What `audit` found, with the first rows of its two rankings."""

    _IN_REPR = ("out", "rows", "disagreements", "notes")

    out: str  # The folder or file that holds every row.
    engine: str  # `embedded` or `spark`.
    rows: RowCounts  # How many were `read`, `trained`, `unlabelled` and `empty`.
    classifier: dict[str, Any]  # Its `name`, and what validation chose for it.
    folds: int  # How many models were fitted, each without one part of the rows.
    disagreements: int  # The labelled rows for which the model would choose otherwise.
    likely_wrong: list[DoubtfulRow]  # The ten labelled rows that are most in doubt.
    worth_labelling: list[DoubtfulRow]  # The ten unlabelled rows that are most in doubt.
    irregular: dict[str, int]  # The rows that were malformed or filtered out, by reason.
    skipped_files: list[str]  # The damaged files that were left out.
    notes: list[str]  # What you should know about the input or the result.

    def to_pandas(self) -> Any:
        """Read every row: the labelled ones first, and in each group the most doubtful first."""
        frame = read_output(self.storage.locate(self.out))
        frame = frame.sort_values("doubt", ascending=False, kind="stable")
        return frame.iloc[frame["label"].isna().argsort(kind="stable")].reset_index(drop=True)


def audit(inputs: Sequence[Any], out: str, settings: Settings, progress: Progress) -> AuditResult:
    """Write an out-of-fold prediction and a doubt for every row, in place of an earlier audit."""
    refuse_unused(settings, "audit")
    settings = ready_for_tasks(settings)

    def work(planner: Planner) -> AuditResult:
        with opened_destination(planner, out, settings) as destination:
            keep, weight = settings.input.keep, settings.input.weight_col
            wanted = Wanted(label="needed", weight=weight, keep=keep, stores_counts=True)
            corpus = planner.open(inputs, wanted)
            destination.check_apart_from(corpus)
            claim(destination.folder, "audit", corpus.roots)
            with opened_dataset(destination.folder) as dataset:
                return _audit(planner, corpus, dataset, destination, settings)

    return run_job(settings, [*inputs, out], progress, work)


def _audit(
    planner: Planner, corpus: Corpus, dataset: Dataset, out: Destination, settings: Settings
) -> AuditResult:
    with dataset.locked():  # So that a refusal comes before the work.
        _replaceable_ledger(dataset, corpus, settings)
    job = planner.start([corpus], dataset.folder)
    prepared = prepare_audit(job, corpus, CountCache(dataset.scratch(), dataset.lease), settings)
    census, added = prepared.weighed.vocabulary.survey.census, prepared.auditor.schema()
    own = {name: name for name in ("label", WEIGHT) if name in corpus.schema.names}
    names = output_names(corpus, [*own, *added.names]) | own
    schema = pa.schema([*(field.with_name(names[field.name]) for field in corpus.schema), *added])
    sink = Sink(
        dataset.scratch() / "new", schema, corpus.partition_keys, corpus.writers_of_a_partition()
    )
    findings = write_audit(job, prepared, names, sink)
    files = _commit(dataset, sink, census.rows().read, corpus, settings)
    out.deliver(files, schema, corpus.partition_keys, _ranked)
    return AuditResult(
        out=str(out),
        engine=job.engine.name,
        rows=census.rows(),
        classifier=prepared.fitted.description,
        folds=len(prepared.auditor.fold_scorers),
        disagreements=findings.disagreements,
        likely_wrong=findings.labelled.rows,
        worth_labelling=findings.unlabelled.rows,
        irregular=census.irregular(),
        skipped_files=corpus.skipped,
        notes=[*corpus.notes, *prepared.weighed.vocabulary.notes, *prepared.fitted.notes],
    )


def _shape(corpus: Corpus) -> dict[str, str]:
    return {"input": ", ".join(sorted(corpus.names))}


def _replaceable_ledger(dataset: Dataset, corpus: Corpus, settings: Settings) -> Ledger:
    """Read what the folder holds, and refuse unless all of it may give way to this audit."""
    found = dataset.inventory()
    if found.unrecorded:
        raise InputError(
            f"{dataset.folder} holds files that its ledger does not record "
            f"({listing(found.unrecorded, 3)}). Delete them, or choose a new --out."
        )
    if (
        found.ledger.files
        and found.ledger.shape != _shape(corpus)
        and not settings.output.overwrite
    ):
        raise InputError(
            f"{dataset.folder} holds an audit of other input ({found.ledger.shape['input']}). Pass "
            "--overwrite to replace it, or choose a new --out."
        )
    return found.ledger


def _commit(
    dataset: Dataset, sink: Sink, rows: int, corpus: Corpus, settings: Settings
) -> list[Location]:
    """Make the staged rows the whole data set, since each doubt depends on all other rows."""
    written = sorted(dataset.staged(sink, rows), key=lambda named: named[0])
    with dataset.locked():
        old = _replaceable_ledger(dataset, corpus, settings)
        numbers = {contribution.number for contribution in old.contributions}
        new = Contribution(max(numbers, default=-1) + 1, [], "", Content(rows, None))
        staged = [
            StagedFile(
                name, file.entry.location, DataFile(file.entry.size, [(new.number, file.rows)])
            )
            for name, file in written
        ]
        dataset.commit(structs.replace(old, shape=_shape(corpus)), numbers, [new], staged, {})
    return [dataset.folder / name for name, _ in written]


def _ranked(rows: pa.Table) -> pa.Table:
    keys = pa.table({"unlabelled": rows["label"].is_null(), "doubt": rows["doubt"]})
    return rows.take(pc.sort_indices(keys, [("unlabelled", "ascending"), ("doubt", "descending")]))
