"""`text.language=auto`, in every place that takes text settings."""

import json
import random
import shutil

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bowspark as api
from bowspark.arrays import strings
from bowspark.features.language import Votes
from bowspark.pipeline import language as step
from bowspark.sklearn import TextVectorizer
from tests.calling import sets
from tests.lakes import current, terms, write

SENTENCES = {
    "english": "The children were playing in the old houses of the town until it grew dark",
    "german": "Die Kinder spielten in den alten Häusern der Stadt, bis es dunkel wurde",
    "french": "Les enfants jouaient dans les vieilles maisons de la ville jusqu'à la nuit",
    "polish": "Dzieci bawiły się w starych domach miasta, a potem poszły do kina i to wszystko",
    "turkish": "Çocuklar hava kararana kadar şehrin eski evlerinde IŞIK altında oynadılar",
}


def rows(start=0, **counts):
    """Distinct texts, sorted by language."""
    texts = [SENTENCES[name] for name, count in counts.items() for _ in range(count)]
    return [{"text": f"{text} {n}", "label": n % 2} for n, text in enumerate(texts, start)]


def votes_of(some):
    return Votes.of(strings([row["text"] for row in some]))


@pytest.fixture
def read(monkeypatch):
    """The number of files that each pass has read for their language alone."""
    counts, real = [], step._with_votes_of

    def counting(job, corpus, *rest):
        counts.extend([corpus.files] * bool(corpus.files))
        return real(job, corpus, *rest)

    monkeypatch.setattr(step, "_with_votes_of", counting)
    return counts


def test_a_lake_sorted_by_language_gets_that_of_most_rows(bowspark, tmp_path, out):
    every = rows(english=700, german=1500, french=200)
    write(tmp_path / "lake/a.parquet", every[:1000])
    write(tmp_path / "lake/b.parquet", every[1000:2200])
    write(tmp_path / "lake/c.parquet", every[2200:2300])  # The guess is taken from this one.
    write(tmp_path / "lake/d.parquet", every[2300:])
    result = bowspark.train(tmp_path / "lake", out)
    assert result["files"] == {"read": 4, "reused": 0}
    assert (result["language"], result["language_reason"]) == ("german", "detected")
    assert "haus" in terms(out)
    assert "die" not in terms(out)
    assert api.load(out).vectorizer.text.language == "german"
    sampled = json.loads((out / "_language.json").read_text())["votes"]["by_hash"]
    assert set(map(int, sampled)) == set(votes_of(every).by_hash)


@settings(max_examples=15)
@given(st.randoms(use_true_random=False), st.lists(st.integers(0, 1200), max_size=5))
def test_any_order_and_split_gives_the_same_votes(rng, cuts):
    every = rows(english=550, german=550) + rows(german=100)
    whole, merged = votes_of(every), Votes()
    random.Random(rng.random()).shuffle(every)
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        merged = merged.merge(votes_of(every[start:stop]))
    assert merged == whole


def test_the_summary_says_what_was_taken(embedded, tmp_path):
    def said(name, some, *options):
        data = write(tmp_path / f"{name}.parquet", some)
        return embedded.call("train", data, "--out", tmp_path / name, *options).out

    assert "Language  german (detected)\n" in said("de", rows(german=20))
    assert "Language  french\n" in said("set", rows(german=20), *sets(text__language="french"))
    mixed = said("mixed", rows(german=8, french=8, english=4))
    assert "english (taken since no language has a majority)" in mixed
    codes = [{"text": f"X{n}-{n * 7}", "label": n % 2} for n in range(40)]
    assert "english (taken since no language was recognised)" in said("codes", codes)
    assert "english (taken since too few texts were" in said("few", codes + rows(german=3))
    assert "none (detected Polish, for which there is no stemmer)" in said("pl", rows(polish=20))
    assert {"do", "to", "bawiły"} <= set(terms(tmp_path / "pl"))


def test_no_file_is_read_for_its_language_alone_until_the_sample_is_lost(
    embedded, tmp_path, out, read
):
    lake = tmp_path / "lake"
    for day in range(3):
        write(lake / f"{day}.parquet", rows(day * 1000, german=600))
    embedded.train(lake, out)
    assert not embedded.train(lake, out)["changed"]
    write(lake / "small.parquet", rows(5000, english=10))
    assert embedded.train(lake, out)["files"] == {"read": 1, "reused": 3}
    write(lake / "large.parquet", rows(6000, english=600))
    assert embedded.train(lake, out)["language"] == "german"
    assert read == []

    (out / "_language.json").write_text("{")
    assert not embedded.train(lake, out)["changed"]
    assert embedded.train(lake, out, *sets(weighting__tf="log"))["language"] == "german"
    assert read == [5]
    for day in range(3):
        (lake / f"{day}.parquet").unlink()
    assert embedded.train(lake, out, *sets(gate__max_row_loss=1))["language"] == "english"


