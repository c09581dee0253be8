"""Shifts: applying a model to objects of another size than it was trained on.

A shift counts steps along the model's scales, and is negative for smaller objects. The paper's pixel
features have no scale, so it shifts only the scales of the context. Richer features would have to shift
too, and it comes to the same to resize the image and leave every scale alone.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.limits import check_size
from msmodels.imaging.normalization import Normalization
from msmodels.scale_space.boxes import Shape, tiles
from msmodels.scale_space.resampling import resample
from msmodels.stacking.tiling.storage import allocate, release
from msmodels.stacking.tiling.tile_files import fill_tiles, tiled_array
from msmodels.stacking.tiling.tiled_image import TILE_PIXELS, TiledImage
from msmodels.threads import thread_map

MAX_FACTOR = 16


def step_ratio(scales: Sequence[float]) -> float:
    """How many times larger objects get with each step: the mean ratio of neighbouring scales."""
    return (scales[-1] / scales[0]) ** (1 / (len(scales) - 1)) if len(scales) > 1 else 2.0


def size_factor(scales: Sequence[float], shift: float) -> float:
    if not abs(shift * math.log(step_ratio(scales))) <= math.log(MAX_FACTOR) + 1e-9:
        raise InputError(f"A shift of {shift:g} changes sizes by more than the limit of {MAX_FACTOR} times.")
    return step_ratio(scales) ** shift


def nearest_shift(scales: Sequence[float], factor: float, shift_scales: Sequence[float] | None) -> float:
    """The shift for objects ``factor`` times as large: whole along ``shift_scales``, else to two decimals."""
    if shift_scales is None:
        return math.trunc(100 * math.log(factor) / math.log(step_ratio(scales)) * (1 + 1e-12)) / 100
    middles = np.convolve(np.log(shift_scales), np.ones(len(scales)) / len(scales), "valid")
    nearest = np.abs(middles - np.log(scales).mean() - math.log(factor)).argmin()
    return float(nearest - list(shift_scales).index(scales[0]))


def shifted_scales(
    scales: Sequence[float], shift: float, shift_scales: Sequence[float] | None
) -> tuple[float, ...]:
    """``scales`` moved along the ``shift_scales``, or else along their geometric progression."""
    if shift_scales is None:
        return tuple(sigma * size_factor(scales, shift) for sigma in scales)
    first = list(shift_scales).index(scales[0])
    allowed = range(-first, len(shift_scales) - len(scales) - first + 1)
    if shift not in allowed:
        raise InputError(
            f"shift_scales allows whole shifts from {allowed[0]} to {allowed[-1]}, not {shift:g}."
        )
    return tuple(shift_scales[first + int(shift) :][: len(scales)])


def shrunk(image: TiledImage, factor: float, n_jobs: int | None) -> TiledImage:
    """The image with rows and columns ``factor`` times fewer. A volume keeps its planes."""
    depth, *sides = image.shape
    shape = (depth, *(max(1, round(side / factor)) for side in sides))
    if shape == image.shape:
        return image
    channels = image.normalization.channels
    check_size(shape, channels, by_region=is_lazy(image.pixels))
    boxes = tiles(shape, int(TILE_PIXELS / max(1, factor) ** 2))
    pixels = tiled_array(image.pixels, "resized", (*shape, channels), np.float32, boxes, axis=0)

    def resize(box: tuple[slice, ...]) -> None:
        pixels[box] = np.moveaxis(image.resampled(shape[1:], box), 0, -1)
        release(pixels, image.pixels)

    fill_tiles(pixels, resize, boxes, n_jobs, "resizing")
    return replace(
        image,
        pixels=pixels,
        normalization=Normalization(channels, (0.0,) * channels, (1.0,) * channels),
        depth_spacing=image.depth_spacing and image.depth_spacing / factor,
        described=None,
    )


def resized_maps(maps: np.ndarray, shape: Shape, n_jobs: int | None) -> np.ndarray:
    """Likelihood maps brought back to an image's own ``shape``."""
    if maps.shape[1:] == shape:
        return maps
    result = allocate((len(maps), *shape), maps.dtype)

    def resize(box: tuple[slice, ...]) -> None:
        result[:, *box] = resample(maps, shape[1:], box) + 0.25
        release(result, maps)

    shrinking = max(1, maps[0].size / math.prod(shape))
    thread_map(resize, tiles(shape, int(TILE_PIXELS / shrinking)), n_jobs)
    return result
