"""Reach any filesystem that the Spark session has, through Hadoop in the driver's JVM."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import IO, Any

from py4j.protocol import Py4JJavaError
from pyarrow import fs
from pyspark import SparkContext

from bowspark.engines.spark.internals import Jvm, jvm_of
from bowspark.engines.spark.s3a import arrow_bucket
from bowspark.errors import InputError, without_secrets
from bowspark.lake.storage import ArrowLocation, Entry, Location, scheme_of

# Here a file appears when it is closed, and a rename is a copy that cannot replace.
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "oss", "cos", "obs")
_CHUNK_BYTES = 2**22
_FOOTER_BYTES = 2**16  # How much of a file's end pyarrow reads, in the hope that the footer fits.
_SEPARATOR = "\0"  # No filesystem has it in a name.
_STATUS_GETTERS = ("getPath", "isDirectory", "getLen", "getModificationTime")
_MISSING_FILE_CLASSES = ("java.io.FileNotFoundException", "java.nio.file.NoSuchFileException")
_EXISTING_FILE_CLASSES = (
    "org.apache.hadoop.fs.FileAlreadyExistsException",
    "java.nio.file.FileAlreadyExistsException",
)
_MOUNT_TABLE_CLASSES = (
    "org.apache.hadoop.fs.viewfs.ViewFileSystem",
    "org.apache.hadoop.hdfs.ViewDistributedFileSystem",
)
_REPLACE_ATTEMPTS = 5


def default_scheme(context: SparkContext) -> str:
    """Give the scheme of the filesystem on which Spark looks for a path that has none."""
    default = jvm_of(context).hadoop_configuration.get("fs.defaultFS", "file:///")
    return str(default).partition(":")[0]


def hadoop_location(context: SparkContext, url: str) -> "HadoopLocation":
    """Locate a URL on one of the session's filesystems."""
    return location_in(jvm_of(context), url)


def has_connector(jvm: Jvm, url: str) -> bool:
    """Tell whether Hadoop has a filesystem for the URL's scheme."""
    filesystems = jvm.gateway.jvm.org.apache.hadoop.fs.FileSystem
    try:
        filesystems.getFileSystemClass(scheme_of(url), jvm.hadoop_configuration)
    except Py4JJavaError:
        return False
    return True


def location_in(jvm: Jvm, url: str) -> "HadoopLocation":
    """Locate a URL on one of the JVM's filesystems."""
    if without_secrets(url) != url:
        raise InputError(
            f"The URL {url} carries a password or options, which Spark would write to its logs. "
            "Give them as spark.hadoop.* settings."
        )
    try:
        with _as_os_errors():
            path = jvm.gateway.jvm.org.apache.hadoop.fs.Path(url)
            filesystem = path.getFileSystem(jvm.hadoop_configuration)
            qualified = filesystem.makeQualified(path).toString()
    except OSError as error:
        raise InputError(
            f"Spark cannot reach {url}: {error}. Check the address, and that the session has the "
            "connector for it."
        ) from None
    origin, absolute = _split(qualified)
    return HadoopLocation(origin, absolute, _Hadoop(jvm.gateway, filesystem))


def _split(url: str) -> tuple[str, str]:
    parts = re.fullmatch(r"([^:]+):(?://([^/]*))?(.*)", url, re.DOTALL)
    if parts is None:
        raise ValueError("Hadoop gave a path without a scheme.")
    return f"{parts[1]}://{parts[2] or ''}", parts[3] or "/"


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        is_missing = _is_instance(error.java_exception, _MISSING_FILE_CLASSES)
        raise (FileNotFoundError if is_missing else OSError)(
            error.java_exception.toString()
        ) from None


def _is_instance(java_object: Any, class_names: tuple[str, ...]) -> bool:
    kind = java_object.getClass()
    while kind is not None and kind.getName() not in class_names:
        kind = kind.getSuperclass()
    return kind is not None


class _Hadoop:
    """A filesystem and Java's classes, looked up once: each dot in a py4j name is a round trip."""

    def __init__(self, gateway: Any, filesystem: Any) -> None:
        self.gateway, self.filesystem = gateway, filesystem
        self.package = gateway.jvm.org.apache.hadoop.fs
        self.path = self.package.Path
        self.read = gateway.jvm.org.apache.commons.io.IOUtils.toByteArray
        self.arrow_bucket = cache(self._arrow_bucket)
        self.is_arrow_proven = False  # Whether the driver too has passed the executors' probe.

    def _arrow_bucket(self, bucket: str) -> fs.FileSystem | None:
        return arrow_bucket(bucket, self.filesystem.getConf().get)


