"""Settings that reproduce another library's defaults."""

from typing import Any

from bowspark.settings.schema import SKLEARN_PATTERN

PRESETS: dict[str, dict[str, Any]] = {
    "sklearn": {
        "text.token_pattern": SKLEARN_PATTERN,
        "text.min_length": 0,
        "text.max_length": 0,
        "text.stop_words": "none",
        "text.stemmer": "none",
        "vocabulary.max_terms": 2**27,
        "model.classifier": "multinomial",
        "model.smoothing": 1.0,
        "model.calibrate": False,
    },
    "mllib": {
        "text.tokenizer": "mllib",
        "text.min_length": 0,
        "text.max_length": 0,
        "text.stop_words": "none",
        "text.stemmer": "none",
        "vocabulary.max_terms": 2**18,
        "weighting.idf": "mllib",
        "weighting.norm": "none",
        "model.classifier": "multinomial",
        "model.smoothing": 1.0,
        "model.calibrate": False,
    },
}
