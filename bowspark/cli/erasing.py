"""The `erase` command."""

from typing import TYPE_CHECKING, Any

import click

from bowspark.cli import options
from bowspark.cli.calls import Call
from bowspark.cli.terminal import say

if TYPE_CHECKING:
    from bowspark.commands.erase import EraseResult


@options.command
@click.argument("folder", metavar="DIR")
@click.option(
    "--id",
    "ids",
    type=options.text,
    multiple=True,
    metavar="ID",
    help="Erase the rows with this id. May be repeated.",
)
# Not the setting input.where: a config file's window must never choose what is erased.
@click.option(
    "--where",
    multiple=True,
    metavar="TEST",
    help="Erase the rows that pass this test. May be repeated.",
)
@click.option("--dry-run", is_flag=True, help="Count the rows, and change nothing.")
@options.configuring
@options.placing
@options.reporting
def erase(
    folder: str, ids: tuple[str, ...], where: tuple[str, ...], dry_run: bool, **given: Any
) -> None:
    """Remove rows for good from a lake, from predictions, or from another data set.

    For a folder of runs, remove the rows from the input and run `train --purge`.

    \b
    Examples:
      bowspark erase lake/reviews --where "author = 'u-1042'"
      bowspark erase predictions --id r-77 --id r-78
    """
    call = Call.of(given, "erase")
    from bowspark.commands.erase import Choice, erase

    call.run(lambda p: erase(folder, Choice(ids, where), call.settings, p, dry_run=dry_run), _show)


def _show(result: "EraseResult") -> None:
    say("Rows", f"{result.rows_found:,} found, {result.rows_removed:,} erased")
    if result.ids_not_found:
        say("Note", f"No row has {result.ids_not_found:,} of the ids.")
    for note in result.notes:
        say("Note", note)
    say("Output", result.out)


COMMANDS = [erase]
