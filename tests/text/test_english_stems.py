"""The compiled English stemmer must give NLTK's stem for every word."""

import random
from itertools import product

from nltk.stem.snowball import EnglishStemmer

from bowspark.arrays import strings
from bowspark.settings import TextSettings
from bowspark.text.stemming import column_stemmer

NLTK = EnglishStemmer()
# Taken from NLTK, so that a rule or an exception that it gains is tried too.
SUFFIXES = [s for name, own in vars(EnglishStemmer).items() if "suffixes" in name for s in own]
EXCEPTIONS = list(vars(EnglishStemmer)["_EnglishStemmer__special_words"])
STARTS = ["", "a", "b", "y", "ab", "hop", "bow", "Say", "real", "relat", "gener", "commun", "arsen"]


def differences(words):
    stems = column_stemmer(TextSettings(language="english"))(strings(words)).to_pylist()
    return [(w, stem) for w, stem in zip(words, stems, strict=True) if stem != NLTK.stem(w)]


def test_any_two_suffixes_after_stems_of_each_shape():
    parts = product(STARTS, ["", "at", "bl", "iz", "tt", *SUFFIXES], ["", "y", *SUFFIXES])
    assert differences(list(map("".join, parts))) == []


def test_every_short_word_of_the_letters_that_rules_name():
    words = ["".join(w) for n in range(1, 5) for w in product("aeiydlstw1", repeat=n)]
    assert differences([*words, *EXCEPTIONS, *map(str.upper, EXCEPTIONS), "don't", "cafés"]) == []


def test_random_chains_of_letters_and_suffixes():
    rng, parts = random.Random(0), [*"abcdefghijklmnopqrstuvwxyzY7", *STARTS, *SUFFIXES]
    words = ["".join(rng.choices(parts, k=rng.randint(1, 6))) for _ in range(50_000)]
    assert differences(words) == []
