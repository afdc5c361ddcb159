"""Find topics by latent Dirichlet allocation. The solver is that of `lda.py`, or MLlib's."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats
from bowspark.features.vocabulary import Vocabulary
from bowspark.models.lda import fit_topics, topic_mixes
from bowspark.settings.schema import TopicSettings

SMALL_CORPUS = 1_000  # In documents.
TOPIC_MIX = pa.schema({"topic": pa.int32(), "topics": pa.list_(pa.float64())})


@dataclass(frozen=True)
class Topic:
    """One topic's number and its top terms, each with a readable word and its share."""

    topic: int
    words: list[str]
    terms: list[str]
    weights: list[float]


@dataclass(frozen=True)
class TopicModel:
    """A fitted topic model.

    `weights` has a row for each topic: how often it would give each term.
    """

    weights: Floats

    @classmethod
    def fit(cls, counts: csr_matrix, settings: TopicSettings) -> "TopicModel":
        """Fit topics to term counts. A small corpus is one batch, and gets more passes."""
        is_small = counts.shape[0] < SMALL_CORPUS
        passes = settings.passes * (10 if is_small else 1)
        weights = fit_topics(counts, settings.count, passes, settings.seed, online=not is_small)
        return cls.largest_first(weights)

    @classmethod
    def largest_first(cls, weights: Floats) -> "TopicModel":
        """Make a model of these weights, with the topics ordered by their total weight."""
        return cls(weights[np.argsort(-weights.sum(axis=1))])

    def mixes(self, counts: csr_matrix) -> Floats:
        """Compute each document's share of each topic."""
        return topic_mixes(self.weights, counts)

    def table(self, counts: csr_matrix) -> pa.Table:
        """Give each document its mix and its main topic, which is null if it has no known term."""
        mixes = self.mixes(counts)
        main = pa.array(mixes.argmax(axis=1), pa.int32(), mask=counts.getnnz(axis=1) == 0)
        offsets = np.arange(0, mixes.size + 1, mixes.shape[1])
        return pa.table([main, pa.ListArray.from_arrays(offsets, mixes.ravel())], schema=TOPIC_MIX)

    def topics(self, vocabulary: Vocabulary, words: int) -> list[Topic]:
        """Describe each topic by its `words` weightiest terms."""
        described = []
        for number, weights in enumerate(self.weights):
            top = np.argsort(-weights, kind="stable")[:words]
            terms, shares = vocabulary.terms.take(top).to_pylist(), weights[top] / weights.sum()
            described.append(Topic(number, vocabulary.words(top), terms, shares.tolist()))
        return described
