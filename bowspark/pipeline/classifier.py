"""The fit step: make a calibrated classifier, from class sums or by a solver."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, whole
from bowspark.errors import InputError, brief, listing
from bowspark.features.census import Census
from bowspark.features.frequencies import commonest
from bowspark.features.holdout import Split
from bowspark.features.labels import folded
from bowspark.features.vectorizer import Vectorizer
from bowspark.lake.storage import Location
from bowspark.models.classifier import Classifier, class_weights
from bowspark.models.contest import Standing, on_shared_rows
from bowspark.models.deciding import decide
from bowspark.models.examples import Examples
from bowspark.models.linear import LinearScorer
from bowspark.models.model import Model
from bowspark.models.multilabel.calibration import calibrated, judge_labels
from bowspark.models.naive_bayes import Evidence, NaiveBayes
from bowspark.models.objective import METRIC_NAMES, Objective, Validation
from bowspark.models.sample import validation_shares
from bowspark.models.selection import Validated, choices, choose
from bowspark.models.solvers import Problem, log_count_ratios, ratio_sizes
from bowspark.pipeline.count import CountedCorpus, check_class_count
from bowspark.pipeline.job import Job
from bowspark.pipeline.label_kind import check_label_kind, joined_label_hint, several_label_notes
from bowspark.pipeline.solve import Scorer, Solved, TrainingSize, shard_count, solve
from bowspark.pipeline.vectors import VectorBatch, Weighed, WeightPlan, weigh
from bowspark.pipeline.vocabulary import ChosenVocabulary, Narrowed, Survey
from bowspark.settings import ModelSettings, Settings, WeightingSettings

_STRENGTHS_FOR_LISTS = (0.7, 3.5)  # For clean labels, and for those that people disagree on.
# Naive Bayes is the best of a dozen choices on the very rows that compare it, which flatters it.
_LEAD_THAT_BAYES_NEEDS = 0.5  # In standard errors.


@dataclass(frozen=True)
class Fitted:
    """A model with its classifier, and what the summary says about it."""

    model: Model
    description: dict[str, Any]
    notes: list[str]
    naive_bayes: NaiveBayes | None = None  # In the form that MLlib stores.


def limit_model_size(terms: pa.Table, census: Census, settings: Settings) -> Narrowed:
    """Keep as many terms as `model.max_cells` allows with this many classes."""
    model, cuts, classes = settings.model, settings.vocabulary, len(census.classes())
    check_label_kind(census, settings)
    fixed_columns = cuts.hash_buckets or len(cuts.terms or ())
    columns = fixed_columns or len(terms)
    check_class_count(classes, census.rows().trained, columns, model.max_classes)
    labels_given = census.total("members", Split.TRAIN)
    if classes > max(20, labels_given / 2) and "model.max_classes" not in settings.given:
        raise InputError(
            f"Most of the {classes:,} labels occur once. Is the label column really an id, or the "
            f"text? Name the right one with --label-col, or set model.max_classes={classes}. "
            f"{joined_label_hint(census.classes()['label'].to_pylist())}".rstrip()
        )
    most = max(model.max_cells // classes, 1)
    if columns <= most:
        return Narrowed(terms)
    if fixed_columns:
        raise InputError(
            f"{classes:,} classes times {columns:,} columns is past model.max_cells "
            f"({model.max_cells:,}). Use at most {most:,} columns, or raise that setting."
        )
    note = f"model.max_cells lowered vocabulary.max_terms from {columns:,} to {most:,}."
    return Narrowed(commonest(terms, most), [note])


def plan_weights(
    job: Job, counts: CountedCorpus, vocabulary: ChosenVocabulary, settings: Settings
) -> WeightPlan:
    """Decide which weights the classifier gets, and what the weigh step must add up for it."""
    model, census = settings.model, vocabulary.survey.census
    objective = _objective(census, model)  # A wrong --positive is refused before the long passes.
    if model.is_naive_bayes or model.classifier == "auto":
        validates = objective.needs_validation or len(choices(model)) > 1
        shares = _validation_shares(census) if validates else None
        vectorizer = Vectorizer.fit(vocabulary.terms, settings, non_negative=True)
        return WeightPlan(vectorizer, sums_classes=True, sample_shares=shares)
    plan = replace(WeightPlan.plain(vocabulary, settings), strengths=_strengths(census, settings))
    if model.classifier != "nbsvm":
        return plan
    # Its weights come from how many rows of each class have each term, which takes a pass.
    presence = replace(
        plan.vectorizer,
        weighting=WeightingSettings("binary", "none", "none"),
        idf=np.ones(len(vocabulary.terms)),
    )
    sums = weigh(job, counts, vocabulary, WeightPlan(presence, sums_classes=True), None).class_sums
    inside = np.asarray(sums)
    sizes = ratio_sizes(log_count_ratios(inside, inside.sum(axis=1)))
    return replace(plan, vectorizer=replace(plan.vectorizer, idf=sizes))


def _strengths(census: Census, settings: Settings) -> tuple[float, ...]:
    """List the strengths to validate for several labels, where a second fit is cheap."""
    is_open = not (settings.tune.enabled or "model.strength" in settings.given)
    if not (settings.model.multi_label and is_open):
        return ()
    is_small = shard_count(training_size(census), len(census.classes())) == 1
    return _STRENGTHS_FOR_LISTS if is_small else ()


def fit(job: Job, weighed: Weighed, settings: ModelSettings, scratch: Location | None) -> Fitted:
    """Fit the classifier that the settings name. MLlib may keep files in `scratch` for a while."""
    job.progress.step("Fitting", "fit")
    survey = weighed.vocabulary.survey
    labels, objective = whole(survey.census.classes()["label"]), _objective(survey.census, settings)
    if settings.multi_label:
        return _fit_several_labels(weighed, labels, objective)
    if settings.is_naive_bayes:
        found = _bayes_candidate(weighed, _validated_bayes(weighed, objective))
    elif settings.classifier == "auto":
        found = _better_candidate(weighed, labels, objective)
    else:
        solved = _solved(weighed, labels, objective, objective.needs_validation, scratch)
        found = _solved_candidate(settings.classifier, solved, objective)
    job.progress.counted(classes=len(labels))
    classifier = Classifier(found.name, labels, found.scorer)
    decided = decide(classifier, found.objective, found.validation)
    description = {"name": found.name, **found.details, **decided.description}
    model = Model(weighed.plan.vectorizer, decided.classifier)
    notes = [*_label_notes(survey, settings), *found.notes, *decided.notes]
    notes += _weight_notes(survey.census)
    return Fitted(model, description, notes, found.naive_bayes)


def _fit_several_labels(weighed: Weighed, labels: pa.Array, objective: Objective) -> Fitted:
    """Fit each label against the rows that lack it, and give it probabilities and a threshold."""
    survey, settings = weighed.vocabulary.survey, objective.settings

    def tried(strength: float) -> tuple[float, Solved]:
        own = replace(objective, settings=replace(settings, strength=strength))
        return strength, _solved(weighed, labels, own, validates=True)

    strength, solved = max(
        map(tried, weighed.plan.strengths or [settings.strength]),
        key=lambda found: judge_labels(found[1].out_of_fold, settings.metric).score,
    )
    margins, scored = cast(LinearScorer, solved.scorer), solved.out_of_fold
    classifier = calibrated(settings.classifier, labels, margins, scored, settings.metric)
    description = {
        "name": classifier.name,
        "strength": strength,
        "multi_label": True,
        "thresholds": list(classifier.thresholds),
    }
    notes = _label_notes(survey, settings) + several_label_notes(survey.census, len(scored))
    notes += _weight_notes(survey.census)
    return Fitted(Model(weighed.plan.vectorizer, classifier), description, notes)


@dataclass(frozen=True)
class _Candidate:
    """A fitted scorer, with the out-of-fold scores from which its decisions are to be learnt."""

    name: str
    scorer: Scorer
    details: dict[str, Any]
    objective: Objective
    validation: Validation
    naive_bayes: NaiveBayes | None = None
    notes: tuple[str, ...] = ()


def _evidence(weighed: Weighed, objective: Objective) -> Evidence:
    sums = np.asarray(weighed.class_sums)
    return Evidence.of(sums, objective.class_rows, objective.class_weights)


def _validated_bayes(weighed: Weighed, objective: Objective) -> Validated:
    options, shares = choices(objective.settings), weighed.plan.sample_shares
    return choose(options, _evidence(weighed, objective), weighed.sample, shares, objective)


def _bayes_candidate(weighed: Weighed, best: Validated) -> _Candidate:
    evidence = _evidence(weighed, best.objective)
    bayes = NaiveBayes.fit(evidence, best.choice.variant, best.choice.smoothing)
    details = {"smoothing": bayes.smoothing}
    return _Candidate(
        bayes.variant, bayes.scorer(), details, best.objective, best.validation, bayes
    )


def _solved(
    weighed: Weighed,
    labels: pa.Array,
    objective: Objective,
    validates: bool,
    scratch: Location | None = None,
) -> Solved:
    return solve(
        Problem.of(objective.settings, objective.class_weights, weighed.plan.vectorizer),
        weighed.batches.map(partial(training_examples, labels)),
        training_size(weighed.vocabulary.survey.census),
        validates=validates,
        scratch=scratch,
    )


def _solved_candidate(name: str, solved: Solved, objective: Objective) -> _Candidate:
    settings, scored = objective.settings, solved.out_of_fold
    details = {"trees": settings.trees} if name == "forest" else {"strength": settings.strength}
    validation = Validation(scored.scores, scored.classes, scored.weights)
    return _Candidate(name, solved.scorer, details, objective, validation)


def _better_candidate(weighed: Weighed, labels: pa.Array, objective: Objective) -> _Candidate:
    """Choose between the SVM and Naive Bayes, by the rows that both scored out of fold."""
    bayes = _validated_bayes(weighed, objective)
    solved = _solved(weighed, labels, objective, validates=True)
    svm = _solved_candidate("scaled_svm", solved, objective)
    shared = on_shared_rows(
        svm.validation, solved.out_of_fold.text_hashes, bayes.validation, bayes.text_hashes
    )
    if not (rows := len(shared[0].classes)):
        return svm
    objective = objective.settled(shared)
    of_svm, of_bayes = (Standing.of(objective, validation) for validation in shared)
    weighted = "" if objective.settings.class_weights == "none" else ", with the class weights"
    note = (
        f"On {rows:,} validation row{'s' * (rows != 1)}{weighted}, the "
        f"{METRIC_NAMES[objective.metric]} of the SVM is {of_svm.score:.1%}, and that of Naive "
        f"Bayes {of_bayes.score:.1%}."
    )
    bayes_wins = of_bayes.leads(of_svm, _LEAD_THAT_BAYES_NEEDS)
    winner = _bayes_candidate(weighed, bayes) if bayes_wins else svm
    return replace(winner, objective=objective, notes=(note,) if len(labels) > 1 else ())


def _objective(census: Census, settings: ModelSettings) -> Objective:
    classes = census.classes()
    labels, rows = classes["label"].to_pylist(), classes["rows"].to_numpy().astype(float)
    totals = census.class_totals()
    if weightless := [label for label, total in zip(labels, totals, strict=True) if not total]:
        raise InputError(
            f"Every training row of class {listing(map(brief, weightless))} has a weight of zero. "
            "Give some of them more, or leave those rows out."
        )
    weights = class_weights(settings.class_weights, labels, totals)
    return Objective.of(settings, labels, rows, weights, totals)


def training_examples(labels: pa.Array, batch: VectorBatch) -> Examples:
    """Take a batch's training rows, with their targets among these labels."""
    targets = batch.documents.labels().indicator(labels)
    hashes = batch.documents.column("text_hash").to_numpy()
    rows = Examples.of(batch.weighted.vectors, targets, hashes, batch.documents.weights())
    return rows.filter((batch.splits == Split.TRAIN) & (rows.weights > 0))


