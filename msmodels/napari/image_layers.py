"""An image's own layers: one for a photograph, and otherwise one for each channel."""

from itertools import cycle
from typing import Any

import napari
import numpy as np

from msmodels.imaging.large.lazy import LazyArray, is_lazy
from msmodels.painting.events import OpenImage

_CHANNEL_COLOURS = ("green", "blue", "red", "cyan", "yellow", "magenta")


class ImageLayers:
    """They lie below all other layers, and are kept for the next image if that is of the same kind."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self._viewer = viewer
        self._layers: list[Any] = []
        self._kind: object = None

    def show(self, image: OpenImage) -> None:
        levels, names, layers = image.levels, image.picture.channel_names, self._viewer.layers
        is_photograph = len(image.limits) == 3 and not names and levels[0].dtype == np.uint8
        contents = (
            [(_pyramid(levels), (0, 255))]
            if is_photograph
            else [
                (_pyramid([_channel(own, at) for own in levels]), ends)
                for at, ends in enumerate(image.limits)
            ]
        )
        kind = len(levels), levels[0].dtype, len(image.limits), names
        if kind == self._kind and all(layer in layers for layer in self._layers):
            for layer, (data, limits) in zip(self._layers, contents, strict=True):
                layer.data, layer.contrast_limits = data, limits
            return
        for layer in filter(layers.__contains__, self._layers):
            layers.remove(layer)
        self._kind, self._layers = kind, []
        colours = cycle(_CHANNEL_COLOURS if len(contents) > 1 else ["gray"])
        for at, (data, limits) in enumerate(contents):
            layer = napari.layers.Image(
                data,
                name=(names and names[at]) or (f"channel {at + 1}" if len(contents) > 1 else "image"),
                rgb=is_photograph,
                contrast_limits=limits,
                colormap=next(colours),
                blending="additive",
            )
            layers.insert(at, layer)
            self._layers.append(layer)


def _pyramid(levels: list[Any]) -> Any:
    return levels if len(levels) > 1 else levels[0]


def _channel(pixels: Any, number: int) -> Any:
    if not is_lazy(pixels):
        return pixels[..., number]
    return LazyArray(pixels.shape[:-1], pixels.dtype, lambda region: pixels[*region, number])
