"""`search`: find the stored documents nearest to a query."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.errors import InputError
from bowspark.features.counts import count_terms
from bowspark.features.search import Hits, Query
from bowspark.lake.runs.store import open_run
from bowspark.lake.runs.stored_vectors import StoredVectors
from bowspark.lake.spark_types import vector_matrix
from bowspark.pipeline.job import Planner
from bowspark.progress import Progress, log
from bowspark.settings import Settings
from bowspark.settings.conflicts import refuse_unused
from bowspark.text.decoding import as_texts


@dataclass(frozen=True)
class Hit:
    """One document that matches the query."""

    id: Any
    label: Any
    score: float
    terms: list[str]  # The query's terms that the document has, the weightiest first.
    words: list[str]


def search(
    model: str, text: str, top: int, metric: str, settings: Settings, progress: Progress
) -> list[Hit]:
    """Rank a run's stored vectors against a text, and return the `top` best."""
    refuse_unused(settings, "search")
    if metric not in ("cosine", "bm25") or top < 1:
        raise InputError("A search needs the metric cosine or bm25, and a top of at least 1.")
    with Planner(settings, [model], progress) as planner:
        run = open_run(planner.locate(model))
        vectorizer, stored = run.model().vectorizer, StoredVectors.of(run)
        query = count_terms(as_texts([text]), vectorizer.text)
        counts = vectorizer.vocabulary.project(query)
        if counts.nnz == 0:
            log.warning("No word of the query is in the vocabulary.")
            return []
        route = planner.start([], run.folder, more_bytes=stored.size).route
        batches = route.parquet(stored.files, stored.schema)
        progress.step("Searching", "search")
        found = batches.total(partial(_hits, Query(vectorizer, counts, metric), top))

    vocabulary, hits = vectorizer.vocabulary.spelled_as_in(text, vectorizer.text), []
    for row in found.table.to_pylist() if found else ():
        columns = counts.indices[row["matched"]][
            np.argsort(np.negative(row["shares"]), kind="stable")
        ]
        terms = vocabulary.terms.take(columns).to_pylist()
        hits.append(
            Hit(
                row["id"],
                row.get("label"),
                row["score"],
                terms,
                vocabulary.words(columns, query.terms),
            )
        )
    return hits


def _hits(query: Query, top: int, batch: pa.RecordBatch) -> Hits:
    vectors = vector_matrix(batch["features"], query.counts.shape[1])
    contributions = query.contributions(vectors, batch["norm"].to_numpy())
    rows = batch.select([name for name in ("id", "label") if name in batch.schema.names])
    return Hits.of(rows, contributions, top)
