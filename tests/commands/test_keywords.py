import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

import bowspark as library
from bowspark.features.keywords import largest_in_rows
from tests.calling import sets
from tests.lakes import current, made_up_rows, read, write

STUDIES = ["The universe studies studying", "A university study of the tides", "tides and winds"]


def test_keywords_are_the_largest_of_scikit_learns_weights(bowspark, embedded, lake, tmp_path):
    rows = read(lake)
    embedded.json("vectorize", lake, "--out", tmp_path / "m", "--preset", "sklearn")
    result = bowspark.json("keywords", tmp_path / "m", lake, "--out", tmp_path / "k", "--top", 3)
    assert result["rows"]["read"] == len(rows)
    oracle = TfidfVectorizer()
    weights = oracle.fit_transform([row["text"] for row in rows]).toarray()
    weights[:, [oracle.vocabulary_[word] for word in ("the", "and", "of")]] = 0
    for ours, theirs in zip(read(tmp_path / "k"), weights, strict=True):
        assert ours["weights"] == pytest.approx(sorted(theirs, reverse=True)[:3])
        columns = [oracle.vocabulary_[word] for word in ours["keywords"]]
        assert ours["weights"] == pytest.approx(theirs[columns])


def test_a_stem_is_spelled_as_in_its_own_document():
    run = library.vectorize(STUDIES)
    texts = pd.Series([*STUDIES, None, "unheard", "TIDE tides"], index=list("abcdef"))
    found = library.keywords(run, texts).to_pandas()["keywords"].map(list).to_dict()
    assert found == {
        "a": ["studies", "universe"],
        "b": ["study", "tides", "university"],
        "c": ["winds", "tides"],
        "d": [],
        "e": [],
        "f": ["tide"],
    }


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"char_ngrams": [2, 3], "char_with_words": True},
        {"classifier": "nbsvm"},
        {"idf": "none"},
    ],
    ids=str,
)
def test_function_words_marks_and_parts_of_words_are_no_keywords(options):
    rich = {"ngrams": [1, 2], "stop_words": "none", "punctuation": True, "holdout": 0}
    run = library.train(
        ["The rising tides, of course!", "the winds"], labels=[0, 1], **rich, **options
    )
    found = library.keywords(run, ["The rises tide, of course!"], top=20).to_pandas()
    assert sorted(found["keywords"][0]) == ["course", "rises", "rises tide", "tide"]


def test_a_batch_without_any_keyword():
    found = library.keywords(library.vectorize(STUDIES), ["", "the"]).to_pandas()
    assert found["keywords"].map(len).tolist() == [0, 0]


def test_a_model_without_words_is_refused(embedded, lake, tmp_path):
    embedded.json("vectorize", lake, "--out", tmp_path / "m", *sets(vocabulary__hash_buckets=64))
    assert "no words" in embedded.refusal("keywords", tmp_path / "m", lake, "--out", tmp_path / "k")


@given(st.lists(st.lists(st.sampled_from([-1, 0, 0.5, 0.5 + 1e-12, 2, 3]))), st.integers(1, 4))
def test_the_largest_cells_are_those_of_a_plain_sort(rows, top):
    offsets = np.cumsum([0, *map(len, rows)])
    weights = np.array([weight for row in rows for weight in row], float)
    plain = [
        start + place
        for start, row in zip(offsets, rows, strict=False)
        for place in sorted(range(len(row)), key=lambda n: -row[n])[:top]
        if row[place] > 0
    ]
    assert largest_in_rows(weights, offsets, top)[0].tolist() == plain


def test_predict_gives_documents_the_topics_of_a_run(bowspark, embedded, tmp_path, out):
    rows = [*made_up_rows(90), {"id": "blank", "text": None, "label": None}]
    data = write(tmp_path / "d.parquet", rows)
    embedded.json("topics", data, "--out", out, "--count", 3)
    bowspark.json("predict", out, data, "--out", tmp_path / "p")
    stored, predicted = read(current(out) / "documents"), read(tmp_path / "p")
    assert [row["topic"] for row in predicted] == [row["topic"] for row in stored]
    assert np.allclose([row["topics"] for row in predicted], [row["topics"] for row in stored])

    (one,) = embedded.json("predict", out, "--text", rows[0]["text"])
    assert one["topics"] == pytest.approx(stored[0]["topics"])
    assert library.load(out).topic_mixes([rows[0]["text"]])[0] == pytest.approx(one["topics"])
    assert (
        f"{max(one['topics']):.3f}" in embedded.call("predict", out, "--text", rows[0]["text"]).out
    )
    assert "topics" in embedded.refusal("predict", out, "--text", "tea", "--top", 2)
