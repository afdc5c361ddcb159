"""The functions that show what is in a text or a corpus."""

from collections import Counter
from typing import Any, Literal

from bowspark.api.arguments import Path, inputs_of, model_and_settings, settings_of
from bowspark.commands import search as searching
from bowspark.commands.search import Hit
from bowspark.commands.terms import TermCount, top_terms
from bowspark.features.language import terms_of
from bowspark.models.model import Model
from bowspark.progress import Progress
from bowspark.report.notebook import ShownList
from bowspark.settings.signatures import options_of, takes


@takes(options_of("tokens", on_spark=False))
def tokens(text: str, **options: Any) -> list[str]:
    """List one text's terms, in order.

    Parameters
    ----------
    text
        The text. Unless `language` is given, its own language is detected.

    Examples
    --------
    >>> bowspark.tokens("The studies of tides", ngrams=(1, 2), stop_words="english")
    ['studi', 'tide', 'studi tide']
    """
    return terms_of(text, settings_of(options).text)


@takes(options_of("tokens", on_spark=False))
def bag(text: str, **options: Any) -> dict[str, int]:
    """Count how often each term occurs in one text.

    Parameters
    ----------
    text
        This is as in `tokens`.

    Examples
    --------
    >>> bowspark.bag("Figs, figs and tea")
    {'fig': 2, 'tea': 1}
    """
    return dict(Counter(tokens(text, **options)))


@takes(options_of("terms"))
def terms(
    data: Any, top: int = 20, by: str | None = None, *, distinctive: bool = False, **options: Any
) -> list[TermCount]:
    """List the commonest terms, with how often and in how many documents they occur.

    Parameters
    ----------
    data
        The texts, in any form that `train` takes.
    top
        How many terms to list.
    by
        A column, each of whose values gets its own list.
    distinctive
        List the terms that set each value of `by` apart from the others.

    Examples
    --------
    >>> bowspark.terms(["figs and figs", "figs and tea"], top=1)
    [TermCount(term='fig', word='figs', term_count=3, doc_count=2)]
    """
    inputs, settings = inputs_of(data), settings_of(options)
    return ShownList(top_terms(inputs, top, by, settings, Progress(), distinctive=distinctive))


@takes(options_of("search"))
def search(
    model: Path | Model,
    query: str,
    top: int = 10,
    metric: Literal["cosine", "bm25"] = "cosine",
    **options: Any,
) -> list[Hit]:
    """Find the documents of a run that are nearest to a query.

    Parameters
    ----------
    model
        A run of `train` or `vectorize` that has its vectors, or the folder of one.
    query
        The text to look for.
    top
        How many documents to list.
    metric
        How nearness is scored.

    Examples
    --------
    >>> run = bowspark.vectorize(["figs and tea", "keel and mast"])
    >>> [(hit.id, hit.words) for hit in bowspark.search(run, "a new mast")]
    [(1, ['mast'])]
    """
    path, settings = model_and_settings(model, options)
    return ShownList(searching.search(path, query, top, metric, settings, Progress()))
