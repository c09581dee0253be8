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

# glibc hands freed memory back to the system unless it has seen a larger block freed, of up to 32 MiB.
# Without this one, threads that work through images spend a fifth of their time faulting it in again.
np.empty(31 * 2**20, np.uint8)

_worker, _cores = threading.local(), threading.Semaphore(joblib.cpu_count())
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


@cache
def _blas() -> ThreadpoolController:
    import_module("scipy.linalg")  # SciPy brings a BLAS of its own, which must be loaded to be found.
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread while any thread is inside this block.

    Its own threads would compete with ours, and its rounding depends on how many it has.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@contextmanager
def sharing_cores() -> Iterator[None]:
    """The maps of all the threads that are inside this block together work on one item a core at a time.

    So several tasks can fill each other's gaps without crowding the caches or doubling the memory.
    """
    outer, _worker.turn = _turn(), _cores
    try:
        yield
    finally:
        _worker.turn = outer


def _turn() -> AbstractContextManager[object]:
    return getattr(_worker, "turn", nullcontext())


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
    """``map`` on threads, in order, holding only a few results, or so many, ``ahead`` of the consumer."""
    threads = thread_count(n_jobs)
    if threads == 1:
        yield from map(function, items)
        return
    turn = _turn()

    def in_turn(item: Item) -> Result:
        with turn:
            return function(item)

    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True))
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(in_turn, item))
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
    """What each of the ``jobs`` returns. Put the longest first."""
    return thread_map(operator.call, jobs, n_jobs)
