"""Define the operations on a path that every filesystem must offer."""

import io
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, TypeVar

import msgspec

Self = TypeVar("Self", bound="Location")
_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/")


def scheme_of(path: str) -> str | None:
    """Return a URL's scheme in lower case, such as `s3`, or None for a plain path."""
    match = _SCHEME.match(path)
    return match[1].lower() if match else None


@dataclass(frozen=True)
class Entry:
    """A file or a folder as a listing shows it, with its size and modification time."""

    location: "Location"
    is_folder: bool
    size: int
    modified_ms: int


@dataclass(frozen=True)
class Location(ABC):
    """A path on some filesystem, with the operations to list, read and write it.

    Nothing here renames a folder: on object stores that is a slow copy, and not atomic.
    """

    origin: str  # Scheme and authority, without credentials. Empty for the local disk.
    path: str  # Absolute, with no trailing slash.

    def __str__(self) -> str:
        return self.origin + self.path

    def __truediv__(self: Self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}") if name else self

    @property
    def name(self) -> str:
        """The last component of the path."""
        return self.path.rpartition("/")[2]

    @property
    def parent(self: Self) -> Self:
        """The folder that holds this path."""
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    def below(self, folder: "Location") -> str:
        """Return this path relative to a folder that contains it."""
        return self.path[len(folder.path) :].lstrip("/")

    def contains(self, other: "Location") -> bool:
        """Tell whether `other` is this path or lies below it, once links are followed."""
        return (str(other.resolved()) + "/").startswith(str(self.resolved()).rstrip("/") + "/")

    def resolved(self) -> "Location":
        """Return the same place, with links followed."""
        return self

    def temporary(self: Self) -> Self:
        """Name a temporary file beside this one, which readers of Parquet data sets ignore."""
        return self.parent / f".{self.name}.{uuid.uuid4().hex[:12]}.tmp"

    def is_draft_of(self, name: str) -> bool:
        """Tell whether this is a `temporary` of the file with that name, as a kill may leave."""
        return self.name.startswith(f".{name}.") and self.name.endswith(".tmp")

    def exists(self) -> bool:
        """Tell whether a file or a folder is at this path."""
        return self.entry() is not None

    def read_bytes(self) -> bytes:
        """Read the whole file."""
        with self.open() as stream:
            return stream.read()

    @contextmanager
    def create(self) -> Iterator[IO[bytes]]:
        """Open a stream for writing, whose file appears whole or not at all."""
        with io.BytesIO() as stream:
            yield stream
            self.write_bytes(stream.getvalue())

    def write_json(self, value: object) -> None:
        """Write a value as indented JSON."""
        self.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")

    @abstractmethod
    def entry(self) -> Entry | None:
        """Describe the file or folder at this path, or return None if nothing is there."""

    @abstractmethod
    def children(self) -> list[Entry]:
        """List what is directly in this folder. The list is empty if the folder does not exist."""

    @abstractmethod
    def files(self) -> list[Entry]:
        """List every file at any depth. The list is empty if the folder does not exist."""

    @abstractmethod
    def open(self) -> IO[bytes]:
        """Open the file for reading with random access, or raise FileNotFoundError."""

    @abstractmethod
    def write_bytes(self, data: bytes | memoryview) -> None:
        """Write the whole file.

        Readers see the old content or all of the new. Missing folders are made.
        """

    @abstractmethod
    def move_to(self, target: "Location") -> None:
        """Move one file. Missing folders are made."""

    @abstractmethod
    def delete(self) -> None:
        """Delete a file or a whole folder, if it is there."""


Locate = Callable[[str], Location]
