"""Import the libraries that every command needs, without the parts of them that none does.

Those parts are a quarter of a small job's time. Leaving them out affects the whole process, so only
the command line and its Spark workers do it, and never the library.
"""

import gc
import importlib.util
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from threading import get_ident


def import_libraries() -> None:
    """Import NumPy, Arrow and SciPy. What is left out now can still be imported later."""
    if "pandas" in sys.modules:  # Then a program has called us, and has its own imports.
        return
    gc.disable()  # Modules make many objects and no garbage.
    try:
        _defer_numpy_tools()
        _tell_arrow_of_no_pandas()
        for name in ("pyarrow.compute", "scipy.sparse"):
            importlib.import_module(name)
        gc.freeze()
    finally:
        gc.enable()


def prefer_installed_pyspark() -> None:
    """Take spark-submit's pyspark.zip off the path, if it is part of the installed pyspark.

    The two have the same code, but the zip has no bytecode, and takes a second to compile.
    """
    zips = [entry for entry in sys.path if Path(entry).match("pyspark/python/lib/pyspark.zip")]
    if not zips or "pyspark" in sys.modules:
        return
    others = [entry for entry in sys.path if entry not in zips]
    installed = PathFinder.find_spec("pyspark", others)
    homes = {Path(entry).parents[2].resolve() for entry in zips}
    if installed and installed.origin and homes == {Path(installed.origin).parent.resolve()}:
        sys.path[:] = others


def _defer_numpy_tools() -> None:
    """Load NumPy's tools for Fortran and for tests on first use. SciPy takes all of its names."""
    import numpy

    for name in ("f2py", "testing"):
        full_name = f"numpy.{name}"
        spec = None if full_name in sys.modules else importlib.util.find_spec(full_name)
        if spec and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[full_name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


def _tell_arrow_of_no_pandas() -> None:
    """Make Arrow's first array, for which it would import pandas to see whether it has a Series.

    Arrow looks for pandas again when it is asked for a DataFrame.
    """
    import pyarrow

    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas:
    """A finder of modules that hides pandas from the thread that made it."""

    def __init__(self) -> None:
        self._thread = get_ident()

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas" and get_ident() == self._thread:
            raise ModuleNotFoundError(name=name)
