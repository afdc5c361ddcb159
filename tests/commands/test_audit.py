import csv

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.naive_bayes import MultinomialNB

import bowspark as library
from bowspark.features.text_hashes import text_hashes
from bowspark.pipeline.cross_fit import fold_numbers
from bowspark.text.decoding import as_texts
from tests.calling import sets
from tests.lakes import TOPICS, made_up_rows, read, snapshot, write, write_days

ODD_ROWS = [
    {"id": "wrong", "text": "anchors rigging harbour keel masts knots", "label": "cooking"},
    {"id": "wrong again", "text": "Anchors rigging harbour keel masts knots", "label": "cooking"},
    {"id": "unsure", "text": "garlic anchors", "label": None},
    {"id": "sure", "text": "garlic butter broth onions", "label": None},
    {"id": "blank", "text": None, "label": "weather"},
]


@pytest.fixture
def untidy(tmp_path):
    return write_days(tmp_path / "untidy", made_up_rows(300) + ODD_ROWS)


def test_each_row_is_scored_as_scikit_learn_does_without_its_fold(bowspark, untidy, out):
    fixed = sets(model__classifier="multinomial", model__smoothing=0.5, model__calibrate="false")
    result = bowspark.json("audit", untidy, "--out", out, "--keep", "text", *fixed)
    rows = [row for row in read(out) if row["text"]]
    texts, labels = [row["text"] for row in rows], np.array([row["label"] for row in rows])
    vectors = library.train(untidy, holdout=0).model.transform([*texts, ""])
    labels = np.append(labels, "weather")
    folds = fold_numbers(text_hashes(as_texts([*texts, ""])), result["folds"])
    folds[labels == None] = -1  # noqa: E711
    for fold in np.unique(folds[:-1]):
        others, own = (folds != fold) & (folds >= 0), np.flatnonzero(folds[:-1] == fold)
        known = vectors[others].getnnz(axis=0) > 0
        sizes = np.unique(labels[others], return_counts=True)[1] + 0.5
        oracle = MultinomialNB(alpha=0.5, class_prior=sizes / sizes.sum())
        oracle.fit(vectors[others][:, known], labels[others].astype(str))
        shares = oracle.predict_proba(vectors[own][:, known])
        assert [rows[n]["prediction"] for n in own] == oracle.classes_[shares.argmax(1)].tolist()
        assert [rows[n]["probability"] for n in own] == pytest.approx(shares.max(axis=1))
    differing = [row for row in rows if row["label"] not in (None, row["prediction"])]
    assert result["disagreements"] == len(differing)
    assert {row["folder"] for row in rows} == {"day=1", "day=2", "day=3"}
    assert not [file for file in (out / "_staging").rglob("*") if file.is_file()]


@pytest.mark.parametrize(
    "options", [[], ["--preset", "accurate"], sets(model__classifier="forest")]
)
def test_wrong_labels_and_unsure_rows_lead_the_rankings(embedded, untidy, tmp_path, options):
    result = embedded.json("audit", untidy, "--out", tmp_path / "a.csv", *options)
    assert {row["id"] for row in result["likely_wrong"][:2]} == {"wrong", "wrong again"}
    assert [row["id"] for row in result["worth_labelling"]][:1] == ["unsure"]
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert list(rows[0]) == ["id", "label", "prediction", "probability", "doubt", "day"]
    assert [row["id"] for row in rows[-2:]] == ["unsure", "sure"]
    doubts = [float(row["doubt"]) for row in rows[:-2]]
    assert doubts == sorted(doubts, reverse=True)
    (blank,) = (row for row in rows if row["id"] == "blank")
    assert (blank["prediction"], blank["doubt"]) == ("", "0")


def test_a_missing_and_a_needless_label_among_several(bowspark, tmp_path, out):
    rng = np.random.default_rng(0)
    lists = [[t for t in TOPICS if rng.random() < 0.4] for _ in range(300)] + [list(TOPICS)] * 3
    texts = [" ".join(rng.choice(TOPICS[t].split()[:4]) for t in own * 3) + " day" for own in lists]
    lists[-3:], texts[-2] = [["cooking", "sailing"], ["weather"], None], "onions anchors day"
    data = write(tmp_path / "d.parquet", id=list(range(303)), text=texts, label=lists)
    result = bowspark.json("audit", data, "--out", out)
    assert {row["id"] for row in result["likely_wrong"][:2]} == {300, 301}
    rows = read(out)
    assert sorted(rows[-1]["prediction"]) == sorted(TOPICS)
    differing = [row for row in rows[:-1] if set(row["label"]) != set(row["prediction"])]
    assert result["disagreements"] == len(differing)


def test_lists_of_one_label_are_audited_as_labels():
    rows = [row | {"label": [row["label"]]} for row in made_up_rows(100) + ODD_ROWS[:1]]
    assert library.audit(rows).likely_wrong[0].id == "wrong"


def test_an_audit_replaces_only_an_audit_of_the_same_input(embedded, untidy, lake, out):
    shown = embedded.call("audit", untidy, "--out", out).out
    header, *lines = shown.partition("\n\n")[0].splitlines()
    assert header.startswith("likely wrong")
    assert all(line.split()[-3] != line.split()[-2] for line in lines)
    write(untidy / "day=4/part.parquet", made_up_rows(10, seed=1))
    embedded.json("audit", untidy, "--out", out)
    assert len(read(out)) == 315
    before = snapshot(out)
    assert "--overwrite" in embedded.refusal("audit", lake, "--out", out)
    assert snapshot(out) == before
    embedded.json("audit", lake, "--out", out, "--overwrite")
    assert len(read(out)) == 300


@pytest.mark.parametrize("labels", [["a", "a"], ["a", "b"], [1, 2, None]], ids=str)
def test_a_handful_of_rows(labels):
    rows = list(zip(["tea", "figs", "tea figs"], labels, strict=False))
    found = library.audit(rows).to_pandas()
    assert len(found) == len(labels)
    assert found["doubt"].between(0, 1).all()


@pytest.mark.parametrize("classifier", ["nb", "svm"])
def test_copies_of_one_text_cannot_be_audited(classifier):
    with pytest.raises(library.InputError, match="too few different"):
        library.audit([("tea", "a"), ("Tea", "b")], classifier=classifier)


def test_flipped_labels_of_a_real_corpus_come_first(corpora):
    frame = pq.read_table(corpora / "banking77/train.parquet").to_pandas()
    rng, classes = np.random.default_rng(0), sorted(set(frame["label"]))
    flipped = rng.choice(len(frame), len(frame) * 3 // 100, replace=False)
    for row in flipped:
        frame.loc[row, "label"] = rng.choice([c for c in classes if c != frame["label"][row]])
    top = library.audit(frame).to_pandas()["id"][: len(flipped)]
    assert top.isin(frame["id"][flipped]).mean() >= 0.85
