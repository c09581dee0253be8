"""The layers that show one image, its strokes and its prediction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import napari
import numpy as np
from napari.utils.colormaps import DirectLabelColormap

from msmodels.napari.image_layers import ImageLayers
from msmodels.painting.events import OpenImage, Prediction
from msmodels.painting.folder import COLOURS
from msmodels.reading.masks.label_names import BACKGROUND
from msmodels.scale_space.boxes import extent, intersection, whole, within
from msmodels.stacking.live.views import View

_BRUSH = 4
_ZOOMED_SIDE = 256  # The most pixels that stay in view around a suggested point.
_RINGS = np.array([0.12, 0.012])  # A ring and a dot, in shares of the view.


class Labels(napari.layers.Labels):
    """A layer that also reports undo and redo. napari finds a layer's type by its class's name."""

    def undo(self) -> None:
        super().undo()
        self.events.paint(value=[])

    def redo(self) -> None:
        super().redo()
        self.events.paint(value=[])


class Canvas:
    """It calls ``on_paint`` with the box in which the strokes have changed.

    napari is slow to remove a layer or to give it a new array, so both are reused. In a large image the
    layers of the prediction hold only the predicted view, so that their cost does not grow with the image.
    """

    def __init__(self, viewer: napari.Viewer, image: OpenImage, on_paint: Callable[[View], None]) -> None:
        self.viewer, self.image, self._on_paint = viewer, image, on_paint
        self.shown: Prediction | None = None
        self._pixels, self._held = ImageLayers(viewer), _first_box(image)
        self._pixels.show(image)
        shape = extent(self._held)
        self.uncertainty = viewer.add_image(
            np.zeros(shape, np.float32),
            name="uncertainty",
            rgb=False,
            colormap="magenta",
            contrast_limits=(0, 1),
            blending="additive",
            opacity=0.7,
        )
        self.prediction = viewer.add_labels(np.zeros(shape, np.uint8), name="prediction", opacity=0.35)
        self.objects = viewer.add_labels(np.zeros(shape, np.int32), name="objects", opacity=0.6)
        self.marker = viewer.add_points(
            np.zeros((len(_RINGS), len(shape))),
            name="where next",
            face_color="transparent",
            border_color="yellow",
            border_width=[0.06, 0.5],
            visible=False,
        )
        self.strokes = viewer.add_layer(Labels(image.strokes, name="strokes", opacity=0.6))
        self.strokes.colormap, self.strokes.brush_size = _colormap(()), _BRUSH
        self.strokes.events.paint.connect(self._painted)
        self.prediction.editable = self.objects.editable = self.marker.editable = False
        viewer.reset_view()

    def open(self, image: OpenImage) -> None:
        """Show another image."""
        self.image, self.marker.visible = image, False
        self._hold(_first_box(image))
        self.show(None)
        self._pixels.show(image)
        self.strokes.editable = False  # This clears the history, which would undo strokes in the wrong image.
        self.strokes.data, self.strokes.editable = image.strokes, True
        if (self.marker.data >= image.strokes.shape).any():
            self._move_marker((0,) * image.strokes.ndim)
        self.viewer.reset_view()

    def view(self) -> View:
        """The part of the image on the screen."""
        corners, point = self.strokes.corner_pixels, self.strokes.world_to_data(self.viewer.dims.point)
        shown = [axis - self.viewer.dims.ndim + len(point) for axis in self.viewer.dims.displayed]
        ends = [corners[:, axis] if axis in shown else [round(at)] * 2 for axis, at in enumerate(point)]
        lows, highs = np.clip(np.transpose(ends), 0, np.subtract(self.image.strokes.shape, 1)).tolist()
        return tuple(slice(low, high + 1) for low, high in zip(lows, highs, strict=True))

    def choose(self, number: int) -> None:
        """Make the brush paint this class."""
        if self.strokes not in self.viewer.layers:
            self.viewer.add_layer(self.strokes)
        self.viewer.layers.selection.active = self.strokes
        self.strokes.selected_label = number
        if self.strokes.mode in ("pan_zoom", "erase"):
            self.strokes.mode = "paint"

    def name_classes(self, names: Sequence[str]) -> None:
        """The background's prediction is not drawn."""
        clear = [number for number, name in enumerate(names, 1) if name.lower() == BACKGROUND]
        self.prediction.colormap = _colormap(clear)

    def show(self, found: Prediction | None) -> None:
        if found and intersection(found.view, self._held) != found.view:
            self._hold(found.view)
        self.shown = found
        maps = (found.classes, found.uncertainty, found.objects) if found else (None,) * 3
        for layer, values in zip(self._results, maps, strict=True):
            layer.data[...] = 0
            if found and values is not None:
                layer.data[within(found.view, self._held)] = values
            layer.refresh(extent=False)

    def accept(self) -> None:
        """Paint the prediction wherever nothing is painted yet, as one step that can be undone."""
        if found := self.shown:
            blank = np.nonzero(self.image.strokes[found.view] == 0)
            places = tuple(at + side.start for at, side in zip(blank, found.view, strict=True))
            with self.strokes.block_history():
                for number in np.unique(classes := found.classes[blank]).tolist():
                    self.strokes.data_setitem(tuple(at[classes == number] for at in places), number)

    def go_to(self, point: tuple[int, ...]) -> None:
        """Mark the point, and in any but a small image zoom in on it."""
        viewer, side = self.viewer, max(self.image.strokes.shape[-2:])
        self._move_marker(point)
        self.marker.size, self.marker.visible = _RINGS * min(side, _ZOOMED_SIDE), True
        viewer.reset_view()
        viewer.dims.set_point(range(-len(point), 0), point)
        if side > _ZOOMED_SIDE:
            viewer.scene.camera.zoom *= side / _ZOOMED_SIDE
            viewer.scene.camera.center = point[-2:]

    @property
    def _results(self) -> tuple[Any, ...]:
        return self.prediction, self.uncertainty, self.objects

    def _hold(self, box: View) -> None:
        """Make the layers of the prediction cover this box."""
        corner = tuple(side.start for side in box)
        for layer in self._results if box != self._held else ():
            with _visible(layer):
                layer.data, layer.editable = np.zeros(extent(box), layer.data.dtype), False
                if tuple(layer.translate) != corner:
                    layer.translate = corner
        self._held = box

    def _move_marker(self, point: tuple[int, ...]) -> None:
        with _visible(self.marker):
            self.marker.data, self.marker.editable = np.array([point] * len(_RINGS)), False

    def _painted(self, event: Any) -> None:
        """Each step of napari's history begins with the index of what it changed. An undo lists none."""
        if self.marker.visible:
            self.marker.visible = False
        indices = [step[0] for step in event.value] or [whole(self.image.strokes.shape)]
        ends = [
            [_ends(index[axis], length) for index in indices]
            for axis, length in enumerate(self.image.strokes.shape)
        ]
        self._on_paint(tuple(slice(int(np.min(own)), int(np.max(own))) for own in ends))


@contextmanager
def _visible(layer: Any) -> Iterator[None]:
    """A hidden layer keeps its old extent, to which the view would then be fitted."""
    was_visible, layer.visible = layer.visible, True
    yield
    layer.visible = was_visible


def _first_box(image: OpenImage) -> View:
    return whole(image.strokes.shape if image.is_small else (1,) * image.strokes.ndim)


def _ends(index: Any, length: int) -> tuple[int, int]:
    return index.indices(length)[:2] if isinstance(index, slice) else (np.min(index), np.max(index) + 1)


def _colormap(clear: Sequence[int]) -> DirectLabelColormap:
    colours = {number: (*colour / 255, 1) for number, colour in enumerate(COLOURS)}
    return DirectLabelColormap(color_dict=colours | dict.fromkeys([None, 0, *clear], (0, 0, 0, 0)))
