"""Run as a script by tests: what MLlib alone makes of each run. It never imports bowspark."""

import json
import sys

import numpy as np
from pyspark.ml.classification import NaiveBayes, NaiveBayesModel
from pyspark.ml.feature import StringIndexer
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import SparkSession

spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
report = {}
for run in sys.argv[2:]:
    rows = spark.read.parquet(f"{run}/vectors")
    assert isinstance(rows.schema["features"].dataType, VectorUDT)
    loaded = NaiveBayesModel.load(f"{run}/mllib/naive_bayes")
    indexer = StringIndexer(inputCol="label", outputCol="y", stringOrderType="alphabetAsc")
    training = indexer.fit(rows).transform(rows.where("split = 'train'"))
    own = NaiveBayes(labelCol="y", modelType=loaded.getModelType(), smoothing=loaded.getSmoothing())
    own = own.fit(training)
    predicted = loaded.transform(rows.where("split = 'test'")).select(
        "id", "prediction", "probability"
    )
    report[run] = {
        "variant": loaded.getModelType(),
        "pi_gap": np.abs(loaded.pi.toArray() - own.pi.toArray()).max(),
        "theta_gap": np.abs(loaded.theta.toArray() - own.theta.toArray()).max(),
        "predictions": {id: [int(p), list(odds)] for id, p, odds in predicted.collect()},
    }
assert "bowspark" not in sys.modules
with open(sys.argv[1], "w") as file:  # noqa: PTH123
    json.dump(report, file)
