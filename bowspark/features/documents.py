"""The batches that engines move: documents before and after counting."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bowspark.arrays import Floats, Ints, Mask, whole
from bowspark.errors import InputError
from bowspark.features.counts import Counts, count_terms
from bowspark.features.irregular import NO_IRREGULAR
from bowspark.features.labels import RowLabels
from bowspark.features.text_hashes import exact_hashes, groups_of, text_hashes
from bowspark.settings import TextSettings
from bowspark.text.decoding import valid_strings

MAX_DOCUMENT_BYTES = 200_000_000
# Columns that pass through carry this prefix, so that they cannot clash with ours.
KEPT = "kept:"
# The folder of each row's partition in our output.
PARTITION = "bowspark:partition"
WEIGHT = "weight"  # Our name for the column of `--weight-col`.
# It is shown a batch's valid texts, their exact hashes and their sources, while those are at hand.
Sampler = Callable[[pa.Array, Ints, Ints], None]


@dataclass(frozen=True)
class Documents:
    """A batch of texts, with the other columns of their rows.

    `rows` has `source` (the file's key), PARTITION, `id`, and perhaps `label` and WEIGHT.
    """

    texts: pa.Array
    rows: pa.Table
    irregular: pa.Table = field(default_factory=lambda: NO_IRREGULAR)

    def in_slices(self, most_rows: int) -> Iterator["Documents"]:
        """Cut the batch into at least one smaller one. The first has the irregular rows' tally."""
        yield Documents(self.texts[:most_rows], self.rows[:most_rows], self.irregular)
        for start in range(most_rows, len(self.rows), most_rows):
            rows = slice(start, start + most_rows)
            yield Documents(self.texts[rows], self.rows[rows])


@dataclass(frozen=True)
class CountedDocuments:
    """A batch of documents whose texts have been replaced by their term counts.

    `rows` has the columns of `Documents.rows`, and also `text_hash` and `repaired`, which is true
    where the text was not valid UTF-8.
    """

    counts: Counts
    rows: pa.Table
    irregular: pa.Table = field(default_factory=lambda: NO_IRREGULAR)

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> pa.Array:
        """Return one column of `rows` as a single array."""
        return whole(self.rows[name])

    def labels(self) -> RowLabels:
        """Return each row's label."""
        return RowLabels.of(self.rows)

    def weights(self) -> Floats:
        """Return how much each row counts in training."""
        return weights_of(self.rows)

    def has_terms(self) -> Mask:
        """Say which rows have at least one term."""
        return np.diff(self.counts.matrix.indptr) > 0

    def are_blank(self) -> Mask:
        """Say which texts were empty or only white space: they alone have no terms and group 0."""
        return ~self.has_terms() & (groups_of(self.column("text_hash").to_numpy()) == 0)

    def filter(self, keep: Mask) -> "CountedDocuments":
        """Keep the chosen documents. The tally of irregular rows stays as it is."""
        if keep.all():
            return self
        return CountedDocuments(self.counts.filter(keep), self.rows.filter(keep), self.irregular)


def weights_of(rows: pa.Table) -> Floats:
    """Return how much each row counts in training. Without `--weight-col`, each counts once."""
    if WEIGHT not in rows.column_names:
        return np.ones(len(rows))
    return whole(rows[WEIGHT]).fill_null(0).to_numpy()


def count_documents(
    documents: Documents,
    settings: TextSettings,
    most_spellings: int = 0,
    sample: Sampler | None = None,
) -> CountedDocuments:
    """Count each document's terms, and note its text's hash and whether it was repaired."""
    texts, repaired = checked_texts(documents)
    exact = exact_hashes(texts)
    if sample:
        sample(texts, exact, documents.rows["source"].to_numpy())
    rows = documents.rows.append_column("text_hash", pa.array(text_hashes(texts, exact)))
    rows = rows.append_column("repaired", pa.array(repaired))
    return CountedDocuments(count_terms(texts, settings, most_spellings), rows, documents.irregular)


def checked_texts(documents: Documents) -> tuple[pa.Array, Mask]:
    """Return the texts as valid UTF-8 without nulls, and which of them had to be repaired."""
    if documents.texts.nbytes > MAX_DOCUMENT_BYTES:
        sizes = pc.binary_length(documents.texts).fill_null(0).to_numpy()
        if sizes.max() > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"Document {documents.rows['id'][sizes.argmax()]} has {sizes.max() / 1e6:,.0f} MB "
                f"of text, and the limit is {MAX_DOCUMENT_BYTES // 10**6} MB. Split it."
            )
    texts, repaired = valid_strings(documents.texts)
    return texts.fill_null("") if texts.null_count else texts, repaired
