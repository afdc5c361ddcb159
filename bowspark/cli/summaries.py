"""Print the result of each command for people to read."""

from typing import TYPE_CHECKING, Any

import click

from bowspark.cli.terminal import printable, say, table
from bowspark.errors import brief, listing, visible

if TYPE_CHECKING:
    from bowspark.commands.audit import AuditResult
    from bowspark.commands.evaluate import Evaluation
    from bowspark.commands.export import ExportedModel, ExportResult
    from bowspark.commands.ingest import IngestResult
    from bowspark.commands.predict import ApplyResult, PartitionSummary
    from bowspark.commands.runs import RunSummary
    from bowspark.commands.search import Hit
    from bowspark.commands.train import TrainResult
    from bowspark.features.census import RowCounts
    from bowspark.models.explanations import ClassWords, Explanation, LabelExplanations
    from bowspark.models.metrics import Metrics
    from bowspark.pipeline.datasets import DatasetResult, WrittenRows

_MOST_LINES = 25
_LISTED_PLACES = 10
_NOT_DETAILS = ("name", "multi_label", "thresholds")
_MOST_CLASSES_IN_A_MATRIX = 8
_LISTED_MISTAKES = 5


def show_training(result: "TrainResult") -> None:
    """Print the summary of `train`, `vectorize` or `topics`."""
    if not result.changed:
        click.echo("Nothing changed since this run was made, so no new run was needed.")
    if result.changed and result.leaderboard:
        _leaderboard(result)
    if result.changed and result.metrics:
        show_metrics(result.metrics, with_confusion=False)
    if result.topics:
        table(("topic", "words"), [(t.topic, ", ".join(t.words)) for t in result.topics], left=(1,))
        click.echo()
    say("Engine", result.engine)
    say("Files", f"{result.files.read:,} read, {result.files.reused:,} reused")
    say("Rows", _rows(result.rows, trained="trained", held_out="held out", unlabelled="unlabelled"))
    if result.test_rows:
        say("Test rows", _rows(result.test_rows, held_out="measured", unlabelled="unlabelled"))
    reason = f" ({result.language_reason})" if result.language_reason else ""
    say("Language", result.language + reason)
    say("Terms", f"{result.terms:,}")
    if result.classifier:
        shown = {k: v for k, v in result.classifier.items() if k not in _NOT_DETAILS}
        details = ", ".join(f"{k} {v}" for k, v in shown.items())
        say("Model", f"{result.classifier['name']} ({details}), {len(result.labels):,} classes")
    if result.metrics:
        show_headline(result.metrics)
    for name, labels in (("New", result.new_classes), ("Vanished", result.vanished_classes)):
        if labels:
            say(name, f"class{'es' * (len(labels) > 1)} {listing(map(brief, labels))}")
    _notes(result)
    if result.leaderboard:
        say("Settings", f"{result.run}/settings.toml")
    if result.published:
        say("Published", result.run)
    else:
        say("Held back" if result.held_back else "Kept", result.run)


def show_evaluation(result: "Evaluation") -> None:
    """Print the metrics of `evaluate`, with the confusion matrix."""
    show_metrics(result.metrics, with_confusion=True)
    if result.groups:
        from bowspark.report.figures import group_table

        table(*group_table("group", result.groups, result.metrics))
        click.echo()
    say("Rows", _rows(result.rows, held_out="measured", unlabelled="unlabelled"))
    show_headline(result.metrics)
    _notes(result)


