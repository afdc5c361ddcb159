"""Decode a text file, packed or not, in chunks of bounded size."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice
from math import ceil
from typing import IO

import numpy as np
import pyarrow as pa
import webencodings

from bowspark.arrays import STRING, strings_at
from bowspark.errors import UnreadableError
from bowspark.features.documents import MAX_DOCUMENT_BYTES
from bowspark.lake.inputs.formats.file_types import check_is_text
from bowspark.lake.inputs.formats.unpacking import Content
from bowspark.lake.inputs.layout import Chunk

HEAD_CHARACTERS = 2**18
_BLOCK_BYTES = 2**20
# The largest row is a document and a little more.
MOST_ROW_CHARACTERS = MAX_DOCUMENT_BYTES + 2**20
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_LONGEST_CHARACTER = 4  # In bytes of UTF-8.
_UNFINISHED_END = re.compile(rb"(\r|[\xc0-\xff][\x80-\xbf]*)\Z")


def as_utf8(
    stream: IO[bytes],
    encoding: str,
    block_bytes: int = _BLOCK_BYTES,
    *,
    name: str = "",
    keep_returns: bool = False,
) -> Iterator[bytes]:
    """Unpack a file from its start into blocks of valid UTF-8, or raise if it is not text.

    A byte-order mark overrides `encoding`. Every kind of line end becomes a line feed, except that
    `keep_returns` leaves a carriage return that stands alone. `name` helps to name a wrong format.
    """
    content = Content(stream, name)
    check_is_text(content.start, content.type, content.name, encoding)
    blocks = 0
    try:
        for block in _cut_between_characters(_recoded(content, encoding, block_bytes)):
            _check_utf8(block)
            if b"\r" in block:
                joined = block.replace(b"\r\n", b"\n")
                yield joined if keep_returns else joined.replace(b"\r", b"\n")
            else:
                yield block
            blocks += 1
    except UnicodeDecodeError as error:
        # Lines are counted only now, since counting them takes as long as checking them.
        before = islice(as_utf8(stream, encoding, block_bytes), blocks)
        line = sum(map(count_lines, before)) + error.object.count(b"\n", 0, error.start) + 1
        raise UnreadableError(
            f"line {line:,} is not {error.encoding} (byte 0x{error.object[error.start]:02x}). Name "
            "its encoding with --encoding, such as latin-1 or cp1252, or save it as UTF-8."
        ) from None


def _recoded(content: Content, encoding: str, block_bytes: int) -> Iterator[bytes]:
    """Convert a file to UTF-8 without a byte-order mark. If it is UTF-8, it is not checked."""
    blocks, codec = content.blocks(block_bytes), codecs.lookup(encoding)
    if codec.name == "utf-8" and not content.start.startswith(_UTF_16_MARKS):
        start = b"".join(islice(blocks, ceil(len(codecs.BOM_UTF8) / block_bytes)))
        return chain([start.removeprefix(codecs.BOM_UTF8)], blocks)
    texts, _ = webencodings.iter_decode(blocks, webencodings.Encoding(encoding, codec), "strict")
    return (text.encode(errors="surrogatepass") for text in texts)


def _cut_between_characters(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Move to the next block a last character that may be incomplete, or half of a line end."""
    rest = b""
    for new in blocks:
        block = rest + new
        last = _UNFINISHED_END.search(block, max(len(block) - _LONGEST_CHARACTER, 0))
        rest = last[0] if last else b""
        yield block[: len(block) - len(rest)]
    yield rest


def _check_utf8(block: bytes) -> None:
    """Raise as `decode` would. Arrow checks without a copy, and lets other threads run."""
    if block.isascii():
        return
    try:
        strings_at(np.array([0, len(block)]), block).view(pa.large_binary()).cast(STRING)
    except pa.ArrowInvalid:
        block.decode()


def count_lines(text: bytes) -> int:
    """Count the line feeds, several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def whole_lines(
    stream: IO[bytes], encoding: str, block_bytes: int = _BLOCK_BYTES, *, keep_returns: bool = False
) -> Iterator[bytes]:
    """Yield a file's text as UTF-8, in pieces that each end with a line end."""
    waiting: list[bytes] = []
    for text in as_utf8(stream, encoding, block_bytes, keep_returns=keep_returns):
        end = text.rfind(b"\n") + 1 or text.rfind(b"\r") + 1
        if end:
            yield b"".join([*waiting, memoryview(text)[:end]])
            waiting = []
        waiting.append(text[end:])
        check_row_size(sum(map(len, waiting)))
    if rest := b"".join(waiting):
        yield rest + b"\n"


def line_chunks(stream: IO[bytes], encoding: str) -> Iterator[Chunk[bytes]]:
    """Cut a file in which each line is a row into chunks."""
    return (Chunk(text, count_lines(text), len(text)) for text in whole_lines(stream, encoding))


def head(stream: IO[bytes], encoding: str, *, keep_returns: bool = False) -> str:
    """Read the first lines, from which a file's layout is worked out."""
    text = ""
    for piece in whole_lines(stream, encoding, HEAD_CHARACTERS, keep_returns=keep_returns):
        text += piece.decode()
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
