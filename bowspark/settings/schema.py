"""The settings, as plain dataclasses that travel to executors and into saved models.

A saved run that lacks a key gets the default here, so a new key's default must keep old results.
After any change, run `scripts/reference`, which writes the reference and the typed signatures.
"""

from dataclasses import Field, dataclass, field, fields, is_dataclass
from operator import attrgetter
from typing import Annotated, Any, Literal, TypeVar

SKLEARN_PATTERN = r"(?u)\b\w\w+\b"
T = TypeVar("T")


def setting(default: T, about: str) -> T:
    """Declare a setting with its description, whose first sentence must do for `--help`."""
    return field(default=default, metadata={"about": about})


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
# The cost of a row (liblinear's C) for each linear classifier, at a `model.strength` of 1.
ROW_COSTS = {
    "svm": 1.0, "nbsvm": 1.0, "scaled_svm": 1.0, "auto": 1.0,
    "logistic": 20.0, "perceptron": 0.5, "ridge": 0.5, "median": 0.5,
}  # fmt: skip
Format = Literal[
    "auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files",
    "fasttext", "mail",
]  # fmt: skip
Metric = Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"]
Strip = Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]


@dataclass(frozen=True)
class InputSettings:
    """The `input` section: how files are read, and which of their columns and rows are used."""

    text_col: tuple[str, ...] = setting(
        (),
        "The column that holds the text, by name or by number. Several are joined in the order "
        "given. By default it is the column `text`, or else the only one that looks like text.",
    )
    label_col: str | None = setting(
        None,
        "The column or partition key that holds the label. By default it is the column `label`, "
        "or else the only one that looks like a label.",
    )
    id_col: str | None = setting(
        None,
        "The column that identifies a row. By default it is the column `id`, and without one each "
        "row gets an id made from its file and position.",
    )
    weight_col: str | None = setting(
        None,
        "A column of numbers that say how much each row counts in training. They do what "
        "`sample_weight` does in scikit-learn, and change neither the vocabulary, the IDF nor the "
        "reported metrics.",
    )
    where: tuple[str, ...] = setting(
        (),
        "Read only the rows that pass this test, such as `day >= today - 90`. A row must pass "
        "every test that is given.",
    )
    test_where: tuple[str, ...] = setting(
        (), "Measure the model on the rows that pass this test, and train on the rest."
    )
    partition_by: str | None = setting(
        None,
        "Make an output folder for each value of this column. It applies to `ingest`, catalog "
        "tables, queries and Spark DataFrames; other input keeps its own partition folders.",
    )
    keep: tuple[str, ...] = setting((), "Copy this column from the input to the output.")
    format: Format = setting(
        "auto", "The format of the input files. With `auto`, each file's name and content decide."
    )
    encoding: str = setting("utf-8", "The character encoding of text files, such as `latin-1`.")
    header: bool | None = setting(
        None,
        "Whether the first row of a CSV file or a sheet names its columns. By default this is "
        "detected.",
    )
    delimiter: str | None = setting(
        None, "The character between the cells of a CSV file, or `tab`. By default it is detected."
    )
    quote: str | None = setting(
        None,
        "The character that quotes a cell of a CSV file, or `none`. By default it is detected.",
    )
    escape: str | None = setting(
        None,
        "The character that escapes a quote in a CSV file, or `none`. By default it is detected.",
    )
    sheet: str | None = setting(None, "The name of the sheet to read from a workbook.")
    labels: str | None = setting(
        None, "A file with one label on each line, for an input file with one text on each line."
    )
    test_labels: str | None = setting(
        None, "A file with one label on each line, for a test file with one text on each line."
    )
    label_separator: str | None = setting(
        None, "Split each label cell at this text, so that a row can have several labels."
    )
    labels_as_text: bool = setting(
        False, "Keep labels as text, even if they all look like numbers or booleans."
    )
    exact_labels: bool | None = setting(
        None,
        "Whether labels are taken exactly as written. By default, those in text files and "
        "workbooks are tidied: spellings that differ only in case or spacing are joined, and "
        "markers such as `#N/A` mean no label.",
    )
    skip_damaged: bool = setting(
        False, "Leave out damaged files and list them in the summary, instead of failing."
    )


