# scripts/reference writes this file from settings/schema.py. Do not edit it.
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any, Literal
from collections.abc import Iterable

from bowspark import ml as ml, sklearn as sklearn
from bowspark.api.arguments import Column, Path
from bowspark.commands.erase import EraseResult
from bowspark.commands.export import ExportedModel
from bowspark.commands.ingest import IngestResult
from bowspark.commands.search import Hit
from bowspark.commands.terms import TermCount
from bowspark.commands.predict import ApplyResult as ApplyResult
from bowspark.commands.audit import AuditResult as AuditResult
from bowspark.errors import BowsparkError as BowsparkError
from bowspark.commands.evaluate import Evaluation as Evaluation
from bowspark.errors import InputError as InputError
from bowspark.models.model import Model as Model
from bowspark.commands.train import TrainResult as TrainResult

__version__: str
__all__ = ['ApplyResult', 'AuditResult', 'BowsparkError', 'Evaluation', 'InputError', 'Model', 'TrainResult', 'audit', 'bag', 'erase', 'evaluate', 'export_model', 'ingest', 'keywords', 'load', 'predict', 'search', 'terms', 'tokens', 'topics', 'train', 'transform', 'vectorize']

def audit(
    data: Any,
    out: Path | Column | None = None,
    *,
    labels: Path | Column | None = None,
    sample_weight: Column | None = None,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    weight_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    keep: str | Sequence[str] | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    min_docs: int | None = 1,
    max_doc_share: float | None = 1.0,
    max_terms: int | None = 1048576,
    hash_buckets: int | None = None,
    terms: str | PathLike[str] | Collection[str] | None = None,
    tf: Literal["raw", "log", "binary", "bm25"] | None = 'raw',
    idf: Literal["smooth", "mllib", "classic", "none"] | None = 'smooth',
    norm: Literal["l2", "l1", "none"] | None = 'l2',
    ngram_weight: float | None = 1.0,
    classifier: Literal["nb", "multinomial", "complement", "bernoulli", "svm", "nbsvm", "scaled_svm", "logistic", "perceptron", "ridge", "median", "forest", "auto"] | None = 'nb',
    smoothing: float | Literal["auto"] | None = 'auto',
    strength: float | None = 1.0,
    trees: int | None = 100,
    class_weights: Literal["none", "balanced"] | Mapping[Any, float] | None = 'none',
    calibrate: bool | None = True,
    multi_label: bool | None = None,
    metric: Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"] | None = 'auto',
    positive: str | bool | int | float | None = None,
    target_precision: float | None = None,
    max_cells: int | None = 33554432,
    max_classes: int | None = 10000,
    overwrite: bool | None = False,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
    min_df: int | None = None,
    max_df: float | None = None,
    max_features: int | None = None,
    vocabulary: Collection[str] | Mapping[str, int] | None = None,
    sublinear_tf: bool | None = None,
    binary: bool | None = None,
    use_idf: bool | None = None,
    alpha: float | None = None,
    C: float | None = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    n_estimators: int | None = None,
) -> AuditResult:
    """Find the labels that are likely wrong, and the unlabelled rows most worth labelling.

    Parameters
    ----------
    data
        The labelled texts, in any form that `train` takes.
    out
        A folder, or a `.csv` or `.jsonl` file. Without it, the rows last as long as the process.
        A list or an array in this place is taken for the labels.
    labels, sample_weight
        These are as in `train`.

    Returns
    -------
    AuditResult
        The findings. Its `to_pandas()` gives every row, the most doubtful first.

    Examples
    --------
    >>> rows = [(f"cash prize {n}", "spam") for n in range(10, 30)]
    >>> rows += [(f"team lunch {n}", "ham") for n in range(30, 50)] + [("cash prize", "ham")]
    >>> worst = bowspark.audit(rows).likely_wrong[0]
    >>> worst.id, worst.label, worst.prediction
    (40, 'ham', 'spam')
    """

