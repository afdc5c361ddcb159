"""A lake rewritten in the shapes on which data jobs tend to fall off a cliff."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

Shape = Callable[[pa.Table, Path, np.random.Generator], None]
_USUAL_FILES = 32
_NEW_WORD_SHARE = 0.6
_NEW_WORD_LETTERS = 8


def _write(rows: pa.Table, folder: Path, files: int) -> None:
    """Each file is one row group."""
    folder.mkdir(parents=True)
    for number in range(files):
        part = rows[len(rows) * number // files : len(rows) * (number + 1) // files]
        file = folder / f"part-{number}.parquet"
        pq.write_table(part, file, row_group_size=max(len(part), 1), use_dictionary=["label"])


def one_file(rows: pa.Table, out: Path, rng: np.random.Generator) -> None:
    _write(rows, out, 1)


def small_files(rows: pa.Table, out: Path, rng: np.random.Generator) -> None:
    for day in range(100):
        _write(rows[len(rows) * day // 100 : len(rows) * (day + 1) // 100], out / f"day={day}", 100)


def skewed(rows: pa.Table, out: Path, rng: np.random.Generator) -> None:
    cuts = [0, *np.linspace(0.9 * len(rows), len(rows), 8).astype(int)]
    for day in range(8):
        _write(rows[cuts[day] : cuts[day + 1]], out / f"day={day}", 1)


def many_classes(rows: pa.Table, out: Path, rng: np.random.Generator) -> None:
    labels = pa.array(rng.integers(1_000, size=len(rows))).cast(pa.string())
    _write(rows.drop_columns("label").append_column("label", labels), out, _USUAL_FILES)


def unique_words(rows: pa.Table, out: Path, rng: np.random.Generator) -> None:
    """Three words in five give way to random letters."""

    def scrambled(texts: pa.Array) -> pa.Array:
        words = pc.ascii_split_whitespace(texts)
        count = len(words.values)
        letters = rng.integers(ord("a"), ord("z") + 1, (count, _NEW_WORD_LETTERS), np.uint8)
        new = pa.array(letters.view(f"S{_NEW_WORD_LETTERS}").ravel(), pa.binary(_NEW_WORD_LETTERS))
        mixed = pc.if_else(rng.random(count) < _NEW_WORD_SHARE, new.cast(pa.string()), words.values)
        return pc.binary_join(pa.ListArray.from_arrays(words.offsets, mixed), " ")

    texts = pa.chunked_array(map(scrambled, rows["text"].chunks))
    _write(rows.drop_columns("text").append_column("text", texts), out, _USUAL_FILES)
