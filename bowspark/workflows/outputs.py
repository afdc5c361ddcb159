"""The columns that `predict` and `transform` make of each document."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.lake.digest import digest
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.models.model import Model
from bowspark.settings.schema import PredictSettings
from bowspark.text.buffers import string_bytes


class Output(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def options(self) -> object:
        """Whatever else shapes the rows."""

    @property
    def command(self) -> str: ...

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def shape(self) -> dict[str, str]:
        """What, beside the columns, may not differ between partitions of one data set."""

    def table(self, known: csr_matrix) -> pa.Table:
        """From counts in the model's vocabulary."""


@dataclass(frozen=True)
class PredictionOutput:
    model: Model
    options: PredictSettings
    command = "predict"

    @property
    def schema(self) -> pa.Schema:
        label, share = self.model.classifier.labels.type, pa.float64()
        columns = {"prediction": label, "probability": share, "known_terms": pa.int32()}
        if self.options.top > 1:
            columns |= {"top_labels": pa.list_(label), "top_probabilities": pa.list_(share)}
        return pa.schema(columns)

    @property
    def shape(self) -> dict[str, str]:
        return {}

    def table(self, known: csr_matrix) -> pa.Table:
        labels = self.model.classifier.labels
        best = self.model.classifier.predict(self.model.vectorizer.weigh(known), self.options.top)
        sure = pa.array(best.classes, mask=best.probabilities < self.options.min_confidence)
        columns = [labels.take(sure), best.probabilities, np.diff(known.indptr)]
        if self.options.top > 1:
            offsets = np.arange(0, best.top_classes.size + 1, best.top_classes.shape[1])
            tops = (labels.take(best.top_classes.ravel()), best.top_probabilities.ravel())
            columns += [pa.ListArray.from_arrays(offsets, values) for values in tops]
        return pa.table(columns, schema=self.schema)


@dataclass(frozen=True)
class VectorOutput:
    model: Model
    options: object = None
    command = "transform"
    schema = pa.schema({"features": VECTOR})

    @property
    def shape(self) -> dict[str, str]:
        vectorizer = self.model.vectorizer
        arrays = (*string_bytes(vectorizer.vocabulary.terms), vectorizer.idf)
        content = [array.tobytes() for array in arrays]
        return {"vocabulary": digest(vectorizer.text, vectorizer.weighting, content)}

    def table(self, known: csr_matrix) -> pa.Table:
        return pa.table([vector_column(self.model.vectorizer.weigh(known))], schema=self.schema)
