"""The settings, as plain dataclasses that travel to executors and into saved models.

A saved run that lacks a key gets the default here, so a new key's default must keep old results.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"


@dataclass(frozen=True)
class Within:
    """The numbers that a setting accepts."""

    low: float
    high: float = float("inf")
    exclude: float | None = None

    def holds(self, value: float) -> bool:
        """Tell whether the setting accepts this number."""
        return self.low <= value <= self.high and value not in (self.exclude, float("inf"))

    def __str__(self) -> str:
        low = f"above {self.low}" if self.exclude == self.low else f"at least {self.low}"
        if self.high == float("inf"):
            return low
        return f"{low} and {'below' if self.exclude == self.high else 'at most'} {self.high}"


Positive = Annotated[int, Within(1)]
Share = Annotated[float, Within(0, 1)]
Language = Literal[
    "arabic", "danish", "dutch", "english", "finnish", "french", "german", "hungarian", "italian",
    "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish", "turkish", "none",
]  # fmt: skip
Classifier = Literal[
    "nb", "multinomial", "complement", "bernoulli",
    "svm", "nbsvm", "scaled_svm", "logistic", "perceptron", "ridge", "median", "forest", "auto",
]  # fmt: skip
NAIVE_BAYES = ("nb", "multinomial", "complement", "bernoulli")
Strip = Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]


@dataclass(frozen=True)
class InputSettings:
    """The `input` section: how files are read, and which of their columns and rows are used."""

    text_col: tuple[str, ...] = ()
    label_col: str | None = None
    id_col: str | None = None
    weight_col: str | None = None
    where: tuple[str, ...] = ()
    test_where: tuple[str, ...] = ()
    partition_by: str | None = None
    keep: tuple[str, ...] = ()
    format: Literal[
        "auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files",
        "fasttext", "mail",
    ] = "auto"  # fmt: skip
    encoding: str = "utf-8"
    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    sheet: str | None = None
    labels: str | None = None
    test_labels: str | None = None
    label_separator: str | None = None
    labels_as_text: bool = False
    exact_labels: bool | None = None
    skip_damaged: bool = False


@dataclass(frozen=True)
class TextSettings:
    """The `text` section: how a text is cleaned, split and stemmed into terms.

    These defaults are for stored models that lack a key. A new call starts from `Settings.text`.
    """

    language: Literal["auto", Language] = "english"
    lowercase: bool = True
    strip: tuple[Strip, ...] = ()
    strip_patterns: tuple[str, ...] = ()
    tokenizer: Literal["words", "word_tokenize", "mllib"] = "words"
    token_pattern: str | None = None
    punctuation: bool = False
    symbols: bool = False
    min_length: Annotated[int, Within(0)] = 2
    max_length: Annotated[int, Within(0)] = 255
    stop_words: str | tuple[str, ...] = "default"
    extra_stop_words: tuple[str, ...] = ()
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] = "snowball"
    ngrams: Annotated[tuple[int, int], Within(1, 10)] = (1, 1)
    char_ngrams: Annotated[tuple[int, int] | None, Within(1, 10)] = None
    char_span: Literal["word", "text"] = "word"
    char_with_words: bool = False


@dataclass(frozen=True)
class VocabularySettings:
    """The `vocabulary` section: which terms get a column."""

    min_docs: Positive = 1
    max_doc_share: Annotated[float, Within(0, 1, exclude=0)] = 1.0
    max_terms: Annotated[int, Within(1, 2**27)] = 2**20
    hash_buckets: Annotated[int | None, Within(1, 2**24)] = None
    terms: str | tuple[str, ...] | None = None


@dataclass(frozen=True)
class WeightingSettings:
    """The `weighting` section: the formulas that turn counts into weights."""

    tf: Literal["raw", "log", "binary", "bm25"] = "raw"
    idf: Literal["smooth", "mllib", "classic", "none"] = "smooth"
    norm: Literal["l2", "l1", "none"] = "l2"
    ngram_weight: Annotated[float, Within(0, exclude=0)] = 1.0


@dataclass(frozen=True)
class ModelSettings:
    """The `model` section: which classifier is fitted, and how."""

    classifier: Classifier = "nb"
    smoothing: Annotated[float | Literal["auto"], Within(0, exclude=0)] = "auto"
    strength: Annotated[float, Within(0, exclude=0)] = 1.0
    trees: Annotated[int, Within(1, 2_000)] = 100
    class_weights: Literal["none", "balanced"] | dict[str, float] = "none"
    calibrate: bool = True
    multi_label: bool | None = None  # None leaves it to the labels.
    metric: Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"] = "auto"
    positive: str | bool | int | float | None = None
    target_precision: Annotated[float | None, Within(0, 1, exclude=1)] = None
    # MLlib keeps the whole matrix in one Parquet row, which cannot pass 2 GB.
    max_cells: Annotated[int, Within(1, 250_000_000)] = 2**25
    max_classes: Positive = 10_000

    @property
    def is_naive_bayes(self) -> bool:
        """Whether the classifier is a variant of Naive Bayes."""
        return self.classifier in NAIVE_BAYES


@dataclass(frozen=True)
class TrainingSettings:
    """The settings for holding rows out, refitting on them, and writing vectors."""

    holdout: Annotated[float, Within(0, 1, exclude=1)] = 0.2
    refit: bool = False
    vectors: bool = True


@dataclass(frozen=True)
class TuneSettings:
    """The `tune` section: whether to search for better settings, and for how long."""

    enabled: bool = False
    seconds: Annotated[float, Within(1)] = 80


@dataclass(frozen=True)
class PredictSettings:
    """The `predict` section: how many labels to give, and below what confidence to give none."""

    top: Positive = 1
    min_confidence: Annotated[float | None, Within(0, 1)] = None  # None is the model's own.
    probabilities: bool = False


@dataclass(frozen=True)
class KeywordSettings:
    """The `keywords` section: how many keywords to give each document."""

    top: Positive = 10


@dataclass(frozen=True)
class OutputSettings:
    """The `output` section: whether new rows replace a data set's rows or are added to them."""

    overwrite: bool = False
    append: bool = False
    only_new: bool = False
    drop_missing: bool = False


