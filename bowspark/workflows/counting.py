"""Step 1: tokenize the files that have no stored counts yet."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from bowspark import __version__
from bowspark.engines.base import Batches, Route
from bowspark.errors import InputError
from bowspark.features.documents import CountedDocuments, Documents, count_documents
from bowspark.features.spellings import MOST_IN_A_BATCH
from bowspark.lake.digest import digest
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.outputs.count_cache import CountCache
from bowspark.lake.outputs.manifest import FileCounts
from bowspark.lake.outputs.packs import packed
from bowspark.progress import Progress
from bowspark.settings import TextSettings
from bowspark.text.analyzer import analyzer_versions


@dataclass(frozen=True)
class StoredCounts:
    batches: Batches[CountedDocuments]
    files: FileCounts


def counted_afresh(
    route: Route, corpus: Corpus, text: TextSettings, most_spellings: int = 0
) -> Batches[CountedDocuments]:
    return route.documents(corpus, text).map(
        partial(count_documents, settings=text, most_spellings=most_spellings)
    )


def text_recipe(text: TextSettings) -> str:
    return digest(text, analyzer_versions(text), __version__)


def stored_counts(
    route: Route,
    corpus: Corpus,
    cache: CountCache,
    text: TextSettings,
    max_classes: int | None,
    progress: Progress,
) -> StoredCounts:
    """Bring the cache to hold exactly the corpus's rows."""
    recipe, keys = text_recipe(text), {source.key for source in corpus.sources}
    stock = cache.stock(recipe, keys if corpus.table is None else set())
    packs = stock.clean
    if stock.mixed:
        progress.step("Forgetting changed and deleted files")
        sink = cache.new_sink()
        survivors = partial(_only_sources, np.array(list(stock.sources)))
        route.counted(cache.files_of(stock.mixed)).write(survivors, sink)
        packs = packs + cache.packs_in(sink)
    unread = corpus.only(source for source in corpus.sources if source.key not in stock.sources)
    if unread.sources:
        documents = route.documents(unread, text)
        progress.step("Counting words")
        sink = cache.new_sink()
        documents.write(partial(counted_packs, text, max_classes), sink)
        packs = packs + cache.packs_in(sink)
    cache.record(recipe, keys, packs)
    files = FileCounts(read=unread.files, reused=corpus.files - unread.files)
    return StoredCounts(route.counted(cache.files_of(packs)), files)


def check_class_count(classes: int, rows: int, terms: int, most: int) -> None:
    if classes <= most:
        return
    size = _size(classes * terms * 8)
    cause = "Is the label column really an id, or the text? " if classes > rows / 2 else ""
    raise InputError(
        f"The label column has {classes:,} distinct values in {rows:,} rows, and the limit is "
        f"{most:,} classes. With {terms:,} terms the model would take {size}. "
        f"{cause}Name the right column with --label-col, or raise model.max_classes."
    )


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.1f} MB"


def counted_packs(
    text: TextSettings, max_classes: int | None, batches: Iterator[Documents]
) -> Iterator[pa.Table]:
    for batch in batches:
        documents = count_documents(batch, text, MOST_IN_A_BATCH)
        if max_classes:  # Here, so that the refusal does not wait for the whole lake.
            classes = len(documents.column("label").unique().drop_null())
            check_class_count(classes, len(documents), len(documents.counts.terms), max_classes)
        yield packed(documents)


def _only_sources(
    keys: np.typing.ArrayLike, batches: Iterator[CountedDocuments]
) -> Iterator[pa.Table]:
    for batch in batches:
        left = batch.filter(np.isin(batch.column("source").to_numpy(), keys))
        irregular = left.irregular.filter(np.isin(left.irregular["source"].to_numpy(), keys))
        if len(left) or len(irregular):
            yield packed(CountedDocuments(left.counts.without_unused_terms(), left.rows, irregular))
