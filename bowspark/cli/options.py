"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


def group(*decorators: Decorator) -> Decorator:
    """Join several options into one decorator."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def setting(flag: str, key: str, help: str, **options: Any) -> Decorator:
    """Make an option that is short for `--set key=...`."""
    if not options.get("multiple"):
        options["default"] = None
    return click.option(flag, key.replace(".", "__"), help=help, **options)


def text(argument: str) -> str:
    """Decode an argument, which under an ASCII locale Python hands over as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
model = click.argument("model")
out = click.option("--out", metavar="DIR", required=True, help="Where the output goes.")
out_or_file = click.option(
    "--out", metavar="PATH", required=True, help="A folder, or a .csv or .jsonl file."
)
keep = setting(
    "--keep", "input.keep", "Copy this column to the output.", metavar="COLUMN", multiple=True
)
partition_by = setting(
    "--partition-by", "input.partition_by", "Partition a query by this column.", metavar="COLUMN"
)
weight_col = setting(
    "--weight-col", "input.weight_col", "How much each row counts in training.", metavar="COLUMN"
)
overwrite = setting(
    "--overwrite", "output.overwrite", "Replace rows that would otherwise stay.", is_flag=True
)
append = setting(
    "--append", "output.append", "Keep a changed input's earlier rows too.", is_flag=True
)
following = group(
    setting("--only-new", "output.only_new", "Leave what an earlier model wrote.", is_flag=True),
    setting(
        "--drop-missing", "output.drop_missing", "Remove rows whose input is gone.", is_flag=True
    ),
)
examples = setting("--examples", "report.examples", "Quote documents in the report.", is_flag=True)
metric = setting(
    "--metric",
    "model.metric",
    "accuracy, macro_f1, micro_f1, f1 or average_precision.",
    metavar="NAME",
)
positive = setting(
    "--positive", "model.positive", "The class that F1 is of.", type=text, metavar="LABEL"
)
min_confidence = setting(
    "--min-confidence",
    "predict.min_confidence",
    "Below this, predict null. [default: the model's]",
    type=float,
    metavar="SHARE",
)
reporting = group(
    click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value."),
    click.option(
        "--summary", metavar="PATH", type=Path, help="Write that JSON to a file or a URL."
    ),
)
configuring = group(
    click.option("--config", metavar="FILE.toml", help="Read settings from this file."),
    click.option("--preset", metavar="NAME", help="accurate, or the defaults of sklearn or mllib."),
    click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="One setting."),
)
placing = group(
    setting("--engine", "spark.engine", "[default: auto]", metavar="auto|spark|embedded"),
    setting("--master", "spark.master", "Spark's master, such as local[4].", metavar="URL"),
)
reading = group(
    setting(
        "--text-col",
        "input.text_col",
        "Repeat to join. [default: text]",
        metavar="COLUMN",
        multiple=True,
    ),
    setting("--label-col", "input.label_col", "[default: label]", metavar="COLUMN"),
    setting("--label-separator", "input.label_separator", "Joins a row's labels.", metavar="TEXT"),
    setting("--id-col", "input.id_col", "[default: id, or else one is made]", metavar="COLUMN"),
    setting(
        "--where",
        "input.where",
        "Choose rows: 'day >= today - 90'.",
        metavar="TEST",
        multiple=True,
    ),
)
parsing = group(
    setting(
        "--input-format",
        "input.format",
        "csv, json, excel, lines, files... [default: auto]",
        metavar="NAME",
    ),
    setting("--encoding", "input.encoding", "Of text files. [default: utf-8]", metavar="NAME"),
    setting("--header/--no-header", "input.header", "Whether a table has one. [default: found]"),
    setting("--delimiter", "input.delimiter", "Or tab. [default: found]", metavar="CHAR"),
    setting("--quote", "input.quote", "Or none. [default: found]", metavar="CHAR"),
    setting("--escape", "input.escape", "Of a quote, or none. [default: found]", metavar="CHAR"),
    setting("--sheet", "input.sheet", "The sheet of a workbook.", metavar="NAME"),
    setting("--labels", "input.labels", "The label of each line of INPUT.", metavar="FILE"),
    setting("--skip-damaged", "input.skip_damaged", "Leave out damaged files.", is_flag=True),
)
common = group(reading, parsing, configuring, placing, reporting)
