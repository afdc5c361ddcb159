"""Keep each source's word counts between runs. Deleting any of them only costs time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import log

import pyarrow.parquet as pq

from bowspark.errors import InputError
from bowspark.features.summaries import SummaryPlan
from bowspark.lake.count_packs import LAYOUT_VERSION, PACK, SECTIONS, PackFile
from bowspark.lake.leases import Lease
from bowspark.lake.records import read_record
from bowspark.lake.sink import Sink
from bowspark.lake.storage import Entry, Location

_FULL_PACK_BYTES = 2**24
_PACKS_IN_A_TIER = 8
_LAST_TIER = 2  # It has all packs up to 256 kB, which cost next to nothing to rewrite.
_FOOTER_READERS = 8


@dataclass(frozen=True)
class Pack:
    """One file of stored counts, and the keys of the sources whose rows it holds."""

    name: str
    size: int
    sources: list[int]
    row_groups: int
    section_bytes: dict[str, int]


@dataclass(frozen=True)
class Index:
    """What the cache holds."""

    recipe: str = ""  # Stands for all that shapes every source's counts.
    plan: SummaryPlan = field(default_factory=SummaryPlan)
    rows: dict[int, int] = field(default_factory=dict)  # Each source's row count, by its key.
    packs: list[Pack] = field(default_factory=list)
    layout: int = LAYOUT_VERSION


class CountCache:
    """The `counts` folder. Packs are never changed, and an index names those that are in use."""

    def __init__(self, out: Location, lease: Lease) -> None:
        self._folder = out / "counts"
        self._lease = lease
        self._sinks = 0

    def index(self) -> Index:
        """Read the index. If it is damaged or of another layout, the cache counts as empty."""
        with suppress(InputError):
            index = read_record(self._folder / "index.json", Index)
            if index and index.layout == LAYOUT_VERSION:
                return index
        return Index()

    def usable(self, index: Index, wanted: set[int]) -> Index:
        """Narrow an index to the wanted sources whose packs are all still there.

        The packs that are left may hold rows of other sources too.
        """
        sizes = {entry.location.below(self._folder): entry.size for entry in self._folder.files()}
        lost = {key for p in index.packs if sizes.get(p.name) != p.size for key in p.sources}
        usable = wanted & set(index.rows) - lost
        packs = [pack for pack in index.packs if not usable.isdisjoint(pack.sources)]
        return replace(index, rows={key: index.rows[key] for key in usable}, packs=packs)

    def new_sink(self) -> Sink:
        """Make a place for new packs."""
        self._sinks += 1
        return Sink(self._folder / f"{self._lease.run}-{self._sinks}", PACK, compressed=False)

    def packs_in(self, sink: Sink, blocks: int) -> list[Pack]:
        """List the packs in a sink, which must hold as many blocks as the tasks wrote."""
        files = sorted((f.entry for f in sink.confirmed(blocks)), key=lambda f: f.location.name)
        with ThreadPoolExecutor(_FOOTER_READERS) as pool:
            return [pack for pack in pool.map(self._described, files) if pack.sources]

    def files_of(self, packs: Sequence[Pack], sections: Sequence[str]) -> list[PackFile]:
        """Return the packs' files, for a pass that reads these sections."""
        return [
            PackFile(self._folder / p.name, sum(p.section_bytes[s] for s in sections), p.row_groups)
            for p in packs
        ]

    def record(self, index: Index) -> None:
        """Make what this index names the whole of the cache."""
        in_order = replace(index, rows=dict(sorted(index.rows.items())))
        (self._folder / "index.json").write_json(in_order)

    def forget(self) -> None:
        """Empty the cache. The next sweep deletes its files."""
        (self._folder / "index.json").delete()

    def sweep(self) -> None:
        """Delete what the index does not name, unless a live run could be using it."""
        children, files = self._folder.children(), self._folder.files()
        if self._lease.other_live_runs():
            return
        # Read last: a run may have ended, and replaced it, since the listing.
        names = {pack.name for pack in self.index().packs} | {"index.json"}
        folders = {name.partition("/")[0] for name in names}
        unused = [child for child in children if child.location.name not in folders]
        unused += [file for file in files if file.location.below(self._folder) not in names]
        for entry in unused:
            entry.location.delete()

    def _described(self, file: Entry) -> Pack:
        sources: set[int] = set()
        sizes: Counter[str] = Counter()
        with file.location.open() as stream:
            pack = pq.ParquetFile(stream, pre_buffer=False)
            groups = pack.num_row_groups  # Spark's first task writes a file even without rows.
            for number in range(groups):
                sources.update(*pack.read_row_group(number, ["sources"])[0].to_pylist())
                group = pack.metadata.row_group(number)
                for column in map(group.column, range(group.num_columns)):
                    sizes[column.path_in_schema] += column.total_compressed_size
        name = file.location.below(self._folder)
        return Pack(name, file.size, sorted(sources), groups, {s: sizes[s] for s in SECTIONS})


def crowded(packs: Sequence[Pack]) -> list[Pack]:
    """Choose the small packs that are due to be merged.

    Packs fall into tiers, each for sizes eight times those of the last, and a tier is merged when
    it has eight packs. So few files remain, and a row is rewritten about once for each tier.
    """
    tiers = defaultdict(list)
    for pack in packs:
        if pack.size < _FULL_PACK_BYTES:
            tier = int(log(_FULL_PACK_BYTES / pack.size, _PACKS_IN_A_TIER))
            tiers[min(tier, _LAST_TIER)].append(pack)
    return [pack for tier in tiers.values() if len(tier) >= _PACKS_IN_A_TIER for pack in tier]
