import os
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC, LinearSVR

import bowspark as library
from bowspark import load
from bowspark.models import solvers
from bowspark.models.examples import Examples, one_hot
from bowspark.models.folds import Folds, scored_fold
from bowspark.models.solvers import Problem, ShardFits, fit_linear
from bowspark.pipeline import solve
from bowspark.settings import ModelSettings
from tests.calling import ROOT, environment, process, sets
from tests.lakes import made_up_rows, write

LINEAR = ["svm", "nbsvm", "scaled_svm", "logistic", "perceptron", "ridge", "median"]


def examples(classes, seed=0, terms=400, own=0.5, noise=0.0):
    """Each row has 8 terms, of which about `own` are among the 20 of its class."""
    rng, rows = np.random.default_rng(seed), len(classes)
    typical = classes[:, None] * 20 + rng.integers(20, size=(rows, 8))
    columns = np.where(rng.random((rows, 8)) < own, typical, rng.integers(terms, size=(rows, 8)))
    cells = (np.ones(rows * 8), (np.repeat(np.arange(rows), 8), columns.ravel()))
    vectors = normalize(sparse.csr_matrix(cells, (rows, terms)))
    given = np.where(rng.random(rows) < noise, rng.permutation(classes), classes)
    hashes = rng.integers(2**64, size=rows, dtype=np.uint64)
    return Examples.of(vectors, one_hot(given, classes.max() + 1), hashes)


def problem(name="svm", classes=2, **settings):
    return Problem(ModelSettings(name, **settings), np.ones(classes))


def accuracy(scorer, rows):
    return (scorer.scores(rows.vectors).argmax(axis=1) == rows.classes).mean()


def with_bias(vectors):
    """Our bias is regularised like any weight, as liblinear's is."""
    return sparse.hstack([vectors, np.ones((vectors.shape[0], 1))], format="csr", dtype=float)


@pytest.fixture
def converging(monkeypatch):
    monkeypatch.setattr(solvers, "_CONVERGED", 0)
    monkeypatch.setattr(solvers, "_MOST_PASSES", 1_000)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("svm", LinearSVC(C=0.5, tol=1e-8, fit_intercept=False)),
        ("logistic", LogisticRegression(C=10, tol=1e-10, max_iter=999, fit_intercept=False)),
        ("ridge", Ridge(alpha=2, tol=1e-10, fit_intercept=False)),
        ("median", LinearSVR(C=0.25, tol=1e-6, max_iter=10**5, fit_intercept=False)),
    ],
)
def test_weights_equal_scikit_learns(converging, name, theirs):
    rows = examples(np.arange(300) % 2, noise=0.2)
    rows = replace(rows, weights=np.random.default_rng(0).uniform(0.5, 4, 300))
    weighted = replace(problem(name, strength=2), class_weights=np.array([1, 2.5]))
    ours = fit_linear(weighted, rows)
    costs = rows.weights * weighted.class_weights[rows.classes]
    theirs.fit(with_bias(rows.vectors), 2 * rows.classes - 1, sample_weight=costs)
    assert np.append(ours.weights[:, 1], ours.bias[1]) == pytest.approx(
        theirs.coef_.ravel(), abs=0.01
    )
    assert not ours.weights[:, 0].any()


@pytest.mark.parametrize("name", ["svm", "scaled_svm", "ridge"])
def test_all_classes_at_once_equal_each_alone(converging, name):
    rows = examples(np.arange(400) % 5, noise=0.1)
    rows = replace(rows, targets=sparse.csr_matrix(np.triu(np.ones((5, 5)), 2)[rows.classes]))
    weights = np.array([1, 1, 3.0, 1, 0.5])
    settings = ModelSettings(name, multi_label=True)
    together = fit_linear(Problem(settings, weights), rows).scores(rows.vectors)
    for column in range(5):
        own = replace(rows, targets=rows.targets[:, [column]])
        alone = fit_linear(Problem(settings, weights[[column]]), own).scores(rows.vectors)
        assert together[:, column] == pytest.approx(alone[:, 0], abs=0.01)


