"""The count step: tokenize the files that have no stored counts yet."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa

from bowspark import __version__
from bowspark.engines.base import Batches, Route
from bowspark.errors import InputError
from bowspark.features.documents import CountedDocuments, Documents, count_documents
from bowspark.features.irregular import filtered_rows, irregular_sums, irregular_totals
from bowspark.features.spellings import MOST_IN_A_BATCH
from bowspark.lake.count_cache import CountCache, Pack, packed
from bowspark.lake.inputs.accounting import check_all_read
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.records import digest
from bowspark.lake.runs.manifest import FileCounts
from bowspark.pipeline.job import Job
from bowspark.settings import TextSettings
from bowspark.states import Composite, Total
from bowspark.text.analyzer import analyzer_versions


@dataclass(frozen=True)
class CountedCorpus:
    """Each document's term counts, stored where later steps can read them as often as they need."""

    corpus: Corpus
    text: TextSettings
    batches: Batches[CountedDocuments]
    files: FileCounts
    rows: int | None = None  # How many rows the batches must hold, where the cache knows.


def count(
    job: Job, corpus: Corpus, cache: CountCache, text: TextSettings, max_classes: int | None = None
) -> CountedCorpus:
    """Bring the cache to hold exactly the corpus's rows, reading only the files that it lacks."""
    recipe, keys = text_recipe(text), {source.key for source in corpus.sources}
    stock = cache.stock(recipe, keys)
    packs, rows = list(stock.clean), dict(stock.rows)
    if stock.mixed:
        job.progress.step("Forgetting changed and deleted files", "count")
        mixed = job.route.counted(cache.files_of(stock.mixed))
        packs += _store(mixed.map(partial(_only_sources, np.array(list(rows)))), cache).packs
    unread = corpus.only(source for source in corpus.sources if source.key not in stock.rows)
    if unread.sources:
        documents = job.route.documents(unread, text)
        job.progress.step("Counting words", "count")
        stored = _store(documents.map(partial(count_batch, text, max_classes)), cache)
        check_all_read(unread.unfiltered(), stored.rows.total() + stored.filtered)
        job.progress.counted(files=unread.files, rows=stored.rows.total())
        packs += stored.packs
        rows |= {source.key: stored.rows[source.key] for source in unread.sources}
    cache.record(recipe, rows, packs)
    files = FileCounts(read=unread.files, reused=corpus.files - unread.files)
    batches = job.route.counted(cache.files_of(packs))
    return CountedCorpus(corpus, text, batches, files, sum(rows.values()))


def counted_afresh(
    route: Route, corpus: Corpus, text: TextSettings, most_spellings: int = 0
) -> Batches[CountedDocuments]:
    """Count the corpus as it is read, for work that passes over it once and stores no counts."""
    return route.documents(corpus, text).map(
        partial(count_documents, settings=text, most_spellings=most_spellings)
    )


def text_recipe(text: TextSettings) -> str:
    """Digest all that decides which terms a text has."""
    return digest(text, analyzer_versions(text), __version__)


def count_batch(text: TextSettings, max_classes: int | None, batch: Documents) -> CountedDocuments:
    """Count one batch's terms, with the words behind its stems."""
    documents = count_documents(batch, text, MOST_IN_A_BATCH)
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
class _Written(Composite):
    batches: int = 0
    filtered: int = 0
    rows: Total[Counter[int]] = field(default_factory=lambda: Total(Counter()))


@dataclass(frozen=True)
class _Stored:
    packs: list[Pack]
    rows: Counter[int]  # Each source's row count, by its key.
    filtered: int  # The rows that `--where` left out.


def _store(counted: Batches[CountedDocuments], cache: CountCache) -> _Stored:
    sink = cache.new_sink()
    written = counted.write(_packs, sink).get(0, _Written())
    return _Stored(cache.packs_in(sink, written.batches), written.rows.value, written.filtered)


def _packs(batches: Iterator[CountedDocuments]) -> Iterator[pa.Table | tuple[int, _Written]]:
    for batch in batches:
        if len(batch) or len(batch.irregular):
            sources = batch.column("source").value_counts().to_pylist()
            rows = Counter({s["values"]: s["counts"] for s in sources})
            filtered = filtered_rows(irregular_totals(irregular_sums(batch.irregular)))
            yield 0, _Written(1, filtered, Total(rows))
            yield packed(batch)


def _only_sources(keys: np.typing.ArrayLike, batch: CountedDocuments) -> CountedDocuments:
    left = batch.filter(np.isin(batch.column("source").to_numpy(), keys))
    irregular = left.irregular.filter(np.isin(left.irregular["source"].to_numpy(), keys))
    return CountedDocuments(left.counts.without_unused_terms(), left.rows, irregular)