@dataclass(frozen=True)
class TextSettings:
    """The `text` section: how a text is cleaned, split and stemmed into terms.

    These defaults are for stored models that lack a key. A new call starts from `Settings.text`.
    """

    language: Literal["auto", Language] = setting(
        "english",
        "The language, which chooses the stop list and the stemmer. `auto` detects it, a "
        "two-letter code such as `de` stands for the name, and `none` turns both off. Turkish is "
        "stemmed only by `pystemmer`.",
    )
    lowercase: bool = setting(
        True,
        "Ignore differences of case. Without it, stop words match by exact case, but NLTK's "
        "stemmers still lower their result.",
    )
    strip: tuple[Strip, ...] = setting(
        (),
        "What to remove before a text is split. `numbers` are words without letters, `urls` "
        "include a stray `www`, `com` or `http`, and `headers`, `footers` and `quotes` are the "
        "parts of an email or a post.",
    )
    strip_patterns: tuple[str, ...] = setting(
        (), "Python regular expressions whose matches are replaced by a space."
    )
    tokenizer: Literal["words", "word_tokenize", "mllib"] = setting(
        "words",
        "How a text is split into words. `words` is bowspark's own tokenizer, `word_tokenize` is "
        "NLTK's, and `mllib` splits as MLlib's `Tokenizer` does.",
    )
    token_pattern: str | None = setting(
        None, "A Python regular expression that matches one word, to use in place of the tokenizer."
    )
    punctuation: bool = setting(False, "Keep each punctuation mark and symbol as a term.")
    symbols: bool = setting(
        False,
        "Keep emoji, single digits, and names such as `C++` and `C#`. It applies to the `words` "
        "tokenizer.",
    )
    min_length: Annotated[int, Within(0)] = setting(
        2,
        "Drop words with fewer characters than this. Emoji, Korean and scripts without spaces are "
        "exempt, and with `text.symbols` a single digit counts as two.",
    )
    max_length: Annotated[int, Within(0)] = setting(
        255, "Drop words with more characters than this. Zero keeps them all."
    )
    stop_words: str | tuple[str, ...] = setting(
        "default",
        "The words to drop. `default` is a short list for the language, which keeps negations, "
        "question words and prepositions, and `long` keeps only the negations. It may also be "
        "`none`, `nltk`, `sklearn`, a list of words, a file of words, or a language's name, which "
        "means that language and its long list.",
    )
    extra_stop_words: tuple[str, ...] = setting(
        (), "Words to drop as well as those of the stop list."
    )
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] = setting(
        "snowball",
        "How words are reduced to their stems. `snowball`, `porter` and `lancaster` give the "
        "stems of NLTK, and `wordnet` gives lemmas by part of speech. `pystemmer` needs the extra "
        "of that name, and its stems differ a little.",
    )
    ngrams: Annotated[tuple[int, int], Within(1, 10)] = setting(
        (1, 1),
        "The shortest and the longest run of words to count. `[1, 2]` counts words and word pairs.",
    )
    char_ngrams: Annotated[tuple[int, int] | None, Within(1, 10)] = setting(
        None, "The shortest and the longest run of characters to count, in place of words."
    )
    char_span: Literal["word", "text"] = setting(
        "word", "Whether runs of characters stay within a padded `word`, or cross the whole `text`."
    )
    char_with_words: bool = setting(
        False, "Count words as well as runs of characters. Setting `text.ngrams` implies it."
    )


@dataclass(frozen=True)
class VocabularySettings:
    """The `vocabulary` section: which terms get a column."""

    min_docs: Positive = setting(
        1, "Keep a term only if at least this many training documents have it."
    )
    max_doc_share: Annotated[float, Within(0, 1, exclude=0)] = setting(
        1.0, "Keep a term only if at most this share of the training documents has it."
    )
    max_terms: Annotated[int, Within(1, 2**27)] = setting(
        2**20,
        "Keep at most this many terms, the most frequent first. For a `forest` the default is "
        "2048.",
    )
    hash_buckets: Annotated[int | None, Within(1, 2**24)] = setting(
        None,
        "Hash the terms into this many columns, as MLlib's `HashingTF` does. A bucket that fails "
        "the cut-offs then gets an IDF of zero.",
    )
    terms: str | tuple[str, ...] | None = setting(
        None,
        "A fixed vocabulary in column order, as a list or a file. Spell the terms as `tokens` "
        "shows them.",
    )


@dataclass(frozen=True)
class WeightingSettings:
    """The `weighting` section: the formulas that turn counts into weights."""

    tf: Literal["raw", "log", "binary", "bm25"] = setting(
        "raw",
        "How a term's count n in a document is scaled. `raw` is n, `log` is 1 + ln n, `binary` is "
        "1, and `bm25` uses k1 = 1.2 and b = 0.75. "
        "For `bernoulli` and `nbsvm` the default is `binary`.",
    )
    idf: Literal["smooth", "mllib", "classic", "none"] = setting(
        "smooth",
        "The inverse document frequency of a term that df of N documents have. `smooth` is ln((1 "
        "+ N) / (1 + df)) + 1, and `mllib` omits the last 1. `classic` is ln(N / (1 + df)), but "
        "never below zero for Naive Bayes.",
    )
    norm: Literal["l2", "l1", "none"] = setting(
        "l2", "The norm by which each document's vector is divided."
    )
    ngram_weight: Annotated[float, Within(0, exclude=0)] = setting(
        1.0,
        "A factor on the IDF of terms that have several words. It has no effect on hash buckets "
        "or on `nbsvm`.",
    )


