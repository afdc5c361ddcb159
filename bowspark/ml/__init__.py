"""Offer bowspark as pyspark.ml stages. Saved pipelines name this module, so they stay here."""

from typing import TYPE_CHECKING, Any

from pyspark.ml import Estimator
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from bowspark.ml.fitting import FittedStage, fit_on_frame
from bowspark.ml.params import ClassifierParams, VectorizerParams
from bowspark.ml.transforming import on_one_text, with_features, with_predictions
from bowspark.ml.udf import predict_udf
from bowspark.settings.signatures import takes

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from bowspark.ml.keywords import ClassifierKeywords, VectorizerKeywords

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
        def transform(frame: DataFrame, text: str) -> DataFrame:
            return with_features(frame, self.model, text, self.value("outputCol"))

        return on_one_text(dataset, self.text_columns(), transform)


class TextClassifierModel(FittedStage, ClassifierParams):
    """A fitted stage that classifies texts.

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
        def transform(frame: DataFrame, text: str) -> DataFrame:
            names = self.columns() | {"inputCol": text}
            return with_predictions(frame, self.model, names, self.value("predictionAs"))

        return on_one_text(dataset, self.text_columns(), transform)


class TextVectorizer(
    Estimator[TextVectorizerModel],
    VectorizerParams,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    """An estimator that learns to turn texts into TF-IDF vectors, for any stage of MLlib.

    Each text, vocabulary and weighting setting is a Param in camel case, such as `minDocs`.

    Examples
    --------
    >>> from bowspark.ml import TextVectorizer
    >>> rows = spark.createDataFrame([("win cash",), ("team lunch",)], ["text"])
    >>> TextVectorizer("text", "features").fit(rows).transform(rows).first().features.size
    4
    """

    @takes(VectorizerParams.OPTIONS)
    def __init__(
        self,
        inputCol: str | None = None,
        outputCol: str | None = None,
        **params: "Unpack[VectorizerKeywords]",
    ) -> None:
        """Name the column of texts and the column of vectors to add, and set any other Params."""
        super().__init__()
        self.setParams(inputCol=inputCol, outputCol=outputCol, **params)

    def _fit(self, dataset: DataFrame) -> TextVectorizerModel:
        model = fit_on_frame(dataset, self.settings(), self.text_columns(), None)
        return self._copyValues(TextVectorizerModel(model))


class TextClassifier(
    Estimator[TextClassifierModel],
    ClassifierParams,
    DefaultParamsReadable[Any],
    DefaultParamsWritable,
):
    """An estimator that learns to predict a label from a text.

    Each text, vocabulary, weighting and model setting is a Param in camel case, such as `minDocs`.
    `weightCol` names a column of row weights.

    Examples
    --------
    >>> from bowspark.ml import TextClassifier
    >>> rows = spark.createDataFrame([("win cash", "spam"), ("lunch", "ham")], ["text", "label"])
    >>> TextClassifier("text", "label").fit(rows).transform(rows).first().predictedLabel
    'spam'
    """

    @takes(ClassifierParams.OPTIONS)
    def __init__(
        self,
        inputCol: str | None = None,
        labelCol: str | None = None,
        **params: "Unpack[ClassifierKeywords]",
    ) -> None:
        """Name the columns of texts and of labels, and set any other Params."""
        super().__init__()
        self.setParams(inputCol=inputCol, labelCol=labelCol, **params)

    def _fit(self, dataset: DataFrame) -> TextClassifierModel:
        model = fit_on_frame(dataset, self.settings(), self.text_columns(), self.value("labelCol"))
        return self._copyValues(TextClassifierModel(model))
