"""What becomes of one word: dropped, kept or stemmed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.settings import TextSettings
from bowspark.text.buffers import Mask, as_mask, strings
from bowspark.text.memo import ColumnMemo
from bowspark.text.stemming import make_stemmer
from bowspark.text.stop_words import stop_list
from bowspark.text.unicode_words import normalised, stands_alone


class WordRules:
    def __init__(self, settings: TextSettings) -> None:
        self._settings = settings
        stem = make_stemmer(settings)
        self._stems = ColumnMemo(stem) if stem else None
        words = stop_list(settings)
        if settings.token_pattern is None:
            words = tuple(normalised(word, settings.lowercase) for word in words)
        self._stop_words = strings(words)

    def terms(self, words: pa.Array) -> pa.Array:
        """Each word's term, or null where the word is dropped."""
        kept = self._has_fit_length(words) & ~as_mask(pc.is_in(words, self._stop_words))
        terms = self._stems(words.filter(kept)) if self._stems else words.filter(kept)
        return terms.take(pa.array(np.cumsum(kept) - 1, mask=~kept))

    def _has_fit_length(self, words: pa.Array) -> Mask:
        lengths = pc.utf8_length(words).to_numpy()
        fits = lengths >= self._settings.min_length
        short = np.flatnonzero(~fits & (lengths > 0))
        fits[short] = [stands_alone(word[0]) for word in words.take(short).to_pylist()]
        return fits & (lengths <= (self._settings.max_length or np.inf))
