"""A result that is to be written beside an image, and that is asked for a strip at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from msmodels.progress import counted

_SMALLEST_LEVEL = 512


@dataclass(frozen=True)
class Layer:
    """``axes`` gives the lengths of some of Z, C, Y, X and S, in that order.

    ``strip`` takes a position along any Z and C, followed by a slice of rows, which may have a step.
    """

    strip: Callable[[tuple[Any, ...]], np.ndarray]
    axes: dict[str, int]
    dtype: np.dtype

    @property
    def pages(self) -> list[tuple[int, ...]]:
        return list(product(*(range(length) for axis, length in self.axes.items() if axis in "ZC")))

    @property
    def factors(self) -> list[int]:
        """How many times smaller each level of a pyramid is."""
        factors, sides = [1], (self.axes["Y"], self.axes["X"])
        while max(sides) // factors[-1] > _SMALLEST_LEVEL and min(sides) // factors[-1] > 1:
            factors.append(2 * factors[-1])
        return factors

    def sizes(self, factor: int) -> dict[str, int]:
        return {axis: length // factor if axis in "YX" else length for axis, length in self.axes.items()}

    def strips(self, rows: int, factor: int = 1) -> Iterator[tuple[tuple[int, ...], int, np.ndarray]]:
        """Each strip of a level, after its page and its first row. Values are picked, never averaged."""
        sizes, middle = self.sizes(factor), factor // 2
        for page, top in counted(list(product(self.pages, range(0, sizes["Y"], rows))), "writing, strip"):
            run = slice(top * factor + middle, min(top + rows, sizes["Y"]) * factor, factor)
            yield page, top, self.strip((*page, run))[:, middle : sizes["X"] * factor : factor]
