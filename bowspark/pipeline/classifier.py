"""The fit step: make a calibrated classifier, from class sums or by a solver."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, whole
from bowspark.errors import InputError, brief, listing
from bowspark.features.census import Census
from bowspark.features.frequencies import commonest
from bowspark.features.holdout import Split
from bowspark.features.vectorizer import Vectorizer
from bowspark.lake.storage import Location
from bowspark.models.classifier import Classifier, class_weights
from bowspark.models.deciding import decide
from bowspark.models.model import Model
from bowspark.models.naive_bayes import Evidence, NaiveBayes
from bowspark.models.objective import Objective, Validation
from bowspark.models.sample import Sample, validation_shares
from bowspark.models.selection import choices, choose
from bowspark.models.solvers import Problem, log_count_ratios, ratio_sizes
from bowspark.pipeline.count import CountedCorpus, check_class_count
from bowspark.pipeline.job import Job
from bowspark.pipeline.solve import shard_count, solve, solved_validation
from bowspark.pipeline.vectors import VectorBatch, Weighed, WeightPlan, weigh
from bowspark.pipeline.vocabulary import ChosenVocabulary, Narrowed, Survey
from bowspark.settings import ModelSettings, Settings, WeightingSettings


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
    fixed_columns = cuts.hash_buckets or len(cuts.terms or ())
    columns = fixed_columns or len(terms)
    check_class_count(classes, census.rows().trained, columns, model.max_classes)
    if classes > max(20, census.rows().trained / 2) and "model.max_classes" not in settings.given:
        raise InputError(
            f"Most of the {classes:,} labels occur once. Is the label column really an id, or the "
            f"text? Name the right one with --label-col, or set model.max_classes={classes}."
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
    if model.is_naive_bayes:
        validates = objective.needs_validation or len(choices(model)) > 1
        shares = _validation_shares(census) if validates else None
        vectorizer = Vectorizer.fit(vocabulary.terms, settings, non_negative=True)
        return WeightPlan(vectorizer, sums_classes=True, sample_shares=shares)
    plan = WeightPlan.plain(vocabulary, settings)
    if model.classifier != "nbsvm":
        return plan
    # Its weights come from how many rows of each class have each term, which takes a pass.
    presence = replace(
        plan.vectorizer,
        weighting=WeightingSettings("binary", "none", "none"),
        idf=np.ones(len(vocabulary.terms)),
    )
    sums = weigh(job, counts, vocabulary, WeightPlan(presence, sums_classes=True), None).class_sums
    ratios = log_count_ratios(np.asarray(sums))
    return WeightPlan(replace(plan.vectorizer, idf=ratio_sizes(ratios)), ratios=ratios)


def fit(job: Job, weighed: Weighed, settings: ModelSettings, scratch: Location | None) -> Fitted:
    """Fit the classifier that the settings name. MLlib may keep files in `scratch` for a while."""
    job.progress.step("Fitting", "fit")
    survey = weighed.vocabulary.survey
    labels, objective = whole(survey.census.classes()["label"]), _objective(survey.census, settings)
    if weighed.class_sums is not None:
        evidence = Evidence.of(weighed.class_sums, objective.class_rows, objective.class_weights)
        shares = weighed.plan.sample_shares
        best = choose(choices(settings), evidence, weighed.sample, shares, objective)
        bayes = NaiveBayes.fit(evidence, best.choice.variant, best.choice.smoothing)
        classifier = Classifier(bayes.variant, labels, bayes.scorer())
        objective, validation = best.objective, best.validation
        details: dict[str, Any] = {"smoothing": bayes.smoothing}
    else:
        bayes, is_forest = None, settings.classifier == "forest"
        classifier, validation = _by_solver(job, weighed, labels, objective, settings, scratch)
        details = {"trees": settings.trees} if is_forest else {"strength": settings.strength}
    job.progress.counted(classes=len(labels))
    decided = decide(classifier, objective, validation)
    description = {"name": classifier.name, **details, **decided.description}
    model = Model(weighed.plan.vectorizer, decided.classifier)
    return Fitted(model, description, _label_notes(survey) + decided.notes, bayes)


def _objective(census: Census, settings: ModelSettings) -> Objective:
    classes = census.classes()
    labels, rows = classes["label"].to_pylist(), classes["rows"].to_numpy().astype(float)
    return Objective.of(settings, labels, rows, class_weights(settings.class_weights, labels, rows))


def _by_solver(
    job: Job,
    weighed: Weighed,
    labels: pa.Array,
    objective: Objective,
    settings: ModelSettings,
    scratch: Location | None,
) -> tuple[Classifier, Validation]:
    census, terms = weighed.vocabulary.survey.census, len(weighed.vocabulary.terms)
    row_count, cells = (census.total(name, Split.TRAIN) for name in ("rows", "cells"))
    rows = weighed.batches.map(lambda batch: _training_rows(batch, labels))
    problem = Problem(settings, objective.class_weights, row_count, weighed.plan.ratios)
    shards = shard_count(row_count, cells, job.route.cores())
    solver = partial(solve, problem, terms, shards, scratch)
    validation = Validation.empty()
    if objective.needs_validation:
        validation = solved_validation(solver, rows, row_count, _validation_shares(census))
    return Classifier(settings.classifier, labels, solver(rows)), validation


def _training_rows(batch: VectorBatch, labels: pa.Array) -> Sample:
    classes, hashes = batch.training_classes(labels), batch.documents.column("text_hash").to_numpy()
    every_row = Sample(batch.weighted.vectors, classes, hashes, np.ones(len(classes), np.int64))
    return every_row.filter(classes >= 0)


def _validation_shares(census: Census) -> Floats:
    return validation_shares(census.classes()["rows"].to_numpy(), census.class_cells())


def _label_notes(survey: Survey) -> list[str]:
    """Point out what is odd about the labels."""
    classes, notes = survey.census.classes(), []
    if exempt := survey.splitter.exempt:
        notes.append(
            "No row is held out for these labels, which would have had none to train on: "
            f"{listing(map(brief, exempt))}."
        )
    if survey.conflicts:
        notes.append(f"Texts that occur with more than one label: {survey.conflicts:,}.")
    spellings = defaultdict(list)
    for label in classes["label"].to_pylist():
        plain = unicodedata.normalize("NFKC", str(label)).casefold().strip().rstrip(".")
        spellings[plain].append(repr(label))
    if alike := [" and ".join(same) for same in spellings.values() if len(same) > 1]:
        notes.append(f"These are separate classes, though they look alike: {listing(alike)}.")
    if len(classes) == 1:
        notes.append("All training rows have one label, so the model predicts nothing else.")
    return notes
