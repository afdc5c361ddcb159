"""Tell from a file's first bytes what it is, and refuse by name what is not text."""

import codecs
import posixpath
import re

import filetype

from bowspark.errors import UnreadableError

START_BYTES = 2**13
# Formats of data, which the filetype library does not know.
_SIGNATURES = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"Obj\x01": "avro",
    b"SEQ\x06": "seq",
    b"\x89HDF\r\n": "h5",
    b"\x93NUMPY": "npy",
    b"\x80\x04\x95": "pickle",
    b"\x80\x05\x95": "pickle",
    b"$FL2@(#)": "sav",
    b"<stata_dta>": "dta",
    b"x\x9c": "deflate",
    b"\xd0\xcf\x11\xe0": "office",
}
_NAMES = {
    **dict.fromkeys(("doc", "docx"), "a Word document"),
    **dict.fromkeys(("ppt", "pptx"), "a PowerPoint presentation"),
    **dict.fromkeys(("xls", "xlsx", "ods"), "a workbook"),
    **dict.fromkeys(("jpg", "png", "gif", "bmp", "tif", "webp", "heic"), "an image ({})"),
    **dict.fromkeys(("pdf", "rtf", "odt", "epub"), "a document in {} format"),
    **dict.fromkeys(("snappy", "lz4", "lzo", "br"), "a raw or Hadoop stream of {}"),
    "parquet": "a Parquet file",
    "arrow": "an Arrow file",
    "avro": "an Avro file",
    "seq": "a Hadoop SequenceFile",
    "h5": "an HDF5 file",
    "npy": "a NumPy array",
    "pickle": "a Python pickle",
    "sav": "an SPSS file",
    "dta": "a Stata file",
    "sqlite": "an SQLite database",
    "msg": "an Outlook message",
    "office": "a Microsoft Office file",
}
# Control characters that no text uses, not even as separators or for a terminal.
_CONTROL = re.compile(rb"[\0\x04-\x06\x10-\x19]")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def file_type(start: bytes) -> str | None:
    """Return the usual extension of the format that these first bytes show, if they show one."""
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    # Some signatures are letters with which a text may begin too, such as a bitmap's "BM".
    if _CONTROL.search(start) or start.startswith((b"%PDF-", b"{\\rtf")):
        return filetype.guess_extension(start)
    return None


def _unread_format(kind: str) -> UnreadableError:
    """Make the error for a file of a format that cannot be read where it was found."""
    what = _NAMES.get(kind, "a file in {} format").format(kind.upper())
    return UnreadableError(
        f"it is {what}, and not text. Convert it to plain text, CSV, JSON Lines or Parquet, or "
        "move it out of the input."
    )


def check_is_text(start: bytes, kind: str | None, name: str, encoding: str) -> None:
    """Raise if a file with this start and `file_type` is not text, whichever encoding it has."""
    ending = posixpath.splitext(name.lower())[1][1:]
    if kind:
        raise _unread_format(ending if kind == "office" and ending in _NAMES else kind)
    controls = len(_CONTROL.findall(start))
    if not controls or start.startswith(_WIDE_MARKS):
        return
    is_wide = b"\0" in "?".encode(encoding)
    is_unicode = "\ufffd" not in start.decode(encoding if is_wide else "utf-8", "replace")[:-1]
    has_many_zeros = not is_wide and start.count(0) > len(start) // 10
    if not has_many_zeros and (is_unicode or controls <= len(start) // 50):
        return
    if ending in _NAMES:
        raise _unread_format(ending)
    for order, low, high in (("le", start[::2], start[1::2]), ("be", start[1::2], start[::2])):
        if high.count(0) > 20 * low.count(0) and has_many_zeros:
            raise UnreadableError(
                f"it looks like UTF-16 without a byte-order mark. Pass --encoding utf-16-{order}."
            )
    raise UnreadableError(
        "it is not text, nor of any format that we know. Convert it to plain text, CSV, JSON Lines "
        "or Parquet, or move it out of the input."
    )
