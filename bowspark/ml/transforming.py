"""Add a model's columns to a DataFrame: in a batch, on a stream or through Connect."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, functions
from pyspark.sql.types import (
    ArrayType,
    BinaryType,
    CharType,
    DoubleType,
    NumericType,
    StringType,
    StructField,
    StructType,
    VarcharType,
)
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Mask, grouped_by_size
from bowspark.engines.spark.columns import column, for_arrow, from_arrow
from bowspark.engines.spark.connect import session_of
from bowspark.engines.spark.dataframe.read import spark_struct
from bowspark.engines.spark.dataframe.shipped import Shipped
from bowspark.engines.spark.tables import with_member_columns
from bowspark.errors import InputError, listing
from bowspark.features.labels import RowLabels
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.label_lists import is_list, label_lists
from bowspark.lake.inputs.names import find_name
from bowspark.lake.spark_types import VECTOR, dense_vector_column, vector_column
from bowspark.models.classifier import Classifier
from bowspark.models.model import Model
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.pipeline.outputs import are_blank
from bowspark.settings import InputSettings
from bowspark.text.analyzer import batch_bytes
from bowspark.text.decoding import as_texts

# From a batch's vectors, its texts and perhaps its labels, to the columns to add.
Columns = Callable[..., list[pa.Array]]
_JOINED = "bowspark_joined_text"
_TEXT_TYPES = (StringType, CharType, VarcharType, BinaryType)


def on_one_text(
    frame: DataFrame, texts: tuple[str, ...], transform: Callable[[DataFrame, str], DataFrame]
) -> DataFrame:
    """Call `transform` with the name of one column of text, into which several are first joined."""
    if len(texts) == 1:
        return transform(frame, texts[0])
    wider, members = with_member_columns(frame, InputSettings(text_col=texts), Wanted())
    names = [find_name(name, wider.columns) for name in texts]
    if None in names:
        raise InputError(
            f"The stage reads its text from {listing(texts)}, but the DataFrame has "
            f"{listing(frame.columns)}. Rename the columns, or set inputCols."
        )
    parts = (functions.coalesce(column(str(n)).cast("string"), functions.lit("")) for n in names)
    joined = wider.withColumn(_JOINED, functions.concat_ws("\n", *parts))
    return transform(joined, _JOINED).drop(_JOINED, *members)


def with_features(frame: DataFrame, model: Model, text: str, output: str) -> DataFrame:
    """Add each text's vector as the column `output`."""
    wider, members = with_member_columns(frame, InputSettings(text_col=(text,)), Wanted())
    if members:
        return with_features(wider, model, text, output).drop(*members)

    def columns(features: csr_matrix, *_: object) -> list[pa.Array]:
        return [vector_column(features)]

    size = {"num_attrs": len(model.vectorizer.vocabulary)}
    return _with(frame, model, text, [(output, VECTOR, size)], columns)


def with_predictions(
    frame: DataFrame, model: Model, names: dict[str, str], prediction_as: str
) -> DataFrame:
    """Add the columns that `TextClassifierModel` describes. `names` holds its column Params."""
    reading = InputSettings(text_col=(names["inputCol"],), label_col=names["labelCol"])
    wider, members = with_member_columns(frame, reading, Wanted())
    if members:
        return with_predictions(wider, model, names, prediction_as).drop(*members)
    classifier, labels = model.classifier, model.classifier.labels
    label = find_name(names["labelCol"], frame.columns)
    numbers = _prediction_values(labels, prediction_as)
    if prediction_as == "auto":
        _check_evaluators_are_right(frame, label or find_name("label", frame.columns), labels)

    gives_lists = isinstance(classifier, MultilabelClassifier)
    number, name = (pa.list_(kind) if gives_lists else kind for kind in (pa.float64(), labels.type))
    per_class = {"num_attrs": len(labels)}
    classes = {"type": "nominal", "num_vals": len(labels)}
    outputs = {
        "predictionCol": (number, None if prediction_as == "label" or gives_lists else classes),
        "rawPredictionCol": (VECTOR, per_class),
        "probabilityCol": (VECTOR, per_class),
        "predictedLabelCol": (name, None),
        **({"labelIndexCol": (number, None)} if label else {}),
    }
    if prediction_as == "label":  # An evaluator that read these two would mix labels and positions.
        del outputs["rawPredictionCol"]
        outputs.pop("labelIndexCol", None)

    def columns(features: csr_matrix, texts: pa.Array, *given: pa.Array) -> list[pa.Array]:
        # Evaluators fail on a null, so only `predictedLabel` shows a blank text or abstention.
        is_blank = are_blank(texts)
        made = _predicted(classifier, classifier.scorer.scores(features), numbers, is_blank)
        if given:
            made["labelIndexCol"] = _positions(given[0], labels, gives_lists)
        return [made[param] for param in outputs]

    added = [(names[param], *description) for param, description in outputs.items()]
    indexed = label if "labelIndexCol" in outputs else None
    return _with(frame, model, names["inputCol"], added, columns, indexed)


