"""Stop lists."""

from importlib.resources import files
from pathlib import Path

from bowspark.errors import InputError
from bowspark.settings import TextSettings


def stop_list(settings: TextSettings) -> tuple[str, ...]:
    """The words that `text.stop_words` stands for."""
    choice = settings.stop_words
    if not isinstance(choice, str):
        return choice
    if choice == "none":
        return ()
    if choice == "default":
        ours = files("bowspark.text") / "stop_lists" / f"{settings.language}.txt"
        return tuple(ours.read_text(encoding="utf-8").split()) if ours.is_file() else ()
    try:
        return tuple(Path(choice).read_text(encoding="utf-8-sig").split())
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"text.stop_words is {choice!r}, which is not a UTF-8 file that can be read ({error}). "
            'Give default, none, a file of words, or a list such as ["the", "a"].'
        ) from None
