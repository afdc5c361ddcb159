"""A user's own token pattern, with Python's meaning."""

import re
import string
from functools import lru_cache

_ATOM = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\(\?[:a-z]+\)?|\(\?|.", re.DOTALL)
_SYNTAX = set("()|*+?{},")
_PLAIN_ESCAPE = re.compile(r"\\[wdSW\W]")


@lru_cache
def stays_within_words(pattern: str) -> bool:
    """Whether it is sure that no match holds, or depends on, a space or the ends of the text.

    Such a pattern gives the same on each distinct stretch between spaces, which is far less work.
    """
    for atom in _ATOM.findall(pattern):
        if atom in _SYNTAX or atom == r"\b" or (atom.startswith("(?") and len(atom) > 2):
            continue
        if atom in ("^", "$", "(?") or (atom[0] == "\\" and not _PLAIN_ESCAPE.fullmatch(atom)):
            return False
        if any(re.fullmatch(f"(?s){atom}", space) for space in string.whitespace):
            return False
    return "(?#" not in pattern and not re.search(pattern, " ")
