"""How scores become a list of labels: each label is given if it passes its own threshold."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, Mask, offsets_of


def sigmoid(log_odds: Floats) -> Floats:
    """Convert log odds to probabilities. Importing SciPy's function would slow every start."""
    lesser_odds = np.exp(-np.abs(log_odds))  # It cannot overflow.
    return np.where(log_odds >= 0, 1, lesser_odds) / (1 + lesser_odds)


@dataclass(frozen=True)
class LabelLists:
    """Some labels for each text, the likeliest first, with the texts' lists laid end to end."""

    sizes: Ints
    classes: Ints
    probabilities: Floats

    @classmethod
    def of(cls, probabilities: Floats, is_listed: Mask) -> "LabelLists":
        """List the marked cells of a matrix that has a row for each text."""
        rows, classes = np.nonzero(is_listed)
        own = probabilities[rows, classes]
        order = np.lexsort((-own, rows))
        return cls(is_listed.sum(axis=1), classes[order], own[order])

    @classmethod
    def joined(cls, parts: list["LabelLists"]) -> "LabelLists":
        """Put the texts of several parts one after another."""
        columns = zip(*((p.sizes, p.classes, p.probabilities) for p in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def take(self, rows: Ints) -> "LabelLists":
        """Keep the texts at these positions."""
        sizes = self.sizes[rows]
        shifts = offsets_of(self.sizes)[rows] - offsets_of(sizes)[:-1]
        places = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        return LabelLists(sizes, self.classes[places], self.probabilities[places])

    def rows(self) -> Ints:
        """Return the text of each listed label."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def columns(self, labels: pa.Array, is_null: Mask | None = None) -> tuple[pa.Array, pa.Array]:
        """Make a column of lists of labels, and one of their probabilities."""
        is_null = np.zeros(len(self.sizes), bool) if is_null is None else is_null
        kept, offsets = np.repeat(~is_null, self.sizes), offsets_of(self.sizes * ~is_null)
        named, shares = (
            pa.ListArray.from_arrays(offsets, values, mask=pa.array(is_null))
            for values in (labels.take(self.classes[kept]), self.probabilities[kept])
        )
        return named, shares


@dataclass(frozen=True)
class MultilabelDecision:
    """The rule from log odds, a row for each text and a column for each label, to lists."""

    thresholds: tuple[float, ...]  # The probability above which each label is given.
    min_confidence: float = 0.0

    def probabilities(self, scores: Floats) -> Floats:
        """Return each row's probability for each label. A row's need not add up to 1."""
        return sigmoid(scores)

    def chosen(self, scores: Floats) -> LabelLists:
        """List the labels that pass their thresholds and the least confidence."""
        shares = self.probabilities(scores)
        return LabelLists.of(shares, (shares > self.thresholds) & (shares >= self.min_confidence))

    def likeliest(self, scores: Floats, top: int) -> LabelLists:
        """List each row's `top` labels, whether or not they pass."""
        ranked = np.argsort(-scores, kind="stable")[:, :top]
        shares = self.probabilities(np.take_along_axis(scores, ranked, 1))
        return LabelLists(np.full(len(scores), ranked.shape[1]), ranked.ravel(), shares.ravel())
