"""`train`, `vectorize` and `topics`: make a run if anything changed, judge it, and publish it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from bowspark.errors import DamagedCountsError
from bowspark.features.census import RowCounts
from bowspark.features.counts import dense_frame
from bowspark.lake.inputs.columns import Wanted
from bowspark.lake.outputs.count_cache import CountCache
from bowspark.lake.outputs.leases import Lease, leased
from bowspark.lake.outputs.manifest import FileCounts
from bowspark.lake.outputs.model_files import load_model
from bowspark.lake.outputs.ownership import RUNS, TOPICS, claim
from bowspark.lake.outputs.run_store import Run, RunStore, open_run
from bowspark.lake.outputs.stored_vectors import StoredVectors, Vectors
from bowspark.lake.storage import arrow_location
from bowspark.models.metrics import Metrics
from bowspark.models.model import Model
from bowspark.models.topics import Topic
from bowspark.models.tuning import Placing
from bowspark.progress import Progress, log
from bowspark.report.notebook import Shown
from bowspark.settings import Settings
from bowspark.workflows.gate import check_gate_can_work, objections
from bowspark.workflows.job import Job, run_job
from bowspark.workflows.preparing import ready_for_tasks
from bowspark.workflows.topics import TopicTraining
from bowspark.workflows.training import Training


@dataclass(frozen=True)
class TrainResult(Shown):
    run: str
    engine: str
    changed: bool  # Whether a run was made or published.
    published: bool  # Whether this run is the one that --out now names.
    held_back: list[str]
    files: FileCounts
    rows: RowCounts
    test_rows: RowCounts | None
    irregular: dict[str, int]
    skipped_files: list[str]
    terms: int
    labels: list[Any]
    classifier: dict[str, Any] | None
    metrics: Metrics | None
    topics: list[Topic] | None
    leaderboard: list[Placing]
    notes: list[str]

    def __fspath__(self) -> str:
        """So that a result can stand wherever a model's folder can."""
        return self.run

    @property
    def model(self) -> Model:
        return open_run(arrow_location(self.run)).model()

    def vectors(self) -> Vectors:
        """All of them in memory: `.matrix` is SciPy's CSR, and `.rows` has their ids."""
        return StoredVectors.of(open_run(arrow_location(self.run))).whole()

    def to_pandas(self) -> Any:
        """A small corpus's weights, with a row for each id and a column for each term."""
        vectors, terms = self.vectors(), self.model.vectorizer.vocabulary.terms
        return dense_frame(vectors.matrix, terms, vectors.rows["id"].to_pylist())


def train(
    inputs: Sequence[Any],
    out: str,
    settings: Settings,
    progress: Progress,
    *,
    test: Sequence[Any] = (),
    command: Literal["train", "vectorize", "topics"] = "train",
) -> TrainResult:
    check_gate_can_work(settings, bool(test), command == "train")
    has_holdout = command == "train" and not test
    options = settings.training if has_holdout else replace(settings.training, holdout=0.0)
    settings = replace(ready_for_tasks(settings), training=options)
    return run_job(
        settings, [*inputs, *test, out], progress, partial(_train, inputs, out, test, command)
    )


def _train(
    inputs: Sequence[Any], out: str, test: Sequence[Any], command: str, job: Job
) -> TrainResult:
    wanted = Wanted(label="needed" if command == "train" else "if there")
    corpus, tested = job.open(inputs, wanted), None
    if test:  # --where and --labels are about the training input.
        reading = replace(job.settings.input, where=(), labels=job.settings.input.test_labels)
        tested = job.open(test, replace(wanted, usual=corpus.column_names), reading)
    corpora = [corpus, tested] if tested else [corpus]
    store = RunStore(job.locate(out))
    is_bayes = job.settings.model.is_naive_bayes and not job.settings.tune.enabled
    if (command == "topics" or not is_bayes) and (before := store.current()):
        job.prefer(before.manifest.engine)  # Their solvers differ, and so would the model.
    route = job.route(corpora, store.out)
    claim(store.out, TOPICS if command == "topics" else RUNS, [r for c in corpora for r in c.roots])
    with leased(store.out) as lease:
        cache = CountCache(store.out, lease)
        kind = TopicTraining if command == "topics" else Training
        start = partial(kind, job, route, corpus, tested, cache, command == "train")
        _sweep(store, cache, lease)  # Also first: what a dead run left may fill the disk.
        try:
            return _run(start(), store, lease)
        except DamagedCountsError as error:
            log.warning(f"{error} They are being rebuilt.")
            cache.forget()
            _sweep(store, cache, lease)
            return _run(start(), store, lease)
        finally:
            _sweep(store, cache, lease)


def _run(training: Training, store: RunStore, lease: Lease) -> TrainResult:
    settings, current = training.job.settings, store.current()
    same = (
        r for r in (current, store.newest()) if r and r.manifest.fingerprint == training.fingerprint
    )
    found = next(same, None)
    folder = found.folder if found else store.folder(lease.run)
    manifest = found.manifest if found else training.make_run(folder)

    held_back = objections(
        manifest,
        current,
        settings.gate,
        lambda old: training.measurer().compare(load_model(folder / "model"), old),
    )
    for reason in held_back:
        log.warning(f"The quality gate is not passed. {reason}")
    is_current = current is not None and current.folder == folder
    lease.renew()
    if not found or (not is_current and held_back != manifest.held_back):
        store.save(folder.name, replace(manifest, held_back=held_back))
    obstacle = None if is_current or held_back else _obstacle(store, folder.name, current)
    publishes = not (is_current or held_back or obstacle)
    if publishes:
        store.publish(folder.name)
    if settings.runs.keep and not held_back:
        store.prune(settings.runs.keep, lease)

    return TrainResult(
        run=str(folder),
        engine=training.job.engine.name,
        changed=publishes or not found,
        published=publishes or is_current,
        held_back=held_back,
        files=FileCounts(0, training.corpus.files) if found else manifest.files,
        rows=manifest.rows,
        test_rows=manifest.test_rows,
        irregular=manifest.irregular,
        skipped_files=[
            p for corpus in (training.corpus, training.test) if corpus for p in corpus.skipped
        ],
        terms=manifest.terms,
        labels=manifest.labels,
        classifier=manifest.classifier,
        metrics=manifest.metrics,
        topics=manifest.topics,
        leaderboard=manifest.leaderboard,
        notes=manifest.notes + ([obstacle] if obstacle else []),
    )


def _obstacle(store: RunStore, name: str, current_at_start: Run | None) -> str | None:
    pointer = store.pointer()
    if pointer is None:
        return None
    if pointer.pinned:
        return (
            f"Not published, because of the rollback to {pointer.run}. To end it: "
            f"bowspark runs {store.out} release"
        )
    if pointer.run > name and pointer.run != (current_at_start and current_at_start.name):
        return f"Not published, because {pointer.run} started later and has been published."
    return None


def _sweep(store: RunStore, cache: CountCache, lease: Lease) -> None:
    with suppress(OSError):  # The next run tries again.
        store.sweep(lease)
        cache.sweep()
