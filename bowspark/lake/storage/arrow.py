"""Reach the local disk, S3, Google Cloud Storage and Azure through pyarrow."""

import mmap
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import pyarrow as pa
from pyarrow import fs

from bowspark.errors import InputError
from bowspark.lake.storage.location import Entry, Location, scheme_of

_S3_SCHEMES = ("s3", "s3a", "s3n")
_AZURE_SCHEMES = ("abfs", "abfss")
_AZURE_URL = re.compile(
    r"(?P<origin>\w+://(?P<container>[^:/@]+)@(?P<account>[^./]+)\.(?:dfs|blob)(?P<cloud>\.[^/?]+))"
    r"(?P<path>/.*?)?(?:\?(?P<token>\w+=[^?]*))?"
)
_GCS_PATIENCE = timedelta(minutes=1)  # By default it retries for a quarter of an hour.
_GCS_ORIGIN = "gs:/"
_GCS_URL = re.compile(r"\w+://(?P<bucket>[^:/@?]+)(?P<path>/.*)?")
_S3_URL = re.compile(
    r"\w+://(?:(?P<key>[^:/@]*):(?P<secret>[^@]*)@)?(?P<bucket>[^/?]+)"
    r"(?P<path>/.*?)?(?:\?(?P<query>\w+=[^?]*))?"
)


def is_arrow_reachable(path: str) -> bool:
    """Tell whether pyarrow has a client for the path's filesystem."""
    return scheme_of(path) in (None, "file", "gs", *_S3_SCHEMES, *_AZURE_SCHEMES)


def arrow_location(path: str) -> "ArrowLocation":
    """Locate a local path, or a URL on an object store."""
    scheme = scheme_of(path)
    if scheme == "gs":
        return _gcs_location(path)
    if scheme in _AZURE_SCHEMES:
        return _azure_location(path)
    if scheme in _S3_SCHEMES:
        return _s3_location(path)
    if scheme == "file":
        path = unquote(re.sub(r"^file:(//[^/]*)?", "", path, flags=re.IGNORECASE))
    elif scheme:
        raise InputError(
            f"Only Spark can reach {path}: the embedded engine reads the local disk, S3, GCS and "
            "Azure. Pass --engine spark, or use spark-submit."
        )
    absolute = os.path.abspath(Path(path).expanduser())  # noqa: PTH100 (links must stay)
    return ArrowLocation("", absolute, fs.LocalFileSystem())


def _s3_location(url: str) -> "ArrowLocation":
    parts = _S3_URL.fullmatch(url)
    if parts is None:
        raise InputError(f"{url} names no bucket. Write it as s3://BUCKET/PATH.")
    environment = os.environ.get
    # Given neither of these, pyarrow asks Amazon where the bucket is.
    options = {
        "endpoint_override": environment("AWS_ENDPOINT_URL_S3") or environment("AWS_ENDPOINT_URL"),
        "region": environment("AWS_REGION") or environment("AWS_DEFAULT_REGION"),
    } | dict(parse_qsl(parts["query"] or ""))
    query = urlencode({name: value for name, value in options.items() if value})
    login = f"{parts['key']}:{quote(unquote(parts['secret']), safe='')}@" if parts["key"] else ""
    try:
        filesystem, _ = fs.FileSystem.from_uri(f"s3://{login}{parts['bucket']}?{query}")
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Cannot use {url}: {error}. Check the bucket and the options.") from None
    return ArrowLocation("s3:/", f"/{parts['bucket']}{parts['path'] or ''}".rstrip("/"), filesystem)


def _gcs_location(url: str) -> "ArrowLocation":
    parts = _GCS_URL.fullmatch(url)
    if parts is None:
        raise InputError(f"{url} names no bucket. Write it as gs://BUCKET/PATH.")
    options: dict[str, Any] = {"retry_time_limit": _GCS_PATIENCE}
    if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):  # As Google's own clients read it.
        address = urlsplit(emulator if "://" in emulator else f"http://{emulator}")
        options |= {
            "endpoint_override": address.netloc,
            "scheme": address.scheme,
            "anonymous": True,
        }
    path = f"/{parts['bucket']}{parts['path'] or ''}".rstrip("/")
    return ArrowLocation(_GCS_ORIGIN, path, fs.GcsFileSystem(**options))


def _azure_location(url: str) -> "ArrowLocation":
    parts = _AZURE_URL.fullmatch(url)
    if parts is None:
        raise InputError(
            f"{url} names no container and account. Write it as "
            "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH."
        )
    options = {f"{kind}_storage_authority": f".{kind}{parts['cloud']}" for kind in ("blob", "dfs")}
    options |= _azure_environment(parts["account"])
    if parts["token"]:
        options |= {"account_key": "", "sas_token": parts["token"]}
    try:
        account = fs.AzureFileSystem(parts["account"], **{k: v for k, v in options.items() if v})
    except (AttributeError, ImportError, TypeError):
        raise InputError(f"This pyarrow cannot reach {url}. Upgrade it, or use Spark.") from None
    container = fs.SubTreeFileSystem(parts["container"], account)
    return ArrowLocation(parts["origin"], (parts["path"] or "").rstrip("/") or "/", container)


