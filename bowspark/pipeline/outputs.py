"""Make the columns that `predict` and `transform` give each document, or each of a few texts."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Mask, as_mask, offsets_of, string_bytes
from bowspark.errors import InputError
from bowspark.features.counts import count_terms
from bowspark.lake.inputs.formats.text_files import check_row_size
from bowspark.lake.records import digest
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.models.model import Model, Texts
from bowspark.settings.schema import PredictSettings
from bowspark.text.decoding import as_texts


def are_blank(texts: pa.Array) -> Mask:
    """Mark the texts that are empty or hold only white space."""
    return as_mask(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))


class Output(Protocol):
    """One way to turn term counts into output columns."""

    @property
    def model(self) -> Model:
        """The model to apply."""

    @property
    def recipe(self) -> object:
        """The options, besides the model and the columns, that shape the rows."""

    @property
    def command(self) -> str:
        """The command whose output this is."""

    @property
    def schema(self) -> pa.Schema:
        """The columns that `table` makes."""

    def shape(self) -> dict[str, str]:
        """Say what, beside the columns, may not differ between partitions of one data set."""

    def table(self, known: csr_matrix, blank: Mask) -> pa.Table:
        """Make the columns from counts in the model's vocabulary."""


@dataclass(frozen=True)
class PredictionOutput:
    """The likeliest label of each document, with its probability."""

    model: Model
    options: PredictSettings
    command = "predict"

    @property
    def recipe(self) -> object:
        """The options, besides the model and the columns, that shape the rows."""
        decision = self.model.classifier.decision(self.options.min_confidence)
        return {"top": self.options.top, "min_confidence": decision.min_confidence}

    @property
    def schema(self) -> pa.Schema:
        """The columns that `table` makes."""
        label, share = self.model.classifier.labels.type, pa.float64()
        columns = {"prediction": label, "probability": share, "known_terms": pa.int32()}
        if self.options.top > 1:
            columns |= {"top_labels": pa.list_(label), "top_probabilities": pa.list_(share)}
        if self.options.probabilities:
            columns["probabilities"] = pa.map_(pa.string(), share)
        return pa.schema(columns)

    def shape(self) -> dict[str, str]:
        """Allow predictions of different models in one data set."""
        return {}

    def table(self, known: csr_matrix, blank: Mask) -> pa.Table:
        """Predict labels. A blank text gets nulls, since its label would be only the prior."""
        labels = self.model.classifier.labels
        vectors, options = self.model.vectorizer.weigh(known), self.options
        best = self.model.classifier.predict(vectors, options.top, options.min_confidence)
        columns = [
            best.answers(labels, blank),
            pa.array(best.probabilities, mask=blank),
            np.diff(known.indptr),
        ]
        if self.options.top > 1:
            offsets = offsets_of(np.where(blank, 0, best.top_classes.shape[1]))
            classes, shares = best.top_classes[~blank], best.top_probabilities[~blank]
            for values in (labels.take(classes.ravel()), shares.ravel()):
                columns.append(pa.ListArray.from_arrays(offsets, values, mask=pa.array(blank)))
        if self.options.probabilities:
            columns.append(_by_label(labels, self.model.classifier.probabilities(vectors), blank))
        return pa.table(columns, schema=self.schema)


def _by_label(labels: pa.Array, shares: Floats, blank: Mask) -> pa.Array:
    """Make a map for each row from each label, as text, to its share. A blank row gets null."""
    rows, count = shares.shape
    names = labels.cast(pa.string()).take(np.tile(np.arange(count), rows))
    offsets = pa.array(np.arange(rows + 1) * count, pa.int32())
    maps = pa.MapArray.from_arrays(offsets, names, shares.ravel())
    return maps.take(pa.array(np.arange(rows), mask=blank))


@dataclass(frozen=True)
class VectorOutput:
    """The vector of each document in the model's vocabulary."""

    model: Model
    options: object = None
    command = "transform"
    recipe = None
    schema = pa.schema({"features": VECTOR})

    def shape(self) -> dict[str, str]:
        """Digest the vocabulary and the weighting, since vectors of two do not compare."""
        vectorizer = self.model.vectorizer
        arrays = (*string_bytes(vectorizer.vocabulary.terms), vectorizer.idf)
        content = [array.tobytes() for array in arrays]
        return {"vocabulary": digest(vectorizer.text, vectorizer.weighting, content)}

    def table(self, known: csr_matrix, blank: Mask) -> pa.Table:
        """Weigh the counts. A blank text gets a vector of zeros."""
        return pa.table([vector_column(self.model.vectorizer.weigh(known))], schema=self.schema)


def predict_texts(model: Model, texts: Texts, options: PredictSettings) -> list[dict[str, Any]]:
    """Give each text the columns that `predict` would write for it."""
    valid = as_texts(texts)
    known = model.vectorizer.vocabulary.project(count_terms(valid, model.vectorizer.text))
    rows = PredictionOutput(model, options).table(known, are_blank(valid)).to_pylist()
    for row in rows:
        if row.get("probabilities"):  # Arrow gives a map as a list of pairs.
            row["probabilities"] = dict(row["probabilities"])
    return rows


def arriving_lines(stream: Any, encoding: str) -> Iterator[list[str]]:
    """Yield whatever whole lines have come, without waiting for more."""
    fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))
    decoder, rest = webencodings.IncrementalDecoder(fallback, "strict"), ""
    while True:
        data = stream.read1(2**20)
        try:
            *lines, rest = (rest + decoder.decode(data, final=not data)).split("\n")
        except UnicodeDecodeError as error:
            raise InputError(f"Standard input is not {error.encoding}. Pass --encoding.") from None
        check_row_size(len(rest))
        if lines := lines + [rest] * bool(rest and not data):
            yield lines
        if not data:
            return
