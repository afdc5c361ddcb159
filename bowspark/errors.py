"""Define the failures that we can explain. Each message gives the cause and the remedy."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches

_LONGEST_SHOWN_LABEL = 50
_URL_PASSWORD = re.compile(r"(?<=://)[^\s:/@]*:(?!\d+/)[^\s@]*@")
_URL_QUERY = re.compile(r"(://[^\s?]*)\?\w+=[^\s'\"]*")


class BowsparkError(Exception):
    """Something outside the user's settings and input went wrong."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class InputError(BowsparkError, ValueError):
    """The settings or the input are wrong."""

    exit_status = 2


class UnreadableError(InputError):
    """A file is sound, but cannot be read as it stands. The message does not name the file."""


class SeveralLabelsError(InputError):
    """Training rows have several labels, or an empty list of them, where each must have one."""


class DamagedInputError(InputError):
    """An input file is cut short or malformed."""


class DamagedRunError(InputError):
    """A file that bowspark stored is missing, or is no longer as it was written."""


class ChangedInputError(BowsparkError):
    """The input is no longer what the job planned to read."""


class DamagedCountsError(BowsparkError):
    """The count cache cannot be read, and has to be rebuilt."""


def without_secrets(text: str) -> str:
    """Drop the password and the query, which may hold a token, from every URL in a text."""
    return _URL_QUERY.sub(r"\1", _URL_PASSWORD.sub("", text))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the choice nearest to the word, or "" if none is near."""
    nearest = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def listing(items: Iterable[object], most: int = 10) -> str:
    """Join items with commas for a message, naming at most `most` and counting the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def brief(label: object) -> str:
    """Show a label in a message, unless it is so long that it may be a misplaced document."""
    return visible(label) if len(str(label)) <= _LONGEST_SHOWN_LABEL else "(a long label)"


def visible(label: object) -> str:
    """Quote a label that has outer spaces, which would otherwise look like another label."""
    text = str(label)
    return text if text == text.strip() else repr(text)


def no_attribute(owner: object, name: str, advice: Mapping[str, str]) -> AttributeError:
    """Make Python's usual error, with what to write if another library has that name."""
    message = f"{type(owner).__name__!r} object has no attribute {name!r}"
    return AttributeError(f"{message}. {advice[name]}" if name in advice else message)
