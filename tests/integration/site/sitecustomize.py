"""Loaded by every Python process that an integration test starts, and by their children.

It logs each address that the process uses, and refuses any beyond loopback. If the tripwire file names a
stage and a signal, the first process to store a file in that stage removes it and sends itself the signal.
"""

import ipaddress
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

ADDRESSES = Path(os.environ["TEST_ADDRESSES"])
TRIPWIRE = Path(os.environ["TEST_TRIPWIRE"]) if "TEST_TRIPWIRE" in os.environ else None


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def use(host):
    host = host.decode() if isinstance(host, bytes) else host
    with ADDRESSES.open("a") as log:
        print("loopback" if is_loopback(host) else "outside", host, *sys.argv[:2], file=log)
    if not is_loopback(host):
        raise PermissionError(f"The tests allow no use of the address {host!r}.")


def trip():
    run = sys.modules["prefect.context"].TaskRunContext.get()
    with suppress(FileNotFoundError):
        name, stage = TRIPWIRE.read_text().split(" ", 1)
        if run and stage in ("any", run.task.name):
            TRIPWIRE.unlink()
            os.kill(os.getpid(), signal.Signals[name])


def audit(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        use(arguments[1][0])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        use(arguments[0])
    elif event == "os.rename" and TRIPWIRE and "msmodels.tasks.runtime.task" in sys.modules:
        trip()


sys.addaudithook(audit)
# A shell's background job, as a test run may be, inherits the order to ignore Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
