"""Let a job tell its caller how far it has come, and time its steps."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

log = logging.getLogger("bowspark")


@dataclass(frozen=True)
class Timed:
    """A job's result. Its `seconds`, by step and with a `total`, are filled in as the job ends."""

    seconds: dict[str, float] = field(  # The time of each step, and the `total`.
        default_factory=dict, kw_only=True, compare=False
    )


@dataclass
class Step:
    """One stretch of a job, with the time that it has taken and what it has counted so far."""

    name: str
    title: str | None  # A step without a title is timed, but not shown.
    seconds: float = 0.0
    counts: dict[str, int] = field(default_factory=dict)


class Progress:
    """Times each step and logs it. The command line replaces the logging with a display."""

    published_run: str | None = None

    def __init__(self, started: float | None = None) -> None:
        """Start the clock, now or at an earlier reading of `time.monotonic`."""
        self._clock = time.monotonic() if started is None else started
        self._step = Step("plan", None)
        self._seconds: dict[str, float] = {}

    def step(self, title: str | None, name: str) -> None:
        """End the current step, and begin another.

        `name` is its key in `seconds`. Steps that have the same name add up there.
        """
        self._end_step()
        self._begin(Step(name, title))

    @contextmanager
    def aside(self, title: str, name: str) -> Iterator[None]:
        """Interrupt the current step with another, such as a start of Spark that it has caused."""
        self._read_clock()
        interrupted = self._step
        self._begin(Step(name, title))
        yield
        self._end_step()
        self._begin(interrupted)

    def counted(self, **counts: int) -> None:
        """Say how much the current step has dealt with, as in `counted(files=2, rows=900)`."""
        self._step.counts |= counts

    def remark(self, text: str) -> None:
        """Say something about the job that is not a step of it."""
        log.info(text)

    def advance(self, done: int, total: int) -> None:
        """Announce that `done` of the current step's `total` tasks have finished."""

    def published(self, run: str) -> None:
        """Announce that the job's run is published, which stays true if the job then fails."""
        self.published_run = run

    def seconds(self) -> dict[str, float]:
        """Give the time that each step has taken so far, in the order of the steps, and `total`."""
        self._read_clock()
        timings = self._seconds | {"total": sum(self._seconds.values())}
        return {name: round(seconds, 3) for name, seconds in timings.items()}

    def show_start(self, title: str) -> None:
        """Show that a step begins or goes on."""
        log.info(title)

    def show_end(self, step: Step) -> None:
        """Show that a step is done."""

    def _begin(self, step: Step) -> None:
        self._step = step
        if step.title:
            self.show_start(step.title)

    def _end_step(self) -> None:
        self._read_clock()
        if self._step.title:
            self.show_end(self._step)

    def _read_clock(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        name, passed = self._step.name, self._clock - before
        self._step.seconds += passed
        self._seconds[name] = self._seconds.get(name, 0.0) + passed