def _predicted(
    classifier: Classifier, scores: Floats, numbers: pa.Array, is_blank: Mask
) -> dict[str, pa.Array]:
    """Make the columns that need no label. `numbers` stand for the classes in `prediction`."""
    if isinstance(classifier, MultilabelClassifier):
        chosen, raw = classifier.multilabel_decision().chosen(scores), scores
        prediction = chosen.columns(numbers)[0]
        answers = chosen.columns(classifier.labels, is_blank)[0]
    else:
        decision = classifier.decision()
        found, calibrated = decision.predict(scores), decision.calibrated(scores)
        # Centred, so that rows compare: BinaryClassificationEvaluator ranks them by this.
        raw = calibrated - calibrated.mean(axis=1, keepdims=True)
        prediction = numbers.take(found.classes)
        answers = found.answers(classifier.labels, is_blank)
    return {
        "predictionCol": prediction,
        "rawPredictionCol": dense_vector_column(raw),
        "probabilityCol": dense_vector_column(classifier.probabilities_of(scores)),
        "predictedLabelCol": answers,
    }


def _prediction_values(labels: pa.Array, prediction_as: str) -> pa.Array:
    """Give the number that stands for each class in `prediction`."""
    if prediction_as in ("auto", "position"):
        return pa.array(np.arange(len(labels), dtype=float))
    if prediction_as != "label":
        raise InputError(f"predictionAs is {prediction_as!r}. Give auto, position or label.")
    if (numbers := _as_numbers(labels)) is None:
        raise InputError(
            f'predictionAs="label" needs labels that a double can hold, but they are '
            f"{listing(labels.to_pylist(), 5)}. Unset it, and read predictedLabel."
        )
    return numbers


def _check_evaluators_are_right(frame: DataFrame, label: str | None, labels: pa.Array) -> None:
    """Raise if an evaluator would accept the label column, but it does not hold positions.

    A stage cannot know whether its evaluator reads the label or `labelIndex`, and no `prediction`
    is right for both. Evaluators themselves refuse a column of strings or booleans.
    """
    kind = None if label is None else frame.schema[label].dataType
    is_list_of_doubles = isinstance(kind, ArrayType) and isinstance(kind.elementType, DoubleType)
    if not (isinstance(kind, NumericType) or is_list_of_doubles):
        return
    if _as_numbers(labels) != _prediction_values(labels, "position"):
        raise InputError(
            f"The labels are {listing(labels.to_pylist(), 5)}, not 0, 1, 2 and so on, so an "
            f"evaluator that compared `prediction` with column {label!r} would score wrongly. Set "
            'predictionAs="label" to predict those numbers, or predictionAs="position" and give '
            'evaluators labelCol="labelIndex".'
        )


def _as_numbers(labels: pa.Array) -> pa.Array | None:
    try:
        return labels.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _positions(given: pa.Array, labels: pa.Array, as_lists: bool) -> pa.Array:
    """Find each label's position. One that was never seen gets one that is never predicted."""
    are_lists = is_list(given.type)
    if as_lists or are_lists:
        given = label_lists(given, lambda values: values, None, are_lists=are_lists)
    read = RowLabels(given).read_as(labels)
    read = read if as_lists else read.single()
    numbers = RowLabels(read.flat()).class_numbers(labels)
    return read.with_flat(
        pa.array(np.where(numbers < 0, len(labels), numbers), pa.float64())
    ).values


def _with(
    frame: DataFrame,
    model: Model,
    text: str,
    added: list[tuple[str, Any, Any]],
    columns: Columns,
    label: str | None = None,
) -> DataFrame:
    """Add columns, each given by its name, its type and MLlib's attributes for it."""
    own = find_name(text, frame.columns)
    if own is None or not isinstance(frame.schema[own].dataType, _TEXT_TYPES):
        raise InputError(
            f"inputCol {text!r} is no column of strings. There are {listing(frame.columns)}."
        )
    if taken := [name for name, _, _ in added if name in frame.columns]:
        raise InputError(f"The column {taken[0]!r} exists already. Drop it, or set another name.")
    session, size = session_of(frame.sparkSession), batch_bytes(model.vectorizer.text)
    session.ship_nltk_data(model.vectorizer.text)

    text_at, *label_at = (frame.columns.index(name) for name in (own, label) if name is not None)

    def score(group: list[pa.RecordBatch]) -> Iterator[list[pa.Array]]:
        texts = as_texts(pa.chunked_array([batch[text_at] for batch in group]))
        features, start = model.transform(texts), 0
        for batch in group:  # One at a time, since scores grow with the classes and not the text.
            rows = slice(start, start := start + len(batch))
            yield columns(features[rows], texts[rows], *map(batch.column, label_at))

    new = spark_struct(pa.schema([(name, kind) for name, kind, _ in added]))
    for field, (_, _, attributes) in zip(new, added, strict=True):
        field.metadata = {"ml_attr": attributes} if attributes else {}
    scorer = Shipped.of(session, score)
    # `mapInArrow` fails on a dot in a name.
    plain = [f"c{number}" for number in range(len(frame.columns) + len(new))]

    def extend(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # Spark's small batches would each repeat the work on distinct words.
        for group in grouped_by_size(batches, size):
            for batch, made in zip(group, scorer.load()(group), strict=True):
                yield pa.record_batch([*batch.columns, *made], plain)

    kinds = [field.dataType for field in frame.schema]
    sent = frame.toDF(*plain[: len(kinds)]).select(
        *(for_arrow(column(n), kind).alias(n) for n, kind in zip(plain, kinds, strict=False))
    )
    pairs = zip(plain, [*sent.schema, *new], strict=True)
    schema = StructType([StructField(name, field.dataType) for name, field in pairs])
    restored = (
        from_arrow(column(name), field.dataType).alias(field.name, metadata=field.metadata)
        for name, field in zip(plain, [*frame.schema, *new], strict=True)
    )
    return sent.mapInArrow(extend, schema).select(*restored)
