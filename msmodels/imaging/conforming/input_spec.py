"""What a model knows of its input, and the one place where a new image is checked against that."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, Literal

import cv2
import numpy as np

from msmodels.errors import InputError, collecting, some
from msmodels.imaging.conforming.channels import Channels
from msmodels.imaging.conforming.own_scale import on_own_scale
from msmodels.imaging.conforming.value_range import Levels, ValueRange, on_another_scale, with_bit_depth
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.large.overview import converted_by_overview
from msmodels.imaging.lengths import MICROMETRES
from msmodels.imaging.nodata.missing import missing_outside_region, without_blank
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels
from msmodels.model_file.records import record

Labelled = Literal["image", "tiles", "pixels"]
"""What a model gives a label to."""

SAME_UNIT = ""
"""The unit of a spacing that is given as bare numbers: whichever the training images had."""
SIZE_TOLERANCE = 1.25
LARGEST_MAGNIFICATION = 16
_PIXEL_SIZE_SPREAD = 1.5
_SIZE_MARGIN = 1.5


@dataclass(frozen=True)
class ImageSummary:
    """All that an `InputSpec` needs of one training image."""

    grid: tuple[int, ...]
    channels: Channels
    levels: Levels
    pixel_size: float | None
    unit: str | None
    full_range: bool
    bit_depth: int | None
    relative: bool = False
    resolution: str | None = None
    chosen_channels: Sequence[str] = ()
    is_window: bool = False

    @classmethod
    def of(cls, picture: Picture) -> "ImageSummary":
        return cls(
            picture.pixels.shape[:-1],
            Channels.of(picture),
            Levels.for_training(picture.pixels),
            _pixel_size(picture),
            picture.unit,
            picture.full_range,
            picture.bit_depth,
            picture.relative,
            picture.resolution,
            picture.chosen_channels,
            picture.is_window,
        )

    def picture(self, pixels: np.ndarray, spacing: Sequence[float] | None) -> Picture:
        """The image that this describes."""
        names = self.channels.names if any(self.channels.names) or not self.channels.colour else None
        steps = None if spacing is None else tuple(spacing)
        return replace(
            Picture(pixels, steps, self.unit, (), names, self.full_range, self.bit_depth),
            relative=self.relative,
            resolution=self.resolution,
            chosen_channels=tuple(self.chosen_channels),
            is_window=self.is_window,
        )

    def as_text(self) -> str:
        grid, channels, *others = vars(self).values()
        return json.dumps([grid, channels.names, channels.colour, *others])

    @classmethod
    def from_text(cls, text: str) -> "ImageSummary":
        grid, names, colour, levels, *others = json.loads(text)
        return cls(tuple(grid), Channels(tuple(names), colour), Levels(*levels), *others)


@record("input.spec")
@dataclass(frozen=True)
class InputSpec:
    """The axes, channels, range of values, pixel size and size of a model's training images."""

    labelled: Labelled
    ndim: int
    channels: Channels
    values: ValueRange
    pixel_size: float | None = None
    unit: str = SAME_UNIT
    sides: tuple[float, float] | None = None
    """The least and the greatest of the images' sizes, each as the side of a square of its area."""
    bit_depth: int | None = None
    enlargement: float = 2.0
    """How much larger than the training images a classifier recognises an image."""
    relative: bool = False
    """Whether each image is scaled by its own brightness."""
    resolution: str | None = None
    chosen_channels: tuple[str, ...] = ()
    """As in `Picture`. New files are read in the same way."""
    skips_blank: bool = False
    """Whether a blank border or corner counts as missing, if pixels are labelled. Format 1 learned them."""

    @classmethod
    def fit(
        cls, images: Sequence[ImageSummary], names: Sequence[str], labelled: Labelled, *, part: bool = False
    ) -> "InputSpec":
        """What the images have in common. It names those that do not agree with the others.

        ``part`` marks a subset of a checked set. Its brightness is not checked again, since it may have gaps.
        """
        problems: list[str] = []
        flat = [name for image, name in zip(images, names, strict=True) if len(image.grid) == 2]
        if 0 < len(flat) < len(images):
            volumes = sorted(set(names) - set(flat))
            problems.append(
                f"The images differ in their axes (flat: {some(flat, 3)}; volumes: {some(volumes, 3)})."
            )
        levels = [image.levels for image in images]
        odd, reason = on_another_scale(levels, [image.full_range for image in images])
        if len({image.relative for image in images}) > 1:
            own = [name for image, name in zip(images, names, strict=True) if image.relative]
            problems.append(
                f"Some images ({some(own, 3)}) seem to have no fixed scale of brightness, as in MRI, and the "
                "others to have one. Pass --brightness relative or --brightness absolute."
            )
        elif odd and not part:
            problems.append(f"Some images ({some([names[at] for at in odd], 3)}) {reason}")
        units = {image.unit for image in images if image.pixel_size}
        unit = "µm" if len(units) > 1 else next(iter(units), None) or SAME_UNIT
        sizes = {
            name: _converted(image.pixel_size, image.unit, unit)
            for image, name in zip(images, names, strict=True)
            if image.pixel_size
        }
        agreed = bool(sizes) and max(sizes.values()) <= _PIXEL_SIZE_SPREAD * min(sizes.values())
        if unit and not agreed:
            extremes = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
            ends = (f"{sizes[name]:.4g} {unit} in {name}" for name in extremes)
            problems.append(
                f"The images differ in their pixel size ({', and '.join(ends)}). Resample them to one, or "
                "give the true one with --pixel-size. To train on all as they are, pass --pixel-size none."
            )
        with collecting(problems):
            blank = [each.top <= each.floor or each.two_level for each in levels]
            channels = Channels.common([image.channels for image in images], names, blank)
        if problems:
            raise InputError(*problems)
        sides = [_side(image.grid) for image in images]
        return cls(
            labelled,
            len(images[0].grid),
            channels,
            ValueRange.fit(levels),
            float(median(sizes.values())) if agreed and len(sizes) == len(images) else None,
            unit,
            None if labelled == "tiles" else (min(sides), max(sides)),
            max(image.bit_depth or 0 for image in images) or None,
            relative=images[0].relative,
            resolution=images[0].resolution,
            chosen_channels=tuple(images[0].chosen_channels),
            skips_blank=True,
        )

    @property
    def pages(self) -> Literal["depth", "channels"] | None:
        """What the pages of a file must be, if it does not say."""
        return "depth" if self.ndim == 3 else None if self.channels.colour else "channels"

    def conform(self, image: Any) -> Picture:
        """An array or a `Picture` as the model takes it, or an `InputError` that says how it differs.

        It converts only where the answer is certain: it orders channels by name, undoes a cast to another
        type, and resamples an image for a classifier if both pixel sizes are known.
        """
        picture = as_picture(image, volume=self.ndim == 3, channels=len(self.channels.names))
        if self.skips_blank and self.labelled == "pixels":
            picture = without_blank(picture)
        if is_lazy(picture.pixels):
            for_overview = replace(self, labelled="pixels", skips_blank=False)
            converted = converted_by_overview(for_overview.conform, replace(picture, region=None))
            picture = replace(converted, region=picture.region)
        else:
            picture = self._converted(picture)
        return missing_outside_region(picture)

    def _converted(self, picture: Picture) -> Picture:
        if picture.pixels.ndim - 1 != self.ndim:
            kinds = ("a volume", "flat images") if self.ndim == 2 else ("flat", "volumes")
            raise InputError("The image is {}, but the model was trained on {}.".format(*kinds))
        picture = self._with_channels(picture)
        picture = on_own_scale(picture) if self.relative else replace(picture, relative=False)
        if self.bit_depth and picture.pixels.dtype == np.uint16 and picture.pixels.max() < 2**self.bit_depth:
            picture = with_bit_depth(picture, self.bit_depth)
        elif picture.bit_depth and not self.bit_depth:
            picture = replace(picture, pixels=self.values.in_training_depth(picture.pixels), bit_depth=None)
        picture = replace(picture, pixels=self.values.conform(picture.pixels, picture.full_range))
        factor = self.magnification(picture) or 1.0
        if self.labelled == "image":
            self._check_size(picture.pixels.shape[:2], factor)
        if self.labelled == "pixels" or self.resampling(picture) == 1:
            return picture
        return _resampled(picture, 1 / factor)

    def resampling(self, picture: Picture) -> float:
        """The `magnification` that a classifier undoes: 1 if it is unknown or slight."""
        factor = self.magnification(picture) or 1.0
        return 1.0 if 1 / SIZE_TOLERANCE <= factor <= SIZE_TOLERANCE else factor

    def magnification(self, picture: Picture) -> float | None:
        """How many times larger things appear than in training, if both pixel sizes are known."""
        size = _pixel_size(picture)
        if size is None or self.pixel_size is None:
            return None
        factor = self.pixel_size / _converted(size, picture.unit, self.unit)
        if 1 / LARGEST_MAGNIFICATION <= factor <= LARGEST_MAGNIFICATION:
            return factor
        if not (self.unit and picture.unit):  # The two numbers are not in one unit.
            return None
        raise InputError(
            f"The image's pixels measure {size:.4g} {picture.unit}, but the training images' "
            f"{self.pixel_size:.4g} {self.unit}. If the file is wrong, give the size with --pixel-size."
        )

    def _with_channels(self, picture: Picture) -> Picture:
        pixels = self.channels.conform(picture)
        if pixels is picture.pixels:
            return picture
        names = self.channels.names if pixels.shape[-1] == len(self.channels.names) else None
        return replace(picture, pixels=pixels, channel_names=names)

    def _check_size(self, grid: tuple[int, ...], magnification: float) -> None:
        if self.sides is None:
            return
        side, reach = _side(grid) / magnification, _SIZE_MARGIN * self.enlargement
        if side >= reach * self.sides[1]:
            advice = "One label cannot describe it. Label each part with predict --map, or map() in Python."
        elif side < self.sides[0] / (2 * reach):
            advice = "It shows too little to be compared with them."
        else:
            return
        usual = " to ".join(dict.fromkeys(f"{side:.0f}" for side in self.sides))
        raise InputError(
            f"The image is {grid[1]}×{grid[0]}, but the training images were about {usual} pixels across. "
            f"{advice} If it shows the same field at another resolution, resize it."
        )


