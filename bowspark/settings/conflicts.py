"""Refuse settings that are each valid, but cannot work together or would be ignored."""

import re
from operator import attrgetter

from bowspark.errors import InputError, listing
from bowspark.settings.schema import KINDS, InputSettings, Settings, TextSettings

_MASTER = re.compile(r"local(-cluster)?(\[[\d*, ]+\])?|yarn|\w+://.+")
PRESENCE = {
    "weighting.tf": "binary",
    "weighting.idf": "none",
    "weighting.norm": "none",
    "weighting.ngram_weight": 1.0,
}
_ONLY_FOR_SOME = ("input.keep", "input.test_labels", "input.test_where", "input.weight_col")
_INPUT = tuple(key for key in KINDS if key.startswith("input.") and key not in _ONLY_FOR_SOME)
_TEXT = ("preset", "text.")
_RUN = (
    *_INPUT,
    *_TEXT,
    "vocabulary.",
    "weighting.",
    "report.enabled",
    "gate.max_row_loss",
    "runs.",
)
_DATA_SET = (*_INPUT, "input.keep", "output.")
_TEXT_GATES = ("gate.max_unknown_share", "gate.max_empty_share")
_PREDICT_GATES = (*_TEXT_GATES, "gate.max_label_shift")
_TRAIN_GATES = tuple(key for key in KINDS if key.startswith("gate.") and key not in _PREDICT_GATES)
_FIXED_BY_A_MODEL = (*_TEXT, "vocabulary.", "weighting.", "model.")
_WITH_A_MODEL = (
    "predict",
    "predict --text",
    "transform",
    "keywords",
    "evaluate",
    "explain",
    "search",
    "export",
)

# The keys that each command uses, or their starts. Every command takes Spark's too.
_USED = {
    "train": (
        *_RUN,
        "input.test_",
        "input.weight_col",
        "model.",
        "training.",
        "tune.",
        "report.",
        *_TRAIN_GATES,
    ),
    "vectorize": (*_RUN, "training.vectors"),
    "topics": (*_RUN, "topics."),
    "audit": (
        *_INPUT,
        *_TEXT,
        "input.keep",
        "input.weight_col",
        "vocabulary.",
        "weighting.",
        "model.",
        "output.overwrite",
    ),
    "ingest": (*_INPUT, "input.keep", "output.overwrite", "output.append"),
    "predict": (*_DATA_SET, "predict.", *_PREDICT_GATES),
    "predict --text": ("predict.", "input.encoding"),
    "transform": (*_DATA_SET, *_TEXT_GATES),
    "keywords": (*_DATA_SET, "keywords.", *_TEXT_GATES),
    "evaluate": (
        *_INPUT,
        "report.examples",
        "predict.top",
        "predict.min_confidence",
        "model.metric",
        "model.positive",
    ),
    "terms": (
        *_INPUT,
        *_TEXT,
        "vocabulary.min_docs",
        "vocabulary.max_doc_share",
        "vocabulary.terms",
    ),
    "tokens": _TEXT,
}


def check_together(settings: Settings) -> None:
    """Raise if settings that are each valid cannot work together."""
    _check_text(settings.text)
    _check_dialect(settings.input)
    try:
        b"?".decode(settings.input.encoding, "ignore")
    except LookupError:
        raise InputError(
            f"There is no encoding {settings.input.encoding!r}. Give --encoding a name such as "
            "utf-8, latin-1, cp1252 or gb18030."
        ) from None
    presence = all(attrgetter(key)(settings) == value for key, value in PRESENCE.items())
    if settings.model.classifier == "bernoulli" and not presence:
        raise InputError(
            "model.classifier=bernoulli needs vectors of 0 and 1. Remove the weighting settings, "
            "or choose another classifier."
        )
    if settings.output.overwrite and settings.output.append:
        raise InputError("Give --append or --overwrite, not both.")
    if settings.vocabulary.hash_buckets and settings.vocabulary.terms is not None:
        raise InputError("Give vocabulary.hash_buckets or vocabulary.terms, not both.")
    if settings.spark.master is not None and not _MASTER.fullmatch(settings.spark.master):
        raise InputError(
            f"--master {settings.spark.master} is no master of Spark's. Give local[N], yarn, or a "
            "URL such as spark://HOST:7077."
        )
    if settings.spark.engine == "embedded" and settings.spark.master:
        raise InputError("--master is for Spark, but the engine is embedded. Drop one of the two.")


def _check_dialect(settings: InputSettings) -> None:
    words = {"delimiter": ("tab", "\\t"), "quote": ("none",), "escape": ("none",)}
    for name, allowed in words.items():
        value = getattr(settings, name)
        if value not in (None, *allowed) and not re.fullmatch(r"[^\0\r\n\x80-\U0010ffff]", value):
            raise InputError(
                f"--{name} cannot be {value!r}. Give one ASCII character, or {allowed[0]}."
            )
    if settings.delimiter and settings.delimiter in (settings.quote or '"', settings.escape):
        raise InputError("--delimiter must differ from the quote and the escape. Change one.")


def _check_text(text: TextSettings) -> None:
    for name, lengths in (("ngrams", text.ngrams), ("char_ngrams", text.char_ngrams)):
        if lengths and lengths[0] > lengths[1]:
            raise InputError(f"text.{name} runs backwards. Put the shorter length first: [1, 2].")
    if 0 < text.max_length < text.min_length:
        raise InputError("text.min_length is above text.max_length, so no word could pass.")
    if text.stemmer == "wordnet" and text.language not in ("auto", "english"):
        raise InputError("text.stemmer=wordnet is for English only. Choose snowball.")
    for pattern in text.strip_patterns:
        _compiled(pattern, "text.strip_patterns")
    if text.token_pattern is None:
        return
    if _compiled(text.token_pattern, "text.token_pattern").groups > 1:
        raise InputError("text.token_pattern may capture one group. Write the others as (?:...).")
    if text.tokenizer != "words":
        raise InputError(f"Give text.token_pattern or text.tokenizer={text.tokenizer}, not both.")


def _compiled(pattern: str, key: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f"{key}: {pattern!r} is not a regular expression: {error}.") from None


def uses(command: str, key: str) -> bool:
    """Tell whether a command has a use for a setting, or for `preset`."""
    return key.startswith(("spark.", *_USED.get(command, ())))


def refuse_unused(settings: Settings, command: str) -> None:
    """Raise if the call itself gave a setting that the command has no use for.

    A config file may be shared by several commands, so its settings are not refused.
    """
    for key in sorted(settings.direct):
        if uses(command, key):
            continue
        if command in _WITH_A_MODEL and key.startswith(_FIXED_BY_A_MODEL):
            raise InputError(f"{key} is fixed when a model is trained. Pass it to `train`.")
        if key not in KINDS or attrgetter(key)(settings) != attrgetter(key)(Settings()):
            users = listing(f"`{name}`" for name, used in _USED.items() if key.startswith(used))
            raise InputError(f"`{command}` would ignore {key}, which is for {users}. Remove it.")
