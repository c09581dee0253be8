"""Receiving a request's file, within the limits."""

import asyncio
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from pathlib import Path, PureWindowsPath

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

SECONDS_WITHOUT_DATA = 30

_LONGEST_NAME_BYTES = 200
_HOW_TO_POST = "Send the image file itself as the body, as curl does with --data-binary @FILE."


class Folders:
    """Temporary folders below ``root``. They are used again, since deleting one can take milliseconds."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._free: list[Path] = []

    @contextmanager
    def lend(self) -> Iterator[Path]:
        """A folder that holds no files, and may not exist yet. Its files are deleted after the block."""
        folder = self._free.pop() if self._free else self._root / uuid.uuid4().hex
        try:
            yield folder
        finally:
            with suppress(OSError):  # A folder that cannot be emptied is not lent again.
                for parent, _, names in os.walk(folder):
                    for name in names:
                        Path(parent, name).unlink()
                self._free.append(folder)


@dataclass(frozen=True)
class Upload:
    """A posted file, which has a ``folder`` to itself.

    ``name`` is what the client calls it, and ``part`` says which of its images is meant.
    """

    folder: Path
    name: str
    part: str | None = None

    @cached_property
    def path(self) -> Path:
        """The name keeps its ending, by which some formats are known, and loses any folders."""
        return self.folder / "upload" / PureWindowsPath(self.name).name

    @property
    def results(self) -> Path:
        return self.folder / "results"


async def receive(request: Request, upload: Upload, megabytes: float) -> None:
    """Write the request's body to the upload's path, or else raise the refusal."""
    _check_name(upload.name)
    if request.headers.get("content-type", "").lower().startswith(("multipart/", "application/json")):
        raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, f"The body is a form or JSON. {_HOW_TO_POST}")
    _check_size(int(request.headers.get("content-length", 0)), megabytes)
    try:
        upload.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        size = await _save_body(request, upload.path, megabytes)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, "The rest of the body did not arrive.") from None
    except OSError as error:
        reason = f"The file cannot be stored in the server's temporary folder: {error.strerror}."
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, reason) from None
    if not size:
        raise HTTPException(HTTPStatus.BAD_REQUEST, f"The body is empty. {_HOW_TO_POST}")


async def _save_body(request: Request, path: Path, megabytes: float) -> int:
    """Returns its size. An upload that stalls is given up, since it holds a place in the queue."""
    clock = asyncio.get_running_loop().time
    with path.open("wb") as file:
        async with asyncio.timeout(SECONDS_WITHOUT_DATA) as deadline:
            async for chunk in request.stream():
                _check_size(file.tell() + len(chunk), megabytes)
                file.write(chunk)
                deadline.reschedule(clock() + SECONDS_WITHOUT_DATA)
        return file.tell()


def _check_name(name: str) -> None:
    last = PureWindowsPath(name).name
    if last in ("", "..") or "\0" in last or len(last.encode()) > _LONGEST_NAME_BYTES:
        reason = f"The name must end in a file's name, of at most {_LONGEST_NAME_BYTES} bytes."
        raise HTTPException(HTTPStatus.BAD_REQUEST, reason)


def _check_size(size: int, megabytes: float) -> None:
    if size > megabytes * 1e6:
        reason = f"The file is larger than the limit of {megabytes:g} MB, which --max-megabytes sets."
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
