"""Show results briefly: in a line at a prompt, and as HTML tables in a notebook."""

from dataclasses import fields, is_dataclass
from html import escape
from typing import Any, ClassVar

_MOST_ITEMS = 25
_MOST_ITEMS_IN_A_LINE = 4
_LONGEST_ITEM = 80


class Shown:
    """A dataclass that a notebook shows as a table. Declare it with `repr=False`."""

    _IN_REPR: ClassVar[tuple[str, ...]]  # The fields that matter most. Empty ones are left out.

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self._IN_REPR)
        shown = (f"{name}={_brief(value)}" for name, value in values if value not in (None, []))
        return f"{type(self).__name__}({', '.join(shown)}, ...)"

    def _repr_html_(self) -> str:
        return _html(self)


class ShownList(list[Any]):
    """A list that a notebook shows as a table, if its items are dataclasses."""

    def _repr_html_(self) -> str:
        return _html(self)


def _brief(value: Any) -> str:
    """Write a value, with only the start of a list and of each of its items."""
    if not isinstance(value, list):
        return repr(value)
    texts = map(repr, value[:_MOST_ITEMS_IN_A_LINE])
    items = [text if len(text) <= _LONGEST_ITEM else f"{text[:_LONGEST_ITEM]}..." for text in texts]
    rest = len(value) - len(items)
    return f"[{', '.join(items)}{f', and {rest:,} more' if rest else ''}]"


def _html(value: Any) -> str:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        hidden = ("confusion", "calibration", "precision_recall", "precision_coverage")
        shown = ((k, v) for k, v in value.items() if v not in (None, [], {}) and k not in hidden)
        return _table(f"<th>{escape(str(name))}</th><td>{_html(item)}</td>" for name, item in shown)
    if isinstance(value, list):
        items, more = value[:_MOST_ITEMS], " …" * (len(value) > _MOST_ITEMS)
        if not (items and is_dataclass(items[0])):
            return ", ".join(map(_html, items)) + more
        names = [field.name for field in fields(items[0])]
        cells = ("".join(f"<td>{_html(getattr(i, n))}</td>" for n in names) for i in items)
        return _table(["".join(f"<th>{name}</th>" for name in names), *cells]) + more
    return escape(f"{value:.4g}" if isinstance(value, float) else str(value))


def _table(rows: Any) -> str:
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