def training_size(census: Census) -> TrainingSize:
    """Say how many rows and stored counts train, and how many rows each class has."""
    rows, cells = (census.total(name, Split.TRAIN) for name in ("rows", "cells"))
    class_rows = census.classes()["rows"].to_numpy().astype(float)
    return TrainingSize(rows, cells, class_rows, census.class_totals().sum() / class_rows.sum())


def _validation_shares(census: Census) -> Floats:
    return validation_shares(census.classes()["rows"].to_numpy(), census.class_cells())


def _weight_notes(census: Census) -> list[str]:
    """Point out row weights whose scale alone changes the model, such as prices or shares."""
    mean = training_size(census).mean_weight
    if 0.1 <= mean <= 10:
        return []
    return [
        f"The mean row weight is {mean:.3g}, which acts like {'less' if mean > 1 else 'more'} "
        "smoothing or regularisation, and can cost accuracy. Divide the weights by their mean."
    ]


def _label_notes(survey: Survey, settings: ModelSettings) -> list[str]:
    """Point out what is odd about the labels."""
    classes, notes = survey.census.classes(), []
    if exempt := survey.splitter.exempt:
        notes.append(
            "No row is held out for these labels, which would have had none to train on: "
            f"{listing(map(brief, exempt))}."
        )
    sizes = classes["rows"].to_numpy()
    if 0 < (sizes == 1).sum() <= 3 and sizes.sum() >= 5 * len(sizes):
        lone = listing(map(brief, classes["label"].filter(sizes == 1).to_pylist()))
        notes.append(f"These classes have one training row, as a second header would: {lone}.")
    if survey.conflicts:
        what = "list of labels" if settings.multi_label else "label"
        notes.append(f"Texts that occur with more than one {what}: {survey.conflicts:,}.")
    if hint := joined_label_hint(classes["label"].to_pylist()):
        notes.append(hint)
    spellings = defaultdict(list)
    for label in classes["label"].to_pylist():
        spellings[folded(str(label)).rstrip(".")].append(repr(label))
    if alike := [" and ".join(same) for same in spellings.values() if len(same) > 1]:
        notes.append(
            f"These are separate classes, though they look alike: {listing(alike)}. Where only "
            "case, outer spaces or Unicode form differ, --set input.exact_labels=false joins them."
        )
    if len(classes) == 1 and not settings.multi_label:
        notes.append("All training rows have one label, so the model predicts nothing else.")
    return notes
