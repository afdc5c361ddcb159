"""Choose a corpus's language by the votes of a sample of its texts.

The sample is the distinct texts with the lowest hashes. It therefore depends neither on the order
of the rows nor on how they are divided among files and tasks, and more rows can join it later.
"""

import logging
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from bowspark.arrays import Ints, string_bytes
from bowspark.features.documents import Documents, checked_texts
from bowspark.features.text_hashes import exact_hashes
from bowspark.progress import log
from bowspark.settings import TextSettings
from bowspark.settings.schema import Language
from bowspark.text.analyzer import analyze, in_language, self_contained
from bowspark.text.decoding import as_texts
from bowspark.text.detection import detect_language, excerpt_of

_SAMPLE_SIZE = 500
# Two or three words are too few to tell by.
_LEAST_BYTES = 24
# Among names and codes, the few texts that seem to be in some language must not decide.
_QUORUM = 0.4
# How far past a half a share must move before a language is given up. That is over four standard
# errors of the sample, so chance alone does not have a lake counted again.
_MARGIN = 0.1


class Vote(NamedTuple):
    """The language of one sampled text."""

    language: str | None  # None where the detector is unsure.
    size: int  # How many bytes of words it went by.
    source: int


@dataclass(frozen=True)
class LanguageChoice:
    """A value for `text.language`, and why it was chosen, as a clause."""

    language: Language
    reason: str


@dataclass(frozen=True)
class Votes:
    """The vote of every text whose hash is at most `ceiling`, as a state that merges."""

    by_hash: dict[int, Vote] = field(default_factory=dict)
    ceiling: int = 2**64 - 1

    @classmethod
    def of(cls, texts: pa.Array) -> "Votes":
        """Take the votes of texts that have no source."""
        ballots = Ballots(cls.ceiling)
        ballots.add_texts(texts, exact_hashes(texts), np.zeros(len(texts), int))
        return cls().merge(ballots.votes())

    def merge(self, other: "Votes") -> "Votes":
        votes, ceiling = self.by_hash | other.by_hash, min(self.ceiling, other.ceiling)
        lowest = sorted(key for key in votes if key <= ceiling)[:_SAMPLE_SIZE]
        is_full = len(lowest) == _SAMPLE_SIZE
        return Votes({key: votes[key] for key in lowest}, lowest[-1] if is_full else ceiling)

    def only(self, sources: Container[int]) -> "Votes":
        """Keep the votes that came from these sources."""
        kept = {key: vote for key, vote in self.by_hash.items() if vote.source in sources}
        # A ceiling that is the hash of a text must go with that text, which may have been erased.
        is_gone = self.ceiling in self.by_hash and self.ceiling not in kept
        return Votes(kept, max(kept, default=0) if is_gone else self.ceiling)

    def choice(self, previous: Language | None = None) -> LanguageChoice:
        """Choose the language of most texts, or else English. A near tie keeps `previous`."""
        votes = [vote for vote in self.by_hash.values() if vote.language]
        if sum(vote.size for vote in votes) < _LEAST_BYTES:
            return LanguageChoice("english", "taken since no language was recognised")
        voters = max(len(votes), _QUORUM * len(self.by_hash))
        counts = Counter(_setting_for(vote.language) for vote in votes)
        leader = max(sorted(counts), key=counts.__getitem__)
        share = counts[leader] / voters
        winner = leader if share > 0.5 else "english"

        if previous and previous != winner:
            is_english = previous == "english"  # English needs only that no other has a majority.
            lacking = share - 0.5 if is_english else 0.5 - counts[previous] / voters
            if lacking < _MARGIN:
                return LanguageChoice(previous, "kept from the published run in a near tie")
        if share <= 0.5 < counts[leader] / len(votes):
            return LanguageChoice("english", "taken since too few texts were recognised")
        if share <= 0.5:
            return LanguageChoice("english", "taken since no language has a majority")
        if winner != "none":
            return LanguageChoice(winner, "detected")
        names = Counter(str(v.language) for v in votes if _setting_for(v.language) == "none")
        name = max(sorted(names), key=names.__getitem__).replace("_", " ").title()
        return LanguageChoice("none", f"detected {name}, for which there is no stemmer")


class Ballots:
    """Excerpts of the texts that may vote. Most give way to later ones, so detection can wait."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._by_hash: dict[int, tuple[bytes, int]] = {}  # An excerpt and its source.

    def add_texts(self, texts: pa.Array, hashes: Ints, sources: Ints) -> None:
        """Keep those of the texts that belong in the sample so far, by their exact hashes."""
        offsets, data = string_bytes(texts)
        rows = np.flatnonzero(hashes <= np.uint64(self._ceiling))
        for row in rows[np.unique(hashes[rows], return_index=True)[1][:_SAMPLE_SIZE]]:
            excerpt = excerpt_of(data[offsets[row] : offsets[row + 1]])
            self._by_hash[int(hashes[row])] = (excerpt, int(sources[row]))
        if len(self._by_hash) >= _SAMPLE_SIZE:
            self._by_hash = dict(sorted(self._by_hash.items())[:_SAMPLE_SIZE])
            self._ceiling = max(self._by_hash)

    def add_documents(self, batch: Documents) -> None:
        """Keep those of the documents that belong in the sample so far."""
        texts, _ = checked_texts(batch)
        self.add_texts(texts, exact_hashes(texts), batch.rows["source"].to_numpy())

    def votes(self) -> Votes:
        """Detect the language of each text that is left."""
        kept = self._by_hash.items()
        return Votes({key: Vote(*detect_language(text), source) for key, (text, source) in kept})


def _setting_for(language: Any) -> Language:
    """Give a language that we have no rules for none at all, since English ones would harm it."""
    return language if language in get_args(Language) else "none"


def announce(choice: LanguageChoice) -> None:
    """Log the choice, for calls that have no summary. Any language but English is a warning."""
    level = logging.INFO if choice.language == "english" else logging.WARNING
    log.log(level, f"Using text.language={choice.language} ({choice.reason}).")


def with_language_of(texts: pa.Array, settings: TextSettings) -> TextSettings:
    """Make the settings self-contained, in the language of these texts if that is `auto`."""
    settings = self_contained(settings)
    if settings.language != "auto":
        return settings
    choice = Votes.of(texts).choice()
    announce(choice)
    return in_language(settings, choice.language)


def terms_of(text: str, settings: TextSettings) -> list[str]:
    """List one text's terms in order, in its own language if the settings name none."""
    texts = as_texts([text])
    return analyze(texts, with_language_of(texts, settings)).to_lists()[0]
