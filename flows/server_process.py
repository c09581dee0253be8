"""A Prefect server on loopback that lives no longer than the process that started it.

It prints its port, and stops when its standard input closes, as it does even if the parent is killed.
"""

import os
import socket
import sys
import threading
import time

import uvicorn

from msmodels.flows import collect_garbage_rarely

_SECONDS_TO_STOP = 15


def main(port: int) -> None:
    # Requests queue on the socket while the server loads, so the parent has no need to poll.
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        sys.exit(1)
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    collect_garbage_rarely()
    app = "prefect.server.api.server:create_app"
    config = uvicorn.Config(app, factory=True, lifespan="on", log_level="error", timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    threading.Thread(target=_stop_with_parent, args=(server,), daemon=True).start()
    server.run([listener])
    # All is written by now, and the interpreter would spend seconds freeing Prefect's modules.
    os._exit(0)


def _stop_with_parent(server: uvicorn.Server) -> None:
    os.read(sys.stdin.fileno(), 1)
    server.should_exit = True
    time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
