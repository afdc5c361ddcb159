"""Find the text, label and id columns."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from bowspark.errors import InputError, listing, suggestion
from bowspark.features.documents import KEPT, WEIGHT
from bowspark.lake.inputs.corpus import Source
from bowspark.lake.inputs.formats.memory import MemoryLayout
from bowspark.lake.inputs.label_lists import is_list
from bowspark.lake.inputs.names import (
    LABEL_LIST_NAMES,
    LABEL_NAMES,
    TEXT_NAMES,
    find_name,
    simplified,
)
from bowspark.lake.inputs.where import comparisons_in, parse_where
from bowspark.settings import InputSettings

GROUP = "by"  # Our name for the column of `--by`.
TESTED = "where:"  # Our name for a column that `--where` tests begins with this.
_LONGEST_SHOWN = 40
# Some values of each column. It is asked for only when names alone do not settle the choice.
Sampler = Callable[[], dict[str, list[Any]]]


@dataclass(frozen=True)
class Wanted:
    """What a command needs of its input, beside the text and an id."""

    label: Literal["needed", "if there", "if plain", "no"] = "no"
    weight: str | None = None  # The column that says how much each row counts in training.
    keep: Sequence[str] = ()
    keeps_all: bool = False
    group: str | None = None
    group_may_be_list: bool = False  # If so, a row is in each group of its list.
    stores_counts: bool = False  # If so, finer sources than the output needs save work later.
    # The names that a model was trained with. They are tried before `text`, `label` and `id`.
    usual: dict[str, str] = field(default_factory=dict)
    # The names that a model's class numbers were read as, for files that have only the numbers.
    class_names: Sequence[str] = ()
    # Whether a model's labels are text. If so, it is for the model to say if NA is a class.
    has_text_labels: bool = False


def is_text(role: str) -> bool:
    """Tell whether one of our column names is that of a text: `text`, `text2`, and so on."""
    return role.rstrip("0123456789") == "text"


def header_names(settings: InputSettings, wanted: Wanted) -> set[str]:
    """Return the names by which a header can be told from a row of data."""
    given = [*settings.text_col, settings.label_col, settings.id_col, wanted.weight]
    given += wanted.usual.values()
    names = [part for name in given if name for part in (name, *name.split(","))]
    return {simplified(n) for n in (*names, *TEXT_NAMES, "label", "id") if not n.strip().isdigit()}


def given_names(settings: InputSettings, wanted: Wanted) -> list[str]:
    """List the names of columns that the user or a model has given, for any purpose."""
    texts = [part.strip() for name in settings.text_col for part in name.split(",")]
    tested = [comparison.column for comparison in comparisons_in(parse_where(settings.where))]
    single = (settings.label_col, settings.id_col, settings.partition_by, wanted.group)
    named = filter(None, (*single, wanted.weight))
    return [*texts, *named, *wanted.keep, *wanted.usual.values(), *tested]


class ColumnChoice:
    """The columns chosen for a job. `columns` maps our name of each to the user's."""

    def __init__(
        self, sources: list[Source], settings: InputSettings, wanted: Wanted, sampler: Sampler
    ) -> None:
        self._sample, self._usual = cache(sampler), wanted.usual
        self._data = list(dict.fromkeys(name for source in sources for name in source.schema.names))
        # A name that the first source repeats takes up a number each time.
        first = sources[0].schema.names if sources else []
        self._numbered = first + self._data[len(set(first)) :]
        keys = [key for source in sources for key in source.partition]
        self._every = list(dict.fromkeys(self._data + keys))
        self._sources = sources
        self.columns: dict[str, str] = {}
        self.notes: list[str] = []

        if own := self._named("id", settings.id_col, self._data):
            self.columns["id"] = own
        if wanted.weight:
            self.columns[WEIGHT] = self._given(wanted.weight, "--weight-col", self._data)
        self._nested = _nested_columns(sources) if wanted.label != "no" else {}
        own = (
            self._named("label", settings.label_col, self._every) if wanted.label != "no" else None
        )
        # Spans and records are no labels, but are refused only where labels are asked for.
        if own and (self._nested.get(own, True) or wanted.label == "needed" or settings.label_col):
            self.columns["label"] = own
        texts = self._texts(settings.text_col)
        self.columns |= {f"text{n + 1}" if n else "text": name for n, name in enumerate(texts)}
        if wanted.label in ("needed", "if plain") and "label" not in self.columns:
            must = wanted.label == "needed"
            self._guess("label", self._label_candidates(takes_lists=must), must=must)
        if self.columns.get("label") in texts:
            raise InputError(f"{self.columns['label']} is both text and label. Check --label-col.")
        if wanted.weight and self.columns[WEIGHT] in (self.columns.get("label"), *texts):
            raise InputError(f"{wanted.weight} is the text or the label. Check --weight-col.")
        if wanted.group:
            self.columns[GROUP] = self._given(wanted.group, "--by", self._every)
        self._keep(wanted)

    def _named(self, role: str, given: str | None, names: list[str]) -> str | None:
        if given:
            return self._given(given, f"--{role}-col", names)
        return _among(self._usual.get(role, role), names, guessing=True) or _among(role, names)

    def _given(self, name: str, option: str, names: list[str]) -> str:
        by_position = name.isdecimal() and 1 <= int(name) <= len(self._numbered)
        if found := _among(name, names) or (by_position and self._numbered[int(name) - 1]):
            return found
        raise InputError(
            f"The input has no column {name!r}.{suggestion(name, names)} Give {option} one of "
            f"these, by name or by number:{self._shown()}"
        )

    def _texts(self, given: Sequence[str]) -> list[str]:
        if given:
            names = [p for n in given for p in ([n] if _among(n, self._data) else n.split(","))]
            return [self._given(name.strip(), "--text-col", self._data) for name in names]
        usual = [_among(n, self._data, guessing=True) for r, n in self._usual.items() if is_text(r)]
        if any(usual):  # With only some of a model's text columns, its results would be off.
            return self._texts([name for role, name in self._usual.items() if is_text(role)])
        if own := _among("text", self._data):
            return [own]
        self._guess("text", self._text_candidates(), must=True)
        return [self.columns["text"]]

    def _guess(self, role: str, candidates: list[str], *, must: bool) -> None:
        familiar = [
            n
            for n in candidates
            if simplified(n) in (TEXT_NAMES if role == "text" else LABEL_NAMES)
        ]
        if len(familiar or candidates) == 1:
            self.columns[role] = name = (familiar or candidates)[0]
            self.notes.append(f"Took column {name!r} for the {role}. --{role}-col names another.")
        elif must:
            several = "one or more" if role == "text" else "one"
            raise InputError(
                f"The input has no column {role!r}, and it is not plain which to take. Give "
                f"--{role}-col {several} of these, by name or by number:{self._shown()}"
            )

    def _text_candidates(self) -> list[str]:
        free = self._free_values()
        texts = {n: v for n, v in free.items() if all(isinstance(x, str | bytes) for x in v)}
        long = [n for n, v in texts.items() if sum(map(_size, v)) >= 2.5 * len(v) and _is_varied(v)]
        familiar = [name for name in texts if simplified(name) in TEXT_NAMES]
        lettered = [n for n, v in texts.items() if len(free) == 1 and any(map(_has_letters, v))]
        return list(dict.fromkeys(familiar + long)) or lettered

    def _label_candidates(self, *, takes_lists: bool) -> list[str]:
        free = self._free_values()
        plain = {
            n: v
            for n, v in free.items()
            if all(isinstance(x, str | bytes | int | float) for x in v)
        }
        familiar = [
            name
            for name in [*plain, *self._every[len(self._data) :]]
            if simplified(name) in LABEL_NAMES
        ]
        if takes_lists and not familiar:
            lists = (name for name, are_labels in self._nested.items() if are_labels)
            familiar = [n for n in lists if simplified(n) in (*LABEL_NAMES, *LABEL_LIST_NAMES)]
        # A column that is mostly empty, or that seldom repeats a value, holds no labels.
        rows = max(map(len, self._sample().values()), default=0)
        return familiar or [
            n for n, v in plain.items() if 2 * len(v) > rows and len(set(v)) <= 0.75 * len(v)
        ]

    def _free_values(self) -> dict[str, list[Any]]:
        free = ((n, v) for n, v in self._sample().items() if n not in self.columns.values())
        filled = {name: [v for v in values if v is not None and v != ""] for name, values in free}
        rows = max(map(len, self._sample().values()), default=0)
        return {name: values for name, values in filled.items() if 10 * len(values) > rows}

    def _keep(self, wanted: Wanted) -> None:
        names = [self._given(name, "--keep", self._every) for name in wanted.keep]
        if wanted.keeps_all:
            # A struct's members are kept with it.
            left_out = {*self.columns.values(), *(n for own in self._sources for n in own.members)}
            names += [name for name in self._data if name not in left_out]
        for name in names:  # Partition keys and the id pass through anyway.
            if name in self._data and not (name.lower() == "id" and name == self.columns.get("id")):
                self.columns[KEPT + name] = name

    def _shown(self) -> str:
        """List the columns, with sample values only where they cannot end up in a log."""
        is_watched = _is_interactive()

        def line(number: int, name: str) -> str:
            if not is_watched:
                # A name this long may be a first row that was taken for a header.
                shown = name if len(name) <= _LONGEST_SHOWN else f"a name of {len(name)} characters"
                return f"\n  {number}. {shown}"
            values = (repr(v)[:_LONGEST_SHOWN] for v in self._sample().get(name, ()) if v)
            return f"\n  {number}. {name}: {listing(list(dict.fromkeys(values))[:3])}"

        layouts = (source.layout for source in self._sources)
        has_our_id = any(isinstance(own, MemoryLayout) and own.is_numbered for own in layouts)
        names = [name for name in self._numbered if not (has_our_id and name == "id")]
        lines = [line(number, name) for number, name in enumerate(names[:40], 1)]
        lines += [f"\n  {key}: a partition key" for key in self._every[len(self._data) :]]
        return "".join(lines) + _differing_files(self._sources)


