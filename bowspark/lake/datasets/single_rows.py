"""Choose single rows of a data set's files, and make the ledger forget them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, Mask, equal_slices
from bowspark.features.documents import PARTITION
from bowspark.lake.datasets.ledger import (
    LABELLED,
    Content,
    Contribution,
    Hashes,
    Ledger,
    RowHashes,
    hashes,
)
from bowspark.lake.partitions import parse_partition, partition_folder
from bowspark.lake.sink import stored_rows
from bowspark.lake.storage import Location

# The positions of some rows, by the name of their file.
Chosen = Mapping[str, Ints]


def rows_where(
    file: Location, columns: Sequence[str], passes: Callable[[pa.Table, Ints], Mask]
) -> Ints:
    """List the positions of a file's rows that pass a test of these columns and their position."""
    found = (places[passes(rows, places)] for rows, places in placed_rows(file, columns))
    return np.concatenate([np.zeros(0, np.int64), *found])


def placed_rows(
    file: Location, columns: Sequence[str] | None = None
) -> Iterator[tuple[pa.Table, Ints]]:
    """Read a file in batches, each with the positions of its rows."""
    start = 0
    for rows in stored_rows(file, columns):
        yield rows, np.arange(start, start := start + len(rows))


def without_rows(folder: Location, ledger: Ledger, chosen: Chosen, *, is_lake: bool) -> Ledger:
    """Take the chosen rows out of their contributions' counts, checksums and samples."""
    taken: dict[int, list[RowHashes]] = defaultdict(list)
    for name, positions in chosen.items():
        for rows, places in placed_rows(folder / name, None if is_lake else ["id"]):
            is_chosen = np.isin(places, positions)
            own, owners = rows.filter(is_chosen), ledger.files[name].owners(places[is_chosen])
            for number, run in equal_slices(pa.array(owners)):
                taken[number].append(_hashed(name, own[run]) if is_lake else _by_id(own[run]))
    contributions = [
        _without(old, taken[old.number], is_lake) if old.number in taken else old
        for old in ledger.contributions
    ]
    return msgspec.structs.replace(ledger, contributions=contributions)


def _hashed(name: str, rows: pa.Table) -> RowHashes:
    """Hash a lake's rows as `ingest` did when it wrote them."""
    partition = parse_partition(name)
    folder = pa.repeat(partition_folder(list(partition), partition), len(rows))
    others = rows.drop_columns(["id", "text"]).append_column(PARTITION, folder)
    return RowHashes.of(rows["text"], rows["id"], others)


def _by_id(rows: pa.Table) -> RowHashes:
    ids = hashes(rows["id"])
    return RowHashes(ids[:0], ids, ids[:0])


def _without(old: Contribution, taken: list[RowHashes], is_lake: bool) -> Contribution:
    ids = np.concatenate([own.ids for own in taken])
    before, rows = old.content, old.content.rows - len(ids)
    if not rows:
        return msgspec.structs.replace(old, content=Content(), figures={}, rows_taken=0)
    id_checksum = (before.id_checksum - int(ids.sum())) % 2**64 if before.id_checksum else 0
    checksum: int | None
    if is_lake and before.checksum is not None:
        checksum = (before.checksum - sum(int(own.rows.sum()) for own in taken)) % 2**64
        texts = _sample_without(before.text_sample, np.concatenate([own.texts for own in taken]))
    else:
        # Without the texts, nothing says which hashes were theirs. So none is kept, and the other
        # rows are known by their ids. A frame without ids is still known by its identity.
        is_frame = not id_checksum and [own.kind for own in old.inputs] == ["frame"]
        checksum, texts = 0 if is_frame else None, b""
    content = Content(rows, checksum, id_checksum, texts, _sample_without(before.id_sample, ids))
    figures = old.figures | {LABELLED: min(old.figures.get(LABELLED, 0), rows)}
    return msgspec.structs.replace(
        old, content=content, figures=figures, rows_taken=old.rows_taken + len(ids)
    )


def _sample_without(sample: bytes, values: Hashes) -> bytes:
    sampled = np.frombuffer(sample, "<u8")
    return sampled[~np.isin(sampled, values)].tobytes()
