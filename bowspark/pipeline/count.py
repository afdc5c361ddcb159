"""The count step: tokenize the files that have no stored counts yet."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import ceil
from typing import TypeVar

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Batches, Route, WritingStep
from bowspark.errors import InputError
from bowspark.features.blocks import in_blocks, in_slices
from bowspark.features.documents import CountedDocuments, Documents, Sampler, count_documents
from bowspark.features.holdout import Holdout, Split, Splitter
from bowspark.features.irregular import filtered_rows, irregular_sums, irregular_totals
from bowspark.features.labels import RowLabels
from bowspark.features.language import Ballots, Votes
from bowspark.features.spellings import MOST_IN_A_BATCH
from bowspark.features.summaries import Summary, SummaryPlan, summarize
from bowspark.features.typed_labels import (
    count_labels,
    merge_notes,
    merges_of,
    relabelled,
    renaming,
)
from bowspark.lake.count_cache import CountCache, Index, Pack, crowded
from bowspark.lake.count_packs import (
    HELD_OUT_ROWS,
    SECTIONS,
    SUMMARIES,
    WHOLE_BLOCKS,
    WITHOUT_COUNTS,
    WITHOUT_SPELLINGS,
    View,
    packed,
)
from bowspark.lake.inputs.accounting import check_all_read
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.records import digest
from bowspark.lake.runs.manifest import FileCounts
from bowspark.pipeline.job import Job
from bowspark.pipeline.language import LanguagePoll
from bowspark.settings import TextSettings
from bowspark.states import Composite, Total
from bowspark.text.analyzer import analyzer_versions

# Raise it when the same file and settings give other rows, labels, hashes or terms. Releases that
# leave it alone keep their users' counts.
TERMS_VERSION = 1
_BYTES_FOR_A_REWRITER = 2**26
T = TypeVar("T")


@dataclass(frozen=True)
class StoredCounts:
    """Packed blocks, and the plan by which they were summarized."""

    read_columns: Callable[[pa.Schema], Batches[pa.RecordBatch]]
    plan: SummaryPlan

    @classmethod
    def in_cache(
        cls,
        route: Route,
        cache: CountCache,
        packs: Sequence[Pack],
        plan: SummaryPlan,
        tasks: int | None = None,
    ) -> "StoredCounts":
        """Stand for these packs of the cache, to be read in at most so many tasks if given."""

        def read_columns(schema: pa.Schema) -> Batches[pa.RecordBatch]:
            sections = [name for name in schema.names if name in SECTIONS]
            return route.packs(cache.files_of(packs, sections), schema, tasks)

        return cls(read_columns, plan)

    def read(self, view: View[T]) -> Batches[T]:
        """Read one view of every block."""
        return self.read_columns(view.schema()).flat_map(view.unpacked)


@dataclass(frozen=True)
class CountedCorpus:
    """Each document's term counts, stored where later steps can read them as often as they need.

    Each method reads as little as it can: with a cache, only its own sections of the packs.
    """

    corpus: Corpus
    text: TextSettings
    stored: StoredCounts | Batches[CountedDocuments]  # Packs, or blocks without summaries.
    files: FileCounts
    rows: int | None = None  # How many rows the blocks must hold, where the cache knows.
    notes: Sequence[str] = ()

    @property
    def batches(self) -> Batches[CountedDocuments]:
        """Every row, in batches of a modest size."""
        return self.blocks().flat_map(in_slices)

    def blocks(self, view: View[CountedDocuments] = WITHOUT_SPELLINGS) -> Batches[CountedDocuments]:
        """Give every row, in large blocks that have at least what the view has."""
        return self.stored.read(view) if isinstance(self.stored, StoredCounts) else self.stored

    def summaries(self, splitter: Splitter, hash_buckets: int | None) -> Batches[Summary]:
        """Give each block's summary: the stored one, if that was made by the same rules."""
        if isinstance(self.stored, StoredCounts):
            plan = self.stored.plan
            if plan.splitter() == splitter and plan.hash_buckets == hash_buckets:
                return self.stored.read(SUMMARIES)
        with_ids = _sources_with_ids(self.corpus)
        return self.blocks(WHOLE_BLOCKS).map(partial(summarize, splitter, hash_buckets, with_ids))

    def held_out(self, splitter: Splitter) -> Batches[CountedDocuments]:
        """Give batches that have every row which the splitter holds out, and perhaps others."""
        share = splitter.share if isinstance(splitter, Holdout) else 1
        if isinstance(self.stored, StoredCounts) and share <= (self.stored.plan.holdout or 0):
            return self.stored.read(HELD_OUT_ROWS)
        return self.batches

    def without_counts(self) -> Batches[pa.Table]:
        """Give only the `rows` of every block."""
        if isinstance(self.stored, StoredCounts):
            return self.stored.read(WITHOUT_COUNTS)
        return self.stored.map(lambda block: block.rows)


