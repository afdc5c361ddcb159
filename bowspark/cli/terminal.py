"""Keep users' text from acting on the terminal."""

import re

# Control codes, line breaks, the overrides of text direction, and halves of surrogate pairs.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))
