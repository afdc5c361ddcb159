"""The functions that add rows to a lake, and remove them."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from bowspark.api.arguments import Path, inputs_of, settings_of
from bowspark.commands import erase as erasing
from bowspark.commands import ingest as ingesting
from bowspark.commands.erase import EraseResult
from bowspark.commands.ingest import IngestResult
from bowspark.progress import Progress
from bowspark.settings.signatures import options_of, takes


@takes(options_of("ingest"))
def ingest(data: Any, out: Path, partition_by: str | None = None, **options: Any) -> IngestResult:
    """Add rows to a Parquet lake.

    Parameters
    ----------
    data
        Files of any format, or other data that `train` takes.
    out
        The lake's folder.
    partition_by
        A column, each of whose values gets its own folder.

    Examples
    --------
    >>> rows = [{"id": "a", "text": "tea", "day": 1}, {"id": "b", "text": "figs", "day": 2}]
    >>> bowspark.ingest(rows, "lake/orders", partition_by="day").changed
    True
    """
    settings = settings_of(options | {"partition_by": partition_by})
    return ingesting.ingest(inputs_of(data), os.fspath(out), settings, Progress())


@takes(options_of("erase"))
def erase(
    out: Path,
    ids: Iterable[object] | str | int = (),
    *,
    where: Sequence[str] | str = (),
    dry_run: bool = False,
    **options: Any,
) -> EraseResult:
    """Remove rows for good from a lake, from predictions, or from another data set.

    Parameters
    ----------
    out
        The folder that `ingest`, `predict` or a similar function wrote.
    ids
        The id of the rows to remove, or several.
    where
        A test that the rows to remove pass, or several, in place of `ids`.
    dry_run
        Count the rows, and change nothing.

    Examples
    --------
    >>> _ = bowspark.ingest([{"id": "a", "text": "tea"}, {"id": "b", "text": "figs"}], "lake/notes")
    >>> bowspark.erase("lake/notes", "a").rows_removed
    1
    """
    listed = ids if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    choice = erasing.Choice(list(map(str, listed)), [where] if isinstance(where, str) else where)
    settings = settings_of(options)
    return erasing.erase(os.fspath(out), choice, settings, Progress(), dry_run=dry_run)
