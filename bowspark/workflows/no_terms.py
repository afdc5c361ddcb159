"""Say which setting left the vocabulary empty."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from bowspark.engines.base import Batches, Keyed
from bowspark.errors import InputError
from bowspark.features.documents import Documents, count_documents
from bowspark.features.sums import Total
from bowspark.settings import Settings, TextSettings
from bowspark.workflows.survey import Survey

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


def no_terms_error(found: Survey, documents: Batches[Documents], settings: Settings) -> InputError:
    rows, candidates = found.census.rows(), found.candidates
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
    blamed = documents.reduce(partial(_settings_to_blame, settings.text))
    if not blamed:
        return InputError(f"{start} the texts have no letters or digits. Check --text-col.")
    causes = " and ".join(f"text.{name}" for name in sorted(blamed))
    return InputError(f"{start} {causes} removed every word. Loosen that with --set.")


def _settings_to_blame(text: TextSettings, batches: Iterator[Documents]) -> Iterator[Keyed]:
    """Loosen them all, then put each back alone and see whether it costs terms."""
    loose = replace(text, **_LOOSEST)  # type: ignore[arg-type]
    for batch in islice(batches, 1):
        most = count_documents(batch, loose).counts.matrix.sum()
        for name in _LOOSEST:
            stricter = replace(loose, **{name: getattr(text, name)})
            if count_documents(batch, stricter).counts.matrix.sum() < most:
                yield name, Total(1)
