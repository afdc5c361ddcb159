"""Write the reference of the commands, from click's own description of them."""

import inspect
from collections.abc import Iterator
from textwrap import dedent

import click

from bowspark.cli import bowspark
from bowspark.cli.options import Command

from .markdown import code, document, table

_INTRODUCTION = """\
`bowspark COMMAND --help` prints the same text. [The basics](../basics.md) explains runs, engines,
JSON summaries and exit statuses, and [inputs](../inputs.md) says what INPUT can be. An option with
a [setting](settings.md) beside it is short for `--set` with that key.
`spark-submit jobs/train.py ARGS` is `bowspark train ARGS` on the submitted session, and so on for
the other files in `jobs/`."""
_OWN = "Options"


def page() -> str:
    """Describe each command, and then once the options that commands share."""
    commands = {n: c for n, c in bowspark.commands.items() if isinstance(c, Command)}
    overview = ((f"[`{n}`](#{n})", c.get_short_help_str(200)) for n, c in commands.items())
    blocks, shared = [table(["Command", "What it does"], overview)], dict[str, str]()
    for name, command in commands.items():
        context = click.Context(command, info_name=name, help_option_names=[])
        usage = " ".join(["bowspark", name, *command.collect_usage_pieces(context)])
        headings = command.options_by_heading(context)
        blocks += [f"## {name}", code("text", usage), *_description(command)]
        blocks.append(_options(headings.pop(_OWN, []), context))
        links = ", ".join(f"[{heading.lower()}](#{_anchor(heading)})" for heading in headings)
        blocks.append(f"Shared options: {links}.")
        shared |= {heading: _options(options, context) for heading, options in headings.items()}
    for heading, options in shared.items():
        blocks += [f"## {heading}", options]
    return document("Reference: commands", _INTRODUCTION, *blocks)


def _description(command: click.Command) -> Iterator[str]:
    """Give the paragraphs of a command's help. Those that click does not rewrap become blocks."""
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        if paragraph.startswith("\b\nExample"):
            yield code("sh", dedent(paragraph.split("\n", 2)[2]))
        elif paragraph.startswith("\b\n"):
            yield code("text", paragraph[2:])
        else:
            yield paragraph


def _options(options: list[click.Option], context: click.Context) -> str:
    rows = []
    for option in options:
        if record := option.get_help_record(context):
            key = getattr(option, "key", None)
            rows.append((f"`{record[0]}`", record[1], f"`{key}`" if key else ""))
    return table(["Option", "Meaning", "Setting"], rows)


def _anchor(heading: str) -> str:
    return heading.lower().replace(",", "").replace(" ", "-")
