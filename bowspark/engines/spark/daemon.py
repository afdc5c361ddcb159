"""Start Python workers for a local session, without Spark's archives on their path.

Spark puts pyspark.zip and a jar first on the path. Python then compiles pyspark anew in every
worker, and rereads both archives' indexes before every task. The same pyspark is installed here.
"""

import gc
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder

if __name__ == "__main__":
    folders = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    if all(PathFinder.find_spec(package, folders) for package in ("pyspark", "py4j")):
        sys.path[:] = folders
        sys.path_importer_cache.clear()

    from pyspark.daemon import manager

    # Once, before workers are forked. Frozen, they cost nothing in the collection after each task.
    with suppress(ImportError):  # A package from --py-files comes only with the first task.
        for module in ("pandas", "pyspark.worker", "bowspark.workflows.fitting"):
            import_module(module)
    gc.freeze()
    manager()
