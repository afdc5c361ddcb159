"""A path on some filesystem."""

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
    match = _SCHEME.match(path)
    return match[1].lower() if match else None


@dataclass(frozen=True)
class Entry:
    location: "Location"
    is_folder: bool
    size: int
    modified_ms: int


@dataclass(frozen=True)
class Location(ABC):
    """Nothing here renames a folder: on object stores that is a slow copy, and not atomic."""

    origin: str  # Scheme and authority, without credentials. Empty for the local disk.
    path: str  # Absolute, with no trailing slash.

    def __str__(self) -> str:
        return self.origin + self.path

    def __truediv__(self: Self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}") if name else self

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self: Self) -> Self:
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    def below(self, folder: "Location") -> str:
        return self.path[len(folder.path) :].lstrip("/")

    def contains(self, other: "Location") -> bool:
        return (str(other.resolved()) + "/").startswith(str(self.resolved()).rstrip("/") + "/")

    def resolved(self) -> "Location":
        """The same place, with links followed."""
        return self

    def temporary(self: Self) -> Self:
        """A sibling that readers of Parquet data sets ignore."""
        return self.parent / f".{self.name}.{uuid.uuid4().hex[:12]}.tmp"

    def exists(self) -> bool:
        return self.entry() is not None

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    @contextmanager
    def create(self) -> Iterator[IO[bytes]]:
        """A stream whose file appears whole, or not at all."""
        with io.BytesIO() as stream:
            yield stream
            self.write_bytes(stream.getvalue())

    def write_json(self, value: object) -> None:
        self.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")

    @abstractmethod
    def entry(self) -> Entry | None:
        """None when nothing is there."""

    @abstractmethod
    def children(self) -> list[Entry]:
        """Empty when the folder does not exist."""

    @abstractmethod
    def files(self) -> list[Entry]:
        """Every file at any depth. Empty when the folder does not exist."""

    @abstractmethod
    def open(self) -> IO[bytes]:
        """For random access. Raises FileNotFoundError."""

    @abstractmethod
    def write_bytes(self, data: bytes | memoryview) -> None:
        """Readers see the old content or all of the new. Missing folders are made."""

    @abstractmethod
    def move_to(self, target: "Location") -> None:
        """Move one file. Missing folders are made."""

    @abstractmethod
    def delete(self) -> None:
        """Delete a file or a whole folder, if it is there."""


Locate = Callable[[str], Location]
