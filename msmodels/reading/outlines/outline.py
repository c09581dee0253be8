"""One outline, whichever tool drew it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

Polygon = Sequence[np.ndarray]
"""Closed rings of (x, y) points, each (points, 2). A point inside an odd number of them is inside."""


@dataclass(frozen=True)
class Outline:
    """One object or region. Pixel (row, column) covers x from column to column + 1, and y likewise."""

    name: str | None
    """Its class."""
    polygons: Sequence[Polygon]
    plane: int | None = None
    """Its plane of a volume, from 0."""
    identity: int | None = None
    """The outlines of one image that share an identity are one object."""
