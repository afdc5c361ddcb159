"""Send bowspark's own code to the executors, so that they run the driver's version."""

import atexit
import shutil
import tempfile
import zipfile
from functools import cache
from pathlib import Path

from pyspark import SparkContext

import bowspark


def ship_package(context: SparkContext) -> None:
    archive = _archive()
    if archive.name not in context._python_includes:  # type: ignore[operator]
        context.addPyFile(str(archive))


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
