"""Reading a whole data set: every file is tried, and every problem is reported together."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Generic, NamedTuple, cast

import numpy as np

from msmodels.batches import batched
from msmodels.errors import InputError, collecting, naming, some
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.groups import linked_groups
from msmodels.imaging.large.lazy import LazyArray, is_lazy
from msmodels.imaging.large.windows import corner_window, labelled_windows, within_budget
from msmodels.imaging.nodata.missing import trimmed
from msmodels.imaging.pixels import mapped
from msmodels.imaging.samples import Kept, Sample, check_agreement, source_copy_groups
from msmodels.reading.dataset_notes import dataset_notes
from msmodels.reading.finding.formats import naming_file, printable
from msmodels.reading.finding.listing import Entry, Listing, file_size
from msmodels.reading.images import Picture, as_in_training, canonical, loaded, open_entry, read_entry
from msmodels.reading.images.display import TURNED
from msmodels.reading.masks.cache import MaskCache
from msmodels.reading.masks.coding import UNLABELLED, MaskCoding
from msmodels.reading.masks.files import RawMask, fitted_to, value_counts
from msmodels.reading.masks.inference import background_value, infer_mask_coding
from msmodels.reading.masks.numbered import object_numbers
from msmodels.reading.masks.values import Value, in_order, spell
from msmodels.reading.outlines.classes import drawn_mask, named
from msmodels.reading.outlines.drawing import DrawnMask
from msmodels.reading.outlines.outline import Drawing
from msmodels.reading.settings import ImageReading, LabelReading, MaskReading
from msmodels.scale_space.boxes import extent, within
from msmodels.threads import thread_imap

WINDOWED = "too large to read whole, so only its labelled parts and their surroundings are used"
SAMPLED = "too large to read whole, so a random choice of its labelled parts is used, with each class in turn"
RESAMPLED = "mask resampled to its image's size"
ALL_BACKGROUND = "no mask, so all background"

Keep = Callable[[list[np.ndarray]], Sequence[Any]]
"""Some arrays, to what is kept of each."""

_HELD_BYTES = 2**22
_RUN_BYTES = 2**19
_RUN_FILES = 64


class MaskValue(NamedTuple):
    """A value in the masks, its share of all their pixels, and the class that it was read as."""

    value: str
    share: float
    read_as: str


class Skipped(NamedTuple):
    name: str
    problem: str


@dataclass(frozen=True)
class Dataset(Generic[Kept]):
    """Images with their labels or masks, and everything that a user should be told about how they were read.

    Attributes
    ----------
    samples : tuple of Sample
        One for each image or tile, in the order of all the lists below.
    coding : MaskCoding or None
        If there are masks, its ``classes`` names each of their numbers.
    skipped : tuple
        The ``name`` and ``problem`` of each file that ``skip_unreadable`` left out.
    notes : tuple of str
        What was converted or passed over.
    """

    samples: tuple[Sample[Kept], ...]
    coding: MaskCoding | None = None
    mask_values: tuple[MaskValue, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def images(self) -> list[Kept]:
        """The images as bare arrays."""
        return [sample.pixels for sample in self.samples]

    @property
    def pictures(self: "Dataset[Any]") -> list[Picture]:
        """The images with their pixel sizes and channel names, which a model fitted on them then knows."""
        return [one.summary.picture(one.pixels, one.spacing) for one in self.samples]

    @property
    def names(self) -> list[str]:
        """Each image's path within the data set."""
        return [sample.name for sample in self.samples]

    @property
    def labels(self) -> list[str | None]:
        """Each image's class."""
        return [sample.label for sample in self.samples]

    @property
    def masks(self: "Dataset[Any]") -> list[np.ndarray | None]:
        """Positions in ``coding.classes`` or objects' numbers, with -1 where a pixel is not labelled."""
        masks = (sample.mask for sample in self.samples)
        return [None if own is None else own.astype(np.promote_types(own.dtype, np.int16)) for own in masks]

    @cached_property
    def groups(self) -> list[str]:
        """Each image's group, to keep on one side of a split. Copies and the tiles of an image share one."""
        originals = source_copy_groups(self.samples)
        given = [sample.group or sample.name for sample in self.samples]
        copies = [originals[sample.source or sample.name] for sample in self.samples]
        ties = given, copies, [sample.digest for sample in self.samples]
        first: dict[int, str] = {}
        numbers = linked_groups(*(np.array(column, object) for column in ties))
        return [first.setdefault(number, name) for number, name in zip(numbers, given, strict=True)]

    def __repr__(self) -> str:
        if self.coding:
            classes = [f"{number}: {name}" for number, name in enumerate(self.coding.classes)]
        else:
            classes = sorted(set(map(str, self.labels)))
        size = f"{len(self.samples):,} images in {len(set(self.groups)):,} groups"
        return "\n".join([f"Dataset({size}, with the classes {some(classes, 12)})", *self.notes])


