"""Read mail: an .eml file of one message, or an mbox file of many."""

import posixpath
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import Message
from typing import IO

import numpy as np
import pyarrow as pa
import webencodings

from bowspark.arrays import strings
from bowspark.errors import UnreadableError
from bowspark.lake.inputs.formats.file_types import check_is_text
from bowspark.lake.inputs.formats.grid import guessed_field
from bowspark.lake.inputs.formats.text_files import check_row_size
from bowspark.lake.inputs.formats.unpacking import Content, unpacked_name
from bowspark.lake.inputs.layout import (
    STREAM_READERS,
    Chunk,
    DamageError,
    Opener,
    Part,
    Rows,
    Share,
    SkippingLayout,
)
from bowspark.lake.inputs.names import LABEL_NAMES, simplified
from bowspark.lake.partitions import is_partition_folder
from bowspark.settings import TextSettings
from bowspark.text.cleaning import cleaned

HEADERS = ("subject", "from", "to", "date")  # Each is a column.
_FIELD = rb"[!-9;-~]{1,200}:"
# Not every writer escapes a line of text that starts with "From ", so its time and the header
# after it must be there too.
_SEPARATOR = re.compile(rb"(?m)^From [^\n]{0,300}\d:\d\d[^\n]{0,100}\n(?=%s)" % _FIELD)
_UNDATED_SEPARATOR = re.compile(rb"(?m)^From [^\n]{0,300}\n(?=%s)" % _FIELD)
_LONGEST_SEPARATOR = 1_000
_ESCAPED_FROM = re.compile(rb"(?m)^>(?=>*From )")
_MESSAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(?=From |%s)" % _FIELD)
_TRANSFER = "Content-Transfer-Encoding"
_BLOCK_BYTES = 2**20
_WITHOUT_HTML = TextSettings(strip=("html",))


def is_mailbox(start: bytes) -> bool:
    """Tell whether a file with these first bytes is an mbox."""
    return _SEPARATOR.match(start) is not None


def holds_several_messages(stream: IO[bytes]) -> bool:
    """Tell whether a file is an mbox with a second message in its first megabyte."""
    stream.seek(0)
    start = stream.read(_LONGEST_SEPARATOR)
    return is_mailbox(start) and bool(_SEPARATOR.search(start + stream.read(_BLOCK_BYTES), 1))


def is_mail_name(name: str) -> bool:
    """Tell whether a file is named as a single message."""
    return unpacked_name(name).lower().endswith(".eml")


@dataclass(frozen=True, kw_only=True)
class MailLayout(SkippingLayout):
    """A file of messages, each of which is a row."""

    encoding: str  # For text whose message declares none.
    label: str | None

    @classmethod
    def of(cls, name: str, size: int, encoding: str) -> "MailLayout":
        """Describe a file. Its messages are labelled by its folder, or else by the mailbox."""
        fields = [pa.field(column, pa.string()) for column in ("text", *HEADERS)]
        notes = []
        if label := _label(name):
            fields.append(guessed_field("label", [label]))
            notes.append("Took each message's folder or mailbox for its label.")
        return cls(
            schema=pa.schema(fields),
            parts=[Part(size, most_readers=STREAM_READERS)] if size else [],
            signature=f"mail {encoding} {label}",
            notes=notes,
            encoding=encoding,
            label=label,
        )

    def read_share(
        self, opener: Opener, part: Part, columns: Mapping[str, str], share: Share
    ) -> Iterator[Rows]:
        """Read the messages in batches, numbered from 1."""
        with opener(0) as stream:
            chunks = (Chunk(raw, len(raw), sum(map(len, raw))) for raw in _messages(stream))
            for done, raw in share.of_chunks(chunks, part):
                messages = [_parsed(own, number) for number, own in enumerate(raw, done + 1)]
                batch = {name: self._column(messages, name) for name in {*columns.values()}}
                yield Rows(pa.record_batch(batch), np.arange(len(raw)) + done + 1)

    def _column(self, messages: list[Message], name: str) -> pa.Array:
        if name == "label":
            return pa.array([self.label] * len(messages), pa.string())
        if name == "text":
            return pa.array([_text(own, self.encoding) for own in messages], pa.large_binary())
        return pa.array([_header(own, name, self.encoding) for own in messages], pa.large_binary())


def message_text(stream: IO[bytes], encoding: str) -> bytes:
    """Read the subject and the text of a file's one message, as UTF-8."""
    found = (raw for batch in _messages(stream) for raw in batch)
    first = next(found, None)
    if next(found, None) is not None:
        raise UnreadableError("it holds several messages. Give it the ending .mbox.")
    return _text(_parsed(first, 1), encoding) if first else b""


