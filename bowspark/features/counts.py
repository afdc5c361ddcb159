"""Count the terms of a batch of texts."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix

from bowspark.arrays import Ints, Mask, check_offsets, string_bytes, strings_at, whole
from bowspark.compiled import compiled
from bowspark.errors import InputError
from bowspark.features.spellings import (
    NO_SPELLINGS,
    count_spellings,
    spellings_in_rows,
    spellings_in_use,
)
from bowspark.features.sums import Sums
from bowspark.settings import TextSettings
from bowspark.text.analyzer import (
    Stemmed,
    analysis,
    cutting_place,
    ends_in_plain_word,
    most_bytes_at_once,
)
from bowspark.text.cleaning import cleaned
from bowspark.text.tokens import Tokens

if TYPE_CHECKING:
    import pandas

_KEYS_IN_A_SORT = 2**14
_MOST_CELLS = 2**31 - 1
_MOST_DENSE_CELLS = 10**8
_MOST_TERMS_IN_A_TEXT = 4_000_000  # Beside a text of 200 MB, that many take nearly 2 GB.


@dataclass(frozen=True)
class Counts:
    """The term counts of a batch of texts.

    The matrix has a row for each text and a column for each of the batch's own `terms`, which are
    sorted.
    """

    matrix: csr_matrix
    terms: pa.Array
    spellings: pa.Table = field(default_factory=lambda: NO_SPELLINGS)

    def filter(self, rows: Mask) -> "Counts":
        """Keep the chosen rows, and only the spellings that occur in them."""
        if rows.all():
            return self
        return Counts(self.matrix[rows], self.terms, spellings_in_rows(self.spellings, rows))

    def bag(self, row: int) -> dict[str, int]:
        """Return one row's terms with their counts."""
        cells = self.matrix[row]
        return dict(
            zip(self.terms.take(cells.indices).to_pylist(), cells.data.tolist(), strict=True)
        )

    def without_unused_terms(self) -> "Counts":
        """Drop the terms that no row has, as after `filter`."""
        used = np.flatnonzero(self.matrix.getnnz(axis=0))
        terms = self.terms.take(used)
        return Counts(self.matrix[:, used], terms, spellings_in_use(self.spellings, terms))


def count_terms(texts: pa.Array, settings: TextSettings, most_spellings: int = 0) -> Counts:
    """Count each text's terms, and up to `most_spellings` of the words behind the stems.

    A long text is counted slice by slice, or refused where the settings do not allow that.
    """
    counts, stemmed = count_with_words(texts, settings)
    if most_spellings and stemmed:
        return replace(counts, spellings=count_spellings(stemmed, settings, most_spellings))
    return counts


def count_with_words(texts: pa.Array, settings: TextSettings) -> tuple[Counts, Stemmed | None]:
    """Count each text's terms, and keep the words behind the stems of its first slice."""
    texts, rests = _cut_long_texts(cleaned(texts, settings), settings)
    found = analysis(texts, settings)
    counts = count_tokens(found.tokens)
    for row, slices in rests.items():
        counts = _added_to_row(counts, row, _count_slices(slices, settings))
    return counts, found.stemmed


def _cut_long_texts(
    texts: pa.Array, settings: TextSettings
) -> tuple[pa.Array, dict[int, list[pa.Array]]]:
    """Return the texts with only the first slice of each long one, and its other slices by row."""
    limit = most_bytes_at_once(settings)
    slice_bytes = limit // 4
    if texts.nbytes <= slice_bytes:
        return texts, {}
    offsets, data = string_bytes(texts)
    place = cutting_place(settings)
    parts, rests, done = [], {}, 0
    for row in np.flatnonzero(np.diff(offsets) > slice_bytes).tolist():
        text = data[offsets[row] : offsets[row + 1]]
        cuts = [0]
        while place and (found := place.search(text, cuts[-1] + slice_bytes)):
            cuts.append(found.start())
        bounds = np.array([*cuts, len(text)])
        for start, end in pairwise(bounds):
            if end - start > limit and not ends_in_plain_word(text[start:end], settings):
                raise _too_long(end - start, settings)
        slices = strings_at(bounds, text)
        if len(slices) > 1:
            parts += [texts[done:row], slices[:1]]
            rests[row], done = [slices[n : n + 1] for n in range(1, len(slices))], row + 1
    return (pa.concat_arrays([*parts, texts[done:]]) if parts else texts), rests


def _too_long(size: int, settings: TextSettings) -> InputError:
    limit = f"the limit is {most_bytes_at_once(settings) / 1e6:.3g} MB"
    if cutting_place(settings):
        return InputError(
            f"A document has {size / 1e6:,.1f} MB of text with hardly a space or a line break, and "
            f"with these settings {limit}. Split it, or leave it out."
        )
    return InputError(
        f"A document has {size / 1e6:,.1f} MB of text, and with these settings {limit}, since "
        "n-grams across words, lemmas and some tokenizers need the whole text in memory at once. "
        "Split it, or use shorter n-grams or the default text settings."
    )


