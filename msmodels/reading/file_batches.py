"""Batches of consecutive files, so that small ones share the overhead of a thread and of being stored."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msmodels.reading.listing import Entry

_RUN_BYTES = 2**19
_RUN_FILES = 64


def runs(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Consecutive entries of about `_RUN_BYTES` on disk, or `_RUN_FILES` if they are tiny.

    Whether a batch ends with a file depends on that file alone, so adding one leaves the others cached.
    """
    start = 0
    for end, entry in enumerate(entries, 1):
        chance = int.from_bytes(hashlib.sha256(entry.name.encode()).digest()[:4]) / 2**32
        if end == len(entries) or chance < max(file_size(entry) / _RUN_BYTES, 1 / _RUN_FILES):
            yield entries[start:end]
            start = end


def file_size(entry: Entry) -> int:
    """In bytes. It is 0 for a row of an IDX file, and for a file that cannot be opened."""
    with suppress(OSError):
        return entry.path.stat().st_size if entry.index is None else 0
    return 0
