"""Settings as tasks and saved models need them."""

from dataclasses import replace

from bowspark.features.candidates import with_terms_listed
from bowspark.settings import Settings
from bowspark.text.analyzer import self_contained


def ready_for_tasks(settings: Settings) -> Settings:
    """With every list that they name by a file or a library read in."""
    text, vocabulary = self_contained(settings.text), with_terms_listed(settings.vocabulary)
    return replace(settings, text=text, vocabulary=vocabulary)
