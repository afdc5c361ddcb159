import unicodedata
from collections import Counter
from dataclasses import replace

import mmh3
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.stem import SnowballStemmer

from bowspark.arrays import strings
from bowspark.features.counts import count_terms
from bowspark.features.text_hashes import exact_hashes
from bowspark.settings import Settings, TextSettings
from bowspark.settings.schema import SKLEARN_PATTERN
from bowspark.text import ngrams, pieces, stemming
from bowspark.text.analyzer import analyze, is_piecewise
from bowspark.text.numbering import numbered
from bowspark.text.ordering import sorted_distinct, taken
from bowspark.text.splitting import kept_in_pieces, words_of_few_pieces
from bowspark.text.word_rules import word_rules
from tests.text import reference

AWKWARD = [
    *" \n\t\0.,'’´-_<=7",
    *"aInNtTyYΣςİıßǅéÉя'п한ー我猫のไม่कि™½ﬁ\u0301\u0338\u0307\u200b\u200d\xad\xa0😀",
    *["don't", "running ", "the ", "eightchr", "ninechars", "universities", "п'ять", "ΟΔΟΣ.Α"],
    *["+", "#", "C++", " c#", "++", "🇩", "🇪", "👍🏽", "❤️", "©", "٣", "to ", " dying "],
]
# Not the newest scripts: there, the Unicode tables of our libraries may differ.
CHARACTERS = st.characters(codec="utf-8").filter(lambda c: unicodedata.category(c) != "Cn")
TEXTS = st.lists(
    st.lists(st.sampled_from(AWKWARD) | CHARACTERS, max_size=25).map("".join),
    max_size=8,
)
SETTINGS = st.builds(
    TextSettings,
    language=st.sampled_from(
        ["english", "english", "none", *SnowballStemmer.languages[:10], "russian"]
    ),
    lowercase=st.booleans(),
    token_pattern=st.sampled_from(
        [
            None,
            None,
            None,
            SKLEARN_PATTERN,
            r"\S+",
            r"[^.]+",
            r"^\w+|\b[^\W\d]+\b",
            r"(?i)[a-n]+(?:'t)?",
            r"\w+(?= )",
            r"\w*",
            r"\b\d*",
            r"(\w)\w*",
        ]
    ),
    punctuation=st.booleans(),
    symbols=st.booleans(),
    strip=st.sampled_from([(), (), ("accents",), ("numbers",)]),
    min_length=st.integers(0, 3),
    max_length=st.sampled_from([0, 8, 255]),
    stop_words=st.sampled_from(["default", "long", "none", ("É", "我", "don’t")]),
    stemmer=st.sampled_from(["snowball", "porter", "none"]),
    ngrams=st.sampled_from([(1, 1), (1, 1), (1, 2), (2, 3)]),
)

DEFAULT = replace(Settings().text, language="english")


@settings(max_examples=1500)
@given(TEXTS, SETTINGS)
def test_a_batch_equals_one_document_at_a_time(texts, text_settings):
    expected = [reference.terms(text, text_settings) for text in texts]
    assert analyze(strings(texts), text_settings).to_lists() == expected

    counts = count_terms(strings(texts), text_settings)
    names = counts.terms.to_pylist()
    assert names == sorted(set(names))
    assert counts.matrix.has_canonical_format
    bags = [dict(zip((names[i] for i in r.indices), r.data, strict=True)) for r in counts.matrix]
    assert bags == [Counter(row) for row in expected]


@given(TEXTS, st.integers(0, 3))
def test_slices_chunks_and_a_full_memo_change_nothing(texts, skipped):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "_CHUNK_BYTES", 7)
        patch.setattr(stemming, "_FEW", 0)
        patch.setattr(stemming, "_MOST_REMEMBERED", 20)
        found = analyze(strings(texts)[skipped:], DEFAULT).to_lists()
    assert found == [reference.terms(text, DEFAULT) for text in texts[skipped:]]


@pytest.mark.parametrize("name", ["20newsgroups", "sms", "sib200-hindi", "sib200-chinese"])
def test_real_text_equals_the_reference(corpora, name):
    texts = pq.read_table(corpora / name / "test.parquet")["text"].to_pylist()[:200]
    expected = [reference.terms(text, DEFAULT) for text in texts]
    assert analyze(strings(texts), DEFAULT).to_lists() == expected


def test_long_pieces_that_begin_alike_stay_apart():
    words = ["a" * n + end for n in range(40) for end in ("", "b", "ba", "é") if n or end]
    found = pieces.split_pieces(strings([" ".join(words)] * 2), lowercase=True)
    assert found.to_lists() == [words] * 2
    assert found.dictionary.to_pylist() == words


@given(st.lists(st.none() | st.lists(st.sampled_from(["a", "\0", "é", "sevenof"])).map("".join)))
def test_sorting_by_leading_bytes_equals_pythons(values):
    distinct, places = sorted_distinct(strings(values))
    expected = sorted(set(values) - {None})
    assert distinct.to_pylist() == expected
    assert places.tolist() == [-1 if v is None else expected.index(v) for v in values]


@given(st.lists(st.text(max_size=50)), st.integers(0, 2))
def test_exact_hashes_are_murmurs(texts, skipped):
    expected = [mmh3.hash64(text, signed=False)[0] for text in texts[skipped:]]
    assert exact_hashes(strings(texts)[skipped:]).tolist() == expected


@given(TEXTS)
def test_ngrams_are_the_same_when_they_are_numbered_by_sorting(texts):
    text_settings = replace(DEFAULT, ngrams=(1, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "_MOST_HASHED_KEYS", -1)
        found = analyze(strings(texts), text_settings)
    assert found.to_lists() == [reference.terms(text, text_settings) for text in texts]
    assert found.dictionary.to_pylist() == sorted(found.dictionary.to_pylist())


# They differ only in zeros at the end, or around the sixteen bytes that make a key.
ALIKE = st.tuples(st.integers(0, 33), st.text("\0aé", max_size=3)).map(lambda p: "a" * p[0] + p[1])


@given(st.lists(ALIKE, max_size=200))
def test_numbering_and_taking_strings_equal_arrows(values):
    given_values = strings(["cut", *values])[1:]
    distinct, places = numbered(given_values)
    assert distinct == given_values.unique()
    assert taken(distinct, places) == given_values


@settings(max_examples=500)
@given(TEXTS, SETTINGS.map(lambda drawn: replace(drawn, ngrams=(1, 1))))
def test_a_few_pieces_give_the_terms_of_a_batch(texts, text_settings):
    texts = [text for text in texts if is_piecewise(text_settings, text.isascii())]
    cut = pieces.split_pieces(
        strings(texts), lowercase=text_settings.lowercase, keep=kept_in_pieces(text_settings)
    )
    words = words_of_few_pieces(cut.dictionary.to_pylist(), text_settings)
    terms = word_rules(text_settings).few_terms(word for own in words.values() for word in own)
    found = [[terms[w] for p in row for w in words[p] if w in terms] for row in cut.to_lists()]
    assert found == analyze(strings(texts), text_settings).to_lists()
