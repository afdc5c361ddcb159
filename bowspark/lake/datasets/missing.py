"""Find the recorded inputs that no longer exist, without taking absent storage for a deletion.

A file that is not found may be on a disk that is not mounted. It counts as deleted only if this
call has found data in the folder that it came from, which shows that the storage is there.
"""

import posixpath
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from bowspark.errors import InputError, listing
from bowspark.lake.datasets.given import Given, selection_of
from bowspark.lake.datasets.ledger import Contribution, Ledger, file_identity
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.partitions import is_partition_folder
from bowspark.lake.storage import Entry, Locate, Location, arrow_location

_GLOB = re.compile(r"[*?\[{]")
_REMOTE_THREADS = 16


@dataclass(frozen=True)
class Missing:
    """The identities of the recorded inputs that a call did not find."""

    deleted: set[str] = field(default_factory=set)
    # Those that may only be out of reach, each with the reason.
    doubtful: dict[str, str] = field(default_factory=dict)

    def among(self, contributions: list[Contribution]) -> list[Contribution]:
        """Choose the contributions that have lost an input."""
        lost = self.deleted | self.doubtful.keys()
        return [c for c in contributions if any(own.identity in lost for own in c.inputs)]

    def doubts(self, contributions: list[Contribution]) -> list[str]:
        """Say why --drop-missing leaves the rows of some inputs, in a note for each reason."""
        by_reason: dict[str, list[str]] = {}
        for identity in sorted({own.identity for c in contributions for own in c.inputs}):
            if reason := self.doubtful.get(identity):
                by_reason.setdefault(reason, []).append(identity)
        return [
            f"--drop-missing leaves the rows of {listing(names, 3)}: {reason}"
            for reason, names in by_reason.items()
        ]


def find_missing(
    ledger: Ledger, corpus: Corpus, given: list[Given], where: tuple[str, ...], rowless: set[str]
) -> Missing:
    """Look for each input that the ledger records and that this call was not given.

    `rowless` has the identities of the inputs that gave no row when they were read.
    """
    named = {each.input.identity for each in given}
    # A table's log says which of its files are dead, and their rows need no flag to go.
    tables = tuple(f"{each.table.identity}/" for each in given if each.table)
    others = [
        (old, own)
        for old in ledger.contributions
        for own in old.inputs
        if own.identity not in named and not own.identity.startswith(tables)
    ]
    missing = Missing()
    for old, own in others:
        if is_partition_of(corpus, where, old) and old.folder not in corpus.unread_folders:
            missing.deleted.add(own.identity)
    if paths := {own.identity for _, own in others if own.kind in ("file", "document")}:
        _Search(corpus, [each for each in given if _has_data(each, rowless)]).sort(paths, missing)
    return missing


def is_gone(locate: Locate, identity: str, *, may_double: bool) -> bool:
    """Tell whether a path no longer leads to the file that it was. Raise if that is unknown."""
    try:
        file = arrow_location(identity) if identity.startswith("/") else locate(identity)
        return not file.exists() or file_identity(file.resolved()) != identity
    except (InputError, OSError) as error:
        if may_double:
            return False
        raise InputError(
            f"The input seems to repeat the rows of {identity}, and whether that still exists "
            f"cannot be checked ({error}). Make it reachable, or pass --append to keep both."
        ) from None


def is_partition_of(corpus: Corpus, where: tuple[str, ...], old: Contribution) -> bool:
    """Tell whether these rows came from a partition of this very Spark table or query."""
    if [own.kind for own in old.inputs] != ["table"] or not corpus.table:
        return False
    # Another query says nothing of this one's rows. One with a date in it is new each night.
    is_same_query = not corpus.is_query or old.inputs[0].selection in (
        selection_of(corpus, where),
        selection_of(corpus, ()),
    )
    return is_same_query and old.inputs[0].identity == f"{corpus.sources[0].name}/{old.folder}"


