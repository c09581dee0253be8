"""Keeps web pages of other sites away from our server. They can reach loopback through the user's browser."""

import re
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# An SSH tunnel may have any port.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class SameOriginOnly:
    """Refuses a request or a WebSocket whose Host is not loopback, or whose Origin is not that host."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            refusal = PlainTextResponse("This server answers only its own pages, at 127.0.0.1.", 403)
            await refusal(scope, receive, send)


def _is_own(headers: Headers) -> bool:
    host = ",".join(headers.getlist("host"))
    return bool(_OWN_HOST.fullmatch(host)) and set(headers.getlist("origin")) <= {f"http://{host}"}
