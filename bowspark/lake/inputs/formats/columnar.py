"""Read ORC files, and Arrow's own files, which are also called Feather."""

import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa

from bowspark.lake.inputs.class_names import class_names_in
from bowspark.lake.inputs.layout import STREAM_READERS, Layout, Opener, Part, Rows

ARROW_FILE_START, ARROW_STREAM_START, _ORC_MARK = b"ARROW1", b"\xff\xff\xff\xff", b"ORC"
_BATCH_BYTES = 2**22
_ORC_RATIO = 3  # About how much larger its text is in memory.


def is_orc(stream: IO[bytes]) -> bool:
    """Tell whether a file is ORC. A text may start with those letters, so its end must agree."""
    stream.seek(0)
    if stream.read(len(_ORC_MARK)) != _ORC_MARK:
        return False
    stream.seek(0, io.SEEK_END)
    stream.seek(max(stream.tell() - 1 - len(_ORC_MARK), 1))
    return stream.read(len(_ORC_MARK)) == _ORC_MARK


@dataclass(frozen=True, kw_only=True)
class OrcLayout(Layout):
    """An ORC file. It is one part, since pyarrow does not tell at which row a stripe starts."""

    is_typed = False

    @classmethod
    def of(cls, stream: IO[bytes]) -> "OrcLayout":
        """Describe the file from its footer."""
        from pyarrow import orc  # Not every build of pyarrow has it.

        file = orc.ORCFile(stream)
        whole = Part(file.file_length * _ORC_RATIO, rows=file.nrows, most_readers=STREAM_READERS)
        return cls(schema=file.schema, parts=[whole] if file.nrows else [])

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """Read the file stripe by stripe."""
        from pyarrow import orc

        # Asked for no column, pyarrow would read them all.
        names = list({*columns.values()}) or self.schema.names[:1]
        with opener(0) as stream:
            file = orc.ORCFile(stream)
            yield from _numbered(file.read_stripe(n, names) for n in range(file.nstripes))


@dataclass(frozen=True, kw_only=True)
class ArrowLayout(Layout):
    """A file in Arrow's IPC format for files, or in that for streams."""

    is_typed = False

    @classmethod
    def of(cls, stream: IO[bytes], size: int) -> "ArrowLayout":
        """Describe the file from its schema. It does not state its number of rows."""
        schema = _arrow_reader(stream).schema
        return cls(
            schema=pa.schema([pa.field(field.name, field.type) for field in schema]),
            parts=[Part(size, most_readers=STREAM_READERS)],
            class_names=class_names_in(schema.metadata),
        )

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        """Read the file batch by batch."""

        def checked(batch: pa.RecordBatch) -> pa.RecordBatch:
            used = batch.select(list({*columns.values()}))
            used.validate(full=True)  # Arrow trusts the offsets in a file, even a damaged one.
            return used

        with opener(0) as stream:
            batches = reader = _arrow_reader(stream)
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            yield from _numbered(map(checked, batches))


def _arrow_reader(
    stream: IO[bytes],
) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
    stream.seek(0)
    is_stream = stream.read(len(ARROW_STREAM_START)) == ARROW_STREAM_START
    stream.seek(0)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(stream, options=options)


def _numbered(batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
    """Number the rows, and cut large batches so that several tasks can share them."""
    row = 0
    for batch in batches:
        step = max(1, len(batch) * _BATCH_BYTES // max(batch.nbytes, 1))
        for start in range(0, len(batch), step):
            rows = batch.slice(start, step)
            yield Rows(rows, np.arange(row, row := row + len(rows)))
