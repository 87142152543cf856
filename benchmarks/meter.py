"""The cost of a command, over every process that it starts. Linux only. Also puts the tests' helpers on the path."""

import ctypes
import os
import resource
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

_PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Cost:
    cpu_s: float = 0.0
    wall_s: float = 0.0
    peak_mb: float = 0.0
    """The sum of the processes' proportional set sizes, if sampled."""

    def __str__(self) -> str:
        return f"{self.cpu_s:.1f} CPU s, {self.wall_s:.1f} s" + f", {self.peak_mb:.0f} MB" * bool(self.peak_mb)


@contextmanager
def metered(sample_memory_s: float | None = None) -> Iterator[Cost]:
    """Child processes alone are counted, so a loopback provider in this process is not."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans come to us, and so does their CPU time
    cost, stop = Cost(), threading.Event()

    def sample() -> None:
        while sample_memory_s and not stop.wait(sample_memory_s):
            cost.peak_mb = max(cost.peak_mb, children_mb())

    threading.Thread(target=sample, daemon=True).start()
    cpu, wall = _children_cpu_s(), time.monotonic()
    try:
        yield cost
    finally:
        stop.set()
    cost.wall_s = time.monotonic() - wall
    with suppress(ChildProcessError):
        while True:
            os.wait()
    cost.cpu_s = _children_cpu_s() - cpu


def children_mb() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
