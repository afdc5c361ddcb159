"""`ingest`: add files of any format to a partitioned Parquet lake."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.engines.base import Keyed, States
from bowspark.errors import InputError
from bowspark.features.documents import KEPT, PARTITION, Documents, checked_texts
from bowspark.features.irregular import irregular_sums, irregular_totals
from bowspark.features.sums import Total
from bowspark.lake.inputs.columns import GROUP, Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.dataset import opened_dataset
from bowspark.lake.outputs.manifest import FileCounts
from bowspark.lake.outputs.ownership import OURS_BUT_INPUT, claim
from bowspark.lake.partitions import partition_folder
from bowspark.progress import Progress
from bowspark.settings import Settings, TextSettings
from bowspark.text.buffers import whole
from bowspark.workflows.dataset_result import DatasetResult, WrittenRows
from bowspark.workflows.ingested import new_pieces, piece_name, work_left
from bowspark.workflows.job import Job, run_job

_MOST_PARTITIONS = 10_000


@dataclass(frozen=True)
class IngestResult(DatasetResult):
    columns: list[str]


def ingest(
    inputs: Sequence[Any],
    out: str,
    partition_by: str | None,
    settings: Settings,
    progress: Progress,
) -> IngestResult:
    work = partial(_ingest, inputs, out, partition_by)
    return run_job(settings, [*inputs, out], progress, work)


def _ingest(inputs: Sequence[Any], out: str, partition_by: str | None, job: Job) -> IngestResult:
    keep = job.settings.input.keep
    corpus = job.open(
        inputs, Wanted(label="if plain", keep=keep, keeps_all=not keep, group=partition_by)
    )
    new_key = _new_key(corpus, partition_by)
    names = _output_names(corpus, new_key)
    fields = [field.with_name(names[field.name]) for field in corpus.schema if field.name in names]
    schema = pa.schema([fields[0], ("text", pa.string()), *fields[1:]])
    keys = [*corpus.partition_keys, *filter(None, [new_key])]
    folder = job.locate(out)
    claim(folder, OURS_BUT_INPUT, corpus.roots)
    core = [str(field) for field in schema if field.name in ("id", "label")]
    shape = {"id and label types": str(core), "partition keys": str(keys)}

    states: States = {}
    # The turn lasts throughout, or two runs could both add the same file.
    with opened_dataset(folder, shape) as dataset, dataset.turn():
        unread, replaced = work_left(corpus, dataset.pieces())
        if unread.sources:
            dataset.check_shape(replaced)
            documents = job.route([unread], folder).documents(unread, TextSettings())
            job.progress.step("Writing the lake")
            sink = dataset.sink(schema, keys, unread)
            states = documents.write(partial(_rows, names, new_key), sink)
            name_of = partial(piece_name, dataset.run, len(corpus.partition_keys))
            dataset.commit(sink, new_pieces(unread, name_of), replaced, name_of)

    return IngestResult(
        out=str(folder),
        engine=job.engine.name,
        changed=bool(unread.sources),
        files=FileCounts(unread.files, corpus.files - unread.files),
        rows=WrittenRows(*(states["rows"].value.tolist() if states else (0, 0, 0))),
        irregular=irregular_totals(states["irregular"]) if states else {},
        skipped_files=corpus.skipped,
        columns=schema.names,
        notes=corpus.notes,
    )


def _new_key(corpus: Corpus, partition_by: str | None) -> str | None:
    if partition_by is None or any(GROUP in source.constants for source in corpus.sources):
        return None
    name = next(source.columns[GROUP] for source in corpus.sources if GROUP in source.columns)
    # Folder names lose their type, so these stay columns as well.
    return f"by_{name.lower()}" if name.lower() in ("id", "text", "label") else name


def _output_names(corpus: Corpus, new_key: str | None) -> dict[str, str]:
    names = {name: name.removeprefix(KEPT) for name in corpus.schema.names if name != GROUP}
    taken = {"id", "text", "label", *(key.lower() for key in corpus.partition_keys)}
    return {
        ours: f"input_{name}" if ours != name and name.lower() in taken else name
        for ours, name in names.items()
        if name != new_key
    }


def _rows(
    names: dict[str, str], new_key: str | None, batches: Iterator[Documents]
) -> Iterator[Keyed | pa.Table]:
    folders: set[str] = set()
    for batch in batches:
        texts, repaired = checked_texts(batch)
        empty = pc.sum(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts))).as_py() or 0
        yield "rows", Total(np.array([len(texts), empty, repaired.sum()]))
        yield "irregular", irregular_sums(batch.irregular)
        columns = {new: batch.rows[old] for old, new in names.items()}
        table = pa.table(columns | {"text": texts, PARTITION: _folders(batch.rows, new_key)})
        if new_key:
            folders.update(table[PARTITION].unique().to_pylist())
            if len(folders) > _MOST_PARTITIONS:
                raise InputError(
                    f"--partition-by {new_key} makes over {_MOST_PARTITIONS:,} folders, which is "
                    "the limit. Choose a column with fewer values."
                )
        yield table.sort_by(PARTITION) if new_key else table


def _folders(rows: pa.Table, new_key: str | None) -> pa.Array:
    above = whole(rows[PARTITION])
    if new_key is None:
        return above
    values = whole(rows[GROUP]).cast(pa.string()).dictionary_encode(null_encoding="encode")
    own = [partition_folder([new_key], {new_key: value}) for value in values.dictionary.to_pylist()]
    joined = pc.binary_join_element_wise(
        above, pa.array(own, pa.string()).take(values.indices), "/"
    )
    return pc.utf8_ltrim(joined, "/")
