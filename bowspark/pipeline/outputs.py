"""Make the columns that `predict`, `transform` and `keywords` give each document."""

import codecs
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Protocol, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import webencodings
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Mask, as_mask, offsets_of, string_bytes
from bowspark.errors import InputError
from bowspark.features.counts import Counts, count_with_words
from bowspark.features.keywords import KeywordFinder
from bowspark.features.vectorizer import Vectorizer
from bowspark.lake.inputs.formats.text_files import check_row_size
from bowspark.lake.records import digest
from bowspark.lake.spark_types import VECTOR, vector_column
from bowspark.models.classifier import MOST_SCORES_AT_ONCE
from bowspark.models.model import Model, Texts
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.topics import TOPIC_MIX
from bowspark.settings.schema import KeywordSettings, PredictSettings, Settings
from bowspark.text.analyzer import Stemmed, batch_bytes
from bowspark.text.decoding import as_texts


def are_blank(texts: pa.Array) -> Mask:
    """Mark the texts that are empty or hold only white space."""
    return as_mask(pc.or_(pc.equal(texts, ""), pc.utf8_is_space(texts)))


@dataclass(frozen=True)
class CountedTexts:
    """A batch of texts as a model's vectorizer has counted them."""

    counts: Counts
    known: csr_matrix  # The counts in the vocabulary's columns.
    stemmed: Stemmed | None
    blank: Mask

    @classmethod
    def of(cls, texts: pa.Array, vectorizer: Vectorizer) -> "CountedTexts":
        """Count texts that are valid UTF-8 and have no nulls."""
        counts, stemmed = count_with_words(texts, vectorizer.text)
        return cls(counts, vectorizer.vocabulary.project(counts), stemmed, are_blank(texts))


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

    def table(self, texts: CountedTexts) -> pa.Table:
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

    def table(self, texts: CountedTexts) -> pa.Table:
        """Predict labels. A blank text gets nulls, since its label would be only the prior."""
        known, blank = texts.known, texts.blank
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


@dataclass(frozen=True)
class MultilabelOutput(PredictionOutput):
    """The labels that each document is given, the likeliest first, with their probabilities."""

    @property
    def recipe(self) -> object:
        """The options, besides the model and the columns, that shape the rows."""
        return {"top": self.options.top, "min_confidence": self.options.min_confidence or 0.0}

    @property
    def schema(self) -> pa.Schema:
        """The columns that `table` makes."""
        label, share, *rest = super().schema
        return pa.schema([*(f.with_type(pa.list_(f.type)) for f in (label, share)), *rest])

    def table(self, texts: CountedTexts) -> pa.Table:
        """Predict labels. A blank text gets nulls, and one to which none applies empty lists."""
        classifier, options = cast(MultilabelClassifier, self.model.classifier), self.options
        vectors, labels = self.model.vectorizer.weigh(texts.known), classifier.labels
        chosen = classifier.chosen(vectors, options.min_confidence)
        columns = [*chosen.columns(labels, texts.blank), np.diff(texts.known.indptr)]
        if options.top > 1:
            columns += classifier.likeliest(vectors, options.top).columns(labels, texts.blank)
        if options.probabilities:
            columns.append(_by_label(labels, classifier.probabilities(vectors), texts.blank))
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
        text = asdict(vectorizer.text)
        if not text["symbols"]:  # Data sets from before this setting hold a digest without it.
            del text["symbols"]
        return {"vocabulary": digest(text, vectorizer.weighting, content)}

    def table(self, texts: CountedTexts) -> pa.Table:
        """Weigh the counts. A blank text gets a vector of zeros."""
        return pa.table(
            [vector_column(self.model.vectorizer.weigh(texts.known))], schema=self.schema
        )


@dataclass(frozen=True)
class TopicOutput:
    """The main topic of each document, and its share of every topic."""

    model: Model
    recipe: object = None
    command = "predict"
    schema = TOPIC_MIX

    def shape(self) -> dict[str, str]:
        """Digest the topics, since another run gives the same numbers other meanings."""
        return {"topics": digest(self.model.topic_model.weights.tobytes())}

    def table(self, texts: CountedTexts) -> pa.Table:
        """Infer each document's mix. One with no known term has no main topic."""
        return self.model.topic_model.table(texts.known)


@dataclass(frozen=True)
class KeywordOutput:
    """The keywords of each document, with their TF-IDF weights."""

    finder: KeywordFinder
    options: KeywordSettings
    command = "keywords"
    schema = pa.schema({"keywords": pa.list_(pa.string()), "weights": pa.list_(pa.float64())})

    @property
    def recipe(self) -> object:
        """The options, besides the model and the columns, that shape the rows."""
        return self.options

    @property
    def model(self) -> Model:
        """The part of the model that counts and weighs words."""
        return Model(self.finder.vectorizer)

    def shape(self) -> dict[str, str]:
        """Allow keywords of different models in one data set."""
        return {}

    def table(self, texts: CountedTexts) -> pa.Table:
        """Find the keywords. A text with no known word gets empty lists."""
        found = self.finder.find(texts.known, texts.stemmed, self.options.top)
        values = (found.words.cast(pa.string()), found.weights)
        lists = [pa.ListArray.from_arrays(found.offsets, each) for each in values]
        return pa.table(lists, schema=self.schema)


def output_of(command: str, model: Model, settings: Settings) -> Output:
    """Choose the columns that `predict`, `transform` or `keywords` makes with this model."""
    if command == "transform":
        return VectorOutput(model)
    if command == "keywords":
        return KeywordOutput(KeywordFinder.of(model.vectorizer), settings.keywords)
    return prediction_output(model, settings.predict)


def prediction_output(model: Model, options: PredictSettings) -> PredictionOutput | TopicOutput:
    """Choose between labels and topics, by the kind of run that the model is from."""
    if isinstance(model.fitted_classifier, MultilabelClassifier):
        return MultilabelOutput(model, options)
    if model.fitted_topics is None:
        return PredictionOutput(model, options)
    if options != PredictSettings():
        raise InputError(
            "--top, --min-confidence and --probabilities are for a classifier, and this run has "
            "topics. Leave them out: the column `topics` has every topic's share."
        )
    return TopicOutput(model)


def most_rows_at_once(output: Output) -> int:
    """Limit a batch's rows, since with many classes a short text's output is far the larger."""
    if isinstance(output, TopicOutput):
        return MOST_SCORES_AT_ONCE // len(output.model.topic_model.weights)
    if not isinstance(output, PredictionOutput):
        return MOST_SCORES_AT_ONCE
    options, classes = output.options, len(output.model.classifier.labels)
    return MOST_SCORES_AT_ONCE // (classes if options.probabilities else min(options.top, classes))


def prediction_tables(model: Model, texts: Texts, options: PredictSettings) -> Iterator[pa.Table]:
    """Make the columns that `predict` would write for these texts, one batch of them at a time."""
    valid, output = as_texts(texts), prediction_output(model, options)
    batch_numbers = string_bytes(valid)[0][:-1] // batch_bytes(model.vectorizer.text)
    most_rows = most_rows_at_once(output)
    inner = {*np.flatnonzero(np.diff(batch_numbers)) + 1, *range(most_rows, len(valid), most_rows)}
    for start, stop in pairwise([0, *sorted(inner), len(valid)]):
        yield output.table(CountedTexts.of(valid[start:stop], model.vectorizer))


def predict_texts(model: Model, texts: Texts, options: PredictSettings) -> list[dict[str, Any]]:
    """Give each text the columns that `predict` would write for it."""
    rows = pa.concat_tables(prediction_tables(model, texts, options)).to_pylist()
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
