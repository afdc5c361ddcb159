"""The vocabulary step: add up term and document frequencies, and choose the terms.

Frequencies are reduced by key, in hash buckets of terms. The cut-offs apply inside each bucket, so
the driver gets only the terms that can be chosen. The same pass accounts for every row. It reads
the summaries that the count step stored, and not the counts.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import pyarrow as pa

from bowspark.engines.base import Batches
from bowspark.errors import DamagedCountsError, InputError, listing
from bowspark.features.census import Census, RowCounts
from bowspark.features.documents import Documents, count_documents
from bowspark.features.duplicates import MOST_REMEMBERED_TEXTS, IdHashes, LabelledHashes, TextSample
from bowspark.features.frequencies import (
    Candidates,
    bucket_count,
    frequency_sums,
    in_buckets,
)
from bowspark.features.holdout import Split, Splitter
from bowspark.features.irregular import filtered_rows
from bowspark.features.markup import vocabulary_html_hint
from bowspark.features.spellings import Spellings, SpellingTotals
from bowspark.features.summaries import Summary
from bowspark.features.sums import Sums
from bowspark.features.vocabulary import Vocabulary
from bowspark.pipeline.count import CountedCorpus
from bowspark.pipeline.job import Job
from bowspark.settings import Settings, TextSettings, VocabularySettings
from bowspark.states import Composite, Total

_MOST_WAITING_TERMS = 500_000
LISTED_TERMS_HINT = "List terms as `bowspark tokens` shows them, or set text.stemmer=none."
_LOOSEST = {
    "strip": (),
    "strip_patterns": (),
    "min_length": 0,
    "max_length": 0,
    "stop_words": (),
    "ngrams": (1, 1),
    "token_pattern": None,
}


@dataclass(frozen=True)
class Survey:
    """What one pass over the summaries says about the rows and their terms."""

    splitter: Splitter
    census: Census
    candidates: Candidates
    spellings: Spellings
    conflicts: int  # Texts that have more than one label.
    trained_texts: TextSample
    repeated_ids: int  # The rows with an id of the user's own, less the distinct ids.


@dataclass(frozen=True)
class Narrowed:
    """The terms that a job keeps of those that pass the user's cut-offs."""

    terms: pa.Table
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ChosenVocabulary:
    """The terms that get a column, the survey behind that choice, and notes on it for the user."""

    terms: Vocabulary
    survey: Survey
    notes: list[str]


def every_term(terms: pa.Table, census: Census, settings: Settings) -> Narrowed:
    """Keep all the terms that pass the user's cut-offs."""
    return Narrowed(terms)


def choose_vocabulary(
    job: Job,
    counts: CountedCorpus,
    splitter: Splitter,
    settings: Settings,
    narrow: Callable[[pa.Table, Census, Settings], Narrowed] = every_term,
) -> ChosenVocabulary:
    """Choose the terms from the training rows alone, or say why there are none."""
    job.progress.step("Choosing the vocabulary", "vocabulary")
    cuts = settings.vocabulary
    summaries = partial(counts.summaries, hash_buckets=cuts.hash_buckets)
    found = _checked(survey(summaries, splitter, cuts), counts)
    if len(found.candidates.table) == 0:
        documents = job.route.documents(counts.corpus, settings.text)
        raise no_terms_error(found.census.rows(), found.candidates, documents, settings)
    narrowed = narrow(found.candidates.best(found.candidates.most), found.census, settings)
    vocabulary = Vocabulary.of(narrowed.terms, found.census.rows().trained, cuts)
    vocabulary = replace(vocabulary, spellings=found.spellings.within(vocabulary.terms, cuts))
    job.progress.counted(rows=found.census.rows().read, terms=len(vocabulary))
    notes = [*counts.notes, *narrowed.notes, *vocabulary_html_hint(vocabulary, settings.text)]
    if cuts.terms and (unused := vocabulary.terms.filter(vocabulary.doc_counts == 0)):
        notes.append(f"These listed terms never occur: {listing(unused)}. {LISTED_TERMS_HINT}")
    return ChosenVocabulary(vocabulary, found, notes)


def survey(
    summaries: Callable[[Splitter], Batches[Summary]],
    splitter: Splitter,
    settings: VocabularySettings,
) -> Survey | None:
    """Add up the frequencies of the training rows, and count all rows. None if there are none."""
    parts = summaries(splitter)
    step = partial(_tallies, bucket_count(parts.size))
    found = parts.reduce_buckets(step, partial(_cut_off, settings))
    if found is None or found.rows is None:
        return None
    census = found.rows.census
    if untrained := census.labels_only_held_out():
        return survey(summaries, splitter.exempting(untrained), settings)
    spellings = Spellings.of(found.spellings.sums.table())
    return Survey(
        splitter,
        census,
        found.candidates,
        spellings,
        found.conflicts,
        found.rows.trained_texts,
        found.repeated_ids,
    )


