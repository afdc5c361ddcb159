"""`ingest`: add files of any format, tables and frames to a partitioned Parquet lake."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import whole
from bowspark.features.documents import KEPT, PARTITION, Documents, checked_texts
from bowspark.lake.datasets.ledger import file_identity
from bowspark.lake.inputs.columns import GROUP, Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.names import distinct_names
from bowspark.lake.ownership import OURS_BUT_INPUT
from bowspark.lake.partitions import partition_folder
from bowspark.lake.records import digest
from bowspark.pipeline.datasets import DatasetResult, MadeRows, Writing, open_input, update_dataset
from bowspark.pipeline.job import Planner, run_job
from bowspark.pipeline.outputs import are_blank
from bowspark.progress import Progress
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused


@dataclass(frozen=True, repr=False)
class IngestResult(DatasetResult):
    """What `ingest` did, and the columns of the rows that it wrote."""

    columns: list[str]  # The names of those columns.


def ingest(
    inputs: Sequence[Any],
    out: str,
    settings: Settings,
    progress: Progress,
) -> IngestResult:
    """Add the rows of new input to the lake at `out`, and replace those of changed input."""
    refuse_unused(settings, "ingest")
    # Here rows are dealt to folders as they are written, so the input is opened as it stands.
    partition_by = settings.input.partition_by
    settings = replace(settings, input=replace(settings.input, partition_by=None))
    work = partial(_ingest, inputs, out, partition_by, settings)
    return run_job(settings, [*inputs, out], progress, work)


def _ingest(
    inputs: Sequence[Any], out: str, partition_by: str | None, settings: Settings, planner: Planner
) -> IngestResult:
    keep = settings.input.keep
    wanted = Wanted(label="if plain", keep=keep, keeps_all=not keep, group=partition_by)
    planner.keep_scans_in(out)
    corpus = open_input(planner, inputs, planner.locate(out), wanted)
    new_key = _new_key(corpus)
    names = _output_names(corpus, new_key)
    fields = [field.with_name(names[field.name]) for field in corpus.schema if field.name in names]
    schema = pa.schema([fields[0], ("text", pa.string()), *fields[1:]])
    keys = [*corpus.partition_keys, *filter(None, [new_key])]
    core = [str(field) for field in schema if field.name in ("id", "label")]
    writing = Writing(
        command=OURS_BUT_INPUT,
        activity="Writing the lake",
        schema=schema,
        partition_keys=keys,
        shape={"id and label types": str(core), "partition keys": str(keys)},
        make_rows=partial(_rows, names, new_key),
        old_versions=_format_1_versions(corpus),
    )
    result = update_dataset(planner, corpus, planner.locate(out), writing, settings).result
    return IngestResult(**vars(result), columns=schema.names)


def _new_key(corpus: Corpus) -> str | None:
    """Name the partition key that --partition-by adds, unless the input has it already."""
    if any(GROUP in source.constants for source in corpus.sources):
        return None
    name = next((s.columns[GROUP] for s in corpus.sources if GROUP in s.columns), None)
    if name in corpus.partition_keys:  # A table's partition column is a column too.
        return None
    # Folder names lose their type, so these stay columns as well.
    return f"by_{name.lower()}" if name and name.lower() in ("id", "text", "label") else name


def _output_names(corpus: Corpus, new_key: str | None) -> dict[str, str]:
    names = {name: name.removeprefix(KEPT) for name in corpus.schema.names if name != GROUP}
    taken = {"id", "text", "label", *(key.lower() for key in corpus.partition_keys)}
    names = {
        ours: f"input_{name}" if ours != name and name.lower() in taken else name
        for ours, name in names.items()
        if name != new_key
    }
    # To Spark, names that differ only in case are one name.
    return dict(zip(names, distinct_names([*names.values()], str.lower), strict=True))


def _format_1_versions(corpus: Corpus) -> dict[str, str]:
    """Give each file the version that a ledger of format 1 has for it while it is unchanged."""
    return {
        file_identity(s.entries[0].location.resolved()): digest([(s.version, s.columns)])
        for s in corpus.sources
        if s.entries
    }


def _rows(names: dict[str, str], new_key: str | None, batch: Documents) -> MadeRows:
    texts, repaired = checked_texts(batch)
    blank = are_blank(texts)
    columns = {new: batch.rows[old] for old, new in names.items()}
    columns[PARTITION] = _folders(batch.rows, new_key)

    def count(rows: slice) -> dict[str, int]:
        return {"empty": int(blank[rows].sum()), "invalid_utf8": int(repaired[rows].sum())}

    carried = [name for name in columns if name != "id"]
    return MadeRows(pa.table(columns | {"text": texts}), texts, carried, count)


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
