"""The language step: replace `text.language=auto` by the language of the corpus."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from bowspark.errors import InputError
from bowspark.features.documents import Documents, checked_texts
from bowspark.features.language import Votes, announce
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.records import read_record
from bowspark.lake.runs.store import RunStore
from bowspark.lake.storage import Location
from bowspark.pipeline.job import Job
from bowspark.pipeline.request import Request
from bowspark.settings import Settings, TextSettings
from bowspark.text.analyzer import in_language

POLL_FILE = "_language.json"
# New files are read once they make up this share of the input. Less could not overturn a choice,
# so most nights need no job for it.
_MOST_UNREAD = 0.05


@dataclass(frozen=True)
class _Poll:
    """What an output folder remembers of its input's language. Losing it costs one reading."""

    sources: list[int] = field(default_factory=list)  # The keys of all that have been read.
    votes: Votes = field(default_factory=Votes)
    most_votes: int = 0  # The largest that the sample has been.


def with_run_language(job: Job, request: Request, store: RunStore) -> Request:
    """Choose the language of a run, reading only the files that no earlier run has read."""
    text = request.settings.text
    if text.language != "auto":
        return request
    published = next(store.good_runs(), None)
    votes = _updated_votes(job, request.corpus, text, store.out / POLL_FILE)
    choice = votes.choice(published.manifest.language if published else None)
    settings = replace(request.settings, text=in_language(text, choice.language))
    return replace(request, settings=settings, language_reason=choice.reason)


def with_corpus_language(job: Job, corpus: Corpus, settings: Settings) -> Settings:
    """Choose the language by one reading of the corpus, for work that has no run folder."""
    if settings.text.language != "auto":
        return settings
    choice = _with_votes_of(job, corpus, settings.text, Votes()).choice()
    announce(choice)
    return replace(settings, text=in_language(settings.text, choice.language))


def _updated_votes(job: Job, corpus: Corpus, text: TextSettings, file: Location) -> Votes:
    """Forget the votes of files that have gone, add those of new files, and store the result."""
    keys, poll = {source.key for source in corpus.sources}, _Poll()
    with suppress(InputError):
        poll = read_record(file, _Poll) or poll
    known = set(poll.sources)
    if known.isdisjoint(keys):
        poll = _Poll()
    unread = corpus.only(source for source in corpus.sources if source.key not in known)
    votes, most = poll.votes.only(keys), poll.most_votes
    can_wait = not unread.sources or unread.size < _MOST_UNREAD * corpus.size
    if can_wait and len(votes.by_hash) >= most / 2:
        if votes != poll.votes:  # No hash of an erased text may stay.
            file.write_json(_Poll(sorted(known & keys), votes, most))
        return votes
    votes = _with_votes_of(job, unread, text, votes)
    if len(votes.by_hash) < most / 2:  # Most of the lake has gone, and too few votes are left.
        votes, most = _with_votes_of(job, corpus, text, Votes()), 0
    file.write_json(_Poll(sorted(keys), votes, max(most, len(votes.by_hash))))
    return votes


def _with_votes_of(job: Job, corpus: Corpus, text: TextSettings, votes: Votes) -> Votes:
    if not corpus.sources:
        return votes
    documents = job.route.documents(corpus, text)
    job.progress.step("Detecting the language", "language")
    return votes.merge(documents.reduce_by_key(partial(_vote, votes.ceiling)).get(0, Votes()))


def _vote(ceiling: int, batches: Iterator[Documents]) -> Iterator[tuple[int, Votes]]:
    votes = Votes(ceiling=ceiling)
    for batch in batches:
        votes = votes.with_texts(checked_texts(batch)[0], batch.rows["source"].to_numpy())
    yield 0, votes
