"""`runs diff`: say how two runs differ, from what they have stored. No input is read."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.errors import InputError
from bowspark.lake.runs.manifest import Inputs, Manifest
from bowspark.lake.runs.model_files import load_terms
from bowspark.lake.runs.store import Run, RunStore, open_run
from bowspark.models.comparing import ClassChanges, paired_labels
from bowspark.models.metrics import ClassMetrics, Metrics
from bowspark.pipeline.request import RESULT_SECTIONS
from bowspark.settings import Settings

_NO_INPUTS = Inputs([], [], {}, [], [])


@dataclass(frozen=True)
class Pair:
    """One value in run A and in run B. It is None in a run that does not have it."""

    a: Any
    b: Any


@dataclass(frozen=True)
class InputChanges:
    """How what B read differs from what A read."""

    options: dict[str, Pair]  # The paths, tests, columns and versions of tables that differ.
    added: list[str]
    removed: list[str]
    changed: list[str]  # Files with another size or time.
    unchanged: int


@dataclass(frozen=True)
class ClassComparison:
    """One class's training rows and metrics in both runs."""

    label: Any
    trained: Pair
    metrics: dict[str, Pair]


@dataclass(frozen=True)
class TermChanges:
    """The terms that only B has and those that only A has, those in the most documents first."""

    added: list[str]
    removed: list[str]
    kept: int


@dataclass(frozen=True)
class RunDiff:
    """What `runs diff` prints as JSON. Of settings and versions, it has only those that differ."""

    a: str
    b: str
    settings: dict[str, Pair]
    versions: dict[str, Pair]
    inputs: InputChanges
    test_inputs: InputChanges | None
    rows: dict[str, Pair]
    classifier: dict[str, Pair]
    classes: ClassChanges
    metrics: dict[str, Pair]
    per_class: list[ClassComparison]
    terms: TermChanges | None  # None if a run hashes its terms, and so does not know them.


def chosen_runs(store: RunStore, given: list[str]) -> tuple[Run, Run]:
    """Open the two runs that are named, or the published one and one that is, or the newest two."""
    if len(given) == 1:
        return open_run(store.out), store.find(given[0])
    names = given or store.finished()[-2:]
    if len(names) < 2:
        raise InputError(f"{store.out} holds only one run, so there is nothing to compare.")
    return store.find(names[0]), store.find(names[1])


def diff_runs(first: Run, second: Run) -> RunDiff:
    """Compare run A with run B."""
    a, b = first.manifest, second.manifest
    has_test = a.test_inputs or b.test_inputs
    tested = (run.test_inputs or _NO_INPUTS for run in (a, b))
    return RunDiff(
        a=first.name,
        b=second.name,
        settings=_differing(_settings(a), _settings(b)),
        versions=_differing(a.versions | {"engine": a.engine}, b.versions | {"engine": b.engine}),
        inputs=_input_changes(a.inputs, b.inputs),
        test_inputs=_input_changes(*tested) if has_test else None,
        rows=_paired(_figures(a.rows), _figures(b.rows)),
        classifier=_paired(a.classifier or {}, b.classifier or {}),
        classes=ClassChanges.between(a.labels, b.labels),
        metrics=_paired(_figures(a.metrics), _figures(b.metrics)),
        per_class=_class_comparisons(a, b),
        terms=_term_changes(first, second),
    )


def _paired(a: Mapping[str, Any], b: Mapping[str, Any]) -> dict[str, Pair]:
    return {key: Pair(a.get(key), b.get(key)) for key in {**a, **b}}


def _differing(a: Mapping[str, Any], b: Mapping[str, Any]) -> dict[str, Pair]:
    return {key: pair for key, pair in _paired(a, b).items() if pair.a != pair.b}


def _figures(record: Any) -> dict[str, Any]:
    """Take the fields of a dataclass that hold one number or word, but not a class's label."""
    values = {field.name: getattr(record, field.name) for field in fields(record)} if record else {}
    return {k: v for k, v in values.items() if isinstance(v, int | float | str) and k != "label"}


def _settings(run: Manifest) -> dict[str, Any]:
    """List a run's settings by key. One that is newer than the run had its default there."""
    found: dict[str, Any] = {}
    for section in RESULT_SECTIONS:
        defaults = type(getattr(Settings(), section))()
        # Through JSON, as the stored values have been, which makes lists of tuples.
        values = msgspec.json.decode(msgspec.json.encode(defaults)) | run.settings.get(section, {})
        found |= {f"{section}.{key}": value for key, value in values.items()}
    return found


def _input_changes(a: Inputs, b: Inputs) -> InputChanges:
    before, after = ({file.name: file for file in inputs.files} for inputs in (a, b))
    common = before.keys() & after.keys()
    changed = sorted(name for name in common if before[name] != after[name])
    return InputChanges(
        options=_differing(_input_options(a), _input_options(b)),
        added=sorted(after.keys() - common),
        removed=sorted(before.keys() - common),
        changed=changed,
        unchanged=len(common) - len(changed),
    )


def _input_options(inputs: Inputs) -> dict[str, Any]:
    return {
        "paths": inputs.paths,
        "where": inputs.where,
        "label separator": inputs.label_separator,
        **{f"{role} column": name for role, name in inputs.columns.items()},
        **{f"version of {table.table}": table.version for table in inputs.tables},
    }


def _class_comparisons(a: Manifest, b: Manifest) -> list[ClassComparison]:
    trained = [dict(zip(run.labels, run.class_rows, strict=True)) for run in (a, b)]
    scores = [_by_label(run.metrics) for run in (a, b)]
    # The measured rows may have a class that training did not.
    labels = [list(rows | measured) for rows, measured in zip(trained, scores, strict=True)]
    return [
        ClassComparison(
            label=old if new is None else new,
            trained=Pair(trained[0].get(old), trained[1].get(new)),
            metrics=_paired(_figures(scores[0].get(old)), _figures(scores[1].get(new))),
        )
        for old, new in paired_labels(*labels)
    ]


def _by_label(metrics: Metrics | None) -> dict[Any, ClassMetrics]:
    return {scores.label: scores for scores in metrics.per_class} if metrics else {}


def _term_changes(first: Run, second: Run) -> TermChanges | None:
    runs = (first, second)
    if any(run.manifest.settings["vocabulary"]["hash_buckets"] for run in runs):
        return None
    a, b = (load_terms(run.folder / "model", run.manifest.format_version) for run in runs)
    added = _terms_only_in(b, a)
    return TermChanges(added, _terms_only_in(a, b), kept=len(b) - len(added))


def _terms_only_in(own: pa.Table, other: pa.Table) -> list[str]:
    only = own.filter(pc.invert(pc.is_in(own["term"], other["term"])))
    return only.sort_by([("doc_count", "descending"), ("term", "ascending")])["term"].to_pylist()
