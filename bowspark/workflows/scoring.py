"""Measure a model on labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from bowspark.engines.base import Batches, Keyed, States, merge_into
from bowspark.errors import InputError
from bowspark.features.census import Census, RowCounts
from bowspark.features.documents import CountedDocuments, Documents, checked_texts, text_hashes
from bowspark.features.holdout import Holdout, Split
from bowspark.features.sums import Total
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


def score(counted: Batches[CountedDocuments], model: Model, holdout: Holdout) -> Scored:
    """On the rows that `holdout` holds out."""
    classifier = model.classifier

    def step(batches: Iterator[CountedDocuments]) -> Iterator[Keyed]:
        states: States = {}
        for batch in batches:
            splits = holdout.splits(batch)
            held = batch.filter(splits == Split.TEST)
            vectors = model.vectorizer.vectors(held.counts)
            found = classifier.predict(vectors)
            labels = in_model_type(held.column("label"), classifier.labels.type)
            truth = class_numbers(labels, classifier.labels)
            new = {
                "census": Census.of(batch, splits),
                "outcomes": outcomes(labels, found.classes),
                "bins": Total(confidence_bins(found.probabilities, truth == found.classes)),
                "mistakes": Mistakes.of(held, vectors, truth, found, classifier),
            }
            merge_into(states, new.items())
        yield from states.items()

    states = counted.reduce(step)
    if not states:
        return Scored(RowCounts(), None)
    metrics = measure(states["outcomes"], classifier.labels, states["bins"].value)
    return Scored(
        states["census"].rows(), metrics, states["census"].irregular(), states["mistakes"].worst
    )


def quote(documents: Batches[Documents], mistakes: list[Mistake]) -> dict[int, str]:
    """The start of each mistake's text, by its hash. Counts do not keep texts, so this rereads."""
    wanted = {mistake.text_hash for mistake in mistakes}

    def step(batches: Iterator[Documents]) -> Iterator[Keyed]:
        for batch in batches:
            texts, _ = checked_texts(batch)
            rows = {h: row for row, h in enumerate(text_hashes(texts).tolist()) if h in wanted}
            yield from (
                (h, Total([texts[row].as_py()[:_QUOTED_CHARACTERS]])) for h, row in rows.items()
            )

    return {key: found.value[0] for key, found in documents.reduce(step).items()} if wanted else {}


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