def as_picture(image: Any, *, volume: bool = False, channels: int = 0) -> Picture:
    """An array or a `Picture` with canonical pixels. If it has the expected ``channels``, it keeps them."""
    picture = image if isinstance(image, Picture) else Picture(np.asarray(image))
    if is_lazy(picture.pixels):
        return picture
    shape = np.shape(picture.pixels)
    keep = bool(picture.channel_names) or shape[-1:] == (channels,)
    flat_file = isinstance(image, Picture) and len(shape) == 3 and len(picture.spacing or ()) != 3
    pixels = as_pixels(picture.pixels, volume=volume and not flat_file, keep_channels=keep)
    return picture if pixels is picture.pixels else replace(picture, pixels=pixels)


def _pixel_size(picture: Picture) -> float | None:
    if picture.spacing is None or picture.unit is None:
        return None
    return math.sqrt(picture.spacing[-2] * picture.spacing[-1])


def _converted(size: float, unit: str | None, wanted: str) -> float:
    return size * MICROMETRES[unit] / MICROMETRES[wanted] if unit and wanted and unit != wanted else size


def _side(grid: tuple[int, ...]) -> float:
    return math.sqrt(grid[-2] * grid[-1])


def resized(pixels: np.ndarray, factor: float) -> np.ndarray:
    """A flat image, so many times as high and as wide."""
    size = [max(1, round(side * factor)) for side in pixels.shape[1::-1]]
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    planes = [cv2.resize(plane, size, interpolation=how) for plane in np.moveaxis(pixels, -1, 0)]
    return np.stack(planes, axis=-1)


def _resampled(picture: Picture, factor: float) -> Picture:
    spacing = tuple(step / factor for step in picture.spacing or ())
    notes = (*picture.notes, "resampled to the training images' pixel size")
    return replace(picture, pixels=resized(picture.pixels, factor), spacing=spacing, notes=notes, nodata=None)
