"""Offer bowspark as pyspark.ml stages. Saved pipelines name this module, so they stay here."""

from typing import Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from bowspark.ml.fitting import FittedStage, fit_on_frame
from bowspark.ml.params import ClassifierParams, VectorizerParams
from bowspark.ml.transforming import with_features, with_predictions
from bowspark.ml.udf import predict_udf

__all__ = [
    "TextClassifier",
    "TextClassifierModel",
    "TextVectorizer",
    "TextVectorizerModel",
    "predict_udf",
]


class TextVectorizerModel(FittedStage, VectorizerParams):
    """A fitted stage that adds each text's sparse vector as the column `outputCol`."""

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return with_features(dataset, self.model, self.value("inputCol"), self.value("outputCol"))


class TextClassifierModel(FittedStage, ClassifierParams):
    """Classifies texts.

    It adds `prediction` (a position in `labels`), `rawPrediction`, `probability`, `predictedLabel`
    and, where the label is present, `labelIndex`. A numeric label column that does not hold
    positions would mislead an evaluator, and is refused until `predictionAs` is set.

    With several labels a row, `prediction`, `predictedLabel` and `labelIndex` are arrays.
    """

    @property
    def labels(self) -> list[Any]:
        """The classes, in the order of `probability`."""
        return self.model.labels

    def _transform(self, dataset: DataFrame) -> DataFrame:
        return with_predictions(dataset, self.model, self.columns(), self.value("predictionAs"))


class TextVectorizer(
    Estimator[TextVectorizerModel],
    VectorizerParams,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    """Learns to turn texts into TF-IDF vectors. Each setting is a Param, such as `minDocs`."""

    def __init__(
        self, inputCol: str | None = None, outputCol: str | None = None, **params: Any
    ) -> None:
        super().__init__()
        self.setParams(inputCol=inputCol, outputCol=outputCol, **params)

    def _fit(self, dataset: DataFrame) -> TextVectorizerModel:
        model = fit_on_frame(dataset, self.settings(), self.value("inputCol"), None)
        return self._copyValues(TextVectorizerModel(model))


class TextClassifier(
    Estimator[TextClassifierModel],
    ClassifierParams,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    """Learns to predict a label from a text. Each setting is a Param, such as `minDocs`."""

    def __init__(
        self, inputCol: str | None = None, labelCol: str | None = None, **params: Any
    ) -> None:
        super().__init__()
        self.setParams(inputCol=inputCol, labelCol=labelCol, **params)

    def _fit(self, dataset: DataFrame) -> TextClassifierModel:
        model = fit_on_frame(
            dataset, self.settings(), self.value("inputCol"), self.value("labelCol")
        )
        return self._copyValues(TextClassifierModel(model))
