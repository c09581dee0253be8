"""Notes for the user about a data set that can be used as it is."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msmodels.batches import grouped
from msmodels.errors import some
from msmodels.imaging.samples import Sample
from msmodels.reading.labels.spellings import look_alikes

_SETS_NAMED = 20


def dataset_notes(samples: Sequence[Sample]) -> Iterator[str]:
    """Sentences for the report."""
    yield from _conversions(samples)
    yield from _mixtures(samples)
    yield from _duplicates(samples)
    yield from _classes(samples)


def _conversions(samples: Sequence[Sample]) -> Iterator[str]:
    converted: dict[str, dict[str, None]] = defaultdict(dict)
    for sample in samples:
        for note in sample.notes:
            converted[note][sample.source or sample.name] = None
    for note, names in converted.items():
        yield f"{note[0].upper()}{note[1:]}: {some(list(names), 3)}."


def _mixtures(samples: Sequence[Sample]) -> Iterator[str]:
    grey = [sample.name for sample in samples if sample.shape[-1] == 1]
    colour = [sample.name for sample in samples if sample.shape[-1] > 1]
    if grey and colour:
        yield (
            f"Grey images ({some(grey, 2)}) are mixed with colour ones ({some(colour, 2)}). Grey is "
            "repeated in every channel, unless the colour is only a faint tint, which is dropped."
        )
    spacings = {
        (sample.unit, *(f"{step:.3g}" for step in sample.spacing)) for sample in samples if sample.spacing
    }
    if len(spacings) > 1:
        yield f"The images have {len(spacings)} different pixel sizes, and are not resampled to one."


def _duplicates(samples: Sequence[Sample]) -> Iterator[str]:
    copies = grouped(samples, lambda sample: sample.digest)
    conflicts, repeats = [], []
    for same in (same for same in copies.values() if len(same) > 1):
        if len({sample.label for sample in same}) > 1:
            names = some([f"{sample.name} ({sample.label})" for sample in same])
            conflicts.append(f"Identical images have different labels: {names}.")
        elif len({sample.mask_digest for sample in same}) > 1:
            names = some([sample.name for sample in same])
            conflicts.append(f"Identical images have different masks: {names}.")
        else:
            repeats.append(f"These images are identical: {some([sample.name for sample in same])}.")
    sentences = conflicts + repeats
    yield from sentences[:_SETS_NAMED]
    if len(sentences) > _SETS_NAMED:
        yield f"There are {len(sentences) - _SETS_NAMED:,} more sets of identical images."


def _classes(samples: Sequence[Sample]) -> Iterator[str]:
    sizes = Counter(sample.label for sample in samples if sample.label is not None)
    if lone := sorted(label for label, size in sizes.items() if size == 1):
        yield f"A class with one image can be learned or tested, but not both: {some(lone)}."
    for alike in look_alikes(sizes):
        yield f"These classes look alike, and are kept apart unless you spell them alike: {some(alike)}."
