"""Arrays cached image by image, so that a batch computes only what is missing.

The arrays are in the store. Each call writes an index from its images' digests to their arrays' addresses. An
index's name holds the starts of its lowest and highest digest, so that most need not be opened, and its
checksum. Names are short because Windows limits a path to 260 characters.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from msmodels.atomic import replacing
from msmodels.home import home, private_folder
from msmodels.tasks.runtime.fingerprint import fingerprint, library_versions, own_source_digest
from msmodels.tasks.runtime.stacked_arrays import array_at, holder, put_arrays
from msmodels.tasks.runtime.store import Ref, mark_used, unless_present

_START = 8


def cached_by_image(
    settings: Any, digests: Sequence[str], compute: Callable[[list[int]], Iterable[np.ndarray]]
) -> list[np.ndarray]:
    """One array for each image digest: from the cache where it is there, and else from ``compute``.

    ``compute`` gets the positions of the missing images and returns their arrays. It must depend on nothing
    but those images, ``settings`` and the code of msmodels.
    """
    folder = home() / "images" / fingerprint([own_source_digest(), library_versions(), settings])[:32]
    is_intact = cache(Ref.is_intact)
    found = {digest: array_at(at) for digest, at in _listed(folder, set(digests)) if is_intact(holder(at))}
    if missing := {digest: position for position, digest in enumerate(digests) if digest not in found}:
        arrays = list(compute(list(missing.values())))
        found.update(zip(missing, arrays, strict=True))
        index = json.dumps(dict(zip(missing, put_arrays(arrays), strict=True))).encode()
        path = private_folder(folder) / f"{min(missing)[:_START]}_{max(missing)[:_START]}_{_checksum(index)}"
        with unless_present(path.exists), replacing(path) as partial:
            partial.write_bytes(index)
    return [found[digest] for digest in digests]


def _listed(folder: Path, digests: set[str]) -> Iterator[tuple[str, str]]:
    """Those of the digests that an undamaged index lists, each with its address."""
    first, last = min(digests)[:_START], max(digests)[:_START]
    for path in folder.glob("*_*_*"):
        lowest, highest, checksum = path.name.split("_", 2)
        if lowest <= last and first <= highest:
            with suppress(FileNotFoundError):
                mark_used(path)
                if _checksum(index := path.read_bytes()) == checksum:
                    yield from (entry for entry in json.loads(index).items() if entry[0] in digests)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
