# scripts/reference writes this file from settings/schema.py. Do not edit it.
"""The keywords of the pyspark.ml estimators."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal
from typing import TypedDict


class VectorizerKeywords(TypedDict, total=False):
    inputCols: Sequence[str] | None
    preset: Literal["accurate", "sklearn", "mllib"] | None
    language: str | None
    lowercase: bool | None
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None
    stripPatterns: str | Sequence[str] | None
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None
    tokenPattern: str | None
    punctuation: bool | None
    symbols: bool | None
    minLength: int | None
    maxLength: int | None
    stopWords: str | PathLike[str] | Collection[str] | None
    extraStopWords: str | Sequence[str] | None
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None
    ngrams: Sequence[int] | None
    charNgrams: Sequence[int] | None
    charSpan: Literal["word", "text"] | None
    charWithWords: bool | None
    minDocs: int | None
    maxDocShare: float | None
    maxTerms: int | None
    hashBuckets: int | None
    terms: str | PathLike[str] | Collection[str] | None
    tf: Literal["raw", "log", "binary", "bm25"] | None
    idf: Literal["smooth", "mllib", "classic", "none"] | None
    norm: Literal["l2", "l1", "none"] | None
    ngramWeight: float | None


class ClassifierKeywords(TypedDict, total=False):
    predictionCol: str | None
    rawPredictionCol: str | None
    probabilityCol: str | None
    predictedLabelCol: str | None
    labelIndexCol: str | None
    inputCols: Sequence[str] | None
    predictionAs: Literal["auto", "position", "label"] | None
    preset: Literal["accurate", "sklearn", "mllib"] | None
    weightCol: str | None
    language: str | None
    lowercase: bool | None
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None
    stripPatterns: str | Sequence[str] | None
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None
    tokenPattern: str | None
    punctuation: bool | None
    symbols: bool | None
    minLength: int | None
    maxLength: int | None
    stopWords: str | PathLike[str] | Collection[str] | None
    extraStopWords: str | Sequence[str] | None
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None
    ngrams: Sequence[int] | None
    charNgrams: Sequence[int] | None
    charSpan: Literal["word", "text"] | None
    charWithWords: bool | None
    minDocs: int | None
    maxDocShare: float | None
    maxTerms: int | None
    hashBuckets: int | None
    terms: str | PathLike[str] | Collection[str] | None
    tf: Literal["raw", "log", "binary", "bm25"] | None
    idf: Literal["smooth", "mllib", "classic", "none"] | None
    norm: Literal["l2", "l1", "none"] | None
    ngramWeight: float | None
    classifier: Literal["nb", "multinomial", "complement", "bernoulli", "svm", "nbsvm", "scaled_svm", "logistic", "perceptron", "ridge", "median", "forest", "auto"] | None
    smoothing: float | Literal["auto"] | None
    strength: float | None
    trees: int | None
    classWeights: Literal["none", "balanced"] | Mapping[Any, float] | None
    calibrate: bool | None
    multiLabel: bool | None
    metric: Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"] | None
    positive: str | bool | int | float | None
    targetPrecision: float | None
    maxCells: int | None
    maxClasses: int | None
