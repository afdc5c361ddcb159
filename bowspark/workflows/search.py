"""`search`: the stored documents nearest to a query."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bowspark.engines.base import Keyed
from bowspark.errors import InputError
from bowspark.features.counts import count_terms
from bowspark.features.search import Hits, Query
from bowspark.lake.outputs.run_store import open_run
from bowspark.lake.outputs.stored_vectors import StoredVectors
from bowspark.lake.spark_types import vector_matrix
from bowspark.progress import Progress, log
from bowspark.settings import Settings
from bowspark.text.decoding import as_texts
from bowspark.workflows.job import Job


@dataclass(frozen=True)
class Hit:
    id: Any
    label: Any
    score: float
    terms: list[str]  # Those of the query that it has, the weightiest first.
    words: list[str]


def search(
    model: str, text: str, top: int, metric: str, settings: Settings, progress: Progress
) -> list[Hit]:
    if metric not in ("cosine", "bm25") or top < 1:
        raise InputError("A search needs the metric cosine or bm25, and a top of at least 1.")
    with Job(settings, [model], progress) as job:
        run = open_run(job.locate(model))
        vectorizer, stored = run.model().vectorizer, StoredVectors.of(run)
        query = count_terms(as_texts([text]), vectorizer.text)
        counts = vectorizer.vocabulary.project(query)
        if counts.nnz == 0:
            log.warning("No word of the query is in the vocabulary.")
            return []
        batches = job.route([], run.folder, stored.size).parquet(stored.files, stored.schema)
        progress.step("Searching")
        states = batches.reduce(partial(_hits, Query(vectorizer, counts, metric), top))

    vocabulary, hits = vectorizer.vocabulary, []
    for row in states["hits"].table.to_pylist():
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


def _hits(query: Query, top: int, batches: Iterator[pa.RecordBatch]) -> Iterator[Keyed]:
    for batch in batches:
        vectors = vector_matrix(batch["features"], query.counts.shape[1])
        contributions = query.contributions(vectors, batch["norm"].to_numpy())
        rows = batch.select([name for name in ("id", "label") if name in batch.schema.names])
        yield "hits", Hits.of(rows, contributions, top)