def show_audit(result: "AuditResult") -> None:
    """Print the first rows of both rankings, and how often the model disagrees with a label."""
    if disputed := [row for row in result.likely_wrong if _differ(row.prediction, row.label)]:
        rows = [(r.id, _labels(r.label), _labels(r.prediction), f"{r.doubt:.3f}") for r in disputed]
        table(("likely wrong", "label", "prediction", "doubt"), rows, left=(0, 1, 2))
        click.echo()
    if result.worth_labelling:
        unlabelled = [
            (r.id, _labels(r.prediction), f"{r.doubt:.3f}") for r in result.worth_labelling
        ]
        table(("worth labelling", "prediction", "doubt"), unlabelled, left=(0, 1))
        click.echo()
    say("Engine", result.engine)
    say("Rows", _rows(result.rows, trained="labelled", unlabelled="unlabelled"))
    say("Model", f"{result.classifier['name']}, in {result.folds} folds")
    share = result.disagreements / result.rows.trained
    say("Disagrees", f"with the labels of {result.disagreements:,} rows ({share:.1%})")
    _notes(result)
    say("Output", result.out)


def _differ(first: Any, second: Any) -> bool:
    """Compare two labels, or two lists of them in any order."""
    if isinstance(first, list) and isinstance(second, list):
        return set(first) != set(second)
    return bool(first != second)


def show_ingested(result: "IngestResult") -> None:
    """Print what `ingest` added and removed."""
    if not result.changed:
        click.echo("Nothing changed, so nothing was written.")
    say("Files", f"{result.files.read:,} read, {result.files.reused:,} in the lake already")
    say("Rows", _rows(result.rows))
    _removed(result)
    say("Columns", listing(result.columns, 20))
    _notes(result)
    say("Output", result.out)


def show_applied(result: "ApplyResult") -> None:
    """Print what `predict` or `transform` wrote and removed, with a line for each partition."""
    written = [summary for summary in result.partitions if summary.changed or result.held_back]
    if not (result.changed or result.held_back):
        click.echo("Nothing changed, so nothing was written.")
    else:
        rows = map(_partition_cells, written[-_MOST_LINES:])
        last = "predicted" if any(summary.labels for summary in written) else ""
        table(("partition", "rows", "empty", "unknown words", last), rows, left=(0, 4))
        click.echo()
        say("Engine", result.engine)
        say("Rows", _rows(result.rows))
        if unanswered := sum(summary.unanswered for summary in written):
            have = "1 row has" if unanswered == 1 else f"{unanswered:,} rows have"
            say("No answer", f"{have} a null prediction (the model was unsure, or the text blank)")
    if not result.is_single_file:  # That is written whole, and has no parts or earlier rows.
        _removed(result)
    if result.held_back:
        say("Held back", f"{_partitions(written)}, so nothing was written")
    elif not result.is_single_file:
        others = len(result.partitions) - len(written)
        say("Written", _partitions(written) + f" ({others:,} up to date)" * bool(others))
    _notes(result)
    say("Output", result.out)


def _partitions(summaries: "list[PartitionSummary]") -> str:
    return f"{len(summaries):,} partition{'s' * (len(summaries) != 1)}"


def show_predictions(predictions: list[dict[str, Any]]) -> None:
    """Print the predictions for a few texts as a table."""
    rows = [prediction_line(found).split("\t") for found in predictions]
    if "topic" in predictions[0]:
        table(("topic", "share"), rows)
        return
    for row, found in zip(rows, predictions, strict=True):
        if found["prediction"] is None:
            row[0] = "(blank text)" if found["probability"] is None else "(unsure)"
        else:
            row[0] = _labels(found["prediction"])
    lists = {"top_labels": "likeliest", "probabilities": "probabilities"}
    more = [title for column, title in lists.items() if column in predictions[0]]
    table(("prediction", "probability", "known terms", *more), rows, left=(0, 3, 4))


def prediction_line(found: dict[str, Any]) -> str:
    """Format one prediction as tab-separated cells. A null is an empty cell."""
    if "topic" in found:
        return "\t" if found["topic"] is None else f"{found['topic']}\t{max(found['topics']):.3f}"
    cells = [_cell(found["prediction"]), _cell(found["probability"], ".3f"), found["known_terms"]]
    if "top_labels" in found:
        tops = zip(found["top_labels"] or (), found["top_probabilities"] or (), strict=True)
        cells.append(", ".join(f"{label} {share:.3f}" for label, share in tops))
    if "probabilities" in found:
        shares = (found["probabilities"] or {}).items()
        cells.append(", ".join(f"{label} {share:.3f}" for label, share in shares))
    return "\t".join(map(printable, cells))


