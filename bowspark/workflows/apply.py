"""`predict` and `transform`: rewrite the partitions whose input or model changed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from bowspark.engines.base import Keyed
from bowspark.features.documents import KEPT, PARTITION, CountedDocuments
from bowspark.features.irregular import irregular_sums, irregular_totals
from bowspark.lake.digest import digest
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.dataset import Piece, opened_dataset
from bowspark.lake.outputs.manifest import FileCounts
from bowspark.lake.outputs.ownership import claim
from bowspark.lake.outputs.run_store import open_run
from bowspark.lake.storage import arrow_location
from bowspark.models.model import Model
from bowspark.progress import Progress
from bowspark.settings import Settings
from bowspark.settings.schema import PredictSettings
from bowspark.workflows.counting import counted_afresh
from bowspark.workflows.dataset_result import DatasetResult, WrittenRows
from bowspark.workflows.drift import PartitionSummary, partition_totals
from bowspark.workflows.job import Job, run_job
from bowspark.workflows.outputs import Output


@dataclass(frozen=True)
class ApplyResult(DatasetResult):
    model_run: str
    partitions: list[PartitionSummary]

    def to_pandas(self) -> Any:
        """The whole data set, in memory."""
        out = arrow_location(self.out)
        return pq.read_table(out.native, filesystem=out.filesystem).to_pandas()


def apply_model(
    model: str,
    inputs: Sequence[Any],
    out: str,
    make_output: Callable[[Model, PredictSettings], Output],
    settings: Settings,
    progress: Progress,
) -> ApplyResult:
    work = partial(_apply, model, inputs, out, make_output)
    return run_job(settings, [model, *inputs, out], progress, work)


def _apply(
    model: str,
    inputs: Sequence[Any],
    out: str,
    make_output: Callable[[Model, PredictSettings], Output],
    job: Job,
) -> ApplyResult:
    run = open_run(job.locate(model))
    output = make_output(run.model(), job.settings.predict)
    corpus = job.open(
        inputs, Wanted(keep=job.settings.input.keep, usual=run.manifest.inputs.columns)
    )
    folder = job.locate(out)
    claim(folder, output.command, corpus.roots)
    names = _output_names(corpus, output.schema)
    carried = [field.with_name(names[field.name]) for field in corpus.schema]
    schema = pa.schema([*carried, *output.schema, ("model_run", pa.string())])
    shape = {"columns": str(schema), "partition keys": str(corpus.partition_keys)} | output.shape
    recipe = (run.name, run.manifest.fingerprint, shape, output.options)
    fingerprints = {
        f: digest(recipe, own.fingerprint) for f, own in corpus.grouped(lambda s: s.folder).items()
    }

    fresh, totals = [], {}
    with opened_dataset(folder, shape) as dataset:
        dataset.check_shape(fingerprints)
        done = {f: p for f, p in dataset.pieces().items() if p.fingerprint == fingerprints.get(f)}
        stale = corpus.only(source for source in corpus.sources if source.folder not in done)
        if stale.sources:
            route = job.route([stale], folder)
            counted = counted_afresh(route, stale, output.model.vectorizer.text)
            job.progress.step("Predicting" if output.command == "predict" else "Writing vectors")
            sink = dataset.sink(schema, corpus.partition_keys, stale)
            totals = counted.write(partial(_rows, output, names, run.name), sink)
            fresh = [PartitionSummary.of(f, totals.get(f)) for f in fingerprints if f not in done]
            pieces = {s.partition: Piece(fingerprints[s.partition], asdict(s)) for s in fresh}
            dataset.commit(sink, pieces, replaced=pieces)

    kept = [
        msgspec.convert(p.summary | {"changed": False}, PartitionSummary) for p in done.values()
    ]
    return ApplyResult(
        out=str(folder),
        model_run=run.name,
        engine=job.engine.name,
        changed=bool(fresh),
        files=FileCounts(stale.files, corpus.files - stale.files),
        rows=WrittenRows(
            *(sum(getattr(s, n) for s in fresh) for n in ("rows", "empty", "invalid_utf8"))
        ),
        irregular=irregular_totals(totals[None]) if totals else {},
        skipped_files=corpus.skipped,
        partitions=sorted(fresh + kept, key=lambda summary: summary.partition),
        notes=corpus.notes,
    )


def _output_names(corpus: Corpus, own_columns: pa.Schema) -> dict[str, str]:
    """A kept column with the name of one of ours is renamed."""
    taken = {"id", "model_run", *own_columns.names}
    kept = {name: name.removeprefix(KEPT) for name in corpus.schema.names if name != "id"}
    return {"id": "id"} | {k: f"input_{n}" if n.lower() in taken else n for k, n in kept.items()}


def _rows(
    output: Output,
    names: dict[str, str],
    run: str,
    batches: Iterator[CountedDocuments],
) -> Iterator[Keyed | pa.Table]:
    for batch in batches:
        known = output.model.vectorizer.vocabulary.project(batch.counts)
        made = output.table(known)
        yield from partition_totals(batch, known, made)
        yield None, irregular_sums(batch.irregular)
        columns = {new: batch.column(old) for old, new in names.items()}
        columns |= dict(zip(made.column_names, made.columns, strict=True))
        columns |= {"model_run": pa.repeat(run, len(batch)), PARTITION: batch.column(PARTITION)}
        yield pa.table(columns)