def count(
    job: Job,
    corpus: Corpus,
    cache: CountCache,
    text: TextSettings,
    max_classes: int | None = None,
    plan: SummaryPlan | None = None,
    poll: LanguagePoll | None = None,
) -> CountedCorpus:
    """Bring the cache to hold exactly the corpus's rows, reading only the files that it lacks.

    Without a plan for the summaries, the cache keeps the one that it has. The rows that are read
    also vote in the `poll`, which raises if their language is not the one that was guessed.
    """
    index, recipe = cache.index(), text_recipe(text)
    plan = plan or index.plan
    index = _tidied(job, corpus, cache, index if index.recipe == recipe else Index(recipe), plan)
    unread = corpus.only(source for source in corpus.sources if source.key not in index.rows)
    votes = Votes(ceiling=poll.votes.ceiling) if poll else None
    if unread.sources:
        documents = job.route.documents(unread, text)
        job.progress.step("Counting words", "count")
        new = _store(documents, counting_step(unread, text, max_classes, plan, votes), cache)
        votes = new.votes
        check_all_read(unread.unfiltered(), new.rows.total() + new.filtered)
        job.progress.counted(files=unread.files, rows=new.rows.total())
        rows = {source.key: new.rows[source.key] for source in unread.sources}
        index = replace(index, rows=index.rows | rows, packs=index.packs + new.packs)
    cache.record(index)
    if poll:
        poll.settle(unread, votes or Votes())
    files = FileCounts(read=unread.files, reused=corpus.files - unread.files)
    stored = StoredCounts.in_cache(job.route, cache, index.packs, plan)
    return _with_merged_labels(CountedCorpus(corpus, text, stored, files, sum(index.rows.values())))


def _with_merged_labels(counts: CountedCorpus) -> CountedCorpus:
    """Give each class of typed labels one spelling.

    The cache keeps labels as they were written, since a new file can change which is commonest.
    Its summaries are then of no use, so they are made again from the counts.
    """
    if not (counts.corpus.label_reading.is_typed and counts.corpus.has_text_labels):
        return counts
    totals = counts.without_counts().total(lambda rows: Total(count_labels(RowLabels.of(rows))))
    if not (merges := merges_of(totals.value if totals else {})):
        return counts
    blocks = counts.blocks(WHOLE_BLOCKS).map(partial(relabelled, renaming(merges)))
    return replace(counts, stored=blocks, notes=merge_notes(merges))


def forget_other_sources(job: Job, corpus: Corpus, cache: CountCache) -> None:
    """Take all that is not in the corpus out of the cache, for a call that makes no new run."""
    index = cache.index()
    if index.rows.keys() - {source.key for source in corpus.sources}:
        cache.record(_tidied(job, corpus, cache, index, index.plan))


def _tidied(job: Job, corpus: Corpus, cache: CountCache, index: Index, plan: SummaryPlan) -> Index:
    """Rewrite the packs that hold other rows than the corpus's, have another plan or are small."""
    index = cache.usable(index, {source.key for source in corpus.sources})
    mixed = [pack for pack in index.packs if not all(key in index.rows for key in pack.sources)]
    due = {pack.name for pack in mixed + crowded(index.packs)}
    rewritten = [pack for pack in index.packs if pack.name in due or plan != index.plan]
    if not rewritten:
        return replace(index, plan=plan)
    step = "Forgetting changed and deleted files" if mixed else "Rearranging the stored counts"
    job.progress.step(step, "count")
    # Few tasks, since each writes a pack of its own.
    tasks = ceil(sum(pack.size for pack in rewritten) / _BYTES_FOR_A_REWRITER)
    old = StoredCounts.in_cache(job.route, cache, rewritten, index.plan, tasks)
    left = old.read(WHOLE_BLOCKS).map(partial(_only_sources, np.array(list(index.rows))))
    kept = [pack for pack in index.packs if pack.name not in due and plan == index.plan]
    new = _store(left, partial(_packs, plan, _sources_with_ids(corpus)), cache)
    return replace(index, plan=plan, packs=kept + new.packs)


def counted_afresh(
    route: Route, corpus: Corpus, text: TextSettings, most_spellings: int = 0
) -> Batches[CountedDocuments]:
    """Count the corpus as it is read, for work that passes over it once and stores no counts."""
    return route.documents(corpus, text).map(
        partial(count_documents, settings=text, most_spellings=most_spellings)
    )


