"""Where the embedded engine keeps tasks' states until it reduces them: in memory, or on disk."""

import errno
import io
import pickle
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import reduce
from threading import Lock
from typing import IO, Any

from bowspark.engines.base import States, merge_into, merge_pair
from bowspark.errors import BowsparkError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class InMemory:
    """Merges each state as it comes."""

    def __init__(self) -> None:
        self.kept: States = {}
        self._locks: dict[Hashable, Lock] = {}

    def add(self, key: Hashable, state: Any) -> None:
        with self._locks.setdefault(key, Lock()):
            merge_into(self.kept, [(key, state)])

    def pop(self, key: Hashable) -> Any:
        return self.kept.pop(key)


class OnDisk:
    """Merges a key's states only when it is popped, so memory holds one key for each thread."""

    def __init__(self, file: IO[bytes]) -> None:
        self.kept: dict[Hashable, list[tuple[int, int]]] = {}
        self._file, self._lock = file, Lock()

    def add(self, key: Hashable, state: Any) -> None:
        data = pickle.dumps(state, pickle.HIGHEST_PROTOCOL)
        with self._lock:
            self.kept.setdefault(key, []).append((self._file.seek(0, io.SEEK_END), len(data)))
            self._file.write(data)

    def pop(self, key: Hashable) -> Any:
        states = (self._read(start, length) for start, length in self.kept.pop(key))
        return reduce(merge_pair, states)

    def _read(self, start: int, length: int) -> Any:
        with self._lock:
            self._file.seek(start)
            data = self._file.read(length)
        return pickle.loads(data)


@contextmanager
def on_disk() -> Iterator[OnDisk]:
    """The file has no name, so nobody else reads the users' terms, and a kill leaves nothing."""
    try:
        with tempfile.TemporaryFile() as file:
            yield OnDisk(file)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise BowsparkError(
            f"{tempfile.gettempdir()} has no room for the term counts that wait to be added up. "
            "Free some space there, or set TMPDIR to a folder on a larger disk."
        ) from error
