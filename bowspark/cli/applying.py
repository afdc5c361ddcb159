"""The commands that use a model."""

import sys
from typing import TYPE_CHECKING, Any

import click

from bowspark.cli import options, summaries
from bowspark.cli.calls import Call
from bowspark.cli.options import setting
from bowspark.cli.training import HELD_BACK

if TYPE_CHECKING:
    from bowspark.models.model import Model
    from bowspark.progress import Progress


@options.command
@options.model
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option(
    "--out", metavar="PATH", help="A folder for the predictions, or a .csv or .jsonl file."
)
@click.option(
    "--text",
    "texts",
    type=options.text,
    multiple=True,
    help="Score this text, in place of INPUT. May be repeated.",
)
@setting(
    "--top", "predict.top", "Also give each row its K likeliest labels.", type=int, metavar="K"
)
@setting("--probabilities", "predict.probabilities", is_flag=True)
@options.min_confidence
@options.keep
@options.partition_by
@options.append
@options.overwrite
@options.following
@options.common
def predict(
    model: str, inputs: tuple[str, ...], out: str | None, texts: tuple[str, ...], **given: Any
) -> int:
    """Label text with a trained model, or give its topics with a run of `topics`.

    MODEL is the --out folder of `train`, one run's folder, or an exported model. Give INPUT with
    --out, or --text, or - to score each line of standard input.

    A rerun to the same --out scores only new and changed input, or all of it with a new model
    unless --only-new is given.

    \b
    Examples:
      bowspark predict models/reviews lake/reviews --out predictions --keep title
      bowspark predict models/reviews --text "a moving, funny film"
      tail -f messages.txt | bowspark predict models/reviews - --json
    """
    if inputs == ("-",) and not (texts or out):
        _predict_lines(Call.of(given, "predict --text"), model)
        return 0
    if (bool(inputs), out is not None) != (not texts, not texts):
        raise click.UsageError("Give INPUT with --out, or --text, or - for standard input.")
    call = Call.of(given, "predict --text" if texts else "predict")
    if out is not None:
        return _apply(call, model, inputs, out, "predict")
    from bowspark.pipeline.outputs import predict_texts

    call.run(
        lambda p: predict_texts(open_model(call, model, p), texts, call.settings.predict),
        summaries.show_predictions,
    )
    return 0


@options.command
@options.model
@options.inputs
@options.out
@options.keep
@options.partition_by
@options.append
@options.overwrite
@options.following
@options.common
def transform(model: str, inputs: tuple[str, ...], out: str, **given: Any) -> int:
    """Make vectors in a model's vocabulary, which stays as it is.

    \b
    Example:
      bowspark transform models/reviews lake/new --out vectors/new
    """
    call = Call.of(given, "transform")
    return _apply(call, model, inputs, out, "transform")


@options.command
@options.model
@options.inputs
@options.out_or_file
@setting("--top", "keywords.top", type=int, metavar="K")
@options.keep
@options.partition_by
@options.append
@options.overwrite
@options.following
@options.common
def keywords(model: str, inputs: tuple[str, ...], out: str, **given: Any) -> int:
    """Find each document's keywords, by their TF-IDF weights in any run's vocabulary.

    \b
    Example:
      bowspark keywords models/reviews lake/new --out keywords.csv --top 5
    """
    return _apply(Call.of(given, "keywords"), model, inputs, out, "keywords")


@options.command
@options.model
@options.inputs
@click.option("--report", metavar="FILE.html", help="Write a report to this file.")
@click.option("--by", metavar="COLUMN", help="Measure each value of this column too.")
@setting(
    "--top",
    "predict.top",
    "Also measure how often the label is among the K likeliest.",
    type=int,
    metavar="K",
)
@options.min_confidence
@options.metric
@options.positive
@options.examples
@options.common
def evaluate(
    model: str, inputs: tuple[str, ...], report: str | None, by: str | None, **given: Any
) -> None:
    """Measure a model on labelled text.

    \b
    Example:
      bowspark evaluate models/reviews lake/reviews --where 'day>=2026-12-01'
    """
    call = Call.of(given, "evaluate")
    from bowspark.commands.evaluate import evaluate

    call.run(
        lambda p: evaluate(model, inputs, report, call.settings, p, by), summaries.show_evaluation
    )


@options.command
@options.model
@click.option("--text", type=options.text, help="Explain the prediction for this text.")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=10,
    show_default=True,
    metavar="N",
    help="The number of words to show for each class.",
)
@options.configuring
@options.placing
@options.reporting
def explain(model: str, text: str | None, top: int, **given: Any) -> None:
    """Show the words that mark each class, or what each word of one text adds to its score.

    \b
    Example:
      bowspark explain models/reviews --text "not a dull moment"
    """
    call = Call.of(given, "explain")
    if text is None:
        call.run(lambda p: open_model(call, model, p).class_words(top), summaries.show_class_words)
    else:
        call.run(lambda p: open_model(call, model, p).explain(text), summaries.show_explanation)


def open_model(call: Call, model: str, progress: "Progress") -> "Model":
    """Load the model of a run's folder, or of the run that a folder publishes."""
    from bowspark.lake.runs.store import open_run
    from bowspark.pipeline.job import Planner

    with Planner(call.settings, [model], progress) as planner:
        return open_run(planner.locate(model)).model()


def _predict_lines(call: Call, model: str) -> None:
    """Print a prediction for each line of input, as soon as the line has come."""
    import msgspec

    from bowspark.pipeline.outputs import arriving_lines, predict_texts
    from bowspark.progress import Progress

    loaded = open_model(call, model, Progress())
    for lines in arriving_lines(sys.stdin.buffer, call.settings.input.encoding):
        found = predict_texts(loaded, lines, call.settings.predict)
        if call.as_json:
            click.echo(msgspec.json.Encoder().encode_lines(found), nl=False)
        else:
            click.echo("\n".join(map(summaries.prediction_line, found)))


def _apply(call: Call, model: str, inputs: tuple[str, ...], out: str, command: str) -> int:
    from bowspark.commands.predict import apply_model

    result = call.run(
        lambda p: apply_model(model, inputs, out, command, call.settings, p),
        summaries.show_applied,
    )
    return HELD_BACK if result.held_back else 0


COMMANDS = [predict, transform, keywords, evaluate, explain]
