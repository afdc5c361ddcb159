"""Find the downloadable NLTK data that the settings need, and pack it for executors."""

import atexit
import shutil
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

from bowspark.errors import InputError
from bowspark.settings import TextSettings

# Spark puts a shipped archive on each worker's import path, where we find it by this name.
ARCHIVE_PREFIX = "bowspark-nltk-"
_WITHOUT_PUNKT = ("arabic", "hungarian", "romanian", "none", "auto")
_unpacked: set[str] = set()


def punkt_language(settings: TextSettings) -> str:
    """Return the language of the sentence splitter, which is English where NLTK has no other."""
    return "english" if settings.language in _WITHOUT_PUNKT else settings.language


def needed_data(settings: TextSettings) -> list[str]:
    """List the NLTK resources that the tokenizer and the stemmer need."""
    needed = []
    if settings.tokenizer == "word_tokenize":
        needed.append(f"tokenizers/punkt_tab/{punkt_language(settings)}")
    if settings.stemmer == "wordnet":
        needed += ["corpora/wordnet", "taggers/averaged_perceptron_tagger_eng"]
    return needed


def full_nltk() -> Any:
    """Import the whole of NLTK, and let it see any data that the driver has shipped."""
    import nltk

    for entry in sys.path:
        if Path(entry).name.startswith(ARCHIVE_PREFIX) and entry not in _unpacked:
            _unpacked.add(entry)
            folder = Path(entry).with_suffix("")
            if not folder.exists() and Path(entry).exists():
                _unpack(Path(entry), folder)
            nltk.data.path.insert(0, str(folder))
    return nltk


def find_data(resource: str) -> Path:
    """Return a resource's folder, or the zip file in which NLTK's downloader left it."""
    nltk = full_nltk()
    kind, package, *rest = resource.split("/")
    for name in (resource, "/".join([kind, f"{package}.zip", package, *rest, ""])):
        try:
            found = nltk.data.find(name)
        except LookupError:
            continue
        return Path(found.path if hasattr(found, "path") else found.zipfile.filename)
    raise InputError(
        f"These settings need NLTK's {resource}. Get it with "
        f"`python -m nltk.downloader {package}`, or set NLTK_DATA to its folder. "
        "NLTK ignores files that others can write or that are hard links."
    )


@cache
def data_archive(resource: str) -> Path:
    """Pack a resource as a temporary zip file, for Spark to ship."""
    source = find_data(resource)
    folder = Path(tempfile.mkdtemp(prefix="bowspark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    target = folder / f"{ARCHIVE_PREFIX}{folder.name}.zip"
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        if source.is_file():
            archive.write(source, f"{resource.partition('/')[0]}/{source.name}")
        for file in source.rglob("*"):
            archive.write(file, f"{resource}/{file.relative_to(source)}")
    return target


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack an archive so that its folder appears whole, since an executor's workers race here."""
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    shutil.unpack_archive(archive, draft)
    for path in draft.rglob("*"):  # NLTK ignores what the group can write.
        path.chmod(0o700)
    try:
        draft.rename(folder)
    except OSError:
        shutil.rmtree(draft)
