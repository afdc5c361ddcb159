"""Check one value against the type of its setting, and read a list that a setting names by file."""

import csv
import os
import re
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
import webencodings

from bowspark.errors import InputError, listing, suggestion
from bowspark.settings.schema import KINDS, Within

LANGUAGE_CODES = {
    "ar": "arabic", "da": "danish", "de": "german", "en": "english", "es": "spanish",
    "fi": "finnish", "fr": "french", "hu": "hungarian", "it": "italian", "nb": "norwegian",
    "nl": "dutch", "nn": "norwegian", "no": "norwegian", "pt": "portuguese", "ro": "romanian",
    "ru": "russian", "sv": "swedish", "tr": "turkish",
}  # fmt: skip
_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
# Other lists hold patterns, conditions or column names, in which a comma or a space has a meaning.
_WORD_LISTS = ("text.strip", "text.extra_stop_words")


def plain(value: Any) -> Any:
    """Replace NumPy's and pandas's values, paths and sets by Python's plain ones, at any depth."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {plain(name): plain(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def checked(key: str, value: object) -> Any:
    """Convert a value to its setting's own type, or raise if the setting does not accept it."""
    if key not in KINDS:
        same_name = [known for known in KINDS if known.endswith("." + key.rpartition(".")[2])]
        hint = f" Did you mean {same_name[0]}?" if same_name else suggestion(key, KINDS)
        raise InputError(f"There is no setting {key}.{hint} See docs/reference/settings.md.")
    kind, value = KINDS[key], plain(value)
    if isinstance(value, str) and get_origin(kind) is tuple:
        value = _words(value) if key in _WORD_LISTS else [value]
    if isinstance(value, str) and get_origin(kind) is Literal:
        value = value.lower()
    if isinstance(value, str) and key == "text.language":  # As in `de`, `de-AT` or `de_DE`.
        value = LANGUAGE_CODES.get(re.split("[-_]", value)[0], value)
    if value in ("none", "off", False) and key in ("text.char_ngrams", "vocabulary.hash_buckets"):
        value = None  # TOML has no null.
    try:
        converted = msgspec.convert(value, kind)
        if _in_bounds(converted, kind):
            return converted
    except msgspec.ValidationError:
        pass
    shown = "that" if key == "spark.conf" else repr(value)
    hint = " For any other language, give none." if key == "text.language" else ""
    raise InputError(f"{key} cannot be {shown}. Give {describe(kind)}.{hint}")


def _words(text: str) -> list[str]:
    """Split `a,b`, `a b` or `[a, b]`, which is what a shell leaves of a list with quotes."""
    inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    # A lone comma is itself the word, as it can be with `text.punctuation`.
    return inner.replace(",", " ").split() or inner.split()


def _in_bounds(value: object, kind: Any) -> bool:
    if get_origin(kind) is not Annotated:
        return True
    bounds: Within = get_args(kind)[1]
    numbers = value if isinstance(value, tuple) else (value,)
    return all(bounds.holds(number) for number in numbers if isinstance(number, int | float))


def describe(kind: Any) -> str:
    """Say in words which values a setting's type accepts, for an error message."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return f"{describe(arguments[0])} ({arguments[1]})"
    if origin is Literal:
        return ("one of " if len(arguments) > 1 else "") + listing(arguments, most=30)
    if origin in (Union, types.UnionType):
        return " or ".join(describe(option) for option in arguments if option is not type(None))
    if origin is tuple:
        if arguments[1] is not Ellipsis:
            return "a range such as [1, 2]"
        return (
            "a list of texts" if arguments[0] is str else f"a list, each {describe(arguments[0])}"
        )
    return _NAMES.get(kind, "a table")


def read_word_file(path: str, key: str, other_choices: str = "") -> list[str]:
    """Read a list of words from a file.

    It has one entry a line, or several parted by commas, semicolons or tabs. `# ` starts a comment.
    """
    try:
        text, _ = webencodings.decode(Path(path).expanduser().read_bytes(), "utf-8", "strict")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{key} is {path!r}, which is not a UTF-8 file that can be read ({error}). "
            f'Give {other_choices}a file of words, or a list such as ["one", "two"].'
        ) from None
    lines = (re.sub(r"[;\t]", ",", line) for line in text.splitlines() if not line.startswith("# "))
    cells = (
        cell.strip() for line in lines for cell in next(csv.reader([line], skipinitialspace=True))
    )
    return [cell for cell in cells if cell]
