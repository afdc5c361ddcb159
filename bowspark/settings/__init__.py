"""Every setting, its default, and how settings are read."""

from bowspark.settings.schema import (
    GateSettings,
    InputSettings,
    ModelSettings,
    Settings,
    SparkSettings,
    TextSettings,
    VocabularySettings,
    WeightingSettings,
)

__all__ = [
    "GateSettings",
    "InputSettings",
    "ModelSettings",
    "Settings",
    "SparkSettings",
    "TextSettings",
    "VocabularySettings",
    "WeightingSettings",
]
