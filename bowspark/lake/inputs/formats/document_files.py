"""Read input that has a file for each document, and a folder for each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from bowspark.errors import InputError, UnreadableError
from bowspark.lake.inputs.formats.mail import message_text
from bowspark.lake.inputs.formats.text_files import as_utf8, check_row_size
from bowspark.lake.inputs.layout import DamageError, Layout, Opener, Part, Rows

_BATCH_BYTES = 2**22


@dataclass(frozen=True, kw_only=True)
class DocumentFilesLayout(Layout):
    """Many files as one source, since each alone is too small to be worth its bookkeeping."""

    encoding: str
    names: Sequence[str]
    label: str | None
    is_mail: bool = False

    def read(self, opener: Opener, part: Part, columns: Mapping[str, str]) -> Iterator[Rows]:
        texts: list[bytes] = []
        size = 0
        for number in range(len(self.names)):
            texts.append(self._text(opener, number))
            size += len(texts[-1])
            if size > _BATCH_BYTES or number == len(self.names) - 1:
                batch = {
                    "text": pa.array(texts, pa.large_binary()),
                    "label": pa.array([self.label] * len(texts), pa.string()),
                }
                yield Rows(
                    pa.record_batch(batch),
                    pa.array(self.names[number + 1 - len(texts) : number + 1]),
                )
                texts, size = [], 0

    def _text(self, opener: Opener, number: int) -> bytes:
        text = bytearray()
        try:
            with opener(number) as stream:
                if self.is_mail:
                    return message_text(stream, self.encoding)
                for piece in as_utf8(stream, self.encoding, 2**16, name=self.names[number]):
                    text += piece
                    check_row_size(len(text))
        except (UnreadableError, DamageError, OSError) as error:
            raise InputError(f"Cannot read {self.names[number]}: {error}") from None
        return bytes(text)
