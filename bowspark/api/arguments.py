"""Turn the arguments of the Python functions into the inputs, paths and settings of a command."""

import atexit
import os
import pathlib
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.engines.choice import is_table
from bowspark.engines.driver_files import Stored, read_config
from bowspark.errors import InputError
from bowspark.lake.inputs.formats.memory import as_table
from bowspark.lake.inputs.names import find_name
from bowspark.lake.inputs.recognition import format_by_name
from bowspark.lake.inputs.row_weights import check_one_weight_a_row
from bowspark.lake.partitions import is_partition_folder
from bowspark.lake.storage import scheme_of
from bowspark.models.model import Model
from bowspark.settings import Settings
from bowspark.settings.keywords import settings_from_keywords, warn_of_none
from bowspark.text.decoding import as_texts

Path = str | os.PathLike[str]
Column = Iterable[Any]  # A list, or a NumPy, pandas, Polars or Arrow column.
_STORAGE_URL = re.compile(r"((s3a?|hdfs|gs|abfss|viewfs)://|file:/)\S*")


def settings_of(options: Mapping[str, Any]) -> Settings:
    """Build a call's settings from its keywords."""
    warn_of_none(options, options.get("preset"), stacklevel=3)
    return settings_from_keywords(options, read_config)


def model_and_settings(model: Path | Model, options: Mapping[str, Any]) -> tuple[str, Settings]:
    """Give a model's folder, and the call's settings.

    An earlier result is reached as its own job reached it, unless this call says otherwise.
    """
    settings = settings_of(options)
    if isinstance(model, Model):
        if model.run is None:
            raise InputError("This model is not in a run's folder. Call its own methods instead.")
        return model.run, settings
    if not isinstance(model, str | os.PathLike):
        raise InputError(
            f"The first argument must be a model, but it is a {type(model).__name__}. Give the "
            "result of `train`, or its folder."
        )
    path = os.fspath(model)
    if not (isinstance(model, Stored) and scheme_of(path)):
        return path, settings
    is_open = not any(key.startswith("spark.") for key in settings.given)
    if is_open and model.storage.spark.engine == "spark":
        settings = replace(settings, spark=model.storage.spark)
    return model.storage.url_of(path), settings


def inputs_of(data: Any) -> list[Any]:
    """List the paths that the data stands for, or else give it as one table."""
    if isinstance(data, str | os.PathLike):
        return [_path_of(data)]
    if isinstance(data, list | tuple) and data and _are_paths(data):
        return [os.fspath(path) for path in data]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = as_texts(data)
    return [data if is_table(data) or isinstance(data, pa.Table) else as_table(data)]


def labelled_inputs(
    data: Any, labels: Path | Column | None, weights: Column | None, options: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Add separate labels and weights to the data, and give it with the keywords that name them."""
    inputs, options = inputs_of(data), dict(options)
    if weights is not None:
        check_one_weight_a_row(weights)
    if isinstance(labels, str | os.PathLike):
        options["labels"], labels = labels, None
    for role, values in {"label": labels, "weight": weights}.items():
        if values is None:
            continue
        if not isinstance(inputs[0], pa.Table):
            raise InputError(
                f"Separate {role}s go with texts in memory. For files or a Spark table, name "
                f"their column with {role}_col."
            )
        if options.get(f"{role}_col") is not None:
            raise InputError(f"Give the {role}s themselves or {role}_col, not both.")
        inputs, options[f"{role}_col"] = [_with_column(inputs[0], role, values)], role
    return inputs, options


def tested_inputs(test: Any, options: Mapping[str, Any]) -> list[Any]:
    """List the inputs of `test`, which may also be a pair of texts and their labels."""
    if not _is_texts_and_labels(test):
        return inputs_of(test)
    (texts,) = inputs_of(test[0])
    if not isinstance(texts, pa.Table):
        raise InputError("In test=(X, y), X must be texts in memory.")
    text_col = options.get("text_col")
    if isinstance(text_col, str) and texts.num_columns == 1:
        texts = texts.rename_columns([text_col])
    return [_with_column(texts, options.get("label_col") or "label", test[1])]


def refuse_column_as_out(data: Any, out: Path | None, options: Mapping[str, Any]) -> None:
    """Refuse `train(table, "column")`, which would write a folder and guess the labels."""
    if not (isinstance(data, pa.Table) and isinstance(out, str) and out in data.column_names):
        return
    is_labelled = options.get("label_col") or find_name("label", data.column_names)
    if not (is_labelled or os.path.lexists(out)):
        raise InputError(
            f"The second argument is the output folder, but {out!r} is a column. For the labels, "
            f"give label_col={out!r}. For a folder of that name, give './{out}'."
        )


def out_and_labels(
    out: Path | Column | None, labels: Path | Column | None
) -> tuple[Path | None, Path | Column | None]:
    """Take a second argument that is no path for the labels, as in `train(X, y)`."""
    if out is None or isinstance(out, str | os.PathLike):
        return out, labels
    if labels is not None:
        raise InputError("The second argument is no path, so it is the labels. Give them once.")
    return None, out


def out_of(out: Path | None, data: Any) -> str:
    """Give `out`, or else a temporary folder that lasts as long as the process."""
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


def _is_texts_and_labels(data: Any) -> bool:
    """Tell `(X, y)` from two paths, two records or two (text, label) pairs."""
    if not (isinstance(data, tuple) and len(data) == 2):
        return False
    return all(isinstance(part, list) or hasattr(part, "shape") for part in data)


def _with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    if getattr(values, "ndim", 1) == 2:
        if values.shape[1] != 1:
            raise InputError(
                f"The {name}s have {values.shape[1]} columns. Give one {name} for each text. For "
                "several labels a row, give a list of lists, and not an indicator matrix."
            )
        values = np.asarray(values).ravel()
    given = as_table({name: values})[name]
    if len(table) != len(given):
        raise InputError(f"There are {len(table):,} texts but {len(given):,} {name}s.")
    others = [n for n, own in enumerate(table.column_names) if own.lower() != name.lower()]
    return table.select(others).append_column(name, given)


def _path_of(data: Path) -> str:
    """Refuse a sentence in the place of a path, since "it does not exist" would only puzzle."""
    is_sentence = isinstance(data, str) and " " in data and not re.search(r"[/\\*?\[{]", data)
    path = os.fspath(data)
    if is_sentence and not (is_table(path) or format_by_name(path) or os.path.lexists(path)):
        raise InputError(
            "A string is taken for a path, and this one does not exist. If it is a text, put it "
            "in a list: [text]."
        )
    return path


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
