"""The commands that make a run or a lake."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from bowspark.cli import options, summaries
from bowspark.cli.calls import Call
from bowspark.cli.options import setting
from bowspark.progress import Progress

HELD_BACK = 3

_no_vectors = setting("--vectors/--no-vectors", "training.vectors", "Write vectors. [default: yes]")
_purge = setting("--purge", "runs.purge", "Then delete every other run, to erase.", is_flag=True)


@click.command()
@options.inputs
@options.out
@setting(
    "--holdout",
    "training.holdout",
    "Rows to measure on. [default: 0.2]",
    type=float,
    metavar="SHARE",
)
@click.option("--test", metavar="INPUT", multiple=True, help="Measure on this, not on a holdout.")
@setting(
    "--test-where",
    "input.test_where",
    "Measure on these rows, and train on the rest.",
    metavar="TEST",
    multiple=True,
)
@setting("--refit/--no-refit", "training.refit", "Measure, then train on all rows.")
@setting("--tune", "tune.enabled", "Search for better settings first.", is_flag=True)
@options.weight_col
@options.metric
@options.positive
@setting(
    "--target-precision",
    "model.target_precision",
    "Abstain where needed to be right this often.",
    type=float,
    metavar="SHARE",
)
@options.examples
@_no_vectors
@setting(
    "--min-accuracy", "gate.min_accuracy", "Publish only above this.", type=float, metavar="SHARE"
)
@setting("--min-score", "gate.min_score", "The same, by --metric.", type=float, metavar="SHARE")
@setting(
    "--max-drop",
    "gate.max_drop",
    "Largest fall below the current model.",
    type=float,
    metavar="SHARE",
)
@options.partition_by
@_purge
@options.common
def train(inputs: tuple[str, ...], out: str, test: tuple[str, ...], **given: Any) -> int:
    """Make TF-IDF vectors and a classifier from labelled text.

    A rerun to the same --out reads only new and changed files.

    \b
    Example:
      bowspark train lake/reviews --out models/reviews --min-accuracy 0.85
    """
    call = Call.of(given, "train")
    from bowspark.commands.train import train

    return _make_run(call, partial(train, inputs, out, call.settings, test=test))


@click.command()
@options.inputs
@options.out
@_no_vectors
@options.partition_by
@_purge
@options.common
def vectorize(inputs: tuple[str, ...], out: str, **given: Any) -> int:
    """Make a vocabulary and vectors from all rows. It needs no labels.

    \b
    Example:
      bowspark vectorize lake/reviews --out vectors/reviews --set vocabulary.min_docs=2
    """
    call = Call.of(given, "vectorize")
    from bowspark.commands.train import vectorize

    return _make_run(call, partial(vectorize, inputs, out, call.settings))


@click.command()
@options.inputs
@options.out
@setting("--count", "topics.count", "How many topics. [default: 10]", type=int, metavar="K")
@options.partition_by
@_purge
@options.common
def topics(inputs: tuple[str, ...], out: str, **given: Any) -> int:
    """Find topics by LDA, and each document's mix of them.

    \b
    Example:
      bowspark topics lake/reviews --out topics/reviews --count 20
    """
    call = Call.of(given, "topics")
    from bowspark.commands.train import topics

    return _make_run(call, partial(topics, inputs, out, call.settings))


@click.command()
@options.inputs
@options.out
@setting(
    "--partition-by",
    "input.partition_by",
    "Make a folder for each of its values.",
    metavar="COLUMN",
)
@setting("--keep", "input.keep", "Copy only this other column.", metavar="COLUMN", multiple=True)
@options.append
@options.overwrite
@options.common
def ingest(inputs: tuple[str, ...], out: str, **given: Any) -> None:
    """Add CSV, JSON, Excel or text files to a Parquet lake.

    New files are added, and a grown or corrected file replaces its own rows. A file that has lost
    most of its rows needs --append or --overwrite. Nothing else in the lake is touched.

    \b
    Example:
      bowspark ingest exports/*.csv --out lake/reviews --partition-by day
    """
    call = Call.of(given, "ingest")
    from bowspark.commands.ingest import ingest

    call.run(lambda p: ingest(inputs, out, call.settings, p), summaries.show_ingested)


def _make_run(call: Call, work: Callable[[Progress], Any]) -> int:
    return HELD_BACK if call.run(work, summaries.show_training).held_back else 0


COMMANDS = [train, vectorize, topics, ingest]
