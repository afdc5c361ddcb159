"""The commands that show what is in a corpus, and the forms in which `terms` prints."""

import csv
import io
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from bowspark.cli import options, summaries
from bowspark.cli.calls import Call
from bowspark.cli.terminal import printable, spreadsheet_text, table

if TYPE_CHECKING:
    from bowspark.commands.terms import TermCount

_BAR_WIDTH = 40


def _top(default: int, what: str) -> options.Decorator:
    return click.option(
        "--top",
        type=click.IntRange(1),
        default=default,
        show_default=True,
        metavar="N",
        help=f"The number of {what} to list.",
    )


@options.command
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
    call = Call.of(given, "tokens")
    from bowspark.features.language import terms_of

    call.run(
        lambda _: terms_of(text, call.settings.text),
        lambda found: click.echo("\n".join(map(printable, found))),
    )


@options.command
@options.inputs
@_top(20, "terms")
@click.option("--by", metavar="COLUMN", help="List the terms for each value of this column.")
@click.option("--distinctive", is_flag=True, help="Rank by what sets each value of --by apart.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "chart", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the list.",
)
@options.common
def terms(
    inputs: tuple[str, ...], top: int, by: str | None, distinctive: bool, form: str, **given: Any
) -> None:
    """List the commonest terms, with how often and in how many documents they occur.

    \b
    Examples:
      bowspark terms lake/reviews --top 10 --by label --format chart
      bowspark terms lake/reviews --by country --distinctive
    """
    call = Call.of(given | {"as_json": given["as_json"] or form == "json"}, "terms")
    from bowspark.commands.terms import top_terms

    show = {"csv": _as_csv, "chart": _as_chart}.get(form, _as_table)
    call.run(
        lambda p: top_terms(inputs, top, by, call.settings, p, distinctive=distinctive),
        lambda rows: show(rows, by, distinctive),
    )


@options.command
@click.argument("folder", metavar="DIR")
@click.argument("query", type=options.text)
@_top(10, "documents")
@click.option(
    "--metric",
    type=click.Choice(["cosine", "bm25"]),
    default="cosine",
    show_default=True,
    help="How nearness is scored.",
)
@options.configuring
@options.placing
@options.reporting
def search(folder: str, query: str, top: int, metric: str, **given: Any) -> None:
    """Find the documents of a run that are nearest to a query.

    DIR is the --out folder of `train` or `vectorize`, or one run's folder.

    \b
    Example:
      bowspark search models/reviews "slow delivery" --metric bm25
    """
    call = Call.of(given, "search")
    from bowspark.commands.search import search

    call.run(lambda p: search(folder, query, top, metric, call.settings, p), summaries.show_hits)


@options.command
@click.argument("folder", metavar="DIR")
@click.argument("target", metavar="FILE|FOLDER")
@click.option("--model", is_flag=True, help="Write the model, and not the vectors.")
@options.configuring
@options.placing
@options.reporting
def export(folder: str, target: str, model: bool, **given: Any) -> None:
    """Write a run's vectors as SciPy's .npz or as .libsvm, or its model as one small folder.

    An exported model has no vectors, ids or input paths, and opens wherever a run does.

    \b
    Examples:
      bowspark export models/reviews reviews.npz
      bowspark export models/reviews serving/reviews --model
    """
    call = Call.of(given, "export")
    from bowspark.commands.export import export, export_model

    if model:
        call.run(
            partial(export_model, folder, target, call.settings), summaries.show_exported_model
        )
    else:
        call.run(partial(export, folder, target, call.settings), summaries.show_export)


@options.command
@options.inputs
@options.out_or_file
@options.keep
@options.weight_col
@options.metric
@options.positive
@options.partition_by
@options.overwrite
@options.common
def audit(inputs: tuple[str, ...], out: str, **given: Any) -> None:
    """Find the labels that are likely wrong, and the unlabelled rows most worth labelling.

    Every row is scored by a model that did not train on it.

    \b
    Example:
      bowspark audit lake/tickets --out to-check.csv --keep text
    """
    call = Call.of(given, "audit")
    from bowspark.commands.audit import audit

    call.run(lambda p: audit(inputs, out, call.settings, p), summaries.show_audit)


COMMANDS = [tokens, terms, audit, search, export]


def _as_table(rows: "list[TermCount]", by: str | None, distinctive: bool) -> None:
    names = [*filter(None, [by]), "word", "term"]
    numbers = ["count", "documents", *["keyness"] * distinctive]
    cells = (_cells(row, by, distinctive) for row in rows)
    table(
        [*names, *numbers],
        ([*c[: len(names)], *(f"{number:,}" for number in c[len(names) :])] for c in cells),
        left=range(len(names)),
    )


def _as_csv(rows: "list[TermCount]", by: str | None, distinctive: bool) -> None:
    content = io.StringIO()
    writer = csv.writer(content, lineterminator="\n")
    always = ["word", "term", "term_count", "doc_count"]
    writer.writerow(["group"] * bool(by) + always + ["keyness"] * distinctive)
    writer.writerows(map(spreadsheet_text, _cells(row, by, distinctive)) for row in rows)
    click.echo(content.getvalue(), nl=False)


def _as_chart(rows: "list[TermCount]", by: str | None, distinctive: bool) -> None:
    for group, grouped in groupby(rows, lambda row: getattr(row, "group", None)):
        sizes = [(row.word, getattr(row, "keyness", row.term_count)) for row in grouped]
        scale = _BAR_WIDTH / sizes[0][1]
        bars = [(word, f"{round(n, 1):,}", "█" * max(1, round(n * scale))) for word, n in sizes]
        headers = (f"{by} = {group}" if by else "word", "keyness" if distinctive else "count", "")
        table(headers, bars, left=(0, 2))
        click.echo()


def _cells(row: "TermCount", by: str | None, distinctive: bool) -> list[Any]:
    group = [getattr(row, "group", None)] if by else []
    keyness = [round(getattr(row, "keyness", 0), 1)] if distinctive else []
    return [*group, row.word, row.term, row.term_count, row.doc_count, *keyness]
