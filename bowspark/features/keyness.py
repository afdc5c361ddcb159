"""Find the terms that set a group of documents apart from the rest, by Dunning's log-likelihood."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints


def log_likelihood(inside: Ints, overall: Ints, group_size: int, corpus_size: int) -> Floats:
    """Compute G² for terms that occur `inside` times in a group and `overall` times in the corpus.

    The sizes count every occurrence of every term. G² is negative where the group uses a term less
    than the rest does.
    """
    outside, rest_size = overall - inside, corpus_size - group_size
    observed = np.array([[inside, group_size - inside], [outside, rest_size - outside]], float)
    expected = observed.sum(1, keepdims=True) * observed.sum(0, keepdims=True) / max(corpus_size, 1)
    ratios = np.divide(observed, expected, out=np.ones_like(observed), where=observed > 0)
    direction = np.sign(observed[0, 0] * rest_size - observed[1, 0] * group_size)
    return np.asarray(2 * (observed * np.log(ratios)).sum(axis=(0, 1)) * direction)


@dataclass(frozen=True)
class KeyTerms:
    """One group's most distinctive terms so far, in order, as a state that merges."""

    table: pa.Table  # It has `term` and `keyness`.
    most: int

    @classmethod
    def of(cls, terms: pa.Table, most: int) -> "KeyTerms":
        """Keep the `most` terms of the highest keyness. A tie goes to the term that sorts first."""
        keyness = terms["keyness"].to_numpy()
        least = np.partition(keyness, -most)[-most] if len(terms) > most else 0
        best = terms.filter((keyness >= least) & (keyness > 0))
        return cls(best.sort_by([("keyness", "descending"), ("term", "ascending")])[:most], most)

    def merge(self, other: "KeyTerms") -> "KeyTerms":
        return KeyTerms.of(pa.concat_tables([self.table, other.table]), self.most)
