import random

import numpy as np
import pyarrow.parquet as pq
import pytest

import bowspark as library
from bowspark.models.contest import Standing, on_shared_rows
from bowspark.models.objective import Judgement, Validation
from tests.calling import sets
from tests.lakes import current, made_up_rows, write


def on_test_rows(corpora, name, **options):
    data = corpora / name
    return library.train(
        data / "train.parquet", test=data / "test.parquet", vectors=False, **options
    )


@pytest.mark.parametrize(
    ("name", "chosen", "floor"),
    [
        ("banking77", "scaled_svm", 0.90),
        ("tweet-emotion", "scaled_svm", 0.715),
        ("sib200-german", "complement", 0.66),
    ],
)
def test_the_preset_accurate_chooses_by_validation(corpora, name, chosen, floor):
    result = on_test_rows(corpora, name, preset="accurate")
    assert result.classifier["name"] == chosen
    assert result.metrics.accuracy >= floor
    assert any("that of Naive Bayes" in note for note in result.notes)


def test_out_of_fold_scores_calibrate_a_model_of_word_pairs(corpora):
    assert on_test_rows(corpora, "dbpedia3", preset="accurate").metrics.calibration_error < 0.02


def test_the_preset_gives_one_model_on_every_engine(bowspark, lake, out):
    result = bowspark.train(lake, out, "--preset", "accurate", "--metric", "macro_f1")
    expected = library.train(lake, preset="accurate", metric="macro_f1")
    assert result["classifier"] == expected.classifier
    assert any("the macro-F1 of the SVM" in note for note in result["notes"])
    assert library.load(out).classifier.scorer.weights == pytest.approx(
        expected.model.classifier.scorer.weights, abs=1e-5
    )


def test_ngram_weight_scales_the_idf_of_word_pairs_alone():
    def idf(weight):
        text = {"ngrams": [1, 2], "char_ngrams": [3, 3], "char_with_words": True}
        settings = {"text": text, "weighting.ngram_weight": weight}
        vectorizer = library.vectorize(["red fox", "red hen"], settings=settings).model.vectorizer
        return dict(zip(vectorizer.vocabulary.terms.to_pylist(), vectorizer.idf, strict=True))

    plain, lighter = idf(1), idf(0.25)
    changed = {term: lighter[term] / plain[term] for term in plain if lighter[term] != plain[term]}
    assert changed == {"red fox": 0.25, "red hen": 0.25}
    assert " re" in plain


def test_a_lead_is_judged_by_the_rows_on_which_two_models_differ():
    def standing(wrong_rows):
        is_right = ~np.isin(np.arange(1_000), wrong_rows)
        share = is_right.mean()
        return Standing(Judgement(share, (share * (1 - share) / 1_000) ** 0.5), is_right)

    behind = standing(range(100))
    assert standing(range(94)).leads(behind, 2)  # It mends 6 mistakes and makes no new one.
    assert not standing(range(500, 594)).leads(behind, 1)
    assert not behind.leads(behind, 0)


def test_shared_rows_pair_up_by_text_and_class():
    first = Validation(np.arange(8.0).reshape(4, 2), np.array([0, 1, 0, 0]))
    second = Validation(-np.arange(6.0).reshape(3, 2), np.array([0, 1, 1]))
    hashes = np.array([10, 10, 20, 30], np.uint64), np.array([20, 10, 40], np.uint64)
    ours, theirs = on_shared_rows(first, hashes[0], second, hashes[1])
    assert (ours.scores[:, 0].tolist(), theirs.scores[:, 0].tolist()) == ([2, 4], [-2, 0])
    assert (ours.classes.tolist(), ours.weights.tolist()) == ([1, 0], [1, 3])


def test_tuning_keeps_the_simple_model_where_others_lead_only_by_noise():
    """Naive Bayes is the true model of these rows, so a rival can win only by chance."""
    words, overtaken = [f"{a}{b}x" for a in "bcdfgh" for b in "aeiou"], []
    for rng in map(random.Random, range(5)):
        odds = [[rng.random() + 0.5 for _ in words] for _ in range(2)]
        texts = [" ".join(rng.choices(words, odds[n % 2], k=10)) for n in range(1_000)]
        winner, *others = library.train(texts, labels=[0, 1] * 500, tune=True).leaderboard
        if winner.changes.get("model.smoothing") and "text.ngrams" not in winner.changes:
            overtaken.append(max(place.score for place in others) > winner.score)
    assert len(overtaken) >= 4
    assert any(overtaken)


def test_tuning_is_steered_by_the_metric_and_names_it(embedded, corpora, tmp_path, out):
    rows = pq.read_table(corpora / "sms/train.parquet").to_pylist()[:1_000]
    options = ["--tune", "--metric", "f1", "--positive", "spam"]
    places = embedded.train(write(tmp_path / "d.parquet", rows), out, *options)["leaderboard"]
    assert {place["metric"] for place in places} == {"f1"}
    scores = [place["score"] for place in places[1:]]
    assert scores == sorted(scores, reverse=True)
    assert all(0.7 < place["score"] < place["accuracy"] for place in places)
    assert "<th>F1<th>validated on" in (current(out) / "report.html").read_text()


def test_tuning_of_several_labels_a_row_tries_only_linear_models():
    pairs = zip(made_up_rows(300), made_up_rows(300, seed=1), strict=True)
    rows = [
        {"text": f"{a['text']} {b['text']}", "label": sorted({a["label"], b["label"]})}
        for a, b in pairs
    ]
    result = library.train(rows, tune=True)
    assert len(result.leaderboard) > 3
    assert {(p.metric, p.accuracy) for p in result.leaderboard} == {("micro_f1", None)}
    assert result.classifier["name"].endswith("svm")
    assert result.metrics.micro_f1 > 0.7


@pytest.mark.parametrize("name", ["auto", "bernoulli", "forest", "logistic"])
def test_tuning_keeps_to_the_classifier_that_was_given(embedded, lake, out, name):
    result = embedded.train(lake, out, "--tune", *sets(model__classifier=name, model__trees=3))
    allowed = {"multinomial", "complement", "scaled_svm", "svm"} if name == "auto" else {name}
    tried = {place["changes"].get("model.classifier", name) for place in result["leaderboard"]}
    assert result["classifier"]["name"] in tried <= allowed
