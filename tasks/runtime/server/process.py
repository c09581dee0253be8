"""A Prefect server on loopback that lives no longer than the process that started it.

It prints its port, and stops when its standard input closes, as it does even if the parent is killed.
"""

import asyncio
import gc
import os
import sys
import threading
import time
from contextlib import suppress

import uvicorn

from msmodels.home import keep_private
from msmodels.tasks.runtime.server.guard import SameOriginOnly
from msmodels.tasks.runtime.server.listener import listen_on_loopback

_SECONDS_TO_STOP = 15
_SECONDS_BETWEEN_DELETIONS = 3600


class _Server(uvicorn.Server):
    async def main_loop(self) -> None:
        deleting = asyncio.create_task(_keep_deleting_old_runs())
        await super().main_loop()
        deleting.cancel()


def main(port: int) -> None:
    # Requests queue on the socket while the server loads, so the parent has no need to poll.
    try:
        listener = listen_on_loopback(port)
    except OSError:
        sys.exit(1)
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    gc.set_threshold(100_000)  # Searching the objects of Prefect's imports would cost seconds.
    config = uvicorn.Config(_app, factory=True, lifespan="on", log_level="error", timeout_graceful_shutdown=2)
    server = _Server(config)
    threading.Thread(target=_stop_with_parent, args=(server,), daemon=True).start()
    server.run([listener])
    # All is written by now, and the interpreter would spend seconds freeing Prefect's modules.
    os._exit(0)


def _app() -> SameOriginOnly:
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    # The database holds paths, labels and pictures.
    os.umask(0o077)
    for path in get_current_settings().home.glob("prefect.db*"):
        keep_private(path)
    return SameOriginOnly(create_app())


async def _keep_deleting_old_runs() -> None:
    from sqlalchemy.exc import OperationalError

    from msmodels.tasks.runtime.server.run_history import delete_old_runs

    while True:
        with suppress(OperationalError):  # The database is busy, and the next round will do.
            await delete_old_runs()
        await asyncio.sleep(_SECONDS_BETWEEN_DELETIONS)


def _stop_with_parent(server: uvicorn.Server) -> None:
    os.read(sys.stdin.fileno(), 1)
    server.should_exit = True
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
