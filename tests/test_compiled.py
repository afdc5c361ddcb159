"""Machine code is made once, loaded without Numba afterwards, and never trusted if damaged."""

import shutil
import sys
import zipfile

import numpy as np
import pytest

from bowspark import compiled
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
    @compiled.compiled
    def second(values):
        return values[1]

    with pytest.raises(ValueError, match="side by side"):
        second(np.arange(9)[::2])
