"""The functions that learn from a corpus."""

import os
from typing import Any

from bowspark.api.arguments import (
    Column,
    Path,
    inputs_of,
    labelled_inputs,
    out_and_labels,
    out_of,
    refuse_column_as_out,
    settings_of,
    tested_inputs,
)
from bowspark.commands import audit as auditing
from bowspark.commands import train as training
from bowspark.commands.audit import AuditResult
from bowspark.commands.train import TrainResult
from bowspark.progress import Progress
from bowspark.settings.signatures import options_of, takes


@takes(options_of("train"))
def train(
    data: Any,
    out: Path | Column | None = None,
    *,
    labels: Path | Column | None = None,
    sample_weight: Column | None = None,
    test: Any = None,
    **options: Any,
) -> TrainResult:
    """Make TF-IDF vectors and a classifier from labelled text, and measure the classifier.

    Parameters
    ----------
    data
        A path or a list of paths, `table:NAME`, `sql:QUERY`, a list of texts, of (text, label)
        pairs or of dicts, or a pandas, Polars, Arrow or Spark table.
    out
        The folder for the run, on any storage. Without it, the run lasts as long as the process.
        A list or an array in this place is taken for the labels, so `train(X, y)` works.
    labels
        One label for each text in memory, or a file of them. By default they are in a column.
    sample_weight
        How much each text in memory counts. For other input, give `weight_col`.
    test
        Labelled data of any kind to measure the model on, in place of held-out rows. It can also
        be a pair `(X, y)`.

    Returns
    -------
    TrainResult
        The run, with its `metrics` and its `model`.

    Examples
    --------
    >>> texts = ["Win cash now", "Cash prize inside", "Lunch at noon?", "Team lunch today"]
    >>> run = bowspark.train(texts, ["spam", "spam", "ham", "ham"], holdout=0)
    >>> run.model.predict(["a cash prize"])
    ['spam']
    """
    out, labels = out_and_labels(out, labels)
    inputs, options = labelled_inputs(data, labels, sample_weight, options)
    refuse_column_as_out(inputs[0], out, options)
    if test is not None and labels is not None and not isinstance(labels, str | os.PathLike):
        del options["label_col"]  # The test data's own column of labels may have another name.
    tested = () if test is None else tested_inputs(test, options)
    return training.train(inputs, out_of(out, data), settings_of(options), Progress(), test=tested)


@takes(options_of("vectorize"))
def vectorize(data: Any, out: Path | None = None, **options: Any) -> TrainResult:
    """Make a vocabulary and TF-IDF vectors from all rows. It needs no labels.

    Parameters
    ----------
    data
        The texts, in any form that `train` takes.
    out
        The folder for the run. Without it, the run lasts as long as the process.

    Returns
    -------
    TrainResult
        The run, whose `vectors()` and `to_pandas()` load the vectors.

    Examples
    --------
    >>> bowspark.vectorize(["tea tea", "figs"], idf="none", norm="none").to_pandas()
       fig  tea
    0  0.0  2.0
    1  1.0  0.0
    """
    return training.vectorize(inputs_of(data), out_of(out, data), settings_of(options), Progress())


@takes(options_of("topics"))
def topics(data: Any, out: Path | None = None, **options: Any) -> TrainResult:
    """Find `count` topics by latent Dirichlet allocation, and each document's mix of them.

    Parameters
    ----------
    data
        The texts, in any form that `train` takes.
    out
        The folder for the run. Without it, the run lasts as long as the process.

    Returns
    -------
    TrainResult
        The run, whose `topics` has the top words of each.

    Examples
    --------
    >>> run = bowspark.topics(["tea figs", "figs tea tea", "keel mast", "mast keel keel"], count=2)
    >>> len(run.topics), run.model.topic_mixes(["more tea"]).shape
    (2, (1, 2))
    """
    return training.topics(inputs_of(data), out_of(out, data), settings_of(options), Progress())


@takes(options_of("audit"))
def audit(
    data: Any,
    out: Path | Column | None = None,
    *,
    labels: Path | Column | None = None,
    sample_weight: Column | None = None,
    **options: Any,
) -> AuditResult:
    """Find the labels that are likely wrong, and the unlabelled rows most worth labelling.

    Parameters
    ----------
    data
        The labelled texts, in any form that `train` takes.
    out
        A folder, or a `.csv` or `.jsonl` file. Without it, the rows last as long as the process.
        A list or an array in this place is taken for the labels.
    labels, sample_weight
        These are as in `train`.

    Returns
    -------
    AuditResult
        The findings. Its `to_pandas()` gives every row, the most doubtful first.

    Examples
    --------
    >>> rows = [(f"cash prize {n}", "spam") for n in range(10, 30)]
    >>> rows += [(f"team lunch {n}", "ham") for n in range(30, 50)] + [("cash prize", "ham")]
    >>> worst = bowspark.audit(rows).likely_wrong[0]
    >>> worst.id, worst.label, worst.prediction
    (40, 'ham', 'spam')
    """
    out, labels = out_and_labels(out, labels)
    inputs, options = labelled_inputs(data, labels, sample_weight, options)
    refuse_column_as_out(inputs[0], out, options)
    return auditing.audit(inputs, out_of(out, data), settings_of(options), Progress())