@pytest.mark.parametrize(("first", "second"), [("german", "english"), ("english", "german")])
def test_a_near_tie_keeps_the_language_and_the_counts(embedded, tmp_path, out, first, second):
    lake = tmp_path / "lake"
    write(lake / "1.parquet", rows(**{first: 52, second: 48}))
    assert embedded.train(lake, out)["language"] == first
    write(lake / "2.parquet", rows(100, **{second: 15}))
    result = embedded.train(lake, out)
    assert (result["language"], result["files"]) == (first, {"read": 1, "reused": 1})
    assert "near tie" in result["language_reason"]
    assert embedded.train(lake, tmp_path / "fresh")["language"] == second
    write(lake / "3.parquet", rows(200, **{second: 40}))
    result = embedded.train(lake, out)
    assert (result["language"], result["files"]) == (second, {"read": 3, "reused": 0})


def test_a_language_that_was_set_is_not_taken_for_detected(embedded, tmp_path, out):
    data = write(tmp_path / "a.parquet", rows(german=20))
    embedded.train(data, out, *sets(text__language="french"))
    assert embedded.train(data, out)["language"] == "german"


def test_ruined_texts_are_held_back_though_their_language_is_another(embedded, tmp_path, out):
    lake, good = tmp_path / "lake", rows(german=100)
    write(lake / "a.parquet", good)
    embedded.train(lake, out)
    shutil.rmtree(lake)
    message = "The server could not be reached, so please try again later"
    write(lake / "b.parquet", [row | {"text": message} for row in good])
    assert "check the texts" in embedded.train(lake, out, status=3)["held_back"][0]


def test_the_functions_and_the_vectorizer_detect_it(caplog):
    texts = [row["text"] for row in rows(german=5)]
    assert api.tokens(texts[0]) == api.tokens(texts[0], language="german")
    assert "Using text.language=german (detected)." in caplog.text
    assert api.tokens("Häusern") == ["häusern"]
    assert "ışık" in api.tokens(SENTENCES["turkish"])
    assert "haus" in {found.term for found in api.terms(texts)}
    assert api.vectorize(texts).language == "german"

    vectorizer = TextVectorizer().fit(texts)
    assert "haus" in vectorizer.vocabulary_
    assert (
        vectorizer.partial_fit([SENTENCES["english"]]).model_.vectorizer.text.language == "german"
    )
    assert "hous" in vectorizer.fit([SENTENCES["english"]]).vocabulary_


@pytest.mark.core_spark
def test_the_stages_detect_it(spark):
    from bowspark.ml import TextVectorizer as Stage

    frame = spark.createDataFrame([(row["text"],) for row in rows(german=5)], "text string")
    assert Stage().fit(frame).model.vectorizer.text.language == "german"


@pytest.mark.parametrize(
    "options",
    [{"preset": "sklearn"}, {"preset": "mllib"}, {"stemmer": "porter"}, {"stop_words": "sklearn"}],
)
def test_presets_and_english_tools_stay_english(options):
    text = SENTENCES["turkish"]
    assert api.tokens(text, **options) == api.tokens(text, **options, language="english")


def test_the_users_own_stop_words_apply_in_any_language():
    assert api.tokens(SENTENCES["german"], extra_stop_words=["Kinder"])[:2] == ["spielt", "in"]
    assert api.tokens(SENTENCES["german"], stop_words=["Kinder"])[:2] == ["die", "spielt"]
    assert api.tokens(SENTENCES["polish"], stop_words=["dzieci"])[0] == "bawiły"


@given(st.lists(st.text(), max_size=5))
def test_no_text_makes_the_detector_fail(texts):
    assert len(votes_of([{"text": text} for text in texts]).by_hash) == len(set(texts))


@pytest.mark.parametrize(
    ("corpus", "language"),
    [
        *[(name, "english") for name in ("sms", "tweet-emotion", "20newsgroups", "reuters8")],
        *[(f"sib200-{name}", name) for name in ("german", "russian")],
        *[(f"sib200-{name}", "none") for name in ("hindi", "chinese")],
    ],
)
def test_real_corpora_get_their_language(corpora, corpus, language):
    some = pq.read_table(corpora / corpus / "train.parquet", columns=["text"]).to_pylist()
    assert votes_of(some).choice().language == language


def test_question_words_are_learned_from_but_not_shown(embedded, tmp_path, out):
    ways = {"in": "How to move money to the savings", "out": "How to move money from the savings"}
    some = [{"text": f"{text} {n}", "label": way} for way, text in ways.items() for n in range(30)]
    data = write(tmp_path / "questions.parquet", some)
    embedded.train(data, out)
    assert api.load(out).predict(["from my savings"]) == ["out"]
    commonest = (current(out) / "report.html").read_text().partition("Commonest terms")[2]
    assert "<bdi>money<" in commonest
    assert "<bdi>how<" not in commonest
    shown = {found.word for found in api.terms(data)}
    shown |= {word for topic in api.topics(data, count=2).topics for word in topic.words}
    assert "money" in shown
    assert shown.isdisjoint({"how", "to", "from", "the", "1"})
