"""Deal work out to tasks in equal shares."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from typing import Any

from bowspark.lake.share import Share

_LEAST_TASK_BYTES = 2 * 2**20
_MOST_TASK_BYTES = 128 * 2**20
_OPENING_BYTES = 2**15  # Opening a file takes as long as counting this much text.
_LEAST_CUT_BYTES = 8 * 2**20
_CUTS_IN_A_TASK = 8
_MOST_REDUCERS = 1_024


@dataclass(frozen=True)
class Stretch:
    """Something to read, which up to `most_readers` tasks may share."""

    read: Callable[[Share], Iterable[Any]]
    size: int
    most_readers: int = 1


@dataclass(frozen=True)
class Task:
    number: int
    shares: list[tuple[Stretch, Share]]

    def read(self) -> Iterator[Any]:
        for stretch, share in self.shares:
            yield from stretch.read(share)


@dataclass(frozen=True)
class Parallelism:
    cores: int
    partitions: int | None = None  # The user's own number of tasks.

    def task_count(self, size: int) -> int:
        """Few, since each has a fixed cost, but a number that keeps all cores busy to the end."""
        waves = ceil(size / self.cores / _MOST_TASK_BYTES)
        return self.partitions or max(1, min(self.cores * waves, ceil(size / _LEAST_TASK_BYTES)))

    def reducer_count(self, size: int) -> int:
        """So that each has room for its terms even if no term occurs twice."""
        for_memory = size // (2 * _MOST_TASK_BYTES)
        return min(max(self.cores, for_memory), self.task_count(size), _MOST_REDUCERS)

    def tasks(self, stretches: Sequence[Stretch]) -> list[Task]:
        """Neighbours stay together and are numbered in order, but the largest task comes first."""
        total = sum(stretch.size + _OPENING_BYTES for stretch in stretches)
        count = self.task_count(total)
        cut_bytes = max(total // count // _CUTS_IN_A_TASK, _LEAST_CUT_BYTES)
        dealt: dict[int, list[tuple[Stretch, Share]]] = {}
        before = 0
        for stretch in stretches:
            size = stretch.size + _OPENING_BYTES
            cuts = max(1, min(size // cut_bytes, stretch.most_readers))
            owners = (
                (before + size * (2 * n + 1) // (2 * cuts)) * count // total for n in range(cuts)
            )
            start = 0
            for owner, own in groupby(owners):
                share = Share(start / cuts, (start := start + len(list(own))) / cuts)
                dealt.setdefault(owner, []).append((stretch, share))
            before += size
        return sorted(map(Task, range(count), dealt.values()), key=_size, reverse=True)


def _size(task: Task) -> float:
    return sum(stretch.size * (share.stop - share.start) for stretch, share in task.shares)
