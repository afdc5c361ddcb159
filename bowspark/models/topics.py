"""Topics by latent Dirichlet allocation. The solvers are scikit-learn's and MLlib's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.features.candidates import cut_offs
from bowspark.features.vocabulary import Vocabulary
from bowspark.settings import VocabularySettings
from bowspark.settings.schema import TopicSettings
from bowspark.text.buffers import Floats

# Words in most documents would head every topic, and rare ones only cost time.
_USUAL_CUTS = VocabularySettings(min_docs=5, max_doc_share=0.1, max_terms=10_000)
_LEAST_DOCUMENTS_TO_CUT = 1_000


@dataclass(frozen=True)
class Topic:
    topic: int
    words: list[str]
    terms: list[str]
    weights: list[float]


def telling_terms(terms: pa.Table, documents: int, settings: VocabularySettings) -> pa.Table:
    """Unless the user has chosen the vocabulary, cut it to what tells topics apart."""
    if settings != VocabularySettings() or documents < _LEAST_DOCUMENTS_TO_CUT:
        return terms
    rare, common = cut_offs(terms["doc_count"].to_numpy(), documents, _USUAL_CUTS)
    left = terms.filter(~(rare | common)).sort_by(
        [("term_count", "descending"), ("term", "ascending")]
    )
    return left[: _USUAL_CUTS.max_terms] if len(left) >= _LEAST_DOCUMENTS_TO_CUT else terms


@dataclass(frozen=True)
class TopicModel:
    """`weights` has a row for each topic: how often it would give each term."""

    weights: Floats

    @classmethod
    def fit(cls, counts: csr_matrix, settings: TopicSettings) -> "TopicModel":
        is_small = counts.shape[0] < _LEAST_DOCUMENTS_TO_CUT
        solver = _solver(
            n_components=settings.count,
            max_iter=settings.passes * (10 if is_small else 1),
            learning_method="batch" if is_small else "online",
            batch_size=256,
            random_state=settings.seed,
        )
        return cls.largest_first(solver.fit(counts).components_)

    @classmethod
    def largest_first(cls, weights: Floats) -> "TopicModel":
        return cls(weights[np.argsort(-weights.sum(axis=1))])

    def mixes(self, counts: csr_matrix) -> Floats:
        """Each document's share of each topic."""
        from scipy.special import digamma

        solver = _solver(n_components=len(self.weights))
        solver.components_, solver.n_features_in_ = self.weights, self.weights.shape[1]
        solver.doc_topic_prior_ = 1 / len(self.weights)
        totals = self.weights.sum(axis=1, keepdims=True)
        solver.exp_dirichlet_component_ = np.exp(digamma(self.weights) - digamma(totals))
        return solver.transform(counts)

    def topics(self, vocabulary: Vocabulary, words: int) -> list[Topic]:
        described = []
        for number, weights in enumerate(self.weights):
            top = np.argsort(-weights, kind="stable")[:words]
            terms, shares = vocabulary.terms.take(top).to_pylist(), weights[top] / weights.sum()
            described.append(Topic(number, vocabulary.words(top), terms, shares.tolist()))
        return described


def _solver(**options: Any) -> Any:
    from sklearn.decomposition import LatentDirichletAllocation

    return LatentDirichletAllocation(**options)
