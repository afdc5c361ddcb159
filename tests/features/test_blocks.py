"""Blocks, their slices and their sums must equal what the plain way gives."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

from bowspark.arrays import strings
from bowspark.features.blocks import in_blocks, in_slices
from bowspark.features.documents import Documents, count_documents
from bowspark.features.frequencies import frequency_sums, frequency_table
from bowspark.features.holdout import Holdout
from bowspark.features.summaries import summarize
from bowspark.features.vector_sums import vector_sums
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.count_packs import HELD_OUT_ROWS, SUMMARIES, WHOLE_BLOCKS, packed
from bowspark.settings import Settings, TextSettings, VocabularySettings, WeightingSettings
from tests.lakes import assert_close

WORDS = st.sampled_from(["figs", "fig", "kiwis", "limes", "pearing", "été", "猫", "tea " * 300])
TEXTS = st.lists(st.lists(WORDS, max_size=5).map(" ".join), min_size=1, max_size=6)


def counted(texts):
    rows = pa.table({"source": [1] * len(texts), "label": ["a"] * len(texts)})
    return count_documents(Documents(strings(texts), rows), TextSettings(), 100)


def bags(batches):
    return [batch.counts.bag(row) for batch in batches for row in range(len(batch))]


@settings(max_examples=40)
@given(st.lists(TEXTS, min_size=1, max_size=4), st.sampled_from([4, 15, 999]), st.integers(1, 9))
def test_joining_and_slicing_keep_every_row(texts, block_cells, slice_cells):
    batches = [counted(part) for part in texts]
    limits = {"_MOST_CELLS": block_cells, "_CELLS_IN_A_SLICE": slice_cells}
    with mock.patch.multiple("bowspark.features.blocks", **limits):
        blocks = list(in_blocks(batches))
        slices = [part for block in blocks for part in in_slices(block)]
    assert bags(slices) == bags(blocks) == bags(batches)
    assert pa.concat_tables(s.rows for s in slices) == pa.concat_tables(b.rows for b in batches)
    assert len(blocks) == 1 or block_cells < 999


@settings(max_examples=40)
@given(st.lists(TEXTS, min_size=2, max_size=4), st.sampled_from([None, 3]))
def test_a_stored_block_has_the_summary_and_held_rows_of_one_batch(texts, buckets):
    (block,), plain = in_blocks(map(counted, texts)), counted([t for part in texts for t in part])
    holdout = Holdout(0.5)
    held = holdout.holds(plain.column("text_hash").to_numpy())
    (row,) = packed(block, held, summarize(holdout, buckets, (), block)).to_batches()

    assert bags(WHOLE_BLOCKS.unpacked(row)) == bags([plain])
    assert bags(HELD_OUT_ROWS.unpacked(row)) == bags([plain.filter(held)])
    (stored,), expected = SUMMARIES.unpacked(row), summarize(holdout, buckets, (), plain)
    assert replace(stored, spellings=None) == replace(expected, spellings=None)
    rows_of_words = (
        {s["term"]: s["doc_count"] for s in summary.spellings.to_pylist() if s["doc_count"]}
        for summary in (stored, expected)
    )
    assert next(rows_of_words) == next(rows_of_words)


@pytest.mark.parametrize("tf", ["raw", "log", "binary", "bm25"])
@pytest.mark.parametrize("norm", ["l2", "l1", "none"])
@pytest.mark.parametrize("buckets", [None, 7])
def test_sums_from_counts_equal_sums_of_vectors(tf, norm, buckets, monkeypatch):
    monkeypatch.setattr("bowspark.features.blocks._CELLS_IN_A_SLICE", 50)
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n % 40}" for n in rng.zipf(1.3, rng.integers(12))) for _ in range(90)]
    counts, cuts = counted(texts).counts, VocabularySettings(hash_buckets=buckets)
    # The later rows have words that the vocabulary lacks, and the commonest gets a negative IDF.
    seen = frequency_sums(frequency_table(counts, np.arange(90) < 9, buckets)).table()
    weighting = Settings(vocabulary=cuts, weighting=WeightingSettings(tf, "classic", norm))
    vectorizer = Vectorizer.fit(Vocabulary.of(seen, 5, cuts), weighting)
    # Large, small and empty groups, which share rows.
    members = csr_matrix(rng.random((6, 90)) < np.c_[[0.9, 0.03, 0, 0.5, 0.05, 0.02]], dtype=float)

    columns = vectorizer.vocabulary.columns(counts.terms)
    sums = vector_sums(vectorizer, counts.matrix, columns, members)
    assert_close(sums.toarray().T, (members @ vectorizer.vectors(counts)).toarray(), 1e-10)
