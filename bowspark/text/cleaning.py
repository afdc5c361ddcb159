"""What `text.strip` takes out of a whole text before it is split."""

import html
import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from bowspark.settings import TextSettings
from bowspark.text.buffers import strings, where_python

# These run in Arrow's RE2, which takes linear time on any input.
_ATTRIBUTES = r"""(\s("[^"<]*"|'[^'<]*'|[^<>])*)?"""
_MARKUP = (
    r"(?is)<!--.*?-->|<script\b.*?</script\s*>|<style\b.*?</style\s*>|<[!?][a-z\[][^<>]*>"
    rf"|</?[a-z][a-z0-9:-]*{_ATTRIBUTES}/?>"
)
_EMAIL = r"(?i)(mailto:)?[a-z0-9_.%+-]+@[\p{Latin}\p{Cyrillic}0-9-]+(\.[a-z0-9-]+)+"
# In scripts without spaces, the text goes on right after an address.
_REST_OF_URL = r"""[^\s<>"\p{Z}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}，。]"""
_URL = (
    rf"(?i)\b(([a-z][a-z0-9+]*://|www\.){_REST_OF_URL}+"
    rf"|([a-z0-9-]+\.)+(com|org|net|edu|gov|io)\b(\.[a-z]{{2}}\b)?([/?#]{_REST_OF_URL}*)?)"
)
_QUOTED_LINE = r"(?m)^([>|]|In article|Quoted from|.*(writes in|(writes|wrote|says|said):)).*$"

_ENTITY = re.compile(r"&#?\w{1,32};?")
_HEADER_FIELD = re.compile(r"\A[\w-]+:|^(?:From|Subject): ", re.MULTILINE)
_BLANK_LINE = re.compile(r"\n\r?\n")
URL_REMAINS = ("http", "https", "www", "com")


def cleaned(texts: pa.Array, settings: TextSettings) -> pa.Array:
    for name, clean in _CLEANERS.items():
        if name in settings.strip:
            texts = clean(texts)
    for pattern in settings.strip_patterns:
        blank = re.compile(pattern).sub
        texts = strings([blank(" ", text) for text in texts.to_pylist()])
    return texts


def turkish_capitals_lowered(texts: pa.Array) -> pa.Array:
    for capital, small in (("İ", "i"), ("I\u0307", "i"), ("I", "ı")):
        texts = pc.replace_substring(texts, capital, small)
    return texts


def _without_headers(texts: pa.Array) -> pa.Array:
    def body(text: str) -> str:
        end = _BLANK_LINE.search(text)
        return text[end.end() :] if end and _HEADER_FIELD.search(text, 0, end.start()) else text

    return strings(list(map(body, texts.to_pylist())))


def _without_footers(texts: pa.Array) -> pa.Array:
    def body(text: str) -> str:
        """All before the last line that is blank or only dashes."""
        lines = text.strip().split("\n")
        rules = (n for n in range(len(lines) - 1, 0, -1) if not lines[n].strip().strip("-"))
        last = next(rules, None)
        return text if last is None else "\n".join(lines[:last])

    return strings(list(map(body, texts.to_pylist())))


def _without_html(texts: pa.Array) -> pa.Array:
    def unescaped(text: str) -> str:
        return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)

    texts = pc.replace_substring_regex(texts, _MARKUP, " ")
    return where_python(pc.match_substring_regex(texts, "&[#a-zA-Z]"), texts, unescaped)


def _blanking(pattern: str) -> Callable[[pa.Array], pa.Array]:
    return lambda texts: pc.replace_substring_regex(texts, pattern, " ")


# In this order: a message's frame needs its lines, and an e-mail address holds a domain.
_CLEANERS = {
    "headers": _without_headers,
    "footers": _without_footers,
    "quotes": _blanking(_QUOTED_LINE),
    "html": _without_html,
    "emails": _blanking(_EMAIL),
    "urls": _blanking(_URL),
}
