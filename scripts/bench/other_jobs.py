"""Whole-process jobs that are neither our command nor the main job of a peer."""

import json
import sys
from collections.abc import Callable
from pathlib import Path


def copy_csv(file: str, out: str) -> None:
    import pyarrow.csv
    import pyarrow.parquet as pq

    Path(out).mkdir()
    table = pyarrow.csv.read_csv(
        file, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True)
    )
    pq.write_table(table, f"{out}/part.parquet")


def stages(lake: str, out: str) -> None:
    """Fit on every row, then score every row and write the predictions."""
    from peers import MIN_DOCS, start_spark

    from bowspark.ml import TextClassifier

    rows = start_spark("local[2]").read.parquet(lake)
    scored = TextClassifier(minDocs=MIN_DOCS).fit(rows).transform(rows)
    scored.select("id", "label", "predictedLabel", "probability").write.parquet(out)


def empty_stages(lake: str, out: str) -> None:
    """Pass the rows to Python as `stages` does and do nothing with them, which is its limit."""
    from peers import start_spark

    rows = start_spark("local[2]").read.parquet(lake)
    first_labels = rows.select("text", "label").mapInArrow(
        lambda batches: (batch.select(["label"])[:1] for batch in batches), "label string"
    )
    first_labels.collect()
    rows.mapInArrow(lambda batches: batches, rows.schema).select("id", "label").write.parquet(out)


def plan(lake: str, files: str) -> None:
    """Find and check the input as `train` does, and read no row."""
    from bowspark.lake.inputs.columns import Wanted
    from bowspark.lake.inputs.planning import plan_files
    from bowspark.lake.storage import arrow_location
    from bowspark.settings import InputSettings

    corpus = plan_files([lake], arrow_location, InputSettings(), Wanted(label="needed"), {})
    if corpus.files != int(files):
        sys.exit(f"{corpus.files} files were planned, and not {files}.")


def call(function: str, arguments: str) -> None:
    import bowspark

    given, keywords = json.loads(arguments)
    getattr(bowspark, function)(*given, **keywords)


if __name__ == "__main__":
    jobs: dict[str, Callable[..., None]] = {
        "copy-csv": copy_csv,
        "stages": stages,
        "empty-stages": empty_stages,
        "call": call,
        "plan": plan,
    }
    jobs[sys.argv[1]](*sys.argv[2:])
