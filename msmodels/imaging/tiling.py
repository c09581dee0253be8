"""Cutting an image into the tiles that a classifier is trained on, and a new image into tiles like them."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from msmodels.imaging.pixels import as_pixels


def equal_tiles(pixels: np.ndarray, tile: str) -> Iterator[tuple[str, np.ndarray]]:
    """Equal tiles that do not overlap, each with its place, such as ``r0c2``. A narrower margin is left over.

    ``tile`` is a side in pixels or a grid such as ``3x3``. An image smaller than a tile stays whole.
    """
    sides = pixels.shape[-3:-1]
    if "x" in tile:
        counts = [min(int(count), side) for count, side in zip(tile.split("x"), sides, strict=True)]
        height, width = (side // count for side, count in zip(sides, counts, strict=True))
    else:
        height = width = int(tile)
        counts = [max(1, side // height) for side in sides]
    for row, col in product(*map(range, counts)):
        crop = pixels[..., row * height : (row + 1) * height, col * width : (col + 1) * width, :]
        yield f"r{row}c{col}", as_pixels(crop)


def covering_tiles(pixels: np.ndarray, shape: tuple[int, int] | None) -> list[np.ndarray]:
    """The whole image, in as many tiles of about ``shape`` as fit best."""
    if shape is None or pixels.ndim != 3:
        return [pixels]
    edges = [
        np.linspace(0, side, max(1, round(side / wanted)) + 1).astype(int)
        for side, wanted in zip(pixels.shape, shape, strict=False)
    ]
    return [pixels[box] for box in product(*(map(slice, cuts, cuts[1:]) for cuts in edges))]
