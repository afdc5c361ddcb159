"""The commands that make a run or a lake."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from bowspark.cli import options, summaries
from bowspark.cli.calls import Call
from bowspark.cli.options import setting, share
from bowspark.progress import Progress

HELD_BACK = 3

_no_vectors = setting("--vectors/--no-vectors", "training.vectors")
_purge = setting("--purge", "runs.purge", is_flag=True)


@options.command
@options.inputs
@options.out
@share("--holdout", "training.holdout")
@click.option(
    "--test",
    metavar="INPUT",
    multiple=True,
    help="Measure the model on this input, in place of held-out rows. May be repeated.",
)
@setting("--test-where", "input.test_where", metavar="TEST", multiple=True)
@setting("--refit/--no-refit", "training.refit")
@setting("--tune", "tune.enabled", is_flag=True)
@options.weight_col
@options.metric
@options.positive
@share("--target-precision", "model.target_precision")
@options.examples
@_no_vectors
@share("--min-accuracy", "gate.min_accuracy")
@share("--min-score", "gate.min_score")
@share("--max-drop", "gate.max_drop")
@options.partition_by
@_purge
@options.common
def train(inputs: tuple[str, ...], out: str, test: tuple[str, ...], **given: Any) -> int:
    """Make TF-IDF vectors and a classifier from labelled text.

    INPUT is a file, a folder, a pattern, a Delta or Iceberg table, `table:NAME` or `sql:QUERY`.
    Each call adds a run to --out, with the model, its vectors and a report, and publishes it unless
    the quality gate holds it back. A rerun reads only new and changed files.

    \b
    Example:
      bowspark train lake/reviews --out models/reviews --min-accuracy 0.85
    """
    call = Call.of(given, "train")
    from bowspark.commands.train import train

    return _make_run(call, partial(train, inputs, out, call.settings, test=test))


@options.command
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


@options.command
@options.inputs
@options.out
@setting("--count", "topics.count", type=int, metavar="K")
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


@options.command
@options.inputs
@options.out
@setting(
    "--partition-by",
    "input.partition_by",
    "Make a folder for each value of this column.",
    metavar="COLUMN",
)
@setting(
    "--keep",
    "input.keep",
    "Copy only this one of the other columns.",
    metavar="COLUMN",
    multiple=True,
)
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
