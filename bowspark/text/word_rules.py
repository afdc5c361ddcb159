"""What becomes of one word: dropped, kept or stemmed."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.settings import TextSettings
from bowspark.text.buffers import Mask, as_mask, strings
from bowspark.text.cleaning import URL_REMAINS, turkish_capitals_lowered
from bowspark.text.memo import ColumnMemo
from bowspark.text.spelling import respelled
from bowspark.text.stemming import make_stemmer, may_change
from bowspark.text.stop_words import stop_list
from bowspark.text.unicode_words import stands_alone

_NUMBER = r"^[+-]?\p{N}[\p{N}.,:/-]*$"


class WordRules:
    def __init__(self, settings: TextSettings) -> None:
        self._settings = settings
        stem = make_stemmer(settings)
        self._stems = ColumnMemo(stem, may_change(settings)) if stem else None
        words = strings([*stop_list(settings), *(URL_REMAINS if "urls" in settings.strip else ())])
        if settings.language == "turkish" and settings.lowercase:
            words = turkish_capitals_lowered(words)
        self._stop_words = strings([respelled(word, settings) for word in words.to_pylist()])

    def terms(self, words: pa.Array) -> pa.Array:
        """Each word's term, or null where the word is dropped."""
        kept = self._has_fit_length(words) & ~as_mask(pc.is_in(words, self._stop_words))
        if "numbers" in self._settings.strip:
            kept &= ~as_mask(pc.match_substring_regex(words, _NUMBER))
        terms = self._stems(words.filter(kept)) if self._stems else words.filter(kept)
        return terms.take(pa.array(np.cumsum(kept) - 1, mask=~kept))

    def _has_fit_length(self, words: pa.Array) -> Mask:
        settings, lengths = self._settings, pc.utf8_length(words).to_numpy()
        fits = lengths >= settings.min_length
        short = np.flatnonzero(~fits & (lengths > 0))
        fits[short] = [
            stands_alone(w[0], settings.punctuation) for w in words.take(short).to_pylist()
        ]
        return fits & (lengths <= (settings.max_length or np.inf))


# A Spark worker serves many tasks; its stems are worth keeping between them.
word_rules = lru_cache(4)(WordRules)