@dataclass(frozen=True)
class ModelSettings:
    """The `model` section: which classifier is fitted, and how."""

    classifier: Classifier = setting(
        "nb",
        "The kind of classifier. `nb` is the better of `multinomial` and `complement` Naive "
        "Bayes, `auto` is the better of `nb` and `scaled_svm`, and `forest` is a random forest. "
        "Apart from `bernoulli`, the others are fitted by the linear solver.",
    )
    smoothing: Annotated[float | Literal["auto"], Within(0, exclude=0)] = setting(
        "auto", "The additive smoothing of Naive Bayes. With `auto`, cross-validation chooses it."
    )
    strength: Annotated[float, Within(0, exclude=0)] = setting(
        1.0, "How strongly the linear solver regularises. Doubling it halves liblinear's C."
    )
    trees: Annotated[int, Within(1, 2_000)] = setting(100, "The number of trees in a `forest`.")
    class_weights: Literal["none", "balanced"] | dict[str, float] = setting(
        "none",
        "How much the rows of each class count. `balanced` gives every class the same total, and "
        "a table such as `{spam = 3}` gives weights by label.",
    )
    calibrate: bool = setting(True, "Calibrate the probabilities on cross-validated scores.")
    multi_label: bool | None = setting(
        None,
        "Whether the model gives each row a list of labels. By default it does if the training "
        "rows have several.",
    )
    metric: Metric = setting(
        "auto",
        "The metric by which models and thresholds are chosen and judged. `auto` is accuracy, "
        "unless that would all but ignore a rare class. `f1` and `average_precision` are of one "
        "class, and `micro_f1` is for rows with several labels.",
    )
    positive: str | bool | int | float | None = setting(
        None,
        "The class that F1 and average precision are computed for. By default it is the rare one "
        "of two classes, or else the second.",
    )
    target_precision: Annotated[float | None, Within(0, 1, exclude=1)] = setting(
        None, "Make the model abstain where it must, so that this share of its answers is right."
    )
    # MLlib keeps the whole matrix in one Parquet row, which cannot pass 2 GB.
    max_cells: Annotated[int, Within(1, 250_000_000)] = setting(
        2**25,
        "The limit on classes times terms. Beyond it the vocabulary is cut down, and the summary "
        "says so.",
    )
    max_classes: Positive = setting(
        10_000, "Refuse a label column that has more distinct values than this."
    )

    @property
    def is_naive_bayes(self) -> bool:
        """Whether the classifier is a variant of Naive Bayes."""
        return self.classifier in NAIVE_BAYES


@dataclass(frozen=True)
class TrainingSettings:
    """The `training` section: holding rows out, refitting on them, and writing vectors."""

    holdout: Annotated[float, Within(0, 1, exclude=1)] = setting(
        0.2,
        "The share of labelled rows to hold out and measure the model on. A hash of the text "
        "decides, so duplicates stay together and new rows move no old row. A label that would "
        "have no training row keeps all its rows.",
    )
    refit: bool = setting(False, "After measuring the model, train it again on all rows.")
    vectors: bool = setting(True, "Write each row's vector into the run.")


@dataclass(frozen=True)
class TuneSettings:
    """The `tune` section: whether to search for better settings, and for how long."""

    enabled: bool = setting(
        False, "Search for better settings before training. Those that you set are left alone."
    )
    seconds: Annotated[float, Within(1)] = setting(
        80, "How long the search for better settings may take."
    )


@dataclass(frozen=True)
class PredictSettings:
    """The `predict` section: how many labels to give, and below what confidence to give none."""

    top: Positive = setting(1, "Also give this many of the likeliest labels for each row.")
    min_confidence: Annotated[float | None, Within(0, 1)] = setting(
        None,
        "Predict null where the probability is below this. By default the model's own limit "
        "applies.",
    )
    probabilities: bool = setting(False, "Also give the probability of every class.")


@dataclass(frozen=True)
class KeywordSettings:
    """The `keywords` section: how many keywords to give each document."""

    top: Positive = setting(10, "The number of keywords for each document.")


@dataclass(frozen=True)
class OutputSettings:
    """The `output` section: whether new rows replace a data set's rows or are added to them."""

    overwrite: bool = setting(
        False,
        "Allow earlier output to be replaced where the command would otherwise keep it or refuse.",
    )
    append: bool = setting(
        False, "Keep the earlier rows of an input that has changed, and add its new rows."
    )
    only_new: bool = setting(
        False, "Process only new and changed input, and leave the rows that an earlier model wrote."
    )
    drop_missing: bool = setting(False, "Remove the output rows whose input no longer exists.")


