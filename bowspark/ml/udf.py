"""Offer a model as a function of Spark SQL."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession, functions
from pyspark.sql.functions import pandas_udf

from bowspark.arrays import grouped_by_size
from bowspark.engines.driver_files import read_config
from bowspark.engines.spark.connect import session_of
from bowspark.engines.spark.dataframe.read import spark_struct
from bowspark.engines.spark.dataframe.shipped import Shipped
from bowspark.engines.spark.engine import locate_for
from bowspark.errors import InputError
from bowspark.lake.runs.store import open_run
from bowspark.lake.storage import arrow_location
from bowspark.models.model import Model
from bowspark.pipeline.outputs import prediction_output, prediction_tables
from bowspark.settings.conflicts import refuse_unused
from bowspark.settings.keywords import settings_from_keywords
from bowspark.settings.schema import PredictSettings
from bowspark.text.analyzer import batch_bytes


def predict_udf(
    model: str | os.PathLike[str] | Model,
    *,
    details: bool = False,
    top: int | None = None,
    min_confidence: float | None = None,
    probabilities: bool | None = None,
    **options: Any,
) -> Any:
    """Make a function from a column of texts to their labels, for `select` or `spark.udf.register`.

    A null or blank text gives null.

    Parameters
    ----------
    model
        An output folder, a run's folder, an exported model or a loaded one. It is read now, so
        every row gets the same model even if another is published meanwhile.
    details
        Give a struct of all that `predict` writes for a row, and not only the label.
    top, min_confidence, probabilities
        These are as in `bowspark.predict`. `top` and `probabilities` need `details`.
    **options
        `config` or `settings`, as in `bowspark.predict`.

    Examples
    --------
    >>> from bowspark.ml import predict_udf
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> rows = spark.createDataFrame([("free cash",)], ["text"])
    >>> rows.select(predict_udf(run)("text")).first()[0]
    'spam'
    """
    named = {"top": top, "min_confidence": min_confidence, "probabilities": probabilities}
    settings = settings_from_keywords(options | named, read_config)
    refuse_unused(settings, "predict --text")
    spark, asked = SparkSession.active(), settings.predict
    if not isinstance(model, Model):
        path = os.fspath(model)
        model = open_run(locate_for(spark, path) or arrow_location(path)).model()
    schema = prediction_output(model, asked).schema
    if not details and schema != prediction_output(model, PredictSettings()).schema:
        raise InputError("These options add to what is given for each text. Pass details=True.")
    session = session_of(spark)
    session.ship_nltk_data(model.vectorizer.text)
    shipped, size = Shipped.of(session, model), batch_bytes(model.vectorizer.text)
    struct = spark_struct(schema)
    kind = struct if details else struct[0].dataType

    def prediction(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:
        # Spark's small batches would each repeat the work on distinct words.
        for group in grouped_by_size(batches, size):
            for table in prediction_tables(shipped.load(), pa.chunked_array(group), asked):
                yield from (b.to_struct_array() if details else b[0] for b in table.to_batches())

    def frame(texts: pd.Series) -> pd.DataFrame:
        table = pa.concat_tables(prediction_tables(shipped.load(), texts, asked))
        # Beside a null, pandas would otherwise turn integers into floats, and round large ones.
        return table.to_pandas(integer_object_nulls=True, maps_as_pydicts="strict")

    def pandas_prediction(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return (frame(texts).iloc[:, 0] for texts in batches)

    def pandas_details(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        return map(frame, batches)

    if arrow_udf := _arrow_udf_of(spark):
        return arrow_udf(prediction, kind)
    return pandas_udf(pandas_details if details else pandas_prediction, kind)  # type: ignore[call-overload]


def _arrow_udf_of(spark: SparkSession) -> Callable[..., Any] | None:
    """Give `arrow_udf`, if both pyspark and the session's Spark have it, as they do from 4.1 on."""
    version = tuple(map(int, spark.version.split(".")[:2]))
    return getattr(functions, "arrow_udf", None) if version >= (4, 1) else None
