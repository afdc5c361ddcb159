"""Notice from the terms that texts hold HTML, which then gives some of the commonest terms."""

from collections.abc import Mapping

from bowspark.arrays import strings
from bowspark.errors import listing
from bowspark.features.vocabulary import Vocabulary
from bowspark.settings import TextSettings

# What is left of the usual tags and of entities such as &#39; once their marks are gone.
_MARKUP_WORDS = ("br", "div", "href", "nbsp", "quot", "amp", "lt", "gt", "39", "x27")
# People write these too, of guitars, ranks and cars, so one of them alone is no sign.
_REAL_WORDS = ("amp", "div", "lt", "gt")
_LEAST_SHARE, _LEAST_DOCUMENTS = 0.1, 3


def html_hint(doc_counts: Mapping[str, int], documents: int, text: TextSettings) -> list[str]:
    """Suggest stripping HTML, given in how many of the documents some words are."""
    least = max(_LEAST_SHARE * documents, _LEAST_DOCUMENTS)
    common = [word for word in _MARKUP_WORDS if doc_counts.get(word, 0) >= least]
    is_real_word = len(common) == 1 and common[0] in _REAL_WORDS
    if not common or is_real_word or "html" in text.strip:
        return []
    shares = listing(f"{word!r} is in {doc_counts[word] / documents:.0%}" for word in common)
    return [
        f"The texts seem to hold HTML: {shares} of them. To remove tags and decode entities, pass "
        "--set text.strip=html."
    ]


def vocabulary_html_hint(vocabulary: Vocabulary, text: TextSettings) -> list[str]:
    """Suggest stripping HTML, by a vocabulary. Hashed terms and runs of characters tell nothing."""
    if vocabulary.is_hashed or text.char_ngrams:
        return []
    columns = vocabulary.columns(strings(_MARKUP_WORDS))
    columns = columns[columns >= 0]
    # By each term's commonest word, since "quot" is also the stem of "quote".
    found = zip(vocabulary.words(columns), vocabulary.doc_counts[columns].tolist(), strict=True)
    return html_hint(dict(found), vocabulary.documents, text)
