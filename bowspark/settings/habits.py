"""Take scikit-learn's keywords for the settings that they stand for, or say what to write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bowspark.errors import InputError
from bowspark.settings.schema import ROW_COSTS, Settings
from bowspark.settings.values import checked


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Habit:
    """Another library's keyword, and how its value becomes that of one of our settings."""

    key: str
    annotation: str
    meaning: str
    convert: Callable[[Any], Any] = _same  # It gives None if there is nothing to set.


def _min_docs(min_df: Any) -> Any:
    if isinstance(min_df, float):
        raise InputError(
            f"min_df={min_df} is a share, but rare terms are cut by their number of documents. "
            "Give a whole number, as in min_docs=5."
        )
    return max(min_df, 1) if isinstance(min_df, int) else min_df


def _max_doc_share(max_df: Any) -> Any:
    if isinstance(max_df, int):
        raise InputError(
            f"max_df={max_df} is a number of documents, but common terms are cut by their share. "
            "Give one, as in max_doc_share=0.9."
        )
    return max_df


def _in_column_order(terms: Any) -> Any:
    return sorted(terms, key=terms.__getitem__) if isinstance(terms, Mapping) else terms


def _char_span(analyzer: Any) -> str | None:
    spans = {"word": None, "char": "text", "char_wb": "word"}
    if not isinstance(analyzer, str) or analyzer not in spans:
        raise InputError(
            "analyzer must be word, char or char_wb. A model cannot store a function: for words of "
            "your own, give token_pattern."
        )
    return spans[analyzer]


HABITS = {
    "ngram_range": Habit(
        "text.ngrams", "Sequence[int]", "`ngrams`, or `char_ngrams` with such an `analyzer`"
    ),
    "analyzer": Habit(
        "text.char_span",
        'Literal["word", "char", "char_wb"]',
        "`char_ngrams` and `char_span`",
        _char_span,
    ),
    "min_df": Habit("vocabulary.min_docs", "int", "`min_docs`", _min_docs),
    "max_df": Habit("vocabulary.max_doc_share", "float", "`max_doc_share`", _max_doc_share),
    "max_features": Habit("vocabulary.max_terms", "int", "`max_terms`"),
    "vocabulary": Habit(
        "vocabulary.terms", "Collection[str] | Mapping[str, int]", "`terms`", _in_column_order
    ),
    "sublinear_tf": Habit("weighting.tf", "bool", '`tf="log"`', lambda on: "log" if on else "raw"),
    "binary": Habit("weighting.tf", "bool", '`tf="binary"`', lambda on: "binary" if on else None),
    "use_idf": Habit(
        "weighting.idf", "bool", '`idf="none"`, if false', lambda on: None if on else "none"
    ),
    "alpha": Habit("model.smoothing", "float", "`smoothing`"),
    # Its conversion needs the classifier, so `classifier_habits` makes it.
    "C": Habit("model.strength", "float", "the `strength` that gives this C", lambda _: None),
    "class_weight": Habit(
        "model.class_weights", 'Literal["balanced"] | Mapping[Any, float]', "`class_weights`"
    ),
    "n_estimators": Habit("model.trees", "int", "`trees`"),
    "test_size": Habit("training.holdout", "float", "`holdout`"),
    "n_components": Habit("topics.count", "int", "`count`"),
}
_NO_ITERATIONS = "The solvers decide when to stop, so remove it. `topics` takes passes."
ADVICE = {
    "random_state": "The same input always gives the same split and model, so remove it. Only "
    "`topics` takes a seed, as seed=0.",
    "n_jobs": 'Work is parallel anyway, so remove it. To limit Spark, give master="local[2]".',
    "max_iter": _NO_ITERATIONS,
    "tol": _NO_ITERATIONS,
    "epochs": _NO_ITERATIONS,
    "penalty": "The linear classifiers always have an L2 penalty. Its size is strength, or C.",
    "smooth_idf": 'The IDF is smoothed by default. Choose another formula as in idf="classic".',
    "strip_accents": 'Give strip=["accents"].',
    "preprocessor": "A model cannot store a function. Give strip or strip_patterns, or clean the "
    "texts first.",
    "n_features": "To hash the terms, give hash_buckets. To keep the commonest, give max_terms.",
    "num_topics": "Give count.",
    "verbose": "For progress, give logging.basicConfig(level=logging.INFO) before the call.",
    "scoring": 'Give metric, as in metric="macro_f1".',
    "cv": "The folds are chosen by the size of the data. For your own, give "
    "bowspark.sklearn.TextClassifier to cross_val_score.",
    "stratify": "Rows are held out by a hash of their text, so each class gives about its share. "
    "For a split of your own, give test=(X_test, y_test).",
    "y": "Give the labels as labels=y.",
    "sample_weight": "Give it to `train`, `audit` or `TextClassifier.fit`.",
}


def settings_of_habits(keywords: Mapping[str, Any]) -> dict[str, tuple[str, Any]]:
    """Map each setting that other libraries' keywords set to that keyword, and to its value."""
    # scikit-learn takes the logarithm after `binary`, where it changes nothing, so the later wins.
    found = {
        habit.key: (name, value)
        for name, habit in HABITS.items()
        if name in keywords and (value := habit.convert(keywords[name])) is not None
    }
    if "text.char_span" in found and "char_ngrams" not in keywords:
        found["text.char_ngrams"] = found.pop("text.ngrams", ("analyzer", (1, 1)))
    return found


def classifier_habits(keywords: Mapping[str, Any], settings: Settings) -> dict[str, Any]:
    """Give the settings that `C` stands for, and refuse `C` or `alpha` where it is of no use."""
    model = settings.model
    if "alpha" in keywords and not (model.is_naive_bayes or model.classifier == "auto"):
        raise InputError(
            f"alpha is the smoothing of Naive Bayes, but the classifier is {model.classifier}. "
            "To regularise a linear one, give strength or C."
        )
    if "C" not in keywords:
        return {}
    if model.classifier not in ROW_COSTS:
        raise InputError(
            f"C is for the linear classifiers, but the classifier is {model.classifier}. Add "
            'classifier="svm" or classifier="logistic".'
        )
    if "model.strength" in settings.direct:
        raise InputError("C and strength both set model.strength. Give one of them.")
    try:
        cost = checked("model.strength", keywords["C"])
    except InputError:
        raise InputError(f"C cannot be {keywords['C']!r}. Give a number above 0.") from None
    return {"model.strength": ROW_COSTS[model.classifier] / cost}
