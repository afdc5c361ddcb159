import pytest

import bowspark
from tests.lakes import SHARED_WORDS, TOPICS, made_up_rows

CHARACTERS = {"char_ngrams": [2, 5], "engine": "embedded"}
KINDS = {
    "with words": CHARACTERS | {"char_with_words": True},
    "with pairs": CHARACTERS | {"char_with_words": True, "ngrams": [1, 2], "punctuation": True},
    "alone": CHARACTERS,
    "across words": CHARACTERS | {"char_span": "text"},
    "hashed": CHARACTERS | {"hash_buckets": 2**16},
}


@pytest.mark.parametrize("kind", KINDS)
def test_character_ngrams_add_up_into_the_words_of_the_text(kind):
    model = bowspark.train(made_up_rows(300), **KINDS[kind]).model
    found = model.explain("Simmering garlic, people:  simmering (today)!")
    assert found.prediction == "cooking"
    assert [word.word for word in found.words[:2]] == ["simmering", "garlic"]
    assert {word.word for word in found.words[2:]} == {"people", "today"}
    assert found.base + sum(word.contribution for word in found.words) == pytest.approx(found.score)
    assert model.explain("").words == []


def test_a_script_without_spaces_keeps_its_ngrams():
    model = bowspark.train(made_up_rows(300), **KINDS["with words"]).model
    found = model.explain("東京の garlic")
    assert {"東京", "garlic"} <= {word.word for word in found.words}
    assert found.base + sum(word.contribution for word in found.words) == pytest.approx(found.score)


def test_whole_words_mark_the_classes_of_a_model_of_character_ngrams():
    model = bowspark.train(made_up_rows(300), **KINDS["with words"]).model
    for marks in model.class_words(3):
        assert len(set(marks.words)) == 3
        assert set(marks.words) <= set(f"{TOPICS[marks.label]} {SHARED_WORDS}".split())


def test_the_longest_parts_of_words_mark_the_classes_where_no_word_is_a_term():
    rows = [row | {"text": f"ok {row['text']} uk"} for row in made_up_rows(300)]
    for marks in bowspark.train(rows, **KINDS["alone"]).model.class_words(3):
        assert [len(term) for term in marks.terms] == [5, 5, 5]
        for term, word in zip(marks.terms, marks.words, strict=True):
            assert term in f" {TOPICS[marks.label]} "
            assert word.strip("…") == term.strip()
            assert (word[0] == "…", word[-1] == "…") == (term[0] != " ", term[-1] != " ")
