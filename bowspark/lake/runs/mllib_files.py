"""Save a classifier in the form that stock MLlib loads, with no JVM and no second fit."""

import json
import time
import uuid
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bowspark.arrays import Floats, consecutive_groups
from bowspark.lake.runs.checksums import FolderWriter, checksummed
from bowspark.lake.spark_types import MATRIX, VECTOR, with_spark_footer
from bowspark.lake.storage import Location
from bowspark.models.classifier import Classifier
from bowspark.models.decision import Decision, Offsets
from bowspark.models.forest import LEAST_SHARE, ForestScorer, Tree
from bowspark.models.linear import LinearScorer
from bowspark.models.model import Model
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.models.naive_bayes import NaiveBayes

_COLUMNS = {
    "featuresCol": "features",
    "labelCol": "label",
    "predictionCol": "prediction",
    "rawPredictionCol": "rawPrediction",
}
_DENSE = 1
MOST_MLLIB_LABELS = 100  # Each takes a folder, and a transform of its own.


def save_for_mllib(folder: Location, model: Model, bayes: NaiveBayes | None) -> None:
    """Write a subfolder for each of MLlib's model classes that can hold the classifier."""
    scorer, offsets = model.classifier.scorer, model.classifier.offsets
    with checksummed(folder) as files:
        if bayes:
            _save_bayes(files, bayes, offsets)
        elif isinstance(scorer, ForestScorer):
            _save_forest(files, scorer, len(model.vectorizer.vocabulary), offsets)
        elif isinstance(model.classifier, MultilabelClassifier):
            _save_each_label(files, scorer, model.classifier.thresholds)
        else:
            _save_linear(files, model.classifier, scorer)


def _thresholds(copy: Decision) -> dict[str, Any]:
    """Express offsets as MLlib's `thresholds`, by which it divides each class's probability.

    So they are the probabilities that the copy gives where all classes tie.
    """
    if copy.offsets is None:
        return {}
    return {"thresholds": copy.probabilities(-np.array([copy.offsets]))[0].tolist()}


def _save_bayes(files: FolderWriter, bayes: NaiveBayes, offsets: Offsets | None) -> None:
    parameters = {
        "modelType": bayes.variant,
        "smoothing": bayes.smoothing,
        **_thresholds(Decision(offsets=offsets)),
    }
    data = {
        "pi": _vector(bayes.pi),
        "theta": _matrix(bayes.theta),
        "sigma": _matrix(bayes.theta[:0, :0]),
    }
    _save(files, "naive_bayes", "NaiveBayesModel", data, parameters)


def _save_linear(files: FolderWriter, classifier: Classifier, scorer: LinearScorer) -> None:
    """Save a linear model as a multinomial regression, which gives our labels and probabilities."""
    terms, classes = scorer.weights.shape
    data = {
        "numClasses": pa.array([classes], pa.int32()),
        "numFeatures": pa.array([terms], pa.int32()),
        "interceptVector": _vector(classifier.decision().calibrated(scorer.bias)),
        "coefficientMatrix": _matrix(scorer.weights / classifier.temperature),
        "isMultinomial": [True],
    }
    offsets = classifier.offsets
    parameters = {"family": "multinomial", **_thresholds(classifier.decision())}
    _save(files, "logistic_regression", "LogisticRegressionModel", data, parameters)
    if classifier.name in ("svm", "nbsvm", "scaled_svm") and classes == 2:
        data = {
            "coefficients": _vector(np.diff(scorer.weights).ravel()),
            "intercept": np.diff(scorer.bias),
        }
        parameters = {"threshold": offsets[0] - offsets[1]} if offsets else {}
        _save(files, "linear_svc", "LinearSVCModel", data, parameters)


def _save_each_label(
    files: FolderWriter, scorer: LinearScorer, thresholds: tuple[float, ...]
) -> None:
    """Save a binomial regression for each label, since no model of MLlib's gives several."""
    for number, threshold in enumerate(thresholds if len(thresholds) <= MOST_MLLIB_LABELS else ()):
        data = {
            "numClasses": pa.array([2], pa.int32()),
            "numFeatures": pa.array([len(scorer.weights)], pa.int32()),
            "interceptVector": _vector(scorer.bias[number : number + 1]),
            "coefficientMatrix": _matrix(scorer.weights[:, number : number + 1]),
            "isMultinomial": [False],
        }
        parameters = {"family": "binomial", "threshold": threshold}
        _save(files, f"labels/{number}", "LogisticRegressionModel", data, parameters)


