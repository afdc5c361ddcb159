"""Decode a text file, packed or not, in chunks of bounded size."""

import codecs
import io
from collections.abc import Iterator
from itertools import islice
from typing import IO

import webencodings

from bowspark.errors import UnreadableError
from bowspark.features.documents import MAX_DOCUMENT_BYTES
from bowspark.lake.inputs.formats.file_types import check_is_text
from bowspark.lake.inputs.formats.unpacking import Content

HEAD_CHARACTERS = 2**18
_BLOCK_BYTES = 2**20
# The largest row is a document and a little more.
MOST_ROW_CHARACTERS = MAX_DOCUMENT_BYTES + 2**20


def decoded(
    stream: IO[bytes],
    encoding: str,
    block_bytes: int = _BLOCK_BYTES,
    *,
    name: str = "",
    keep_returns: bool = False,
) -> Iterator[str]:
    """Unpack a file from its start and decode it, or raise if it is not text.

    A byte-order mark overrides `encoding`. Every kind of line end becomes a line feed, except that
    `keep_returns` leaves a carriage return that stands alone. `name` helps to name a wrong format.
    """
    content = Content(stream, name)
    check_is_text(content.start, content.type, content.name, encoding)
    blocks = content.blocks(block_bytes)
    line_ends, pieces = io.IncrementalNewlineDecoder(None, translate=not keep_returns), 0
    try:
        fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))
        for text in webencodings.iter_decode(blocks, fallback, "strict")[0]:
            text = line_ends.decode(text)
            yield text.replace("\r\n", "\n") if "\r" in text else text
            pieces += 1
        yield line_ends.decode("", final=True)
    except UnicodeDecodeError as error:
        # Lines are counted only now, since counting them takes as long as decoding them.
        before = islice(decoded(stream, encoding, block_bytes), pieces)
        line = (
            sum(text.count("\n") for text in before) + error.object.count(b"\n", 0, error.start) + 1
        )
        raise UnreadableError(
            f"line {line:,} is not {error.encoding} (byte 0x{error.object[error.start]:02x}). Name "
            "its encoding with --encoding, such as latin-1 or cp1252, or save it as UTF-8."
        ) from None


def whole_lines(
    stream: IO[bytes], encoding: str, block_bytes: int = _BLOCK_BYTES, *, keep_returns: bool = False
) -> Iterator[str]:
    """Yield a file's text in chunks that each end with a line end."""
    waiting: list[str] = []
    for text in decoded(stream, encoding, block_bytes, keep_returns=keep_returns):
        end = text.rfind("\n") + 1 or text.rfind("\r") + 1
        if end:
            yield "".join([*waiting, text[:end]])
            waiting = []
        waiting.append(text[end:])
        check_row_size(sum(map(len, waiting)))
    if rest := "".join(waiting):
        yield rest + "\n"


def head(stream: IO[bytes], encoding: str, *, keep_returns: bool = False) -> str:
    """Read the first lines, from which a file's layout is worked out."""
    text = ""
    for piece in whole_lines(stream, encoding, HEAD_CHARACTERS, keep_returns=keep_returns):
        text += piece
        if len(text) > HEAD_CHARACTERS // 2 and text.count("\n") + text.count("\r") > 3:
            break
    stream.seek(0)
    return text


def check_row_size(characters: int) -> None:
    """Raise if a row of this many characters is over the limit."""
    if characters > MOST_ROW_CHARACTERS:
        raise UnreadableError(
            f"a row is longer than the limit of {MAX_DOCUMENT_BYTES // 10**6} MB. Split that "
            "document, or close the quote that was left open."
        )
