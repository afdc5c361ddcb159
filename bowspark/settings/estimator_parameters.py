# scripts/reference writes this file from settings/schema.py. Do not edit it.
"""The parameters of the scikit-learn estimators."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal
from dataclasses import dataclass


@dataclass(kw_only=True, repr=False, eq=False)
class VectorizerParameters:
    preset: Literal["accurate", "sklearn", "mllib"] | None = None
    settings: Mapping[str, Any] | None = None
    language: str | None = None
    lowercase: bool | None = None
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None
    strip_patterns: str | Sequence[str] | None = None
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = None
    token_pattern: str | None = None
    punctuation: bool | None = None
    symbols: bool | None = None
    min_length: int | None = None
    max_length: int | None = None
    stop_words: str | PathLike[str] | Collection[str] | None = None
    extra_stop_words: str | Sequence[str] | None = None
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = None
    ngrams: Sequence[int] | None = None
    char_ngrams: Sequence[int] | None = None
    char_span: Literal["word", "text"] | None = None
    char_with_words: bool | None = None
    min_docs: int | None = None
    max_doc_share: float | None = None
    max_terms: int | None = None
    hash_buckets: int | None = None
    terms: str | PathLike[str] | Collection[str] | None = None
    tf: Literal["raw", "log", "binary", "bm25"] | None = None
    idf: Literal["smooth", "mllib", "classic", "none"] | None = None
    norm: Literal["l2", "l1", "none"] | None = None
    ngram_weight: float | None = None
    ngram_range: Sequence[int] | None = None
    analyzer: Literal["word", "char", "char_wb"] | None = None
    min_df: int | None = None
    max_df: float | None = None
    max_features: int | None = None
    vocabulary: Collection[str] | Mapping[str, int] | None = None
    sublinear_tf: bool | None = None
    binary: bool | None = None
    use_idf: bool | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class ClassifierParameters(VectorizerParameters):
    text_col: str | Sequence[str] | None = None
    classifier: Literal["nb", "multinomial", "complement", "bernoulli", "svm", "nbsvm", "scaled_svm", "logistic", "perceptron", "ridge", "median", "forest", "auto"] | None = None
    smoothing: float | Literal["auto"] | None = None
    strength: float | None = None
    trees: int | None = None
    class_weights: Literal["none", "balanced"] | Mapping[Any, float] | None = None
    calibrate: bool | None = None
    metric: Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"] | None = None
    positive: str | bool | int | float | None = None
    max_cells: int | None = None
    max_classes: int | None = None
    alpha: float | None = None
    C: float | None = None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    n_estimators: int | None = None
