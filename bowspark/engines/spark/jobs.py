"""Run a Spark job: reduce its states, show its progress, and bring our errors back whole."""

import json
import pickle
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pyspark import RDD, SparkContext, cloudpickle

from bowspark import errors
from bowspark.engines.base import Keyed, States, Then, merge_pair
from bowspark.errors import BowsparkError
from bowspark.progress import Progress

_CARRIED = re.compile(r"bowspark-error:([0-9a-f]+):")
_CAUSE = re.compile(r"^(?:Caused by: )?([\w.]+(?:Error|Exception)\b.*)$", re.MULTILINE)
_PYTHON_CAUSE = re.compile(r"^[\w.]*(?:Error|ArrowInvalid): .*$", re.MULTILINE)
_POLL_SECONDS = 0.5
_LEAST_BROADCAST_BYTES = 2**20


def carrying_errors(work: Callable[[Any], Iterable[Any]]) -> Callable[[Any], Iterator[Any]]:
    """Wrap a task's work so that `explaining` can raise its errors again on the driver.

    Only the text of a task's exception gets there, inside a JVM trace, so the error is encoded.
    """

    def guarded(argument: Any) -> Iterator[Any]:
        try:
            yield from work(argument)
        except BowsparkError as error:
            carried = json.dumps([type(error).__name__, str(error)]).encode().hex()
            raise RuntimeError(f"bowspark-error:{carried}:") from error

    return guarded


def loaded_once(
    context: SparkContext, work: Callable[[Any], Iterable[Any]]
) -> Callable[[Any], Iterable[Any]]:
    """Have each Python worker unpickle large work once, and keep it for the job's other tasks.

    Spark unpickles a function for every task, and with it the model and its table of terms. The
    value of a broadcast stays in a worker until a task comes that does not use it.
    """
    pickled = cloudpickle.dumps(work)
    if len(pickled) < _LEAST_BROADCAST_BYTES:
        return work
    shared: Any = context.broadcast(_Pickled(pickled))
    return lambda item: shared.value(item)


@dataclass(frozen=True)
class _Pickled:
    """A pickle that arrives as its content. A broadcast cannot pickle a closure by itself."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.content,)


def reduced(states: "RDD[Keyed]", then: Then | None, partitions: int) -> States:
    """Merge an RDD's states by key, and then those that `then` makes of them, on the executors."""
    merged = states.reduceByKey(merge_pair, partitions)
    if then:
        merged = merged.map(lambda keyed: then(*keyed)).reduceByKey(merge_pair, 1)
    return dict(merged.collect())


@contextmanager
def watched(context: SparkContext, progress: Progress) -> Iterator[None]:
    """Show the progress of the jobs that run inside, and explain their failure."""
    ended = threading.Event()

    def follow() -> None:
        tracker = context.statusTracker()
        while not ended.wait(_POLL_SECONDS):
            with suppress(Exception):
                if stage := tracker.getStageInfo(min(tracker.getActiveStageIds())):
                    progress.advance(stage.numCompletedTasks, stage.numTasks)

    threading.Thread(target=follow, daemon=True).start()
    try:
        with explaining():
            yield
    finally:
        ended.set()


@contextmanager
def explaining() -> Iterator[None]:
    """Turn Spark's errors into ours: the one that a task raised, or a summary of the trace."""
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] in ("py4j", "pyspark"):
            raise _explained(str(error)) from error
        raise


def _explained(trace: str) -> BowsparkError:
    if carried := _CARRIED.search(trace):
        kind, message = json.loads(bytes.fromhex(carried[1]))
        return getattr(errors, kind)(message)
    python = _PYTHON_CAUSE.findall(trace)
    headline = next((line for line in trace.splitlines() if "An error occ" not in line), "")
    causes = dict.fromkeys([headline.lstrip(": ")[:600], *(python or _CAUSE.findall(trace))[-1:]])
    advice = ""
    if "ModuleNotFoundError" in trace:
        advice = "\nThe executors' Python lacks a package. docs/cluster.md shows how to ship them."
    return BowsparkError("Spark failed: " + "\n".join(causes) + advice)
