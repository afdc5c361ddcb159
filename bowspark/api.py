"""The Python interface."""

import os

from bowspark.lake.outputs.run_store import open_run
from bowspark.lake.storage import arrow_location
from bowspark.models.model import Model


def load(model: str | os.PathLike[str]) -> Model:
    """Open an --out folder's published run, or one run's folder, on the local disk or S3."""
    return open_run(arrow_location(os.fspath(model))).model()
