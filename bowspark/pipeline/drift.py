"""Measure how new input looks to a model, and find the reasons to hold its predictions back.

A few rows can have any share of anything. So a limit counts as exceeded only if the exact
(Clopper-Pearson) confidence bound of the share is beyond it.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Mask, whole
from bowspark.errors import brief, listing
from bowspark.features.labels import RowLabels
from bowspark.features.weighting import row_sums
from bowspark.lake.partitions import parse_partition
from bowspark.lake.runs.manifest import Manifest
from bowspark.pipeline.dataset_scan import ROWS, added_up
from bowspark.settings.schema import GateSettings

# Among an input's figures, the rows predicted as a label are under this and the label in JSON.
_LABEL = "label "
_FALSE_ALARM_RATE = 0.001  # For each gate and call, however many partitions and labels there are.
Figures = Mapping[str, int]


def figure_counter(
    counts: csr_matrix, known: csr_matrix, repaired: Mask, made: pa.Table
) -> Callable[[slice], dict[str, int]]:
    """Make a function that adds up the figures of some rows of a batch."""
    words, known_words = (row_sums(m.data, m.indptr).astype(np.int64) for m in (counts, known))
    figures = {
        "empty": words == 0,
        "invalid_utf8": repaired,
        "words": words,
        "words_squared": words**2,
        "known": known_words,
    }
    has_labels = "prediction" in made.column_names
    predictions = whole(made["prediction"]) if has_labels else pa.nulls(len(made), pa.int8())
    figures["predicted"] = RowLabels(predictions).is_labelled()
    if has_labels:
        figures["unanswered"] = ~figures["predicted"]

    def count(rows: slice) -> dict[str, int]:
        labels = Counter(RowLabels(predictions[rows]).flat().to_pylist())
        totals = {name: int(values[rows].sum()) for name, values in figures.items()}
        return totals | {_LABEL + json.dumps(label): times for label, times in labels.items()}

    return count


def predicted_labels(figures: Figures) -> dict[Any, int]:
    """Count the rows that were given each label."""
    own = ((name, times) for name, times in figures.items() if name.startswith(_LABEL))
    return {json.loads(name.removeprefix(_LABEL)): times for name, times in own}


def unknown_share(figures: Figures) -> float:
    """Give the share of all terms, repeats included, that the model does not know."""
    words = figures.get("words", 0)
    return (words - figures.get("known", 0)) / max(words, 1)


@dataclass(frozen=True)
class _Finding:
    """A share that some rows have, and the least that it can be beyond chance."""

    at_least: float
    description: str


def objections(gate: GateSettings, run: Manifest, by_partition: Mapping[str, Figures]) -> list[str]:
    """List the limits that the new rows exceed, in one partition or all together."""
    groups = {folder or "the new rows": own for folder, own in by_partition.items()}
    together = {"the new rows together": added_up(groups.values())}
    # Where the folders are the labels, each has just one by design.
    label = run.inputs.columns.get("label", "")
    is_by_label = any({label, f"input_{label}"} & parse_partition(f).keys() for f in by_partition)
    checks = (
        ("max_unknown_share", gate.max_unknown_share, _unknown_words, groups),
        ("max_empty_share", gate.max_empty_share, _empty_texts, groups),
        ("max_label_shift", gate.max_label_shift, _LabelShift(run), {} if is_by_label else groups),
    )
    reasons = []
    for name, limit, find, partitions in checks:
        if limit is None:
            continue
        risk = _FALSE_ALARM_RATE / (len(partitions) + 1)
        for judged in (partitions, together):
            found = {where: find(Counter(own), risk) for where, own in judged.items()}
            worst_first = sorted(found.items(), key=lambda pair: (-pair[1].at_least, pair[0]))
            if over := [f"in {w}, {f.description}" for w, f in worst_first if f.at_least > limit]:
                reasons.append(
                    f"gate.{name} is {limit}, but {listing(over, 3)}. If the input is as it should "
                    f"be, run once with --set gate.{name}=1."
                )
                break
    return reasons


def _unknown_words(figures: Figures, risk: float) -> _Finding:
    # A text's words are not independent, so the trials are rows, weighted by their length (Kish).
    rows = figures["words"] ** 2 / max(figures["words_squared"], 1)
    share = unknown_share(figures)
    least = _lower_bounds(np.array([share * rows]), rows, risk)[0]
    return _Finding(least, f"{share:.1%} of the words are unknown to the model")


def _empty_texts(figures: Figures, risk: float) -> _Finding:
    empty, rows = figures["empty"], figures[ROWS]
    least = _lower_bounds(np.array([empty], float), rows, risk)[0]
    return _Finding(least, f"{empty:,} of {rows:,} texts have no term")


@dataclass(frozen=True)
class _LabelShift:
    """Finds the share of labels that would have to change for the mix to be a usual one."""

    run: Manifest

    def __call__(self, figures: Figures, risk: float) -> _Finding:
        rows, found = figures["predicted"], predicted_labels(figures)
        if not rows:  # As in `transform`.
            return _Finding(0, "no label was predicted")
        times = np.array([found.get(label, 0) for label in self.run.labels], float)
        risk /= 2 * len(times)
        low, high = _lower_bounds(times, rows, risk), 1 - _lower_bounds(rows - times, rows, risk)
        usual = min(self._usual_mixes(), key=lambda mix: _shift(low, high, mix))
        shares = times / rows
        most = int(np.argmax(np.round(shares - usual, 9) ** 2))
        return _Finding(
            _shift(low, high, usual),
            f"the labels have shifted by {_shift(shares, shares, usual):.2f} "
            f"({brief(self.run.labels[most])} from {usual[most]:.0%} to {shares[most]:.0%})",
        )

    def _usual_mixes(self) -> list[Floats]:
        """List each label's share of the training rows, and of the measured rows' predictions.

        A model that favours some labels does so every night, which is no shift.
        """
        run = self.run
        mixes = [np.array(run.class_rows) / run.rows.trained]
        if run.metrics:
            predicted = {
                own.label: own.support * own.recall / own.precision
                for own in run.metrics.per_class
                if own.precision
            }
            mixes.append(np.array([predicted.get(c, 0) for c in run.labels]) / run.metrics.rows)
        return mixes


def _shift(low: Floats, high: Floats, usual: Floats) -> float:
    """Give the least distance from the usual shares to any that are within these bounds.

    With one label a row, that is the total variation distance.
    """
    gained, lost = (np.maximum(change, 0).sum() for change in (low - usual, usual - high))
    return float(min(max(gained, lost) / max(usual.sum(), 1), 1))


def _lower_bounds(hits: Floats, trials: float, risk: float) -> Floats:
    """Give the shares under which so many hits would have no more than this probability."""
    from scipy.special import betaincinv  # Most calls have no gate, and need not import it.

    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), trials - hits + 1, risk), 0)
