"""Results remembered image by image, so that a batch computes only what is missing.

A file is a checksum, a line of JSON and the bytes of the arrays. Opening a zip archive instead would take
as long as describing a small image.
"""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from msmodels.atomic import replacing
from msmodels.home import home
from msmodels.model_file.records import flatten, rebuild
from msmodels.tasks.fingerprint import code_digest, fingerprint
from msmodels.tasks.store import mark_used

Result = TypeVar("Result")

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def remembered(
    settings: Any, digests: Sequence[str], compute: Callable[[list[int]], Sequence[Result]]
) -> list[Result]:
    """One result for each image digest: from the cache where it is there, and else from ``compute``.

    ``compute`` gets the positions of the missing images and returns their results, as arrays, JSON values
    or records. It must depend on nothing but those images and ``settings``.
    """
    folder = home() / "images" / fingerprint([code_digest(compute.__module__), settings])
    results: dict[str, Result] = {}
    for digest in digests:
        with suppress(FileNotFoundError, _DamagedError):
            results[digest] = _read(folder / digest)
    missing = {digest: position for position, digest in enumerate(digests) if digest not in results}
    if missing:
        for digest, result in zip(missing, compute(list(missing.values())), strict=True):
            _write(result, folder / digest)
            results[digest] = result
    return [results[digest] for digest in digests]


class _DamagedError(Exception):
    pass


def _write(result: Any, path: Path) -> None:
    arrays: list[np.ndarray] = []
    header = json.dumps([flatten(result, arrays), [(array.dtype.str, array.shape) for array in arrays]])
    body = b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays)])
    with replacing(path) as partial:
        partial.write_bytes(hashlib.sha256(body).digest() + body)


def _read(path: Path) -> Any:
    mark_used(path)
    with path.open("rb") as stream:
        checksum, body = stream.read(_CHECKSUM_BYTES), stream.read()
    if hashlib.sha256(body).digest() != checksum:
        raise _DamagedError
    start = body.index(b"\n") + 1
    content, layouts = json.loads(body[:start])
    arrays = []
    for dtype, shape in layouts:
        arrays.append(np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape).copy())
        start += arrays[-1].nbytes
    return rebuild(content, arrays.__getitem__)