def _cell(value: Any, form: str = "") -> str:
    """Format a value, or each of a list. A null is an empty cell."""
    if isinstance(value, list):
        return ", ".join(format(item, form) for item in value)
    return "" if value is None else format(value, form)


def _labels(value: Any) -> str:
    """Format a label or a list of them for a table, where an empty list must not look like null."""
    return "(none)" if value == [] else _cell(value)


def show_class_words(classes: "list[ClassWords]") -> None:
    """Print the words that mark each class."""
    table(
        ("class", "words that mark it"),
        [(c.label, ", ".join(c.words)) for c in classes],
        left=(0, 1),
    )


def show_explanation(explanation: "Explanation | LabelExplanations") -> None:
    """Print what each word of a text adds to its score, or to that of each of its labels."""
    from bowspark.models.explanations import LabelExplanations

    if isinstance(explanation, LabelExplanations):
        for number, own in enumerate(explanation.labels):
            click.echo("\n" * bool(number), nl=False)
            _contributions(own)
        if not explanation.prediction:
            say("Note", "That is the likeliest label. None passes its threshold, so none is given.")
        return
    _contributions(explanation)
    if explanation.prediction is None:
        say("Note", "That is too low for the model's target precision, so it abstains.")


def _contributions(explanation: "Explanation") -> None:
    rows = [(word.word, f"{word.contribution:+.3f}") for word in explanation.words]
    rows += [("(base)", f"{explanation.base:+.3f}"), ("(score)", f"{explanation.score:+.3f}")]
    table(("word", "contribution"), rows)
    click.echo()
    say("Label", f"{explanation.explained}, with probability {explanation.probability:.3f}")


def show_hits(hits: "list[Hit]") -> None:
    """Print the documents that `search` found."""
    rows = [(h.id, _cell(h.label), f"{h.score:.3f}", ", ".join(h.words[:8])) for h in hits]
    table(("id", "label", "score", "matching words"), rows, left=(0, 1, 3))


def show_export(result: "ExportResult") -> None:
    """Print the files that `export` wrote."""
    say("Vectors", f"{result.file} ({result.rows:,} rows, {result.terms:,} columns)")
    say("Rows", result.rows_file)
    show_seconds(result.seconds)


def show_exported_model(result: "ExportedModel") -> None:
    """Print the folder that `export --model` wrote."""
    say("Run", result.run)
    show_seconds(result.seconds)
    say("Model", f"{result.folder} ({result.terms:,} terms, {result.bytes / 1e6:,.1f} MB)")


def show_runs(runs: "list[RunSummary]") -> None:
    """Print a line for each run in a folder."""
    titles = {"accuracy": "accuracy", "macro_f1": "macro-F1"}
    optional = {
        "micro_f1": "micro-F1",
        "f1": "F1",
        "average_precision": "average precision",
        "baseline_accuracy": "baseline accuracy",
        "coverage": "coverage",
    }
    titles |= {k: v for k, v in optional.items() if any(k in (r.metrics or {}) for r in runs)}

    def scores(run: "RunSummary") -> list[str]:
        return [_cell((run.metrics or {}).get(name), ".4f") or "-" for name in titles]

    def status(run: "RunSummary") -> str:
        marks = {
            "current": run.current,
            "pinned": run.pinned,
            "held back": run.held_back,
            "damaged": run.damage,
        }
        return ", ".join(mark for mark, applies in marks.items() if applies)

    rows = [(r.run, f"{r.rows or 0:,}", f"{r.terms or 0:,}", *scores(r), status(r)) for r in runs]
    table(("run", "rows", "terms", *titles.values(), "status"), rows, left=(0, 3 + len(titles)))