def _azure_environment(account: str) -> dict[str, str]:
    """Give pyarrow's options for an account, from the variables of Azure's command line."""
    pairs = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";")
    given = dict(pair.split("=", 1) for pair in pairs if "=" in pair) or {
        "AccountName": os.environ.get("AZURE_STORAGE_ACCOUNT", account),
        "AccountKey": os.environ.get("AZURE_STORAGE_KEY", ""),
        "SharedAccessSignature": os.environ.get("AZURE_STORAGE_SAS_TOKEN", ""),
    }
    if given.get("AccountName", account) != account:
        return {}
    key, token = given.get("AccountKey", ""), given.get("SharedAccessSignature", "")
    options = {"account_key": key} if key else {"sas_token": token}
    endpoint = urlsplit(given.get("BlobEndpoint", ""))
    if endpoint.path.strip("/") == account:  # An emulator has the account in its path.
        for kind in ("blob", "dfs"):
            options[f"{kind}_storage_authority"] = endpoint.netloc
            options[f"{kind}_storage_scheme"] = endpoint.scheme
    return options


def _mapped(file: IO[bytes]) -> bytes | memoryview:
    """Give a file's content without reading it into memory. An empty file cannot be mapped."""
    is_empty = os.fstat(file.fileno()).st_size == 0
    return b"" if is_empty else memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


@dataclass(frozen=True)
class ArrowLocation(Location):
    """A path that the driver and the tasks reach alike, with pyarrow."""

    filesystem: fs.FileSystem = field(compare=False, repr=False)

    @property
    def is_local(self) -> bool:
        """Whether the path is on the local disk."""
        return not self.origin

    @property
    def native(self) -> str:
        """The path as pyarrow's filesystem spells it."""
        return self.path if self.is_local else self.path.lstrip("/")

    def resolved(self) -> Location:
        return replace(self, path=os.path.realpath(self.path)) if self.is_local else self

    def entry(self) -> Entry | None:
        info = self.filesystem.get_file_info(self.native)
        return None if info.type == fs.FileType.NotFound else self._entry(info)

    def children(self) -> list[Entry]:
        if self.origin != _GCS_ORIGIN:
            return self._list(recursive=False)
        # On Google Cloud Storage, pyarrow omits folders that exist only in their files' names.
        children = {}
        for entry in self._list(recursive=True):
            name, _, deeper = entry.location.below(self).partition("/")
            children[name] = Entry(self / name, True, 0, 0) if deeper else entry
        return list(children.values())

    def files(self) -> list[Entry]:
        return [entry for entry in self._list(recursive=True) if not entry.is_folder]

    def open(self) -> IO[bytes]:
        return self.filesystem.open_input_file(self.native)

    @contextmanager
    def create(self, *, durable: bool = False) -> Iterator[pa.NativeFile]:
        if not self.is_local:
            # An upload cannot be called off, and renaming a draft would make the store copy it. So
            # the content waits on the local disk, and is uploaded only when it is whole.
            with tempfile.TemporaryFile() as waiting:
                with open(waiting.fileno(), "wb", closefd=False) as file:
                    yield pa.PythonFile(file, "w")
                self.write_bytes(_mapped(waiting))
            return
        self._make_parent()
        draft = self.temporary()
        try:
            with self.filesystem.open_output_stream(draft.native, compression=None) as stream:
                yield stream
            if durable:
                with Path(draft.path).open("rb+") as written:
                    os.fsync(written)
            draft.move_to(self)
        except BaseException:
            with suppress(OSError):
                draft.delete()
            raise

    def write_bytes(self, data: bytes | memoryview) -> None:
        if not self.is_local:  # An upload is atomic by itself.
            with self.filesystem.open_output_stream(self.native, compression=None) as stream:
                stream.write(data)
            return
        # A pointer or a manifest must not come back empty after a power cut.
        with self.create(durable=self.name.endswith(".json")) as stream:
            stream.write(data)

    def move_to(self, target: Location) -> None:
        destination = replace(self, path=target.path)
        destination._make_parent()
        try:
            self.filesystem.move(self.native, destination.native)
        except pa.ArrowNotImplementedError:  # Azure, without a hierarchical namespace.
            self.filesystem.copy_file(self.native, destination.native)
            self.filesystem.delete_file(self.native)

    def delete(self) -> None:
        entry = self.entry()
        with suppress(FileNotFoundError):
            if entry and entry.is_folder:
                self.filesystem.delete_dir(self.native)
            elif entry:
                self.filesystem.delete_file(self.native)

    def _make_parent(self) -> None:
        if self.is_local:
            Path(self.path).parent.mkdir(parents=True, exist_ok=True)

    def _list(self, recursive: bool) -> list[Entry]:
        selector = fs.FileSelector(self.native, allow_not_found=True, recursive=recursive)
        return [self._entry(info) for info in self.filesystem.get_file_info(selector)]

    def _entry(self, info: fs.FileInfo) -> Entry:
        location = ArrowLocation(self.origin, "/" + info.path.lstrip("/"), self.filesystem)
        is_folder = info.type == fs.FileType.Directory
        return Entry(location, is_folder, info.size or 0, (info.mtime_ns or 0) // 10**6)
