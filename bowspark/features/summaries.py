"""Summarize a block of counted rows: all that choosing the vocabulary needs to know of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bowspark.features.census import Census
from bowspark.features.documents import CountedDocuments
from bowspark.features.duplicates import MOST_REMEMBERED_TEXTS, IdHashes, TextSample
from bowspark.features.frequencies import frequency_table
from bowspark.features.holdout import AllRows, Holdout, Split, Splitter
from bowspark.features.spellings import spellings_in_rows
from bowspark.features.sums import Sums


@dataclass(frozen=True)
class SummaryPlan:
    """The settings on which stored summaries depend. Without a `holdout`, every row trains."""

    holdout: float | None = None
    hash_buckets: int | None = None

    def splitter(self) -> Splitter:
        """Return the rule that says which rows train."""
        return AllRows() if self.holdout is None else Holdout(self.holdout)


@dataclass(frozen=True)
class Summary:
    """What a block adds to the vocabulary and to the accounts of rows, as tables to be stored."""

    frequencies: pa.Table  # In the training rows, of each of the block's terms or hash buckets.
    spellings: pa.Table  # In the training rows.
    census: pa.Table
    irregular: pa.Table
    labelled_texts: pa.Table  # The hashes of each labelled row's `text` and `label`.
    ids: pa.Table  # The `hash` of each id that is the user's own.
    trained_texts: pa.Table  # Each `key` of a `TextSample`.


def summarize(
    splitter: Splitter, hash_buckets: int | None, with_ids: Sequence[int], block: CountedDocuments
) -> Summary:
    """Summarize a block. `with_ids` has the keys of the sources whose ids are the user's own."""
    splits, has_terms = splitter.splits(block), block.has_terms()
    hashes, trains = block.column("text_hash").to_numpy(), splits == Split.TRAIN
    labels, census = block.labels(), Census.of(block, splits)
    judged = has_terms & labels.is_labelled()
    trained_texts = TextSample.of(hashes[trains & has_terms], MOST_REMEMBERED_TEXTS)
    return Summary(
        frequencies=frequency_table(block.counts, trains, hash_buckets),
        spellings=Sums(spellings_in_rows(block.counts.spellings, trains), ["term"]).table(),
        census=census.sums.table(),
        irregular=census.irregular_rows.table(),
        labelled_texts=pa.table({"text": hashes[judged], "label": labels.hashes()[judged]}),
        ids=pa.table({"hash": np.concatenate(IdHashes.of(_own_ids(block, with_ids)).parts)}),
        trained_texts=pa.table({"key": trained_texts.keys}),
    )


def _own_ids(block: CountedDocuments, with_ids: Sequence[int]) -> pa.Array:
    if not len(with_ids):
        return pa.array([], pa.int64())
    return block.column("id").filter(np.isin(block.column("source").to_numpy(), with_ids))
