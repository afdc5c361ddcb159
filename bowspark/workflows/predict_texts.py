"""`predict --text`: score a few texts, with no engine."""

from typing import Any

from bowspark.features.counts import count_terms
from bowspark.models.model import Model, Texts
from bowspark.text.decoding import as_texts
from bowspark.workflows.outputs import PredictionOutput


def predict_texts(model: Model, texts: Texts) -> list[dict[str, Any]]:
    counts = count_terms(as_texts(texts), model.vectorizer.text)
    return PredictionOutput(model).table(model.vectorizer.vocabulary.project(counts)).to_pylist()
