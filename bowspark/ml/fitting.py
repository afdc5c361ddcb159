"""Fit the model inside a stage, with the steps of `train`, and save and load it."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pyspark import ml
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReadable, MLWritable
from pyspark.sql import DataFrame, SparkSession

from bowspark.engines.spark.connect import session_of
from bowspark.engines.spark.dataframe.local_packs import can_keep_locally, keep_locally
from bowspark.engines.spark.dataframe.route import FrameRoute
from bowspark.engines.spark.engine import SparkEngine, locate_for
from bowspark.engines.spark.tables import plan_frame
from bowspark.errors import InputError
from bowspark.features.holdout import AllRows
from bowspark.features.language import Votes
from bowspark.features.summaries import SummaryPlan
from bowspark.lake.count_packs import PACK
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.ownership import MARKER
from bowspark.lake.runs.manifest import FileCounts
from bowspark.lake.runs.model_files import load_model, save_model
from bowspark.lake.runs.store import MANIFEST, open_run
from bowspark.lake.storage import arrow_location
from bowspark.models.model import Model
from bowspark.pipeline.count import CountedCorpus, Packed, StoredCounts, counting_step
from bowspark.pipeline.job import Job
from bowspark.pipeline.label_kind import with_label_kind
from bowspark.pipeline.language import Settle, with_polled_language
from bowspark.pipeline.learn import learn
from bowspark.pipeline.request import ready_for_tasks
from bowspark.pipeline.vectors import WeightPlan
from bowspark.pipeline.vocabulary import choose_vocabulary
from bowspark.progress import log
from bowspark.settings import InputSettings, Settings

Self = TypeVar("Self", bound="FittedStage")
_CHUNK_BYTES = 2**22


class FittedStage(ml.Model, MLReadable[Any], MLWritable):
    """A stage whose `model` is what `bowspark.load` would give."""

    def __init__(self, model: Any = None) -> None:
        super().__init__()
        self.model: Model = model

    @classmethod
    def load(cls: type[Self], path: str | os.PathLike[str]) -> Self:
        """Open a saved stage, an --out folder's published run, one run, or an exported model."""
        folder = locate_for(SparkSession.active(), os.fspath(path))
        if folder is None or not any((folder / name).exists() for name in (MARKER, MANIFEST)):
            return cls.read().load(os.fspath(path))
        run = open_run(folder)
        stage, columns = cls(run.model()), run.manifest.inputs.columns
        texts = stage.model.text_columns
        usual: dict[str, Any] = {"inputCols": texts} if texts[1:] else {"inputCol": texts[0]}
        usual["labelCol"] = columns.get("label", "label")
        return stage._set(
            **{name: column for name, column in usual.items() if stage.hasParam(name)}
        )

    @classmethod
    def read(cls) -> "_Reader":
        """Give the reader of a saved stage."""
        return _Reader(cls)  # type: ignore[arg-type]

    def write(self) -> "_Writer":
        """Give the writer that saves this stage."""
        return _Writer(self)


class _Writer(DefaultParamsWriter):
    """Saves the files of a run's `model` folder as rows, so that Spark can put them anywhere."""

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        with tempfile.TemporaryDirectory() as folder:
            save_model(arrow_location(folder), self.instance.model)  # type: ignore[attr-defined]
            contents = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        rows = [
            (name, start, bytearray(content[start : start + _CHUNK_BYTES]))
            for name, content in contents.items()
            for start in range(0, len(content), _CHUNK_BYTES)
        ]
        frame = self.sparkSession.createDataFrame(rows, "name string, start long, content binary")
        frame.write.parquet(f"{path}/data")


class _Reader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
        stage = super().load(path)
        with tempfile.TemporaryDirectory() as folder:
            for name, _, content in sorted(
                self.sparkSession.read.parquet(f"{path}/data").collect()
            ):
                with Path(folder, Path(name).name).open("ab") as file:
                    file.write(content)
            stage.model = load_model(arrow_location(folder))
        if stage.hasParam("predictionAs") and "predictionAs" not in self._saved_defaults(path):
            stage.setPredictionAs("position")  # Version 0.2.0 saved it, and had no other way.
        return stage

    def _saved_defaults(self, path: str) -> dict[str, Any]:
        (line,) = self.sparkSession.read.text(f"{path}/metadata").collect()
        return json.loads(line.value)["defaultParamMap"]


def fit_on_frame(
    frame: DataFrame, settings: Settings, texts: tuple[str, ...], label: str | None
) -> Model:
    """Fit a vectorizer on a DataFrame's texts and, if a label column is named, a classifier."""
    if frame.isStreaming:
        raise InputError("A stream cannot be fitted on. Fit on a table, then transform the stream.")
    settings, session = ready_for_tasks(settings), session_of(frame.sparkSession)
    reading = InputSettings(text_col=texts, label_col=label)
    wanted = Wanted(label="needed" if label else "no", weight=settings.input.weight_col)
    corpus = plan_frame(session, frame, reading, wanted)
    route = FrameRoute(session)
    job = Job(SparkEngine(settings.spark, session.progress), route, session.progress)

    def in_language(suited: Settings, settle: Settle | None) -> Model:
        train = partial(_fit, job, route, corpus, label is not None, settle)
        return with_label_kind(job, corpus, suited, train) if label else train(suited)

    return with_polled_language(job, corpus, settings, in_language)


@contextmanager
def _counted(
    route: FrameRoute, corpus: Corpus, has_labels: bool, settle: Settle | None, settings: Settings
) -> Iterator[CountedCorpus]:
    """Do the count step, with the executors' disks in the place of a run's cache."""
    text, max_classes = settings.text, settings.model.max_classes if has_labels else None
    plan = SummaryPlan(0 if has_labels else None, settings.vocabulary.hash_buckets)
    step = counting_step(corpus, text, max_classes, plan, Votes() if settle else None)
    documents = route.documents(corpus, text)
    # MLlib grows the forests, and so needs the rows in a DataFrame.
    is_for_mllib = has_labels and settings.model.classifier == "forest"
    stays_here = can_keep_locally(route.session) and not is_for_mllib
    with keep_locally(documents, step) if stays_here else documents.keep(step, PACK) as kept:
        if settle:
            settle(kept.states.get(0, Packed()).votes or Votes())
        yield CountedCorpus(corpus, text, StoredCounts(kept.read, plan), FileCounts(1, 0))


def _fit(
    job: Job,
    route: FrameRoute,
    corpus: Corpus,
    has_labels: bool,
    settle: Settle | None,
    settings: Settings,
) -> Model:
    with _counted(route, corpus, has_labels, settle, settings) as counts:
        if not has_labels:
            vocabulary = choose_vocabulary(job, counts, AllRows(), settings)
            model = Model(WeightPlan.plain(vocabulary, settings).vectorizer)
            notes = vocabulary.notes
        else:
            fitted = learn(job, counts, settings)
            model, notes = fitted.model, fitted.notes
    for note in notes:
        log.warning(note)
    return model
