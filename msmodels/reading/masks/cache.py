"""An image's labels, from whatever files hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from msmodels.errors import naming
from msmodels.reading.finding.formats import naming_file, printable
from msmodels.reading.finding.label_file import LabelFile
from msmodels.reading.finding.listing import Entry
from msmodels.reading.images.decoding import decode
from msmodels.reading.masks.files import RawMask, raw_mask, read_mask
from msmodels.reading.masks.layers import layered, painted
from msmodels.reading.outlines.files import holds_outlines, read_drawing
from msmodels.reading.outlines.outline import Drawing, smaller_on_top

_CACHED_BYTES = 2**25


class MaskCache:
    """Labels are read twice, for their classes and for their pixels. Small ones stay decoded in between."""

    def __init__(self, count: int) -> None:
        self._largest = _CACHED_BYTES // max(count, 1)
        self._kept: dict[Entry, RawMask | Drawing] = {}

    def read(self, entry: Entry) -> RawMask | Drawing:
        labels = self._kept.get(entry) or read_labels(entry)
        if (labels.nbytes if isinstance(labels, Drawing) else labels.positions.nbytes) <= self._largest:
            self._kept[entry] = labels
        return labels


def read_labels(entry: Entry) -> RawMask | Drawing:
    """The mask of an entry that has one, or a drawing if its classes are given by name."""
    assert entry.mask is not None
    files = entry.label_files or (LabelFile(entry.mask, entry.mask_part),)
    first = files[0]
    if holds_outlines(first.path) and entry.label_files:
        drawing, *others = map(read_drawing, files)
        outlines = [outline for each in (drawing, *others) for outline in each.outlines]
        return replace(drawing, outlines=smaller_on_top(outlines)) if others else drawing
    if first.name is None and not first.by_channel:
        return read_mask(first.path, first.part, first.shape)
    layers = list(_layers(files))
    with naming(printable(first.path)):
        return layered(layers)


def _layers(files: Sequence[LabelFile]) -> Iterator[tuple[str | None, np.ndarray]]:
    for file in files:
        mask = None if file.by_channel else read_mask(file.path, file.part)
        with naming_file(file.path):
            if mask:
                yield file.name, painted(mask)
                continue
            raster = decode(file.path, None, part=file.part)
            for at, values in enumerate(np.moveaxis(raster.upright()[0], -1, 0)):
                name = raster.channel_names[at] if raster.channel_names else ""
                yield name or f"channel {at + 1}", painted(raw_mask(values))
