"""`train`, `vectorize` and `topics`: open the input, and make and publish a run of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from bowspark.engines.driver_files import Stored
from bowspark.errors import ChangedInputError, InputError, no_attribute
from bowspark.features.census import RowCounts
from bowspark.features.counts import dense_frame
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.inputs.corpus import Corpus
from bowspark.lake.inputs.where import NoMatchError, all_but
from bowspark.lake.ownership import RUNS, TOPICS, claim
from bowspark.lake.runs.manifest import FileCounts
from bowspark.lake.runs.store import RunStore, open_run
from bowspark.lake.runs.stored_vectors import StoredVectors, Vectors
from bowspark.models.metrics import Metrics
from bowspark.models.model import Model
from bowspark.models.topics import Topic
from bowspark.models.tuning import Placing
from bowspark.pipeline import run
from bowspark.pipeline.gate import check_gate_can_work
from bowspark.pipeline.job import Planner, run_job
from bowspark.pipeline.publish import MakeRun, Outcome, make_and_publish
from bowspark.pipeline.request import Request, ready_for_tasks
from bowspark.progress import Progress, Timed
from bowspark.report.notebook import Shown
from bowspark.settings import InputSettings, Settings
from bowspark.settings.conflicts import refuse_unused
from bowspark.text.word_rules import with_long_stop_list

_LABELLED = Wanted(label="needed", stores_counts=True)
_ALL_ROWS = Wanted(label="if there", stores_counts=True)
_INSTEAD = {
    **{name: f"Use `model.{name}`." for name in ("predict", "predict_proba", "transform")},
    "accuracy": "Use `metrics.accuracy`.",
    "classes_": "Use `labels`.",
    "save": "Give `train` a folder as out=, or use bowspark.export_model(result, FOLDER).",
    "score": "Use `metrics.score`, or bowspark.evaluate(result, X, y).",
}


@dataclass(frozen=True, repr=False)
class TrainResult(Shown, Stored, Timed):
    """What `train`, `vectorize` and `topics` return, and print as JSON."""

    _IN_REPR = ("run", "published", "held_back", "terms", "labels", "metrics", "notes")

    run: str  # The run's folder.
    engine: str  # `embedded` or `spark`.
    changed: bool  # Whether a run was made or published.
    published: bool  # Whether this run is the one that --out now names.
    held_back: list[str]  # Why the quality gate did not publish it.
    pinned: str | None  # The run that a rollback keeps published.
    files: FileCounts  # How many files were `read`, and how many `reused` from the cache.
    rows: RowCounts  # How many were `read`, `trained`, `held_out`, `unlabelled` and `empty`.
    test_rows: RowCounts | None  # The same counts for a separate test set.
    irregular: dict[str, int]  # The rows that were malformed or filtered out, by reason.
    repeated_ids: int  # The rows beyond the first of each id.
    skipped_files: list[str]  # The damaged files that were left out.
    language: str  # The language of the stop list and the stemmer.
    language_reason: str  # Why `auto` chose that language.
    terms: int  # The size of the vocabulary.
    labels: list[Any]  # The classes, sorted.
    new_classes: list[Any]  # The classes that the run published before this one lacked.
    vanished_classes: list[Any]  # The classes that only that earlier run had.
    classifier: dict[str, Any] | None  # Its `name`, and what validation chose for it.
    metrics: Metrics | None  # How it did on the held-out or test rows.
    topics: list[Topic] | None  # Each topic's top words.
    leaderboard: list[Placing]  # The settings that tuning compared, the best first.
    notes: list[str]  # What you should know about the input or the model.

    def __fspath__(self) -> str:
        """Let a result stand wherever a model's folder can."""
        return self.run

    if not TYPE_CHECKING:  # A type checker would accept every name.

        def __getattr__(self, name: str) -> Any:
            raise no_attribute(self, name, _INSTEAD)

    @property
    def model(self) -> Model:
        """The run's model, loaded from its folder."""
        return open_run(self.storage.locate(self.run)).model()

    def vectors(self) -> Vectors:
        """Load all vectors: `.matrix` is SciPy's CSR, and `.rows` has their ids."""
        return StoredVectors.of(open_run(self.storage.locate(self.run))).whole()

    def to_pandas(self) -> Any:
        """Load a small corpus's weights, with a row for each id and a column for each term."""
        vectors, terms = self.vectors(), self.model.vectorizer.vocabulary.terms
        return dense_frame(vectors.matrix, terms, vectors.rows["id"].to_pylist())


def train(
    inputs: Sequence[Any],
    out: str,
    settings: Settings,
    progress: Progress,
    test: Sequence[Any] = (),
) -> TrainResult:
    """Make and publish a run that has vectors and a classifier."""
    refuse_unused(settings, "train")
    if test and settings.input.test_where:
        raise InputError("Give --test or --test-where, not both.")
    has_test = bool(test or settings.input.test_where)
    if has_test and "training.holdout" in settings.direct and settings.training.holdout:
        raise InputError(f"Give --holdout or {'--test' if test else '--test-where'}, not both.")
    check_gate_can_work(settings, has_test)
    settings = ready_for_tasks(_without_holdout(settings) if has_test else settings)
    grows_forest = settings.model.classifier == "forest"

    def work(planner: Planner) -> TrainResult:
        planner.keep_scans_in(out)
        tested: Corpus | None = None
        if settings.input.test_where:
            corpus, tested = _open_both_sides(planner, inputs, settings.input)
        else:
            corpus = planner.open(inputs, _for_training(settings.input))
        if test:  # --where, --partition-by and --labels are about the training input.
            reading = replace(
                settings.input, where=(), partition_by=None, labels=settings.input.test_labels
            )
            wanted = Wanted(
                label="needed",
                usual=corpus.column_names,
                class_names=corpus.label_reading.class_names,
                has_text_labels=corpus.has_text_labels,
            )
            tested = planner.open(test, wanted, reading)
        request, store = Request("train", corpus, tested, settings), RunStore(planner.locate(out))
        return _publish(planner, request, store, run.train, RUNS, keeps_engine=grows_forest)

    return run_job(settings, [*inputs, *test, out], progress, work)


