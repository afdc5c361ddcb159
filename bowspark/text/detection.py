"""Detect the language of one text, with Compact Language Detector 2."""

import pycld2
import regex

_EXCERPT_BYTES = 400
_REFUSED_BY_THE_DETECTOR = regex.compile(r"[\p{Cc}\p{Cn}]+")
# The detector's names for what we treat as one language. It takes informal English for Scots.
_SAME_AS = {"scots": "english", "norwegian_n": "norwegian", "chineset": "chinese"}


def excerpt_of(text: bytes | memoryview) -> bytes:
    """Cut out the middle of a long text, since headers and footers are often in English."""
    start = max(len(text) - _EXCERPT_BYTES, 0) // 2
    return bytes(text[start : start + _EXCERPT_BYTES])


def detect_language(text: bytes | memoryview) -> tuple[str | None, int]:
    """Return a text's language in lower case, or None if unsure, and the bytes of words it read."""
    excerpt = excerpt_of(text).decode(errors="ignore")
    is_reliable, size, ranking = pycld2.detect(_REFUSED_BY_THE_DETECTOR.sub(" ", excerpt))
    name = ranking[0][0].lower()
    return _SAME_AS.get(name, name) if is_reliable and name != "unknown" else None, size
