"""The images of a prediction: the names of their files, and their batches."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from msmodels.reading.finding.listing import Entry, display_name, file_size

BATCH_BYTES = 2**24
BATCH_FILES = 1024

_LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class Input:
    """An image, the NAME of the files that are written for it, and whether it is in the sample for drift."""

    entry: Entry
    name: str
    sampled: bool = False

    @property
    def path(self) -> str:
        return self.entry.title


def named_inputs(entries: Sequence[Entry], sample_size: int) -> list[Input]:
    """Name the inputs, and mark at most ``sample_size`` of them, evenly spread, for the drift check."""
    sample = range(0, len(entries), math.ceil(len(entries) / sample_size)) if sample_size else ()
    named = enumerate(zip(entries, _output_names(entries), strict=True))
    return [Input(entry, name, position in sample) for position, (entry, name) in named]


def _output_names(entries: Sequence[Entry]) -> list[str]:
    """Each file's stem. Those that would collide on some file system gain their folders and endings."""
    stems = [_stem(entry.name) + ("" if entry.index is None else f"-{entry.index}") for entry in entries]
    uses = Counter(_folded(stem) for stem in stems)
    taken = {stem for stem, count in uses.items() if count == 1}
    names = []
    for entry, stem in zip(entries, stems, strict=True):
        name = stem
        if uses[_folded(stem)] > 1:
            base = re.sub(r"[/.]", "_", entry.name).encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore")
            name = next(
                name
                for n in range(len(entries) + 1)
                if _folded(name := base + f"-{n + 1}" * bool(n)) not in taken
            )
            taken.add(_folded(name))
        names.append(name)
    return names


def _stem(name: str) -> str:
    return re.sub(
        r"(?<=.)(\.nii\.gz|\.ome\.zarr|\.[^.]+)$", "", PurePosixPath(name).name, flags=re.IGNORECASE
    )


def _folded(name: str) -> str:
    return display_name(name).casefold()


def batches(inputs: Sequence[Input]) -> Iterator[list[Input]]:
    """A large file is a batch of its own, so that it gets every core and shares memory with no other."""
    batch: list[Input] = []
    total = 0
    for each in inputs:
        size = BATCH_BYTES + 1 if each.entry.is_large else file_size(each.entry)
        if batch and (total + size > BATCH_BYTES or len(batch) == BATCH_FILES):
            yield batch
            batch, total = [], 0
        batch.append(each)
        total += size
    yield batch
