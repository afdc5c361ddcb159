"""Have executors prove that pyarrow shows them the same files as the driver sees.

A probe chooses the route. It cannot speak for executors that arrive later, so on the direct route
every task repeats the proof for the files that it uses, and fails if it cannot.
"""

import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pyarrow as pa

from bowspark.engines.spark.hadoop import HadoopLocation
from bowspark.engines.spark.session import Session
from bowspark.errors import BowsparkError
from bowspark.features.documents import Documents
from bowspark.lake.inputs.accounting import is_unchanged
from bowspark.lake.inputs.corpus import Corpus, Source
from bowspark.lake.inputs.layout import Part, Share
from bowspark.lake.inputs.reading import read_part
from bowspark.lake.storage import Entry, Location
from bowspark.states import AnyOne

_SAMPLED_FILES = 16


@dataclass(frozen=True)
class Token:
    """A hidden file under --out, whose name only this job knows."""

    file: Location

    def obstacle(self) -> str | None:
        """Say why this machine does not share the folder with the driver, if it does not."""
        with suppress(OSError, pa.ArrowException):
            if self.file.exists():
                return None
        return f"{socket.gethostname()} does not see what the driver writes in {self.file.parent}"


@contextmanager
def token_in(out: Location | None) -> Iterator[Token | None]:
    """Keep a token in the folder, if there is a folder, while the block runs."""
    if out is None:
        yield None
        return
    file = (out / "bowspark-probe").temporary()
    file.write_bytes(b"")
    try:
        yield Token(file)
    finally:
        with suppress(OSError):  # Readers ignore it, so it must not hide the job's own outcome.
            file.delete()


def find_obstacle(session: Session, corpora: Sequence[Corpus], out: Location | None) -> str | None:
    """Probe the executors, and say what keeps them from the direct route, if anything does."""
    files = [entry for corpus in corpora for source in corpus.sources for entry in source.entries]
    roots = [root for corpus in corpora for root in corpus.roots]
    for place in (*roots, *([out] if out else []), *(file.location for file in files)):
        if isinstance(place, HadoopLocation) and place.for_tasks() is None:
            return f"only Hadoop reaches {place.origin} with this session's settings"
    if out and any(root.contains(out) or out.contains(root) for root in roots):
        return "--out overlaps the input"  # The job is about to be refused, and must write nothing.
    # One file of each filesystem, and others from all over the input.
    sample = [*{file.location.origin: file for file in files}.values()]
    sample += files[:: len(files) // _SAMPLED_FILES + 1]
    executors = session.executor_count()
    try:
        with token_in(out) as token:

            def probe(task: int) -> Iterator[tuple[int, AnyOne[str]]]:
                if task >= executors:  # Its worker has done its imports, beside the others.
                    return
                if obstacle := _unreadable(sample) or (token and _unwritable(token)):
                    yield 0, AnyOne(obstacle)

            found = session.collect(range(max(executors, session.arrived_cores())), probe)
            if token and not found:
                _prove_driver(token)
    except OSError:
        return f"the driver cannot write a token in {out}"
    return f"the executor on {found[0].value}" if found else None


def _prove_driver(token: Token) -> None:
    """Let the driver move its own files under --out with pyarrow, if it passes the same probe."""
    file = token.file
    if isinstance(file, HadoopLocation) and (place := file.for_tasks()):
        file.hadoop.is_arrow_proven = _unwritable(Token(place)) is None


def require(obstacle: str | None) -> None:
    """Fail this task if there is an obstacle. Spark may then try it on another executor."""
    if obstacle:
        raise BowsparkError(
            f"The executor on {obstacle}. Give every executor the same mounts and access, or pass "
            "--set spark.io=dataframe."
        )


def read_proven_part(
    source: Source, part: Part, schema: pa.Schema, share: Share
) -> Iterator[Documents]:
    """Read a part, unless this machine lacks the files that were planned or has other versions."""
    require(_different(source.entries))
    return read_part(source, part, schema, share)


def _different(files: Iterable[Entry]) -> str | None:
    for file in files:
        with suppress(OSError, pa.ArrowException):
            if is_unchanged(file, file.location.entry()):
                continue
        return f"{socket.gethostname()} does not see {file.location} as the driver does"
    return None


def _unreadable(files: Sequence[Entry]) -> str | None:
    # A client's own message may quote a key or a signature, so none is passed on.
    for file in files:
        try:
            with file.location.open() as stream:
                stream.read(1)
        except (OSError, pa.ArrowException):
            return f"{socket.gethostname()} cannot read {file.location} with pyarrow"
    return _different(files)


def _unwritable(token: Token) -> str | None:
    if obstacle := token.obstacle():
        return obstacle
    reply = token.file.temporary()
    try:
        reply.write_bytes(b"")
        reply.delete()
    except (OSError, pa.ArrowException):
        return f"{socket.gethostname()} cannot write in {reply.parent} with pyarrow"
    return None
