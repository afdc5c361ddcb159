"""Find out whether a model is to give each row one label or several.

The two kinds have different default terms, so the kind is needed before anything is counted, but
only all rows can prove that none has several. So the last run or the first rows give a guess, and
the census of the vocabulary step checks it.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

import pyarrow as pa

from bowspark.errors import InputError, SeveralLabelsError, brief
from bowspark.features.census import Census
from bowspark.features.documents import Documents
from bowspark.features.labels import INDICATOR_REMEDY, RowLabels, are_flags
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.runs.mllib_files import MOST_MLLIB_LABELS
from bowspark.models.multilabel.calibration import LEAST_VALIDATED_ROWS
from bowspark.pipeline.job import Job
from bowspark.pipeline.request import ready_for_tasks
from bowspark.settings import Settings
from bowspark.settings.multilabel import check_metric, for_several_labels
from bowspark.states import AnyOne

T = TypeVar("T")
_SEPARATORS = ("|", ";", ",", "\t", "+", "/", " ")
_LEAST_JOINED_LABELS = 2


class OneLabelError(InputError):
    """Rows that were guessed to have several labels turn out to have one each."""


def with_label_kind(
    job: Job,
    corpus: Corpus,
    settings: Settings,
    learn: Callable[[Settings], T],
    *,
    had_several: bool = False,
) -> T:
    """Call `learn` with the settings that suit the labels, and again if the guess was wrong.

    `had_several` says that the last run found several labels a row, and stored its counts so.
    """

    def learn_several() -> T:
        return learn(ready_for_tasks(for_several_labels(settings)))

    asked = settings.model.multi_label
    if asked is not None or not pa.types.is_list(corpus.schema.field("label").type):
        return learn_several() if asked else learn(settings)
    if settings.input.label_separator:
        return learn_several()
    if (had_several and _allow_several(settings)) or _begins_with_several(job, corpus, settings):
        with suppress(OneLabelError):
            return learn_several()
        return learn(settings)
    with suppress(SeveralLabelsError):
        return learn(settings)
    return learn_several()


def _allow_several(settings: Settings) -> bool:
    """Tell whether the settings suit several labels, since a mere guess must not refuse them."""
    try:
        for_several_labels(settings)
    except InputError:
        return False
    return True


def _begins_with_several(job: Job, corpus: Corpus, settings: Settings) -> bool:
    documents = job.route.documents(corpus.only(corpus.sources[:1]), settings.text)
    return bool(documents.reduce_by_key(_several_in_first_batch))


def _several_in_first_batch(batches: Iterator[Documents]) -> Iterator[tuple[int, AnyOne[bool]]]:
    for batch in islice(batches, 1):
        if not RowLabels.of(batch.rows).has_one_a_row():
            yield 0, AnyOne(True)


def check_label_kind(census: Census, settings: Settings) -> None:
    """Raise unless the counted labels are of the kind that the settings are for."""
    if not len(census.classes()):
        raise InputError("Every training row has an empty list of labels. Check --label-col.")
    if settings.model.multi_label:
        is_asked = "model.multi_label" in settings.given
        if census.has_one_label_a_row() and not (is_asked or settings.input.label_separator):
            raise OneLabelError("Every row has one label. Pass --set model.multi_label=false.")
        _refuse_indicators(census, is_asked=is_asked)
        return
    if not census.has_one_label_a_row():
        raise SeveralLabelsError(
            f"{census.total('with_several'):,} rows have several labels and "
            f"{census.total('with_none'):,} an empty list, but this needs one label a row. To "
            "train on lists, leave model.multi_label unset."
        )
    check_metric(settings.model.metric, settings.model.positive, has_lists=False)


def _refuse_indicators(census: Census, *, is_asked: bool) -> None:
    """Raise if the lists may be rows of an indicator matrix, which reading cannot always tell."""
    if not are_flags(census.classes()["label"]):
        return
    rows, with_both = census.rows(), census.total("with_several")
    labelled = rows.trained + rows.held_out
    if with_both == labelled:
        raise InputError(f"Every list of labels holds both 0 and 1, {INDICATOR_REMEDY}")
    # A matrix has no empty row, unless a few stand for missing ones.
    if with_both and not is_asked and (not census.total("with_none") or 2 * with_both > labelled):
        raise InputError(
            f"The lists of labels hold only 0 and 1, {INDICATOR_REMEDY} If 0 and 1 are those, pass "
            "--set model.multi_label=true."
        )


def several_label_notes(census: Census, validated_rows: int) -> list[str]:
    """Say how the lists were understood, and what a model of several labels lacks."""
    several, none = census.total("with_several"), census.total("with_none")
    empty = f" Rows with an empty list, to which none applies: {none:,}." if none else ""
    notes = [f"A row can get any number of labels. Rows with several: {several:,}.{empty}"]
    if validated_rows < LEAST_VALIDATED_ROWS:
        notes.append("Too few rows to choose thresholds, so every label's is 0.5.")
    if len(census.classes()) > MOST_MLLIB_LABELS:
        notes.append(
            "The run has no copy for MLlib, which would need a model for each of more than "
            f"{MOST_MLLIB_LABELS} labels. On Spark, use bowspark.ml.TextClassifierModel."
        )
    return notes


def blank_label_notes(census: Census, settings: Settings) -> list[str]:
    """Point out blank cells among joined labels, since joining an empty list gives just that."""
    unlabelled = census.rows().unlabelled
    if not (settings.input.label_separator and unlabelled) or census.total("with_none"):
        return []
    return [
        f"Rows with a blank label are unlabelled, and were left out: {unlabelled:,}. If no label "
        "applies to them, write [] in those cells, or the model will give labels too readily."
    ]


def joined_label_hint(labels: list[object]) -> str:
    """Name `--label-separator` if the labels look like lists that were joined, or return ""."""
    texts = [label for label in labels if isinstance(label, str)]
    whole = set(texts)
    bracketed = [text for text in texts if text[:2] in ("['", '["') and text.endswith("]")]
    found = [(",", bracketed)] if bracketed else []
    for separator in _SEPARATORS:
        parts = {t: {p.strip() for p in t.split(separator)} for t in texts if separator in t}
        # "Sci/Tech" and "Food, drink" are names. In a list, the parts are labels by themselves too.
        joined = [text for text, own in parts.items() if len(own & whole) > 1]
        if separator == "|" or len(joined) >= _LEAST_JOINED_LABELS:
            joined = [text for text, own in parts.items() if own & whole]
        elif separator not in ",;":
            joined = []
        found += [(separator, joined)] if joined else []
    if not found:
        return ""
    separator, joined = found[0]
    return (
        f"Labels such as {brief(joined[0])} look like joined lists. To give a row "
        f"several labels, pass --label-separator {separator!r}."
    )
