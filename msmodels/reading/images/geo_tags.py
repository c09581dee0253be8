"""A GeoTIFF's position on the map, for pixels that each cover several of the file's."""

from typing import Any

import numpy as np

Tags = tuple[tuple[Any, ...], ...]

_SCALE, _TIE_POINTS, _MATRIX, _KEYS, _SENSOR_MODEL = 33550, 33922, 34264, 34735, 50844
_PIXEL_IS_POINT = [1025, 0, 1, 2]


def reduced_tags(tags: Tags, factor: int) -> Tags:
    """``tags`` are the ``extratags`` of `tifffile.imwrite`. A sensor model is dropped."""
    keys: list[list[int]] = next(
        (np.reshape(tag[3], (-1, 4)).tolist() for tag in tags if tag[0] == _KEYS), []
    )
    # Coordinates count from the first pixel's corner, which stays, or from its centre, which moves.
    offset = (factor - 1) / 2 if _PIXEL_IS_POINT in keys else 0

    def reduced(code: int, value: Any) -> Any:
        if code == _SCALE:
            return (value[0] * factor, value[1] * factor, *value[2:])
        if code == _TIE_POINTS:
            points = np.reshape(value, (-1, 6)).astype(float)
            points[:, :2] = (points[:, :2] - offset) / factor
            return tuple(points.ravel().tolist())
        if code == _MATRIX:
            to_file = np.diag([factor, factor, 1.0, 1.0])
            to_file[:2, 3] = offset
            return tuple((np.reshape(value, (4, 4)) @ to_file).ravel().tolist())
        return value

    return tuple((*tag[:3], reduced(tag[0], tag[3]), *tag[4:]) for tag in tags if tag[0] != _SENSOR_MODEL)
