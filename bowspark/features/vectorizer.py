"""Everything that is needed to turn a text into its vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.features.counts import Counts
from bowspark.features.vocabulary import Vocabulary
from bowspark.features.weighting import inverse_document_frequency, weighted
from bowspark.settings import TextSettings, WeightingSettings
from bowspark.text.buffers import Floats


@dataclass(frozen=True)
class Vectorizer:
    text: TextSettings
    weighting: WeightingSettings
    vocabulary: Vocabulary
    idf: Floats

    @classmethod
    def fit(
        cls,
        text: TextSettings,
        weighting: WeightingSettings,
        vocabulary: Vocabulary,
        *,
        non_negative: bool,
    ) -> "Vectorizer":
        """The classic IDF is negative for a word in every document; Naive Bayes needs zero."""
        idf = inverse_document_frequency(vocabulary.doc_counts, vocabulary.documents, weighting.idf)
        return cls(text, weighting, vocabulary, np.maximum(idf, 0) if non_negative else idf)

    @cached_property
    def mean_length(self) -> float:
        return float(self.vocabulary.term_counts.sum() / self.vocabulary.documents) or 1.0

    def vectors(self, counts: Counts) -> csr_matrix:
        return self.weigh(self.vocabulary.project(counts))

    def weigh(self, known: csr_matrix) -> csr_matrix:
        return weighted(known, self.idf, self.mean_length, self.weighting)
