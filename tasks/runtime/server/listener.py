"""The socket on which each of our servers listens."""

import socket


def listen_on_loopback(port: int) -> socket.socket:
    """Connections queue on it from now on. With port 0, the system chooses a free one."""
    listener = socket.create_server(("127.0.0.1", port))
    # Connections inherit this. Without it, the body of an answer waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