@dataclass(frozen=True)
class ReportSettings:
    """The `report` section: whether to write a report, and whether it quotes texts."""

    enabled: bool = True
    examples: bool = False


@dataclass(frozen=True)
class TopicSettings:
    """The settings of `topics`: how many to find, how to fit them, and how many words to show."""

    count: Annotated[int, Within(2, 1_000)] = 10
    words: Positive = 10
    passes: Positive = 5
    seed: Annotated[int, Within(0, 2**31)] = 0


@dataclass(frozen=True)
class GateSettings:
    """The `gate` section: what a run must meet to be published, and new rows to be predicted."""

    min_accuracy: Annotated[float | None, Within(0, 1)] = None
    min_score: Annotated[float | None, Within(0, 1)] = None
    min_coverage: Annotated[float | None, Within(0, 1)] = None
    max_drop: Annotated[float | None, Within(0, 1)] = None
    max_class_drop: Annotated[float | None, Within(0, 1)] = None
    max_row_loss: Share = 0.5
    max_unknown_share: Annotated[float | None, Within(0, 1)] = None
    max_empty_share: Annotated[float | None, Within(0, 1)] = None
    max_label_shift: Annotated[float | None, Within(0, 1)] = None

    @property
    def has_floor(self) -> bool:
        """Whether one of a run's measured figures must reach some value."""
        return (self.min_accuracy, self.min_score, self.min_coverage) != (None, None, None)


@dataclass(frozen=True)
class RunsSettings:
    """The `runs` section: how many good runs to keep, and how many of them keep their vectors."""

    keep: Annotated[int | None, Within(1)] = None
    purge: bool = False
    keep_vectors: Annotated[int | None, Within(1)] = None


@dataclass(frozen=True)
class SparkSettings:
    """The `spark` section: the engine, the route, and Spark's own settings."""

    engine: Literal["auto", "spark", "embedded"] = "auto"
    master: str | None = None
    io: Literal["auto", "dataframe", "direct"] = "auto"
    partitions: Annotated[int | None, Within(1, 2**16)] = None
    # May hold credentials, so it is never printed or stored.
    conf: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Settings:
    """All the settings of one call, by section."""

    input: InputSettings = InputSettings()
    text: TextSettings = TextSettings(language="auto", symbols=True)
    vocabulary: VocabularySettings = VocabularySettings()
    weighting: WeightingSettings = WeightingSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    tune: TuneSettings = TuneSettings()
    predict: PredictSettings = PredictSettings()
    keywords: KeywordSettings = KeywordSettings()
    output: OutputSettings = OutputSettings()
    report: ReportSettings = ReportSettings()
    topics: TopicSettings = TopicSettings()
    gate: GateSettings = GateSettings()
    runs: RunsSettings = RunsSettings()
    spark: SparkSettings = field(default_factory=SparkSettings)
    preset: str | None = field(default=None, compare=False)
    # The keys that the user set, which tuning leaves alone.
    given: frozenset[str] = field(default=frozenset(), compare=False)
    # Those of them that were given to this call itself, and not in a file that commands share.
    direct: frozenset[str] = field(default=frozenset(), compare=False)