def _label(name: str) -> str | None:
    *folders, file = name.split("/")
    keys = (folder.partition("=")[0] for folder in folders if is_partition_folder(folder))
    if any(simplified(key) in LABEL_NAMES for key in keys):
        return None
    if plain := [folder for folder in folders if not is_partition_folder(folder)]:
        return plain[-1].removesuffix(".mbox")  # Apple Mail exports NAME.mbox/mbox.
    return None if is_mail_name(file) else posixpath.splitext(unpacked_name(file))[0]


def _messages(stream: IO[bytes]) -> Iterator[list[bytes]]:
    """Yield a file's messages in batches. The `mailbox` module could only read a local path."""
    content = Content(stream)
    if content.type:
        check_is_text(content.start, content.type, content.name, "utf-8")
    # The first Macs ended their lines with a carriage return alone.
    line_end = b"\n" if b"\n" in content.start else b"\r"
    first = content.start.replace(line_end, b"\n").removeprefix(BOM_UTF8).lstrip()
    has_many = first.startswith(b"From ")
    separator, waiting = _SEPARATOR if is_mailbox(first) else _UNDATED_SEPARATOR, bytearray()
    for block in content.blocks(_BLOCK_BYTES):
        searched = max(len(waiting) - _LONGEST_SEPARATOR, 1)
        waiting += block.replace(line_end, b"\n")
        check_row_size(len(waiting))
        starts = [match.start() for match in separator.finditer(waiting, searched)]
        if has_many and starts:
            bounds = zip([0, *starts], starts, strict=False)
            found = (_ESCAPED_FROM.sub(b"", waiting[start:stop]) for start, stop in bounds)
            yield [raw for raw in found if raw.removeprefix(BOM_UTF8).strip()]
            del waiting[: starts[-1]]
    if waiting.strip():
        yield [_ESCAPED_FROM.sub(b"", waiting) if has_many else bytes(waiting)]


def _parsed(raw: bytes, number: int) -> Message:
    if (start := _MESSAGE_START.match(raw)) is None:
        raise DamageError("it does not start with a mail header")
    try:
        return message_from_bytes(raw[start.end() :])
    except RecursionError:
        raise DamageError(f"message {number:,} has too many parts inside each other") from None


def _text(message: Message, encoding: str) -> bytes:
    """Join the subject and the text that a reader would see."""
    parts = [_header(message, "subject", encoding), _body(message, encoding)]
    return b"\n".join(filter(None, parts))


def _body(part: Message, encoding: str) -> bytes:
    if part.get_content_disposition() == "attachment":
        return b""
    if part.is_multipart():
        read = _text if part.get_content_maintype() == "message" else _body  # A forwarded one.
        members = (member for member in part.get_payload() if isinstance(member, Message))
        texts = filter(None, (read(member, encoding) for member in members))
        # Alternatives say the same, and the plainest comes first.
        is_choice = part.get_content_subtype() == "alternative"
        return next(texts, b"") if is_choice else b"\n".join(texts)
    # A multipart message whose boundary never occurs is left in one piece.
    is_text = part.get_content_type() in ("text/plain", "text/html", "text/enriched")
    if _TRANSFER in part:  # Python leaves the text encoded if spaces follow the encoding's name.
        part.replace_header(_TRANSFER, str(part[_TRANSFER]).strip())
    content = part.get_payload(decode=True)
    if not (is_text or part.get_content_maintype() == "multipart") or not isinstance(
        content, bytes
    ):
        return b""
    text = _as_utf8(content, part.get_content_charset(), encoding).replace(b"\r\n", b"\n")
    if part.get_content_subtype() == "html":
        text = cleaned(strings([text.decode(errors="replace")]), _WITHOUT_HTML)[0].as_py().encode()
    return text.strip()


def _header(message: Message, name: str, encoding: str) -> bytes | None:
    """Decode a header. All are read as free text, since real addresses often break the rules."""
    raw = next((value for key, value in message.raw_items() if key.lower() == name), None)
    if raw is None:
        return None
    content = _as_utf8(
        raw.encode(errors="surrogateescape"), message.get_content_charset(), encoding
    )
    text = policy.default.header_fetch_parse("subject", content.decode(errors="replace"))
    return str(text).strip().encode(errors="replace")


def _as_utf8(content: bytes, declared: str | None, otherwise: str) -> bytes:
    """Convert text to UTF-8. Bytes that should be so already are left, to be counted if invalid."""
    # Mail that declares ASCII and holds something else tells us nothing.
    known = webencodings.lookup(declared) if declared not in (None, "us-ascii") else None
    codec = known.codec_info.name if known else otherwise
    return (
        content if codec == "utf-8" else content.decode(codec, "replace").encode(errors="replace")
    )
