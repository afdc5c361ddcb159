"""The functions that use a model."""

import os
from typing import Any

from bowspark.api.arguments import (
    Column,
    Path,
    inputs_of,
    labelled_inputs,
    model_and_settings,
    out_of,
)
from bowspark.commands import evaluate as evaluating
from bowspark.commands import export as exporting
from bowspark.commands.evaluate import Evaluation
from bowspark.commands.export import ExportedModel
from bowspark.commands.predict import ApplyResult, apply_model
from bowspark.engines.choice import is_table
from bowspark.engines.driver_files import locate_on_driver
from bowspark.lake.runs.store import open_run
from bowspark.models.model import Model
from bowspark.progress import Progress
from bowspark.settings.conflicts import refuse_unused
from bowspark.settings.signatures import options_of, takes


@takes(options_of("load"))
def load(model: Path, **options: Any) -> Model:
    """Open a trained model, to score texts in this process.

    It needs no Java, unless the model is on HDFS or another filesystem that only Hadoop reaches.
    With `engine="spark"`, an object store is reached with your Spark session's credentials.

    Parameters
    ----------
    model
        An output folder, which stands for its published run, one run's folder, an exported model,
        or the result of `train`.

    Examples
    --------
    >>> _ = bowspark.train(["win cash", "lunch"], "models/spam", labels=["spam", "ham"], holdout=0)
    >>> bowspark.load("models/spam").predict(["free cash"])
    ['spam']
    """
    path, settings = model_and_settings(model, options)
    refuse_unused(settings, "load")
    return open_run(locate_on_driver(path, settings.spark)).model()


@takes(options_of("predict"))
def predict(model: Path | Model, data: Any, out: Path | None = None, **options: Any) -> ApplyResult:
    """Label every row, or give its topics with a run of `topics`.

    Parameters
    ----------
    model
        The result of `train`, a loaded model, or a folder that `load` opens.
    data
        The texts, in any form that `train` takes.
    out
        A folder, or a `.csv` or `.jsonl` file. Without it, the rows last as long as the process.

    Returns
    -------
    ApplyResult
        What was written. For data in memory, its `to_pandas()` gives one row for each row of the
        data, in the same order and with the same pandas index.

    Examples
    --------
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> bowspark.predict(run, ["free cash", "lunch today"]).to_pandas()["prediction"].tolist()
    ['spam', 'ham']
    """
    return _apply("predict", model, data, out, options)


@takes(options_of("transform"))
def transform(
    model: Path | Model, data: Any, out: Path | None = None, **options: Any
) -> ApplyResult:
    """Write each row's vector in a model's vocabulary, as Parquet that Spark reads.

    For a SciPy matrix, use the model's own `transform`.

    Parameters
    ----------
    model, data
        These are as in `predict`.
    out
        The folder for the vectors. Without it, they last as long as the process.

    Examples
    --------
    >>> run = bowspark.vectorize(["figs", "tea"])
    >>> bowspark.transform(run, ["more tea"]).to_pandas()["features"][0]["indices"].tolist()
    [1]
    """
    return _apply("transform", model, data, out, options)


@takes(option for option in options_of("keywords") if option.name != "top_keywords")
def keywords(
    model: Path | Model, data: Any, out: Path | None = None, top: int | None = None, **options: Any
) -> ApplyResult:
    """Find each document's keywords, by their TF-IDF weights in a model's vocabulary.

    Parameters
    ----------
    model, data, out
        These are as in `predict`.
    top
        The number of keywords for each document. The default is 10.

    Examples
    --------
    >>> run = bowspark.vectorize(["tea and figs", "tea and toast", "tea"])
    >>> list(bowspark.keywords(run, ["figs with tea"], top=1).to_pandas()["keywords"][0])
    ['figs']
    """
    return _apply("keywords", model, data, out, {"top_keywords": top} | options)


@takes(options_of("evaluate"))
def evaluate(
    model: Path | Model,
    data: Any,
    labels: Path | Column | None = None,
    *,
    report: Path | None = None,
    by: str | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a model on labelled rows.

    Parameters
    ----------
    model, data
        These are as in `predict`.
    labels
        One label for each text in memory, or a file of them. By default they are in a column.
    report
        An HTML file to write a report to.
    by
        A column, each of whose values is also measured by itself.

    Examples
    --------
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> bowspark.evaluate(run, ["free cash", "lunch"], ["spam", "spam"]).metrics.accuracy
    0.5
    """
    inputs, options = labelled_inputs(data, labels, None, options)
    path, settings = model_and_settings(model, options)
    page = None if report is None else os.fspath(report)
    return evaluating.evaluate(path, inputs, page, settings, Progress(), by)


@takes(options_of("export"))
def export_model(model: Path | Model, folder: Path, **options: Any) -> ExportedModel:
    """Write a model to one small folder, which has no vectors, ids or input paths.

    Parameters
    ----------
    model
        This is as in `predict`.
    folder
        A new folder, which `load` can then open.

    Examples
    --------
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> bowspark.export_model(run, "serving/spam").labels
    ['ham', 'spam']
    """
    path, settings = model_and_settings(model, options)
    return exporting.export_model(path, os.fspath(folder), settings, Progress())


def _apply(
    command: str, model: Path | Model, data: Any, out: Path | None, options: dict[str, Any]
) -> ApplyResult:
    path, settings = model_and_settings(model, options)
    index = data.index if not is_table(data) and hasattr(data, "iloc") else None
    inputs, target = inputs_of(data), out_of(out, data)
    return apply_model(path, inputs, target, command, settings, Progress(), index)
