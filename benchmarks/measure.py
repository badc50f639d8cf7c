"""Timing and reporting shared by the benchmarks. Times are CPU seconds; run on a quiet machine."""

import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def best_times(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """The works take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[best_time(work, 1) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def report(
    what: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None, detail: str = ""
) -> None:
    """Print a ratio beside its target, if it has one."""
    verdict = ""
    if at_least is not None:
        verdict = f"target at least {at_least:g}x: {'met' if ratio >= at_least else 'MISSED'}"
    elif at_most is not None:
        verdict = f"target at most {at_most:g}x: {'met' if ratio <= at_most else 'MISSED'}"
    print(f"{what:<62} {ratio:8.2f}x  {verdict:<30} {detail}".rstrip(), flush=True)


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def treegen_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "treegen", *arguments]


def run_process(command: list[str], folder: str, exit_code: int = 0) -> Usage:
    """The CPU time of the process and its children, and the peak memory of the largest of them."""
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        raise RuntimeError(f"{' '.join(command)} failed")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit)