def test_nbsvm_is_an_svm_on_terms_scaled_by_their_ratios(converging):
    rows = examples(np.arange(300) % 2, terms=60, noise=0.2)
    outside, inside = (1 + rows.vectors[rows.classes == c].getnnz(axis=0) for c in (0, 1))
    ratios = np.log(inside / inside.sum()) - np.log(outside / outside.sum())
    ours = fit_linear(replace(problem("nbsvm"), ratio_sizes=np.ones(60)), rows)
    theirs = LinearSVC(tol=1e-8, fit_intercept=False)
    theirs.fit(with_bias(rows.vectors.multiply(ratios)), rows.classes)
    assert ours.weights[:, 1] == pytest.approx(theirs.coef_[0, :-1] * ratios, abs=0.01)


@pytest.mark.parametrize("name", LINEAR)
def test_merged_shards_are_as_good_as_one_fit_and_keep_a_rare_class(name):
    classes = np.append(np.arange(6_000) % 4, [4] * 24)
    rows, test = examples(classes), examples(np.arange(2_000) % 5, seed=1)
    own = replace(problem(name, 5), ratio_sizes=np.ones(400) if name == "nbsvm" else None)
    shards = rows.text_hashes % np.uint64(12)
    shards[classes == 4] %= np.uint64(2)  # Ten of the shards lack the rare class.
    fits = ShardFits.of(own, rows.filter(shards == 0))
    for number in range(1, 12):
        fits = fits.merge(ShardFits.of(own, rows.filter(shards == number)))
    merged, whole = fits.scorer(own), fit_linear(own, rows)
    assert fits.scores(own, test.vectors) == pytest.approx(merged.scores(test.vectors))
    for part, allowed in ((test.classes < 4, 0.015), (test.classes == 4, 0.15)):
        assert accuracy(merged, test.filter(part)) >= accuracy(whole, test.filter(part)) - allowed


def test_few_passes_over_noisy_labels_come_close_to_many(monkeypatch):
    rows, test = (examples(np.arange(20_000) % 3, seed, own=0.3, noise=0.5) for seed in (0, 1))
    many = accuracy(fit_linear(problem(classes=3), rows), test)
    monkeypatch.setattr(solvers, "_WORK_FOR_MORE_PASSES", 0)
    assert accuracy(fit_linear(problem(classes=3), rows), test) > many - 0.01


def test_duplicates_become_one_row_in_an_order_that_no_layout_changes():
    rows = examples(np.arange(50) % 3)
    relabelled = replace(rows.filter(np.arange(5)), targets=one_hot((rows.classes[:5] + 1) % 3, 3))
    every = Examples.joined([rows, rows.filter(np.arange(10)), relabelled])
    first, second = (
        every.filter(np.random.default_rng(seed).permutation(65)).distinct() for seed in (0, 1)
    )
    assert np.bincount(first.copies).tolist() == [0, 45, 10]
    assert first.classes.tolist() == second.classes.tolist()
    assert (first.vectors != second.vectors).nnz == 0


def test_folds_take_every_row_of_a_small_corpus_and_top_up_a_rare_class():
    small = examples(np.arange(500) % 2)
    assert set(Folds.of(5, 500, np.array([250, 250])).numbers(small)) == set(range(5))
    rows = examples(np.append(np.zeros(19_500, int), [1] * 500))
    fold = Folds.of(1, 20_000, np.array([19_500, 500]), most_rows=1_000)
    held = rows.filter(fold.numbers(rows) == 0)
    assert np.bincount(held.classes) == pytest.approx([975, 100], rel=0.2)
    weights = fold.scored(held, np.zeros((len(held), 2))).weights
    assert np.average(held.classes, weights=weights) == pytest.approx(0.025, rel=0.25)


