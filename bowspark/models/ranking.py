"""Measure how well scores rank the positive rows above the others, whatever the threshold."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, Mask
from bowspark.features.sums import Sums

_CURVE_POINTS = 50
_HALF = int(np.float64(0.5).view(np.int64))
_BITS_DROPPED_AT_ONCE = 2


@dataclass(frozen=True)
class Curve:
    """Some points of a curve. Each is of the rows that have at least its threshold."""

    thresholds: list[float]
    precision: list[float]
    reach: list[float]  # The recall or the coverage.


@dataclass(frozen=True)
class Ranking:
    """The positive and the negative rows at each distinct score, from the highest down."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Mask, weights: Floats | None = None) -> "Ranking":
        """Rank rows by their scores."""
        rows = np.ones(len(scores)) if weights is None else weights
        distinct, places = np.unique(-scores, return_inverse=True)
        positives, negatives = (np.bincount(places, rows * m) for m in (is_positive, ~is_positive))
        return cls(-distinct, positives.astype(float), negatives.astype(float))

    def precisions(self) -> Floats:
        """Compute the share of positives among the rows that have at least each score."""
        return np.cumsum(self.positives) / np.cumsum(self.positives + self.negatives)

    def average_precision(self) -> float:
        """Average the precision at each positive row's score. Without one it is zero."""
        return float(self.precisions() @ self.positives / (self.positives.sum() or 1))

    def roc_auc(self) -> float | None:
        """Compute how often a positive row outranks a negative one. A tie counts as half."""
        pairs = self.positives.sum() * self.negatives.sum()
        above = np.cumsum(self.positives) - self.positives / 2
        return float(above @ self.negatives / pairs) if pairs else None

    def against_recall(self) -> Curve | None:
        """Trace the precision as more and more of the positive rows are found."""
        return self._curve(np.cumsum(self.positives), self.positives.sum())

    def against_coverage(self, rows: int) -> Curve | None:
        """Trace the precision as more and more of this many rows are answered."""
        return self._curve(np.cumsum(self.positives + self.negatives), rows)

    def _curve(self, reached: Floats, total: float) -> Curve | None:
        if not (len(reached) and total):
            return None
        steps = np.linspace(0, reached[-1], _CURVE_POINTS + 1)[1:]
        places = np.unique(np.searchsorted(reached, steps))
        return Curve(
            [float(f"{score:.9g}") for score in self.scores[places]],  # Alike on every engine.
            self.precisions()[places].round(6).tolist(),
            (reached[places] / total).round(6).tolist(),
        )


@dataclass(frozen=True)
class ProbabilityCounts:
    """The state from which a `Ranking` of probabilities comes, in bounded memory.

    It is exact for up to `most` distinct probabilities. Past that they lose their last bits, until
    few enough are left. How many they lose does not depend on the order of the merges.
    """

    sums: Sums
    most: int
    dropped_bits: int = 0

    @classmethod
    def of(cls, probabilities: Floats, is_positive: Mask, most: int) -> "ProbabilityCounts":
        """Count one batch."""
        columns = {
            "key": _keys(probabilities),
            "positives": is_positive.astype(np.int64),
            "negatives": (~is_positive).astype(np.int64),
        }
        return cls(Sums(pa.table(columns), ["key"]), most)

    def merge(self, other: "ProbabilityCounts") -> "ProbabilityCounts":
        bits = max(self.dropped_bits, other.dropped_bits)
        sums = self._without(bits).sums.merge(other._without(bits).sums)
        merged = ProbabilityCounts(sums, self.most, bits)
        return merged._bounded() if sums.size > 2 * self.most else merged

    def ranking(self) -> Ranking:
        """Rank all the rows that were counted."""
        table = self._bounded().sums.table()
        keys, positives, negatives = (column.to_numpy() for column in table.columns)
        order = np.argsort(-keys)
        counts = (positives[order].astype(float), negatives[order].astype(float))
        return Ranking(_probabilities(keys[order]), *counts)

    def _bounded(self) -> "ProbabilityCounts":
        if len(self.sums.table()) <= self.most:
            return self
        keys, bits = np.sort(self.sums.table()["key"].to_numpy()), self.dropped_bits
        while np.count_nonzero(np.diff(keys >> bits)) >= self.most:
            bits += _BITS_DROPPED_AT_ONCE
        bounded = self._without(bits)
        bounded.sums.table()  # Adding up is what makes it smaller.
        return bounded

    def _without(self, bits: int) -> "ProbabilityCounts":
        if bits == self.dropped_bits:
            return self
        table = self.sums.table()
        table = table.set_column(0, "key", pa.array(table["key"].to_numpy() >> bits << bits))
        return ProbabilityCounts(Sums(table, ["key"]), self.most, bits)


def _keys(probabilities: Floats) -> Ints:
    """Turn probabilities into whole numbers in the same order, and lose nothing.

    The upper half is keyed by its distance from 1, so that dropping bits keeps the confident rows
    apart at both ends.
    """
    distances = np.minimum(probabilities, 1 - probabilities).astype(np.float64).view(np.int64)
    return np.where(probabilities > 0.5, 2 * _HALF - distances, distances)


def _probabilities(keys: Ints) -> Floats:
    distances = np.minimum(keys, 2 * _HALF - keys).view(np.float64)
    return np.where(keys > _HALF, 1 - distances, distances)
