"""The paths that only tens of thousands of terms, or a million class sums, reach."""

import pickle
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowspark.arrays import is_sorted, positions_in_sorted, strings
from bowspark.features.documents import Documents, count_documents
from bowspark.features.term_lookup import TermLookup
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.count_packs import WHOLE_BLOCKS, packed
from bowspark.models.naive_bayes import Stripe
from bowspark.settings import TextSettings

WORDS = st.sets(st.text("ab é\uffff猫😀", max_size=3)).map(sorted)


@given(WORDS, WORDS)
def test_a_look_up_range_by_range_equals_a_plain_one(many, wanted):
    assert is_sorted(strings(many))
    with mock.patch("bowspark.arrays._CACHED_STRINGS", 3):
        found = positions_in_sorted(strings(many), strings(wanted))
    assert found.tolist() == [many.index(word) if word in many else -1 for word in wanted]


@pytest.mark.parametrize("words", [0, 5, 200_000])
def test_a_pack_gives_back_its_counts(words):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(10**6, size=words // 5)) for _ in range(5)]
    rows = pa.table({"source": [1] * 7})
    documents = Documents(strings([*texts, "", "tea " * 300 * bool(words)]), rows)
    counted = count_documents(documents, TextSettings(stemmer="none", stop_words=()))

    (back,) = WHOLE_BLOCKS.unpacked(packed(counted).to_batches()[0])
    assert back.counts.terms == counted.counts.terms
    assert [back.counts.bag(row) for row in range(7)] == [counted.counts.bag(r) for r in range(7)]


@given(st.lists(st.lists(st.sampled_from([0.0, 0.5, 2.0]), min_size=6, max_size=6), min_size=1))
def test_sparse_and_dense_stripes_add_up(rows):
    total, *others = (pickle.loads(pickle.dumps(Stripe.compact(np.array(row)))) for row in rows)
    for other in others:
        total = pickle.loads(pickle.dumps(total.merge(other)))
    total.add_to(sums := np.zeros(6))
    assert sums.tolist() == np.sum(rows, axis=0).tolist()


STARTS = st.sampled_from(["", "", "", "abcdefg", "abcdefgh", "猫猫猫"])
TERMS = st.sets(st.tuples(STARTS, st.text("\0ab é\uffff", max_size=3)).map("".join)).map(sorted)


@given(TERMS.filter(len), TERMS)
def test_terms_that_begin_alike_are_told_apart(many, others):
    wanted = sorted({*others, *many[::2]})
    found = TermLookup(strings(["cut", *many])[1:]).positions(strings(wanted))
    assert found.tolist() == [many.index(term) if term in many else -1 for term in wanted]


def test_a_large_vocabulary_is_pickled_without_its_index():
    terms = strings([f"w{n:05d}" for n in range(20_000)])
    vocabulary = Vocabulary(terms, np.ones(len(terms), int), np.ones(len(terms), int), 1)
    before = pickle.dumps(vocabulary)
    assert vocabulary.columns(strings(["a", "w00007", "z"])).tolist() == [-1, 7, -1]
    assert vocabulary.columns(strings([])).tolist() == []
    assert pickle.dumps(vocabulary) == before