def _save_forest(
    files: FolderWriter, forest: ForestScorer, terms: int, offsets: Offsets | None
) -> None:
    # Our thresholds apply to shares that are never quite zero, so MLlib's must be the same.
    shares = forest.shares + LEAST_SHARE if offsets else forest.shares
    trees = np.arange(len(forest.roots), dtype=np.int32)
    tree_of = np.repeat(trees, np.diff([*forest.roots, len(forest.left)]))
    roots, is_leaf = forest.roots[tree_of], forest.left < 0

    def numbers(values: Any) -> pa.Array:
        return pa.array(np.where(is_leaf, -1, values), pa.int32())

    split = {
        "featureIndex": numbers(forest.columns),
        "leftCategoriesOrThreshold": [[threshold] for threshold in forest.thresholds.tolist()],
        "numCategories": numbers(-1),
    }
    node = {
        "id": pa.array(np.arange(len(roots)) - roots, pa.int32()),
        "prediction": forest.shares.argmax(axis=1).astype(float),
        "impurity": 1 - (forest.shares**2).sum(axis=1),
        "impurityStats": (shares * forest.sizes[:, None]).tolist(),
        "rawCount": forest.sizes.round().astype(np.int64),
        "gain": np.where(is_leaf, -1.0, 0.0),
        "leftChild": numbers(forest.left - roots),
        "rightChild": numbers(forest.right - roots),
        "split": pa.table(split).to_struct_array(),
    }
    sizes = {"numFeatures": terms, "numClasses": forest.shares.shape[1]}
    data = {"treeID": tree_of, "nodeData": pa.table(node).to_struct_array()}
    parameters = {
        "impurity": "gini",
        "numTrees": len(trees),
        **_thresholds(Decision(offsets=offsets)),
    }
    _save(
        files,
        "random_forest",
        "RandomForestClassificationModel",
        data,
        parameters,
        sizes | {"numTrees": len(trees)},
    )
    each = _metadata("DecisionTreeClassificationModel", {"impurity": "gini"}, sizes)
    table = pa.table(
        {"treeID": trees, "metadata": [each] * len(trees), "weights": np.ones(len(trees))}
    )
    files.write_table("random_forest/treesMetadata/part-00000.parquet", table)


def read_trees(folder: Location) -> list[Tree]:
    """Read the trees of a forest that MLlib saved."""
    files = [f.location for f in (folder / "data").files() if f.location.name.endswith(".parquet")]
    nodes = (
        pa.concat_tables(pq.ParquetFile(pa.BufferReader(f.read_bytes())).read() for f in files)
        .flatten()
        .flatten()
    )
    nodes = nodes.sort_by([("treeID", "ascending"), ("nodeData.id", "ascending")])
    trees = []
    for _, tree in consecutive_groups(nodes, "treeID"):
        own = {name.rpartition(".")[2]: tree[name].to_pylist() for name in tree.column_names}
        thresholds = [values[0] if values else 0.0 for values in own["leftCategoriesOrThreshold"]]
        columns = (
            own["featureIndex"],
            thresholds,
            own["leftChild"],
            own["rightChild"],
            own["impurityStats"],
        )
        trees.append(Tree(*map(np.array, columns)))
    return trees


def _save(
    files: FolderWriter,
    folder: str,
    name: str,
    data: dict[str, Any],
    parameters: dict[str, Any],
    more: dict[str, Any] | None = None,
) -> None:
    files.write_bytes(
        f"{folder}/metadata/part-00000", f"{_metadata(name, parameters, more or {})}\n".encode()
    )
    table = pa.table(data)
    table = table.replace_schema_metadata(with_spark_footer(table.schema).metadata)
    # A matrix is one row and so one page, of which each encoding would hold another copy.
    plain = {"write_statistics": False, "use_dictionary": False, "compression": "none"}
    files.write_table(f"{folder}/data/part-00000.parquet", table, **plain)


def _metadata(name: str, parameters: dict[str, Any], more: dict[str, Any]) -> str:
    metadata = {
        "class": f"org.apache.spark.ml.classification.{name}",
        "timestamp": int(time.time() * 1000),
        "sparkVersion": "3.5.0",  # The oldest that we support; later ones read the same layout.
        "uid": f"{name.removesuffix('Model')}_{uuid.uuid4().hex[:12]}",
        "paramMap": parameters,
        "defaultParamMap": _COLUMNS,
    }
    return json.dumps(metadata | more)


def _vector(values: Floats) -> pa.Array:
    return _struct(VECTOR, values, {"type": _DENSE})


def _matrix(by_term: Floats) -> pa.Array:
    """Convert weights to MLlib's matrix.

    MLlib has a row for each class, and its loader accepts only row-major order.
    """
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
