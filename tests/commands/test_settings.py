import json
import shutil
import sys

import pytest

from bowspark.settings.loading import load_settings, parse_assignment
from tests.calling import COMMAND, ROOT, Bowspark, environment, process, sets
from tests.lakes import current, write


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (sets(text__stemer="porter"), "Did you mean text.stemmer?"),
        (sets(min_docs=2), "Did you mean vocabulary.min_docs?"),
        (sets(text__stemmer="snowbal"), "one of snowball, porter"),
        (sets(vocabulary__min_docs=0.5), "a whole number (at least 1)"),
        (sets(model__smoothing=0), "above 0"),
        (sets(model__smoothing="nan"), "above 0"),
        (sets(text__ngrams=[2, 1]), "backwards"),
        (sets(text__token_pattern="(a"), "not a regular expression"),
        (sets(text__stop_words="nosuch.txt"), "nosuch.txt"),
        (sets(model__classifier="bernoulli", weighting__tf="log"), "0 and 1"),
        (["--set", "text.lowercase"], "has no value"),
        (["--holdout", 20], "below 1"),
        (["--holdout", 0.1, "--test", "t"], "not both"),
        (["--holdout", 0, "--min-accuracy", 0.5], "needs rows"),
        (["--preset", "spacy"], "Choose from"),
        (["--config", "nosuch.toml"], "Cannot read nosuch.toml"),
        (["--where", "day is good"], "Cannot understand"),
        (["--master", "locl"], "no master"),
        (["--hold-out", 0], "--holdout"),
    ],
)
def test_wrong_settings_give_one_message_and_write_nothing(lake, out, options, words):
    message = Bowspark(["--engine", "spark"]).refusal("train", lake, "--out", out, *options)
    assert words in message
    assert message.count("\n") == 1
    assert not out.exists()


def test_wrong_settings_and_columns_fail_before_java_is_looked_for(lake, out):
    train, env = (
        [*COMMAND, "train", lake, "--out", out, "--engine", "spark"],
        environment(JAVA_HOME="/no"),
    )
    assert "text.stemmer" in process(*train, *sets(text__stemer=1), env=env, status=2).stderr
    assert "no column 'body'" in process(*train, "--text-col", "body", env=env, status=2).stderr
    assert "Install Java" in process(*train, env=env, status=2).stderr


def test_later_layers_win(tmp_path):
    config = tmp_path / "c.toml"
    config.write_text(
        '\ufeffpreset = "sklearn"\r\n[model]\r\nsmoothing = 2\r\n[text]\r\nmin_length = 4\r\n'
    )
    layers = map(
        parse_assignment, ["text.min_length=5", "text.min_length=6", "input.text_col=2024"]
    )
    settings = load_settings(*layers, config=config)
    assert (settings.text.stemmer, settings.model.smoothing, settings.text.min_length) == (
        "none",
        2,
        6,
    )
    assert settings.input.text_col == ("2024",)


@pytest.mark.parametrize("file", sorted((ROOT / "conf").glob("*.toml")), ids=lambda file: file.name)
def test_the_examples_load(file):
    assert load_settings(config=file) != load_settings()


def test_a_stop_list_file_is_stored_with_the_model(embedded, tmp_path, out):
    stop = tmp_path / "stop.txt"
    stop.write_text("\ufeffGreen\r\n\r\nblack\r\n")
    data = write(tmp_path / "d.parquet", text=["green tea", "black figs"], label=["a", "b"])
    assert embedded.train(data, out, *sets(text__stop_words=stop))["terms"] == 2
    stop.unlink()
    assert embedded.json("predict", out, "--text", "green figs")[0]["prediction"] == "b"


def test_text_settings_cannot_be_changed_under_a_model(embedded, model):
    options = sets(text__stemmer="none")
    assert "fixed when" in embedded.refusal("predict", model, "--text", "tea", *options)


@pytest.mark.parametrize("name", ["manifest.json", "model/model.json", "../../current.json"])
def test_a_newer_format_is_refused_in_one_line(embedded, model, out, name):
    shutil.copytree(model, out)
    file = current(out) / name
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    message = embedded.refusal("predict", out, "--text", "tea")
    assert "format version 99" in message
    assert message.count("\n") == 1


def test_help_and_import_load_nothing_heavy():
    script = "import sys, bowspark.cli; print({'pyspark', 'nltk', 'numpy'} & set(sys.modules))"
    assert process(sys.executable, "-c", script).stdout == "set()\n"