def _count_slices(slices: list[pa.Array], settings: TextSettings) -> pa.Table:
    """Add up the terms of one text's slices."""

    def count(text: pa.Array) -> Sums:
        counts = count_tokens(analysis(text, settings).tokens)
        cells = {"term": counts.terms.take(counts.matrix.indices), "count": counts.matrix.data}
        return Sums(pa.table(cells), ["term"], folded=True)

    totals = count(slices[0])
    for text in slices[1:]:
        totals = totals.merge(count(text))
        if totals.size > _MOST_TERMS_IN_A_TEXT and len(totals.table()) > _MOST_TERMS_IN_A_TEXT:
            raise InputError(
                f"A document has more distinct terms than the limit of {_MOST_TERMS_IN_A_TEXT:,}. "
                "Is it encoded data, and not text? Split it, or leave it out."
            )
    return totals.table()


def _added_to_row(counts: Counts, row: int, more: pa.Table) -> Counts:
    names = pa.concat_arrays([counts.terms, whole(more["term"])])
    merged = Tokens.each(names).renamed(names)
    old, new = merged.ids[: len(counts.terms)], merged.ids[len(counts.terms) :]
    matrix, width = counts.matrix, len(merged.dictionary)
    widened = sparse_rows(matrix.data, old[matrix.indices], matrix.indptr, width)
    added = csr_matrix((more["count"].to_numpy(), (np.full(len(new), row), new)), widened.shape)
    return Counts(widened + added, merged.dictionary, counts.spellings)


def count_tokens(tokens: Tokens) -> Counts:
    """Count how often each token occurs in each row.

    A token and the low bits of its row are packed into 32 bits and sorted, which NumPy does with
    vector instructions. Each run of equal integers is then one cell of the matrix.
    """
    rows, size, term_bits = len(tokens), len(tokens.ids), len(tokens.dictionary).bit_length()
    starts, keys = np.ascontiguousarray(tokens.offsets, np.int64), tokens.ids.astype(np.uint32)
    check_offsets(starts, size)
    _add_row_bits(rows, starts, term_bits, keys)
    # Short stretches sort sooner, and none may pass a row at which those bits start over.
    cuts = np.searchsorted(starts, np.arange(0, starts[-1], _KEYS_IN_A_SORT)).tolist()
    for first, last in pairwise(sorted({*cuts, *range(0, rows, 2 ** (32 - term_bits)), rows})):
        keys[starts[first] : starts[last]].sort()
    offsets, counts = np.zeros(rows + 1, np.int64), np.empty(size, np.int32)
    cells = _count_runs(rows, starts, term_bits, keys, offsets, counts)
    matrix = sparse_rows(
        counts[:cells], keys.view(np.int32)[:cells], offsets, len(tokens.dictionary)
    )
    return Counts(matrix, tokens.dictionary)


@compiled
def _add_row_bits(rows: int, starts: Ints, term_bits: int, keys: Ints) -> int:
    for row in range(rows):
        for place in range(starts[row], starts[row + 1]):
            keys[place] |= np.uint32(row << term_bits)
    return rows


@compiled
def _count_runs(
    rows: int, starts: Ints, term_bits: int, keys: Ints, offsets: Ints, counts: Ints
) -> int:
    """Move each run's token to the front of `keys`, note the run's length, and count the runs."""
    cells = 0
    for row in range(rows):
        previous, length = -1, 0
        for place in range(starts[row], starts[row + 1]):
            token = keys[place] & ((1 << term_bits) - 1)
            is_repeated = np.int64(token == previous)
            cells += 1 - is_repeated
            previous, length = token, (length & -is_repeated) + 1
            keys[cells - 1], counts[cells - 1] = token, length
        offsets[row + 1] = cells
    return cells


def joined_halves(highs: Ints, ends: Ints, lows: Ints) -> Ints:
    """Put columns together from their low bits and from runs of equal high bits."""
    bounds, columns = np.append(np.int64(0), ends), np.empty(len(lows), np.int32)
    check_offsets(bounds, len(lows))
    if len(highs) != len(ends) or bounds[-1] != len(lows):
        raise ValueError("The runs of high bits do not cover the columns.")
    _join_halves(len(highs), highs, bounds, lows, columns)
    return columns


@compiled
def _join_halves(runs: int, highs: Ints, bounds: Ints, lows: Ints, columns: Ints) -> int:
    for run in range(runs):
        high = highs[run]
        for cell in range(bounds[run], bounds[run + 1]):
            columns[cell] = high | lows[cell]
    return runs


def dense_frame(matrix: csr_matrix, terms: pa.Array, index: Any = None) -> "pandas.DataFrame":
    """Convert a matrix to a pandas table with a column for each term, unless it is too large."""
    import pandas

    rows, columns = matrix.shape
    if rows * columns > _MOST_DENSE_CELLS:
        raise InputError(
            f"A table of {rows:,} rows and {columns:,} terms would take "
            f"{rows * columns * 8e-9:,.1f} GB. Use the sparse matrix, or fewer terms."
        )
    return pandas.DataFrame(matrix.toarray(), index=index, columns=terms.to_pylist())


def sparse_rows(
    values: np.typing.ArrayLike, columns: Ints, offsets: Ints, width: int
) -> csr_matrix:
    """Make a CSR matrix with 32-bit indices from its three arrays."""
    if offsets[-1] > _MOST_CELLS:
        raise InputError(f"A matrix can hold {_MOST_CELLS:,} counts. Give fewer texts at a time.")
    indices = (columns.astype(np.int32, copy=False), offsets.astype(np.int32, copy=False))
    return csr_matrix((values, *indices), shape=(len(offsets) - 1, width))