def bag(
    text: str,
    *,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
) -> dict[str, int]:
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

def erase(
    out: Path,
    ids: Iterable[object] | str | int = (),
    *,
    where: Sequence[str] | str = (),
    dry_run: bool = False,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> EraseResult:
    """Remove rows for good from a lake, from predictions, or from another data set.

    Parameters
    ----------
    out
        The folder that `ingest`, `predict` or a similar function wrote.
    ids
        The id of the rows to remove, or several.
    where
        A test that the rows to remove pass, or several, in place of `ids`.
    dry_run
        Count the rows, and change nothing.

    Examples
    --------
    >>> _ = bowspark.ingest([{"id": "a", "text": "tea"}, {"id": "b", "text": "figs"}], "lake/notes")
    >>> bowspark.erase("lake/notes", "a").rows_removed
    1
    """

def evaluate(
    model: Path | Model,
    data: Any,
    labels: Path | Column | None = None,
    *,
    report: Path | None = None,
    by: str | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    metric: Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"] | None = 'auto',
    positive: str | bool | int | float | None = None,
    top: int | None = 1,
    min_confidence: float | None = None,
    examples: bool | None = False,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> Evaluation:
    """Measure a model on labelled rows.

    Parameters
    ----------
    model, data
        These are as in `predict`.
    labels
        One label for each text in memory, or a file of them. By default they are in a column.
    report
        An HTML file to write a report to.
    by
        A column, each of whose values is also measured by itself.

    Examples
    --------
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> bowspark.evaluate(run, ["free cash", "lunch"], ["spam", "spam"]).metrics.accuracy
    0.5
    """

def export_model(
    model: Path | Model,
    folder: Path,
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> ExportedModel:
    """Write a model to one small folder, which has no vectors, ids or input paths.

    Parameters
    ----------
    model
        This is as in `predict`.
    folder
        A new folder, which `load` can then open.

    Examples
    --------
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> bowspark.export_model(run, "serving/spam").labels
    ['ham', 'spam']
    """

def ingest(
    data: Any,
    out: Path,
    partition_by: str | None = None,
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    overwrite: bool | None = False,
    append: bool | None = False,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> IngestResult:
    """Add rows to a Parquet lake.

    Parameters
    ----------
    data
        Files of any format, or other data that `train` takes.
    out
        The lake's folder.
    partition_by
        A column, each of whose values gets its own folder.

    Examples
    --------
    >>> rows = [{"id": "a", "text": "tea", "day": 1}, {"id": "b", "text": "figs", "day": 2}]
    >>> bowspark.ingest(rows, "lake/orders", partition_by="day").changed
    True
    """

def keywords(
    model: Path | Model,
    data: Any,
    out: Path | None = None,
    top: int | None = None,
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    keep: str | Sequence[str] | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    overwrite: bool | None = False,
    append: bool | None = False,
    only_new: bool | None = False,
    drop_missing: bool | None = False,
    max_unknown_share: float | None = None,
    max_empty_share: float | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> ApplyResult:
    """Find each document's keywords, by their TF-IDF weights in a model's vocabulary.

    Parameters
    ----------
    model, data, out
        These are as in `predict`.
    top
        The number of keywords for each document. The default is 10.

    Examples
    --------
    >>> run = bowspark.vectorize(["tea and figs", "tea and toast", "tea"])
    >>> list(bowspark.keywords(run, ["figs with tea"], top=1).to_pandas()["keywords"][0])
    ['figs']
    """

def load(
    model: Path,
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> Model:
    """Open a trained model, to score texts in this process.

    It needs no Java, unless the model is on HDFS or another filesystem that only Hadoop reaches.
    With `engine="spark"`, an object store is reached with your Spark session's credentials.

    Parameters
    ----------
    model
        An output folder, which stands for its published run, one run's folder, an exported model,
        or the result of `train`.

    Examples
    --------
    >>> _ = bowspark.train(["win cash", "lunch"], "models/spam", labels=["spam", "ham"], holdout=0)
    >>> bowspark.load("models/spam").predict(["free cash"])
    ['spam']
    """

def predict(
    model: Path | Model,
    data: Any,
    out: Path | None = None,
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    keep: str | Sequence[str] | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    top: int | None = 1,
    min_confidence: float | None = None,
    probabilities: bool | None = False,
    overwrite: bool | None = False,
    append: bool | None = False,
    only_new: bool | None = False,
    drop_missing: bool | None = False,
    max_unknown_share: float | None = None,
    max_empty_share: float | None = None,
    max_label_shift: float | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> ApplyResult:
    """Label every row, or give its topics with a run of `topics`.

    Parameters
    ----------
    model
        The result of `train`, a loaded model, or a folder that `load` opens.
    data
        The texts, in any form that `train` takes.
    out
        A folder, or a `.csv` or `.jsonl` file. Without it, the rows last as long as the process.

    Returns
    -------
    ApplyResult
        What was written. For data in memory, its `to_pandas()` gives one row for each row of the
        data, in the same order and with the same pandas index.

    Examples
    --------
    >>> run = bowspark.train(["win cash", "team lunch"], ["spam", "ham"], holdout=0)
    >>> bowspark.predict(run, ["free cash", "lunch today"]).to_pandas()["prediction"].tolist()
    ['spam', 'ham']
    """

def search(
    model: Path | Model,
    query: str,
    top: int = 10,
    metric: Literal['cosine', 'bm25'] = 'cosine',
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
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

def terms(
    data: Any,
    top: int = 20,
    by: str | None = None,
    *,
    distinctive: bool = False,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    min_docs: int | None = 1,
    max_doc_share: float | None = 1.0,
    terms: str | PathLike[str] | Collection[str] | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
    min_df: int | None = None,
    max_df: float | None = None,
    vocabulary: Collection[str] | Mapping[str, int] | None = None,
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

def tokens(
    text: str,
    *,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
) -> list[str]:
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

def topics(
    data: Any,
    out: Path | None = None,
    *,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    min_docs: int | None = 1,
    max_doc_share: float | None = 1.0,
    max_terms: int | None = 1048576,
    hash_buckets: int | None = None,
    terms: str | PathLike[str] | Collection[str] | None = None,
    tf: Literal["raw", "log", "binary", "bm25"] | None = 'raw',
    idf: Literal["smooth", "mllib", "classic", "none"] | None = 'smooth',
    norm: Literal["l2", "l1", "none"] | None = 'l2',
    ngram_weight: float | None = 1.0,
    report: bool | None = True,
    count: int | None = 10,
    words: int | None = 10,
    passes: int | None = 5,
    seed: int | None = 0,
    max_row_loss: float | None = 0.5,
    keep_runs: int | None = None,
    purge: bool | None = False,
    keep_vectors: int | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
    min_df: int | None = None,
    max_df: float | None = None,
    max_features: int | None = None,
    vocabulary: Collection[str] | Mapping[str, int] | None = None,
    sublinear_tf: bool | None = None,
    binary: bool | None = None,
    use_idf: bool | None = None,
    n_components: int | None = None,
) -> TrainResult:
    """Find `count` topics by latent Dirichlet allocation, and each document's mix of them.

    Parameters
    ----------
    data
        The texts, in any form that `train` takes.
    out
        The folder for the run. Without it, the run lasts as long as the process.

    Returns
    -------
    TrainResult
        The run, whose `topics` has the top words of each.

    Examples
    --------
    >>> run = bowspark.topics(["tea figs", "figs tea tea", "keel mast", "mast keel keel"], count=2)
    >>> len(run.topics), run.model.topic_mixes(["more tea"]).shape
    (2, (1, 2))
    """

def train(
    data: Any,
    out: Path | Column | None = None,
    *,
    labels: Path | Column | None = None,
    sample_weight: Column | None = None,
    test: Any = None,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    weight_col: str | None = None,
    where: str | Sequence[str] | None = None,
    test_where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    test_labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    min_docs: int | None = 1,
    max_doc_share: float | None = 1.0,
    max_terms: int | None = 1048576,
    hash_buckets: int | None = None,
    terms: str | PathLike[str] | Collection[str] | None = None,
    tf: Literal["raw", "log", "binary", "bm25"] | None = 'raw',
    idf: Literal["smooth", "mllib", "classic", "none"] | None = 'smooth',
    norm: Literal["l2", "l1", "none"] | None = 'l2',
    ngram_weight: float | None = 1.0,
    classifier: Literal["nb", "multinomial", "complement", "bernoulli", "svm", "nbsvm", "scaled_svm", "logistic", "perceptron", "ridge", "median", "forest", "auto"] | None = 'nb',
    smoothing: float | Literal["auto"] | None = 'auto',
    strength: float | None = 1.0,
    trees: int | None = 100,
    class_weights: Literal["none", "balanced"] | Mapping[Any, float] | None = 'none',
    calibrate: bool | None = True,
    multi_label: bool | None = None,
    metric: Literal["auto", "accuracy", "macro_f1", "micro_f1", "f1", "average_precision"] | None = 'auto',
    positive: str | bool | int | float | None = None,
    target_precision: float | None = None,
    max_cells: int | None = 33554432,
    max_classes: int | None = 10000,
    holdout: float | None = 0.2,
    refit: bool | None = False,
    vectors: bool | None = True,
    tune: bool | None = False,
    seconds: float | None = 80,
    report: bool | None = True,
    examples: bool | None = False,
    min_accuracy: float | None = None,
    min_score: float | None = None,
    min_coverage: float | None = None,
    max_drop: float | None = None,
    max_class_drop: float | None = None,
    max_row_loss: float | None = 0.5,
    keep_runs: int | None = None,
    purge: bool | None = False,
    keep_vectors: int | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
    min_df: int | None = None,
    max_df: float | None = None,
    max_features: int | None = None,
    vocabulary: Collection[str] | Mapping[str, int] | None = None,
    sublinear_tf: bool | None = None,
    binary: bool | None = None,
    use_idf: bool | None = None,
    alpha: float | None = None,
    C: float | None = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    n_estimators: int | None = None,
    test_size: float | None = None,
) -> TrainResult:
    """Make TF-IDF vectors and a classifier from labelled text, and measure the classifier.

    Parameters
    ----------
    data
        A path or a list of paths, `table:NAME`, `sql:QUERY`, a list of texts, of (text, label)
        pairs or of dicts, or a pandas, Polars, Arrow or Spark table.
    out
        The folder for the run, on any storage. Without it, the run lasts as long as the process.
        A list or an array in this place is taken for the labels, so `train(X, y)` works.
    labels
        One label for each text in memory, or a file of them. By default they are in a column.
    sample_weight
        How much each text in memory counts. For other input, give `weight_col`.
    test
        Labelled data of any kind to measure the model on, in place of held-out rows. It can also
        be a pair `(X, y)`.

    Returns
    -------
    TrainResult
        The run, with its `metrics` and its `model`.

    Examples
    --------
    >>> texts = ["Win cash now", "Cash prize inside", "Lunch at noon?", "Team lunch today"]
    >>> run = bowspark.train(texts, ["spam", "spam", "ham", "ham"], holdout=0)
    >>> run.model.predict(["a cash prize"])
    ['spam']
    """

def transform(
    model: Path | Model,
    data: Any,
    out: Path | None = None,
    *,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    keep: str | Sequence[str] | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    overwrite: bool | None = False,
    append: bool | None = False,
    only_new: bool | None = False,
    drop_missing: bool | None = False,
    max_unknown_share: float | None = None,
    max_empty_share: float | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
) -> ApplyResult:
    """Write each row's vector in a model's vocabulary, as Parquet that Spark reads.

    For a SciPy matrix, use the model's own `transform`.

    Parameters
    ----------
    model, data
        These are as in `predict`.
    out
        The folder for the vectors. Without it, they last as long as the process.

    Examples
    --------
    >>> run = bowspark.vectorize(["figs", "tea"])
    >>> bowspark.transform(run, ["more tea"]).to_pandas()["features"][0]["indices"].tolist()
    [1]
    """

def vectorize(
    data: Any,
    out: Path | None = None,
    *,
    preset: Literal["accurate", "sklearn", "mllib"] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    text_col: str | Sequence[str] | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
    where: str | Sequence[str] | None = None,
    partition_by: str | None = None,
    format: Literal["auto", "parquet", "orc", "arrow", "csv", "json", "jsonl", "excel", "lines", "files", "fasttext", "mail"] | None = 'auto',
    encoding: str | None = 'utf-8',
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str | None = None,
    sheet: str | None = None,
    labels: str | PathLike[str] | None = None,
    label_separator: str | None = None,
    labels_as_text: bool | None = False,
    exact_labels: bool | None = None,
    skip_damaged: bool | None = False,
    language: str | None = 'auto',
    lowercase: bool | None = True,
    strip: str | Sequence[Literal["html", "urls", "emails", "numbers", "accents", "headers", "footers", "quotes"]] | None = None,
    strip_patterns: str | Sequence[str] | None = None,
    tokenizer: Literal["words", "word_tokenize", "mllib"] | None = 'words',
    token_pattern: str | None = None,
    punctuation: bool | None = False,
    symbols: bool | None = True,
    min_length: int | None = 2,
    max_length: int | None = 255,
    stop_words: str | PathLike[str] | Collection[str] | None = 'default',
    extra_stop_words: str | Sequence[str] | None = None,
    stemmer: Literal["snowball", "porter", "lancaster", "wordnet", "pystemmer", "none"] | None = 'snowball',
    ngrams: Sequence[int] | None = (1, 1),
    char_ngrams: Sequence[int] | None = None,
    char_span: Literal["word", "text"] | None = 'word',
    char_with_words: bool | None = False,
    min_docs: int | None = 1,
    max_doc_share: float | None = 1.0,
    max_terms: int | None = 1048576,
    hash_buckets: int | None = None,
    terms: str | PathLike[str] | Collection[str] | None = None,
    tf: Literal["raw", "log", "binary", "bm25"] | None = 'raw',
    idf: Literal["smooth", "mllib", "classic", "none"] | None = 'smooth',
    norm: Literal["l2", "l1", "none"] | None = 'l2',
    ngram_weight: float | None = 1.0,
    vectors: bool | None = True,
    report: bool | None = True,
    max_row_loss: float | None = 0.5,
    keep_runs: int | None = None,
    purge: bool | None = False,
    keep_vectors: int | None = None,
    engine: Literal["auto", "spark", "embedded"] | None = 'auto',
    master: str | None = None,
    io: Literal["auto", "dataframe", "direct"] | None = 'auto',
    partitions: int | None = None,
    conf: Mapping[Any, Any] | None = None,
    ngram_range: Sequence[int] | None = None,
    analyzer: Literal["word", "char", "char_wb"] | None = None,
    min_df: int | None = None,
    max_df: float | None = None,
    max_features: int | None = None,
    vocabulary: Collection[str] | Mapping[str, int] | None = None,
    sublinear_tf: bool | None = None,
    binary: bool | None = None,
    use_idf: bool | None = None,
) -> TrainResult:
    """Make a vocabulary and TF-IDF vectors from all rows. It needs no labels.

    Parameters
    ----------
    data
        The texts, in any form that `train` takes.
    out
        The folder for the run. Without it, the run lasts as long as the process.

    Returns
    -------
    TrainResult
        The run, whose `vectors()` and `to_pandas()` load the vectors.

    Examples
    --------
    >>> bowspark.vectorize(["tea tea", "figs"], idf="none", norm="none").to_pandas()
       fig  tea
    0  0.0  2.0
    1  1.0  0.0
    """
