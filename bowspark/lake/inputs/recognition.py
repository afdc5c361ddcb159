"""Recognize a file's format by its name and its bytes, and have that format describe the file."""

import posixpath
import re
from dataclasses import replace
from typing import IO

import pyarrow as pa

from bowspark.lake.inputs.formats.columnar import (
    ARROW_FILE_START,
    ARROW_STREAM_START,
    ArrowLayout,
    OrcLayout,
    is_orc,
)
from bowspark.lake.inputs.formats.delimited import DelimitedLayout
from bowspark.lake.inputs.formats.excel import ExcelLayout
from bowspark.lake.inputs.formats.fasttext import FastTextLayout, is_fasttext
from bowspark.lake.inputs.formats.file_types import check_is_text
from bowspark.lake.inputs.formats.json_records import JsonLayout, is_json_lines
from bowspark.lake.inputs.formats.lines import LinesLayout
from bowspark.lake.inputs.formats.mail import MailLayout, is_mail_name, is_mailbox
from bowspark.lake.inputs.formats.parquet import ParquetLayout
from bowspark.lake.inputs.formats.text_files import head
from bowspark.lake.inputs.formats.unpacking import Content, unpacked_name
from bowspark.lake.inputs.layout import DamageError, Layout
from bowspark.settings import InputSettings

_FORMATS = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    ".orc": "orc",
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".psv"), "csv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    ".json": "json",
    **dict.fromkeys((".mbox", ".mbx"), "mail"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
}
COLUMNAR = ("parquet", "orc", "arrow")


def format_by_name(name: str) -> str | None:
    """Return the format that a file's extension stands for, if any."""
    # Apple Mail's export is the file NAME.mbox/mbox.
    name = unpacked_name(name).lower().replace(".mbox/mbox", ".mbox")
    return _FORMATS.get(posixpath.splitext(name)[1])


def columnar_format(stream: IO[bytes]) -> str | None:
    """Recognize Parquet, ORC or Arrow by the file's own bytes."""
    start = stream.read(len(ARROW_FILE_START) + 1)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith((ARROW_FILE_START + b"\0", ARROW_STREAM_START)):
        return "arrow"
    return "orc" if is_orc(stream) else None


def find_layout(
    streams: list[IO[bytes]], name: str, size: int, settings: InputSettings, known: set[str]
) -> Layout:
    """Describe the first stream, whose file has this name and size. A second one is `--labels`.

    `known` has the column names by which a header is recognized.
    """
    stream = streams[0]
    given = "lines" if len(streams) > 1 else None if settings.format == "auto" else settings.format
    named = given or format_by_name(name)
    if not size and named in (*COLUMNAR, "excel"):
        raise DamageError("it has zero bytes")
    columnar = columnar_format(stream)
    if columnar is None:
        content = Content(stream, name)
        is_office = content.type == "office" and not name.lower().endswith((".doc", ".ppt", ".msg"))
        if content.type in ("xlsx", "ods") or is_office:
            stream.seek(0)
            return ExcelLayout.of(stream, settings.sheet, known, settings.header)
        named_inside = given or format_by_name(content.name) or named
        seems_mail = is_mail_name(content.name) or is_mailbox(content.start)
        if not content.type and (named_inside == "mail" or (not named_inside and seems_mail)):
            return MailLayout.of(name, content.estimate_size(size), settings.encoding)
        if content.type or content.is_packed or named not in COLUMNAR:
            check_is_text(content.start, content.type, content.name, settings.encoding)
            size = content.estimate_size(size)
            return _text_layout(streams, content.name, named_inside, size, settings, known)
    stream.seek(0)
    match columnar or named:
        case "parquet":
            return ParquetLayout.of(stream)
        case "orc":
            return OrcLayout.of(stream)
    return ArrowLayout.of(stream, size)


def _text_layout(
    streams: list[IO[bytes]],
    name: str,
    named: str | None,
    size: int,
    settings: InputSettings,
    known: set[str],
) -> Layout:
    """Describe a text file. `named` is the format that an option or its name gives it, if any."""
    stream, encoding = streams[0], settings.encoding
    with_returns = head(stream, encoding, keep_returns=True)
    text = with_returns.replace("\r", "\n")
    if named == "lines":
        return LinesLayout.of(stream, streams[1] if len(streams) > 1 else None, size, encoding)
    if named == "fasttext" or (named is None and is_fasttext(text)):
        return FastTextLayout.sized(size, encoding)
    if not text.strip():  # Spark writes such a file for a partition without rows.
        return Layout(schema=pa.schema([]), parts=[])
    is_lines = named != "csv" and is_json_lines(text)
    if (
        is_lines
        or named in ("json", "jsonl")
        or (named is None and re.match(r'\s*\[\s*(\[\s*)?[{"]', text))
    ):
        is_lines = is_lines or (named == "jsonl" and not text.lstrip().startswith("["))
        return JsonLayout.of(stream, text, size, is_lines, settings, known)

    options = (settings.header, settings.delimiter, settings.quote, settings.escape)
    is_table = named == "csv" or any(option is not None for option in options)
    if table := DelimitedLayout.of(with_returns, name, size, settings, known, must=is_table):
        return table
    note = "Took each line for a document. For columns, pass --input-format csv."
    return replace(LinesLayout.of(stream, None, size, encoding), notes=[note])
