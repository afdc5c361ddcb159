"""A model's metrics as people read them."""

from typing import TYPE_CHECKING

import click

from bowspark.cli.terminal import say, table
from bowspark.errors import listing

if TYPE_CHECKING:
    from bowspark.models.metrics import Metrics

_MOST_LINES = 25
_MOST_CLASSES_IN_A_MATRIX = 8
_LISTED_MISTAKES = 5


def show_metrics(metrics: "Metrics", *, with_confusion: bool) -> None:
    classes = metrics.per_class
    if len(classes) > _MOST_LINES:
        click.echo(f"The {_MOST_LINES} weakest of {len(classes):,} classes (--json has all):")
        classes = sorted((c for c in classes if c.support), key=lambda c: c.f1)[:_MOST_LINES]
    rows = [
        (c.label, f"{c.precision:.3f}", f"{c.recall:.3f}", f"{c.f1:.3f}", f"{c.support:,}")
        for c in classes
    ]
    table(("class", "precision", "recall", "F1", "rows"), rows)
    click.echo()
    if with_confusion and metrics.confusion:
        _confusion(metrics)
        click.echo()


def show_headline(metrics: "Metrics") -> None:
    say(
        "Accuracy",
        f"{metrics.accuracy:.2%} on {metrics.rows:,} rows, macro-F1 {metrics.macro_f1:.4f}",
    )
    if metrics.unseen_labels:
        say("Note", f"Never seen in training, so always wrong: {listing(metrics.unseen_labels)}.")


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