class _InBulk:
    """Moves whole lists between Python and Java, in a few calls however long they are."""

    def __init__(self, gateway: Any) -> None:
        java, apache = gateway.jvm.java, gateway.jvm.org.apache
        self._iterate = apache.commons.collections4.iterators.ArrayIterator
        self._to_list = apache.commons.collections4.IteratorUtils.toList
        self.drain = apache.hadoop.util.functional.RemoteIterators.toList
        self._collect = apache.commons.collections4.CollectionUtils.collect
        self._join = apache.commons.lang3.StringUtils.join
        self._split = apache.commons.lang3.StringUtils.split
        self._to_paths = apache.hadoop.util.StringUtils.stringToPath
        class_named = apache.commons.lang3.ClassUtils.getClass
        # Python cannot pass Java a lambda, but a method handle can stand in for one.
        status = class_named("org.apache.hadoop.fs.FileStatus")
        function = class_named("org.apache.commons.collections4.Transformer")
        lookup, no_arguments = (
            java.lang.invoke.MethodHandles.publicLookup(),
            gateway.new_array(java.lang.Class, 0),
        )
        self._getters = [
            java.lang.invoke.MethodHandleProxies.asInterfaceInstance(
                function, lookup.unreflect(status.getMethod(name, no_arguments))
            )
            for name in _STATUS_GETTERS
        ]

    def as_list(self, array: Any) -> Any:
        """Make a Java list of a Java array. py4j cannot match one to `Arrays.asList`."""
        return self._to_list(self._iterate(array))

    def paths(self, locations: list[Location]) -> Any:
        """Make an array of Hadoop's paths."""
        return self._to_paths(self._split(_SEPARATOR.join(map(str, locations)), _SEPARATOR))

    def rows(self, statuses: Any) -> Iterator[tuple[str, ...]]:
        """Give the text of each of `_STATUS_GETTERS` for each of a Java list's file statuses."""
        columns = [self._join(self._collect(statuses, get), _SEPARATOR) for get in self._getters]
        return zip(*(column.split(_SEPARATOR) for column in columns if column), strict=True)


_in_bulk = lru_cache(maxsize=1)(_InBulk)


@dataclass(frozen=True)
class HadoopLocation(Location):
    """A path on one of Hadoop's filesystems. A task that is sent one receives `for_tasks()`."""

    hadoop: _Hadoop = field(compare=False, repr=False)

    def for_tasks(self) -> ArrowLocation | None:
        """Give the same place as pyarrow reaches it without the driver's JVM, if it can."""
        scheme, _, bucket = self.origin.partition("://")
        filesystem = self.hadoop.arrow_bucket(bucket) if scheme == "s3a" else None
        return None if filesystem is None else ArrowLocation(self.origin, self.path, filesystem)

    def _through_arrow(self) -> ArrowLocation | None:
        """Give the quicker way for a file's content, if there is one. py4j sends bytes as text."""
        return self.for_tasks() if self.hadoop.is_arrow_proven else None

    def __reduce__(self) -> tuple[Any, ...]:
        if (place := self.for_tasks()) is None:
            raise TypeError(f"Only the driver can reach {self}.")
        return ArrowLocation, (place.origin, place.path, place.filesystem)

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
            return self._children_of([self])
        except FileNotFoundError:
            return []

    def files(self) -> list[Entry]:
        if scheme_of(self.origin) in _OBJECT_STORES:  # One request lists a thousand, at any depth.
            try:
                with _as_os_errors():
                    found = self.hadoop.filesystem.listFiles(self._native, True)
                    return self._entries(_in_bulk(self.hadoop.gateway).drain(found))
            except FileNotFoundError:
                return []
        files, level = [], self.children()
        while level:
            files += [entry for entry in level if not entry.is_folder]
            folders = [entry.location for entry in level if entry.is_folder]
            try:
                level = self._children_of(folders) if folders else []
            except FileNotFoundError:  # One of them has just been deleted.
                level = [child for folder in folders for child in folder.children()]
        return files

    def open(self) -> IO[bytes]:
        if place := self._through_arrow():
            return place.open()
        with _as_os_errors():
            path = self._native
            size = self.hadoop.filesystem.getFileStatus(path).getLen()
            reader = _Reader(self.hadoop, self.hadoop.filesystem.open(path), size)
        return io.BufferedReader(reader)

    def read_bytes(self) -> bytes:
        """Read the whole file without asking its length, since it may be replaced in between."""
        with _as_os_errors():
            stream = self.hadoop.filesystem.open(self._native)
            try:
                return bytes(self.hadoop.read(stream))
            finally:
                stream.close()

    def write_bytes(self, data: bytes | memoryview) -> None:
        """Write a complete draft beside the file, and only then put it in the file's place."""
        if place := self._through_arrow():
            place.write_bytes(data)
            return
        hadoop = self.hadoop
        with _as_os_errors():
            if self.origin.partition(":")[0] in _OBJECT_STORES:
                _write(hadoop.filesystem, self._native, data)
                return
            folder = self.parent._native
            hadoop.filesystem.mkdirs(folder, hadoop.package.permission.FsPermission.getDirDefault())
            if _is_instance(hadoop.filesystem, _MOUNT_TABLE_CLASSES):
                folder = hadoop.filesystem.resolvePath(folder)
            draft, target = (hadoop.path(folder, file.name) for file in (self.temporary(), self))
            filesystem = folder.getFileSystem(hadoop.filesystem.getConf())
            if _is_instance(filesystem, ("org.apache.hadoop.fs.LocalFileSystem",)):
                # A checksum beside the file could not be replaced in the same step.
                filesystem = filesystem.getRawFileSystem()
            try:
                _write(filesystem, draft, data)
            except Py4JJavaError:
                with suppress(Py4JJavaError):  # Half a draft must not be taken for the file.
                    filesystem.delete(draft, False)
                raise
            _replace(hadoop, filesystem, draft, target)

    def move_to(self, target: Location) -> None:
        destination = replace(self, path=target.path)
        with _as_os_errors():
            self.hadoop.filesystem.mkdirs(destination.parent._native)
            if not self.hadoop.filesystem.rename(self._native, destination._native):
                raise OSError(f"Cannot move {self} to {target}")

    def delete(self) -> None:
        with _as_os_errors():
            self.hadoop.filesystem.delete(self._native, True)

    def _children_of(self, folders: list[Location]) -> list[Entry]:
        bulk = _in_bulk(self.hadoop.gateway)
        with _as_os_errors():
            asked = self.hadoop.path(str(folders[0])) if len(folders) == 1 else bulk.paths(folders)
            return self._entries(bulk.as_list(self.hadoop.filesystem.listStatus(asked)))

    def _entries(self, statuses: Any) -> list[Entry]:
        return [
            Entry(replace(self, path=_split(url)[1]), is_folder == "true", int(size), int(modified))
            for url, is_folder, size, modified in _in_bulk(self.hadoop.gateway).rows(statuses)
        ]

    def _entry(self, status: Any) -> Entry:
        location = replace(self, path=_split(status.getPath().toString())[1])
        return Entry(location, status.isDirectory(), status.getLen(), status.getModificationTime())


