"""Labels with a black and white mask for each class: as files, or as the channels of one."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from msmodels.errors import InputError
from msmodels.reading.masks.files import RawMask
from msmodels.reading.masks.values import spell
from msmodels.reading.outlines.outline import BACKGROUND, Bitmap, Drawing, Outline, smaller_on_top

_SAME_THING = 0.8


def painted(mask: RawMask) -> np.ndarray:
    """Where a mask of one class is not black."""
    inventory = mask.inventory
    shown = inventory.values if inventory.nodata is not None else inventory.colours
    on = [
        value != 0 and stored != inventory.nodata
        for value, stored in zip(shown, inventory.values, strict=True)
    ]
    if sum(on) > 1:
        raise InputError(
            f"This is one of several masks of an image, so it must hold only 0 and one other value, but it "
            f"holds {spell(shown)}."
        )
    return np.array(on).take(mask.positions)


def layered(layers: Iterable[tuple[str | None, np.ndarray]]) -> Drawing:
    """The named layers as one drawing. Where they overlap the smaller wins, as a nucleus does in its cell."""
    outlines, shapes = [], set()
    for number, (name, layer) in enumerate(layers):
        shapes.add(layer.shape)
        planes = enumerate(layer) if layer.ndim == 3 else [(None, layer)]
        outlines += [
            Outline(name, plane=plane, identity=number, bitmap=Bitmap(pixels).cropped())
            for plane, pixels in planes
            if pixels.any()
        ]
    if len(shapes) > 1:
        sizes = " and ".join("×".join(map(str, shape[::-1])) for shape in sorted(shapes))
        raise InputError(f"The masks of this image differ in size: {sizes}.")
    _check_distinct(outlines)
    return Drawing(smaller_on_top(outlines), shapes.pop(), outside=BACKGROUND)


def _check_distinct(outlines: list[Outline]) -> None:
    """Two people's masks of the same things are not two classes."""
    for one, other in combinations(outlines if all(each.plane is None for each in outlines) else [], 2):
        if one.bitmap and other.bitmap and one.name != other.name:
            both = _shared_pixels(one.bitmap, other.bitmap)
            if both and both > _SAME_THING * (one.area + other.area - both):
                raise InputError(
                    f"The masks {one.name!r} and {other.name!r} of this image cover nearly the same pixels, "
                    "so they are two versions of one mask and not two classes. Keep one of them."
                )


def _shared_pixels(one: Bitmap, other: Bitmap) -> int:
    top, left = max(one.top, other.top), max(one.left, other.left)
    first, second = (each.pixels[top - each.top :, left - each.left :] for each in (one, other))
    rows, columns = map(min, first.shape, second.shape)
    return int(np.count_nonzero(first[:rows, :columns] & second[:rows, :columns]))
