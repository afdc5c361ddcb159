"""A newcomer can find the functions and their settings, at a prompt and in an editor."""

import doctest
import inspect
import pydoc

import jedi
import pytest

import bowspark
from scripts.generate.files import GENERATED
from tests.calling import ROOT

PUBLIC = {name: getattr(bowspark, name) for name in bowspark.__all__}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
WITH_EXAMPLES = [bowspark, bowspark.Model, *FUNCTIONS.values()]
WITH_EXAMPLES += [bowspark.sklearn.TextClassifier, bowspark.sklearn.TextVectorizer]
WITH_EXAMPLES += [bowspark.ml.TextClassifier, bowspark.ml.TextVectorizer, bowspark.ml.predict_udf]


@pytest.mark.parametrize("name", GENERATED)
def test_generated_files_are_up_to_date(name):
    assert (ROOT / name).read_text(encoding="utf-8") == GENERATED[name](), "Run scripts/reference."


@pytest.mark.parametrize("value", WITH_EXAMPLES, ids=lambda value: value.__name__)
def test_the_examples_in_docstrings_run(value, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"bowspark": bowspark}
    if "spark.createDataFrame" in value.__doc__:
        names["spark"] = request.getfixturevalue("spark")
    examples = doctest.DocTestParser().get_doctest(value.__doc__, names, value.__name__, None, 0)
    assert examples.examples
    assert doctest.DocTestRunner().run(examples).failed == 0


def test_dir_and_help_show_the_functions_and_their_settings():
    assert {"train", "Model", "sklearn"} <= set(dir(bowspark))
    shown = pydoc.render_doc(bowspark, renderer=pydoc.plaintext)
    assert "holdout: float | None = 0.2" in shown
    assert "The share of labelled rows to hold out" in shown
    assert "**options" not in shown
    assert "holdout" not in inspect.signature(bowspark.predict).parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_typed_and_described(name):
    lines = FUNCTIONS[name].__doc__.splitlines()
    described = {n for line in lines for n in line.partition(" : ")[0].split(", ")}
    for parameter in inspect.signature(FUNCTIONS[name]).parameters.values():
        assert parameter.annotation is not parameter.empty
        assert parameter.name in described


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("bowspark.tra", "train"),
        ("bowspark.train(rows, hold", "holdout="),
        ("bowspark.train(rows).model.class_", "class_words"),
        ("bowspark.sklearn.TextClassifier(min_do", "min_docs="),
    ],
)
def test_an_editor_completes_without_running_anything(typed, completed, tmp_path_factory):
    jedi.settings.cache_directory = str(tmp_path_factory.getbasetemp() / "jedi")
    script = jedi.Script(
        f"import bowspark.sklearn\n{typed}",
        project=jedi.Project(ROOT),
        environment=jedi.InterpreterEnvironment(),
    )
    assert completed in [completion.name for completion in script.complete()]
