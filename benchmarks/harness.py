"""How work is timed, and how a benchmark becomes a table of the performance page."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import cv2
import psutil

Result = TypeVar("Result")
Rows = Iterator[dict[str, Any]]
Benchmark = Callable[[Path], Iterable[Mapping[str, Any]]]

MSMODELS = Path(sys.executable).with_name("msmodels")
TABLES: dict[str, Benchmark] = {}

_SECONDS_BETWEEN_READINGS = 0.02
_READINGS_BETWEEN_SEARCHES = 10  # Looking for new processes takes long enough to slow the work.


def table(name: str) -> Callable[[Benchmark], Benchmark]:
    """Register a function that takes the data folder and yields a table's rows.

    Its docstring is printed above the table: a title, and then the method. Floats get three decimals.
    """

    def register(benchmark: Benchmark) -> Benchmark:
        TABLES[name] = benchmark
        return benchmark

    return register


@dataclass(frozen=True)
class Timing(Generic[Result]):
    """``peak_bytes`` is the most that the work added to the resident memory of this process and its own."""

    result: Result
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    @property
    def time(self) -> str:
        return duration(self.seconds)

    @property
    def memory(self) -> str:
        return f"{self.peak_bytes / 1e6:,.0f} MB"

    def __str__(self) -> str:
        return f"{self.time}, {self.memory}"


def timed(work: Callable[[], Result], repeats: int = 1) -> Timing[Result]:
    """The quickest of ``repeats`` runs, with the memory of the hungriest. Warm the kernels up first."""
    runs = [_once(work) for _ in range(repeats)]
    best = min(runs, key=lambda run: run.seconds)
    return Timing(best.result, best.seconds, best.cpu_seconds, max(run.peak_bytes for run in runs))


def timed_command(*words: str | Path, repeats: int = 1, **options: Any) -> Timing[str]:
    """Time a program, whose output is the result. ``options`` go to `subprocess.run`."""
    return timed(lambda: subprocess.check_output(words, text=True, **options), repeats)


@dataclass(frozen=True)
class Installation:
    """A cache and a Prefect database that start empty, and the address of any running server."""

    folder: Path
    api: str | None = None

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        homes = {"MSMODELS_HOME": str(self.folder / "cache"), "PREFECT_HOME": str(self.folder / "prefect")}
        return inherited | homes | ({"PREFECT_API_URL": self.api} if self.api else {})

    def run(self, *words: str | Path, repeats: int = 1, **environment: str) -> Timing[str]:
        return timed_command(MSMODELS, *words, repeats=repeats, env=self.environment() | environment)

    def empty_cache(self) -> None:
        self.run("cache", "prune", "--max-size", "0")


def growth(work: Callable[[Any, int], object], small: Any, large: Any) -> dict[str, str]:
    """Cells that compare ``work(input, n_jobs)`` on two inputs, and on two cores and one.

    Each is the quicker of two runs, or the first of them would alone pay for the process's fresh memory.
    """
    usual, tenfold = timed(partial(work, small, 2), 2), timed(partial(work, large, 2), 2)
    cv2.setNumThreads(0)
    alone = timed(partial(work, large, 1), 2)
    cv2.setNumThreads(-1)
    return {
        "Smaller": str(usual),
        "Larger": str(tenfold),
        "Growth": ratio(tenfold.seconds, usual.seconds),
        "Two cores over one": ratio(alone.seconds, tenfold.seconds),
    }


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:,.{(seconds < 1) + (seconds < 100)}f} s"
    )


def ratio(peer_seconds: float, our_seconds: float) -> str:
    """How many times as fast as the peer we are."""
    times = peer_seconds / our_seconds
    return f"{times:,.{(times < 1) + (times < 20)}f}×"


def _once(work: Callable[[], Result]) -> Timing[Result]:
    process, done = psutil.Process(), threading.Event()
    family = [process, *process.children(recursive=True)]
    readings = [_resident(family)]

    def watch() -> None:
        while not done.wait(_SECONDS_BETWEEN_READINGS):
            if len(readings) % _READINGS_BETWEEN_SEARCHES == 0:
                family[1:] = process.children(recursive=True)
            readings.append(_resident(family))

    watcher = threading.Thread(target=watch)
    watcher.start()
    start, cpu_start = time.perf_counter(), sum(process.cpu_times()[:4])
    try:
        result = work()
        seconds, cpu_seconds = time.perf_counter() - start, sum(process.cpu_times()[:4]) - cpu_start
    finally:
        done.set()
        watcher.join()
    return Timing(result, seconds, cpu_seconds, max(*readings, _resident(family)) - readings[0])


def _resident(family: list[psutil.Process]) -> int:
    total = 0
    for each in family:
        try:
            total += each.memory_info().rss
        except psutil.NoSuchProcess:
            continue
    return total