def _checked(found: Survey | None, counts: CountedCorpus) -> Survey:
    read = found.census.rows().read if found else 0
    if counts.rows not in (None, read):
        raise DamagedCountsError(f"The stored counts hold {read:,} rows, not {counts.rows:,}.")
    if found and read == 0 and (filtered := filtered_rows(found.census.irregular())):
        raise InputError(
            f"None of the {filtered:,} rows of {listing(counts.corpus.names)} is left to learn "
            "from. Check --where and --test-where."
        )
    if found is None or read == 0:
        raise InputError(f"0 rows were read from {listing(counts.corpus.names)}. Check the input.")
    if found.census.rows().trained == 0:
        raise InputError(
            f"{read:,} rows were read, but none has a label in the column "
            f"{counts.corpus.column_names['label']!r}. Check --label-col, or use `vectorize`."
        )
    return found


@dataclass(frozen=True)
class _Rows(Composite):
    census: Census
    trained_texts: TextSample


@dataclass(frozen=True)
class _Tally(Composite):
    """The totals of some batches, or of one hash bucket of them."""

    terms: Sums
    spellings: Sums
    texts: LabelledHashes
    ids: IdHashes
    documents: int  # Every bucket has all the training rows, which `max_doc_share` needs.
    rows: _Rows | None  # Only in the first bucket.

    def in_buckets(self, count: int) -> Iterator[tuple[int, "_Tally"]]:
        """Split the tally into hash buckets, and yield each with its number."""
        parts = zip(
            in_buckets(self.terms, count),
            in_buckets(self.spellings, count),
            self.texts.in_buckets(count),
            self.ids.in_buckets(count),
            strict=True,
        )
        for bucket, part in enumerate(parts):
            yield bucket, _Tally(*part, self.documents, None if bucket else self.rows)


@dataclass(frozen=True)
class _Findings(Composite):
    """What is left of a tally for the driver. Its size has a bound, whatever the input."""

    candidates: Candidates
    spellings: SpellingTotals
    conflicts: int
    repeated_ids: int
    rows: _Rows | None


def _tallies(buckets: int, summaries: Iterator[Summary]) -> Iterator[tuple[int, _Tally]]:
    waiting: _Tally | None = None
    for tally in map(_tally, summaries):
        waiting = waiting.merge(tally) if waiting else tally
        if waiting.terms.size > _MOST_WAITING_TERMS:
            yield from waiting.in_buckets(buckets)
            waiting = None
    yield from waiting.in_buckets(buckets) if waiting else ()


def _tally(summary: Summary) -> _Tally:
    census = Census.restored(summary.census, summary.irregular)
    trained_texts = TextSample(summary.trained_texts["key"].to_numpy(), MOST_REMEMBERED_TEXTS)
    return _Tally(
        terms=frequency_sums(summary.frequencies),
        spellings=Sums(summary.spellings, ["term"], folded=True),
        texts=LabelledHashes.of(*(column.to_numpy() for column in summary.labelled_texts.columns)),
        ids=IdHashes([summary.ids["hash"].to_numpy()]),
        documents=census.total("rows", Split.TRAIN),
        rows=_Rows(census, trained_texts),
    )


def _cut_off(settings: VocabularySettings, tally: _Tally) -> _Findings:
    return _Findings(
        Candidates.of(tally.terms.table(), tally.documents, settings),
        SpellingTotals(tally.spellings).trimmed(),
        tally.texts.conflicts(),
        tally.ids.repeats(),
        tally.rows,
    )


def no_terms_error(
    rows: RowCounts, candidates: Candidates, documents: Batches[Documents], settings: Settings
) -> InputError:
    """Make the error for an empty vocabulary, naming the settings that are to blame."""
    start = f"{rows.read:,} rows were read, but no term is left:"
    if candidates.distinct and settings.vocabulary.terms:
        return InputError(f"{start} none of vocabulary.terms occurs. {LISTED_TERMS_HINT}")
    if candidates.distinct:
        vocabulary = settings.vocabulary
        removed = {
            f"vocabulary.min_docs={vocabulary.min_docs}": candidates.too_rare,
            f"vocabulary.max_doc_share={vocabulary.max_doc_share}": candidates.too_common,
        }
        causes = " and ".join(f"{name} removed {n:,}" for name, n in removed.items() if n)
        return InputError(f"{start} of {candidates.distinct:,} terms, {causes}. Loosen that.")
    if rows.empty < rows.read:
        return InputError(f"{start} the {rows.trained:,} training rows have no words. Add rows.")
    blamed = documents.reduce_by_key(partial(_settings_to_blame, settings.text))
    if not blamed:
        return InputError(f"{start} the texts have no letters or digits. Check --text-col.")
    causes = " and ".join(f"text.{name}" for name in sorted(blamed))
    return InputError(f"{start} {causes} removed every word. Loosen that with --set.")


def _settings_to_blame(
    text: TextSettings, batches: Iterator[Documents]
) -> Iterator[tuple[str, Total[int]]]:
    """Find the settings that cost terms, by loosening all and then putting each back alone."""
    loose = replace(text, **_LOOSEST)  # type: ignore[arg-type]
    for batch in islice(batches, 1):
        most = count_documents(batch, loose).counts.matrix.sum()
        for name in _LOOSEST:
            stricter = replace(loose, **{name: getattr(text, name)})
            if count_documents(batch, stricter).counts.matrix.sum() < most:
                yield name, Total(1)