def read_dataset(
    entries: Sequence[Entry],
    reading: ImageReading,
    *,
    coding: MaskCoding | None = None,
    expected: InputSpec | None = None,
    keep: Keep = list,
) -> Dataset:
    """Decode ``entries``, with their masks if ``reading`` is a `MaskReading`.

    Pass a model's ``coding`` to read test masks as its training masks were read, and what it
    has ``expected`` to check each image against that. Otherwise they must agree with each other. Arrays
    go through ``keep`` a few megabytes at a time, on a worker thread; one that
    stores them keeps memory bounded.
    """
    problems: list[str] = []
    masks = MaskCache(len(entries))
    if isinstance(reading, MaskReading):
        try:
            coding = infer_mask_coding(entries, reading, masks, coding)
        except InputError as error:
            # The images are still read, so that their problems are reported too.
            problems += error.problems
            coding = None
    reader = _Reader(
        reading, coding, expected, masks, (lambda arrays: [None] * len(arrays)) if problems else keep
    )

    samples: list[Sample] = []
    skipped: list[Skipped] = []
    pixels: Counter[Value] = Counter()
    # Rows of an IDX file are already in memory, and threads would only contend.
    n_jobs = 1 if entries and entries[0].index is not None else None
    outcomes = chain.from_iterable(thread_imap(reader.read_run, _runs(entries), n_jobs))
    for entry, outcome in zip(entries, outcomes, strict=True):
        samples += outcome.samples
        pixels.update(outcome.mask_pixels)
        if not reading.skip_unreadable:
            problems += outcome.problems
        elif outcome.problems:
            skipped.append(Skipped(entry.name, " ".join(outcome.problems)))
    if not samples and not problems:
        problems += [each.problem for each in skipped] or ["There are no images."]
    if expected is None:
        with collecting(problems):
            check_agreement(samples)
    if problems:
        raise InputError(*dict.fromkeys(problems))

    notes = [*(entries.notes if isinstance(entries, Listing) else ()), *dataset_notes(samples)]
    if coding and (new := [value for value in pixels if not coding.knows(value)]):
        notes.append(
            f"The masks hold values that the model does not know, which are not scored: {spell(new)}."
        )
    values = _mask_values(pixels, coding) if coding else ()
    return Dataset(tuple(samples), coding, values, tuple(skipped), tuple(notes))


