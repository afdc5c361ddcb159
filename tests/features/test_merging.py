"""Any split of a corpus, merged in any order, equals one pass."""

import pickle
from collections import Counter
from functools import partial
from unittest import mock

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from bowspark.arrays import strings
from bowspark.engines.base import merge_into
from bowspark.engines.direct import DirectBatches
from bowspark.features.documents import Documents, count_documents
from bowspark.features.holdout import Holdout
from bowspark.features.summaries import summarize
from bowspark.features.text_hashes import text_hashes
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.pipeline.count import CountedCorpus
from bowspark.pipeline.job import Job
from bowspark.pipeline.vectors import WeightPlan, weigh
from bowspark.pipeline.vocabulary import ChosenVocabulary, survey
from bowspark.progress import Progress
from bowspark.settings import Settings, TextSettings, VocabularySettings
from tests.lakes import assert_close

TEXT = TextSettings(stemmer="none", stop_words=())
WORDS = st.sampled_from(["fig", "kiwi", "lime", "pear", "plum", "été", "猫", "zz"])
ROWS = st.lists(
    st.tuples(st.lists(WORDS, max_size=6).map(" ".join), st.sampled_from(["a", "b", "c", None])),
    max_size=30,
).map(lambda rows: [("fig", "only"), *rows])
SIZES = st.integers(0, 2 * 10**7)  # From one bucket to five.
CUTS = st.builds(
    VocabularySettings,
    min_docs=st.integers(1, 3),
    max_doc_share=st.sampled_from([0.5, 1.0]),
    max_terms=st.integers(1, 9),
)


class PicklingRunner:
    """Every state crosses a pickle, as in a shuffle."""

    def reduce(self, tasks, work, then, size):
        states = merge_into({}, (pickle.loads(pickle.dumps(s)) for t in tasks for s in work(t)))
        return merge_into({}, (then(*keyed) for keyed in states.items())) if then else states


def counted(rows):
    texts, labels = zip(*rows, strict=True)
    table = pa.table({"label": pa.array(labels, pa.string())})
    return count_documents(Documents(strings(texts), table), TEXT)


def spread(rows, random, size=0):
    rows, tasks = random.sample(rows, len(rows)), [[], [], []]
    while rows:
        count = random.randint(1, 8)
        random.choice(tasks).append(counted(rows[:count]))
        rows = rows[count:]
    return DirectBatches(PicklingRunner(), tasks, size, iter)


def summaries_of(batches):
    return lambda splitter: batches.map(partial(summarize, splitter, None, ()))


def fit(batches):
    found = survey(summaries_of(batches), Holdout(0.3), VocabularySettings())
    vocabulary = Vocabulary.of(
        found.candidates.best(99), found.census.rows().trained, VocabularySettings()
    )
    vectorizer = Vectorizer.fit(vocabulary, Settings(text=TEXT))
    job, counts = Job(None, None, Progress()), CountedCorpus(None, TEXT, batches, None)
    plan = WeightPlan(
        vectorizer, sums_classes=True, sample_shares=np.ones(len(found.census.classes()))
    )
    return found, weigh(job, counts, ChosenVocabulary(vocabulary, found, []), plan, None)


@given(ROWS, CUTS, st.randoms(), SIZES, st.sampled_from([2, 10**6]))
def test_the_vocabulary_equals_a_plain_count(rows, cuts, random, size, waiting):
    with mock.patch("bowspark.pipeline.vocabulary._MOST_WAITING_TERMS", waiting):
        found = survey(summaries_of(spread(rows, random, size)), Holdout(0), cuts)

    bags = [text.split() for text, label in rows if label]
    term_counts = Counter(word for bag in bags for word in bag)
    doc_counts = Counter(word for bag in bags for word in set(bag))
    passing = [
        w for w, n in doc_counts.items() if cuts.min_docs <= n <= cuts.max_doc_share * len(bags)
    ]
    best = sorted(passing, key=lambda word: (-term_counts[word], word))[: cuts.max_terms]
    assert found.candidates.best(99).sort_by("term").to_pylist() == [
        {"term": w, "term_count": term_counts[w], "doc_count": doc_counts[w]} for w in sorted(best)
    ]


@given(ROWS, st.randoms())
def test_census_class_sums_and_sample_equal_one_pass(rows, random):
    whole = DirectBatches(PicklingRunner(), [[counted(rows)]], 0, iter)
    (found, weighed), (found_whole, weighed_whole) = fit(spread(rows, random, 10**7)), fit(whole)

    assert found.census.rows() == found_whole.census.rows()
    assert found.census.classes() == found_whole.census.classes()
    assert_close(weighed.class_sums, weighed_whole.class_sums, 1e-12)
    assert_close(weighed.sample.vectors, weighed_whole.sample.vectors, 0)
    assert weighed.sample.copies.tolist() == weighed_whole.sample.copies.tolist()
    assert weighed.sample.copies.sum() == found.census.rows().trained


def test_the_holdout_takes_its_share_of_similar_texts():
    held = Holdout(0.2).holds(text_hashes(strings([f"order {n}" for n in range(50_000)])))
    assert abs(np.mean(held) - 0.2) < 0.01
