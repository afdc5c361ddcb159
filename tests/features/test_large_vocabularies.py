"""The paths that only tens of thousands of terms, or a million class sums, reach."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowspark.arrays import strings
from bowspark.features.documents import Documents, count_documents
from bowspark.features.frequencies import commonest
from bowspark.lake.count_packs import WHOLE_BLOCKS, packed
from bowspark.models.naive_bayes import Stripe
from bowspark.settings import TextSettings
from bowspark.text.ordering import positions_in_sorted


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


@given(TERMS, TERMS)
def test_terms_that_begin_alike_are_told_apart(many, others):
    wanted = sorted({*others, *many[::2]})
    found = positions_in_sorted(strings(["cut", *many])[1:], strings(wanted))
    assert found.tolist() == [many.index(term) if term in many else -1 for term in wanted]


@given(TERMS.filter(len), st.integers(1, 9))
def test_a_tie_goes_to_the_terms_that_sort_first(terms, most):
    counts = {term: len(term) % 2 for term in reversed(terms)}
    kept = commonest(
        pa.table({"term": strings(list(counts)), "term_count": list(counts.values())}), most
    )
    assert set(kept["term"].to_pylist()) == set(sorted(terms, key=lambda t: -counts[t])[:most])
