"""The process of ``msmodels api``."""

import gc
import logging
import os
import re
import secrets
import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from msmodels.errors import InputError
from msmodels.flows.api.app import create_app
from msmodels.flows.api.served_model import ModelWatcher
from msmodels.flows.api.settings import ApiSettings
from msmodels.flows.cli.predict import options_from
from msmodels.tasks.runtime.server.listener import listen_on_loopback

# A client that reuses a connection just as it is closed loses that request.
_SECONDS_KEPT_ALIVE = 24 * 3600
_USUAL_GC_THRESHOLD = 700


def api(settings: ApiSettings) -> None:
    """Answer requests until Ctrl-C or SIGTERM, and then finish those that have arrived."""
    chosen = _chosen_token()
    token = chosen or secrets.token_urlsafe(24)
    try:
        listener = listen_on_loopback(settings.port)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(
            f"Port {settings.port} cannot be used ({reason}). Choose another with --port."
        ) from None
    with listener, TemporaryDirectory(prefix="msmodels-api-") as scratch:
        watcher = ModelWatcher(settings.model_file, options_from(settings))
        app = create_app(watcher, settings, token, Path(scratch))
        config = uvicorn.Config(
            app,
            http="httptools",
            ws="none",
            proxy_headers=False,
            log_level="warning",
            access_log=False,
            timeout_keep_alive=_SECONDS_KEPT_ALIVE,
        )
        config.load()
        _log_with_times()
        _collect_garbage_often()
        # Uvicorn raises the signal again once it has stopped.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(_announcement(watcher, listener.getsockname()[1], None if chosen else token), flush=True)
            uvicorn.Server(config).run([listener])


def _chosen_token() -> str:
    token = os.environ.get("MSMODELS_TOKEN", "").strip()
    if not re.fullmatch("[!-~]*", token):
        raise InputError("MSMODELS_TOKEN must be ASCII without spaces, since it is sent in a header.")
    return token


def _log_with_times() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger(__package__)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)


def _collect_garbage_often() -> None:
    """This process lasts, unlike other commands. What it has imported is not searched again."""
    gc.freeze()
    gc.set_threshold(_USUAL_GC_THRESHOLD)


def _announcement(watcher: ModelWatcher, port: int, new_token: str | None) -> str:
    address = f"http://127.0.0.1:{port}"
    lines = [
        f"Serving {watcher.current()} at {address}",
        f"Token: {new_token}" if new_token else "The token is that of MSMODELS_TOKEN.",
        f"POST an image file to {address}/predict, or try it at {address}/docs. Ctrl-C stops serving.",
    ]
    return "\n".join(lines)
