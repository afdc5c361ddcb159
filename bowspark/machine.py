"""Find out which cores, memory and cache folder this process may use."""

import os
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Count the cores that this process is allowed to run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_memory() -> int:
    """Return the bytes of memory that this process may use.

    A container's limit is read too, since psutil reports the host's memory there.
    """
    limits = [psutil.virtual_memory().total]
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        file = Path("/sys/fs/cgroup", name)
        if file.is_file() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    return int(min(limits))


def cache_folder() -> Path:
    """Name the folder for what speeds up later runs. Raise RuntimeError if there is no home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bowspark"
