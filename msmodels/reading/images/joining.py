"""Files that each hold a channel or a slice, as one image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.large.lazy import LazyArray, Region
from msmodels.reading.images.raster import Raster


def joined_channels(rasters: Sequence[Raster], names: Sequence[str]) -> Raster:
    """A channel that was exported in colour counts by its brightest colour."""
    _check_alike([replace(each, palette=None) if each.is_lut else each for each in rasters], "channels")
    first, arrays = rasters[0], [each.values for each in rasters]
    if first.values.shape[-1] > 1 and first.channel_names:
        raise InputError(f"Each file to be joined already has {first.values.shape[-1]} channels.")
    colours = slice(0, first.values.shape[-1] - bool(first.alpha))

    def read(region: Region) -> np.ndarray:
        return np.stack([own[*region[:-1], colours].max(axis=-1) for own in arrays[region[-1]]], axis=-1)

    stated = [name or (each.channel_names or ("",))[0] for name, each in zip(names, rasters, strict=True)]
    values: Any = LazyArray((*first.values.shape[:-1], len(arrays)), first.values.dtype, read)
    return replace(first, values=values, alpha=None, channel_names=tuple(stated), coarser={})


def joined_slices(rasters: Sequence[Raster]) -> Raster:
    _check_alike(rasters, "slices")
    first, arrays = rasters[0], [each.values for each in rasters]
    if first.values.ndim == 4:
        raise InputError("Each file to be joined is already a volume.")
    shape = (len(arrays), *first.values.shape)
    values: Any = LazyArray(
        shape, first.values.dtype, lambda region: np.stack([own[region[1:]] for own in arrays[region[0]]])
    )
    spacing = first.spacing and (np.nan, *first.spacing)
    return replace(first, values=values, spacing=spacing, coarser={}, origin=None, geo_tags=())


def _check_alike(rasters: Sequence[Raster], noun: str) -> None:
    kinds = dict.fromkeys(f"{'×'.join(map(str, each.values.shape))} {each.values.dtype}" for each in rasters)
    if len(kinds) > 1:
        raise InputError(f"The files to be joined as {noun} differ in size or type: {', '.join(kinds)}.")
    palettes = {None if each.palette is None else each.palette.tobytes() for each in rasters}
    if len(palettes) > 1 or len({(each.white, each.ink, each.orientation) for each in rasters}) > 1:
        raise InputError(
            f"The files to be joined as {noun} differ in their palette, bit depth or orientation."
        )