@dataclass(frozen=True)
class ReportSettings:
    """The `report` section: whether to write a report, and whether it quotes texts."""

    enabled: bool = setting(True, "Write `report.html` into the run.")
    examples: bool = setting(False, "Quote some of the documents in the report.")


@dataclass(frozen=True)
class TopicSettings:
    """The `topics` section: how many to find, how to fit them, and how many words to show."""

    count: Annotated[int, Within(2, 1_000)] = setting(10, "The number of topics to find.")
    words: Positive = setting(10, "The number of words to show for each topic.")
    passes: Positive = setting(
        5, "How many passes the topic solver makes. A small corpus gets more."
    )
    seed: Annotated[int, Within(0, 2**31)] = setting(0, "The random seed of the topic solver.")


@dataclass(frozen=True)
class GateSettings:
    """The `gate` section: what a run must meet to be published, and new rows to be predicted."""

    min_accuracy: Annotated[float | None, Within(0, 1)] = setting(
        None, "Publish the run only if its accuracy is at least this."
    )
    min_score: Annotated[float | None, Within(0, 1)] = setting(
        None, "Publish the run only if its score by the chosen metric is at least this."
    )
    min_coverage: Annotated[float | None, Within(0, 1)] = setting(
        None, "Publish the run only if it answers at least this share of the measured rows."
    )
    max_drop: Annotated[float | None, Within(0, 1)] = setting(
        None, "Publish the run only if its score is at most this far below the published model's."
    )
    max_class_drop: Annotated[float | None, Within(0, 1)] = setting(
        None,
        "Publish the run only if no class's F1 is more than this far below the published model's.",
    )
    max_row_loss: Share = setting(
        0.5,
        "Publish the run only if it has lost at most this share of the published run's usable "
        "rows, in all and in each class.",
    )
    max_unknown_share: Annotated[float | None, Within(0, 1)] = setting(
        None,
        "Write nothing if more than this share of the new rows' terms is outside the vocabulary.",
    )
    max_empty_share: Annotated[float | None, Within(0, 1)] = setting(
        None, "Write nothing if more than this share of the new texts has no term."
    )
    max_label_shift: Annotated[float | None, Within(0, 1)] = setting(
        None,
        "Write nothing if more than this share of the predictions would have to change to give "
        "the usual mix of labels.",
    )

    @property
    def has_floor(self) -> bool:
        """Whether one of a run's measured figures must reach some value."""
        return (self.min_accuracy, self.min_score, self.min_coverage) != (None, None, None)


@dataclass(frozen=True)
class RunsSettings:
    """The `runs` section: how many good runs to keep, and how many of them keep their vectors."""

    keep: Annotated[int | None, Within(1)] = setting(
        None,
        "How many good runs to keep. Older ones are deleted after each run that passes the gate. "
        "By default all are kept.",
    )
    purge: bool = setting(
        False,
        "Once the run is published, delete every other run, so that nothing is left of erased "
        "rows.",
    )
    keep_vectors: Annotated[int | None, Within(1)] = setting(
        None, "How many runs keep their vectors, the published one included. By default all do."
    )


@dataclass(frozen=True)
class SparkSettings:
    """The `spark` section: the engine, the route, and Spark's own settings."""

    engine: Literal["auto", "spark", "embedded"] = setting(
        "auto",
        "Where the job runs: on `spark`, or `embedded` in one process without Java. `auto` takes "
        "Spark under spark-submit, with a master, and where only Spark reaches the input.",
    )
    master: str | None = setting(
        None, "The master of a Spark session that bowspark starts, such as `local[4]` or `yarn`."
    )
    io: Literal["auto", "dataframe", "direct"] = setting(
        "auto",
        "How Spark's tasks reach the files: through Spark's own readers with `dataframe`, or by "
        "opening them with `direct`. `auto` checks whether the direct route works.",
    )
    partitions: Annotated[int | None, Within(1, 2**16)] = setting(
        None,
        "The number of tasks in a step, where the files allow. By default there is one for each "
        "128 MB, rounded up to fill the cores.",
    )
    conf: dict[str, Any] = field(
        default_factory=dict,
        repr=False,
        metadata={
            "about": "Spark's own settings, for a session that bowspark starts. They are never "
            "printed or stored."
        },
    )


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


_FIELDS: dict[str, Field[Any]] = {
    f"{section.name}.{setting.name}": setting
    for section in fields(Settings)
    if is_dataclass(section.type)
    for setting in fields(section.type)
}
KINDS: dict[str, Any] = {key: setting.type for key, setting in _FIELDS.items()}
DESCRIPTIONS: dict[str, str] = {key: own.metadata["about"] for key, own in _FIELDS.items()}


def default_of(key: str) -> Any:
    """Return the value that a setting has if nothing sets it."""
    return attrgetter(key)(Settings())
