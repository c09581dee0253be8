"""The queue in which requests wait for a core."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from typing import TypeVar

from fastapi import HTTPException, Request

Result = TypeVar("Result")


class RequestQueue:
    """Holds up to ``size`` requests, of which ``threads`` run at once. Only the event loop may use it."""

    def __init__(self, size: int, threads: int) -> None:
        self._size, self._held = size, 0
        self._pool, self._free_threads = ThreadPoolExecutor(threads), asyncio.Semaphore(threads)

    @contextmanager
    def place(self) -> Iterator[None]:
        """A request takes its place before its body is read, so the size also bounds the stored files."""
        if self._held >= self._size:
            reason = f"The queue is full: --max-requests is {self._size}. Send the image again later."
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, reason, {"Retry-After": "1"})
        self._held += 1
        try:
            yield
        finally:
            self._held -= 1

    async def run(self, request: Request, work: Callable[[], Result]) -> Result:
        """Do the work in its turn, unless the client has given up by then."""
        must_wait = self._free_threads.locked()
        async with self._free_threads:
            if must_wait and await request.is_disconnected():
                raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, "The client has gone.")
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
