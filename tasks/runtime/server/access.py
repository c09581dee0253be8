"""How this user's processes get into a Prefect server: with its password, and not through a proxy."""

import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

from prefect.settings import get_current_settings

from msmodels.atomic import replacing
from msmodels.home import keep_private
from msmodels.tasks.runtime.pruning import is_held

LOOPBACK = ("127.0.0.1", "localhost", "::1")

Login = dict[Any, str]
"""Prefect's settings, by names such as ``api.url``."""


def password_file() -> Path:
    return get_current_settings().home / "msmodels" / "password"


def port_lock(port: int | None) -> Path:
    """The file that is locked while ``msmodels serve`` has this port."""
    return password_file().with_name(f"{port}.lock")


def chosen_password() -> str | None:
    """The user's own PREFECT_SERVER_API_AUTH_STRING."""
    chosen = get_current_settings().server.api.auth_string
    return chosen.get_secret_value() if chosen else None


def new_password() -> str:
    return f"msmodels:{secrets.token_urlsafe(24)}"


def stored_password() -> str:
    """It is made once, so that browsers and workers stay logged in when the server restarts."""
    path = password_file()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    keep_private(path.parent)
    if not (path.exists() and path.read_text().strip()):
        with replacing(path) as partial:
            partial.touch(0o600)
            partial.write_text(new_password())
    return path.read_text().strip()


def login_settings() -> Login:
    """The password of the configured server, if that is our own. No other server is ever sent it."""
    api = get_current_settings().api
    address = urlsplit(api.url or "")
    if api.auth_string or address.hostname not in LOOPBACK:
        return {}
    if not (port_lock(address.port).exists() and is_held(port_lock(address.port))):
        return {}
    return {"api.auth_string": chosen_password() or stored_password()}


def bypass_proxies_on_loopback() -> None:
    """A proxy cannot reach this machine's loopback, and must not see a password."""
    if (proxies := getproxies()) and proxies.get("no") != "*":
        direct = [*filter(None, proxies.get("no", "").split(",")), *LOOPBACK, "0.0.0.0"]
        proxies["no"] = ",".join(dict.fromkeys(direct))
        # Any such variable hides the system's own proxy settings, so all are written.
        os.environ.update({f"{scheme}_proxy": value for scheme, value in proxies.items()})