def test_a_folds_own_terms_do_not_shrink_its_scores():
    rows = examples(np.arange(200) % 2)
    padded = normalize(sparse.hstack([rows.vectors, sparse.eye(200)], format="csr"))
    rows, is_held = replace(rows, vectors=padded), np.arange(200) < 40
    held, others, own = rows.filter(is_held), rows.filter(~is_held), replace(problem(), norm="l2")
    as_new = normalize(held.vectors.multiply(others.vectors.getnnz(axis=0) > 0))
    scored = scored_fold(own, Folds.of(5, 200, np.array([100, 100])), held, others)
    assert scored.scores == pytest.approx(fit_linear(own, others).scores(as_new))


@pytest.mark.core_spark
@pytest.mark.parametrize("shard_cells", [2**24, 4_000])
def test_files_sorted_by_label_give_the_model_of_one_file(
    bowspark, embedded, monkeypatch, tmp_path, out, shard_cells
):
    monkeypatch.setattr(solve, "_SHARD_CELLS", shard_cells)
    rows, options = made_up_rows(3_000), sets(model__classifier="svm")
    for label in ("cooking", "sailing", "weather"):
        write(tmp_path / f"d/{label}.parquet", [row for row in rows if row["label"] == label])
    metrics = bowspark.train(tmp_path / "d", out, *options, *sets(spark__partitions=3))["metrics"]
    embedded.train(write(tmp_path / "one.parquet", rows), tmp_path / "one", *options)
    ours, theirs = (load(folder).classifier for folder in (out, tmp_path / "one"))
    assert ours.scorer.weights == pytest.approx(theirs.scorer.weights, abs=1e-4)
    assert ours.temperature == theirs.temperature != 1
    assert metrics["accuracy"] > 0.8
    assert metrics["calibration_error"] < 0.05


@pytest.mark.parametrize("name", ["svm", "auto"])
@pytest.mark.parametrize("shard_cells", [2**24, 10])
def test_rows_without_terms_and_one_text_repeated(monkeypatch, name, shard_cells):
    monkeypatch.setattr(solve, "_SHARD_CELLS", shard_cells)
    texts, labels = ["win cash"] * 90 + ["team lunch", "", " "], ["a"] * 90 + ["b"] * 3
    model = library.train(texts, labels=labels, classifier=name, holdout=0).model
    assert model.predict(["win cash", "team lunch"]) == ["a", "b"]


def test_a_later_run_does_not_load_numba(tmp_path, lake, out):
    script = (
        "import sys, bowspark\n"
        "bowspark.train(sys.argv[1], out=sys.argv[2], preset='accurate').model.predict(['a'])\n"
        "print('numba' in sys.modules)"
    )
    # The first run may have to compile the loops.
    runs = (process(sys.executable, "-c", script, lake, out / name).stdout for name in "ab")
    assert "False\n" in runs


@pytest.mark.parametrize("place", ["zip", "read-only folder"])
def test_the_kernel_runs_where_it_cannot_be_cached(tmp_path, place):
    with zipfile.ZipFile(archive := tmp_path / "code.zip", "w") as code:
        for file in (ROOT / "bowspark").rglob("*.py"):
            code.write(file, file.relative_to(ROOT))
        if place != "zip":  # A file in the folder's place stops root too.
            code.extractall(archive := tmp_path / "code")
            (archive / "bowspark/__pycache__").touch()
    (home := tmp_path / "home").touch()
    script = (
        f"import sys; sys.path.insert(0, {str(archive)!r}); import numpy as np, scipy.sparse as s\n"
        "from bowspark.models import examples as e, solvers as v\n"
        "assert sys.path[0] in v.__file__\n"
        "rows = e.Examples.of(s.eye(2, format='csr'), e.one_hot(np.arange(2), 2), np.arange(2))\n"
        "fitted = v.fit_linear(v.Problem(v.ModelSettings('svm'), np.ones(2)), rows)\n"
        "print(fitted.scores(rows.vectors).argmax(axis=1))"
    )
    nowhere = {name: os.fspath(home) for name in ("HOME", "XDG_CACHE_HOME")}
    assert "[0 1]" in process(sys.executable, "-c", script, env=environment(**nowhere)).stdout
