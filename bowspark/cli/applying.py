"""The commands that use a model."""

from typing import TYPE_CHECKING, Any

import click

from bowspark.cli import options, summaries
from bowspark.cli.options import Call

if TYPE_CHECKING:
    from bowspark.models.model import Model
    from bowspark.progress import Progress


@click.command()
@options.model
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("--out", metavar="DIR", help="Where the predictions for INPUT go.")
@click.option("--text", "texts", multiple=True, help="Score this text, in place of INPUT.")
@options.keep
@options.common
def predict(
    model: str, inputs: tuple[str, ...], out: str | None, texts: tuple[str, ...], **given: Any
) -> None:
    """Label text with a trained model.

    A rerun to the same --out rewrites only partitions whose input or model changed.

    \b
    Examples:
      bowspark predict models/reviews lake/reviews --out predictions --keep title
      bowspark predict models/reviews --text "a moving, funny film"
    """
    if (bool(inputs), out is not None) != (not texts, not texts):
        raise click.UsageError("Give either INPUT with --out, or --text.")
    call = Call.of(given, has_model=True)
    if out is not None:
        from bowspark.workflows.outputs import PredictionOutput

        _apply(call, model, inputs, out, PredictionOutput)
        return
    from bowspark.workflows.predict_texts import predict_texts

    call.run(lambda p: predict_texts(open_model(call, model, p), texts), summaries.show_predictions)


@click.command()
@options.model
@options.inputs
@options.out
@options.keep
@options.common
def transform(model: str, inputs: tuple[str, ...], out: str, **given: Any) -> None:
    """Make vectors in a model's frozen vocabulary.

    \b
    Example:
      bowspark transform models/reviews lake/new --out vectors/new
    """
    call = Call.of(given, has_model=True)
    from bowspark.workflows.outputs import VectorOutput

    _apply(call, model, inputs, out, VectorOutput)


@click.command()
@options.model
@options.inputs
@options.common
def evaluate(model: str, inputs: tuple[str, ...], **given: Any) -> None:
    """Measure a model on labelled text.

    \b
    Example:
      bowspark evaluate models/reviews lake/reviews --where 'day>=2026-12-01'
    """
    call = Call.of(given, has_model=True)
    from bowspark.workflows.evaluate import evaluate

    call.run(lambda p: evaluate(model, inputs, call.settings, p), summaries.show_evaluation)


def open_model(call: Call, model: str, progress: "Progress") -> "Model":
    from bowspark.lake.outputs.run_store import open_run
    from bowspark.workflows.job import Job

    with Job(call.settings, [model], progress) as job:
        return open_run(job.locate(model)).model()


def _apply(call: Call, model: str, inputs: tuple[str, ...], out: str, output: Any) -> None:
    from bowspark.workflows.apply import apply_model

    call.run(
        lambda p: apply_model(
            model, inputs, out, lambda loaded, _: output(loaded), call.settings, p
        ),
        summaries.show_applied,
    )


COMMANDS = [predict, transform, evaluate]
