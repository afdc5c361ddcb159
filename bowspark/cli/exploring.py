"""The commands that show what is in a corpus."""

from typing import Any

import click

from bowspark.cli import options, summaries, term_tables
from bowspark.cli.options import Call
from bowspark.cli.terminal import printable


def _top(default: int) -> options.Decorator:
    return click.option(
        "--top", type=click.IntRange(1), default=default, show_default=True, metavar="N"
    )


@click.command()
@click.argument("text", type=options.text)
@options.configuring
@options.placing
@options.reporting
def tokens(text: str, **given: Any) -> None:
    """Show what the text settings make of one text.

    \b
    Example:
      bowspark tokens "The studies weren't cheap" --set 'text.ngrams=[1,2]'
    """
    call = Call.of(given)
    from bowspark.text.analyzer import analyze, self_contained
    from bowspark.text.decoding import as_texts

    call.run(
        lambda _: analyze(as_texts([text]), self_contained(call.settings.text)).to_lists()[0],
        lambda found: click.echo("\n".join(map(printable, found))),
    )


@click.command()
@options.inputs
@_top(20)
@click.option("--by", metavar="COLUMN", help="List them for each value of this column.")
@click.option(
    "--format", "form", type=click.Choice(["table", "chart", "csv", "json"]), default="table"
)
@options.common
def terms(inputs: tuple[str, ...], top: int, by: str | None, form: str, **given: Any) -> None:
    """List the commonest terms, with how often and in how many documents they occur.

    \b
    Example:
      bowspark terms lake/reviews --top 10 --by label --format chart
    """
    call = Call.of(given | {"as_json": given["as_json"] or form == "json"})
    from bowspark.workflows.terms import top_terms

    show = {"csv": term_tables.as_csv, "chart": term_tables.as_chart}.get(
        form, term_tables.as_table
    )
    call.run(lambda p: top_terms(inputs, top, by, call.settings, p), lambda rows: show(rows, by))


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("query", type=options.text)
@_top(10)
@click.option(
    "--metric", type=click.Choice(["cosine", "bm25"]), default="cosine", show_default=True
)
@options.configuring
@options.placing
@options.reporting
def search(folder: str, query: str, top: int, metric: str, **given: Any) -> None:
    """Find the documents of a run that are nearest to a query.

    \b
    Example:
      bowspark search models/reviews "slow delivery" --metric bm25
    """
    call = Call.of(given, has_model=True)
    from bowspark.workflows.search import search

    call.run(lambda p: search(folder, query, top, metric, call.settings, p), summaries.show_hits)


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("file")
@options.configuring
@options.placing
@options.reporting
def export(folder: str, file: str, **given: Any) -> None:
    """Write a run's vectors as SciPy's .npz or as .libsvm.

    \b
    Example:
      bowspark export models/reviews reviews.npz
    """
    call = Call.of(given, has_model=True)
    from bowspark.workflows.export import export

    call.run(lambda p: export(folder, file, call.settings, p), summaries.show_export)


COMMANDS = [tokens, terms, search, export]
