"""Offer each command as a Python function.

`data` is a path, a list of `pathlib.Path`s, `table:NAME`, `sql:QUERY`, a list of texts, of
(text, label) pairs or of dicts, or a pandas, Polars, Arrow or Spark table. Keyword options are
settings by their last name (`holdout=0`, `stemmer="none"`), or `settings={...}`, `config=` and
`preset=`. Without `out`, output goes to a folder that lasts as long as the process.
"""

import atexit
import os
import pathlib
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import pyarrow as pa

from bowspark.commands import audit as auditing
from bowspark.commands import erase as erasing
from bowspark.commands import evaluate as evaluating
from bowspark.commands import export as exporting
from bowspark.commands import ingest as ingesting
from bowspark.commands import predict as predicting
from bowspark.commands import search as searching
from bowspark.commands import terms as counting
from bowspark.commands import train as training
from bowspark.engines.choice import is_table
from bowspark.errors import InputError
from bowspark.features.language import terms_of
from bowspark.lake.inputs.formats.memory import as_table
from bowspark.lake.inputs.recognition import format_by_name
from bowspark.lake.partitions import is_partition_folder
from bowspark.lake.runs.store import open_run
from bowspark.lake.storage import arrow_location
from bowspark.models.model import Model
from bowspark.progress import Progress
from bowspark.report.notebook import ShownList
from bowspark.settings.keywords import settings_from_keywords

Path = str | os.PathLike[str]
_STORAGE_URL = re.compile(r"((s3a?|hdfs|gs|abfss|viewfs)://|file:/)\S*")


def load(model: Path) -> Model:
    """Open an --out folder's published run, one run, or an exported model, on a disk or S3."""
    return open_run(arrow_location(os.fspath(model))).model()


def train(
    data: Any,
    out: Path | None = None,
    *,
    labels: Path | Iterable[Any] | None = None,
    test: Any = None,
    **options: Any,
) -> training.TrainResult:
    """Make vectors and a classifier. `labels` has one for each text, or names a file of them."""
    if isinstance(labels, str | os.PathLike):
        options["labels"] = labels
    elif labels is not None:
        texts, given = as_table(data), as_table({"label": labels})
        if len(texts) != len(given):
            raise InputError(f"There are {len(texts):,} texts but {len(given):,} labels.")
        data = texts.append_column("label", given["label"])
    tested = () if test is None else _inputs(test)
    return training.train(
        _inputs(data), _out(out, data), settings_from_keywords(options), Progress(), test=tested
    )


def vectorize(data: Any, out: Path | None = None, **options: Any) -> training.TrainResult:
    """Make a vocabulary and vectors from all rows."""
    settings = settings_from_keywords(options)
    return training.vectorize(_inputs(data), _out(out, data), settings, Progress())


def topics(data: Any, out: Path | None = None, **options: Any) -> training.TrainResult:
    """Find `count` topics, and each document's mix of them."""
    settings = settings_from_keywords(options)
    return training.topics(_inputs(data), _out(out, data), settings, Progress())


def predict(
    model: Path | Model, data: Any, out: Path | None = None, **options: Any
) -> predicting.ApplyResult:
    """Label every row.

    `.to_pandas()` on the result reads the predictions. For data in memory it gives one row for each
    row of the data, in the same order and with the same pandas index.
    """
    return _apply("predict", model, data, out, options)


def transform(
    model: Path | Model, data: Any, out: Path | None = None, **options: Any
) -> predicting.ApplyResult:
    """Make vectors in a model's frozen vocabulary."""
    return _apply("transform", model, data, out, options)


def keywords(
    model: Path | Model, data: Any, out: Path | None = None, top: int | None = None, **options: Any
) -> predicting.ApplyResult:
    """Find the `top` keywords of each document (10 by default), with their TF-IDF weights."""
    return _apply("keywords", model, data, out, {"top_keywords": top} | options)


def evaluate(
    model: Path | Model,
    data: Any,
    *,
    report: Path | None = None,
    by: str | None = None,
    **options: Any,
) -> evaluating.Evaluation:
    """Measure a model on labelled rows, overall and for each value of the column `by`."""
    page = None if report is None else os.fspath(report)
    return evaluating.evaluate(
        _run(model), _inputs(data), page, settings_from_keywords(options), Progress(), by
    )


def audit(data: Any, out: Path | None = None, **options: Any) -> auditing.AuditResult:
    """Find the labels that are likely wrong, and the unlabelled rows most worth labelling.

    `.to_pandas()` on the result gives every row, the most doubtful first.
    """
    settings = settings_from_keywords(options)
    return auditing.audit(_inputs(data), _out(out, data), settings, Progress())


