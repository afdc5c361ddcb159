"""Time a whole process, and watch the memory of every Python process under it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Measurement:
    seconds: float
    python_gb: float  # The peak of the largest Python process.
    output: str = ""


def medians(commands: Sequence[Callable[[], Sequence[object]]], repeats: int) -> list[Measurement]:
    """In rounds, so that a slow spell of the machine falls on all sides alike."""
    rounds = [[measure(command()) for command in commands] for _ in range(repeats)]
    return [median_of(runs) for runs in zip(*rounds, strict=True)]


def median_of(runs: Sequence[Measurement]) -> Measurement:
    """Give the median time of one command's runs, and the highest peak of memory."""
    return Measurement(median(run.seconds for run in runs), max(run.python_gb for run in runs))


def measure(command: Sequence[object]) -> Measurement:
    os.sync()  # Or this run would pay for the writes of the last.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = psutil.Popen([str(part) for part in command], stdout=output, stderr=errors)
        peak = 0
        while True:
            peak = max(peak, _python_peak(process))
            with suppress(psutil.TimeoutExpired):
                status = process.wait(_POLL_SECONDS)
                break
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            print(errors.read()[-3000:], output.read()[-3000:])
            raise subprocess.CalledProcessError(status, str(command))
        print(f"{seconds:6.1f} s ", *command[1:], file=sys.stderr, flush=True)
        return Measurement(seconds, peak / 1e9, output.read())


def _python_peak(root: psutil.Process) -> int:
    peaks = [0]
    with suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error, OSError, IndexError):
                if process.name() != "java":
                    peaks.append(_peak(process))
    return max(peaks)


def _peak(process: psutil.Process) -> int:
    """Linux keeps the true peak; elsewhere we have only our samples."""
    if not psutil.LINUX:
        return process.memory_info().rss
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024
