"""Across a grid of options, our vectors are scikit-learn's and MLlib's."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from tests.calling import sets
from tests.lakes import assert_close, matrix, terms, vectors, write

SKLEARN_GRID = [
    ({}, {}),
    ({"lowercase": False}, {"text__lowercase": "false"}),
    (
        {"stop_words": "english", "ngram_range": (1, 2)},
        {"text__stop_words": "sklearn", "text__ngrams": [1, 2]},
    ),
    ({"ngram_range": (2, 3), "min_df": 2}, {"text__ngrams": [2, 3], "vocabulary__min_docs": 2}),
    (
        {"max_df": 0.1, "sublinear_tf": True},
        {"vocabulary__max_doc_share": 0.1, "weighting__tf": "log"},
    ),
    ({"binary": True, "norm": "l1"}, {"weighting__tf": "binary", "weighting__norm": "l1"}),
    (
        {"strip_accents": "unicode", "norm": None},
        {"text__strip": "accents", "weighting__norm": "none"},
    ),
    (
        {"token_pattern": r"[^\W\d]+", "use_idf": False},
        {"text__token_pattern": r"[^\W\d]+", "weighting__idf": "none"},
    ),
    ({"analyzer": "char_wb", "ngram_range": (2, 4)}, {"text__char_ngrams": [2, 4]}),
    (
        {"analyzer": "char", "ngram_range": (3, 3)},
        {"text__char_ngrams": [3, 3], "text__char_span": "text"},
    ),
    (
        {"vocabulary": ["the", "и", "zzqx", "die", "and", "10"]},
        {"vocabulary__terms": json.dumps(["the", "и", "zzqx", "die", "and", "10"])},
    ),
]


@pytest.fixture(scope="module")
def sample(corpora, tmp_path_factory):
    names = [
        "20newsgroups",
        "sms",
        "sib200-russian",
        "sib200-german",
        "sib200-chinese",
        "sib200-hindi",
    ]
    texts = [
        t
        for n in names
        for t in pq.read_table(corpora / n / "test.parquet")["text"].to_pylist()[:150]
    ]
    texts += ["", "  ", " two  spaces \t"]
    labels = [number % 3 for number in range(len(texts))]
    file = tmp_path_factory.mktemp("sample") / "d.parquet"
    return write(file, id=range(len(texts)), text=texts, label=labels), texts


def from_mllib(frame, column="features"):
    rows = [row[0] for row in frame.orderBy("id").select(column).collect()]
    offsets = np.cumsum([0, *(len(row.indices) for row in rows)])
    values, indices = (
        np.concatenate([getattr(r, name) for r in rows]) for name in ("values", "indices")
    )
    return sparse.csr_matrix((values, indices, offsets), shape=(len(rows), rows[0].size))


@pytest.mark.parametrize(("theirs", "ours"), SKLEARN_GRID, ids=lambda options: "-".join(options))
def test_tfidf_vectorizer(embedded, sample, out, theirs, ours):
    embedded.json("vectorize", sample[0], "--out", out, "--preset", "sklearn", *sets(**ours))
    vectorizer = TfidfVectorizer(**theirs)
    assert_close(matrix(vectors(out)), vectorizer.fit_transform(sample[1]))
    assert terms(out) == vectorizer.get_feature_names_out().tolist()


def test_count_vectorizer(bowspark, sample, out):
    counts = sets(weighting__idf="none", weighting__norm="none", text__ngrams=[1, 2])
    bowspark.json("vectorize", sample[0], "--out", out, "--preset", "sklearn", *counts)
    assert_close(
        matrix(vectors(out)), CountVectorizer(ngram_range=(1, 2)).fit_transform(sample[1]), 0
    )


@pytest.mark.parametrize(
    ("least", "binary", "pairs"), [(1, False, False), (3, True, False), (2, False, True)]
)
def test_mllibs_count_vectorizer_and_idf(embedded, spark, sample, out, least, binary, pairs):
    from pyspark.ml import Pipeline, feature

    stages = [feature.Tokenizer(inputCol="text", outputCol="words")]
    stages += [feature.NGram(n=1 + pairs, inputCol="words", outputCol="terms")]
    stages += [
        feature.CountVectorizer(inputCol="terms", outputCol="tf", minDF=least, binary=binary)
    ]
    stages += [feature.IDF(inputCol="tf", outputCol="features")]
    rows = spark.read.parquet(str(sample[0]))
    fitted = Pipeline(stages=stages).fit(rows)

    options = sets(
        vocabulary__min_docs=least,
        weighting__tf="binary" if binary else "raw",
        text__ngrams=[1 + pairs] * 2,
    )
    embedded.json("vectorize", sample[0], "--out", out, "--preset", "mllib", *options)
    vocabulary = fitted.stages[2].vocabulary
    order = sorted(range(len(vocabulary)), key=vocabulary.__getitem__)
    assert terms(out) == sorted(vocabulary)
    assert_close(matrix(vectors(out)), from_mllib(fitted.transform(rows))[:, order])


@pytest.mark.core_spark
@pytest.mark.parametrize(("buckets", "least"), [(1000, 3), (2**18, 1)])
def test_mllibs_hashing_tf_and_idf(bowspark, spark, sample, out, buckets, least):
    from pyspark.ml import Pipeline, feature

    stages = [
        feature.Tokenizer(inputCol="text", outputCol="words"),
        feature.HashingTF(inputCol="words", outputCol="tf", numFeatures=buckets),
        feature.IDF(inputCol="tf", outputCol="features", minDocFreq=least),
    ]
    rows = spark.read.parquet(str(sample[0]))
    options = sets(vocabulary__hash_buckets=buckets, vocabulary__min_docs=least)
    bowspark.train(sample[0], out, "--holdout", 0, "--preset", "mllib", *options)
    assert_close(
        matrix(vectors(out)), from_mllib(Pipeline(stages=stages).fit(rows).transform(rows))
    )


def test_bm25_and_the_classic_idf_by_hand(embedded, tmp_path, out):
    data = write(tmp_path / "d.parquet", id=[1, 2, 3], text=["tea tea fig", "tea", "tea kiwi"])
    options = sets(weighting__tf="bm25", weighting__idf="classic", weighting__norm="none")
    embedded.json("vectorize", data, "--out", out, *options)
    damping = 1.2 * (0.25 + 0.75 * 3 / 2)
    expected = [2.2 / (1 + damping) * np.log(3 / 2), 2 * 2.2 / (2 + damping) * np.log(3 / 4)]
    assert vectors(out)[0]["features"]["values"] == pytest.approx(expected)
