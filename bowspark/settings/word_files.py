"""Lists of words that a setting names by their file."""

import csv
import re
from pathlib import Path

import webencodings

from bowspark.errors import InputError


def read_word_file(path: str, key: str, other_choices: str = "") -> list[str]:
    """One entry a line, or several parted by commas, semicolons or tabs. `# ` starts a comment."""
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
