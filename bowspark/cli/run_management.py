"""The `runs` command."""

from typing import TYPE_CHECKING, Any

import click

from bowspark.cli import options, summaries
from bowspark.cli.calls import Call
from bowspark.cli.diff_summary import show_diff

if TYPE_CHECKING:
    from bowspark.progress import Progress

_ACTIONS = ["list", "path", "diff", "use", "release", "prune"]


@options.command
@click.argument("folder", metavar="DIR")
@click.argument("action", type=click.Choice(_ACTIONS), default="list")
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option("--keep", type=click.IntRange(1), metavar="N", help="How many runs `prune` keeps.")
@options.configuring
@options.placing
@options.reporting
def runs(folder: str, action: str, names: tuple[str, ...], keep: int | None, **given: Any) -> None:
    """List, compare, roll back and prune the runs in an --out folder.

    \b
    list            every run, with its metrics
    path            the published run's folder
    diff A B        how B differs from A. Without A, from the published run; without both, the
                    newest run from the one before it
    use RUN         publish RUN, and keep it published until `release`
    release         let the next `train` publish again
    prune --keep N  delete the runs before the newest N good ones, but never the published one

    \b
    Example:
      bowspark runs models/reviews prune --keep 7
    """
    if len(names) not in {"use": [1], "diff": [0, 1, 2]}.get(action, [0]):
        raise click.UsageError("Give runs as in `runs DIR use RUN` or `runs DIR diff A B`.")
    if (action == "prune") != (keep is not None):
        raise click.UsageError("--keep goes with `prune`: bowspark runs DIR prune --keep N.")
    call = Call.of(given, "runs")
    from bowspark.commands import runs as workflow
    from bowspark.commands.diff import chosen_runs, diff_runs
    from bowspark.lake.runs.store import open_run
    from bowspark.pipeline.job import Planner

    def work(progress: "Progress") -> Any:
        with Planner(call.settings, [folder], progress) as planner:
            store = workflow.open_store(planner.locate(folder))
            if action == "list":
                return workflow.list_runs(store)
            if action == "path":
                return str(open_run(store.out).folder)
            if action == "diff":
                return diff_runs(*chosen_runs(store, list(names)))
            if action == "use":
                return {"run": workflow.use_run(store, names[0]), "pinned": True}
            if keep is not None:
                return {"pruned": workflow.prune(store, keep)}
            return {"run": workflow.release(store), "pinned": False}

    shows: dict[str, Any] = {
        "list": summaries.show_runs,
        "path": click.echo,
        "diff": show_diff,
        "use": lambda r: click.echo(f"{r['run']} stays published until you `release` it."),
        "release": lambda r: click.echo(f"{r['run']} is published until the next `train`."),
        "prune": lambda r: click.echo(f"Runs deleted: {len(r['pruned']):,}."),
    }
    call.run(work, shows[action])


COMMANDS = [runs]
