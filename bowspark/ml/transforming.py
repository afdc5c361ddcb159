"""Add a model's columns to a DataFrame: in a batch, on a stream or through Connect."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, StringType, StructField, StructType
from scipy.sparse import csr_matrix

from bowspark.engines.spark.connect import session_of
from bowspark.engines.spark.frame_inputs import spark_struct
from bowspark.engines.spark.shipping import ship_nltk_data
from bowspark.errors import InputError, listing
from bowspark.lake.inputs.names import find_name
from bowspark.lake.spark_types import VECTOR, dense_vector_column, vector_column
from bowspark.models.classifier import class_numbers
from bowspark.models.linear import softmax
from bowspark.models.model import Model
from bowspark.text.analyzer import batch_bytes
from bowspark.workflows.scoring import in_model_type

Columns = Callable[[csr_matrix, pa.RecordBatch], list[pa.Array]]


def with_features(frame: DataFrame, model: Model, text: str, output: str) -> DataFrame:
    def columns(features: csr_matrix, _: pa.RecordBatch) -> list[pa.Array]:
        return [vector_column(features)]

    size = {"num_attrs": len(model.vectorizer.vocabulary)}
    return _with(frame, model, text, [(output, VECTOR, size)], columns)


def with_predictions(frame: DataFrame, model: Model, names: dict[str, str]) -> DataFrame:
    classifier, labels = model.classifier, model.classifier.labels
    label = find_name(names["labelCol"], frame.columns)
    label_at = None if label is None else frame.columns.index(label)

    def columns(features: csr_matrix, batch: pa.RecordBatch) -> list[pa.Array]:
        scores = classifier.scorer.scores(features)
        best, calibrated = scores.argmax(axis=1), scores / classifier.temperature
        # Centred, so that rows compare: BinaryClassificationEvaluator ranks them by this.
        vectors = (calibrated - calibrated.mean(axis=1, keepdims=True), softmax(calibrated))
        made = [pa.array(best.astype(float)), *map(dense_vector_column, vectors), labels.take(best)]
        if label_at is not None:  # A label never seen gets a position that is never predicted.
            given = in_model_type(batch.column(label_at), labels.type)
            numbers = class_numbers(given, labels)
            positions = np.where(numbers < 0, len(labels), numbers).astype(float)
            made.append(pa.array(positions, mask=np.asarray(given.is_null())))
        return made

    classes = {"type": "nominal", "num_vals": len(labels)}
    added = [
        (names["predictionCol"], pa.float64(), classes),
        (names["rawPredictionCol"], VECTOR, {"num_attrs": len(labels)}),
        (names["probabilityCol"], VECTOR, {"num_attrs": len(labels)}),
        (names["predictedLabelCol"], labels.type, None),
        *([(names["labelIndexCol"], pa.float64(), None)] if label else []),
    ]
    return _with(frame, model, names["inputCol"], added, columns)


def _with(
    frame: DataFrame, model: Model, text: str, added: list[tuple[str, Any, Any]], columns: Columns
) -> DataFrame:
    own = find_name(text, frame.columns)
    if own is None or not isinstance(frame.schema[own].dataType, StringType | BinaryType):
        raise InputError(
            f"inputCol {text!r} is no column of strings. There are {listing(frame.columns)}."
        )
    if taken := [name for name, _, _ in added if name in frame.columns]:
        raise InputError(f"The column {taken[0]!r} exists already. Drop it, or set another name.")
    ship_nltk_data(session_of(frame.sparkSession), model.vectorizer.text)
    text_at, names = frame.columns.index(own), [*frame.columns, *(name for name, _, _ in added)]
    plain = [f"c{number}" for number in range(len(names))]  # `mapInArrow` fails on a dot in a name.

    def extend(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for group in _grouped(batches, batch_bytes(model.vectorizer.text)):
            features = model.transform(pa.chunked_array([batch[text_at] for batch in group]))
            bounds = pairwise(accumulate(map(len, group), initial=0))
            for batch, (start, stop) in zip(group, bounds, strict=True):
                made = columns(features[start:stop], batch)
                yield pa.record_batch([*batch.columns, *made], plain)

    new = spark_struct(pa.schema([(name, kind) for name, kind, _ in added]))
    for field, (_, _, attributes) in zip(new, added, strict=True):
        field.metadata = {"ml_attr": attributes} if attributes else {}
    pairs = zip(plain, [*frame.schema, *new], strict=True)
    schema = StructType([StructField(name, f.dataType, True, f.metadata) for name, f in pairs])
    return frame.toDF(*plain[: len(frame.columns)]).mapInArrow(extend, schema).toDF(*names)


def _grouped(batches: Iterator[pa.RecordBatch], size: int) -> Iterator[list[pa.RecordBatch]]:
    """Spark cuts batches by rows, and small ones would repeat the work on distinct words."""
    group: list[pa.RecordBatch] = []
    room = size
    for batch in batches:
        if group and batch.nbytes > room:
            yield group
            group, room = [], size
        group.append(batch)
        room -= batch.nbytes
    if group:
        yield group
