"""Turn term counts into weighted vectors in a fixed vocabulary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, as_mask
from bowspark.features.counts import Counts
from bowspark.features.frequencies import cut_offs
from bowspark.features.vocabulary import Vocabulary
from bowspark.features.weighting import (
    Weighted,
    inverse_document_frequency,
    normalise,
    raw_weights,
    weighted,
)
from bowspark.settings import Settings, TextSettings, WeightingSettings


@dataclass(frozen=True)
class Vectorizer:
    """All that turns a text into its vector: the settings, the vocabulary and each term's IDF."""

    text: TextSettings
    weighting: WeightingSettings
    vocabulary: Vocabulary
    idf: Floats

    @classmethod
    def fit(
        cls, vocabulary: Vocabulary, settings: Settings, *, non_negative: bool = False
    ) -> "Vectorizer":
        """Compute each term's IDF from the vocabulary's frequencies.

        The classic IDF is negative for a word in every document. `non_negative` makes that zero, as
        Naive Bayes needs.
        """
        frequencies = (vocabulary.doc_counts, vocabulary.documents)
        idf = inverse_document_frequency(*frequencies, settings.weighting.idf)
        cuts = settings.vocabulary
        if vocabulary.is_hashed:  # A bucket keeps its column, as with MLlib's minDocFreq.
            rare, common = cut_offs(*frequencies, cuts)
            idf[(rare & (cuts.min_docs > 1)) | common] = 0
        if settings.weighting.ngram_weight != 1 and settings.text.ngrams[1] > 1:
            # A character n-gram may start or end with a space, which marks the edge of its word.
            spans_words = pc.match_substring(pc.ascii_trim(vocabulary.terms, " "), " ")
            idf[as_mask(spans_words)] *= settings.weighting.ngram_weight
        idf = np.maximum(idf, 0) if non_negative else idf
        return cls(settings.text, settings.weighting, vocabulary, idf)

    @cached_property
    def mean_length(self) -> float:
        """The mean number of known terms in a training document, which BM25 needs."""
        return float(self.vocabulary.term_counts.sum() / self.vocabulary.documents) or 1.0

    def vectors(self, counts: Counts) -> csr_matrix:
        """Move a batch's counts to the vocabulary's columns, and weigh them."""
        return self.weigh(self.vocabulary.project(counts))

    def weigh(self, known: csr_matrix) -> csr_matrix:
        """Turn counts that are already in the vocabulary's columns into vectors."""
        return self.weigh_with_norms(known).vectors

    def values(self, known: csr_matrix) -> Floats:
        """Compute the weights alone, without a matrix, in the order of the counts."""
        values = raw_weights(known, self.idf, self.mean_length, self.weighting.tf)
        normalise(values, known.indptr, self.weighting.norm)
        return values

    def weigh_with_norms(self, known: csr_matrix) -> Weighted:
        """Weigh counts as `weigh` does, and also return what each row was divided by."""
        return weighted(known, self.idf, self.mean_length, self.weighting)