def _replace(hadoop: _Hadoop, filesystem: Any, draft: Any, target: Any) -> None:
    """Rename a draft over its target, in one step where the filesystem can."""
    if _renamed(filesystem, draft, target):
        return
    try:
        files = hadoop.package.FileContext.getFileContext(target.toUri(), filesystem.getConf())
    except Py4JJavaError:  # The scheme has no AbstractFileSystem.
        _delete_and_rename(filesystem, draft, target)
        return
    rename = getattr(hadoop.package, "Options$Rename")
    options = hadoop.gateway.new_array(rename, 1)
    options[0] = rename.OVERWRITE  # HDFS replaces a file only when told to.
    files.rename(draft, target, options)


def _delete_and_rename(filesystem: Any, draft: Any, target: Any) -> None:
    """Replace a file in two steps. Between them, and after a failure, the draft has the content."""
    for _ in range(_REPLACE_ATTEMPTS):  # Another writer may get in between.
        if not filesystem.exists(draft):
            break
        filesystem.delete(target, False)
        if _renamed(filesystem, draft, target):
            return
    raise OSError(f"Cannot rename {draft.toString()} to {target.getName()}")


def _renamed(filesystem: Any, draft: Any, target: Any) -> bool:
    """Try a plain rename. Onto an existing file, some filesystems return false and some raise."""
    try:
        return bool(filesystem.rename(draft, target))
    except Py4JJavaError as error:
        if _is_instance(error.java_exception, _EXISTING_FILE_CLASSES):
            return False
        raise


def _write(filesystem: Any, path: Any, data: bytes | memoryview) -> None:
    stream = filesystem.create(path, True)
    try:
        for start in range(0, len(data), _CHUNK_BYTES):
            stream.write(bytearray(data[start : start + _CHUNK_BYTES]))
    finally:
        stream.close()


class _Reader(io.RawIOBase):
    """Reads a Hadoop stream. It keeps the file's end, to which a reader of footers returns."""

    def __init__(self, hadoop: _Hadoop, stream: Any, size: int) -> None:
        self._hadoop, self._stream, self._size = hadoop, stream, size
        self._position = self._stream_position = 0
        self._tail_start, self._tail = max(0, size - _FOOTER_BYTES), b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._size - self._position, _CHUNK_BYTES))
        if count and self._position >= self._tail_start:
            self._tail = self._tail or self._fetch(self._tail_start, self._size - self._tail_start)
            start = self._position - self._tail_start
            buffer[:count] = self._tail[start : start + count]
        elif count:
            buffer[:count] = self._fetch(self._position, count)
        self._position += count
        return count

    def _fetch(self, start: int, count: int) -> bytes:
        with _as_os_errors():
            if start != self._stream_position:
                self._stream.seek(start)
            self._stream_position = -1  # Unknown, should the read fail.
            content = bytes(self._hadoop.read(self._stream, count))
        self._stream_position = start + count
        return content

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
