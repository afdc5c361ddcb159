"""Send the executors bowspark's code and NLTK's data, so that they have the driver's versions."""

import atexit
import shutil
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import bowspark
from bowspark.settings import TextSettings
from bowspark.text.nltk_data import data_archive, needed_data


def ship_package(session: Any) -> None:
    session.ship(_archive())


def ship_nltk_data(session: Any, text: TextSettings) -> None:
    for resource in needed_data(text):
        session.ship(data_archive(resource))


@cache
def _archive() -> Path:
    package = Path(bowspark.__file__).parent
    if package.parent.is_file():  # We were imported from an archive, by --py-files.
        return package.parent
    folder = Path(tempfile.mkdtemp(prefix="bowspark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    target = folder / f"{folder.name}.zip"
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for file in package.rglob("*"):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(package.parent))
    return target
