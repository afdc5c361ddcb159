import string
import sys
import unicodedata
from itertools import product

import pyarrow.parquet as pq
import pytest
from nltk.stem import LancasterStemmer, PorterStemmer, SnowballStemmer

import bowspark
from bowspark.arrays import strings
from bowspark.features.counts import count_terms
from bowspark.settings import TextSettings
from bowspark.text.analyzer import analyze
from bowspark.text.word_rules import WordRules
from tests.calling import environment, process

NLTK = {
    "snowball": SnowballStemmer("english"),
    "porter": PorterStemmer(),
    "lancaster": LancasterStemmer(),
}


def terms(text, **settings):
    return analyze(strings([text]), TextSettings(**settings)).to_lists()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("किताब अच्छी है", ["किताब", "अच्छी", "है"]),
        ("我喜欢猫", ["我", "我喜", "喜", "喜欢", "欢", "欢猫", "猫"]),
        ("我 爱 猫", ["我", "爱", "猫"]),
        ("ไม่ดี", ["ไ", "ไม่", "ม่", "ม่ดี", "ดี"]),
        ("iPhone手机", ["iphone", "手", "手机", "机"]),
        ("물 좋아요", ["물", "좋아요"]),
        ("not good", ["not", "good"]),
        ("don't DON’T can't", ["don't", "don't", "can't"]),
        ("l'homme John's п’ять", ["homme", "john", "п'ять"]),
        ("Straße STRASSE İstanbul ΟΔΟΣ οδος", ["strasse", "strasse", "istanbul", "οδοσ", "οδοσ"]),
        (
            "ｆｕｌｌ ﬁne co\xadoperate Java™ one\u200btwo",
            ["full", "fine", "cooperate", "java", "one", "two"],
        ),
    ],
)
def test_words_in_many_scripts(text, expected):
    assert terms(text, stemmer="none") == expected


def test_composed_and_decomposed_accents_are_one_term():
    composed, decomposed = (terms(unicodedata.normalize(form, "résumé")) for form in ("NFC", "NFD"))
    assert composed == decomposed == ["résumé"]


def test_stop_words_go_before_stemming():
    assert terms("this was very tasty", stop_words=("this", "was", "very")) == ["tasti"]


@pytest.mark.parametrize("stemmer", NLTK)
def test_stems_are_nltks(stemmer):
    text = "dying skies news university organization"
    assert terms(text, stemmer=stemmer) == [NLTK[stemmer].stem(word) for word in text.split()]


def test_english_stems_are_nltks_on_every_word_of_real_corpora(corpora):
    # Every ending of three letters, after a stem long enough for every rule.
    words = {"internat" + "".join(end) for end in product(string.ascii_lowercase, repeat=3)}
    for name in ("20newsgroups", "dbpedia14", "imdb"):
        texts = strings(pq.read_table(corpora / name / "test.parquet")["text"].to_pylist())
        words.update(
            analyze(texts, TextSettings(stemmer="none", min_length=1)).dictionary.to_pylist()
        )
    assert len(words) > 150_000
    rules = WordRules(TextSettings(stop_words=(), min_length=1, max_length=0))
    stems = zip(words, rules.terms(strings(list(words))).to_pylist(), strict=True)
    assert [word for word, stem in stems if stem != NLTK["snowball"].stem(word)] == []


def test_a_huge_token_is_dropped_unless_the_limit_is_lifted():
    text = "x" * 5000 + " tea"
    assert terms(text) == ["tea"]
    assert terms(text, max_length=0) == ["x" * 5000, "tea"]


def test_a_count_does_not_overflow():
    assert count_terms(strings(["tea " * 70_000]), TextSettings()).matrix.toarray() == [[70_000]]


@pytest.mark.parametrize("locale", ["C", "en_US.UTF-8", "tr_TR.UTF-8"])
def test_terms_need_no_locale_no_nltk_data_and_no_nltk_import(locale, tmp_path):
    script = """
import sys
from bowspark.settings import TextSettings
from bowspark.text.analyzer import analyze
import bowspark
from bowspark.arrays import strings
print(*analyze(strings(["THIS IS IT, RUNNING"]), TextSettings(stop_words=())).to_lists()[0])
print(sorted(name for name in sys.modules if name.startswith(("nltk", "pyspark"))))
"""
    env = environment(LC_ALL=locale, HOME=str(tmp_path), NLTK_DATA=str(tmp_path))
    assert process(sys.executable, "-c", script, env=env).stdout == "this is it run\n[]\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C++, c#, F# and g++.", "c++ c# f# g++"),
        ("C++17 用C#写", "c++ 17 用 c# 写"),
        ("abc++ a+b a#b x+++y #tag 1+1", "abc tag 1 1"),
        ("5 stars😍😍 👍🏽 ❤️ ©", "5 star 😍 😍 👍 ❤"),
        ("🇩🇪🇫🇷", "🇩🇪 🇫🇷"),
    ],
)
def test_emoji_digits_and_names_with_signs_are_terms(text, expected):
    assert bowspark.tokens(text, language="english") == expected.split()


def test_three_settings_give_the_terms_of_version_0_2():
    old = {"language": "english", "stop_words": "long", "symbols": False}
    assert bowspark.tokens("Why 5 stars for C++ 😍 in Häusern", **old) == ["star", "häusern"]
