"""Train fastText's supervised model on Parquet text, as a process that can be timed whole.

It needs its input as a file of lines, and writing that is part of its time. It writes no vectors.
"""

import argparse
import random
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import fasttext
import pyarrow.compute as pc
import pyarrow.dataset as ds

_THREADS = 2
_FOR_LAKES = ("default", "pairs")
_AUTOTUNE_SECONDS = 60
RECIPES: dict[str, dict[str, Any]] = {
    "default": {"minCount": 2},
    "pairs": {"minCount": 2, "wordNgrams": 2},
    # Its default of five slow epochs hardly learns from a small corpus.
    "small": {"wordNgrams": 2, "epoch": 25, "lr": 1.0, "dim": 50},
    "autotune": {"autotuneDuration": _AUTOTUNE_SECONDS},
}


def prepared(data: Path, recipe: str) -> Iterator[tuple[str, str]]:
    """Give each row's label and text in fastText's form.

    For a lake, marks are dropped, which is fastest. For a corpus, each mark, emoji and Chinese
    character is a word, since there accuracy matters most.
    """
    for batch in ds.dataset(data, partitioning="hive").to_batches(columns=["text", "label"]):
        texts = pc.utf8_lower(batch["text"])
        if recipe in _FOR_LAKES:
            texts = pc.replace_substring_regex(texts, r"[^\pL\pN]+", " ")
        else:
            texts = pc.replace_substring_regex(texts, r"(\p{Han}|[^\pL\pM\pN\s])", r" \1 ")
            texts = pc.replace_substring_regex(texts, r"[\s\x00\x0b]+", " ")
        for label, text in zip(batch["label"].to_pylist(), texts.to_pylist(), strict=True):
            yield f"__label__{label.replace(' ', '_')}", text


def train(data: Path, out: Path, recipe: str) -> None:
    """Train and save a model. Autotuning validates on a fifth of the rows, and then uses all."""
    out.mkdir(parents=True, exist_ok=True)
    options = {"thread": _THREADS, "verbose": 0} | RECIPES[recipe]
    lines: Iterable[str] = (f"{label} {text}\n" for label, text in prepared(data, recipe))
    if recipe not in _FOR_LAKES:  # It learns in the file's order, and a corpus may be sorted.
        lines = list(lines)
        random.Random(0).shuffle(lines)
    with (out / "train.txt").open("w") as file:
        file.writelines(lines)
    if recipe == "autotune":
        options = _autotuned(out, options)
    fasttext.train_supervised(str(out / "train.txt"), **options).save_model(str(out / "model.bin"))


def _autotuned(out: Path, options: dict[str, Any]) -> dict[str, Any]:
    lines = (out / "train.txt").read_bytes().splitlines(keepends=True)
    for name, is_held in (("fit.txt", False), ("held.txt", True)):
        own = (line for line in lines if (zlib.crc32(line) % 5 == 0) == is_held)
        (out / name).write_bytes(b"".join(own))
    best = fasttext.train_supervised(
        str(out / "fit.txt"), autotuneValidationFile=str(out / "held.txt"), **options
    ).f.getArgs()
    searched = ("epoch", "lr", "dim", "wordNgrams", "minn", "maxn", "bucket", "minCount")
    found = {name: getattr(best, name) for name in searched}
    return found | {"loss": best.loss.name, "thread": _THREADS, "verbose": 0}


def accuracy(out: Path, test: Path, recipe: str) -> float:
    """Score test rows with a model that `train` saved. A label that it never saw is a mistake."""
    labels, texts = zip(*prepared(test, recipe), strict=True)
    predicted, _ = fasttext.load_model(str(out / "model.bin")).predict(list(texts))
    return sum(found == [label] for found, label in zip(predicted, labels, strict=True)) / len(
        texts
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=list(RECIPES))
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    train(args.data, args.out, args.recipe)
