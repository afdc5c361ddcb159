"""Which real words a run may keep for its stems, and which it shows."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bowspark import load
from bowspark.arrays import strings, table_from_bytes, table_to_bytes
from bowspark.features import spellings
from bowspark.features.counts import count_terms
from bowspark.features.in_memory import fit_vocabulary
from bowspark.features.spellings import Spellings
from bowspark.features.sums import Sums
from bowspark.settings import TextSettings, VocabularySettings
from tests.calling import sets
from tests.lakes import current, snapshot, write

TEXTS = [
    "study weddings Hastings 4711 studying studying studying studying",
    "study weddings",
    "study weddings sailed",
    "sailed",
]


def kept_words(batches, text=None, **cuts):
    settings, text = VocabularySettings(**cuts), text or TextSettings()
    parts = [count_terms(strings(texts), text, 100) for texts in batches]
    totals = Sums(pa.concat_tables([counts.spellings for counts in parts]), ["term"]).table()
    kept = Spellings.of(totals).within(fit_vocabulary(parts, settings).terms, settings)
    return sorted(kept.table["word"].to_pylist())


@pytest.mark.parametrize("batches", [[TEXTS], [[text] for text in TEXTS]])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, ["4711", "hastings", "sailed", "studying", "weddings"]),
        ({"min_docs": 2}, ["sailed", "study", "weddings"]),
        ({"min_docs": 3}, ["study", "weddings"]),
        ({"max_terms": 1}, ["studying"]),
        ({"max_doc_share": 0.5, "min_docs": 2}, ["sailed"]),
        ({"hash_buckets": 8}, []),
        ({"terms": ("hast", "sail"), "min_docs": 2}, ["sailed"]),
        ({"text": TextSettings(ngrams=(2, 2)), "min_docs": 2}, ["study", "weddings"]),
    ],
)
def test_only_common_words_of_the_vocabulary_are_kept(batches, options, words):
    assert kept_words(batches, **options) == words


def test_a_sample_never_overstates_the_rows_of_a_word(monkeypatch):
    monkeypatch.setattr(spellings, "_SAMPLED_PIECES", 100)
    texts = ["studying " * 500, *(f"study code{n}" for n in range(200))]
    assert [w for w in kept_words([texts], min_docs=2) if w.startswith("stud")] == ["study"]


def test_rows_that_are_left_out_take_their_words_along():
    counts = count_terms(strings(TEXTS), TextSettings(), 100)
    stored = table_from_bytes(table_to_bytes(counts.spellings))
    left = spellings.spellings_in_rows(stored, np.array([False, True, True, True]))
    left = Spellings.of(spellings.spellings_in_rows(left, np.array([False, True, True]))).table
    rows_of = dict(zip(left["word"].to_pylist(), left["doc_count"].to_pylist(), strict=True))
    assert rows_of == {"sailed": 2, "study": 1, "weddings": 1, "4711": 0}


def test_a_text_is_explained_in_its_own_words():
    vocabulary = fit_vocabulary([count_terms(strings(TEXTS), TextSettings())], VocabularySettings())
    columns = vocabulary.columns(strings(["studi", "wed"]))
    own = vocabulary.spelled_as_in("Studies of a wedding", TextSettings())
    assert own.words(columns) == ["studies", "wedding"]


def test_a_character_ngram_is_not_taken_for_a_stem(bowspark, tmp_path, out):
    texts = ["wedding cake", "wedding bells", "swallowed keel", "masts rigging"]
    data = write(tmp_path / "a.parquet", text=texts, label=["a", "a", "b", "b"])
    options = sets(text__char_ngrams=[3, 3], text__char_with_words="true")
    bowspark.train(data, out, "--holdout", 0, *options)
    shown = [word.word for word in load(out).explain("swallowed").words]
    assert shown == ["swallowed"]
    hits = bowspark.call("search", out, "swallowed", "--json")
    assert '"wed"' in hits.out
    assert "wedding" not in hits.out


def stored_words(out):
    return sorted(pq.read_table(current(out) / "model/words.parquet")["word"].to_pylist())


def test_a_run_holds_no_rare_word(bowspark, tmp_path, out):
    data = write(tmp_path / "a.parquet", text=TEXTS, label=["a", "a", "b", "b"])
    bowspark.train(data, out, "--holdout", 0, *sets(vocabulary__min_docs=2))
    assert stored_words(out) == ["sailed", "study", "weddings"]
    for content in snapshot(current(out)).values():
        assert not any(word in content for word in (b"hastings", b"studying"))


def test_a_run_holds_no_word_of_rows_that_it_did_not_train_on(bowspark, tmp_path, out):
    texts = ["study", "sailed", "studying studying", "studying Hastings"]
    data = write(tmp_path / "a.parquet", text=texts, label=["a", "b", None, None])
    bowspark.train(data, out, "--holdout", 0)
    assert stored_words(out) == ["sailed", "study"]


def test_explain_and_search_show_the_words_of_the_text(embedded, tmp_path, out):
    texts = ["study study", "study hard", "sailed", "keel"]
    data = write(tmp_path / "a.parquet", text=texts, label=["a", "a", "b", "b"])
    embedded.train(data, out, "--holdout", 0)
    assert [word.word for word in load(out).explain("studying").words] == ["studying"]
    assert '"studying"' in embedded.call("search", out, "studying", "--json").out
