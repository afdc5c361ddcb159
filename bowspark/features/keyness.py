"""Find the terms that set a group of documents apart from the rest, by Dunning's log-likelihood."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.arrays import Floats, Ints, grouping, whole
from bowspark.features.keywords import largest_in_rows


def log_likelihood(inside: Ints, overall: Ints, group_size: Ints, corpus_size: int) -> Floats:
    """Compute G² for terms that occur `inside` times in a group and `overall` times in the corpus.

    The sizes, of each term's group and of the corpus, count all occurrences of all terms.
    G² is negative where the group uses a term less than the rest does.
    """
    outside, rest_size = overall - inside, corpus_size - group_size
    observed = np.array([[inside, group_size - inside], [outside, rest_size - outside]], float)
    expected = observed.sum(1, keepdims=True) * observed.sum(0, keepdims=True) / max(corpus_size, 1)
    ratios = np.divide(observed, expected, out=np.ones_like(observed), where=observed > 0)
    direction = np.sign(observed[0, 0] * rest_size - observed[1, 0] * group_size)
    return np.asarray(2 * (observed * np.log(ratios)).sum(axis=(0, 1)) * direction)


@dataclass(frozen=True)
class TopTerms:
    """Each group's best terms so far, in order, as a state that merges.

    All groups share one table, since there may be thousands of them in each bucket of terms.
    """

    table: pa.Table  # It has `group`, `term`, and the column that ranks them.
    by: str
    most: int

    @classmethod
    def of(cls, terms: pa.Table, by: str, most: int) -> "TopTerms":
        """Keep each group's `most` highest terms above zero. Ties go by alphabetical order."""
        groups = whole(terms["group"]).dictionary_encode(null_encoding="encode")
        numbers, scores = groups.indices.to_numpy(), terms[by].to_numpy().astype(float)
        # Only the terms that reach their group's cut-off need the slower sort by their spelling.
        order, bounds = grouping(numbers, len(groups.dictionary))
        best = order[largest_in_rows(scores[order], bounds, most)[0]]
        cut_offs = np.full(len(groups.dictionary), np.inf)
        np.minimum.at(cut_offs, numbers[best], scores[best])
        close = terms.append_column("number", groups.indices).filter(scores >= cut_offs[numbers])
        close = close.sort_by([("number", "ascending"), (by, "descending"), ("term", "ascending")])
        numbers = close["number"].to_numpy()
        ranks = np.arange(len(close)) - np.searchsorted(numbers, numbers)
        return cls(close.filter(ranks < most).drop_columns("number"), by, most)

    def merge(self, other: "TopTerms") -> "TopTerms":
        return TopTerms.of(pa.concat_tables([self.table, other.table]), self.by, self.most)