def _has_data(given: Given, rowless: set[str]) -> bool:
    """Tell whether an input has rows. Without a footer to count them, only reading it shows."""
    return any(
        given.input.identity not in rowless if source.rows is None else source.rows > 0
        for source in given.sources
    )


class _Search:
    """Looks for files by listing their folders, each once."""

    def __init__(self, corpus: Corpus, found: list[Given]) -> None:
        holders = {posixpath.dirname(each.input.identity) for each in found}
        with_data = {above for folder in holders for above in _upwards(folder)}
        roots = {_identity(root): root.resolved() for root in _searched(corpus)}
        self._searched = roots.keys() & with_data
        # A file or a partition as INPUT stands for the files and partitions beside it.
        self._beside = set(map(_above_partitions, holders))
        self._tops = {_identity(top): top for top in map(_top, roots.values())}
        self._listings: dict[Location, dict[str, Entry] | OSError] = {}

    def sort(self, paths: set[str], missing: Missing) -> None:
        """Add the files that are not there to `missing`."""
        folders = {name: self._locate(name) for name in set(map(posixpath.dirname, paths))}
        remote = [folder for folder in folders.values() if folder and folder.origin]
        with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
            list(pool.map(self._listing, remote))
        for path in paths:
            above, name = posixpath.split(path)
            if (folder := folders[above]) is None:
                continue
            found = self._listing(folder)
            if isinstance(found, OSError) or name not in found:
                if reason := self._doubt(above, folder):
                    missing.doubtful[path] = reason
                else:
                    missing.deleted.add(path)

    def _locate(self, folder: str) -> Location | None:
        """Locate a folder, unless it is on remote storage that this call has no business with."""
        if folder.startswith("/"):
            return arrow_location(folder)
        top = next((above for above in _upwards(folder) if above in self._tops), None)
        return self._tops[top] / folder.removeprefix(top).lstrip("/") if top else None

    def _listing(self, folder: Location) -> dict[str, Entry] | OSError:
        if folder not in self._listings:
            try:
                self._listings[folder] = {child.location.name: child for child in folder.children()}
            except OSError as error:
                self._listings[folder] = error
        return self._listings[folder]

    def _doubt(self, name: str, folder: Location) -> str | None:
        """Say why a file that this folder lacks may not have been deleted."""
        if _above_partitions(name) not in self._beside and self._searched.isdisjoint(
            _upwards(name)
        ):
            return (
                "this call found no data where they came from, so that storage may only be out "
                "of reach. Give a folder that held them and still holds data."
            )
        while True:
            found, above = self._listing(folder), self._listing(folder.parent)
            if isinstance(found, OSError):
                return f"{folder} cannot be listed ({found})."
            if found or folder == folder.parent:
                return None
            is_there = not isinstance(above, OSError) and folder.name in above
            if is_there and not is_partition_folder(folder.name):
                return f"{folder} is empty, as a disk that is not mounted would be. Delete it."
            folder = folder.parent


def _searched(corpus: Corpus) -> Iterator[Location]:
    """Give what the inputs matched and, for a glob, the folder in which it was matched."""
    yield from corpus.roots
    for name in corpus.names:
        if glob := _GLOB.search(name):
            base = posixpath.dirname(name[: glob.start()])
            with suppress(StopIteration):
                root = next(root for root in corpus.roots if str(root).startswith(f"{base}/"))
                while len(str(root)) > len(base) and root != root.parent:
                    root = root.parent
                yield root


def _top(root: Location) -> Location:
    """Give the folder that holds a root and all that is beside it."""
    top = root.parent if root.parent.path != "/" or not root.origin.endswith(":/") else root
    while is_partition_folder(top.name):
        top = top.parent
    return top


def _identity(location: Location) -> str:
    return file_identity(location.resolved()).rstrip("/")


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def _above_partitions(folder: str) -> str:
    return next((f for f in _upwards(folder) if not is_partition_folder(posixpath.basename(f))), "")
