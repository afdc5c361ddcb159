"""Show progress and warnings on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bowspark.cli.terminal import printable
from bowspark.engines.choice import is_submitted
from bowspark.errors import without_secrets
from bowspark.progress import Progress, Step, log

_SECONDS_BETWEEN_LINES = 15


class _Lines(Progress):
    """Progress for a log: a line as each step begins and ends, and more while a step is long."""

    _title, _said = "Planning", float("inf")  # Nothing is said before the first step.

    def show_start(self, title: str) -> None:
        self._title, self._said = title, time.monotonic()
        _log_line(f"{title}...")

    def show_end(self, step: Step) -> None:
        counts = "".join(f", {name} {count:,}" for name, count in step.counts.items())
        _log_line(f"{step.title}: done in {step.seconds:,.1f} s{counts}")

    def remark(self, text: str) -> None:
        _log_line(f"{text}.")

    def advance(self, done: int, total: int) -> None:
        if time.monotonic() - self._said > _SECONDS_BETWEEN_LINES:
            self._said = time.monotonic()
            _log_line(f"{self._title}: {done:,} of {total:,} tasks")


class _Bar(Progress):
    def __init__(self, stack: ExitStack, started: float) -> None:
        from rich import console, progress

        super().__init__(started)
        columns = (
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
        )
        bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
        self._bar = stack.enter_context(bar)

    def show_start(self, title: str) -> None:
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(title, total=None)

    def advance(self, done: int, total: int) -> None:
        for task in self._bar.task_ids:
            self._bar.update(task, completed=done, total=total)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log_line(f"Warning: {record.getMessage()}")


def _log_line(text: str) -> None:
    """Print a line on standard error, after the time in UTC unless a person is watching."""
    stamp = "" if sys.stderr.isatty() else time.strftime("%Y-%m-%dT%H:%M:%SZ ", time.gmtime())
    print(stamp + printable(without_secrets(text)), file=sys.stderr, flush=True)


@contextmanager
def progress_display(as_json: bool, started: float) -> Iterator[Progress]:
    """Show progress and warnings during the block: a bar on a terminal, or else plain lines.

    With `--json` under spark-submit, neither is shown. `started` is when the call began, by
    `time.monotonic`.
    """
    with ExitStack() as stack:
        handler = _Warnings(logging.WARNING)
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        if as_json and is_submitted():  # spark-submit joins our standard error to our output.
            handler.setLevel(logging.CRITICAL)
            yield Progress(started)
        else:
            yield _Bar(stack, started) if sys.stderr.isatty() else _Lines(started)
