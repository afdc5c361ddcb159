"""Save and load a model as plain data: JSON, Parquet and NumPy arrays, and never a pickle."""

import io
from dataclasses import dataclass, fields
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bowspark.arrays import STRING, whole
from bowspark.errors import DamagedRunError, InputError
from bowspark.features.spellings import Spellings
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.records import FORMAT_VERSION, read_record
from bowspark.lake.runs.checksums import FolderReader, FolderWriter, checksummed, damage_error
from bowspark.lake.storage import Location
from bowspark.models.classifier import Classifier
from bowspark.models.decision import Offsets
from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer
from bowspark.models.model import Model
from bowspark.models.multilabel.classifier import LogOddsScorer, MultilabelClassifier
from bowspark.models.topics import TopicModel
from bowspark.settings import TextSettings, WeightingSettings
from bowspark.text.analyzer import analyzer_versions, check_available
from bowspark.text.stemming import stemmer_version
from bowspark.text.word_rules import word_rules

# The fields of a classifier that its record holds as they are.
_DECIDING = ("temperature", "intercepts", "offsets", "min_confidence", "metric", "positive")


@dataclass(frozen=True, kw_only=True)
class _ClassifierRecord:
    name: str
    label_type: str
    labels: list[Any]
    temperature: float
    offsets: Offsets | None = None
    min_confidence: float = 0.0
    metric: str = "accuracy"
    positive: int | None = None
    intercepts: tuple[float, ...] | None = None
    thresholds: tuple[float, ...] | None = None  # Only with several labels a row.


@dataclass(frozen=True, kw_only=True)
class _ModelRecord:
    format_version: int = FORMAT_VERSION
    text: TextSettings
    weighting: WeightingSettings
    versions: dict[str, str | None]
    documents: int
    is_hashed: bool
    classifier: _ClassifierRecord | None
    has_topics: bool = False


def _vocabulary_table(vectorizer: Vectorizer) -> pa.Table:
    """Lay out the vocabulary as a table, with a row for each term."""
    vocabulary = vectorizer.vocabulary
    return pa.table(
        {
            "index": np.arange(len(vocabulary), dtype=np.int32),
            "term": vocabulary.terms.cast(pa.string()),
            "term_count": vocabulary.term_counts,
            "doc_count": vocabulary.doc_counts,
            "idf": vectorizer.idf,
        }
    )


def save_vocabulary(folder: Location, vectorizer: Vectorizer) -> None:
    """Write the vocabulary as a Parquet data set, for people and other programs to read."""
    with (folder / "part-00000.parquet").create() as stream:
        pq.write_table(_vocabulary_table(vectorizer), stream, use_dictionary=False)


def save_model(folder: Location, model: Model) -> None:
    """Write a model's files, and their checksums, into a new folder."""
    vectorizer, classifier = model.vectorizer, model.fitted_classifier
    with checksummed(folder) as files:
        files.write_table("terms.parquet", _vocabulary_table(vectorizer), use_dictionary=False)
        words = vectorizer.vocabulary.spellings.table
        files.write_table("words.parquet", words, use_dictionary=False)
        if model.fitted_topics:
            _save_array(files, "topics", model.fitted_topics.weights)
        record = _ModelRecord(
            has_topics=model.fitted_topics is not None,
            text=vectorizer.text,
            weighting=vectorizer.weighting,
            versions=analyzer_versions(vectorizer.text),
            documents=vectorizer.vocabulary.documents,
            is_hashed=vectorizer.vocabulary.is_hashed,
            classifier=_save_classifier(files, classifier) if classifier else None,
        )
        files.write_bytes("model.json", msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def load_model(folder: Location) -> Model:
    """Read a model. Raise DamagedRunError, with the file's name, if any part of it is damaged."""
    record = read_record(folder / "model.json", _ModelRecord)
    if record is None:
        raise damage_error(folder / "model.json", "is missing")
    files = FolderReader.of(folder, record.format_version)
    files.read_bytes("model.json")
    try:
        terms = files.read_table("terms.parquet")
        vocabulary = Vocabulary(
            whole(terms["term"]).cast(STRING),
            terms["term_count"].to_numpy(),
            terms["doc_count"].to_numpy(),
            record.documents,
            record.is_hashed,
            Spellings(files.read_table("words.parquet")),
        )
        classifier = _load_classifier(files, record.classifier) if record.classifier else None
        topics = TopicModel(_load_array(files, "topics")) if record.has_topics else None
    except DamagedRunError:
        raise
    except (ValueError, EOFError) as error:  # In format version 1, no checksum finds this first.
        raise damage_error(folder, f"cannot be read ({error})") from None
    check_available(record.text)
    _check_stems(record, vocabulary.spellings)
    vectorizer = Vectorizer(record.text, record.weighting, vocabulary, terms["idf"].to_numpy())
    return Model(vectorizer, classifier, fitted_topics=topics)


def load_terms(folder: Location, format_version: int) -> pa.Table:
    """Read only a model's table of terms, which needs neither its weights nor its stemmer."""
    try:
        return FolderReader.of(folder, format_version).read_table("terms.parquet")
    except pa.ArrowInvalid as error:
        raise damage_error(folder / "terms.parquet", f"cannot be read ({error})") from None


def _check_stems(record: _ModelRecord, spellings: Spellings) -> None:
    """Check that the installed stemmer suits the model.

    Another version of the stemmer will do, if it gives the model's words the same stems.
    """
    trained_with, installed = record.versions["stemmer"], stemmer_version(record.text)
    if trained_with == installed or not len(spellings.table):
        return
    words, stems = (whole(spellings.table[name]) for name in ("word", "term"))
    differs = pc.not_equal(word_rules(record.text).terms(words), stems).fill_null(True)
    if changed := words.filter(differs).to_pylist():
        raise InputError(
            f"This model's stems came from {trained_with}, and the installed {installed} stems "
            f"{len(changed):,} of its words otherwise, so it would predict wrongly. Install "
            f"{trained_with}, or train again."
        )


def _save_classifier(files: FolderWriter, classifier: Classifier) -> _ClassifierRecord:
    for array in fields(classifier.scorer):
        _save_array(files, array.name, getattr(classifier.scorer, array.name))
    return _ClassifierRecord(
        name=classifier.name,
        label_type=str(classifier.labels.type),
        labels=classifier.labels.to_pylist(),
        **{name: getattr(classifier, name) for name in _DECIDING},
        thresholds=classifier.thresholds if isinstance(classifier, MultilabelClassifier) else None,
    )


def _load_classifier(files: FolderReader, record: _ClassifierRecord) -> Classifier:
    labels = pa.array(record.labels, pa.type_for_alias(record.label_type))
    if record.thresholds is not None:
        odds = LogOddsScorer(_load_array(files, "weights"), _load_array(files, "bias"))
        return MultilabelClassifier(
            record.name, labels, odds, metric=record.metric, thresholds=record.thresholds
        )
    kind = ForestScorer if record.name == "forest" else LinearScorer
    scorer = kind(*(_load_array(files, array.name) for array in fields(kind)))
    return Classifier(record.name, labels, scorer, **{n: getattr(record, n) for n in _DECIDING})


def _save_array(files: FolderWriter, name: str, array: Any) -> None:
    with files.create(f"{name}.npy") as stream:
        np.save(stream, array, allow_pickle=False)


def _load_array(files: FolderReader, name: str) -> Any:
    return np.load(io.BytesIO(files.read_bytes(f"{name}.npy")), allow_pickle=False)
