"""`predict` and `transform`: rewrite the partitions whose input or model changed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from bowspark.engines.base import Keyed, States, merge_into
from bowspark.features.documents import KEPT, PARTITION, CountedDocuments
from bowspark.lake.digest import digest
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.dataset import Dataset, PartitionRecord
from bowspark.lake.outputs.leases import leased
from bowspark.lake.outputs.manifest import FileCounts
from bowspark.lake.outputs.ownership import claim
from bowspark.lake.outputs.run_store import Run, open_run
from bowspark.models.model import Model
from bowspark.progress import Progress
from bowspark.settings import Settings
from bowspark.workflows.counting import counted_afresh
from bowspark.workflows.drift import PartitionSummary, partition_totals
from bowspark.workflows.job import Job
from bowspark.workflows.outputs import Output


@dataclass(frozen=True)
class AppliedRows:
    """Of the partitions that were rewritten."""

    read: int
    empty: int
    invalid_utf8: int


@dataclass(frozen=True)
class ApplyResult:
    out: str
    model_run: str
    engine: str
    changed: bool
    files: FileCounts
    rows: AppliedRows
    partitions: list[PartitionSummary]
    notes: list[str]


def apply_model(
    model: str,
    inputs: Sequence[Any],
    out: str,
    make_output: Callable[[Model], Output],
    settings: Settings,
    progress: Progress,
) -> ApplyResult:
    with Job(settings, [model, *inputs, out], progress) as job:
        run = open_run(job.locate(model))
        loaded = run.model()
        output = make_output(loaded)
        own_columns = output.schema
        corpus = job.open(
            inputs, Wanted(keep=settings.input.keep, usual=run.manifest.inputs.columns)
        )
        folder = job.locate(out)
        claim(folder, output.command, corpus.roots)
        names = _output_names(corpus, own_columns)
        carried = [field.with_name(names[field.name]) for field in corpus.schema]
        schema = pa.schema([*carried, *own_columns, ("model_run", pa.string())])
        shape = {"columns": str(schema), "partition keys": str(corpus.partition_keys)}
        fingerprints = _fingerprints(corpus, run)

        with leased(folder) as lease:
            dataset = Dataset(folder, lease, shape | output.shape)
            try:
                dataset.clear_staging()
                done = dataset.up_to_date(fingerprints)
                stale = corpus.only(s for s in corpus.sources if s.folder not in done)
                fresh = []
                if stale.sources:
                    counted = counted_afresh(
                        job.route([stale], folder), stale, loaded.vectorizer.text
                    )
                    progress.step(
                        "Predicting" if output.command == "predict" else "Writing vectors"
                    )
                    sink = dataset.sink(schema, stale)
                    totals = counted.write(partial(_rows, loaded, output, names, run.name), sink)
                    fresh = [
                        PartitionSummary.of(f, totals.get(f)) for f in fingerprints if f not in done
                    ]
                    records = {
                        s.partition: PartitionRecord(fingerprints[s.partition], asdict(s))
                        for s in fresh
                    }
                    dataset.commit(sink, records)
            finally:
                with suppress(OSError):
                    dataset.clear_staging()

    kept = [
        replace(msgspec.convert(r.summary, PartitionSummary), changed=False) for r in done.values()
    ]
    return ApplyResult(
        out=str(folder),
        model_run=run.name,
        engine=job.engine.name,
        changed=bool(fresh),
        files=FileCounts(len(stale.sources), len(corpus.sources) - len(stale.sources)),
        rows=AppliedRows(
            *(sum(getattr(s, n) for s in fresh) for n in ("rows", "empty", "invalid_utf8"))
        ),
        partitions=sorted(fresh + kept, key=lambda summary: summary.partition),
        notes=corpus.notes,
    )


def _fingerprints(corpus: Corpus, run: Run) -> dict[str, str]:
    keys = defaultdict(list)
    for source in corpus.sources:
        keys[source.folder].append(source.key)
    model = (run.name, run.manifest.fingerprint)
    return {folder: digest(model, sorted(own)) for folder, own in keys.items()}


def _output_names(corpus: Corpus, own_columns: pa.Schema) -> dict[str, str]:
    """A kept column with the name of one of ours is renamed."""
    taken = {"id", "model_run", *own_columns.names}
    kept = {name: name.removeprefix(KEPT) for name in corpus.schema.names if name != "id"}
    return {"id": "id"} | {k: f"input_{n}" if n.lower() in taken else n for k, n in kept.items()}


def _rows(
    model: Model,
    output: Output,
    names: dict[str, str],
    run: str,
    batches: Iterator[CountedDocuments],
) -> Iterator[Keyed | pa.Table]:
    states: States = {}
    for batch in batches:
        known = model.vectorizer.vocabulary.project(batch.counts)
        made = output.table(known)
        merge_into(states, partition_totals(batch, known, made))
        columns = {new: batch.column(old) for old, new in names.items()}
        columns |= dict(zip(made.column_names, made.columns, strict=True))
        columns |= {"model_run": pa.repeat(run, len(batch)), PARTITION: batch.column(PARTITION)}
        yield pa.table(columns)
    yield from states.items()
