"""Results are short at a prompt, and can open what their job wrote, wherever that is."""

import pickle

import pytest

import bowspark
from bowspark.engines.driver_files import Storage
from tests.lakes import made_up_rows

ROWS = made_up_rows(120)


def test_reprs_are_short_however_many_classes_there_are(out, tmp_path):
    rows = [(f"word{n % 60} code{n}", f"class {n % 60}") for n in range(900)]
    run = bowspark.train(rows, out)
    results = [run, run.metrics, bowspark.evaluate(run, rows), bowspark.predict(run, rows)]
    results += [bowspark.audit(rows), bowspark.export_model(run, tmp_path / "exported")]
    results += [bowspark.ingest(ROWS, tmp_path / "lake"), bowspark.erase(tmp_path / "lake", "0-1")]
    assert [repr(result) for result in results if len(repr(result)) > 600] == []
    assert "and 56 more], metrics=Metrics(rows=" in repr(run)


def test_on_a_filesystem_that_only_hadoop_reaches(spark, tmp_path):
    folder = f"viewfs://lake/mount/{tmp_path.name}"
    (tmp_path / "bare.toml").write_text("text.stemmer = 'none'")
    run = bowspark.train(ROWS, f"{folder}/model", config=f"{folder}/bare.toml")
    assert run.run.startswith(folder)
    assert "tides" in pickle.loads(pickle.dumps(run)).model.vocabulary
    assert run.vectors().matrix.shape == (120, run.terms)
    assert bowspark.load(f"{folder}/model").predict(["tides"]) == ["sailing"]
    days = bowspark.ingest([row | {"day": 1} for row in ROWS], tmp_path / "lake", "day").out
    predicted = bowspark.predict(run, days, f"{folder}/predicted").to_pandas()
    assert (len(predicted), set(predicted["day"])) == (120, {1})


@pytest.mark.parametrize(
    ("path", "url"),
    [
        ("s3://b/m/runs/1", "s3a://key:secret@b/m/runs/1?region=x"),
        ("s3://b/m", "s3a://key:secret@b/m?region=x"),
        ("s3://b/more", "s3://b/more"),
    ],
)
def test_a_result_is_reached_with_the_options_of_its_url(path, url):
    storage = Storage(urls={"s3://b/m": "s3a://key:secret@b/m/?region=x"})
    assert storage.url_of(path) == url
    assert "secret" not in repr(storage)
