"""Timing that the benchmarks share."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Figures = dict[str, float]
"""`seconds`, `MiB` at the peak, and any others by a name that ends with their unit."""
STALL = "longest stall, ms"

# A program's peak memory starts from that of the process that runs it, so a small one does.
_LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:], stdout=open(sys.argv[1], "wb"))
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)"""


def seconds(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def median_seconds(call: Callable[[Any], Any], inputs: Iterable[Any], warm_up: int = 3) -> float:
    return statistics.median([seconds(call, one) for one in inputs][warm_up:])


def memory(key: str = "VmHWM") -> float:
    """Of this process, in MiB: its peak, or with VmRSS what it holds now."""
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def program(*arguments: object, printed: Path | str = "/dev/null", **options: Any) -> Figures:
    """From its launch to its end. The memory is that of its largest process."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, (printed, *arguments))]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"exit status {done.returncode}: {done.stderr[-1000:]}")
    return dict(zip(("seconds", "MiB"), map(float, done.stdout.split()), strict=True))


def cli(*arguments: object, **options: Any) -> Figures:
    return program(sys.executable, "-m", "cystviewer", *arguments, **options)


def middle(turns: Iterable[Figures]) -> Figures:
    """The turn with the median time."""
    ordered = sorted(turns, key=lambda one: one["seconds"])
    return ordered[len(ordered) // 2]
