"""Machine code is made once, loaded without Numba afterwards, and never trusted if damaged."""

import ast
import os
import shutil
import sys
import zipfile
from pathlib import Path
from threading import Timer

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import csr_matrix

from bowspark import compiled
from bowspark.arrays import checked_cells, string_bytes, strings, strings_at
from bowspark.features.frequencies import _sum_codes
from bowspark.features.text_hashes import text_hashes
from bowspark.models import precompile
from bowspark.models.forest import ForestScorer
from bowspark.text.tokens import Tokens
from tests.calling import environment, process

LOOP = """
import sys
import numpy as np
from compiled import compiled, helper

@helper
def size(value):
    return max(value, -value)

@compiled
def total(values, count):
    found = 0
    for n in range(count):
        found += size(values[n])
    return found

print(total(np.arange(5), 5), "numba" in sys.modules)
"""


def run(place, cache, **variables):
    env = environment(PYTHONPATH=str(place), XDG_CACHE_HOME=str(cache), **variables)
    return process(sys.executable, "-B", "-c", "import loop", env=env).stdout.split()


def test_code_is_compiled_again_only_if_it_is_damaged_or_stale(tmp_path):
    shutil.copy(compiled.__file__, tmp_path)
    (tmp_path / "loop.py").write_text(LOOP)
    assert run(tmp_path, tmp_path, NUMBA_DISABLE_JIT="1") == ["10", "True"]
    assert run(tmp_path, tmp_path) == ["10", "False"]

    (stored,) = tmp_path.glob("__pycache__/*")
    stored.write_bytes(stored.read_bytes()[:-50])
    assert run(tmp_path, tmp_path) == ["10", "True"]
    (tmp_path / "loop.py").write_text(LOOP.replace("+=", "-="))
    assert run(tmp_path, tmp_path) == ["-10", "True"]


def test_a_zip_uses_the_users_cache_under_any_name_or_does_without(tmp_path):
    with zipfile.ZipFile(first := tmp_path / "a.zip", "w") as archive:
        archive.write(compiled.__file__, "compiled.py")
        archive.writestr("loop.py", LOOP)
    assert run(first, first) == ["10", "True"]  # A file in the folder's place stops root too.
    assert run(first, tmp_path) == ["10", "True"]
    assert run(first.rename(tmp_path / "b.zip"), tmp_path) == ["10", "False"]


def test_an_array_with_gaps_is_refused():
    with pytest.raises(ValueError, match="side by side"):
        _sum_codes(np.arange(9)[::2])


def test_every_loop_is_precompiled_and_can_be_kept():
    precompile.run_every_loop()
    kept = {Path(path).name.partition("-")[0] for path in compiled.loaded_files()}
    for file in Path(compiled.__file__).parent.rglob("*.py"):
        if "@compiled" in (source := file.read_text()):
            for node in ast.parse(source).body:
                if "compiled" in map(ast.unparse, getattr(node, "decorator_list", ())):
                    assert node.name.strip("_") in kept, f"Run {node.name} in precompile.py."


def test_a_zip_with_its_loops_trains_and_predicts_without_numba(tmp_path):
    package = Path(compiled.__file__).parent
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for file in package.rglob("*"):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(package.parent))
        for path, content in precompile.loop_files().items():
            archive.writestr(path, content)
    program = """if True:
        import sys, bowspark
        texts = ["win much cash today, señor", "team lunch meets here " * 300]
        print(*bowspark.train(texts, ["spam", "ham"], holdout=0).model.predict(texts))
        print("a.zip" in bowspark.__file__, "numba" in sys.modules)
    """
    env = environment(PYTHONPATH=str(tmp_path / "a.zip"), XDG_CACHE_HOME=str(tmp_path))
    said = process(sys.executable, "-c", program, env=env, cwd=tmp_path).stdout
    assert said.split() == ["spam", "ham", "True", "False"]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_child_forked_during_a_compilation_can_compile():
    compiled._lock.acquire()
    Timer(0.05, compiled._lock.release).start()
    if (child := os.fork()) == 0:
        os._exit(compiled._lock.locked())
    assert os.waitpid(child, 0)[1] == 0


def test_strings_of_any_layout_give_their_own_bytes():
    texts = ["skipped", "tide", "", "crêpe"]
    for kind in (pa.string(), pa.binary(), pa.large_binary(), pa.string_view()):
        assert list(text_hashes(pa.array(texts, kind)[1:])) == list(text_hashes(strings(texts[1:])))
    with pytest.raises(ValueError, match="do not rise"):
        string_bytes(strings_at(np.array([0, 900, 4]), b"tide"))


@pytest.mark.parametrize(
    ("columns", "offsets"), [([0, 3], [0, 1, 2]), ([0, -1], [0, 1, 2]), ([0, 1], [0, 9, 2])]
)
def test_a_matrix_that_points_outside_itself_is_refused(columns, offsets):
    with pytest.raises(ValueError, match="values"):
        checked_cells(csr_matrix(([1, 1], columns, offsets), (2, 3)), 3)


def test_a_matrix_of_another_layout_or_width_is_refused():
    for matrix in (csr_matrix(np.eye(3)).tocsc(), csr_matrix(np.eye(4))):
        with pytest.raises(ValueError, match="CSR matrix with 3 columns"):
            checked_cells(matrix, 3)


def test_a_token_without_a_meaning_is_refused():
    with pytest.raises(ValueError, match="outside"):
        Tokens.from_lists([["a", "b"]]).expanded(Tokens.from_lists([["a"]]))


@pytest.mark.parametrize(
    "damage",
    [
        {"roots": [3]},
        {"left": [0, -1, -1]},
        {"right": [7, -1, -1]},
        {"columns": [-2, 0, 0]},
        {"thresholds": [0.5]},
        {"shares": [[1.0]]},
    ],
)
def test_a_forest_whose_walk_would_not_end_in_a_leaf_is_refused(damage):
    sound = {"roots": [0], "columns": [0, -2, -2], "left": [1, -1, -1], "right": [2, -1, -1]}
    sound |= {"thresholds": np.ones(3), "shares": np.ones((3, 1)), "sizes": np.ones(3)}
    ForestScorer(**{name: np.array(values) for name, values in sound.items()})
    with pytest.raises(ValueError, match=r"forest|outside"):
        ForestScorer(**{name: np.array(values) for name, values in (sound | damage).items()})
