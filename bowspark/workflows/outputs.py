"""The columns that `predict` and `transform` make of each document."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.lake.digest import digest
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.models.model import Model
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
    options: None = None
    command = "predict"

    @property
    def schema(self) -> pa.Schema:
        label = self.model.classifier.labels.type
        return pa.schema(
            {"prediction": label, "probability": pa.float64(), "known_terms": pa.int32()}
        )

    @property
    def shape(self) -> dict[str, str]:
        return {}

    def table(self, known: csr_matrix) -> pa.Table:
        classifier = self.model.classifier
        best = classifier.predict(self.model.vectorizer.weigh(known))
        columns = [classifier.labels.take(best.classes), best.probabilities, np.diff(known.indptr)]
        return pa.table(columns, schema=self.schema)


@dataclass(frozen=True)
class VectorOutput:
    model: Model
    options: None = None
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
