"""Measure a model on labelled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from bowspark.engines.base import Batches, Keyed, States, merge_into
from bowspark.errors import InputError
from bowspark.features.census import Census, RowCounts
from bowspark.features.documents import CountedDocuments
from bowspark.features.holdout import Holdout, Split
from bowspark.models.metrics import Metrics, measure, outcomes
from bowspark.models.model import Model

EVERY_ROW = Holdout(1.0)


@dataclass(frozen=True)
class Evaluation:
    rows: RowCounts
    metrics: Metrics | None
    irregular: dict[str, int] = field(default_factory=dict)
    skipped_files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def score(counted: Batches[CountedDocuments], model: Model, holdout: Holdout) -> Evaluation:
    """On the rows that `holdout` holds out."""
    classifier = model.classifier

    def step(batches: Iterator[CountedDocuments]) -> Iterator[Keyed]:
        states: States = {}
        for batch in batches:
            splits = holdout.splits(batch)
            held = batch.filter(splits == Split.TEST)
            predicted = classifier.predict(model.vectorizer.vectors(held.counts)).classes
            truth = _in_model_type(held.column("label"), classifier.labels.type)
            merge_into(states, [("census", Census.of(batch, splits))])
            merge_into(states, [("outcomes", outcomes(truth, predicted))])
        yield from states.items()

    states = counted.reduce(step)
    if not states:
        return Evaluation(RowCounts(), None)
    return Evaluation(
        states["census"].rows(),
        measure(states["outcomes"], classifier.labels),
        states["census"].irregular(),
    )


def _in_model_type(labels: pa.Array, kind: pa.DataType) -> pa.Array:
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