def _partition_cells(summary: "PartitionSummary") -> list[str]:
    unknown = "-" if summary.empty == summary.rows else f"{summary.unknown_share:.1%}"
    labels = listing((f"{share.label} {share.share:.0%}" for share in summary.labels), 4)
    return [
        summary.partition or "(all)",
        f"{summary.rows:,}",
        f"{summary.empty:,}",
        unknown,
        labels,
    ]


def _removed(result: "DatasetResult") -> None:
    say("Removed", f"{result.rows_removed:,} earlier row{'s' * (result.rows_removed != 1)}")
    if rows := result.rows_missing:
        say("Missing", f"the input of {rows:,} row{'s' * (rows != 1)} (see --drop-missing)")


def _notes(result: "TrainResult | AuditResult | Evaluation | DatasetResult") -> None:
    from bowspark.features.irregular import input_remarks

    for note in [*input_remarks(result.irregular, result.skipped_files), *result.notes]:
        say("Note", note)
    show_seconds(result.seconds)


def show_seconds(seconds: dict[str, float]) -> None:
    """Print how long a job took, and the steps that took a twentieth of that or more."""
    total = seconds["total"]
    long = (f"{step} {s:,.1f}" for step, s in seconds.items() if step != "total" and s > total / 20)
    say("Time", f"{total:,.1f} s ({', '.join(long)})")


def _leaderboard(result: "TrainResult") -> None:
    from bowspark.settings.saving import describe_changes

    rows = [
        (f"{p.figure:.2%}", f"{p.rows:,}", describe_changes(p.changes)) for p in result.leaderboard
    ]
    metric = result.leaderboard[0].metric_name
    table((metric, "validated on", "settings"), rows[:_LISTED_PLACES], left=(2,))
    winner, *others = result.leaderboard
    if any(p.rows == winner.rows and p.figure > winner.figure for p in others):
        click.echo("The first line won: it is simpler, and the lead of the others is within noise.")
    click.echo()


def _rows(rows: "RowCounts | WrittenRows", **parts: str) -> str:
    def counted(names: dict[str, str]) -> str:
        counts = ((getattr(rows, field), name) for field, name in names.items())
        return ", ".join(f"{count:,} {name}" for count, name in counts if count)

    split, amiss = counted(parts), counted({"empty": "empty", "invalid_utf8": "with invalid UTF-8"})
    return f"{rows.read:,} read" + (amiss and f" ({amiss})") + (split and f": {split}")


def show_metrics(metrics: "Metrics", *, with_confusion: bool) -> None:
    """Print a table of each class's metrics, and the confusion matrix if it is wanted."""
    classes = metrics.per_class
    if len(classes) > _MOST_LINES:
        click.echo(f"The {_MOST_LINES} weakest of {len(classes):,} classes (--json has all):")
        classes = sorted((c for c in classes if c.support), key=lambda c: c.f1)[:_MOST_LINES]
    rows = [
        (visible(c.label), f"{c.precision:.3f}", f"{c.recall:.3f}", f"{c.f1:.3f}", f"{c.support:,}")
        for c in classes
    ]
    table(("class", "precision", "recall", "F1", "rows"), rows)
    click.echo()
    if with_confusion and metrics.confusion:
        _confusion(metrics)
        click.echo()


def show_headline(metrics: "Metrics") -> None:
    """Print the main figures beside their baseline, and name any labels that training never saw."""
    from bowspark.report.figures import headline_lines

    for name, line in headline_lines(metrics):
        say(name, line)
    if unseen := listing(map(brief, metrics.unseen_labels)):
        say("Note", f"Never seen in training, so always wrong: {unseen}.")


def _confusion(metrics: "Metrics") -> None:
    labels = [entry.label for entry in metrics.per_class]
    if len(labels) <= _MOST_CLASSES_IN_A_MATRIX:
        rows = [(label, *row) for label, row in zip(labels, metrics.confusion or (), strict=True)]
        table(("true \\ predicted", *labels), rows)
    else:
        table(
            ("true", "most often taken for", "rows"),
            metrics.commonest_confusions(_LISTED_MISTAKES),
            left=(0, 1),
        )
