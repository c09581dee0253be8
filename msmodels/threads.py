"""Work shared between the machine's cores."""

import operator
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


_worker, _cores = threading.local(), threading.Semaphore(joblib.cpu_count())


class SharedContext:
    """A context that the first thread to arrive enters, and the last to leave exits."""

    def __init__(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        self._context, self._lock, self._entered, self._users = context, threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._entered.enter_context(self._context())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._entered.close()


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning image-sized blocks to the system as soon as they are freed.

    Its threshold rises to the largest block that it has seen freed, up to 32 MiB. Without this, threads that
    work through images spend a fifth of their time on page faults.
    """
    np.empty(31 * 2**20, np.uint8)


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy brings a BLAS of its own, which must be loaded to be found.
    return ThreadpoolController().select(user_api="blas")


_blas_limit = SharedContext(lambda: _blas().limit(limits=1))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread while any thread is inside this block.

    Its own threads would compete with ours, and its rounding depends on how many it has.
    """
    _keep_freed_memory()
    with _blas_limit:
        yield


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Limit the maps of all the threads inside this block to one running item for each core, in total.

    Concurrent tasks can then use each other's idle cores without oversubscribing the machine.
    """
    outer, _worker.core_limit = _core_limit(), _cores
    try:
        yield
    finally:
        _worker.core_limit = outer


def _core_limit() -> AbstractContextManager[object]:
    return getattr(_worker, "core_limit", nullcontext())


def thread_count(n_jobs: int | None = None) -> int:
    """How many threads to use: ``None`` and -1 mean every core, -2 all but one.

    Inside one of our own workers the answer is 1, so nested maps do not oversubscribe the machine.
    """
    if getattr(_worker, "busy", False):
        return 1
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, joblib.cpu_count() + 1 + (n_jobs or -1))


def thread_imap(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None, ahead: int = 0
) -> Iterator[Result]:
    """``map`` on threads, in order, running at most ``ahead`` items (by default two a thread) in advance."""
    _keep_freed_memory()
    threads = thread_count(n_jobs)
    if threads == 1:
        yield from map(function, items)
        return
    core_limit = _core_limit()

    def limited(item: Item) -> Result:
        with core_limit:
            return function(item)

    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True))
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(limited, item))
            if len(running) > (ahead or 2 * threads):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None = None
) -> list[Result]:
    """Apply ``function`` to every item on threads. A lone item keeps the cores for its own nested maps."""
    items = list(items)
    with serial_blas():
        if len(items) == 1 and thread_count(n_jobs) > 1:
            return [function(items[0])]
        return list(thread_imap(function, items, n_jobs, len(items)))


def side_by_side(*jobs: Callable[[], Any], n_jobs: int | None = None) -> list[Any]:
    """Run the ``jobs`` on threads and return their results. Put the longest first."""
    return thread_map(operator.call, jobs, n_jobs)