def vectorize(
    inputs: Sequence[Any], out: str, settings: Settings, progress: Progress
) -> TrainResult:
    """Make and publish a run that has a vocabulary and vectors of all rows."""
    settings = _for_all_rows(settings, "vectorize")

    def work(planner: Planner) -> TrainResult:
        planner.keep_scans_in(out)
        corpus, store = (
            planner.open(inputs, _ALL_ROWS),
            RunStore(planner.locate(out)),
        )
        if any(stored.manifest.classifier for stored in store.good_runs()):
            raise InputError(
                f"--out {store.out} holds a classifier, which `vectorize` would replace with a run "
                "that cannot predict. Choose another folder."
            )
        request = Request("vectorize", corpus, None, settings)
        return _publish(planner, request, store, run.vectorize, RUNS, keeps_engine=False)

    return run_job(settings, [*inputs, out], progress, work)


def topics(inputs: Sequence[Any], out: str, settings: Settings, progress: Progress) -> TrainResult:
    """Make and publish a run that has topics and each document's mix of them."""
    settings = _for_all_rows(replace(settings, text=with_long_stop_list(settings.text)), "topics")

    def work(planner: Planner) -> TrainResult:
        planner.keep_scans_in(out)
        corpus, store = (
            planner.open(inputs, _ALL_ROWS),
            RunStore(planner.locate(out)),
        )
        request = Request("topics", corpus, None, settings)
        return _publish(planner, request, store, run.topics, TOPICS, keeps_engine=True)

    return run_job(settings, [*inputs, out], progress, work)


def _for_training(settings: InputSettings) -> Wanted:
    return replace(_LABELLED, weight=settings.weight_col)


def _open_both_sides(
    planner: Planner, inputs: Sequence[Any], settings: InputSettings
) -> tuple[Corpus, Corpus]:
    """Open the input twice: for the rows that train, and for those that pass `--test-where`."""
    training = replace(settings, where=(*settings.where, all_but(settings.test_where)))
    testing = replace(settings, where=(*settings.where, *settings.test_where))
    try:
        corpus = planner.open(inputs, _for_training(settings), training)
        tested = planner.open(inputs, replace(_LABELLED, usual=corpus.column_names), testing)
    except NoMatchError as error:
        raise InputError(
            f"--test-where leaves no rows to train on, or none to test. {error}"
        ) from None
    if corpus.table_versions != tested.table_versions:
        raise ChangedInputError("The table changed while it was being opened. Run the job again.")
    return corpus, tested


def _for_all_rows(settings: Settings, command: str) -> Settings:
    gate = settings.gate
    if gate.has_floor or gate.max_drop is not None or gate.max_class_drop is not None:
        raise InputError("Only `train` has an accuracy to check. Remove the gate settings.")
    refuse_unused(settings, command)
    return ready_for_tasks(_without_holdout(settings))


def _without_holdout(settings: Settings) -> Settings:
    return replace(settings, training=replace(settings.training, holdout=0.0))


def _publish(
    planner: Planner,
    request: Request,
    store: RunStore,
    make: MakeRun,
    owner: str,
    *,
    keeps_engine: bool,
) -> TrainResult:
    """Make the run and publish it.

    The engines' forests and topics differ, so such a run `keeps_engine` of the published run.
    """
    current = next(store.good_runs(), None) if keeps_engine else None
    corpora = request.corpora()
    job = planner.start(corpora, store.out, preferred=current.manifest.engine if current else None)
    claim(store.out, owner, [root for corpus in corpora for root in corpus.roots])
    return _result(make_and_publish(job, request, store, make), request, job.engine.name)


def _result(outcome: Outcome, request: Request, engine: str) -> TrainResult:
    manifest = outcome.run.manifest
    return TrainResult(
        run=str(outcome.run.folder),
        engine=engine,
        changed=outcome.is_new or (outcome.is_published and not outcome.was_published),
        published=outcome.is_published,
        held_back=outcome.held_back,
        pinned=outcome.pinned,
        files=manifest.files if outcome.is_new else FileCounts(0, request.corpus.files),
        rows=manifest.rows,
        test_rows=manifest.test_rows,
        irregular=manifest.irregular,
        repeated_ids=manifest.irregular.get("repeated_id", 0),
        skipped_files=list(dict.fromkeys(p for c in request.corpora() for p in c.skipped)),
        language=manifest.language,
        language_reason=manifest.language_reason,
        terms=manifest.terms,
        labels=manifest.labels,
        new_classes=outcome.classes.added,
        vanished_classes=outcome.classes.removed,
        classifier=manifest.classifier,
        metrics=manifest.metrics,
        topics=manifest.topics,
        leaderboard=manifest.leaderboard,
        notes=manifest.notes + outcome.notes,
    )
