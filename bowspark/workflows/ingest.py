"""`ingest`: add files of any format to a partitioned Parquet lake."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.engines.base import Keyed, States, merge_into
from bowspark.errors import InputError, listing
from bowspark.features.documents import KEPT, PARTITION, Documents, checked_texts
from bowspark.features.irregular import irregular_sums, irregular_totals
from bowspark.features.sums import Total
from bowspark.lake.digest import digest
from bowspark.lake.inputs.columns import GROUP, Wanted
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.formats.document_files import DocumentFilesLayout
from bowspark.lake.outputs.dataset import Dataset, Piece
from bowspark.lake.outputs.leases import leased
from bowspark.lake.outputs.manifest import FileCounts
from bowspark.lake.outputs.ownership import OURS_BUT_INPUT, claim
from bowspark.lake.partitions import partition_folder
from bowspark.progress import Progress
from bowspark.report.notebook import Shown
from bowspark.settings import Settings, TextSettings
from bowspark.text.buffers import whole
from bowspark.workflows.apply import AppliedRows
from bowspark.workflows.job import Job, run_job

_MOST_PARTITIONS = 10_000


@dataclass(frozen=True)
class IngestResult(Shown):
    out: str
    engine: str
    changed: bool
    files: FileCounts
    rows: AppliedRows
    irregular: dict[str, int]
    skipped_files: list[str]
    columns: list[str]
    notes: list[str]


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

    states: States = {}
    with leased(folder) as lease:
        core = [str(field) for field in schema if field.name in ("id", "label")]
        dataset = Dataset(
            folder, lease, {"id and label types": str(core), "partition keys": str(keys)}
        )
        with dataset.turn():  # Throughout, or two runs could both add the same file.
            try:
                dataset.clear_staging()
                unread, replaced = _work_left(corpus, dataset.pieces())
                if unread.sources:
                    dataset.check_shape(replaced)
                    documents = job.route([unread], folder).documents(unread, TextSettings())
                    job.progress.step("Writing the lake")
                    sink = dataset.sink(schema, keys, unread)
                    states = documents.write(partial(_rows, names, new_key), sink)
                    name_of = _piece_namer(lease.run, len(corpus.partition_keys))
                    pieces: dict[str, Piece] = {}
                    fingerprints = _fingerprints(unread)
                    for source in unread.sources:
                        piece = pieces.setdefault(name_of(source.folder), Piece("whole", {}))
                        piece.summary[_identity(source)] = fingerprints[_identity(source)]
                    dataset.commit(sink, pieces, replaced, name_of)
            finally:
                with suppress(OSError):
                    dataset.clear_staging()

    return IngestResult(
        out=str(folder),
        engine=job.engine.name,
        changed=bool(unread.sources),
        files=FileCounts(unread.files, corpus.files - unread.files),
        rows=AppliedRows(*(states[n].value if states else 0 for n in ("read", "empty", "invalid"))),
        irregular=irregular_totals(states["irregular"].table()) if states else {},
        skipped_files=corpus.skipped,
        columns=schema.names,
        notes=corpus.notes,
    )


def _identity(source: Source) -> str:
    """What stays the same when a source's content changes."""
    shard = source.shard
    if isinstance(
        shard.layout, DocumentFilesLayout
    ):  # Documents are grouped anew when one is added to their folder.
        return str(shard.entries[0].location.parent)
    if shard.layout is None:  # A partition of a table.
        return f"{shard.name}/{source.folder}"
    return shard.origin if shard.entries else shard.version


def _fingerprints(corpus: Corpus) -> dict[str, str]:
    """Unlike a source's key, these do not depend on what else is in the input."""
    return {
        identity: digest([(source.shard.version, source.columns) for source in own.sources])
        for identity, own in corpus.grouped(_identity).items()
    }


def _work_left(corpus: Corpus, pieces: dict[str, Piece]) -> tuple[Corpus, set[str]]:
    """The sources to read, and the pieces that they replace. All other pieces stay."""
    keys = _fingerprints(corpus)
    done, replaced = set[str](), set()
    for name, piece in pieces.items():
        given = piece.summary.keys() & keys.keys()
        is_same = all(piece.summary[identity] == keys[identity] for identity in given)
        if not given or (is_same and piece.fingerprint):
            done |= given
        elif absent := piece.summary.keys() - given:
            raise InputError(
                f"{listing(sorted(given), 3)} changed since it was ingested together with "
                f"{listing(sorted(absent), 3)}. Give those too, or choose a new --out."
            )
        else:
            replaced.add(name)
    return corpus.only(s for s in corpus.sources if _identity(s) not in done), replaced


def _piece_namer(run: str, depth: int) -> Any:
    """A run adds one piece for each partition of its input."""
    return lambda folder: "/".join([run, *folder.split("/")[:depth]])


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
    states: States = {}
    folders: set[str] = set()
    for batch in batches:
        texts, repaired = checked_texts(batch)
        empty = pc.sum(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts))).as_py() or 0
        totals = {"read": len(texts), "empty": empty, "invalid": int(repaired.sum())}
        merge_into(states, [(name, Total(total)) for name, total in totals.items()])
        merge_into(states, [("irregular", irregular_sums(batch.irregular))])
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
    yield from states.items()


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