def _differing_files(sources: list[Source]) -> str:
    """Name a file for each set of columns, if there are several, since one may hold no data."""
    examples = {frozenset(source.schema.names): source for source in reversed(sources)}
    if len(examples) < 2:
        return ""
    shown = (f"{own.name} has {len(own.schema):,}" for own in reversed(examples.values()))
    return f"\nThe files differ in their columns ({listing(shown, 5)}). Give only those with data."


def _nested_columns(sources: list[Source]) -> dict[str, bool]:
    """Find the columns of nested types, and say for each whether it is a list of plain values."""
    fields = (field for source in sources for field in source.schema if field.type.num_fields)
    return {f.name: is_list(f.type) and not f.type.value_type.num_fields for f in fields}


def _is_interactive() -> bool:
    """Tell whether errors go to a terminal or a notebook, and not to a scheduler's log."""
    ipython = sys.modules.get("IPython")
    is_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


def _among(name: str, names: list[str], *, guessing: bool = False) -> str | None:
    """Find the column with this name, ignoring case and spacing.

    When guessing, a number is not matched: a position that a model was trained with says nothing
    about another file's columns.
    """
    if guessing and name.isdigit():
        return None
    alike = (other for other in names if simplified(other) == simplified(name))
    return find_name(name, names) or next(alike, None)


def _size(text: str | bytes) -> float:
    """Estimate a text's length in words.

    Scripts without spaces have about one in two characters.
    """
    return len(text.split()) if text.isascii() else max(len(text.split()), len(text) / 4)


def _has_letters(text: str | bytes) -> bool:
    return any(text[n : n + 1].isalpha() for n in range(len(text)))


def _is_varied(values: list[Any]) -> bool:
    return 2 * len(set(values)) > len(values)
