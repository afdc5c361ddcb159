"""The quality gate: find the reasons not to publish a run. A check that cannot be made fails."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bowspark.errors import DamagedInputError, InputError, brief, listing
from bowspark.features.documents import CountedDocuments, Documents, checked_texts, count_documents
from bowspark.features.holdout import Holdout, Split
from bowspark.features.labels import label_meaning
from bowspark.features.text_hashes import exact_hashes
from bowspark.lake.count_cache import CountCache
from bowspark.lake.inputs.columns import is_text
from bowspark.lake.inputs.names import simplified
from bowspark.lake.records import digest
from bowspark.lake.runs.manifest import Manifest
from bowspark.lake.runs.store import Run, RunStore
from bowspark.models.comparing import paired_classes
from bowspark.models.metrics import Metrics
from bowspark.models.model import Model
from bowspark.models.objective import METRIC_NAMES, OF_ONE_CLASS, judged_by
from bowspark.pipeline.count import count
from bowspark.pipeline.job import Job
from bowspark.pipeline.measure import score, score_corpus, spelled_for
from bowspark.pipeline.request import Request
from bowspark.settings import Settings
from bowspark.settings.schema import GateSettings

# A smaller class comes and goes by chance, so its loss alone holds nothing back.
_LEAST_JUDGED_CLASS_ROWS = 20
_SHAPING_THE_TERMS = ("text", "vocabulary", "model", "training")
_ACCEPT_LOSS = "If that is meant, run once with --set gate.max_row_loss=1."
_ROUNDING = 1e-12


def check_gate_can_work(settings: Settings, has_test: bool) -> None:
    """Refuse, before any work is done, an accuracy check that no rows could ever satisfy."""
    gate, training = settings.gate, settings.training
    comparisons = _comparisons(gate)
    if has_test or not (gate.has_floor or comparisons):
        return
    if training.holdout == 0:
        raise InputError("The quality gate needs rows to measure on. Give --holdout or --test.")
    if training.refit and comparisons:
        raise InputError(
            f"{comparisons[0].option} cannot compare models that --refit has trained on the "
            "held-out rows. Give --test, or drop --refit."
        )


def objections(
    job: Job, request: Request, cache: CountCache, new: Run, store: RunStore
) -> list[str]:
    """List the reasons to hold a run back, judging it against the one that it would replace.

    If that one is damaged, the last good run before it stands in for it.
    """
    gate = request.settings.gate
    found = _low_figures(new.manifest.metrics, gate)
    current = next(store.good_runs(), None)
    if current and current.manifest.fingerprint != new.manifest.fingerprint:
        old, most = current.manifest, gate.max_row_loss
        losses = (
            check(new.manifest, old, most) for check in (_lost_rows, _lost_classes, _lost_terms)
        )
        found.append(next(filter(None, losses), None))  # The first explains the others.
        found.append(_changed_label_kind(new.manifest, old, request.settings))
        if _comparisons(gate) and old.classifier:
            working = next((run for run in store.good_runs() if run.damage() is None), current)
            found += _drops(job, request, cache, new, working)
    return [objection for objection in found if objection]


def _low_figures(metrics: Metrics | None, gate: GateSettings) -> list[str | None]:
    """Check the figures of the summary against the least that is asked of each."""
    floors = (
        ("--min-accuracy", gate.min_accuracy, "accuracy"),
        ("--min-score", gate.min_score, "score"),
        ("gate.min_coverage", gate.min_coverage, "coverage"),
    )
    return [_low_figure(metrics, *floor) for floor in floors]


def _low_figure(
    metrics: Metrics | None, option: str, least: float | None, figure: str
) -> str | None:
    if least is None:
        return None
    if metrics is None:
        return f"No row was held out, so {option} cannot be checked. Add rows, or give --test."
    if (value := getattr(metrics, figure)) >= least:
        return None
    name = _metric_title(metrics) if figure == "score" else figure.capitalize()
    return f"{name} is {value:.4f}, below {option} {least}. If that will do, lower the setting."


def _metric_title(metrics: Metrics) -> str:
    name = METRIC_NAMES[metrics.metric]
    return name[0].upper() + name[1:]


def _changed_label_kind(new: Manifest, old: Manifest, settings: Settings) -> str | None:
    """Keep the labels alone from changing the type of `prediction`, which others rely on."""
    is_asked = settings.model.multi_label is not None or settings.input.label_separator
    if is_asked or not old.classifier or new.is_multilabel == old.is_multilabel:
        return None
    now, before = ("a list of labels" if run.is_multilabel else "one label" for run in (new, old))
    return (
        f"The labels now make a model that predicts {now}, and the published one predicts {before}."
        f" If that is meant, run with --set model.multi_label={str(new.is_multilabel).lower()}."
    )


def _lost_rows(new: Manifest, old: Manifest, most: float) -> str | None:
    now, before = _usable_total(new), _usable_total(old)
    if now >= (1 - most) * before:
        return None
    return (
        f"{now:,} rows have {'a label and ' * bool(new.labels)}words to learn from, down from "
        f"{before:,} in the published run: usually an outage upstream. {_ACCEPT_LOSS}"
    )


def _lost_classes(new: Manifest, old: Manifest, most: float) -> str | None:
    if most == 1 or not old.labels:
        return None
    now, before = dict(zip(new.labels, _usable_rows(new), strict=True)), Counter[Any]()
    # By meaning, since labels change their type or their spelling with the other rows of a file.
    by_meaning = {label_meaning(label): label for label in new.labels}
    if len(by_meaning) < len(now):  # It keeps spellings apart, so none stands in for another.
        by_meaning = {
            meant: label for meant, label in by_meaning.items() if not isinstance(meant, str)
        }
    for label, rows in zip(old.labels, _usable_rows(old), strict=True):
        before[label if label in now else by_meaning.get(label_meaning(label), label)] += rows
    shrunken = [label for label, rows in before.items() if now.get(label, 0) < (1 - most) * rows]
    gone = [label for label in shrunken if not now.get(label)]
    judged = [label for label in shrunken if before[label] >= _LEAST_JUDGED_CLASS_ROWS]
    left = len(before) - len(gone)
    if gone and (left < (1 - most) * len(before) or left < 2):
        judged = shrunken
    if not judged:
        return None
    losses = (
        f"{brief(label)} has {now.get(label, 0):,}, down from {before[label]:,}" for label in judged
    )
    return f"Classes have lost rows since the published run: {listing(losses, 5)}. {_ACCEPT_LOSS}"


def _lost_terms(new: Manifest, old: Manifest, most: float) -> str | None:
    """Notice texts that are no longer texts, as when all have become one error message."""
    if _term_recipe(new) != _term_recipe(old) or new.terms >= (1 - most) ** 2 * old.terms:
        return None
    return (
        f"The same settings now give {new.terms:,} terms, down from {old.terms:,} in the published "
        f"run: check the texts. {_ACCEPT_LOSS}"
    )


def _term_recipe(run: Manifest) -> str:
    """Digest the settings that could explain a great loss of terms.

    The language is not among them, since ruined texts may well be detected as another.
    """
    text = run.settings["text"] | dict.fromkeys(("language", "stop_words", "symbols"))
    return digest([(run.settings | {"text": text})[name] for name in _SHAPING_THE_TERMS])


def _usable_total(run: Manifest) -> int:
    """Count the rows with terms. Where classes share rows, the count is an upper estimate."""
    if run.is_multilabel:
        return min(run.rows.trained + run.rows.held_out, run.rows.read - run.rows.empty)
    return sum(_usable_rows(run))


def _usable_rows(run: Manifest) -> list[int]:
    """Count each class's rows with terms. Format version 1 allows only an upper estimate."""
    if run.usable_rows is not None:
        return run.usable_rows
    rows = run.rows
    total = min(rows.trained + rows.held_out, rows.read - rows.empty)
    return [round(trained * total / rows.trained) for trained in run.class_rows] or [total]