def text_recipe(text: TextSettings) -> str:
    """Digest all that decides which terms a text has."""
    return digest(text, analyzer_versions(text), TERMS_VERSION)


def count_batch(
    text: TextSettings, max_classes: int | None, batch: Documents, sample: Sampler | None = None
) -> CountedDocuments:
    """Count one batch's terms, with the words behind its stems."""
    documents = count_documents(batch, text, MOST_IN_A_BATCH, sample)
    # Checked for each batch too, so that the refusal does not wait for the whole input.
    if max_classes:
        classes = len(documents.labels().classes())
        check_class_count(classes, len(documents), len(documents.counts.terms), max_classes)
    return documents


def check_class_count(classes: int, rows: int, terms: int, most: int) -> None:
    """Refuse more classes than `model.max_classes`, and say how large the model would be."""
    if classes <= most:
        return
    size = classes * terms * 8
    shown = f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
    cause = "Is the label column really an id, or the text? " if classes > rows / 2 else ""
    raise InputError(
        f"The label column has {classes:,} distinct values in {rows:,} rows, and the limit is "
        f"{most:,} classes. With {terms:,} terms the model would take {shown}. "
        f"{cause}Name the right column with --label-col, or raise model.max_classes."
    )


@dataclass(frozen=True)
class Packed(Composite):
    """What tasks say of the blocks that they have packed."""

    blocks: int = 0
    filtered: int = 0
    rows: Total[Counter[int]] = field(default_factory=lambda: Total(Counter()))
    votes: Votes | None = None


@dataclass(frozen=True)
class _Stored:
    packs: list[Pack]
    rows: Counter[int]  # Each source's row count, by its key.
    filtered: int  # The rows that `--where` left out.
    votes: Votes | None


def _store(batches: Batches[T], step: WritingStep[T, int, Packed], cache: CountCache) -> _Stored:
    sink = cache.new_sink()
    written = batches.write(step, sink).get(0, Packed())
    packs = cache.packs_in(sink, written.blocks)
    return _Stored(packs, written.rows.value, written.filtered, written.votes)


def counting_step(
    corpus: Corpus,
    text: TextSettings,
    max_classes: int | None,
    plan: SummaryPlan,
    votes: Votes | None,
) -> WritingStep[Documents, int, Packed]:
    """Make the step from documents to packed blocks. Its one state has the key 0."""
    pack = partial(_packs, plan, _sources_with_ids(corpus))
    return partial(_new_packs, text, max_classes, votes, pack)


def _new_packs(
    text: TextSettings,
    max_classes: int | None,
    votes: Votes | None,
    pack: WritingStep[CountedDocuments, int, Packed],
    batches: Iterator[Documents],
) -> Iterator[pa.Table | tuple[int, Packed]]:
    """Count and pack one task's documents, and add their votes on the language if it is open."""
    ballots = Ballots(votes.ceiling if votes else 0)
    counted = partial(count_batch, text, max_classes, sample=ballots.add_texts if votes else None)
    yield from pack(map(counted, batches))
    yield 0, Packed(votes=votes and votes.merge(ballots.votes()))


def _sources_with_ids(corpus: Corpus) -> list[int]:
    return [source.key for source in corpus.sources if "id" in source.columns]


def _packs(
    plan: SummaryPlan, with_ids: list[int], batches: Iterator[CountedDocuments]
) -> Iterator[pa.Table | tuple[int, Packed]]:
    splitter = plan.splitter()
    for block in in_blocks(batch for batch in batches if len(batch) or len(batch.irregular)):
        sources = block.column("source").value_counts().to_pylist()
        rows = Counter({s["values"]: s["counts"] for s in sources})
        filtered = filtered_rows(irregular_totals(irregular_sums(block.irregular)))
        yield 0, Packed(1, filtered, Total(rows))
        summary = summarize(splitter, plan.hash_buckets, with_ids, block)
        yield packed(block, splitter.splits(block) == Split.TEST, summary)


def _only_sources(keys: np.typing.ArrayLike, block: CountedDocuments) -> CountedDocuments:
    """Drop the rows of other sources, and with them every term and spelling that only they had."""
    left = block.filter(np.isin(block.column("source").to_numpy(), keys))
    irregular = left.irregular.filter(np.isin(left.irregular["source"].to_numpy(), keys))
    counts = left.counts if left is block else left.counts.without_unused_terms()
    return CountedDocuments(counts, left.rows, irregular)
