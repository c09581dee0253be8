"""A flat image that is read a band of rows at a time, so that it need not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.picture import Picture


class Band(NamedTuple):
    """Some whole rows of an image, and which of their pixels are missing."""

    pixels: np.ndarray
    nodata: np.ndarray | None


@dataclass(frozen=True, kw_only=True)
class BandedPicture(Picture):
    """``pixels`` and ``nodata`` are an overview: every ``step``-th row and column. ``band`` reads any rows.

    Other fields describe the whole image.
    """

    shape: tuple[int, int]
    step: int
    band: Callable[[slice], Band]

    @classmethod
    def of(cls, picture: Picture) -> "BandedPicture":
        """A flat picture, in memory or read by region."""
        pixels: Any = picture.pixels
        nodata, step = picture.nodata, pixels.step if is_lazy(pixels) else 1
        known = {field.name: getattr(picture, field.name) for field in fields(Picture)}
        if is_lazy(pixels):
            known |= {"pixels": pixels.overview, "nodata": None if nodata is None else nodata[::step, ::step]}

        def band(rows: slice) -> Band:
            missing = None if nodata is None else nodata[rows]
            if missing is not None and missing.all():
                return Band(np.zeros((*missing.shape, pixels.shape[-1]), pixels.dtype), missing)
            return Band(pixels[rows], missing)

        return cls(**known, shape=pixels.shape[:2], step=step, band=band)


def conformed(image: Any, spec: InputSpec) -> BandedPicture:
    """An array or a picture with a model's channels and range of values, at its own size and pixel size."""
    return BandedPicture.of(replace(spec, labelled="pixels").conform(image))