@dataclass(frozen=True)
class _Comparison:
    """A check of the new model against the current one, on rows that neither trained on."""

    option: str
    switch_off: str
    # From the new model's metrics, the current one's and its manifest, to what has dropped.
    find_drop: Callable[[Metrics, Metrics, Manifest], str | None]


def _comparisons(gate: GateSettings) -> list[_Comparison]:
    """List the comparisons that are asked for. A limit of 1 turns one off."""
    checks = (
        ("--max-drop", "--max-drop 1", _overall_drop, gate.max_drop),
        ("gate.max_class_drop", "--set gate.max_class_drop=1", _class_drop, gate.max_class_drop),
    )
    return [
        _Comparison(option, switch_off, partial(find_drop, most))
        for option, switch_off, find_drop, most in checks
        if most is not None and most < 1
    ]


def _drops(job: Job, request: Request, cache: CountCache, new: Run, old: Run) -> list[str]:
    job.progress.step("Comparing with the current model", "gate")
    comparisons = _comparisons(request.settings.gate)
    try:
        ours, theirs = _both_metrics(job, request, cache, new, old)
    except DamagedInputError:
        raise
    except InputError as error:
        drops: list[str | None] = [f"{c.option} cannot be checked. {error}" for c in comparisons]
    else:
        job.progress.counted(rows=ours.rows)
        drops = [c.find_drop(ours, theirs, old.manifest) for c in comparisons]
    return [
        f"{drop} To publish it anyway, run once with {comparison.switch_off}."
        for comparison, drop in zip(comparisons, drops, strict=True)
        if drop
    ]


def _overall_drop(most: float, ours: Metrics, theirs: Metrics, old: Manifest) -> str | None:
    now, before = ours.score or 0, theirs.score or 0
    if before - now <= most + _ROUNDING:
        return None
    return (
        f"{_metric_title(ours)} is {now:.4f} where the current model has {before:.4f} on the "
        f"same rows: a larger drop than --max-drop {most}."
    )


