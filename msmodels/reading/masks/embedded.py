"""Labels that only a file's own structure reveals: in an OME-Zarr, an ilastik project, or as channels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msmodels.errors import InputError, some
from msmodels.reading.finding.formats import image_format, naming_file
from msmodels.reading.finding.label_file import LabelFile
from msmodels.reading.finding.listing import Entry
from msmodels.reading.finding.part import Part
from msmodels.reading.outlines import ilastik
from msmodels.reading.settings import MaskReading

if TYPE_CHECKING:
    from msmodels.reading.images.series import Series


def embedded_labels(images: Sequence[Entry], reading: MaskReading) -> list[Entry]:
    """For each image whose own file holds its labels, an entry of the same name."""
    found = []
    series: dict[Path, list[Series]] = {}
    for image in images:
        is_project = image.path.suffix.lower() == ".ilp"
        with naming_file(image.path):
            if is_project and not any(lane.dataset for lane in ilastik.lanes(image.path)):
                raise InputError(
                    "The project does not hold its images. Give their folder, and then the project."
                )
            if not (is_project or _may_hold_labels(image.path)):
                continue
            if image.path not in series:
                from msmodels.reading.images.decoding import series_in

                series[image.path] = series_in(image.path)
            own = series[image.path][image.part.series if image.part else 0]
            file = _strokes(image, own) if is_project else _label_image(image, own, reading.label_image)
        if file:
            found.append(Entry(file.path, image.name, part=file.part, label_files=(file,)))
    return found


def has_channel_layers(mask: Entry, image: Entry, reading: MaskReading) -> bool:
    """Whether a mask has a channel for each class. For a volume, channels may be mislabelled planes."""
    with suppress(InputError), naming_file(mask.path):  # A file's problems are reported when it is read.
        if mask.path.suffix.lower() in (".tif", ".tiff", ".zarr") and "C" in (axes := _long_axes(mask)):
            is_flat = image_format(image.path) != "NPY" and set(_long_axes(image)) <= set("TPCSYX")
            is_joined = bool(image.part and len(image.part.files) > 1)
            return "Z" in axes or (is_flat and not is_joined and reading.pages != "depth")
    return False


def _long_axes(entry: Entry) -> str:
    """The letters of the axes that are longer than 1. Those of a bare array are unknown."""
    from msmodels.reading.images.decoding import series_in

    number = entry.part.series if entry.part else 0
    return "".join(
        axis
        for own in series_in(entry.path)[number : number + 1]
        for axis, length in zip(own.axes or "?" * len(own.shape), own.shape, strict=True)
        if length > 1
    )


def _may_hold_labels(path: Path) -> bool:
    return path.is_dir() and any(any(path.glob(f"{'*/' * depth}labels")) for depth in (0, 1, 3))


def _strokes(image: Entry, series: Series) -> LabelFile | None:
    frame = image.part.position[0] if image.part and image.part.position else None
    numbers = (at for at, lane in enumerate(ilastik.lanes(image.path)) if lane.dataset == series.name)
    return next((LabelFile(image.path, key=str(at), frame=frame) for at in numbers), None)


def _label_image(image: Entry, series: Series, wanted: str | None) -> LabelFile | None:
    import zarr

    numbered = image.path / str(image.part.series if image.part else 0) / "labels"
    folder = next(filter(Path.is_dir, (image.path / series.name / "labels", numbered)), None)
    if folder is None:
        return None
    attributes: Any = zarr.open_group(folder, mode="r").attrs
    names = attributes.get("ome", attributes).get("labels", [])
    if wanted not in names and (wanted or len(names) > 1):
        raise InputError(f"Its label images are {some(names) or 'none'}. Choose one with --label-image.")
    if not names:
        return None
    part = image.part and Part(0, image.part.position)
    shape = tuple(series.shape[series.axes.index(axis)] for axis in "YX")
    return LabelFile(folder / (wanted or names[0]), part, shape=shape)