def terms(
    data: Any, top: int = 20, by: str | None = None, *, distinctive: bool = False, **options: Any
) -> list[counting.TermCount]:
    """List the commonest terms, overall or for each value of a column.

    With `distinctive`, list those that set each value apart from the others.
    """
    settings = settings_from_keywords(options)
    return ShownList(
        counting.top_terms(_inputs(data), top, by, settings, Progress(), distinctive=distinctive)
    )


def search(
    model: Path | Model, query: str, top: int = 10, metric: str = "cosine", **options: Any
) -> list[searching.Hit]:
    """Find the stored documents nearest to a query, by `cosine` or `bm25`."""
    return ShownList(
        searching.search(
            _run(model), query, top, metric, settings_from_keywords(options), Progress()
        )
    )


def ingest(
    data: Any, out: Path, partition_by: str | None = None, **options: Any
) -> ingesting.IngestResult:
    """Add rows to a Parquet lake."""
    settings = settings_from_keywords(options | {"partition_by": partition_by})
    return ingesting.ingest(_inputs(data), os.fspath(out), settings, Progress())


def export_model(model: Path | Model, folder: Path, **options: Any) -> exporting.ExportedModel:
    """Write a model to one small folder, which has no vectors, ids or input paths."""
    settings = settings_from_keywords(options)
    return exporting.export_model(_run(model), os.fspath(folder), settings, Progress())


def erase(
    out: Path,
    ids: Iterable[object] | str | int = (),
    *,
    where: Sequence[str] | str = (),
    dry_run: bool = False,
    **options: Any,
) -> erasing.EraseResult:
    """Remove from a data set the rows with these ids, or those that pass `where`."""
    choice = erasing.Choice(
        [str(own) for own in ([ids] if isinstance(ids, str | int) else ids)],
        [where] if isinstance(where, str) else where,
    )
    settings = settings_from_keywords(options)
    return erasing.erase(os.fspath(out), choice, settings, Progress(), dry_run=dry_run)


def tokens(text: str, **options: Any) -> list[str]:
    """List one text's terms, in order."""
    return terms_of(text, settings_from_keywords(options).text)


def bag(text: str, **options: Any) -> dict[str, int]:
    """Count how often each term occurs in one text."""
    return dict(Counter(tokens(text, **options)))


def _apply(
    command: str, model: Path | Model, data: Any, out: Path | None, options: dict[str, Any]
) -> predicting.ApplyResult:
    settings = settings_from_keywords(options)
    index = data.index if not is_table(data) and hasattr(data, "iloc") else None
    return predicting.apply_model(
        _run(model), _inputs(data), _out(out, data), command, settings, Progress(), index
    )


def _inputs(data: Any) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, list | tuple) and data and _are_paths(data):
        return [os.fspath(path) for path in data]
    return [data if is_table(data) or isinstance(data, pa.Table) else as_table(data)]


def _are_paths(items: Sequence[Any]) -> bool:
    """Tell a list of paths from a list of texts, even if one of the paths is mistyped."""
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    if any(isinstance(item, os.PathLike) for item in items):
        return True
    if not all(map(_could_be_path, items)):
        return False
    is_found = [_is_url(item) or os.path.lexists(item) for item in items]
    missing = [item for item, found in zip(items, is_found, strict=True) if not found]
    if any(is_found):  # "see a.csv" is a text, unless the files that exist have such names too.
        has_spaces = any(" " in item for item in compress(items, is_found))
        return has_spaces or not any(" " in item for item in missing)
    return all(format_by_name(item) and " " not in item for item in missing)


def _could_be_path(text: str) -> bool:
    """Accept a data file's name, a partition, or anything in a folder that exists."""
    if "://" in text or text.startswith("file:/"):
        return _is_url(text)
    if format_by_name(text) is not None:
        return True
    above, _, name = text.rstrip("/").rpartition("/")
    return "/" in text and (os.path.lexists(above or text) or is_partition_folder(name))


def _is_url(text: str) -> bool:
    return _STORAGE_URL.fullmatch(text) is not None


def _out(out: Path | None, data: Any) -> str:
    if out is not None:
        return os.fspath(out)
    if (
        is_table(data)
        and not isinstance(data, str)
        and not data.sparkSession.conf.get("spark.master").startswith("local")
    ):
        raise InputError("On a cluster, give out=: a folder that every executor can write.")
    folder = tempfile.mkdtemp(prefix="bowspark-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return pathlib.Path(folder).as_uri()


def _run(model: Path | Model) -> str:
    if not isinstance(model, Model):
        return os.fspath(model)
    if model.run is None:
        raise InputError("This model is not in a run's folder. Call its own methods instead.")
    return model.run
