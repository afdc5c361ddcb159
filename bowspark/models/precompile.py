"""Compile loops ahead of a job, so that their machine code can travel to executors.

An executor unpacks the package anew for each application, and would compile them every time.
`scripts/package` runs this module in the copy that it packs.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import strings
from bowspark.compiled import loaded_files
from bowspark.features.counts import Counts, count_terms, count_with_words, joined_halves
from bowspark.features.frequencies import frequency_sums, frequency_table, in_buckets
from bowspark.features.in_memory import fit_vocabulary
from bowspark.features.keywords import KeywordFinder
from bowspark.features.text_hashes import text_hashes
from bowspark.features.vector_sums import vector_sums
from bowspark.features.vectorizer import Vectorizer
from bowspark.models.examples import Examples, one_hot
from bowspark.models.forest import ForestScorer, Tree
from bowspark.models.lda import topic_mixes
from bowspark.models.linear import LinearScorer
from bowspark.models.solvers import Problem, fit_linear
from bowspark.settings import ModelSettings, Settings, TextSettings, WeightingSettings
from bowspark.text.byte_search import byte_positions, positions_in_ranges

_TEXTS = strings(["Sailors watched tides turning, reefed sails, rounded capes, ate crêpes."] * 2)
_ENGLISH = TextSettings(language="english")
_CLASSES = one_hot(np.arange(2), 2)
_COUNT_TYPES = (np.uint8, np.uint16, np.int32)  # A block keeps its counts in the narrowest.


def loop_files() -> dict[str, bytes]:
    """Give the machine code that a default job needs, by its path in a zip of the package."""
    run_usual_loops()
    return {f"bowspark/{path}": content for path, content in loaded_files().items()}


def run_usual_loops() -> csr_matrix:
    """Run the loops of a default `train` and `predict` on two texts, and return their vectors."""
    text_hashes(_TEXTS)
    joined_halves(np.zeros(1, np.int32), np.ones(1, np.int32), np.zeros(1, np.uint16))
    counts, vectorizer = _fitted(Settings())
    for kind in _COUNT_TYPES:
        narrow = Counts(counts.matrix.astype(kind), counts.terms)
        list(in_buckets(frequency_sums(frequency_table(narrow, np.ones(2, bool), None)), 1))
        vector_sums(vectorizer, narrow.matrix, np.arange(len(counts.terms)), _CLASSES)
        vectors = vectorizer.vectors(narrow)
    LinearScorer(np.ones((vectors.shape[1], 2)), np.zeros(2)).scores(vectors)
    return vectors


def run_every_loop() -> None:
    """Also run the loops of other weightings, classifiers and commands."""
    vectors = run_usual_loops()
    counts, vectorizer = _fitted(Settings(weighting=WeightingSettings(tf="log")))
    vector_sums(vectorizer, counts.matrix, np.arange(len(counts.terms)), _CLASSES)
    problem = Problem(ModelSettings(classifier="svm"), np.ones(2))
    fit_linear(problem, Examples.of(vectors, _CLASSES, text_hashes(_TEXTS)))
    topic_mixes(np.ones((2, len(counts.terms))), counts.matrix)
    leaf = np.array([-1])
    ForestScorer.of([Tree(leaf, np.zeros(1), leaf, leaf, np.ones((1, 2)))]).scores(vectors)
    finder = KeywordFinder.of(replace(vectorizer, text=_ENGLISH))
    finder.find(vectorizer.vocabulary.project(counts), count_with_words(_TEXTS, _ENGLISH)[1], 1)
    text = np.zeros(1, np.uint8)
    positions_in_ranges(text, byte_positions(text, 0), np.ones(1, np.int64), b",\n")


def _fitted(settings: Settings) -> tuple[Counts, Vectorizer]:
    counts = count_terms(_TEXTS, _ENGLISH)
    return counts, Vectorizer.fit(fit_vocabulary([counts], settings.vocabulary), settings)


if __name__ == "__main__":
    run_every_loop()
