"""Name each generated file, with the function that gives its content."""

from collections.abc import Callable
from pathlib import Path

from . import commands_page, python_page, settings_page, typed_keywords

ROOT = Path(__file__).parent.parent.parent
# The code comes first, since the page on Python imports it.
GENERATED: dict[str, Callable[[], str]] = {
    "bowspark/settings/estimator_parameters.py": typed_keywords.estimator_parameters,
    "bowspark/ml/keywords.py": typed_keywords.stage_keywords,
    "bowspark/__init__.pyi": typed_keywords.package_stub,
    "docs/reference/commands.md": commands_page.page,
    "docs/reference/settings.md": settings_page.page,
    "docs/reference/python.md": python_page.page,
}
