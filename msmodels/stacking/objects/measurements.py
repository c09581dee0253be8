"""Each object's size, shape, place and intensity, as scikit-image's ``regionprops`` defines them."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from msmodels.errors import InputError
from msmodels.imaging.conforming.channels import Channels
from msmodels.imaging.lengths import MICROMETRES, UNCALIBRATED
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import full_scale, holds
from msmodels.scale_space.boxes import Box, part_in
from msmodels.stacking.geometry import Spacing, check_spacing
from msmodels.stacking.objects.moments import Moments
from msmodels.stacking.objects.shapes import boundary_size, convex_pixels
from msmodels.stacking.tiling.storage import release

AXES = ("plane", "row", "column")
LARGEST_BOX = 2**24
"""An object whose bounding box has more pixels gets no perimeter, surface area or solidity."""

_POWERS = {
    **dict.fromkeys(("perimeter", "axis_major_length", "axis_minor_length", "equivalent_diameter"), 1),
    **dict.fromkeys(("area", "mean_area", "median_area", "surface_area"), 2),
    **dict.fromkeys(("volume", "mean_volume", "median_volume"), 3),
}
_OBJECTS_AT_ONCE = 2048

Map = Callable[[Box, np.ndarray], np.ndarray]
"""For a box (planes, rows, columns) and a mask of some of its pixels, a value for each of those."""


def measure(
    objects: ArrayLike, image: ArrayLike | Picture | None = None, spacing: Spacing = None
) -> pd.DataFrame:
    """Measure the shape and the intensity of numbered objects.

    Parameters
    ----------
    objects : integer array
        Of shape (rows, columns) or (planes, rows, columns), with 0 for background.
    image : array or Picture, optional
        It has the same shape, and may have channels last. Its intensities are measured as they are.
    spacing : tuple, optional
        The size of a pixel along each axis, which a `Picture` can give too.

    Returns
    -------
    DataFrame
        A row for each object. Lengths, areas and volumes are in the unit of ``spacing``, and centres and
        bounding boxes in pixels.
    """
    numbers = np.asarray(objects)
    if numbers.ndim not in (2, 3) or not numbers.size:
        raise InputError(f"The objects have the shape {numbers.shape}. Give one numbered image.")
    if numbers.dtype == bool:
        raise InputError("The objects are not numbered. Number them with split_objects, or skimage's label.")
    if numbers.dtype.kind not in "iuf" or (numbers.dtype.kind == "f" and not holds(_is_whole, numbers)):
        raise InputError("The objects must be numbered with whole numbers. Give them first, then the image.")
    own = image.spacing if isinstance(image, Picture) else None
    return measurements_of(numbers, image, own if spacing is None else spacing, {})


def measurements_of(
    objects: np.ndarray, image: Any, spacing: Spacing, means: Mapping[str, Map]
) -> pd.DataFrame:
    """`measure`, with a column for the mean of each of some other maps. Pixels are read only by region."""
    picture = _with_channel_axis(image, objects.shape)
    ndim, volume = objects.ndim, objects.reshape(-1, *objects.shape[-2:])
    steps = np.array((1,) * ndim if spacing is None else check_spacing(spacing, ndim), float)
    channels = picture.pixels.shape[-1]

    def values(box: Box, inside: np.ndarray) -> np.ndarray:
        if not inside.any():
            return np.zeros((len(means) + channels, 0))
        pixels = part_in(picture.pixels, box, channels=True)[inside].T
        if picture.white:
            pixels = np.rint(pixels * (picture.white / full_scale(pixels.dtype)))
        return np.vstack([*(read(box, inside) for read in means.values()), pixels], dtype=float)

    found = Moments.of(volume, values)
    starts, stops = found.lows[3 - ndim : 3].astype(int), found.highs[3 - ndim : 3].astype(int) + 1
    size = found.pixels * steps.prod()
    columns = {
        "id": found.ids.astype(int),
        "pixels": found.pixels,
        "area" if ndim == 2 else "volume": size,
        **dict(zip(AXES[-ndim:], found.means[3 - ndim : 3], strict=True)),
        **dict(zip(means, found.means[3:], strict=False)),
        "on_border": ((starts.T == 0) | (objects.shape == stops.T)).any(axis=1),
        **_outline_columns(objects, found, starts, stops, steps),
        "equivalent_diameter": (2 * ndim * size / np.pi) ** (1 / ndim),
        **_axis_columns(found.covariances[:, -ndim:, -ndim:], steps),
        **{f"{axis}_start": own for axis, own in zip(AXES[-ndim:], starts, strict=True)},
        **{f"{axis}_stop": own for axis, own in zip(AXES[-ndim:], stops, strict=True)},
    }
    for at, name in enumerate(_channel_suffixes(picture), 3 + len(means)):
        intensities = found.means[at], np.sqrt(found.variances[at]), found.lows[at], found.highs[at]
        names = (f"intensity_{statistic}{name}" for statistic in ("mean", "std", "min", "max"))
        columns |= dict(zip(names, intensities, strict=True))
    return pd.DataFrame(columns)


def bounding_boxes(table: pd.DataFrame) -> Iterator[Box]:
    """The slices that hold each object of a table from `measure`."""
    axes = [axis for axis in AXES if axis in table]
    starts, stops = (
        table[[f"{axis}_{end}" for axis in axes]].to_numpy().tolist() for end in ("start", "stop")
    )
    return (tuple(map(slice, *ends)) for ends in zip(starts, stops, strict=True))


def in_one_unit(table: pd.DataFrame) -> pd.DataFrame:
    """Rows with a ``unit`` each, converted to micrometres if those differ.

    Beside calibrated rows, an uncalibrated one has only what is counted in pixels.
    """
    units = set(table["unit"]) - {UNCALIBRATED}
    if not units:
        return table
    unit = units.pop() if len(units) == 1 else "µm"
    factors = table["unit"].map(MICROMETRES) / MICROMETRES[unit]
    converted = {name: table[name] * factors**power for name, power in _POWERS.items() if name in table}
    return table.assign(**converted, unit=pd.Series(unit, table.index).where(factors.notna()))


def _is_whole(values: np.ndarray) -> np.ndarray:
    return values == np.rint(values)


def _with_channel_axis(image: Any, shape: tuple[int, ...]) -> Picture:
    if image is None:
        return Picture(np.zeros((*shape, 0)))
    picture = (image.as_read or image) if isinstance(image, Picture) else Picture(np.asarray(image))
    own = picture.pixels.shape
    if shape not in (own, own[:-1]):
        raise InputError(f"The objects have the shape {shape}, but the image has {own}. Channels come last.")
    return replace(picture, pixels=picture.pixels[..., None]) if own == shape else picture


def _channel_suffixes(picture: Picture) -> list[str]:
    """Nothing for a lone channel. Others go by name, or else by their number from 1."""
    count, names = picture.pixels.shape[-1], picture.channel_names
    if count < 2:
        return [""] * count
    if count == 3 and Channels.of(replace(picture, pixels=picture.pixels[..., :1, :1, :])).colour:
        names = "red", "green", "blue"
    distinct = names and all(names) and len(set(names)) == count
    return [f"({name})" for name in (names if names and distinct else range(1, count + 1))]


def _outline_columns(
    objects: np.ndarray, found: Moments, starts: np.ndarray, stops: np.ndarray, steps: np.ndarray
) -> dict[str, np.ndarray]:
    boundaries, hulls = np.full((2, len(found.ids)), np.nan)
    for at in np.flatnonzero((stops - starts).prod(axis=0) <= LARGEST_BOX):
        mask = objects[*map(slice, starts[:, at], stops[:, at])] == found.ids[at]
        boundaries[at] = boundary_size(mask, steps) if math.isfinite(steps[0]) else np.nan
        hulls[at] = convex_pixels(mask)
        if at % _OBJECTS_AT_ONCE == 0:
            release(objects)
    release(objects)
    return {
        "perimeter" if objects.ndim == 2 else "surface_area": boundaries,
        "solidity": found.pixels / hulls,
    }


def _axis_columns(covariances: np.ndarray, steps: np.ndarray) -> dict[str, np.ndarray]:
    """Those of the ellipse or the ellipsoid that has the same covariance."""
    variances = np.full(covariances.shape[:2], np.nan)
    if math.isfinite(steps[0]):
        variances = np.linalg.eigvalsh(covariances * np.outer(steps, steps)).clip(0)
    minor, major = 2 * np.sqrt((len(steps) + 2) * variances[:, [0, -1]].T)
    axes = {"axis_major_length": major, "axis_minor_length": minor}
    if len(steps) > 2:
        return axes
    return axes | {
        "eccentricity": np.sqrt(1 - np.divide(minor, major, np.ones_like(major), where=major > 0) ** 2)
    }
