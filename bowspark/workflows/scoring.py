"""Measure a model on labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from bowspark.engines.base import Batches, Keyed
from bowspark.errors import InputError
from bowspark.features.census import Census, RowCounts
from bowspark.features.documents import CountedDocuments, Documents, checked_texts, text_hashes
from bowspark.features.holdout import Holdout, Split
from bowspark.features.sums import AnyOne, Total
from bowspark.features.twins import SomeHashes
from bowspark.models.classifier import class_numbers
from bowspark.models.metrics import Metrics, confidence_bins, measure, outcomes
from bowspark.models.mistakes import Mistake, Mistakes
from bowspark.models.model import Model

EVERY_ROW = Holdout(1.0)
_QUOTED_CHARACTERS = 1_500


@dataclass(frozen=True)
class Scored:
    rows: RowCounts
    metrics: Metrics | None
    irregular: dict[str, int] = field(default_factory=dict)
    mistakes: list[Mistake] = field(default_factory=list)
    texts: SomeHashes | None = None


def score(
    counted: Batches[CountedDocuments], model: Model, holdout: Holdout, *, with_texts: bool = False
) -> Scored:
    """On the rows that `holdout` holds out."""
    classifier = model.classifier

    def step(batches: Iterator[CountedDocuments]) -> Iterator[Keyed]:
        for batch in batches:
            splits = holdout.splits(batch)
            held = batch.filter(splits == Split.TEST)
            vectors = model.vectorizer.vectors(held.counts)
            found = classifier.predict(vectors)
            labels = in_model_type(held.column("label"), classifier.labels.type)
            truth = class_numbers(labels, classifier.labels)
            yield "census", Census.of(batch, splits)
            yield "outcomes", outcomes(labels, found.classes)
            yield "bins", Total(confidence_bins(found.probabilities, truth == found.classes))
            yield "mistakes", Mistakes.of(held, vectors, truth, found, classifier)
            if with_texts:
                yield "texts", SomeHashes.of(batch)

    states = counted.reduce(step)
    if not states:
        return Scored(RowCounts(), None)
    metrics = measure(states["outcomes"], classifier.labels, states["bins"].value)
    census, mistakes = states["census"], states["mistakes"].worst
    return Scored(census.rows(), metrics, census.irregular(), mistakes, states.get("texts"))


def quote(documents: Batches[Documents], mistakes: list[Mistake]) -> dict[int, str]:
    """The start of each mistake's text, by its hash. Counts do not keep texts, so this rereads."""
    wanted = {mistake.text_hash for mistake in mistakes}

    def step(batches: Iterator[Documents]) -> Iterator[Keyed]:
        for batch in batches:
            texts, _ = checked_texts(batch)
            rows = {h: row for row, h in enumerate(text_hashes(texts).tolist()) if h in wanted}
            for text_hash, row in rows.items():
                yield text_hash, AnyOne(texts[row].as_py()[:_QUOTED_CHARACTERS])

    return {key: found.value for key, found in documents.reduce(step).items()} if wanted else {}


def in_model_type(labels: pa.Array, kind: pa.DataType) -> pa.Array:
    """The label 7 is the same class in a column of integers, of doubles or of strings."""
    kind = pa.int64() if pa.types.is_integer(kind) else kind
    try:
        converted = labels.cast(kind)
        if (
            kind != pa.bool_()
            or labels.type == pa.string()
            or converted.cast(labels.type) == labels
        ):
            return converted
    except pa.ArrowInvalid:
        pass
    raise InputError(
        f"The model's labels are {kind}, but the input's are {labels.type}, such as "
        f"{labels[0].as_py()!r}. Check --label-col."
    )