def _runs(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Consecutive entries of about `_RUN_BYTES` on disk, or `_RUN_FILES` if they are tiny.

    Small files then share the overhead of a thread and of being stored.
    Whether a batch ends with a file depends on that file alone, so adding one leaves the others cached.
    """
    start = 0
    for end, entry in enumerate(entries, 1):
        chance = int.from_bytes(hashlib.sha256(entry.name.encode()).digest()[:4]) / 2**32
        if end == len(entries) or chance < max(file_size(entry) / _RUN_BYTES, 1 / _RUN_FILES):
            yield entries[start:end]
            start = end


@dataclass(frozen=True)
class _Outcome:
    samples: Sequence[Sample] = ()
    mask_pixels: Counter[Value] | None = None
    problems: Sequence[str] = ()

    @property
    def arrays(self) -> list[np.ndarray]:
        return [array for one in self.samples for array in (one.pixels, one.mask) if array is not None]

    def holding(self, kept: Iterator[Any]) -> "_Outcome":
        """The same with the next of ``kept`` in the place of each of its `arrays`."""
        samples = [
            replace(one, pixels=next(kept), mask=None if one.mask is None else next(kept))
            for one in self.samples
        ]
        return _Outcome(samples, self.mask_pixels, self.problems)


@dataclass(frozen=True)
class _Reader:
    reading: ImageReading
    coding: MaskCoding | None
    expected: InputSpec | None
    masks: MaskCache
    keep: Keep

    def read_run(self, run: Sequence[Entry]) -> list[_Outcome]:
        outcomes = []
        for held in batched(map(self.read, run), lambda one: sum(a.nbytes for a in one.arrays) / _HELD_BYTES):
            kept = iter(self.keep([array for outcome in held for array in outcome.arrays]))
            outcomes += [outcome.holding(kept) for outcome in held]
            held.clear()  # Or a large image would stay in memory while the next is read.
        return outcomes

    def read(self, entry: Entry) -> _Outcome:
        problems: list[str] = []
        with collecting(problems):
            picture = self._picture(entry)
        with collecting(problems):
            mask = self.masks.read(entry) if entry.mask else None
            if not problems:
                return self._labelled(entry, picture, mask)
        return _Outcome(problems=problems)

    def _picture(self, entry: Entry) -> Picture:
        read = open_entry if isinstance(self.reading, MaskReading) else read_entry
        if (expected := self.expected) is None:
            return read(entry, self.reading)
        picture = read(entry, as_in_training(self.reading, expected), expected.pages)
        return picture if is_lazy(picture.pixels) else self._conformed(entry, picture)

    def _conformed(self, entry: Entry, picture: Picture) -> Picture:
        if (expected := self.expected) is None:
            return picture
        if isinstance(self.reading, LabelReading) and self.reading.tile:
            expected = replace(expected, labelled="tiles")
        with naming(entry.title if entry.index is None else entry.name):
            return expected.conform(picture)

    def _labelled(self, entry: Entry, picture: Picture, mask: RawMask | Drawing | None) -> _Outcome:
        coding, grid = self.coding, picture.pixels.shape[:-1]
        if isinstance(mask, RawMask) and (fitted := fitted_to(mask.positions, grid)) is None:
            raise InputError(_mismatch(entry, picture, mask.positions.shape))
        if coding is None and is_lazy(picture.pixels):  # The masks have a problem, which is being reported.
            return _Outcome()
        if coding is None:
            return _Outcome(list(_sample(entry, picture).tiles(getattr(self.reading, "tile", None))))
        values: Sequence[Value]
        positions: Any
        if isinstance(mask, Drawing):
            with naming(entry.mask):
                drawing = named(mask, cast(MaskReading, self.reading))
                positions, values = drawn_mask(drawing, coding, grid, picture.downsample)
            notes = mask.notes
        elif mask and fitted is not None:
            positions, values = fitted, coding.translate(mask.inventory)
            notes = mask.notes + (() if fitted is mask.positions else (RESAMPLED,))
        else:
            positions, values = np.broadcast_to(np.uint8(0), grid), (background_value(coding),)
            notes = (ALL_BACKGROUND,)
        picture = replace(picture, notes=picture.notes + notes)
        classes = np.array(list(map(coding.label, values)), np.int8)
        if is_lazy(picture.pixels):
            return self._windows(entry, picture, positions, values, classes)
        positions = np.asarray(positions)
        if self.expected is None or picture.content:
            picture, box = trimmed(picture, mapped(classes.take, positions, np.int8))
            positions = positions[box]
        return self._masked(entry, picture, positions, values, classes)

    def _windows(
        self, entry: Entry, picture: Picture, positions: Any, values: Sequence[Value], classes: np.ndarray
    ) -> _Outcome:
        """A sample for each labelled part of a large image. No other part is read."""
        labels = LazyArray(positions.shape, np.int8, lambda region: classes[positions[region]])
        drawn = positions.boxes() if isinstance(positions, DrawnMask) else None
        every = labelled_windows(labels, drawn, int(classes[0]))
        chosen = within_budget(every)
        group = entry.group or printable(entry.path.absolute())
        notes = (*picture.notes, WINDOWED if len(chosen) == len(every) else SAMPLED)
        samples: list[Sample] = []
        pixels: Counter[Value] = Counter()
        for core, region, _ in chosen or [corner_window(positions.shape)]:
            part = replace(
                entry, name=f"{entry.name}#{','.join(str(side.start) for side in core)}", group=group
            )
            with naming_file(entry.path):
                window = replace(canonical(loaded(picture, region)), notes=notes, is_window=True)
            outside = np.ones(extent(region), bool)
            outside[within(core, region)] = (
                False if window.nodata is None else window.nodata[within(core, region)]
            )
            window = replace(self._conformed(entry, window), nodata=outside)
            outcome = self._masked(part, window, positions[region], values, classes)
            samples += outcome.samples
            pixels.update(outcome.mask_pixels)
        return _Outcome(samples, pixels)

    def _masked(
        self,
        entry: Entry,
        picture: Picture,
        positions: np.ndarray,
        values: Sequence[Value],
        classes: np.ndarray,
    ) -> _Outcome:
        """``positions`` index the mask's ``values``, and the ``classes`` that those stand for."""
        assert self.coding is not None
        numbered = isinstance(self.reading, MaskReading) and self.reading.instances
        labels = object_numbers(positions, classes) if numbered else mapped(classes.take, positions, np.int8)
        if picture.nodata is not None:
            labels[picture.nodata] = UNLABELLED
            positions = positions[~picture.nodata]
        value_pixels: Counter[Value] = Counter()
        class_pixels = [0] * len(self.coding.classes)
        for position, count in zip(*(each.tolist() for each in value_counts(positions)), strict=True):
            value_pixels[values[position]] += count
            if classes[position] != UNLABELLED:
                class_pixels[classes[position]] += count
        sample = _sample(entry, picture).with_mask(labels, class_pixels)
        return _Outcome([replace(sample, mask_path=entry.mask)], value_pixels)


def _sample(entry: Entry, picture: Picture) -> Sample[np.ndarray]:
    return Sample.of(picture, entry.name, path=entry.path, label=entry.label, group=entry.group)


def _mask_values(pixels: Counter[Value], coding: MaskCoding) -> tuple[MaskValue, ...]:
    """Each value's share and meaning. The values that a class takes as the rest share one row."""
    total = pixels.total()
    rest = {value for value in pixels if coding.label(value) == coding.rest}
    rows = []
    for value in in_order(pixels.keys() - rest):
        label = coding.label(value)
        unlabelled = "not labelled" if coding.knows(value) else "new, so not scored"
        meaning = unlabelled if label == UNLABELLED else coding.classes[label]
        rows.append(MaskValue(str(value), pixels[value] / total, meaning))
    if rest and coding.rest is not None:
        share = sum(pixels[value] for value in rest) / total
        rows.append(MaskValue(spell(rest), share, coding.classes[coding.rest]))
    return tuple(rows)


def _mismatch(entry: Entry, picture: Picture, mask_shape: tuple[int, ...]) -> str:
    mask_size, size = ("×".join(map(str, shape[::-1])) for shape in (mask_shape, picture.pixels.shape[:-1]))
    turned = f" once {TURNED}" if TURNED in picture.notes else ""
    stacked = len(mask_shape) == 3 and mask_shape == np.moveaxis(picture.pixels, -1, 0).shape
    hint = " If the image's channels are really depth, pass --pages depth." if stacked else ""
    sizes = f"{entry.mask} is {mask_size} but {entry.path} is {size}{turned}"
    return f"{sizes}, so the mask cannot belong to it.{hint}"
