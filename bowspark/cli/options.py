"""The options that several commands share, and the layout of a command's help."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import click

from bowspark.settings.schema import DESCRIPTIONS, Format, default_of

Decorator = Callable[[Any], Any]


class Option(click.Option):
    """An option that the help lists under a heading, and that may be short for a setting."""

    def __init__(
        self, *names: Any, heading: str = "Options", key: str | None = None, **options: Any
    ) -> None:
        super().__init__(*names, **options)
        self.heading, self.key = heading, key


class Command(click.Command):
    """A command whose help shows its own options first, and then those that it shares."""

    def options_by_heading(self, ctx: click.Context) -> dict[str, list[click.Option]]:
        """Sort the options under their headings."""
        found = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option):
                found[getattr(parameter, "heading", "Options")].append(parameter)
        return dict(sorted(found.items(), key=lambda item: item[0] != "Options"))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in self.options_by_heading(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(list(filter(None, (o.get_help_record(ctx) for o in options))))


def command(function: Callable[..., Any]) -> Command:
    """Make a command of a function, with that layout."""
    return click.command(cls=Command)(function)


def group(*decorators: Decorator) -> Decorator:
    """Join several options into one decorator."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def setting(flag: str, key: str, help: str | None = None, **options: Any) -> Decorator:
    """Make an option that is short for `--set key=...`.

    Its help is the first sentence of the setting's description and those on its default.
    """
    first, *others = re.split(r"(?<=\.) (?=[A-Z`])", DESCRIPTIONS[key])
    sentences = [help or first, *(own for own in others if own.startswith("By default"))]
    if options.get("multiple"):
        sentences.append("May be repeated.")
    else:
        options["default"] = None
    if default := default_of(key):
        sentences.append(f"[default: {'yes' if default is True else default}]")
    name = key.replace(".", "__")
    return click.option(flag, name, cls=Option, key=key, help=" ".join(sentences), **options)


def share(flag: str, key: str, help: str | None = None) -> Decorator:
    """Make such an option for a setting that is a number from 0 to 1."""
    return setting(flag, key, help, type=float, metavar="SHARE")


def text(argument: str) -> str:
    """Decode an argument, which under an ASCII locale Python hands over as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
model = click.argument("model")
out = click.option("--out", metavar="DIR", required=True, help="The folder to write to.")
out_or_file = click.option(
    "--out", metavar="PATH", required=True, help="A folder, or a .csv or .jsonl file, to write to."
)
keep = setting("--keep", "input.keep", metavar="COLUMN", multiple=True)
partition_by = setting(
    "--partition-by",
    "input.partition_by",
    "Partition the output of a table: or sql: input by this column.",
    metavar="COLUMN",
)
weight_col = setting("--weight-col", "input.weight_col", metavar="COLUMN")
overwrite = setting("--overwrite", "output.overwrite", is_flag=True)
append = setting("--append", "output.append", is_flag=True)
following = group(
    setting("--only-new", "output.only_new", is_flag=True),
    setting("--drop-missing", "output.drop_missing", is_flag=True),
)
examples = setting("--examples", "report.examples", is_flag=True)
metric = setting(
    "--metric",
    "model.metric",
    "Judge the model by accuracy, macro_f1, micro_f1, f1 or average_precision.",
    metavar="NAME",
)
positive = setting("--positive", "model.positive", type=text, metavar="LABEL")
min_confidence = share("--min-confidence", "predict.min_confidence")

_column = partial(setting, metavar="COLUMN", heading="Choosing columns and rows")
reading = group(
    _column("--text-col", "input.text_col", multiple=True),
    _column("--label-col", "input.label_col"),
    _column("--label-separator", "input.label_separator", metavar="TEXT"),
    _column("--id-col", "input.id_col"),
    _column("--where", "input.where", metavar="TEST", multiple=True),
)
_file = partial(setting, heading="Reading files")
parsing = group(
    _file(
        "--input-format",
        "input.format",
        f"The format of the files: {', '.join(get_args(Format))}.",
        metavar="NAME",
    ),
    _file("--encoding", "input.encoding", metavar="NAME"),
    _file("--header/--no-header", "input.header"),
    _file("--delimiter", "input.delimiter", metavar="CHAR"),
    _file("--quote", "input.quote", metavar="CHAR"),
    _file("--escape", "input.escape", metavar="CHAR"),
    _file("--sheet", "input.sheet", metavar="NAME"),
    _file("--labels", "input.labels", metavar="FILE"),
    _file("--skip-damaged", "input.skip_damaged", is_flag=True),
)
_GENERAL = "Settings, engine and summary"
_general = partial(click.option, cls=Option, heading=_GENERAL)
configuring = group(
    _general("--config", metavar="FILE.toml", help="Read settings from this file."),
    _general(
        "--preset",
        metavar="NAME",
        help="Start from other defaults: `accurate`, or those of `sklearn` or `mllib`.",
    ),
    _general(
        "--set",
        "assignments",
        metavar="KEY=VALUE",
        multiple=True,
        help="Change any setting, as in `--set text.stemmer=none`. May be repeated.",
    ),
)
placing = group(
    setting("--engine", "spark.engine", metavar="auto|spark|embedded", heading=_GENERAL),
    setting("--master", "spark.master", metavar="URL", heading=_GENERAL),
)
reporting = group(
    _general("--json", "as_json", is_flag=True, help="Print the result as one JSON value."),
    _general("--summary", metavar="PATH", help="Write the result as JSON to a file or a URL."),
)
common = group(reading, parsing, configuring, placing, reporting)
