"""Read a file with one document a line, with or without a file of labels beside it."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import IO

import numpy as np
import pyarrow as pa

from bowspark.errors import UnreadableError
from bowspark.features.irregular import Irregular
from bowspark.lake.inputs.formats.grid import guessed_field
from bowspark.lake.inputs.formats.text_files import head, line_chunks, whole_lines
from bowspark.lake.inputs.layout import STREAM_READERS, Opener, Part, Rows, Share, SkippingLayout


@dataclass(frozen=True, kw_only=True)
class LinesLayout(SkippingLayout):
    """A text file in which each line is a document."""

    encoding: str

    @classmethod
    def of(
        cls, stream: IO[bytes], labels: IO[bytes] | None, size: int, encoding: str
    ) -> "LinesLayout":
        """Describe the file, and raise unless any file of labels has a line for each text."""
        fields = [pa.field("text", pa.string())]
        if labels:
            fields.append(guessed_field("label", head(labels, encoding).split("\n")))
            (texts, last_text), (named, last_named) = (
                _count(f, encoding) for f in (stream, labels)
            )
            # Blank lines at the end may be padding, or an empty document with its label.
            if last_text > named or last_named > texts:
                raise UnreadableError(
                    f"it has {last_text:,} lines, but --labels has {last_named:,}. Each line needs "
                    "the label on the same line of the other file."
                )
        return cls(
            schema=pa.schema(fields),
            parts=[Part(size, most_readers=STREAM_READERS)],
            encoding=encoding,
        )

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: Share
    ) -> Iterator[Rows]:
        with ExitStack() as files:
            labels: Iterator[str] = repeat("")
            if "label" in self.schema.names:
                pieces = whole_lines(files.enter_context(opener(1)), self.encoding)
                labels = chain(chain.from_iterable(map(_lines, pieces)), labels)
            chunks, labels_read = line_chunks(files.enter_context(opener(0)), self.encoding), 0
            for done, text in share.of_chunks(chunks, part):
                texts, skipped = _lines(text), done - labels_read
                own = list(islice(labels, skipped, skipped + len(texts)))
                labels_read = done + len(texts)
                filled = np.array(
                    [bool(t.strip() or n.strip()) for t, n in zip(texts, own, strict=True)]
                )
                batch = pa.record_batch({"text": texts, "label": own}).filter(filled)
                yield Rows(
                    batch,
                    np.flatnonzero(filled) + done + 1,
                    {Irregular.BLANK: len(texts) - len(batch)},
                )


def _lines(text: bytes) -> list[str]:
    return text.decode().split("\n")[:-1]


def _count(stream: IO[bytes], encoding: str) -> tuple[int, int]:
    """Count the lines, and give the number of the last that is not blank."""
    lines = last = 0
    for text in map(bytes.decode, whole_lines(stream, encoding)):
        if filled := text.rstrip():
            last = lines + filled.count("\n") + 1
        lines += text.count("\n")
    return lines, last
