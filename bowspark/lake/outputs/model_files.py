"""A model as plain data: JSON, Parquet and NumPy arrays, and never a pickle."""

import io
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bowspark.errors import InputError
from bowspark.features.spellings import Spellings
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.vocabulary import Vocabulary
from bowspark.lake.records import FORMAT_VERSION, read_record
from bowspark.lake.storage import Location
from bowspark.models.classifier import Classifier
from bowspark.models.forest import ForestScorer
from bowspark.models.linear import LinearScorer
from bowspark.models.model import Model
from bowspark.progress import log
from bowspark.settings import TextSettings, WeightingSettings
from bowspark.text.analyzer import analyzer_versions, check_available
from bowspark.text.buffers import STRING, whole
from bowspark.text.stemming import stemmer_version


@dataclass(frozen=True, kw_only=True)
class _ClassifierRecord:
    name: str
    label_type: str
    labels: list[Any]
    temperature: float


@dataclass(frozen=True, kw_only=True)
class _ModelRecord:
    format_version: int = FORMAT_VERSION
    text: TextSettings
    weighting: WeightingSettings
    versions: dict[str, str | None]
    documents: int
    is_hashed: bool
    classifier: _ClassifierRecord | None


def write_table(file: Location, table: pa.Table, **options: Any) -> None:
    with file.create() as stream:
        pq.write_table(table, stream, **options)


def read_table(file: Location) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(file.read_bytes())).read()


def vocabulary_table(vectorizer: Vectorizer) -> pa.Table:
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


def save_model(folder: Location, model: Model) -> None:
    vectorizer, classifier = model.vectorizer, model.fitted_classifier
    write_table(folder / "terms.parquet", vocabulary_table(vectorizer), use_dictionary=False)
    write_table(
        folder / "words.parquet", vectorizer.vocabulary.spellings.table, use_dictionary=False
    )
    described = None
    if classifier:
        for array in fields(classifier.scorer):
            _write_array(folder / f"{array.name}.npy", getattr(classifier.scorer, array.name))
        described = _ClassifierRecord(
            name=classifier.name,
            label_type=str(classifier.labels.type),
            labels=model.labels,
            temperature=classifier.temperature,
        )
    record = _ModelRecord(
        text=vectorizer.text,
        weighting=vectorizer.weighting,
        versions=analyzer_versions(vectorizer.text),
        documents=vectorizer.vocabulary.documents,
        is_hashed=vectorizer.vocabulary.is_hashed,
        classifier=described,
    )
    (folder / "model.json").write_json(record)


def load_model(folder: Location) -> Model:
    record = read_record(folder / "model.json", _ModelRecord)
    if record and (stemmer := record.versions["stemmer"]) != stemmer_version(record.text):
        log.warning(
            f"This model's stems came from {stemmer}, but {stemmer_version(record.text)} is "
            "installed. A word whose stem has changed will be unknown to it."
        )
    if record:
        check_available(record.text)
    try:
        if record is None:
            raise FileNotFoundError("model.json is missing")
        terms = read_table(folder / "terms.parquet")
        vocabulary = Vocabulary(
            whole(terms["term"]).cast(STRING),
            terms["term_count"].to_numpy(),
            terms["doc_count"].to_numpy(),
            record.documents,
            record.is_hashed,
            Spellings(read_table(folder / "words.parquet")),
        )
        vectorizer = Vectorizer(record.text, record.weighting, vocabulary, terms["idf"].to_numpy())
        classifier = _load_classifier(folder, record.classifier) if record.classifier else None
        return Model(vectorizer, classifier)
    except (FileNotFoundError, ValueError, EOFError) as error:
        raise InputError(
            f"The model in {folder} is damaged: {error}. Copy it again, or train again."
        ) from None


def _load_classifier(folder: Location, record: _ClassifierRecord) -> Classifier:
    labels = pa.array(record.labels, pa.type_for_alias(record.label_type))
    kind = ForestScorer if record.name == "forest" else LinearScorer
    scorer = kind(*(_read_array(folder / f"{array.name}.npy") for array in fields(kind)))
    return Classifier(record.name, labels, scorer, record.temperature)


def _write_array(file: Location, array: NDArray[Any]) -> None:
    with file.create() as stream:
        np.save(stream, array, allow_pickle=False)


def _read_array(file: Location) -> NDArray[Any]:
    return np.load(io.BytesIO(file.read_bytes()), allow_pickle=False)
