"""Limits on the size of inputs. Each is checked before the memory that it guards is allocated."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from msmodels.errors import InputError

MAX_PIXELS = 1_000_000_000
MAX_PIXELS_BY_REGION = 100_000_000_000
MAX_VALUES = 4_000_000_000
MAX_DESCRIBED_PIXELS = 52_000_000
MAX_CHANNELS = 512
MAX_MASK_CLASSES = 100
MAX_CLASSES = 10_000
MAX_IDX_ROWS = 1_000_000
MAX_IMAGES_IN_A_FILE = 100_000
MAX_MATRIX_CELLS = 1_000_000_000

_lower_limit: ContextVar[int] = ContextVar("lower_limit")


@contextmanager
def limiting_pixels(most: int) -> Iterator[None]:
    """In this block and thread, `check_size` also refuses an image of more than so many pixels."""
    token = _lower_limit.set(most)
    try:
        yield
    finally:
        _lower_limit.reset(token)


def check_size(grid: Sequence[int], channels: int = 1, *, by_region: bool = False) -> None:
    """Refuse an image of ``grid`` pixels, (planes,) rows and columns, that is empty or past a limit."""
    pixels, limit = math.prod(grid), MAX_PIXELS_BY_REGION if by_region else MAX_PIXELS
    limit = min(limit, _lower_limit.get(limit))
    if pixels * channels <= 0:
        raise InputError("The image has no pixels.")
    if pixels > limit:
        raise InputError(f"The image has {pixels:,} pixels, and the limit is {limit:,}.")
    if channels > MAX_CHANNELS:
        raise InputError(f"The image has {channels:,} channels, and the limit is {MAX_CHANNELS}.")
    if not by_region:
        check_fits_memory(pixels * channels)


def check_fits_memory(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"The image has {values:,} values over all channels, and the limit is {MAX_VALUES:,}."
        )


def check_described_size(shape: Sequence[int]) -> None:
    """Refuse an image or tile too large for a classifier, whose descriptors hold several copies of it."""
    if shape[0] * shape[1] > MAX_DESCRIBED_PIXELS:
        raise InputError(
            f"The image is {shape[1]}×{shape[0]}, and a classifier takes at most {MAX_DESCRIBED_PIXELS:,} "
            "pixels at once, to limit its memory. Make the image smaller, use --map, or train with --tile."
        )
