"""Steps 3 and 4: from a vocabulary to vectors and a calibrated classifier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Batches, Route
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Holdout, Split
from bowspark.features.vectorizer import Vectorizer
from bowspark.lake.outputs.sink import Sink
from bowspark.models.calibration import fit_temperature
from bowspark.models.class_weights import class_weights
from bowspark.models.classifier import Classifier, class_numbers
from bowspark.models.model import Model
from bowspark.models.naive_bayes import NaiveBayes
from bowspark.models.sample import Sample
from bowspark.models.selection import choices, choose
from bowspark.models.solvers import Problem, log_count_ratios, ratio_sizes
from bowspark.settings import ModelSettings, WeightingSettings
from bowspark.text.buffers import Floats, whole
from bowspark.workflows.solving import Solving, shard_count
from bowspark.workflows.survey import Survey
from bowspark.workflows.weighing import weigh_classes, write_vectors


@dataclass(frozen=True)
class Classified:
    model: Model
    details: dict[str, Any]
    naive_bayes: NaiveBayes | None = None


@dataclass(frozen=True)
class Classifying:
    route: Route
    counted: Batches[CountedDocuments]
    found: Survey
    settings: ModelSettings

    def fit(self, vectorizer: Vectorizer, vectors: Sink | None) -> Classified:
        table = self.found.census.classes()
        labels, rows = whole(table["label"]), table["rows"].to_numpy().astype(float)
        weights = class_weights(self.settings.class_weights, labels.to_pylist(), rows)
        fit = self._bayes if self.settings.is_naive_bayes else self._by_solver
        return fit(vectorizer, vectors, labels, weights)

    def _bayes(
        self, vectorizer: Vectorizer, vectors: Sink | None, labels: pa.Array, weights: Floats
    ) -> Classified:
        options, calibrates = choices(self.settings), self.settings.calibrate
        validates = calibrates or len(options) > 1
        weighed = weigh_classes(
            self.counted, self.found, vectorizer, vectors, with_sample=validates
        )
        evidence = replace(weighed.evidence, row_weights=weights)
        best = choose(options, evidence, weighed.sample)
        bayes = NaiveBayes.fit(evidence, best.choice.variant, best.choice.smoothing)
        temperature = fit_temperature(best.scores, best.classes) if calibrates else 1.0
        classifier = Classifier(bayes.variant, labels, bayes.scorer(), temperature)
        return Classified(Model(vectorizer, classifier), {"smoothing": bayes.smoothing}, bayes)

    def _by_solver(
        self, vectorizer: Vectorizer, vectors: Sink | None, labels: pa.Array, weights: Floats
    ) -> Classified:
        settings, found, ratios = self.settings, self.found, None
        row_count, cells = (found.census.total(name, Split.TRAIN) for name in ("rows", "cells"))
        if settings.classifier == "nbsvm":
            ones = np.ones(len(vectorizer.idf))
            presence = replace(
                vectorizer, weighting=WeightingSettings("binary", "none", "none"), idf=ones
            )
            sums = weigh_classes(
                self.counted, found, presence, None, with_sample=False
            ).evidence.sums
            ratios = log_count_ratios(sums)
            vectorizer = replace(vectorizer, idf=ratio_sizes(ratios))
        if vectors:
            write_vectors(self.counted, found, vectorizer, vectors)

        rows = self.counted.map(partial(_training_rows, found.holdout, vectorizer, labels))
        problem = Problem(settings, weights, row_count, ratios)
        shards = shard_count(row_count, cells, self.route.cores)
        solving = Solving(self.route.spark, problem, len(vectorizer.idf), shards)
        temperature = (
            solving.temperature(rows, found.validation_share) if settings.calibrate else 1.0
        )
        classifier = Classifier(settings.classifier, labels, solving.scorer(rows), temperature)
        details = (
            {"trees": settings.trees}
            if settings.classifier == "forest"
            else {"strength": settings.strength}
        )
        return Classified(Model(vectorizer, classifier), details)


def _training_rows(
    holdout: Holdout, vectorizer: Vectorizer, labels: pa.Array, batch: CountedDocuments
) -> Sample:
    rows = batch.filter(holdout.splits(batch) == Split.TRAIN)
    classes = class_numbers(rows.column("label"), labels)
    hashes = rows.column("text_hash").to_numpy()
    return Sample(vectorizer.vectors(rows.counts), classes, hashes, np.ones(len(rows), np.int64))
