"""Any filesystem that the Spark session has. Nothing else in bowspark touches the JVM."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import IO, Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext

from bowspark.errors import InputError, without_secrets
from bowspark.lake.storage import Entry, Location

# Here a file appears when it is closed, and a rename is a copy that cannot replace.
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "oss", "cos", "obs")
_CHUNK_BYTES = 2**22


def default_scheme(context: SparkContext) -> str:
    default = context._jsc.hadoopConfiguration().get("fs.defaultFS", "file:///")
    return str(default).partition(":")[0]


def hadoop_location(context: SparkContext, url: str) -> "HadoopLocation":
    if without_secrets(url) != url:
        raise InputError(
            f"The URL {url} carries a password or options, which Spark would write to its logs. "
            "Give them as spark.hadoop.* settings."
        )
    jvm: Any = context._jvm
    try:
        with _as_os_errors():
            path = jvm.org.apache.hadoop.fs.Path(url)
            filesystem = path.getFileSystem(context._jsc.hadoopConfiguration())
            qualified = filesystem.makeQualified(path).toString()
    except OSError as error:
        raise InputError(
            f"Spark cannot reach {url}: {error}. Check the address, and that the session has the "
            "connector for it."
        ) from None
    origin, absolute = _split(qualified)
    return HadoopLocation(origin, absolute, _Hadoop(jvm, filesystem))


def _split(url: str) -> tuple[str, str]:
    parts = re.fullmatch(r"([^:]+):(?://([^/]*))?(.*)", url, re.DOTALL)
    assert parts is not None
    return f"{parts[1]}://{parts[2] or ''}", parts[3] or "/"


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        text = error.java_exception.toString()
        is_missing = "FileNotFoundException" in text or "NoSuchFileException" in text
        raise (FileNotFoundError if is_missing else OSError)(text) from None


class _Hadoop:
    """Each dot in a py4j name is a round trip, so classes are looked up once."""

    def __init__(self, jvm: Any, filesystem: Any) -> None:
        self.jvm, self.filesystem = jvm, filesystem
        self.package = jvm.org.apache.hadoop.fs
        self.path = self.package.Path
        self.read = jvm.org.apache.commons.io.IOUtils.toByteArray


@dataclass(frozen=True)
class HadoopLocation(Location):
    hadoop: _Hadoop = field(compare=False, repr=False)

    @property
    def _native(self) -> Any:
        return self.hadoop.path(str(self))

    def entry(self) -> Entry | None:
        try:
            with _as_os_errors():
                return self._entry(self.hadoop.filesystem.getFileStatus(self._native))
        except FileNotFoundError:
            return None

    def children(self) -> list[Entry]:
        try:
            with _as_os_errors():
                return [self._entry(s) for s in self.hadoop.filesystem.listStatus(self._native)]
        except FileNotFoundError:
            return []

    def files(self) -> list[Entry]:
        return [f for c in self.children() for f in (c.location.files() if c.is_folder else [c])]

    def open(self) -> IO[bytes]:
        with _as_os_errors():
            size = self.hadoop.filesystem.getFileStatus(self._native).getLen()
            reader = _Reader(self.hadoop, self.hadoop.filesystem.open(self._native), size)
        return io.BufferedReader(reader)

    def read_bytes(self) -> bytes:
        """Asks for no length first, since the file may be replaced in between."""
        with _as_os_errors():
            stream = self.hadoop.filesystem.open(self._native)
            try:
                return bytes(self.hadoop.read(stream))
            finally:
                stream.close()

    def write_bytes(self, data: bytes | memoryview) -> None:
        hadoop = self.hadoop
        with _as_os_errors():
            if self.origin.partition(":")[0] in _OBJECT_STORES:
                _write(hadoop.filesystem, self._native, data)
                return
            hadoop.filesystem.mkdirs(self.parent._native)
            folder = hadoop.filesystem.resolvePath(self.parent._native)  # Through any mount table.
            draft, target = (hadoop.path(folder, file.name) for file in (self.temporary(), self))
            filesystem = folder.getFileSystem(hadoop.filesystem.getConf())
            if filesystem.getScheme() == "file":
                # A checksum beside the file could not be replaced in the same step.
                filesystem = filesystem.getRawFileSystem()
            _write(filesystem, draft, data)
            if not filesystem.rename(draft, target):  # HDFS replaces a file only when told to.
                rename = getattr(hadoop.package, "Options$Rename")
                options = SparkContext._gateway.new_array(rename, 1)  # type: ignore[union-attr]
                options[0] = rename.OVERWRITE
                files = hadoop.package.FileContext.getFileContext(
                    folder.toUri(), filesystem.getConf()
                )
                files.rename(draft, target, options)

    def move_to(self, target: Location) -> None:
        destination = replace(self, path=target.path)
        with _as_os_errors():
            self.hadoop.filesystem.mkdirs(destination.parent._native)
            if not self.hadoop.filesystem.rename(self._native, destination._native):
                raise OSError(f"Cannot move {self} to {target}")

    def delete(self) -> None:
        with _as_os_errors():
            self.hadoop.filesystem.delete(self._native, True)

    def _entry(self, status: Any) -> Entry:
        location = replace(self, path=_split(status.getPath().toString())[1])
        return Entry(location, status.isDirectory(), status.getLen(), status.getModificationTime())


def _write(filesystem: Any, path: Any, data: bytes | memoryview) -> None:
    stream = filesystem.create(path, True)
    try:
        for start in range(0, len(data), _CHUNK_BYTES):
            stream.write(bytearray(data[start : start + _CHUNK_BYTES]))
    finally:
        stream.close()


class _Reader(io.RawIOBase):
    def __init__(self, hadoop: _Hadoop, stream: Any, size: int) -> None:
        self._hadoop, self._stream, self._size = hadoop, stream, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._size - self._position, _CHUNK_BYTES))
        if count:
            with _as_os_errors():
                self._stream.seek(self._position)
                buffer[:count] = self._hadoop.read(self._stream, count)
        self._position += count
        return count

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
