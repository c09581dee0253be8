"""The images that are being painted, and the folder that holds their strokes as ordinary masks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from msmodels.errors import InputError, some
from msmodels.imaging.large.lazy import LazyArray
from msmodels.imaging.limits import MAX_MASK_CLASSES
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import mapped
from msmodels.reading.finding.formats import stem
from msmodels.reading.finding.listing import Entry, is_clutter, list_images
from msmodels.reading.finding.name_matching import match_names
from msmodels.reading.finding.parts import with_parts
from msmodels.reading.images import open_entry
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.files import read_mask
from msmodels.reading.masks.painted import PAINTED_FILE, read_painted_classes, write_painted_classes
from msmodels.reading.masks.values import colour_value
from msmodels.reading.masks.writing import mask_suffix, write_mask
from msmodels.reading.settings import ImageReading
from msmodels.stacking.overlays import class_colours

MOST_PIXELS = 2**28
"""The strokes of the image on show lie in memory, at a byte a pixel."""

COLOURS = np.vstack([np.zeros(3, np.uint8), class_colours(MAX_MASK_CLASSES)])
"""RGB for each number in a mask."""

_SUFFIXES = (".png", ".tif")


class PaintFolder(Sequence[Picture]):
    """The images, which are read when asked for. One process at a time has the folder, until `close`.

    Strokes are uint8: 0 where nothing is painted, and otherwise one more than the position in ``classes``.
    """

    def __init__(self, images: Path, out: Path, reading: ImageReading) -> None:
        self.images, self.out, self.masks, self.reading = images, out, out / "masks", reading
        self.entries = with_parts(list_images(images, [self.masks], training=True), reading)
        self._stems = _mask_stems(self.entries)
        self._picture = lru_cache(2)(self._read_picture)
        self.classes = self._stored_classes()
        self.masks.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.masks / ".lock", thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"{out} is open in another window. Close that one first.") from None

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        return self._picture(index)

    def close(self) -> None:
        self._lock.release()

    def name_classes(self, names: Sequence[str]) -> None:
        """Rename the classes, and add any more."""
        names = [name.strip() for name in names]
        if not all(name and name.isprintable() for name in names):
            raise InputError("A class needs a name, on one line.")
        if twice := [name for name, count in Counter(map(str.casefold, names)).items() if count > 1]:
            raise InputError(f"Two classes cannot both be called {twice[0]}.")
        if len(names) > MAX_MASK_CLASSES:
            raise InputError(f"The limit is {MAX_MASK_CLASSES} classes.")
        write_painted_classes(self.masks / PAINTED_FILE, dict(enumerate(names, 1)))
        self.classes = names

    def numbers_for(self, names: Sequence[str]) -> np.ndarray:
        """The number that paints each of these classes. Those that are new are added."""
        known = {name.casefold() for name in self.classes}
        self.name_classes([*self.classes, *(name for name in names if name.strip().casefold() not in known)])
        numbers = {name.casefold(): number for number, name in enumerate(self.classes, 1)}
        return np.array([numbers[name.strip().casefold()] for name in names], np.uint8)

    def mask_file(self, index: int) -> Path | None:
        """The file of an image's strokes, if it has one."""
        return next(filter(Path.is_file, (self._path(index, suffix) for suffix in _SUFFIXES)), None)

    def read_strokes(self, index: int) -> np.ndarray:
        grid = self[index].pixels.shape[:-1]
        if (path := self.mask_file(index)) is None:
            return np.zeros(grid, np.uint8)
        mask = read_mask(path)
        if mask.positions.shape != grid:
            sizes = ("×".join(map(str, shape[::-1])) for shape in (mask.positions.shape, grid))
            raise InputError(
                "{} is {} but its image is {}. Give the --resolution and --pages that it was painted with, "
                "or move it away.".format(path, *sizes)
            )
        return mapped(np.array(mask.inventory.values, np.uint8).take, mask.positions, np.uint8)

    def write_strokes(self, index: int, strokes: np.ndarray, picture: Picture) -> None:
        """The file appears whole or not at all. It has the pixel size of the image's ``picture``."""
        values = tuple((number,) for number in range(1, MAX_MASK_CLASSES + 1))
        palette = tuple(colour_value(*colour) for colour in COLOURS.tolist())
        coding = MaskCoding(tuple(map(str, values)), values, (0,), palette=palette)
        like = replace(picture, origin=None)
        path = self.mask_file(index) or self._path(index, mask_suffix(coding, strokes.shape, like))
        by_strip: Any = LazyArray(strokes.shape, np.int8, lambda region: as_labels(strokes[region]))
        write_mask(path, by_strip if path.suffix == ".tif" else as_labels(strokes), coding, like)

    def _path(self, index: int, suffix: str) -> Path:
        return self.masks / f"{self._stems[index]}{suffix}"

    def _read_picture(self, index: int) -> Picture:
        picture = open_entry(entry := self.entries[index], self.reading)
        if (count := prod(picture.pixels.shape[:-1])) > MOST_PIXELS:
            raise InputError(
                f"{entry.title} has {count:,} pixels, and the limit for painting is {MOST_PIXELS:,}. Pass "
                "a lower --resolution, such as 1/4."
            )
        return picture

    def _stored_classes(self) -> list[str]:
        if (path := self.masks / PAINTED_FILE).is_file():
            names = read_painted_classes(path)
            return [names.get(number, f"class {number}") for number in range(1, max(names) + 1)]
        if self.masks.is_dir() and not all(is_clutter(each.name) for each in self.masks.iterdir()):
            raise InputError(
                f"{self.masks} holds files that `paint` did not write and will not replace. Choose another "
                "--out. To correct a copy of them, add --from-masks."
            )
        return []


def as_labels(strokes: np.ndarray) -> np.ndarray:
    """Positions in the classes, with −1 where nothing is painted."""
    return strokes.view(np.int8) - np.int8(1)


def _mask_stems(entries: Sequence[Entry]) -> list[str]:
    """Each image's path without its ending. Training must be able to pair that with the image again."""
    stems = ["".join([*entry.name.rpartition("/")[:2], stem(entry.name)]) for entry in entries]
    uses = Counter(map(str.casefold, stems))
    masks = [Entry(Path(own), f"{own}.png") for own in stems]
    pairs = match_names(list(entries), masks)
    unclear = [
        entry.name
        for entry, own, mask in zip(entries, stems, masks, strict=True)
        if uses[own.casefold()] > 1 or pairs.get(entry) != mask
    ]
    if unclear:
        raise InputError(f"The masks of {some(unclear)} could not be told apart by name. Rename the images.")
    return stems
