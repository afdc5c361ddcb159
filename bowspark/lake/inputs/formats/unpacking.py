"""Unpack a compressed file, or an archive of one file, as a stream and within limits."""

import bz2
import gzip
import io
import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from bowspark.errors import UnreadableError, listing
from bowspark.lake.inputs.formats.file_types import START_BYTES, file_type
from bowspark.lake.inputs.layout import DamageError

# No portion of a file may unpack to more than the allowance plus its size times the ratio.
_ALLOWANCE_BYTES = 256 * 10**6
_MOST_RATIO = 200
_MOST_LAYERS = 3  # As in a .tar.gz that holds a .csv.gz.
_MEASURED_BYTES = 2**18
_NAMED_MEMBERS = 10
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": partial(pa.CompressedInputStream, compression="zstd"),
    "lz4": partial(pa.CompressedInputStream, compression="lz4"),
    "deflate": partial(pa.CompressedInputStream, compression="gzip"),  # It knows zlib's header too.
}
_PACKED_ENDINGS = re.compile(rf"(\.({'|'.join(_DECOMPRESSORS)}|zstd|zip|tar|tgz))+$", re.IGNORECASE)
_ARCHIVE_ENDING = re.compile(r"\.(zip|tgz|tar(\.\w+)?)$", re.IGNORECASE)
# These formats are zip archives too. Each is known by one of its members.
_ZIPPED_FORMATS = {
    "xl/workbook.xml": "xlsx",
    "xl/workbook.bin": "xlsx",
    "word/document.xml": "docx",
    "ppt/presentation.xml": "pptx",
}
_FAULTS = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


def unpacked_name(name: str) -> str:
    """Drop the endings of compression and archives, so that `a.csv.gz` becomes `a.csv`."""
    return _PACKED_ENDINGS.sub("", name)


def is_archive_name(name: str) -> bool:
    """Tell whether a file is named as a zip or tar archive."""
    return bool(_ARCHIVE_ENDING.search(name))


def is_about_the_data(name: str) -> bool:
    """Tell whether a file is one that comes with data, such as a README."""
    name = posixpath.basename(name).lower()
    return name.startswith(("readme", "license", "licence")) or name in ("thumbs.db", "desktop.ini")


class Content:
    """What a file holds, after any unpacking. It can be read once, and leaves the file open."""

    def __init__(self, file: IO[bytes], name: str = "") -> None:
        self.name = name  # Of an archive, it becomes the name of the file inside.
        self._file = file
        self._tars: list[tuple[str, Iterator[tarfile.TarInfo]]] = []
        file.seek(0)
        self.start = file.read(START_BYTES)
        self.type = file_type(self.start)  # A text has none.
        file.seek(0)
        self._stream: Any = file
        try:
            for _ in range(_MOST_LAYERS):
                if (inner := self._inner_stream()) is None:
                    break
                self._stream = io.BufferedReader(_Limited(inner, file), START_BYTES)
                self.start = self._stream.peek(START_BYTES)
                self.type = file_type(self.start)
        except _FAULTS as error:
            raise DamageError(f"it cannot be unpacked ({error})") from None
        self.is_packed = self._stream is not file
        if self.is_packed and self.type in ("parquet", "arrow", "zip", "xlsx", "ods"):
            raise UnreadableError(
                f"it holds a .{self.type} file, which cannot be read as a stream. Unpack it first."
            )

    def blocks(self, size: int) -> Iterator[bytes]:
        """Yield the bytes in blocks of this size."""
        try:
            yield from iter(partial(self._stream.read, size), b"")
            for first, others in self._tars:  # A tar has no index, so only now can we tell.
                _check_is_alone(first, (member.name for member in others))
        except _FAULTS as error:
            raise DamageError(f"it cannot be unpacked ({error})") from None

    def estimate_size(self, packed_size: int) -> int:
        """Estimate the unpacked size from the file's start.

        While the file expands by more than the limit, this reads on. So it refuses a file that is
        past the limit before any row is parsed.
        """
        if not self.is_packed:
            return packed_size
        size = 0
        with suppress(DamageError, OSError):  # The scan finds it, and names all damage at once.
            for block in self.blocks(_MEASURED_BYTES // 8):  # A zip file reads a block ahead.
                size, used = size + len(block), self._file.tell()
                if _MEASURED_BYTES < used < packed_size and size < _MOST_RATIO * used // 2:
                    return size * packed_size // used
        return size

    def _inner_stream(self) -> Any:
        """Open the next layer, or return None if there is none."""
        if self.type in _DECOMPRESSORS:
            # Arrow closes the stream that it is given, and the wrapper keeps the file from that.
            return _DECOMPRESSORS[self.type](_Limited(self._stream, self._file))
        if self.type == "tar":
            return self._tar_member()
        if self.type in ("zip", "xlsx", "docx", "pptx") and self._stream is self._file:
            return self._zip_member()
        return None

    def _tar_member(self) -> IO[bytes] | None:
        archive = tarfile.open(fileobj=self._stream, mode="r|")  # noqa: SIM115
        members = (member for member in archive if member.isfile() and _is_data(member.name))
        if (first := next(members, None)) is None:
            raise UnreadableError("it is an archive without any data file. Check the path.")
        self.name = first.name
        self._tars.append((first.name, members))
        return archive.extractfile(first)

    def _zip_member(self) -> IO[bytes] | None:
        archive = zipfile.ZipFile(self._file)
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        if kind := next(filter(None, map(_ZIPPED_FORMATS.get, names)), None):
            self.type = kind
            return None
        if not (names := list(filter(_is_data, names))):
            raise UnreadableError("it is an archive without any data file. Check the path.")
        _check_is_alone(names[0], names[1:])
        self.name = names[0]
        try:
            return archive.open(self.name)
        except RuntimeError:  # NotImplementedError, for a method of compression, is one too.
            raise UnreadableError(
                "it is a zip archive with a password or a rare compression. Unpack it first."
            ) from None


class _Limited(io.RawIOBase):
    """A stream that raises once it has given too much for the bytes that the file has given."""

    def __init__(self, stream: Any, file: IO[bytes]) -> None:
        self._stream, self._file = stream, file
        self._used, self._room = file.tell(), _ALLOWANCE_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read(len(buffer))
        before, self._used = self._used, self._file.tell()
        earned = _MOST_RATIO * (self._used - before)
        self._room = min(self._room + earned, _ALLOWANCE_BYTES) - len(block)
        if self._room < 0:
            raise UnreadableError(
                f"it unpacks to over {_MOST_RATIO} times its size plus {_ALLOWANCE_BYTES // 10**6} "
                "MB, which is the limit. If you trust it, unpack it first."
            )
        buffer[: len(block)] = block
        return len(block)


def _is_data(member: str) -> bool:
    """Tell whether a member of an archive may hold data. macOS adds hidden ones to each."""
    return not posixpath.basename(member).startswith(".") and not is_about_the_data(member)


def _check_is_alone(first: str, others: Iterable[str]) -> None:
    if names := list(islice(others, _NAMED_MEMBERS)):
        shown = listing([first, *names][:_NAMED_MEMBERS]) + ", ..." * (len(names) == _NAMED_MEMBERS)
        raise UnreadableError(
            f"it is an archive of several files: {shown}. Unpack it, and give the files or the "
            "folder that you mean."
        )
