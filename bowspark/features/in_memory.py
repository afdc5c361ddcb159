"""Count texts that the caller already holds, and choose a vocabulary for them."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa

from bowspark.arrays import string_bytes
from bowspark.features.counts import Counts, count_terms
from bowspark.features.frequencies import (
    Candidates,
    frequency_sums,
    frequency_table,
    no_frequencies,
)
from bowspark.features.sums import Sums
from bowspark.features.vocabulary import Vocabulary
from bowspark.machine import usable_cores
from bowspark.settings import TextSettings, VocabularySettings
from bowspark.text.analyzer import batch_bytes
from bowspark.text.nltk_data import needed_data

_LEAST_BATCH_BYTES = 2**20
# Arrow's count follows OMP_NUM_THREADS, which Spark sets to the cores of a task.
_THREADS = min(usable_cores(), pa.cpu_count(), 4)


def count_all(texts: pa.Array, settings: TextSettings) -> list[Counts]:
    """Count the texts in batches, on several threads if there are many."""
    offsets, data = string_bytes(texts)
    if len(data) <= min(_LEAST_BATCH_BYTES, batch_bytes(settings)):
        return [count_terms(texts, settings)]
    batches = _THREADS * -(-len(data) // (_THREADS * batch_bytes(settings)))
    cuts = [*np.searchsorted(offsets, np.linspace(0, len(data), batches + 1)[:-1]), len(texts)]
    # NLTK's tokenizer and tagger hold the interpreter's lock, so threads would only contend.
    with ThreadPoolExecutor(1 if needed_data(settings) else _THREADS) as pool:
        return list(pool.map(lambda cut: count_terms(texts[slice(*cut)], settings), pairwise(cuts)))


def add_frequencies(totals: Sums, parts: list[Counts], settings: VocabularySettings) -> Sums:
    """Add these batches' term and document frequencies to `totals`, and return it."""
    for counts in parts:
        every_row = np.ones(counts.matrix.shape[0], bool)
        totals.merge(frequency_sums(frequency_table(counts, every_row, settings.hash_buckets)))
    return totals


def vocabulary_of(totals: Sums, documents: int, settings: VocabularySettings) -> Vocabulary:
    """Apply the cut-offs to the frequencies of this many documents."""
    return Vocabulary.of(
        Candidates.of(totals.table(), documents, settings).table, documents, settings
    )


def fit_vocabulary(parts: list[Counts], settings: VocabularySettings) -> Vocabulary:
    """Choose the vocabulary of these batches."""
    documents = sum(counts.matrix.shape[0] for counts in parts)
    return vocabulary_of(add_frequencies(no_frequencies(), parts, settings), documents, settings)
