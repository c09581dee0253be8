"""Results remembered image by image, so that a batch computes only what is missing."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msmodels.errors import InputError
from msmodels.model_file.archive import read_archive, write_archive
from msmodels.tasks.fingerprint import code_digest, fingerprint
from msmodels.tasks.store import home, mark_used

Result = TypeVar("Result")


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
        # The archive's checksums turn a truncated or altered file into an error, and so into a miss.
        with suppress(FileNotFoundError, InputError):
            mark_used(folder / f"{digest}.npz")
            results[digest] = read_archive(folder / f"{digest}.npz", max_bytes=math.inf)
    missing = {digest: position for position, digest in enumerate(digests) if digest not in results}
    if missing:
        for digest, result in zip(missing, compute(list(missing.values())), strict=True):
            write_archive(result, folder / f"{digest}.npz")
            results[digest] = result
    return [results[digest] for digest in digests]
