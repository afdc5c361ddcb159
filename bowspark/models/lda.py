"""Latent Dirichlet allocation by online variational Bayes (Hoffman, Blei and Bach 2010).

The priors, the step sizes and the random start are those of scikit-learn's solver, so both find the
same topics. That one iterates over each document in Python, and this one in a compiled loop.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from math import exp, log

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.compiled import compiled, helper
from bowspark.features.counts import sparse_rows
from bowspark.machine import usable_cores
from bowspark.models.solvers import without_unused_terms

_BATCH_ROWS = 256
_MOST_THREADS = 4  # A batch is too small for more.
_STEP_OFFSET, _STEP_DECAY = 10.0, 0.7
_START_SHAPE = 100.0  # Of the gamma distribution around 1 from which all weights start.
_MOST_ITERATIONS = 100  # For one document.
_SETTLED = 1e-3  # The mean change in a document's topics at which it needs no further iteration.
_TINY = float(np.finfo(float).eps)


def fit_topics(counts: csr_matrix, topics: int, passes: int, seed: int, *, online: bool) -> Floats:
    """Find each topic's weight for each term, in small batches if `online`, or else all at once."""
    rows, random = counts.shape[0], np.random.RandomState(seed)

    def start(*shape: int) -> Floats:
        return random.gamma(_START_SHAPE, 1 / _START_SHAPE, shape)

    weights = start(topics, counts.shape[1]).T.copy()  # A term's topics lie side by side.
    size = _BATCH_ROWS if online else max(rows, 1)
    batches = [without_unused_terms(counts[n : n + size]) for n in range(0, rows, size)]
    threads = min(usable_cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        for step, (terms, batch) in enumerate(batches * passes, 1):
            affinities = _affinities(weights, terms)
            inference = _Inference.of(batch, affinities, start(batch.shape[0], topics))
            inference.run_on(pool, threads)
            rate = (_STEP_OFFSET + step) ** -_STEP_DECAY if online else 1.0
            weights *= 1 - rate
            weights += rate / topics
            weights[terms] += rate * rows / batch.shape[0] * inference.expected_counts()
    return weights.T.copy()


def topic_mixes(weights: Floats, counts: csr_matrix) -> Floats:
    """Compute each document's share of each topic, given each topic's weight for each term."""
    terms, narrowed = without_unused_terms(counts)
    start = np.ones((counts.shape[0], len(weights)))
    inference = _Inference.of(narrowed, _affinities(weights.T, terms), start)
    inference.run((0, counts.shape[0]))
    return inference.mixes / inference.mixes.sum(axis=1, keepdims=True)


def _affinities(weights: Floats, terms: Ints) -> Floats:
    """Compute exp E[log p(term | topic)] for these terms, from a row of weights for every term."""
    from scipy.special import digamma

    totals = np.einsum("tk->k", weights)  # Several times as fast as `sum` on so few columns.
    return np.ascontiguousarray(np.exp(digamma(weights[terms]) - digamma(totals)))


@dataclass(frozen=True)
class _Inference:
    """The topics of some documents, which `run` infers in place while the topics stay fixed."""

    counts: csr_matrix
    affinities: Floats  # A row for each term.
    mixes: Floats  # A row for each document: how many of its words each topic gave.
    leanings: Floats  # For each of those, exp E[log p(topic | document)].
    ratios: Floats  # Each count, divided by how likely its term is in its document.

    @classmethod
    def of(cls, counts: csr_matrix, affinities: Floats, start: Floats) -> "_Inference":
        """Prepare to infer the mixes from this start."""
        return cls(counts, affinities, start, np.empty_like(start), np.empty(counts.nnz))

    def run_on(self, pool: Executor, parts: int) -> None:
        """Infer all documents, in parts of about equally many counts."""
        cuts = np.searchsorted(self.counts.indptr, np.arange(parts) * self.counts.nnz // parts)
        list(pool.map(self.run, pairwise([*cuts.tolist(), len(self.mixes)])))

    def run(self, rows: tuple[int, int]) -> None:
        """Infer the documents in this range."""
        counts, topics = self.counts, self.mixes.shape[1]
        longest = int(np.diff(counts.indptr).max(initial=0))
        stored = (counts.indptr, counts.indices, counts.data)
        results = (self.mixes, self.leanings, self.ratios)
        _infer(*rows, topics, *stored, self.affinities, *results, np.empty(topics * longest))

    def expected_counts(self) -> Floats:
        """Compute how often each topic is expected to have given each term."""
        counts = self.counts
        ratios = sparse_rows(self.ratios, counts.indices, counts.indptr, counts.shape[1])
        return (ratios.T @ self.leanings) * self.affinities


@compiled
def _infer(
    first_row: int,
    stop_row: int,
    topics: int,
    offsets: Ints,
    terms: Ints,
    counts: Floats,
    affinities: Floats,
    mixes: Floats,
    leanings: Floats,
    ratios: Floats,
    gathered: Floats,
) -> int:
    """Iterate each document's mix until it settles.

    The affinities of its terms are first `gathered` topic by topic, so that both products of an
    iteration run over neighbouring values.
    """
    for row in range(first_row, stop_row):
        start, length, own = offsets[row], offsets[row + 1] - offsets[row], row * topics
        for n in range(length):
            for k in range(topics):
                gathered[k * length + n] = affinities[terms[start + n] * topics + k]
        change = np.inf
        for iteration in range(_MOST_ITERATIONS + 1):
            _set_leanings(mixes, leanings, own, topics)
            for n in range(length):
                ratios[start + n] = _TINY
            for k in range(topics):
                leaning = leanings[own + k]
                for n in range(length):
                    ratios[start + n] += leaning * gathered[k * length + n]
            for n in range(length):
                ratios[start + n] = counts[start + n] / ratios[start + n]
            if change < _SETTLED * topics or iteration == _MOST_ITERATIONS:
                break
            change = 0.0
            for k in range(topics):
                words = leanings[own + k] * _dot(ratios, start, gathered, k * length, length)
                change += abs(words + 1 / topics - mixes[own + k])
                mixes[own + k] = words + 1 / topics
    return 0


@helper
def _set_leanings(mixes: Floats, leanings: Floats, start: int, topics: int) -> None:
    total = 0.0
    for k in range(start, start + topics):
        total += mixes[k]
    of_total = _digamma(total)
    for k in range(start, start + topics):
        leanings[k] = exp(_digamma(mixes[k]) - of_total)


@helper
def _dot(left: Floats, left_start: int, right: Floats, right_start: int, length: int) -> float:
    """Multiply two ranges. With four sums, an addition need not wait for the one before."""
    a = b = c = d = 0.0
    whole = length - length % 4
    for n in range(0, whole, 4):
        a += left[left_start + n] * right[right_start + n]
        b += left[left_start + n + 1] * right[right_start + n + 1]
        c += left[left_start + n + 2] * right[right_start + n + 2]
        d += left[left_start + n + 3] * right[right_start + n + 3]
    for n in range(whole, length):
        a += left[left_start + n] * right[right_start + n]
    return (a + b) + (c + d)


@helper
def _digamma(x: float) -> float:
    """Compute digamma to eight places: by its recurrence up to 6, and its series from there."""
    # The recurrence's sum of reciprocals is kept as one fraction, which saves divisions.
    numerator, denominator = 0.0, 1.0
    while x < 6:
        numerator, denominator = numerator * x + denominator, denominator * x
        x += 1
    inverse = 1 / x
    square = inverse * inverse
    series = inverse / 2 + square * (1 / 12 - square * (1 / 120 - square * (1 / 252)))
    return log(x) - series - numerator / denominator
