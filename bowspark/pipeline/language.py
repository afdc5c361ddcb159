"""The language step: replace `text.language=auto` by the language of the corpus.

Every row has a say, but a pass of its own would add a tenth to a run. So a run starts with a guess,
and the count step gathers the votes as it reads. Only after a wrong guess is anything read twice.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from bowspark.errors import InputError
from bowspark.features.documents import Documents, checked_texts
from bowspark.features.language import Ballots, LanguageChoice, Votes, announce
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.layout import WHOLE
from bowspark.lake.inputs.reading import read_part
from bowspark.lake.records import read_record
from bowspark.lake.runs.store import RunStore
from bowspark.pipeline.job import Job
from bowspark.settings import Settings, TextSettings
from bowspark.text.analyzer import in_language

POLL_FILE = "_language.json"
Settle = Callable[[Votes], None]
T = TypeVar("T")


class WrongGuessError(Exception):
    """The corpus was counted in another language than its votes chose, so the run starts again."""


@dataclass(frozen=True)
class _Record:
    """What an output folder remembers of its input's language. Losing it costs one reading."""

    sources: list[int] = field(default_factory=list)  # The keys of all that have voted.
    votes: Votes = field(default_factory=Votes)
    most_votes: int = 0  # The largest that the sample has been.


class LanguagePoll:
    """The votes on a run's language, which only files that no earlier run has read must add to.

    `choice` is a guess until the count step has called `settle`.
    """

    def __init__(self, job: Job, corpus: Corpus, settings: Settings, store: RunStore) -> None:
        """Recall the votes of the files that are still there, and make a first choice."""
        self._job, self._corpus, self._text = job, corpus, settings.text
        self._file, self._stored = store.out / POLL_FILE, _Record()
        with suppress(InputError):
            self._stored = read_record(self._file, _Record) or self._stored
        self._voted = {source.key for source in corpus.sources} & {*self._stored.sources}
        self.votes = self._stored.votes.only(self._voted) if self._voted else Votes()
        self._remember(self._stored.most_votes if self._voted else 0)  # Erased texts' hashes go.
        published = next(store.good_runs(), None)
        self._previous = published.manifest.language if published else None
        # Tuning comes before the count step, and takes far longer than a reading.
        guess = None if settings.tune.enabled else self._guess()
        self.choice = guess or self._final_choice()

    def settle(self, read: Corpus, votes: Votes) -> None:
        """Add the votes of the sources that were just read, and raise if the guess was wrong."""
        self.votes = self.votes.merge(votes)
        self._voted |= {source.key for source in read.sources}
        guess, self.choice = self.choice, self._final_choice()
        if guess.language != self.choice.language:
            raise WrongGuessError

    def _guess(self) -> LanguageChoice | None:
        """Go by the votes so far, the published run, or the first rows of one source."""
        if self._voted:
            return self.votes.choice(self._previous)
        if self._previous:
            return LanguageChoice(self._previous, "")
        source = self._corpus.sources[len(self._corpus.sources) // 2]
        self._job.progress.step(None, "language")
        if not source.parts:  # Only Spark reads it, or it is empty.
            return _guess_by_engine(self._job, self._corpus.only([source]))
        first = next(read_part(source, source.parts[0], self._corpus.schema, WHOLE), None)
        return Votes.of(checked_texts(first)[0]).choice() if first else None

    def _final_choice(self) -> LanguageChoice:
        """Read the sources that have not voted, store the votes, and choose."""
        job, corpus, most = self._job, self._corpus, self._stored.most_votes
        unread = corpus.only(source for source in corpus.sources if source.key not in self._voted)
        self.votes = _with_votes_of(job, unread, self._text, self.votes)
        if len(self.votes.by_hash) < most / 2:  # Most of the lake has gone, and its votes with it.
            self.votes, most = _with_votes_of(job, corpus, self._text, Votes()), 0
        self._voted = {source.key for source in corpus.sources}
        self._remember(max(most, len(self.votes.by_hash)))
        return self.votes.choice(self._previous)

    def _remember(self, most_votes: int) -> None:
        record = _Record(sorted(self._voted), self.votes, most_votes)
        if record != self._stored:
            self._file.write_json(record)
            self._stored = record


def with_polled_language(
    job: Job, corpus: Corpus, settings: Settings, work: Callable[[Settings, Settle | None], T]
) -> T:
    """Do work that has no run folder in a guessed language, and again if the guess was wrong.

    The work gathers the votes as it counts, and hands them to the function that it is given.
    """
    guess = _guess_by_engine(job, corpus) if settings.text.language == "auto" else None
    try:
        guessed = guess and _in_language(settings, guess)
    except InputError:  # A mere guess must not refuse the settings.
        guessed = None
    if not (guess and guessed):
        return work(with_corpus_language(job, corpus, settings), None)
    settled: list[LanguageChoice] = []

    def settle(votes: Votes) -> None:
        if not settled:  # The work counts twice if it misjudged the kind of label.
            settled.append(votes.choice())
            announce(settled[0])
        if settled[0].language != guess.language:
            raise WrongGuessError

    with suppress(WrongGuessError):
        return work(guessed, settle)
    return work(_in_language(settings, settled[0]), None)


def with_corpus_language(job: Job, corpus: Corpus, settings: Settings) -> Settings:
    """Choose the language by one reading of the corpus, for work that has no run folder."""
    if settings.text.language != "auto":
        return settings
    choice = _with_votes_of(job, corpus, settings.text, Votes()).choice()
    announce(choice)
    return _in_language(settings, choice)


def _in_language(settings: Settings, choice: LanguageChoice) -> Settings:
    return replace(settings, text=in_language(settings.text, choice.language))


def _guess_by_engine(job: Job, corpus: Corpus) -> LanguageChoice | None:
    texts = job.route.first_texts(corpus)
    return Votes.of(texts).choice() if texts else None


def _with_votes_of(job: Job, corpus: Corpus, text: TextSettings, votes: Votes) -> Votes:
    if not corpus.sources:
        return votes
    documents = job.route.documents(corpus, text)
    job.progress.step("Detecting the language", "language")
    return votes.merge(documents.reduce_by_key(partial(_vote, votes.ceiling)).get(0, Votes()))


def _vote(ceiling: int, batches: Iterator[Documents]) -> Iterator[tuple[int, Votes]]:
    ballots = Ballots(ceiling)
    for batch in batches:
        ballots.add_documents(batch)
    yield 0, Votes(ceiling=ceiling).merge(ballots.votes())