def _class_drop(most: float, ours: Metrics, theirs: Metrics, old: Manifest) -> str | None:
    """Compare the F1 of each class that the current model knows and that the rows have."""
    known = dict(zip(map(label_meaning, old.labels), _usable_rows(old), strict=True))
    judged = [
        (before, now)
        for before, now in paired_classes(theirs.per_class, ours.per_class)
        if before and now and before.support and label_meaning(before.label) in known
        if max(before.support, known[label_meaning(before.label)]) >= _LEAST_JUDGED_CLASS_ROWS
    ]
    if not judged:
        return (
            "gate.max_class_drop cannot be checked. The measured rows have no class with "
            f"{_LEAST_JUDGED_CLASS_ROWS} rows that the current model knows."
        )
    drops = [
        f"{brief(now.label)} has {now.f1:.4f}, down from {before.f1:.4f}"
        for before, now in sorted(judged, key=lambda pair: pair[1].f1 - pair[0].f1)
        if before.f1 - now.f1 > most + _ROUNDING
    ]
    if not drops:
        return None
    return (
        f"On the same rows, F1 is further below the current model's than gate.max_class_drop "
        f"{most} allows: {listing(drops, 5)}."
    )


def _both_metrics(
    job: Job, request: Request, cache: CountCache, new: Run, old: Run
) -> tuple[Metrics, Metrics]:
    """Measure both runs on `--test`, or else on the rows that neither trained on."""
    models = _comparable(new, old)
    if request.test:
        ours, theirs = (score_corpus(job, request.test, model).metrics for model in models)
    else:
        unseen = _unseen_rows(new.manifest, old.manifest)
        ours, theirs = (_metrics_on(unseen, job, request, cache, m, models[0]) for m in models)
    if ours is None or theirs is None:
        raise InputError("The current model has trained on every row that this run holds out.")
    return ours, theirs


def _comparable(new: Run, old: Run) -> tuple[Model, Model]:
    """Have both models measured by the new one's metric, and answer every row.

    A worse model with the same target precision would only abstain more, and seem as good.
    """
    if new.manifest.is_multilabel != old.manifest.is_multilabel:
        raise InputError("One model predicts lists of labels, and the other single labels.")
    ours, theirs = new.model(), old.model()
    own = ours.classifier
    positive = ours.labels[own.positive or 0] if own.metric in OF_ONE_CLASS else None
    other = judged_by(theirs.classifier, old.manifest.class_rows, own.metric, positive)
    return (
        replace(ours, fitted_classifier=replace(own, min_confidence=0.0)),
        replace(theirs, fitted_classifier=replace(other, min_confidence=0.0)),
    )


@dataclass(frozen=True)
class _UnseenRows:
    holdout: Holdout
    version_1_share: float | None = None  # Such a run held out other rows: both rules must hold.


def _unseen_rows(new: Manifest, old: Manifest) -> _UnseenRows:
    if _text_columns(new) != _text_columns(old):
        raise InputError(
            "The current model read its text from other columns, so the rows that it trained on "
            "are not known."
        )
    ours, theirs = (
        0 if options["refit"] else options["holdout"]
        for options in (new.settings["training"], old.settings["training"])
    )
    # A class that was not measured may have had all its rows moved into training.
    classes = (c for run in (new, old) if run.metrics for c in run.metrics.per_class)
    exempt = tuple({c.label for c in classes if not c.support} & {*new.labels})
    if old.format_version == 1:
        return _UnseenRows(Holdout(ours, exempt), theirs)
    return _UnseenRows(Holdout(min(ours, theirs), exempt))


def _text_columns(run: Manifest) -> list[str]:
    return [simplified(name) for role, name in sorted(run.inputs.columns.items()) if is_text(role)]


def _metrics_on(
    rows: _UnseenRows, job: Job, request: Request, cache: CountCache, model: Model, new: Model
) -> Metrics | None:
    text = model.vectorizer.text
    if text == new.vectorizer.text and rows.version_1_share is None:
        counted = count(job, request.corpus, cache, text).held_out(rows.holdout)
    else:
        documents = job.route.documents(request.corpus, text)
        if rows.version_1_share is not None:
            documents = documents.map(partial(_held_out_in_version_1, rows.version_1_share))
        counted = documents.map(partial(count_documents, settings=text))
    # The rows are chosen by the new model's spelling of their labels, so both get the same ones.
    unseen = spelled_for(new, request.corpus, counted).map(partial(_held_out, rows.holdout))
    return score(spelled_for(model, request.corpus, unseen), model, Holdout(1.0)).metrics


def _held_out(holdout: Holdout, batch: CountedDocuments) -> CountedDocuments:
    return batch.filter(holdout.splits(batch) == Split.TEST)


def _held_out_in_version_1(share: float, batch: Documents) -> Documents:
    held = exact_hashes(checked_texts(batch)[0]) >> np.uint64(32) < int(share * 2**32)
    return Documents(batch.texts.filter(held), batch.rows.filter(held))
