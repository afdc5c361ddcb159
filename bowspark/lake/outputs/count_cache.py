"""Which sources have stored counts, and in which packs. Deleting any of it only costs time."""

from contextlib import suppress
from dataclasses import dataclass, field

from bowspark.errors import InputError
from bowspark.lake.outputs.leases import Lease
from bowspark.lake.outputs.packs import PACK, sources_in
from bowspark.lake.outputs.sink import Sink
from bowspark.lake.records import read_record
from bowspark.lake.storage import Entry, Location


@dataclass(frozen=True)
class Pack:
    name: str
    size: int
    sources: list[int]


@dataclass(frozen=True)
class _Index:
    recipe: str = ""
    sources: list[int] = field(default_factory=list)
    packs: list[Pack] = field(default_factory=list)


@dataclass(frozen=True)
class Stock:
    """What the cache can give towards a set of sources."""

    sources: set[int]
    clean: list[Pack]  # These hold only rows of those sources.
    mixed: list[Pack]  # These also hold rows of files that changed or went.


class CountCache:
    """Packs are never changed; the index names those that are in use."""

    def __init__(self, out: Location, lease: Lease) -> None:
        self._folder = out / "counts"
        self._lease = lease
        self._sinks = 0

    def stock(self, recipe: str, wanted: set[int]) -> Stock:
        """`recipe` stands for whatever shapes the counts of every source alike."""
        index = self._index()
        if index.recipe != recipe:
            return Stock(set(), [], [])
        sizes = {entry.location.below(self._folder): entry.size for entry in self._folder.files()}
        lost = {key for p in index.packs if sizes.get(p.name) != p.size for key in p.sources}
        usable = wanted & set(index.sources) - lost
        packs = [pack for pack in index.packs if not usable.isdisjoint(pack.sources)]
        return Stock(
            usable,
            clean=[pack for pack in packs if usable.issuperset(pack.sources)],
            mixed=[pack for pack in packs if not usable.issuperset(pack.sources)],
        )

    def new_sink(self) -> Sink:
        self._sinks += 1
        return Sink(self._folder / f"{self._lease.run}-{self._sinks}", PACK, compressed=False)

    def packs_in(self, sink: Sink) -> list[Pack]:
        files = sorted(sink.written(), key=lambda entry: entry.location.name)
        packs = (
            Pack(f.location.below(self._folder), f.size, sources_in(f.location)) for f in files
        )
        return [pack for pack in packs if pack.sources]

    def files_of(self, packs: list[Pack]) -> list[Entry]:
        return [Entry(self._folder / pack.name, False, pack.size, 0) for pack in packs]

    def record(self, recipe: str, sources: set[int], packs: list[Pack]) -> None:
        (self._folder / "index.json").write_json(_Index(recipe, sorted(sources), packs))

    def forget(self) -> None:
        (self._folder / "index.json").delete()

    def sweep(self) -> None:
        """Delete what the index does not name, unless a live run could be using it."""
        children, files = self._folder.children(), self._folder.files()
        if self._lease.other_live_runs():
            return
        # Read last: a run may have ended, and replaced it, since the listing.
        names = {pack.name for pack in self._index().packs} | {"index.json"}
        folders = {name.partition("/")[0] for name in names}
        unused = [child for child in children if child.location.name not in folders]
        unused += [file for file in files if file.location.below(self._folder) not in names]
        for entry in unused:
            entry.location.delete()

    def _index(self) -> _Index:
        with suppress(InputError):
            return read_record(self._folder / "index.json", _Index) or _Index()
        return _Index()
