"""Print the comparison of two runs for people to read."""

from typing import TYPE_CHECKING, Any

import click

from bowspark.cli.terminal import say, table
from bowspark.errors import brief, listing

if TYPE_CHECKING:
    from bowspark.commands.diff import ClassComparison, InputChanges, Pair, RunDiff

_MOST_CLASSES = 25
_MOST_TERMS = 15
_MOST_ITEMS = 3


def show_diff(diff: "RunDiff") -> None:
    """Print what differs between two runs, and then their metrics side by side."""
    say("A", diff.a)
    say("B", diff.b)
    _say_changes("Settings", diff.settings)
    if not diff.settings:
        say("Settings", "the same")
    _say_changes("Versions", diff.versions)
    _say_inputs("Input", diff.inputs)
    if diff.test_inputs:
        _say_inputs("Test", diff.test_inputs)
    say("Rows", _side_by_side(diff.rows))
    if diff.classifier:
        shown = {key: pair for key, pair in diff.classifier.items() if key != "thresholds"}
        say("Model", _side_by_side(shown))
        _say_came_and_went("Classes", diff.classes.added, diff.classes.removed, _MOST_CLASSES)
    if diff.terms:
        _say_came_and_went("Terms", diff.terms.added, diff.terms.removed, _MOST_TERMS)
    else:
        say("Terms", "not known, since a run hashes them")
    if diff.metrics:
        click.echo()
        rows = [(name, _score(p.a), _score(p.b), _change(p)) for name, p in diff.metrics.items()]
        table(("each on its own rows", "A", "B", "change"), rows)
    if diff.per_class:
        click.echo()
        _show_classes(diff.per_class)


def _say_changes(name: str, changes: "dict[str, Pair]") -> None:
    for key, pair in changes.items():
        is_long_list = all(isinstance(side, list) for side in (pair.a, pair.b)) and (
            max(len(pair.a), len(pair.b)) > _MOST_ITEMS and set(pair.a) != set(pair.b)
        )
        say(name, f"{key}: {_list_changes(pair) if is_long_list else _arrow(pair)}")


def _list_changes(pair: "Pair") -> str:
    before, after = set(pair.a), set(pair.b)
    sides = {"with": after - before, "without": before - after}
    return "; ".join(f"{word} {listing(sorted(own), 5)}" for word, own in sides.items() if own)


def _say_inputs(name: str, changes: "InputChanges") -> None:
    _say_changes(name, changes.options)
    for what in ("added", "removed", "changed"):
        if files := getattr(changes, what):
            say(name, f"{len(files):,} {what}: {listing(files, _MOST_ITEMS)}")
    if changes.unchanged:
        say(name, f"{changes.unchanged:,} unchanged")


def _say_came_and_went(name: str, came: list[Any], went: list[Any], most: int) -> None:
    for what, items in (("came", came), ("went", went)):
        if items:
            say(name, f"{len(items):,} {what}: {listing(map(brief, items), most)}")
    if not (came or went):
        say(name, "the same")


def _show_classes(classes: "list[ClassComparison]") -> None:
    def movement(compared: "ClassComparison") -> float:
        f1 = compared.metrics.get("f1")
        return abs((f1.b or 0) - (f1.a or 0)) if f1 else 0

    if len(classes) > _MOST_CLASSES:
        click.echo(
            f"The {_MOST_CLASSES} most changed of {len(classes):,} classes (--json has all):"
        )
        classes = sorted(classes, key=movement, reverse=True)[:_MOST_CLASSES]
    rows = [(c.label, _arrow(c.trained), *_class_cells(c)) for c in classes]
    table(("class", "trained", "measured", "precision", "recall", "F1"), rows)


def _class_cells(compared: "ClassComparison") -> list[str]:
    """Format a class's metrics. They mean nothing in a run that measured no row of it."""
    if not compared.metrics:
        return ["-"] * 4
    support, cells = compared.metrics["support"], []
    for pair in (compared.metrics[name] for name in ("precision", "recall", "f1")):
        sides = ((pair.a, support.a), (pair.b, support.b))
        cells.append(" -> ".join(f"{score:.3f}" if rows else "-" for score, rows in sides))
    return [_arrow(support), *cells]


def _side_by_side(pairs: "dict[str, Pair]") -> str:
    return ", ".join(f"{name} {_arrow(pair)}" for name, pair in pairs.items() if pair.a or pair.b)


def _arrow(pair: "Pair") -> str:
    return _shown(pair.a) if pair.a == pair.b else f"{_shown(pair.a)} -> {_shown(pair.b)}"


def _score(value: float | None) -> str:
    return f"{value:.4f}" if isinstance(value, float) else _shown(value)


def _change(pair: "Pair") -> str:
    if {type(pair.a), type(pair.b)} not in ({int}, {float}) or pair.a == pair.b:
        return ""
    return format(pair.b - pair.a, "+.4f" if isinstance(pair.b, float) else "+,")


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".4g")
    if isinstance(value, list):
        return f"[{listing(value, 5)}]"
    return "-" if value is None else str(value)
