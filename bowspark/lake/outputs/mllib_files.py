"""Models in the form that stock MLlib loads. Writing it ourselves needs no JVM and no refit."""

import json
import time
import uuid
from typing import Any

import pyarrow as pa

from bowspark.lake.outputs.model_files import write_table
from bowspark.lake.spark_types import MATRIX, VECTOR, with_spark_footer
from bowspark.lake.storage import Location
from bowspark.models.naive_bayes import NaiveBayes
from bowspark.text.buffers import Floats

_COLUMNS = {
    "featuresCol": "features",
    "labelCol": "label",
    "predictionCol": "prediction",
    "rawPredictionCol": "rawPrediction",
}
_DENSE = 1


def save_naive_bayes(folder: Location, model: NaiveBayes) -> None:
    parameters = {"modelType": model.variant, "smoothing": model.smoothing}
    data = {
        "pi": _vector(model.pi),
        "theta": _matrix(model.theta),
        "sigma": _matrix(model.theta[:0, :0]),
    }
    _save(folder, "NaiveBayesModel", parameters | {"probabilityCol": "probability"}, data)


def _save(folder: Location, name: str, parameters: dict[str, Any], data: dict[str, Any]) -> None:
    metadata = {
        "class": f"org.apache.spark.ml.classification.{name}",
        "timestamp": int(time.time() * 1000),
        "sparkVersion": "3.5.0",  # The oldest that we support; later ones read the same layout.
        "uid": f"{name.removesuffix('Model')}_{uuid.uuid4().hex[:12]}",
        "paramMap": parameters,
        "defaultParamMap": _COLUMNS,
    }
    (folder / "metadata/part-00000").write_bytes(json.dumps(metadata).encode() + b"\n")
    table = pa.table(data)
    table = table.replace_schema_metadata(with_spark_footer(table.schema).metadata)
    write_table(folder / "data/part-00000.parquet", table, write_statistics=False)


def _vector(values: Floats) -> pa.Array:
    return _struct(VECTOR, values, {"type": _DENSE})


def _matrix(by_term: Floats) -> pa.Array:
    """MLlib has a row for each class, and its loader accepts only row-major order."""
    terms, classes = by_term.shape
    members = {"type": _DENSE, "numRows": classes, "numCols": terms, "isTransposed": classes > 0}
    return _struct(MATRIX, by_term.T.ravel(), members)


def _struct(kind: pa.StructType, values: Floats, members: dict[str, Any]) -> pa.Array:
    columns = [
        pa.ListArray.from_arrays([0, len(values)], values, member.type)
        if member.name == "values"
        else pa.array([members.get(member.name)], member.type)
        for member in kind
    ]
    return pa.StructArray.from_arrays(columns, fields=list(kind))
